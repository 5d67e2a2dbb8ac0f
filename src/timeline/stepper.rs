//! The one way through a range of steps: a disabled step is passed over, and a failed one ends it.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::{Outcome, Route, Walk};
use crate::export::Product;

/// Takes steps one at a time. It does not hold the walk, so the caller can use that in between.
pub struct Stepper<'a> {
    pub route: &'a Route,
    states: RangeInclusive<usize>,
    /// What came of loading the input, until state 0 is visited.
    loaded: Option<Outcome>,
    failed: Option<usize>,
}

/// A state that a [`Stepper`] came to.
pub struct Visit {
    pub state: usize,
    /// `None` if no step ran, so the module is that of the state before.
    pub outcome: Option<Outcome>,
}

/// A step that ran, and the state that it leads to.
pub struct StepRun {
    pub state: usize,
    pub outcome: Outcome,
}

/// What came of steps that all succeeded.
#[derive(Default)]
pub struct Advanced {
    pub has_changed: bool,
    /// The file that the last of them made, if that was an export.
    pub product: Option<Product>,
}

impl<'a> Stepper<'a> {
    /// Goes through the steps that lead to these states. No step leads to state 0.
    pub fn new(route: &'a Route, states: RangeInclusive<usize>) -> Self {
        Self { route, states, loaded: None, failed: None }
    }

    /// Starts with a visit to the input, whose loading counts as its step.
    pub fn from_input(route: &'a Route, loaded: Outcome, last: usize) -> Self {
        Self { loaded: Some(loaded), ..Self::new(route, 0..=last) }
    }

    /// Comes to the next state, whether or not a step has to run for that.
    pub fn visit(&mut self, walk: &mut Walk) -> Option<Visit> {
        let state = self.next_state()?;
        let outcome = self.loaded.take().or_else(|| walk.run(self.route, state));
        Some(self.arrive(state, outcome))
    }

    /// Like [`Self::visit`], for a caller that has its own way to run a step.
    pub fn visit_by(
        &mut self,
        run: impl FnOnce(&Route, usize) -> Result<Option<Outcome>>,
    ) -> Result<Option<Visit>> {
        let Some(state) = self.next_state() else { return Ok(None) };
        let outcome = match self.loaded.take() {
            None => run(self.route, state)?,
            loaded => loaded,
        };
        Ok(Some(self.arrive(state, outcome)))
    }

    /// Runs the next enabled step.
    pub fn run_next(&mut self, walk: &mut Walk) -> Option<StepRun> {
        std::iter::from_fn(|| self.visit(walk))
            .find_map(|Visit { state, outcome }| Some(StepRun { state, outcome: outcome? }))
    }

    /// The state whose step failed, if one has.
    pub fn failed(&self) -> Option<usize> {
        self.failed
    }

    /// The states that have not been visited. After a failure, none of them will be.
    pub fn unreached(&self) -> RangeInclusive<usize> {
        self.states.clone()
    }

    fn next_state(&mut self) -> Option<usize> {
        if self.failed.is_some() { None } else { self.states.next() }
    }

    fn arrive(&mut self, state: usize, outcome: Option<Outcome>) -> Visit {
        self.failed = outcome.as_ref().filter(|outcome| !outcome.succeeded()).map(|_| state);
        Visit { state, outcome }
    }
}

impl Walk {
    /// Runs the steps that lead to these states. The error is the step that failed.
    pub fn advance(
        &mut self,
        route: &Route,
        states: RangeInclusive<usize>,
    ) -> Result<Advanced, Box<StepRun>> {
        let (mut stepper, mut advanced) = (Stepper::new(route, states), Advanced::default());
        while let Some(run) = stepper.run_next(self) {
            if !run.outcome.succeeded() {
                return Err(run.into());
            }
            advanced.has_changed |= run.outcome.report.changed;
            advanced.product = run.outcome.product;
        }
        Ok(advanced)
    }
}
