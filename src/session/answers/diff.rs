//! What each step changed. A step's diff can be made on another thread, while later passes run.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use crate::debug::following::Narrowed;
use crate::debug::transition::Transition;
use crate::diff::{Counts, Diff, Rules, Sides};
use crate::engine::Ability;
use crate::engine::protocol::{PassPart, ViewStyle, request};
use crate::pipeline::Step;
use crate::session::Session;
use crate::session::following::Followed;
use crate::session::generic_form::{self, Fallback};
use crate::session::kept_state::KeptState;
use crate::sync::both;
use crate::timeline::stepper::{Stepper, Visit};
use crate::timeline::{Comparison, Outcome, Route, Status, Walk};

#[derive(Serialize)]
pub struct Diffs {
    pub diffs: Vec<DiffRecord>,
}

#[derive(Serialize)]
pub struct DiffRecord {
    pub step: usize,
    #[serde(flatten)]
    pub counts: Counts,
    /// Only a diff that is laid out by lineage has them.
    #[serde(flatten)]
    pub rules: Option<Rules>,
    /// The diff of two files has none.
    #[serde(flatten)]
    pub pass: Option<PassRecord>,
}

#[derive(Serialize)]
pub struct PassRecord {
    pub case: usize,
    pub pass: String,
    pub status: Status,
    pub hidden_by_custom_syntax: bool,
}

/// How the diffs of steps are laid out. All but `Text` need a session that follows its ops.
#[derive(Clone)]
pub enum Layout {
    Text,
    Lineage,
    /// By lineage, and narrowed to what is followed.
    Following(Arc<Followed>),
}

/// A step that has run, with what is needed to make its diff.
pub struct PendingDiff {
    /// The case's number, if the file has several.
    pub case: Option<usize>,
    pub state: usize,
    pub step: Step,
    pub outcome: Outcome,
    style: ViewStyle,
    /// `None` if the step left the text as it was, or left none.
    modules: Option<Sides<Arc<KeptState>>>,
    tracing: Option<Tracing>,
    followed: Option<Arc<Followed>>,
}

pub struct StepDiff {
    pub diff: Diff,
    /// Whether custom syntax hides the change.
    pub is_hidden: bool,
    pub narrowed: Option<Narrowed>,
}

/// How the lineage of a step is come by.
enum Tracing {
    Done(Transition),
    /// The pass runs again when the diff is made.
    Deferred(PassPart),
}

impl Session {
    /// Runs the steps before the first one to be compared. Returns whether they all succeeded.
    pub fn skip_to_diff(&mut self, route: &Route, first: usize, layout: &Layout) -> Result<bool> {
        // Only following needs to know where the ops of earlier steps went.
        let set_following = |walk: &mut Walk, follows| {
            let applies =
                matches!(layout, Layout::Lineage) && walk.worker.engine.can(Ability::HoldOps);
            if applies { walk.ask(request::FollowOps(follows)) } else { Ok(()) }
        };
        set_following(&mut self.walk, false)?;
        if self.advance(route, 1..=first - 1)?.is_some() {
            return Ok(false);
        }
        set_following(&mut self.walk, true).map(|()| true)
    }

    /// Runs the steps to these states from the state before, and hands each over while `take` returns true.
    /// Returns whether all went well.
    pub fn diff_steps(
        &mut self,
        route: &Route,
        states: RangeInclusive<usize>,
        case: usize,
        style: ViewStyle,
        layout: &Layout,
        mut take: impl FnMut(PendingDiff) -> bool,
    ) -> Result<bool> {
        let is_traced = matches!(layout, Layout::Lineage);
        let followed = if let Layout::Following(followed) = layout { Some(followed) } else { None };
        // This traces the steps that cannot wait, such as those of a text, as they run.
        let mut running = (is_traced && !self.walk.worker.engine.can(Ability::HoldOps))
            .then(|| Transition::start(&mut self.walk))
            .transpose()?;
        let module_at = |walk: &mut Walk, state: usize| {
            followed.iter().for_each(|followed| followed.history.label(walk, state));
            KeptState::of(walk, style, is_traced)
        };
        let mut before = module_at(&mut self.walk, states.start() - 1)?;
        // A log may lack its first states.
        let is_shown = |state| {
            route
                .step(state)
                .and_then(Step::recorded)
                .or(route.source.recorded.as_deref())
                .is_none_or(|step| step.op_count.is_some())
        };
        let (mut has_before, mut has_passed) = ((0..*states.start()).any(is_shown), true);
        let mut stepper = Stepper::new(route, states);
        let mut deferred = None;
        while let Some(Visit { state, outcome }) = stepper.visit_by(|route, state| {
            let walk = &mut self.walk;
            deferred = before.pass_to_trace(walk, route, state);
            if deferred.is_some() {
                running = None;
            } else if is_traced && route.action(state).is_some() {
                let started = running.take().map_or_else(|| Transition::start(walk), Ok)?;
                return running.insert(started).run(walk, route, state);
            }
            Ok(walk.run(route, state))
        })? {
            let Some(outcome) = outcome else { continue };
            self.observer.diagnostics(route, state, &outcome);
            let mut modules = None;
            if outcome.report.changed || (style.locations && outcome.report.locations_changed) {
                let after = module_at(&mut self.walk, state)?;
                let both = Sides([std::mem::replace(&mut before, after.clone()), after]);
                modules = std::mem::replace(&mut has_before, true).then_some(both);
            }
            has_passed &= !outcome.went_wrong();
            let (case, step) = (self.case_number(case), route.plan.steps[state - 1].clone());
            let known = followed.and_then(|followed| {
                Transition::of_history(&followed.history, route, state - 1..=state)
            });
            let tracing = match (deferred.take(), &modules) {
                // Only this worker has the state, and it is about to go on.
                (Some(pass), Some(Sides([before, after]))) if !after.has_copy() => {
                    let links = self.walk.ask(request::Links(after.sources(before, &pass)))?;
                    Some(Tracing::Done(Transition::of_links(links)))
                }
                (Some(pass), _) => Some(Tracing::Deferred(pass)),
                (None, _) => {
                    running.as_mut().map(Transition::split_off).or(known).map(Tracing::Done)
                }
            };
            let followed = followed.cloned();
            if !take(PendingDiff { case, state, step, outcome, style, modules, tracing, followed })
            {
                break;
            }
        }
        Ok(has_passed)
    }
}

