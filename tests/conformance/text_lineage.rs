//! The lineage that is read from a tool's dumps and from logs, held against the built-in engine's.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use passwalk::debug::lineage::StepLineage;
use passwalk::engine::Engines;
use passwalk::engine::protocol::{OpId, ViewStyle};
use passwalk::input::Input;
use passwalk::project::{PassChoice, Project};
use passwalk::timeline::{Route, Snapshot, Walk};

use crate::exceptions::Findings;
use crate::support::{Desk, Ran, llvm_tool};
use crate::{HANG, corpus, lit_files};

/// Each way to get a text, with the flags that its log is written with.
const SOURCES: [(&str, Option<&str>); 3] = [
    ("the tool", None),
    ("a log with locations", Some("--mlir-print-debuginfo")),
    ("a log without", Some("")),
];
const LOGGING: &str = "--allow-unregistered-dialect --mlir-print-ir-before-all --mlir-print-ir-after-all --mlir-disable-threading -o /dev/null";

/// What one step did to the ops that custom syntax shows, each known by its place in the text.
struct Traced {
    names: [Vec<String>; 2],
    kept: BTreeSet<(usize, usize)>,
    /// Each link, with whether it is a guess.
    links: BTreeMap<(usize, usize), bool>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    steps: usize,
    kept: Share,
    sure: Share,
    guessed: Share,
    /// Of the ops that the engine has as made from another, those with a link, and with a right one.
    linked: Share,
    rightly_linked: Share,
}

#[derive(Clone, Copy, Default)]
struct Share {
    right: usize,
    total: usize,
}

#[test]
fn text_lineage_agrees_with_the_engines_on_lit_files() {
    let (engines, mut tallies) = (Engines::new().unwrap(), [Tally::default(); 3]);
    let mut findings = Findings::default();
    for file in lit_files("mlir") {
        let input = Arc::new(Input::read(&file).unwrap());
        let choice = PassChoice { engine: Some("mlir".into()), ..PassChoice::default() };
        let project = Project::new(input.clone(), &choice).unwrap();
        let plan = project.plan(&engines).unwrap();
        let steps = Vec::from_iter(plan.steps.iter().filter_map(|step| step.pass().cloned()));
        let pipeline = passwalk::passes::syntax::format(&passwalk::engine::PassStep::calls(&steps));
        let faults = check(&engines, &input.case_bytes(&project.cases[0]), &pipeline, &mut tallies);
        faults.iter().for_each(|fault| findings.of_file(&file, fault));
    }
    report(tallies, 300);
    findings.expect_only(include_str!("exceptions/text-lineage.txt"));
}

#[test]
fn text_lineage_agrees_with_the_engines_on_a_whole_lowering() {
    let (bench, desk) = (corpus().join("../bench"), Desk::new());
    let mut command = desk.command("python3");
    let module =
        Ran::of(command.arg(bench.join("workloads.py")).args(["kernels", "8"])).exits(0).out;
    let pipeline = std::fs::read_to_string(bench.join("lowering.pipeline")).unwrap();
    let mut tallies = [Tally::default(); 3];
    let faults = check(&Engines::new().unwrap(), module.as_bytes(), pipeline.trim(), &mut tallies);
    report(tallies, 10);
    assert!(faults.is_empty(), "{faults:#?}");
}

fn report(tallies: [Tally; 3], fewest_steps: usize) {
    for ((source, _), tally) in SOURCES.iter().zip(tallies) {
        let Tally { steps, kept, sure, guessed, linked, rightly_linked } = tally;
        println!(
            "{source}, {steps} steps: right are {kept} ops that stay, {sure} sure links and {guessed} guesses; {linked} new ops are linked, and {} rightly",
            rightly_linked.right
        );
        assert!(steps >= fewest_steps, "too few steps were compared");
    }
}

/// Returns what is stated as fact and is wrong, and each source that could not be compared.
fn check(
    engines: &Engines,
    module: &[u8],
    pipeline: &str,
    tallies: &mut [Tally; 3],
) -> Vec<String> {
    let mut faults = Vec::new();
    let desk = Desk::new();
    let (file, tool) = (desk.write("in.mlir", module), llvm_tool("mlir-opt"));
    let live = |engine: &str| PassChoice {
        engine: Some(engine.into()),
        pipelines: vec![pipeline.into()],
        ..PassChoice::default()
    };
    let exact = trace(engines, &file, &live("mlir")).unwrap_or_default();
    for ((source, flags), tally) in SOURCES.iter().zip(tallies).filter(|_| !exact.is_empty()) {
        let read = match flags {
            None => trace(engines, &file, &live(&tool.to_string_lossy())),
            Some(flags) => {
                let mut command = desk.command(&tool);
                command.args(LOGGING.split(' ')).args(flags.split_terminator(' '));
                let log =
                    Ran::of(command.arg("in.mlir").arg(format!("--pass-pipeline={pipeline}")));
                trace(engines, &desk.write("build.log", log.err), &PassChoice::default())
            }
        };
        let mut read = read.unwrap_or_default().into_iter();
        // A log has more steps where a pass runs others.
        for exact in &exact {
            let Some(read) = read.find(|read| read.names == exact.names) else {
                faults.push(format!("{source}: has other ops"));
                break;
            };
            let wrong = tally.add(exact, &read);
            faults.extend(
                wrong
                    .first()
                    .map(|first| format!("{source}: is wrong: {} such as {first}", wrong.len())),
            );
        }
    }
    faults
}

