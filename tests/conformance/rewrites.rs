//! Tracing changes nothing, and a step's entries add up to the step.

use passwalk::debug::rewrites::Tracer;
use passwalk::diff::{Diff, Side};
use passwalk::engine::protocol::ViewStyle;

use crate::exceptions::Findings;
use crate::support::{Desk, llvm_tool};
use crate::{for_lit_cases, lit_files};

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

/// Each rewrite costs a tool several runs, so this takes the first case of one file in so many.
const ONE_FILE_IN: usize = 6;

#[test]
fn a_tool_names_the_patterns_that_the_engine_sees() {
    let (desk, tool) = (Desk::new(), llvm_tool("mlir-opt"));
    let (mut steps, mut alike, mut applied, mut named, mut wrong, mut unsure) = (0, 0, 0, 0, 0, 0);
    for file in lit_files("mlir").into_iter().step_by(ONE_FILE_IN) {
        let entries = |engine: &str| {
            let options = "--trust-input --case 1 --step 1 --diff=false --json";
            let ran = desk.passwalk(&format!("rewrites {file:?} --engine {engine:?} {options}"));
            let listed = (ran.code == 0).then(|| ran.json())?;
            listed["rewrites"].as_array().cloned()
        };
        let Some(exact) = entries("mlir") else { continue };
        let read = entries(&tool.to_string_lossy()).unwrap_or_else(|| panic!("{file:?}"));
        let of_kind = |entries: &[serde_json::Value], kind: &str| {
            let entries = entries.iter().filter(|entry| entry["kind"] == kind);
            Vec::from_iter(entries.map(|entry| format!("{} on {}", entry["pattern"], entry["op"])))
        };
        let (mut missed, patterns) = (of_kind(&exact, "pattern"), of_kind(&read, "pattern"));
        (steps, alike) = (steps + 1, alike + usize::from(missed == patterns));
        (applied, named) = (applied + missed.len(), named + patterns.len());
        unsure += of_kind(&read, "unsure").len();
        for pattern in patterns {
            match missed.iter().position(|other| *other == pattern) {
                Some(at) => drop(missed.remove(at)),
                None => {
                    wrong += 1;
                    println!("{file:?}: {pattern} did not match");
                }
            }
        }
        missed.iter().for_each(|pattern| println!("{file:?}: {pattern} is missed"));
    }
    println!(
        "{alike} of {steps} steps are alike. Of {applied} patterns that were applied, the tool names {}, with {wrong} more wrongly, and {unsure} as unsure",
        named - wrong
    );
    assert!(applied > 100, "too few patterns were compared");
    assert!(wrong * 100 <= named && (named - wrong) * 10 >= applied * 9);
}
