//! Follows ops through a route's steps, and says which step made each.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::debug::lineage::{History, StepLineage, blame};
use crate::debug::transition::Transition;
use crate::engine::protocol::OpId;
use crate::timeline::stepper::{Stepper, Visit};
use crate::timeline::{Outcome, Route, Walk};

/// What is known of the ops of a route's states, from the input on.
#[derive(Clone, Default)]
pub struct Lineage {
    /// It is empty unless the steps are traced.
    pub history: History,
    /// The highest op ID in use at each state.
    last_ids: Vec<OpId>,
    has_text: bool,
}

impl Lineage {
    /// For steps that have already run. The history may be shorter than the outcomes.
    pub fn new<'a>(
        route: &Route,
        outcomes: impl IntoIterator<Item = &'a Outcome>,
        history: History,
    ) -> Self {
        let mut lineage = Self { history, last_ids: Vec::new(), has_text: route.has_text() };
        outcomes.into_iter().for_each(|outcome| lineage.push_last_id(Some(outcome)));
        lineage
    }

    /// Has [`Self::visit`] trace every step. The walk must hold the input.
    pub fn start_tracing(&mut self, walk: &mut Walk) -> Result<()> {
        self.history.0.push(StepLineage::of_start(walk)?.into());
        Ok(())
    }

    /// Comes to the stepper's next state, and notes what its step did to the ops.
    pub fn visit(&mut self, stepper: &mut Stepper, walk: &mut Walk) -> Result<Option<Visit>> {
        let visit = match self.history.0.is_empty() {
            true => stepper.visit(walk),
            false => stepper.visit_by(|route, state| {
                let (outcome, step) = StepLineage::of_step(walk, route, state)?;
                self.history.0.push(step.into());
                Ok(outcome)
            })?,
        };
        visit.iter().for_each(|visit| self.push_last_id(visit.outcome.as_ref()));
        Ok(visit)
    }

    /// Forgets the states after this one.
    pub fn truncate(&mut self, state: usize) {
        self.history.0.truncate(state + 1);
        self.last_ids.truncate(state + 1);
    }

    /// The state whose step made an op. If a state is only text, that is known only once it is traced.
    pub fn maker_of(&self, op: OpId) -> Option<usize> {
        if self.has_text { self.history.birth_of(op) } else { Some(blame(&self.last_ids, op)) }
    }

    fn push_last_id(&mut self, outcome: Option<&Outcome>) {
        let highest = self.last_ids.last().copied().unwrap_or(0);
        self.last_ids.push(highest.max(outcome.map_or(0, |outcome| outcome.report.last_id)));
    }
}

/// Runs again the steps that gave `outcomes`, one for each state, and gives `traced` the lineage of
/// each enabled one from the state `first_untraced` on. `reach` gives a walk that holds a state.
pub fn retrace(
    route: &Route,
    outcomes: &[Arc<Outcome>],
    first_untraced: usize,
    reach: impl FnOnce(usize) -> Result<Walk>,
    mut traced: impl FnMut(usize, StepLineage),
) -> Result<()> {
    // The ops of a text are known only by tracing them from the start.
    let has_text = route.has_text();
    let first = if has_text { 0 } else { first_untraced };
    let mut walk = reach(first.saturating_sub(1))?;
    let start = StepLineage::of_start(&mut walk)?;
    if first == 0 {
        traced(0, start);
    }
    for (state, outcome) in outcomes.iter().enumerate().skip(first) {
        if route.action(state).is_some() {
            let (again, step) = StepLineage::of_step(&mut walk, route, state)?;
            ensure_repeatable(route, state, outcome, again)?;
            traced(state, step);
        }
    }
    Ok(())
}

/// Runs again the steps between two states. The walk holds the first, and the step to the last gave `outcome`.
pub fn trace_between(
    walk: &mut Walk,
    route: &Route,
    states: RangeInclusive<usize>,
    outcome: &Outcome,
) -> Result<Transition> {
    let (mut transition, mut again) = (Transition::start(walk)?, None);
    for state in states.start() + 1..=*states.end() {
        again = transition.run(walk, route, state)?;
    }
    ensure_repeatable(route, *states.end(), outcome, again)?;
    Ok(transition)
}

fn ensure_repeatable(
    route: &Route,
    state: usize,
    first: &Outcome,
    again: Option<Outcome>,
) -> Result<()> {
    ensure!(
        route.has_text() || again.is_none_or(|again| again.report.last_id == first.report.last_id),
        "{} gives another result each time, so its ops cannot be traced",
        route.label(state)
    );
    Ok(())
}
