//! How many ops match a pattern at each state.

use anyhow::Result;
use serde::Serialize;

use super::StepName;
use crate::debug::search::{Pattern, PatternKind, Transitions};
use crate::session::Session;
use crate::timeline::stepper::{Stepper, Visit};
use crate::timeline::{Outcome, Route};

#[derive(Serialize)]
pub struct Matches {
    pub pattern: String,
    pub kind: PatternKind,
    #[serde(flatten)]
    pub transitions: Transitions,
    pub counts: Vec<StateCount>,
    #[serde(skip)]
    pub has_failed: bool,
}

#[derive(Serialize)]
pub struct StateCount {
    #[serde(flatten)]
    pub step: StepName,
    /// `None` if a log lacks the state.
    pub count: Option<usize>,
}

/// One state's count, as soon as it is known.
pub struct CountRow {
    pub state: usize,
    pub count: usize,
    /// The count of the state before, if that has one.
    pub before: Option<usize>,
}

impl Session {
    /// Counts up to the last state, a failed step or, with `stops_at_first`, the first match.
    pub fn find(
        &mut self,
        route: &Route,
        loaded: Outcome,
        pattern: &Pattern,
        stops_at_first: bool,
        mut show: impl FnMut(CountRow) -> Result<()>,
    ) -> Result<Matches> {
        let mut stepper = Stepper::from_input(route, loaded, route.last_state());
        let mut counts: Vec<Option<usize>> = Vec::new();
        while let Some(Visit { state, outcome }) = stepper.visit(&mut self.walk) {
            outcome
                .iter()
                .try_for_each(|outcome| self.observer.step_ended(route, state, outcome))?;
            if stepper.failed().is_some() {
                break;
            }
            if outcome.as_ref().is_some_and(|outcome| !outcome.has_module()) {
                counts.push(None);
                continue;
            }
            let before = counts.last().copied().flatten();
            let is_new = outcome
                .is_some_and(|outcome| outcome.report.changed || outcome.report.locations_changed);
            let count = match before {
                Some(count) if !is_new => count,
                _ => pattern.count(&mut self.walk, self.project.style())?,
            };
            counts.push(Some(count));
            show(CountRow { state, count, before })?;
            if stops_at_first && count > 0 {
                break;
            }
        }
        let record = |(state, &count)| StateCount { step: StepName::new(route, state), count };
        Ok(Matches {
            pattern: pattern.text.clone(),
            kind: pattern.kind,
            transitions: Transitions::of(&counts),
            counts: counts.iter().enumerate().map(record).collect(),
            has_failed: stepper.failed().is_some(),
        })
    }
}
