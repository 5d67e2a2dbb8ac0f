//! In a diff that is laid out by lineage, a replaced op is in one group with its heirs, and beside one of them.

use std::sync::Arc;

use passwalk::debug::lineage::{History, StepLineage};
use passwalk::debug::transition::Transition;
use passwalk::diff::Side::{After, Before};
use passwalk::diff::{Mark, Side, Sides};
use passwalk::engine::Engines;
use passwalk::engine::protocol::{LinkKind, OpId, ViewStyle};
use passwalk::input::Input;
use passwalk::ir::ItemKind;
use passwalk::project::{PassChoice, Project};
use passwalk::timeline::{Comparison, Route, Walk};
use rustc_hash::FxHashMap;

use crate::exceptions::Findings;
use crate::{HANG, corpus, for_lit_cases};

/// The share of replaced ops that the workbench promises to show with their heirs.
const LEAST_PERCENT: usize = 95;

#[derive(Default)]
struct Tally {
    replaced: usize,
    grouped: usize,
}

impl Tally {
    fn expect_enough(&self, what: &str) {
        println!(
            "{what}: {} of {} replaced ops are in one group with all their heirs",
            self.grouped, self.replaced
        );
        assert!(self.replaced > 500 && self.grouped * 100 >= self.replaced * LEAST_PERCENT);
    }
}

#[test]
fn replaced_ops_of_the_lit_corpus_stand_with_their_heirs() {
    let mut findings = Findings::default();
    for engine in ["mlir", "tensorflow"] {
        let mut tally = Tally::default();
        for_lit_cases(engine, 4, &mut findings, |route, walk, findings| {
            check(route, walk, &mut tally, findings)
        });
        tally.expect_enough(engine);
    }
    findings.expect_only("");
}

#[test]
fn replaced_ops_of_the_zoo_stand_with_their_heirs() {
    let (engines, mut findings) = (Engines::new().unwrap(), Findings::default());
    for recipe in ["cpu", "tflite"] {
        let mut tally = Tally::default();
        for model in std::fs::read_dir(corpus().join("../zoo/built")).unwrap() {
            let input = Arc::new(Input::read(&model.unwrap().path().join("saved_model")).unwrap());
            let choice = PassChoice { recipe: Some(recipe.into()), ..PassChoice::default() };
            let project = Project::new(input, &choice).unwrap();
            let mut walk = Walk::new(&engines, engines.start(project.engine).unwrap(), Some(HANG));
            assert!(walk.load(&project.source(0), true).succeeded());
            let plan = project.plan(&engines).unwrap().for_module(&walk.inventory().unwrap());
            walk.prepare(&plan).unwrap();
            check(&Route::new(project.source(0), plan), walk, &mut tally, &mut findings);
        }
        tally.expect_enough(&format!("the zoo through {recipe}"));
    }
    findings.expect_only("");
}

/// A step that fails ends the case. Other checks say which steps may fail.
fn check(route: &Route, mut walk: Walk, tally: &mut Tally, findings: &mut Findings) {
    let print = |walk: &mut Walk| Arc::new(walk.snapshot(ViewStyle::default()).unwrap());
    let mut history = History(vec![StepLineage::of_start(&mut walk).unwrap().into()]);
    let mut before = print(&mut walk);
    for state in 1..=route.last_state() {
        let (outcome, step) = StepLineage::of_step(&mut walk, route, state).unwrap();
        history.0.push(step.into());
        match outcome {
            Some(outcome) if !outcome.succeeded() => return,
            Some(outcome) if outcome.report.changed => {}
            _ => continue,
        }
        let after = print(&mut walk);
        let snapshots = Sides([std::mem::replace(&mut before, after.clone()), after]);
        let comparison =
            Transition::of_history(&history, route, state - 1..=state).unwrap().compare(snapshots);
        if comparison.diff.rules.is_some() {
            count_groups(&comparison, &history.0[state], tally);
            faults(&comparison, &history.0[state])
                .iter()
                .for_each(|fault| findings.of_step(route, state, fault));
        }
    }
}

