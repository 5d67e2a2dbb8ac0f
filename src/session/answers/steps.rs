//! What came of each step.

use anyhow::Result;
use serde::Serialize;

use super::{DiagnosticRecord, StepName};
use crate::lit::{self, CaseResult, Checker, Verdict};
use crate::session::Session;
use crate::teach::summary;
use crate::timeline::stepper::{Stepper, Visit};
use crate::timeline::{Outcome, Route, Status};

#[derive(Default, Serialize)]
pub struct Steps {
    /// Each case has one.
    pub inputs: Vec<StateRecord>,
    pub steps: Vec<StateRecord>,
    /// Empty unless the input is a lit test.
    pub cases: Vec<CaseResult>,
}

#[derive(Serialize)]
pub struct StateRecord {
    pub case: usize,
    pub ops: Option<usize>,
    pub seconds: Option<f64>,
    pub diagnostics: Vec<DiagnosticRecord>,
    pub output: String,
    #[serde(flatten)]
    pub step: Option<StepRecord>,
}

/// The fields that an input does not have.
#[derive(Serialize)]
pub struct StepRecord {
    #[serde(flatten)]
    pub name: StepName,
    pub engine: &'static str,
    pub options: Option<String>,
    pub groups: Vec<String>,
    pub summary: Option<String>,
    pub status: Status,
    pub locations_changed: bool,
}

/// One state of the timeline, as soon as it is known.
pub struct StateRow<'a> {
    pub route: &'a Route,
    pub state: usize,
    /// `None` for a step that did not run.
    pub outcome: Option<&'a Outcome>,
    pub ops_before: Option<usize>,
    /// What the step did, in words.
    pub summary: Option<String>,
}

impl Session {
    /// lit's verdict on each case, if the steps are those of a test that checks them.
    pub fn check_test(&self) -> Vec<CaseResult> {
        let checker = Checker::new(&self.engines, self.project.chosen, self.walk.limit)
            .with_plugins(self.project.engine.plugins);
        if lit::is_test(&self.project) { checker.check(&self.project.input) } else { Vec::new() }
    }

    /// Gives `show` a row for each state, reached or not. Returns whether every step went well.
    pub fn list_steps(
        &mut self,
        route: &Route,
        loaded: Outcome,
        test: Option<&CaseResult>,
        mut show: impl FnMut(StateRow) -> Result<()>,
    ) -> Result<bool> {
        let mut stepper = Stepper::from_input(route, loaded, route.last_state());
        let (mut ops_before, mut module, mut has_passed) = (None, None, true);
        while let Some(Visit { state, mut outcome }) = stepper.visit(&mut self.walk) {
            if let Some(outcome) = &mut outcome
                && test.is_some_and(|test| test.expects(outcome))
            {
                outcome.logged = Some(Status::Expected);
            }
            let after = outcome.as_ref().and_then(|outcome| outcome.report.inventory.clone());
            let summary =
                after.and_then(|after| Some(summary(&*module.replace(after.clone())?, &after)));
            show(StateRow { route, state, outcome: outcome.as_ref(), ops_before, summary })?;
            if let Some(outcome) = outcome {
                self.observer.diagnostics(route, state, &outcome);
                has_passed &= !outcome.went_wrong();
                ops_before = outcome.report.op_count;
            }
        }
        for state in stepper.unreached() {
            show(StateRow { route, state, outcome: None, ops_before, summary: None })?;
        }
        Ok(has_passed && test.is_none_or(|test| test.status != Verdict::Fail))
    }
}

impl Steps {
    /// `case` counts from 1.
    pub fn push(&mut self, case: usize, row: StateRow) {
        let report = row.outcome.map(|outcome| &outcome.report);
        let output = row
            .outcome
            .map(|outcome| [&outcome.output.stdout[..], &outcome.output.stderr].concat());
        let step = row.route.step(row.state).map(|step| StepRecord {
            name: StepName::new(row.route, row.state),
            engine: step.action.engine().name,
            options: step.options().map(Into::into),
            groups: step.groups().into_iter().map(Into::into).collect(),
            summary: row.summary.clone(),
            status: row.status(),
            locations_changed: report.is_some_and(|report| report.locations_changed),
        });
        let list = if step.is_some() { &mut self.steps } else { &mut self.inputs };
        list.push(StateRecord {
            case,
            ops: row.ops(),
            seconds: report.map(|report| report.time.as_secs_f64()),
            diagnostics: DiagnosticRecord::list(report.map_or(&[], |report| &report.diagnostics)),
            output: String::from_utf8_lossy(&output.unwrap_or_default()).into(),
            step,
        });
    }
}

impl StateRow<'_> {
    pub fn status(&self) -> Status {
        self.outcome.map_or(Status::Skipped, Outcome::status)
    }

    pub fn ops(&self) -> Option<usize> {
        self.outcome?.report.op_count
    }
}
