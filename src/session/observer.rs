//! How a session tells of its work while that goes on. It prints nothing itself.

use anyhow::Result;

use crate::engine::Missing;
use crate::timeline::{Outcome, Route};

pub trait Observer: Send + Sync {
    /// Gets what came of a step. What is about no step comes as state 0.
    fn diagnostics(&self, route: &Route, state: usize, outcome: &Outcome);

    fn progress(&self, message: &str);

    /// Starts a long piece of work. The function gets news of it, and is dropped when it ends.
    fn activity(&self) -> Box<dyn Fn(String) + Sync>;

    fn samples_run(&self, done: usize, total: usize);

    /// Passes on a step's diagnostics. A missing engine is not the step's fault, and is an error.
    fn step_ended(&self, route: &Route, state: usize, outcome: &Outcome) -> Result<()> {
        outcome.missing.map_or(Ok(()), |engine| Err(Missing(engine)))?;
        self.diagnostics(route, state, outcome);
        Ok(())
    }
}
