//! Two runs side by side: their steps aligned, and the first at which their IR differs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use similar::Algorithm;

use crate::diff::{Counts, Side, Sides};
use crate::engine::protocol::{PrintFlags, ViewStyle};
use crate::ir::aliases;
use crate::pipeline::Step;
use crate::sync::both;
use crate::text_engine::log::{RecordedStep, Verdict};
use crate::timeline::{Comparison, Outcome, Route, Snapshot, Status, Walk};

const ALIGNING: Duration = Duration::from_secs(2);

/// A step of each run, or of one of them. `Before` is the first run and `After` the other.
#[derive(Clone, Debug)]
pub struct Pairing {
    /// The state that each run has reached.
    pub states: Sides<usize>,
    /// Whether it took a step to get there.
    pub moves: Sides<bool>,
    pub likeness: Likeness,
    /// Whether both runs are known to be at the end of the same pass.
    pub is_level: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Same,
    /// A log shows only some of the functions here, and those are the same.
    SameParts,
    Differs(Counts),
    /// The step went wrong in these runs, and in any other it did not.
    Failed(Sides<bool>),
    /// A log lacks the IR, or a run has stopped.
    Unknown,
}

/// Passes of one name on one kind of op are paired, in order. The first pairing is that of the inputs.
pub fn align(routes: Sides<&Route>) -> Vec<Pairing> {
    // Only logs show the passes that ran inside another.
    let pairs_inner = routes.0.iter().all(|route| route.recorded(0).is_some());
    let is_inner = |side: Side, state: usize| {
        !pairs_inner && routes[side].recorded(state).is_some_and(|step| step.is_inner)
    };
    let passes = Sides::from_fn(|side| -> Vec<(usize, &Step)> {
        let steps = (1..).zip(&routes[side].plan.steps);
        let is_pass = |step: &Step| step.is_enabled && step.export().is_none();
        steps.filter(|&(state, step)| is_pass(step) && !is_inner(side, state)).collect()
    });
    let [first, second] =
        Side::BOTH.map(|side| Vec::from_iter(passes[side].iter().map(|pass| likeness_key(pass.1))));
    let mut pairings = vec![Pairing::new(routes, Sides([0; 2]), Sides([true; 2]))];
    let mut go_to = |targets: Sides<Option<usize>>| {
        let mut states = pairings[pairings.len() - 1].states;
        for side in Side::BOTH {
            for state in
                (states[side] + 1..targets[side].unwrap_or(0)).filter(|&at| is_inner(side, at))
            {
                states[side] = state;
                pairings.push(Pairing::new(routes, states, Sides::from_fn(|moved| moved == side)));
            }
        }
        let states = Sides::from_fn(|side| targets[side].unwrap_or(states[side]));
        pairings.push(Pairing::new(routes, states, Sides(targets.0.map(|to| to.is_some()))));
    };
    let deadline = Some(Instant::now() + ALIGNING);
    for run in similar::capture_diff_slices_deadline(Algorithm::Myers, &first, &second, deadline) {
        let (_, first, second) = run.as_tag_tuple();
        let (longest, mut indices) = (first.len().max(second.len()), Sides([first, second]));
        // Passes that stand in each other's place are paired too, from the last back.
        for left in (1..=longest).rev() {
            go_to(Sides::from_fn(|side| {
                let at = (indices[side].len() == left).then(|| indices[side].next()).flatten();
                at.map(|at| passes[side][at].0)
            }));
        }
    }
    pairings
}

/// Its name, and the op that it runs on as a dump would spell that.
fn likeness_key(step: &Step) -> (String, &str) {
    let anchor = match step.recorded() {
        Some(step) => step.groups.last(),
        None => step.pass().and_then(|pass| pass.alone.nesting.last()),
    };
    (step.name(), anchor.map_or("", |op| op.trim_start_matches("builtin.")))
}

/// Takes two walks with no module through their routes, and judges each pairing in turn. `tell`
/// also gets the comparison, where the two differ.
pub fn judge(
    walks: Sides<Walk>,
    routes: Sides<&Route>,
    style: ViewStyle,
    mut tell: impl FnMut(Pairing, Option<Comparison>) -> Result<()>,
) -> Result<()> {
    let mut runs =
        walks.0.map(|walk| Run { walk, snapshot: None, has_module: false, is_stopped: false });
    let mut last = None;
    for mut pairing in align(routes) {
        let [first, second] = &mut runs;
        let advance = |run: &mut Run, side| run.advance(routes, side, &pairing, style);
        let (first_step, second_step) =
            both(|| advance(first, Side::Before), || advance(second, Side::After));
        let steps = Sides([first_step?, second_step?]);
        let went_wrong =
            Sides(steps.0.map(|status| matches!(status, Status::Failed | Status::Crashed)));
        let snapshots = [first, second]
            .map(|run| run.snapshot.clone().filter(|_| run.has_module && !run.is_stopped));
        let mut comparison = None;
        pairing.likeness = match (snapshots, last) {
            _ if went_wrong.0.contains(&true) => Likeness::Failed(went_wrong),
            (_, Some(last @ (Likeness::Same | Likeness::Differs(_))))
                if steps.0 == [Status::Unchanged; 2]
                    && pairing.partial(routes).next().is_none() =>
            {
                last
            }
            ([Some(first), Some(second)], _) => {
                let made = pairing.compare(routes, Sides([first, second]))?;
                match made.diff.is_empty() {
                    true if pairing.partial(routes).next().is_some() => Likeness::SameParts,
                    true => Likeness::Same,
                    false => Likeness::Differs(comparison.insert(made).diff.counts),
                }
            }
            _ => Likeness::Unknown,
        };
        // A verdict on parts of a module says nothing of the whole.
        last = pairing.partial(routes).next().is_none().then_some(pairing.likeness);
        tell(pairing, comparison)?;
    }
    Ok(())
}