/// The steps that change something, up to the first that fails.
fn trace(
    engines: &Engines,
    file: &std::path::Path,
    choice: &PassChoice,
) -> anyhow::Result<Vec<Traced>> {
    let mut project = Project::new(Arc::new(Input::read(file)?), choice)?;
    if project.input.log.is_some() {
        project.read_log()?;
    }
    let route = Route::new(project.source(0), project.plan(engines)?);
    let mut walk = Walk::new(engines, engines.start(route.source.engine)?, Some(HANG));
    walk.replay(&route, None, 0, true)?;
    StepLineage::of_start(&mut walk)?;
    let (mut before, mut steps) = (walk.snapshot(ViewStyle::default())?, Vec::new());
    for state in 1..=route.last_state() {
        let (outcome, lineage) = StepLineage::of_step(&mut walk, &route, state)?;
        let Some(outcome) = outcome.filter(|outcome| !outcome.went_wrong()) else { break };
        if outcome.report.changed {
            let after = walk.snapshot(ViewStyle::default())?;
            steps.push(Traced::new([&before, &after], &lineage));
            before = after;
        }
    }
    Ok(steps)
}

impl Traced {
    fn new(snapshots: [&Snapshot; 2], lineage: &StepLineage) -> Self {
        let [old, new] = snapshots.map(places);
        let links = old.iter().flat_map(|(&id, _)| lineage.links_from(id));
        let links =
            links.filter_map(|link| Some(((old[&link.from], *new.get(&link.to)?), link.is_guess)));
        let mut links = Vec::from_iter(links);
        // Of two links between the same places, the sure one is collected last.
        links.sort_by_key(|link| !link.1);
        Self {
            names: snapshots.map(|snapshot| {
                let name = |line| snapshot.outline.name(snapshot.outline.owner(line).unwrap());
                lines(snapshot)
                    .iter()
                    .map(|&line| String::from_utf8_lossy(name(line)).into())
                    .collect()
            }),
            kept: old.iter().filter_map(|(id, &at)| Some((at, *new.get(id)?))).collect(),
            links: links.into_iter().collect(),
        }
    }
}

fn lines(snapshot: &Snapshot) -> Vec<u32> {
    let mut lines = Vec::from_iter(snapshot.printed_ops().iter().map(|op| op.line));
    lines.dedup();
    lines
}

/// An op that custom syntax hides has the place of the op that holds it.
fn places(snapshot: &Snapshot) -> BTreeMap<OpId, usize> {
    let lines = lines(snapshot);
    let shown = snapshot.printed_ops().iter().map(|op| (op.id, op.line));
    let hidden = snapshot.hidden_ops().iter().map(|op| (op.id, op.line));
    shown
        .chain(hidden)
        .map(|(id, line)| (id, lines.partition_point(|&other| other < line)))
        .collect()
}

impl Tally {
    /// Returns what is stated as fact and is wrong. An op that was built again from an op like it, or
    /// that took over that op's uses, may count as the same op.
    fn add(&mut self, exact: &Traced, read: &Traced) -> Vec<String> {
        let is_right =
            |pair: &(usize, usize)| exact.kept.contains(pair) || exact.links.contains_key(pair);
        let mut wrong = Vec::new();
        let kept = read.kept.iter().map(|pair| (pair, None));
        let mut sources: BTreeMap<usize, bool> = BTreeMap::new();
        for (pair, is_guess) in kept.chain(read.links.iter().map(|(pair, &it)| (pair, Some(it)))) {
            match is_guess {
                None => self.kept.add(is_right(pair)),
                Some(false) => self.sure.add(is_right(pair)),
                Some(true) => self.guessed.add(is_right(pair)),
            }
            *sources.entry(pair.1).or_default() |= is_right(pair);
            if is_guess != Some(true) && !is_right(pair) {
                let [old, new] = [&read.names[0][pair.0], &read.names[1][pair.1]];
                let verb = if is_guess.is_none() { "is" } else { "made" };
                wrong.push(format!("{old} (op {}) {verb} {new} (op {})", pair.0, pair.1));
            }
        }
        let kept = BTreeSet::from_iter(exact.kept.iter().map(|pair| pair.1));
        let made = BTreeSet::from_iter(exact.links.keys().map(|pair| pair.1));
        for op in made.difference(&kept) {
            self.linked.add(sources.contains_key(op));
            self.rightly_linked.add(sources.get(op) == Some(&true));
        }
        self.steps += 1;
        wrong
    }
}

impl Share {
    fn add(&mut self, is_right: bool) {
        (self.right, self.total) = (self.right + usize::from(is_right), self.total + 1);
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} of {}", self.right, self.total)
    }
}
