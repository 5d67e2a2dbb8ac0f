//! Takes a session to the state that a question is about.

use anyhow::Result;

use super::lineage::Lineage;
use super::{Session, chosen_state};
use crate::debug::lineage::History;
use crate::timeline::Route;
use crate::timeline::stepper::{StepRun, Stepper, Visit};

/// A session that follows its ops, at some state of its only case.
pub struct Reached {
    pub session: Session,
    pub route: Route,
    /// The last state that a step reached with success.
    pub state: usize,
    /// The step after that state, if it failed.
    pub failure: Option<StepRun>,
    pub(super) lineage: Lineage,
}

impl Reached {
    /// Loads the input. `None` if that does not parse, which the observer has then been told.
    pub fn input(mut session: Session) -> Result<Option<Self>> {
        session.follows_ops = true;
        let (route, loaded) = session.load(session.only_case()?)?;
        session.observer.diagnostics(&route, 0, &loaded);
        let lineage = Lineage::new(&route, [&loaded], History::default());
        Ok(loaded.succeeded().then_some(Self { session, route, state: 0, failure: None, lineage }))
    }

    /// Goes to a step, by default the last, or else to just before the step that fails on the way.
    pub fn last_good(session: Session, step: Option<usize>) -> Result<Option<Self>> {
        let Some(mut reached) = Self::input(session)? else { return Ok(None) };
        // Only tracing can say which step made an op of a text.
        if reached.route.has_text() {
            reached.lineage.start_tracing(&mut reached.session.walk)?;
        }
        reached.advance(chosen_state(&reached.route, step)?)?;
        reached.step_back()?;
        Ok(Some(reached))
    }

    pub(super) fn advance(&mut self, to: usize) -> Result<()> {
        let mut stepper = Stepper::new(&self.route, self.state + 1..=to);
        while let Some(Visit { state, outcome }) =
            self.lineage.visit(&mut stepper, &mut self.session.walk)?
        {
            if let Some(outcome) = &outcome {
                self.session.observer.step_ended(&self.route, state, outcome)?;
            }
            match outcome.filter(|outcome| !outcome.succeeded()) {
                Some(outcome) => self.failure = Some(StepRun { state, outcome }),
                None => self.state = state,
            }
        }
        Ok(())
    }

    /// A failed step leaves nothing to ask about, so the steps before it are run again.
    pub(super) fn step_back(&mut self) -> Result<()> {
        self.lineage.truncate(self.state);
        match self.failure {
            Some(_) => self.go_back_to(self.state),
            None => Ok(()),
        }
    }

    pub(super) fn go_back_to(&mut self, state: usize) -> Result<()> {
        self.session.replay(&self.route, state)?;
        self.lineage.history.label(&mut self.session.walk, state);
        Ok(())
    }
}
