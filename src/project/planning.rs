//! A project's passes, or its log, as a plan of steps.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Project;
use crate::engine::protocol::{Inventory, KeptLayers};
use crate::engine::{Engine, EngineSpec, Engines, Missing};
use crate::pipeline::{Action, Plan, Stage, Step, meets};
use crate::text::plural;
use crate::text_engine::log::{RecordedStep, Recording, Verdict};
use crate::text_engine::module::TextModule;

impl Project {
    /// The recipe's steps, with an error that says where a wrong pass came from.
    pub fn plan(&self, engines: &Engines) -> Result<Plan> {
        let plan = self.plan_as_written(engines)?;
        if self.keep_float.is_empty() {
            return Ok(plan);
        }
        let mut kept = Plan::kept_in_float(&plan.steps);
        kept.extend(KeptLayers { named: Vec::new(), containing: self.keep_float.clone() });
        plan.keeping_in_float(&kept)
    }

    fn plan_as_written(&self, engines: &Engines) -> Result<Plan> {
        if let Some(recording) = &self.recording {
            return self.plan_of_log(engines, recording);
        }
        self.foresee(engines, self.engine)?;
        // An engine is not started, nor need it be installed, for a stage that cannot apply.
        let scanned = Inventory {
            ops: self.dialects.iter().map(|dialect| (dialect.clone(), 1)).collect(),
            ..Inventory::default()
        };
        let may_have = |op: &str| {
            op.split_once('.').is_some_and(|(dialect, _)| scanned.ops.contains_key(dialect))
        };
        let may_apply = |stage: &&Stage| {
            stage.engine.is_none_or(EngineSpec::is_built_in)
                || stage.when.iter().any(|wanted| wanted == "tensor" || may_have(wanted))
                || meets(&scanned, &stage.when)
        };
        let plan = match &self.problem {
            Some(problem) => Err(anyhow::anyhow!("{problem}")),
            None => {
                Plan::of_stages(engines, self.engine, self.recipe.stages.iter().filter(may_apply))
            }
        };
        plan.map_err(|error| match (self.origin, &self.recipe.path) {
            _ if error.is::<Missing>() => error,
            (Some(origin), _) => error.context(format!("{}: in {origin}", self.input.name)),
            (None, Some(path)) => error.context(format!("in {}", path.display())),
            (None, None) => error,
        })
    }

    /// The steps of a log, then the user's passes on one of its snapshots: by default the last good one.
    fn plan_of_log(&self, engines: &Engines, recording: &Recording) -> Result<Plan> {
        let all = &recording.steps;
        let is_good =
            |step: &Arc<RecordedStep>| step.op_count.is_some() && step.verdict != Verdict::Failed;
        let last = if self.recipe.stages.is_empty() {
            all.len()
        } else {
            all.iter().rposition(is_good).map_or(0, |at| at + 1)
        };
        let end = self.from.unwrap_or(last);
        ensure!(
            end <= all.len(),
            "there is no step {end}: the log has {}",
            plural(all.len(), "step")
        );
        let mut steps: Vec<Step> =
            all[..end].iter().map(|step| Step::new(Action::Recorded(step.clone()))).collect();
        if !self.recipe.stages.is_empty() {
            let start = all[..end].last().unwrap_or(&recording.input);
            ensure!(
                start.op_count.is_some(),
                "the log does not show the IR at step {end}, so no pass can go on from there"
            );
            let module = TextModule::new(start.text()?).inventory();
            let engine =
                self.chosen.unwrap_or_else(|| EngineSpec::for_dialects(&module.dialects()));
            self.foresee(engines, engine)?;
            steps.extend(Plan::continuing(engines, engine, &self.recipe, &module)?.steps);
        }
        Ok(Plan { steps })
    }

    /// A tool is asked about all of its passes at once.
    fn foresee(&self, engines: &Engines, engine: Engine) -> Result<()> {
        let stages = self
            .recipe
            .stages
            .iter()
            .filter(|stage| stage.engine.is_none_or(|named| named == engine));
        let calls: Vec<_> =
            stages.flat_map(|stage| &stage.passes).map(|entry| entry.call.clone()).collect();
        if calls.is_empty() || !engine.is_tool() {
            return Ok(());
        }
        engines.with_blank(engine, |worker| worker.foresee(&calls))
    }
}
