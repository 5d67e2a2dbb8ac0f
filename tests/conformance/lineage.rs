//! Lineage agrees with a run that it has no part in. That run starts each step from printed text,
//! so the parser gives every op a fresh location of its own, and the result's locations name lines.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bstr::ByteSlice;
use passwalk::debug::lineage::StepLineage;
use passwalk::engine::protocol::{LinkKind, OpId, PrintFlags, request};
use passwalk::input::Input;
use passwalk::ir::{ItemId, ItemKind, Outline};
use passwalk::pipeline::Plan;
use passwalk::timeline::{Route, Source, Walk};
use regex::bytes::Regex;

use crate::exceptions::Findings;
use crate::for_lit_cases;

const DESCRIPTOR_OPS: [&[u8]; 3] =
    [b"llvm.mlir.poison", b"llvm.insertvalue", b"llvm.mlir.constant"];

#[derive(Default)]
struct Tally {
    kept_ops: Links,
    new_ops: Links,
    /// New ops whose locations say nothing, and which are linked by their uses or by a guess.
    guesses: usize,
}

#[derive(Default)]
struct Links {
    agreed: usize,
    /// The links that lineage or the locations have, or both.
    total: usize,
}

#[test]
fn links_agree_with_fresh_locations() {
    let place = Regex::new(r#""fresh":(\d+):"#).unwrap();
    let mut findings = Findings::default();
    for engine in ["mlir", "tensorflow"] {
        let mut tally = Tally::default();
        for_lit_cases(engine, 8, &mut findings, |route, mut walk, findings| {
            StepLineage::of_start(&mut walk).unwrap();
            for state in 1..=route.last_state() {
                if !check_step(route, state, &mut walk, &place, &mut tally, findings) {
                    findings.step_failed(route, state);
                    break;
                }
            }
        });
        let Tally { kept_ops, new_ops, guesses } = tally;
        println!(
            "{engine}: {} of {} links agree; of new ops, {} of {}; {guesses} more have no location",
            kept_ops.agreed + new_ops.agreed,
            kept_ops.total + new_ops.total,
            new_ops.agreed,
            new_ops.total
        );
        assert!(new_ops.total > 3000, "too few links were compared");
    }
    findings.expect_only(include_str!("exceptions/lineage.txt"));
}

/// Returns whether the step succeeded.
fn check_step(
    route: &Route,
    state: usize,
    walk: &mut Walk,
    place: &Regex,
    tally: &mut Tally,
    findings: &mut Findings,
) -> bool {
    let generic = PrintFlags { generic: true, local_scope: true, ..PrintFlags::default() };
    let ids = |walk: &mut Walk| walk.ask(request::Ids).unwrap().ids;
    let (before, old_ids) = (Outline::parse(walk.print(generic).unwrap()), ids(walk));
    let (outcome, lineage) = StepLineage::of_step(walk, route, state).unwrap();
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
    if reference.replay(&alone, None, 1, false).is_err() {
        findings.of_step(route, state, "the step cannot be run again from generic text");
        return true;
    }
    let after = Outline::parse(reference.print(PrintFlags { locations: true, ..generic }).unwrap());
    let (stepped, new_ids) = (Outline::parse(walk.print(generic).unwrap()), ids(walk));
    let is_alike = ops(&stepped)
        .into_iter()
        .map(|op| stepped.name(op))
        .eq(ops(&after).into_iter().map(|op| after.name(op)));
    if !is_alike {
        findings.of_step(route, state, "a run from text gives other ops, or another order");
        return true;
    }
    let (old_ops, old_set) = (ops(&before), BTreeSet::from_iter(old_ids.iter().copied()));
    let op_on = |line: u32| {
        let op = before
            .ancestry(before.owner(line - 1)?)
            .find(|&id| before.item(id).kind == ItemKind::Op)?;
        old_ids.get(old_ops.binary_search(&op).ok()?).copied()
    };
    let named_holder = |(&op, &id): (&ItemId, &OpId)| {
        let holder = before.item(op).parent.filter(|&parent| is_named_linalg(&before, parent))?;
        Some((id, old_ids[old_ops.binary_search(&holder).ok()?]))
    };
    let named_holders = BTreeMap::from_iter(old_ops.iter().zip(&old_ids).filter_map(named_holder));
    let functions = old_ops.iter().zip(&old_ids).filter(|(op, _)| before.is_function(**op));
    let functions = BTreeSet::from_iter(functions.map(|(_, &id)| id));
    let mut disagreements = 0;
    for (op, id) in ops(&after).into_iter().zip(new_ids) {
        let line = after.line(after.item(op).last_line);
        let lines = place.captures_iter(&line[line.rfind(" loc(").unwrap_or(0)..]);
        let theirs: BTreeSet<OpId> =
            lines.filter_map(|hit| op_on(hit[1].to_str().unwrap().parse().unwrap())).collect();
        // A named linalg op and its body count as one op, which locations cannot confirm.
        let (is_kept, links) = (old_set.contains(&id), lineage.links_to(id));
        let holders: Vec<OpId> =
            theirs.iter().filter_map(|op| named_holders.get(op)).copied().collect();
        let links = Vec::from_iter(
            links
                .iter()
                .filter(|link| theirs.contains(&link.from) || !holders.contains(&link.from)),
        );
        let is_body = after.item(op).parent.is_some_and(|parent| is_named_linalg(&after, parent));
        if theirs.is_empty()
            && links.iter().all(|link| {
                link.is_guess
                    || link.bond == LinkKind::Absorbed
                    || is_body
                    || lineage.removes(link.from)
            })
        {
            tally.guesses += usize::from(!is_kept && !links.is_empty());
            continue;
        }
        // A descriptor of a function's argument has the location of its first user.
        let is_descriptor = links.iter().any(|link| functions.contains(&link.from))
            && DESCRIPTOR_OPS.contains(&after.name(op));
        if is_descriptor {
            continue;
        }
        // That one op took over another's uses is seen in the uses, which locations cannot confirm.
        let ours =
            links.iter().filter(|link| link.bond == LinkKind::Made || theirs.contains(&link.from));
        let ours: BTreeSet<OpId> =
            ours.map(|link| link.from).chain(is_kept.then_some(id)).collect();
        let counts = if is_kept { &mut tally.kept_ops } else { &mut tally.new_ops };
        counts.agreed += ours.intersection(&theirs).count();
        counts.total += ours.union(&theirs).count();
        disagreements += ours.symmetric_difference(&theirs).count();
    }
    if disagreements > 0 {
        findings.of_step(route, state, format!("links that disagree: {disagreements}"));
    }
    true
}

fn ops(outline: &Outline) -> Vec<ItemId> {
    outline.ids().filter(|&id| outline.item(id).kind == ItemKind::Op).collect()
}

fn is_named_linalg(outline: &Outline, op: ItemId) -> bool {
    let name = outline.name(op).strip_prefix(b"linalg.");
    name.is_some_and(|name| !matches!(name, b"generic" | b"map" | b"reduce"))
}
