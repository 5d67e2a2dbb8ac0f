//! Lineage agrees with a run that it has no part in. That run starts each step from printed text,
//! so the parser gives every op a fresh location of its own, and the result's locations name lines.

use std::collections::BTreeSet;
use std::sync::Arc;

use bstr::ByteSlice;
use passwalk::debug::lineage::StepLineage;
use passwalk::engine::protocol::{LinkKind, OpId, PrintFlags, request};
use passwalk::input::Input;
use passwalk::ir::{ItemId, ItemKind, Outline};
use passwalk::pipeline::Plan;
use passwalk::timeline::{Route, Source, Walk};
use regex::bytes::Regex;

use crate::for_lit_cases;

#[derive(Default)]
struct Tally {
    /// Links that agree, and links that either side has: of ops that a step kept, and that it made.
    kept: [usize; 2],
    made: [usize; 2],
    /// Where the locations say nothing.
    guesses: usize,
}

#[test]
fn links_agree_with_fresh_locations() {
    let place = Regex::new(r#""fresh":(\d+):"#).unwrap();
    for engine in ["mlir", "tensorflow"] {
        let mut tally = Tally::default();
        for_lit_cases(engine, 8, |route, mut walk| {
            StepLineage::of_start(&mut walk).unwrap();
            for state in 1..=route.last_state() {
                if !check_step(route, state, &mut walk, &place, &mut tally) {
                    break;
                }
            }
        });
        let Tally { kept, made, guesses } = tally;
        let all = [kept[0] + made[0], kept[1] + made[1]];
        println!(
            "{engine}: {} of {} links agree; of new ops, {} of {}; {guesses} more are marked as guesses",
            all[0], all[1], made[0], made[1]
        );
        assert!(made[1] > 3000 && all[0] * 100 >= all[1] * 99 && made[0] * 100 >= made[1] * 99);
    }
}

/// Returns whether the step succeeded.
fn check_step(
    route: &Route,
    state: usize,
    walk: &mut Walk,
    place: &Regex,
    tally: &mut Tally,
) -> bool {
    let generic = PrintFlags { generic: true, local_scope: true, ..PrintFlags::default() };
    let ids = |walk: &mut Walk| walk.ask(request::Ids).unwrap().ids;
    let (before, old_ids) = (Outline::parse(walk.print(generic).unwrap()), ids(walk));
    let (outcome, chapter) = StepLineage::of_step(walk, route, state).unwrap();
    let Some(outcome) = outcome.filter(|outcome| outcome.succeeded()) else { return false };
    if !outcome.report.changed {
        return true;
    }

    let input = Arc::new(Input::of_text("fresh", before.text.clone()));
    let Source { engine, settings, .. } = route.source;
    let source = Source::new(
        input.clone(),
        input.cases(None).remove(0),
        engine,
        settings,
        Default::default(),
    );
    let alone = Route::new(source, Plan { steps: route.plan.steps[state - 1..].to_vec() });
    let mut reference = Walk::new(&walk.engines, walk.engines.start(engine).unwrap(), walk.limit);
    // Some generic text does not parse again, and then there is nothing to compare with.
    if reference.replay(&alone, None, 1, false).is_err() {
        return true;
    }
    let after = Outline::parse(reference.print(PrintFlags { locations: true, ..generic }).unwrap());
    let (own, new_ids) = (Outline::parse(walk.print(generic).unwrap()), ids(walk));
    let is_alike = ops(&own)
        .into_iter()
        .map(|op| own.name(op))
        .eq(ops(&after).into_iter().map(|op| after.name(op)));
    let (old_ops, old_set) = (ops(&before), BTreeSet::from_iter(old_ids.iter().copied()));
    let op_on = |line: u32| {
        let op = before
            .ancestry(before.owner(line - 1)?)
            .find(|&id| before.item(id).kind == ItemKind::Op)?;
        old_ids.get(old_ops.binary_search(&op).ok()?).copied()
    };
    for (op, id) in ops(&after).into_iter().zip(new_ids) {
        let line = after.line(after.item(op).last_line);
        let lines = place.captures_iter(&line[line.rfind(" loc(").unwrap_or(0)..]);
        let theirs: BTreeSet<OpId> =
            lines.filter_map(|hit| op_on(hit[1].to_str().unwrap().parse().unwrap())).collect();
        let (is_kept, links) = (old_set.contains(&id), chapter.links_to(id));
        if theirs.is_empty()
            && links.iter().all(|link| link.is_guess || link.bond == LinkKind::Absorbed)
        {
            tally.guesses += usize::from(!is_kept && !links.is_empty());
            continue;
        }
        // That one op took over another's uses is seen in the uses, which locations cannot confirm.
        let ours =
            links.iter().filter(|link| link.bond == LinkKind::Made || theirs.contains(&link.from));
        let ours: BTreeSet<OpId> =
            ours.map(|link| link.from).chain(is_kept.then_some(id)).collect();
        let counts = if is_kept { &mut tally.kept } else { &mut tally.made };
        counts[0] += if is_alike { ours.intersection(&theirs).count() } else { 0 };
        counts[1] += ours.union(&theirs).count();
    }
    true
}

fn ops(outline: &Outline) -> Vec<ItemId> {
    outline.ids().filter(|&id| outline.item(id).kind == ItemKind::Op).collect()
}
