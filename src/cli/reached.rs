//! Takes a session to the state that a question is about.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::session::{Session, chosen_state};
use super::{Passed, args, report};
use crate::debug::lineage::{History, StepLineage, blame};
use crate::engine::protocol::OpId;
use crate::timeline::{Outcome, Route};

pub struct Reached {
    pub session: Session,
    pub route: Route,
    /// The last that a step reached with success.
    pub state: usize,
    /// The state after that, if its step failed.
    pub failure: Option<(usize, Arc<Outcome>)>,
    /// Empty unless ops are being traced.
    pub history: History,
    /// Of each state so far.
    last_ids: Vec<OpId>,
}

impl Reached {
    /// At the input. `None` if that does not parse, which has then been reported.
    pub fn input(subject: &args::Subject) -> Result<Option<Self>> {
        let mut session = Session::open(&subject.input, &subject.passes)?;
        session.follows_ops = true;
        let (route, loaded) = session.load(session.only_case()?)?;
        report::diagnostics(&route, 0, &loaded);
        let last_ids = vec![loaded.report.last_id];
        Ok(loaded.succeeded().then_some(Self {
            session,
            route,
            state: 0,
            failure: None,
            history: History::default(),
            last_ids,
        }))
    }

    /// At a step, by default the last, or else just before the step that fails on the way.
    pub fn last_good(subject: &args::Subject, step: Option<usize>) -> Result<Option<Self>> {
        let Some(mut reached) = Self::input(subject)? else { return Ok(None) };
        // Only tracing can say which step made an op of a text.
        if reached.route.has_text() {
            reached.trace()?;
        }
        reached.advance(chosen_state(&reached.route, step)?)?;
        reached.step_back()?;
        Ok(Some(reached))
    }

    /// Must come before any step.
    pub fn trace(&mut self) -> Result<()> {
        self.history.0.push(StepLineage::of_start(&mut self.session.walk)?.into());
        Ok(())
    }

    pub fn advance(&mut self, to: usize) -> Result<()> {
        while self.state < to && self.failure.is_none() {
            let (walk, next) = (&mut self.session.walk, self.state + 1);
            let (outcome, chapter) = match self.history.0.is_empty() {
                true => (walk.run(&self.route, next), None),
                false => StepLineage::of_step(walk, &self.route, next)
                    .map(|(outcome, chapter)| (outcome, Some(chapter)))?,
            };
            self.note(outcome)?;
            self.history.0.extend(chapter.filter(|_| self.failure.is_none()).map(Into::into));
        }
        Ok(())
    }

    /// Takes the outcome of the next step.
    fn note(&mut self, outcome: Option<Outcome>) -> Result<()> {
        let (next, last_id) = (self.state + 1, self.last_ids[self.state]);
        outcome
            .iter()
            .try_for_each(|outcome| super::session::announce(&self.route, next, outcome))?;
        match outcome {
            Some(outcome) if !outcome.succeeded() => self.failure = Some((next, Arc::new(outcome))),
            outcome => {
                self.state = next;
                self.last_ids.push(outcome.map_or(last_id, |outcome| outcome.report.last_id));
            }
        }
        Ok(())
    }

    /// A failed step leaves nothing to ask about, so the steps before it are run again.
    pub fn step_back(&mut self) -> Result<()> {
        match self.failure {
            Some(_) => self.go_back_to(self.state),
            None => Ok(()),
        }
    }

    pub fn go_back_to(&mut self, state: usize) -> Result<()> {
        self.session.replay(&self.route, state)?;
        self.session
            .walk
            .text()
            .into_iter()
            .for_each(|text| text.label(self.history.labels(state)));
        Ok(())
    }

    /// The state whose step made an op.
    pub fn maker_of(&self, op: OpId) -> usize {
        self.history.birth_of(op).unwrap_or_else(|| blame(&self.last_ids, op))
    }

    /// The name and the ID of the op that the failed step complained of.
    pub fn accused(&self) -> Option<(String, Option<OpId>)> {
        let said = self.failure.iter().flat_map(|failure| &failure.1.report.diagnostics);
        let mut errors = said.filter(|said| said.is_error());
        errors.find_map(|error| Some((error.op.clone()?, error.op_ids[0])))
    }

    /// Null for the input.
    pub fn step_json(&self, state: usize) -> Value {
        self.route
            .step(state)
            .map_or(Value::Null, |step| json!({ "index": state, "pass": step.name() }))
    }
}

/// The answer for an input that does not parse.
pub fn unanswered(subject: &args::Subject, list: &str) -> Result<Passed> {
    if subject.json {
        report::json_output(&json!({ list: [] }))?;
    }
    Ok(false)
}
