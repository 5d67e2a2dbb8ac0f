//! A log whose reproducer no engine can run is opened for what it says itself.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{PassChoice, Project};
use crate::engine::{Engines, Missing};
use crate::text_engine::module::TEXT;
use crate::timeline::Walk;

impl Project {
    /// The project itself, unless it is such a reproducer and the user has not asked to run it.
    pub(super) fn or_its_log(self, choice: &PassChoice) -> Result<Self> {
        let is_asked_for = choice.takes_reproducer || !choice.names_no_passes();
        if self.input.found_in.is_none() || is_asked_for || self.chosen.is_some() {
            return Ok(self);
        }
        let reason = match self.try_reproducer() {
            Err(reason) if !reason.is::<Missing>() => reason,
            _ => return Ok(self),
        };
        let remark = format!(
            "this is the module of the log's reproducer, and the steps are only what the log says, since {reason}; \
             to run them, name your compiler's *-opt tool in --engine"
        );
        match self.input.log_around(&remark)? {
            Some(log) => Self::new(Arc::new(log), &PassChoice { engine: None, ..choice.clone() }),
            None => Ok(self),
        }
    }

    fn try_reproducer(&self) -> Result<()> {
        ensure!(self.engine != *TEXT, "the text engine runs no passes");
        let (engines, name) = (Engines::new()?, self.engine.name);
        let mut walk = Walk::new(&engines, engines.start(self.engine)?, None);
        let loaded = walk.load(&self.source(0), false);
        ensure!(loaded.succeeded(), "the {name} engine cannot parse it");
        let plan = self.plan(&engines);
        ensure!(plan.is_ok(), "the {name} engine cannot build its passes");
        Ok(())
    }
}
