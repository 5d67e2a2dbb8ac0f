//! The route that is being followed, and what has become of each of its steps so far.

use std::sync::Arc;
use std::time::Instant;

use crate::timeline::{Outcome, Progress, Route};

pub struct Run {
    pub route: Arc<Route>,
    pub progress: Progress,
}

#[derive(Clone, Copy)]
pub enum Standing<'a> {
    Done(&'a Arc<Outcome>),
    Running(Instant),
    Queued,
    Disabled,
    /// This earlier state stopped the run.
    Blocked(usize),
}

impl Run {
    pub fn standing(&self, state: usize) -> Standing<'_> {
        if self.route.step(state).is_some_and(|step| !step.is_enabled) {
            return Standing::Disabled;
        }
        let outcome = self.progress.outcomes.get(state).and_then(Option::as_ref);
        match (
            self.first_failure().filter(|&failed| failed < state),
            outcome,
            self.progress.running,
        ) {
            (Some(failed), ..) => Standing::Blocked(failed),
            (None, Some(outcome), _) => Standing::Done(outcome),
            (None, None, Some((running, since))) if running == state => Standing::Running(since),
            (None, None, _) => Standing::Queued,
        }
    }

    pub fn outcome(&self, state: usize) -> Option<&Arc<Outcome>> {
        match self.standing(state) {
            Standing::Done(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub fn first_failure(&self) -> Option<usize> {
        self.progress.first_failure
    }

    /// For a run that failed before its first step.
    pub fn why_not_loaded(&self) -> &'static str {
        match self.outcome(0).is_some_and(|outcome| outcome.lacks_engine) {
            true => "the engine does not start",
            false => "the input does not parse",
        }
    }

    /// The first step that went wrong. In a log, the run can go on after it.
    pub fn first_wrong(&self) -> Option<usize> {
        self.progress
            .outcomes
            .iter()
            .position(|outcome| outcome.as_ref().is_some_and(|outcome| outcome.went_wrong()))
    }

    /// Whether the run has got to a state, which in a log may be one that is not shown.
    pub fn is_reached(&self, state: usize) -> bool {
        self.has_module(state) || self.outcome(state).is_some_and(|outcome| outcome.succeeded())
    }

    /// Whether the state's own module can be shown, rather than only the last good one.
    pub fn has_module(&self, state: usize) -> bool {
        let is_reached = self.first_failure().is_none_or(|failed| failed >= state);
        is_reached
            && self
                .progress
                .outcomes
                .get(state)
                .and_then(Option::as_ref)
                .is_some_and(|outcome| outcome.has_module())
    }

    /// Whether the state's step ran and left another module than it was given.
    pub fn has_new_module(&self, state: usize) -> bool {
        self.route.action(state).is_some()
            && self
                .outcome(state)
                .is_some_and(|outcome| outcome.report.changed && outcome.has_module())
    }

    /// The latest state up to this one that a step reached with success, or else the input.
    pub fn last_good(&self, state: usize) -> usize {
        (0..=state)
            .rev()
            .find(|&state| {
                self.outcome(state)
                    .is_some_and(|outcome| outcome.succeeded() && outcome.has_module())
            })
            .unwrap_or(0)
    }

    /// The first state with the very same ops as this one. Such states share one snapshot.
    pub fn earliest_alike(&self, state: usize) -> usize {
        let differs = |&state: &usize| {
            self.outcome(state).is_some_and(|outcome| {
                let report = &outcome.report;
                // Where the engine changes, so may the text and the IDs.
                report.changed
                    || report.locations_changed
                    || (self.route.has_text_at(state) != self.route.has_text_at(state - 1))
            })
        };
        (1..=state).rev().find(differs).unwrap_or(0)
    }
}
