//! What each step changed. A step's diff can be made on another thread, while later passes run.

use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde::Serialize;

use crate::diff::{Counts, Diff, Sides};
use crate::engine::protocol::ViewStyle;
use crate::pipeline::Step;
use crate::session::Session;
use crate::session::generic_form::{self, Fallback};
use crate::sync::lock;
use crate::timeline::stepper::{StepRun, Stepper};
use crate::timeline::{Outcome, Route, Snapshot, Status, Walk};

#[derive(Serialize)]
pub struct Diffs {
    pub diffs: Vec<DiffRecord>,
}

#[derive(Serialize)]
pub struct DiffRecord {
    pub step: usize,
    #[serde(flatten)]
    pub counts: Counts,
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

/// A step that has run, with what is needed to make its diff.
pub struct PendingDiff {
    /// The case's number, if the file has several.
    pub case: Option<usize>,
    pub state: usize,
    pub step: Step,
    pub outcome: Outcome,
    style: ViewStyle,
    /// `None` if the step left the text as it was, or left none.
    modules: Option<Sides<SharedModule>>,
}

pub struct StepDiff {
    pub diff: Diff,
    /// Whether custom syntax hides the change.
    pub is_hidden: bool,
}

/// A state of the module, which the diffs on both sides of it share.
struct Module {
    /// A copy of the worker to print from, if one could be made.
    copy: Option<Walk>,
    snapshot: Option<(ViewStyle, Arc<Snapshot>)>,
}

type SharedModule = Arc<Mutex<Module>>;

impl Session {
    /// Runs the steps to these states from the state before, and hands each over while `take` returns true.
    /// Returns whether all went well.
    pub fn diff_steps(
        &mut self,
        route: &Route,
        states: RangeInclusive<usize>,
        case: usize,
        style: ViewStyle,
        mut take: impl FnMut(PendingDiff) -> bool,
    ) -> Result<bool> {
        let mut before = Module::of(&mut self.walk, style)?;
        // A log may lack its first states.
        let is_shown = |state| {
            route
                .step(state)
                .and_then(Step::recorded)
                .or(route.source.recorded.as_ref().map(|first| &*first.0))
                .is_none_or(|step| step.op_count.is_some())
        };
        let (mut has_before, mut has_passed) = ((0..*states.start()).any(is_shown), true);
        let mut stepper = Stepper::new(route, states);
        while let Some(StepRun { state, outcome }) = stepper.run_next(&mut self.walk) {
            self.observer.diagnostics(route, state, &outcome);
            let mut modules = None;
            if outcome.report.changed || (style.locations && outcome.report.locations_changed) {
                let after = Module::of(&mut self.walk, style)?;
                let both = Sides([std::mem::replace(&mut before, after.clone()), after]);
                modules = std::mem::replace(&mut has_before, true).then_some(both);
            }
            has_passed &= !outcome.went_wrong();
            let (case, step) = (self.case_number(case), route.plan.steps[state - 1].clone());
            if !take(PendingDiff { case, state, step, outcome, style, modules }) {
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

    /// Counts in the style that was asked for.
    pub fn record(&self) -> Result<DiffRecord> {
        let compared = self.compare(self.style)?;
        let pass = PassRecord {
            case: self.case.unwrap_or(1),
            pass: self.step.name(),
            status: self.outcome.status(),
            hidden_by_custom_syntax: compared.as_ref().is_some_and(|compared| compared.is_hidden),
        };
        let counts = compared.map(|compared| compared.diff.counts).unwrap_or_default();
        Ok(DiffRecord { step: self.state, counts, pass: Some(pass) })
    }

    fn compare(&self, style: ViewStyle) -> Result<Option<StepDiff>> {
        let Some(modules) = &self.modules else { return Ok(None) };
        let comparison =
            generic_form::compare(style, |side, style| Module::snapshot(&modules[side], style))?;
        // A log has each state in one form only.
        let is_hidden = self.step.recorded().is_none()
            && Fallback::of(&comparison, true) == Some(Fallback::HiddenChange);
        Ok(Some(StepDiff { diff: comparison.diff, is_hidden }))
    }
}

impl Module {
    fn of(walk: &mut Walk, style: ViewStyle) -> Result<SharedModule> {
        let copy = walk.fork();
        let snapshot =
            if copy.is_none() { Some((style, Arc::new(walk.snapshot(style)?))) } else { None };
        Ok(Arc::new(Mutex::new(Self { copy, snapshot })))
    }

    /// Without a copy of the worker, the snapshot is always in the style that was first asked for.
    fn snapshot(shared: &SharedModule, style: ViewStyle) -> Result<Arc<Snapshot>> {
        match &mut *lock(shared) {
            Self { snapshot: Some((made, snapshot)), copy } if *made == style || copy.is_none() => {
                Ok(snapshot.clone())
            }
            Self { copy: Some(copy), snapshot } => {
                Ok(snapshot.insert((style, Arc::new(copy.snapshot(style)?))).1.clone())
            }
            Self { copy: None, .. } => {
                unreachable!("a module without a copy is printed when it is made")
            }
        }
    }
}