impl PendingDiff {
    /// The diff to read, in generic form if custom syntax hides the change. `None` if there is no change.
    pub fn diff(&self) -> Result<Option<StepDiff>> {
        match self.compare(self.style)? {
            Some(StepDiff { is_hidden: true, .. }) => {
                let generic = self.compare(self.style.in_generic_form())?;
                Ok(generic.map(|generic| StepDiff { is_hidden: true, ..generic }))
            }
            plain => Ok(plain),
        }
    }

    /// Whether something is followed, and the step neither touches that nor failed.
    pub fn is_left_out(&self, diff: Option<&StepDiff>) -> bool {
        let is_touched =
            diff.and_then(|diff| diff.narrowed.as_ref()).is_some_and(Narrowed::is_touched);
        self.followed.is_some() && !is_touched && !self.outcome.went_wrong()
    }

    /// Counts in the style that was asked for. `None` for a step that does not touch what is followed.
    pub fn record(&self) -> Result<Option<DiffRecord>> {
        let compared = self.compare(self.style)?;
        let is_hidden = compared.as_ref().is_some_and(|compared| compared.is_hidden);
        let generic = if is_hidden && self.followed.is_some() { self.diff()? } else { None };
        if self.is_left_out(generic.as_ref().or(compared.as_ref())) {
            return Ok(None);
        }
        let pass = PassRecord {
            case: self.case.unwrap_or(1),
            pass: self.step.name(),
            status: self.outcome.status(),
            hidden_by_custom_syntax: is_hidden,
        };
        let counts = compared.as_ref().map(StepDiff::counts).unwrap_or_default();
        let rules = compared.and_then(|compared| compared.rules().cloned());
        Ok(Some(DiffRecord { step: self.state, counts, rules, pass: Some(pass) }))
    }

    fn compare(&self, style: ViewStyle) -> Result<Option<StepDiff>> {
        let Some(modules) = &self.modules else { return Ok(None) };
        let print =
            || generic_form::print_alike(style, |side, style| modules[side].snapshot(style));
        let comparison = match &self.tracing {
            Some(Tracing::Done(transition)) => transition.compare(print()?),
            Some(Tracing::Deferred(pass)) => {
                let Sides([before, after]) = modules;
                let (links, snapshots) = both(|| after.links(after.sources(before, pass)), print);
                let snapshots = snapshots?;
                Transition::of_links(links?).compare(snapshots)
            }
            None => {
                let Sides([before, after]) = print()?;
                Comparison::new(before, after)
            }
        };
        // A log has each state in one form only.
        let is_hidden = self.step.recorded().is_none()
            && Fallback::of(&comparison, true) == Some(Fallback::HiddenChange);
        let narrowed =
            self.followed.as_ref().map(|followed| followed.following.narrow(&comparison));
        Ok(Some(StepDiff { diff: comparison.diff, is_hidden, narrowed }))
    }
}

impl StepDiff {
    pub fn counts(&self) -> Counts {
        self.narrowed.as_ref().map_or(self.diff.counts, |part| part.counts)
    }

    pub fn rules(&self) -> Option<&Rules> {
        self.narrowed.as_ref().map_or(self.diff.rules.as_ref(), |part| part.rules.as_ref())
    }
}
