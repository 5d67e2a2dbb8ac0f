//! Tracing changes nothing, and a step's entries add up to the step.

use passwalk::debug::rewrites::Tracer;
use passwalk::diff::{Diff, Side};
use passwalk::engine::protocol::ViewStyle;

use crate::exceptions::Findings;
use crate::for_lit_cases;

const GENERIC: ViewStyle = ViewStyle { generic: true, locations: false };

#[test]
fn the_last_entry_ends_where_the_step_does() {
    let mut findings = Findings::default();
    for engine in ["mlir", "tensorflow"] {
        let (mut steps, mut entries) = (0, 0);
        for_lit_cases(engine, 1, &mut findings, |route, mut walk, findings| {
            for state in 1..=route.last_state().min(3) {
                let mut tracer = Tracer::new(walk.spare().unwrap(), route, state, None).unwrap();
                let (rewrites, before) = (tracer.list().unwrap(), walk.snapshot(GENERIC).unwrap());
                if !walk.run(route, state).unwrap().succeeded() {
                    findings.step_failed(route, state);
                    break;
                }
                let last = rewrites.listed(false).last();
                let traced =
                    last.map(|last| tracer.compare(&rewrites, &[last], GENERIC).unwrap().remove(0));
                let traced =
                    traced.map_or(before.outline, |made| made.diff.outlines[Side::After].clone());
                if !Diff::new(traced, walk.snapshot(GENERIC).unwrap().outline).is_empty() {
                    findings.of_step(route, state, "the trace ends elsewhere");
                }
                (steps, entries) = (steps + 1, entries + rewrites.listed(false).count());
            }
        });
        println!("{engine}: {entries} entries in {steps} steps");
        assert!(entries > 3000, "too few entries were traced");
    }
    findings.expect_only(include_str!("exceptions/rewrites.txt"));
}
