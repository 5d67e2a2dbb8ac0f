//! A project's passes, or its log, as a plan of steps.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Project;
use crate::config::Config;
use crate::engine::protocol::{Identities, Inventory, KeptLayers, LoadJob, PassCall};
use crate::engine::{Engine, EngineSpec, Engines, Missing, PassStep};
use crate::pipeline::{Action, Plan, Stage, Step, meets};
use crate::text::plural;
use crate::text_engine::log::{RecordedStep, Recording, Verdict};
use crate::text_engine::module::TextModule;

impl Project {
    /// The recipe's steps, with an error that says where a wrong pass came from.
    pub fn plan(&self, engines: &Engines) -> Result<Plan> {
        let plan = self.with_adaptors_open(engines, self.plan_as_written(engines)?)?;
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
            let engine = engine.with_plugins(self.engine.plugins);
            self.foresee(engines, engine)?;
            steps.extend(Plan::continuing(engines, engine, &self.recipe, &module)?.steps);
        }
        Ok(Plan { steps })
    }

    /// Makes steps of the passes inside a tool's adaptors. Those depend on the input, which must be one case.
    fn with_adaptors_open(&self, engines: &Engines, plan: Plan) -> Result<Plan> {
        let runs_in_tool = |step: &Step| step.pass().is_some_and(|pass| pass.engine == self.engine);
        let ([case], true) =
            (&self.cases[..], self.engine.is_tool() && plan.steps.iter().all(runs_in_tool))
        else {
            return Ok(plan);
        };
        let enabled = plan.steps.iter().filter(|step| step.is_enabled);
        let passes = Vec::from_iter(enabled.filter_map(Step::pass).cloned());
        let (name, bytes) = (&self.input.name, self.input.case_bytes(case));
        let input = LoadJob { name, bytes, settings: self.settings, identities: Identities::None };
        let mut worker = engines.start(self.engine)?;
        let Some((tool, launcher)) = worker.text_engine() else { return Ok(plan) };
        launcher.limit = Config::get()?.timeout(None);
        // Whatever keeps the tool from running is told by the step where it happens.
        let Ok(Some(opened)) = tool.open_adaptors(&input, &passes, launcher) else {
            return Ok(plan);
        };

        let mut opened = opened.into_iter();
        let (mut steps, mut rest) = (Vec::new(), &plan.steps[..]);
        while let Some(first) = rest.first() {
            let enabled = rest.iter().take_while(|step| step.is_enabled);
            let length = PassStep::whole_pipeline(enabled.filter_map(Step::pass));
            let calls = Vec::from_iter(
                opened.by_ref().take(length.unwrap_or(first.is_enabled.into())).flatten(),
            );
            match first.pass().filter(|_| length.is_some()) {
                Some(pass) => {
                    let pipeline_length = Some(calls.len());
                    let part = |(part, alone)| {
                        let alone =
                            PassCall { tool_options: pass.call.tool_options.clone(), ..alone };
                        PassStep { part, alone, pipeline_length, ..pass.clone() }
                    };
                    let actions = calls.into_iter().enumerate().map(part).map(Action::Pass);
                    steps.extend(actions.map(|action| Step { action, ..first.clone() }));
                }
                None => steps.push(first.clone()),
            }
            rest = &rest[length.unwrap_or(1)..];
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