/// A step that only one run has counts only if the two still differ at the next step that both have.
pub fn first_difference(pairings: &[Pairing]) -> Option<usize> {
    let mut first = None;
    for (at, pairing) in pairings.iter().enumerate() {
        match pairing.likeness {
            Likeness::Same | Likeness::SameParts => first = None,
            Likeness::Unknown | Likeness::Failed(Sides([true, true])) => {}
            _ if pairing.is_level => return first.or(Some(at)),
            _ => first = first.or(Some(at)),
        }
    }
    first
}

/// Prints a state in the one form that both runs can have. If either is only text, that form has
/// no aliases and every constant in full.
pub fn snapshot(walk: &mut Walk, routes: Sides<&Route>, style: ViewStyle) -> Result<Arc<Snapshot>> {
    let is_generic = |route: &&Route| {
        let last = (0..=route.last_state()).rev().filter_map(|state| route.recorded(state));
        last.filter(|step| step.verdict != Verdict::Failed).take(1).any(RecordedStep::is_generic)
    };
    let has_log = routes.0.iter().any(|route| route.recorded(0).is_some());
    let generic = if has_log { routes.0.iter().any(is_generic) } else { style.generic };
    let flags = PrintFlags { generic, locations: style.locations, ..PrintFlags::default() };
    let can_print = generic && walk.worker.engine.is_tool();
    Ok(Arc::new(match walk.text().filter(|_| !can_print) {
        Some(text) => Snapshot::of_text(text.print(style.locations, true)?)?,
        None if routes.0.iter().any(|route| route.has_text()) => {
            Snapshot::of_text(aliases::inlined(walk.print(flags)?))?
        }
        None => walk.snapshot(style)?,
    }))
}

struct Run {
    walk: Walk,
    snapshot: Option<Arc<Snapshot>>,
    has_module: bool,
    is_stopped: bool,
}

impl Run {
    fn advance(
        &mut self,
        routes: Sides<&Route>,
        side: Side,
        pairing: &Pairing,
        style: ViewStyle,
    ) -> Result<Status> {
        let (route, state, moves) = (routes[side], pairing.states[side], pairing.moves[side]);
        let outcome: Option<Outcome> = match state {
            _ if !moves || self.is_stopped => None,
            0 => Some(self.walk.load(&route.source, false)),
            _ => self.walk.run(route, state),
        };
        let Some(outcome) = outcome else { return Ok(Status::Unchanged) };
        outcome.missing.map_or(Ok(()), |engine| Err(crate::engine::Missing(engine)))?;
        (self.has_module, self.is_stopped) = (outcome.has_module(), !outcome.succeeded());
        if state == 0 && outcome.succeeded() {
            self.walk.prepare(&route.plan)?;
        }
        let is_new =
            outcome.report.changed || (style.locations && outcome.report.locations_changed);
        if self.has_module && !self.is_stopped && (is_new || self.snapshot.is_none()) {
            self.snapshot = Some(snapshot(&mut self.walk, routes, style)?);
        }
        Ok(if is_new && outcome.status() == Status::Unchanged {
            Status::Changed
        } else {
            outcome.status()
        })
    }
}

impl Pairing {
    fn new(routes: Sides<&Route>, states: Sides<usize>, moves: Sides<bool>) -> Self {
        // Dumps of functions after a pass on the module may be from inside that pass.
        let has_ended = |side: Side| {
            let step = routes[side].step(states[side]).and_then(Step::recorded);
            moves[side] && !step.is_some_and(|step| step.is_partial && step.groups.is_empty())
        };
        let is_level = Side::BOTH.into_iter().all(has_ended);
        Self { states, moves, likeness: Likeness::Unknown, is_level }
    }

    /// Where a log shows only parts of the module, the rest is left out of both.
    pub fn compare(&self, routes: Sides<&Route>, both: Sides<Arc<Snapshot>>) -> Result<Comparison> {
        let [first, second] = both.0.map(|whole| {
            self.partial(routes).try_fold(whole, |snapshot, step| {
                Snapshot::of_text(step.same_parts_of(&snapshot.outline.text)).map(Arc::new)
            })
        });
        Ok(Comparison::new(first?, second?))
    }

    fn partial<'a>(&self, routes: Sides<&'a Route>) -> impl Iterator<Item = &'a RecordedStep> {
        let steps = Side::BOTH.map(|side| routes[side].recorded(self.states[side]));
        steps.into_iter().flatten().filter(|step| step.is_partial)
    }

    /// The name of the step that a run took.
    pub fn step(&self, route: &Route, side: Side) -> Option<String> {
        self.moves[side]
            .then(|| route.step(self.states[side]).map_or("input".into(), |step| step.name()))
    }
}

impl std::fmt::Display for Likeness {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Same => formatter.write_str("same"),
            Self::SameParts => formatter.write_str("same, in the parts that the log shows"),
            Self::Differs(counts) => counts.fmt(formatter),
            Self::Failed(Sides([true, true])) => formatter.write_str("both fail"),
            Self::Failed(Sides([true, false])) => formatter.write_str("only the first fails"),
            Self::Failed(_) => formatter.write_str("only the second fails"),
            Self::Unknown => formatter.write_str("no IR to compare"),
        }
    }
}
