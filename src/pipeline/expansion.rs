//! Makes a plan's steps again, since a new build may have other passes in a named pipeline.

use anyhow::Result;

use super::{Plan, Step};
use crate::engine::{Engines, Plugins};

impl Plan {
    /// The same passes, as their engines expand them now.
    pub fn expanded_again(&self, engines: &Engines, plugins: Plugins) -> Result<Self> {
        let engine_of = |step: &Step| Some(step.pass()?.engine);
        let mut steps = Vec::new();
        for run in self.steps.chunk_by(|a, b| engine_of(a) == engine_of(b)) {
            let mut run = Self { steps: run.to_vec() };
            if let Some(engine) = engine_of(&run.steps[0]) {
                let mut stages = run.stages();
                stages.iter_mut().for_each(|stage| stage.engine = None);
                run = Self::of_stages(engines, engine.with_plugins(plugins), &stages)?;
            }
            steps.extend(run.steps);
        }
        Ok(Self { steps })
    }
}