fn count_groups(comparison: &Comparison, step: &StepLineage, tally: &mut Tally) {
    let diff = &comparison.diff;
    let heirs_lines: FxHashMap<OpId, u32> =
        comparison.snapshots[After].printed_ops().iter().map(|op| (op.id, op.line)).collect();
    let mut runs = Vec::new();
    // The runs of rows of one group in which each line before is shown.
    let mut places: FxHashMap<u32, Vec<usize>> = FxHashMap::default();
    for (number, run) in diff.rows.chunk_by(|a, b| a.group() == b.group()).enumerate() {
        runs.extend(std::iter::repeat_n(number, run.len()));
        run.iter()
            .filter_map(|row| row[Before])
            .for_each(|cell| places.entry(cell.line).or_default().push(number));
    }
    for op in comparison.snapshots[Before].printed_ops().iter().filter(|op| step.removes(op.id)) {
        let links = step
            .links_from(op.id)
            .iter()
            .filter(|link| link.bond == LinkKind::Made && !link.is_guess);
        let heirs: Vec<usize> =
            links.filter_map(|link| diff.row_of(After, *heirs_lines.get(&link.to)?)).collect();
        let cell = diff.cell(Before, op.line).unwrap();
        // An op that was built again just as it was, here or elsewhere, was not replaced.
        if heirs.is_empty() || (heirs.len() == 1 && cell.mark <= Mark::Moved) {
            continue;
        }
        let is_grouped = cell.group.is_some()
            && heirs.iter().all(|&row| diff.rows[row][After].unwrap().group == cell.group);
        let is_beside = heirs.iter().any(|&row| places[&op.line].contains(&runs[row]));
        tally.replaced += 1;
        tally.grouped += usize::from(is_grouped && is_beside);
    }
}

fn faults(comparison: &Comparison, step: &StepLineage) -> Vec<String> {
    let (diff, mut faults) = (&comparison.diff, Vec::new());
    for side in Side::BOTH {
        let cells =
            diff.rows.iter().filter_map(|row| row[side]).filter(|cell| cell.mark != Mark::Repeated);
        if !cells.map(|cell| cell.line).eq(0..diff.outlines[side].line_count()) {
            faults.push("the rows do not have every line in order".into());
        }
    }
    let ops_by_line = Sides::from_fn(|side| {
        let mut ops: FxHashMap<u32, Vec<OpId>> = FxHashMap::default();
        comparison.snapshots[side]
            .ops_with_lines()
            .for_each(|(id, line)| ops.entry(line).or_default().push(id));
        ops
    });
    for old in diff.outlines[Before]
        .ids()
        .filter(|&id| diff.outlines[Before].item(id).kind == ItemKind::Op)
    {
        let Some(new) = diff.partner(Before, old) else { continue };
        let lines =
            Sides([diff.outlines[Before].item(old).line, diff.outlines[After].item(new).line]);
        let [Some(olds), Some(news)] = Side::BOTH.map(|side| ops_by_line[side].get(&lines[side]))
        else {
            continue;
        };
        // An op also becomes the op that takes over its body.
        let last = diff.outlines[After].item(new).last_line;
        let is_inside = |op: &OpId| {
            comparison.snapshots[After].ops_between(lines[After], last).any(|inner| inner == *op)
        };
        let heirs = || {
            olds.iter()
                .flat_map(|&old| step.links_from(old).iter().map(|link| link.to).chain([old]))
        };
        let is_related = heirs().any(|heir| news.contains(&heir))
            || (olds.len() > 1 && heirs().any(|heir| is_inside(&heir)));
        let mut links = step.links_from(olds[0]).iter().chain(step.links_to(news[0]));
        if !is_related && links.any(|link| !link.is_guess) {
            faults.push(format!(
                "line {} is paired with an op that it did not become",
                lines[Before] + 1
            ));
        }
    }
    faults
}
