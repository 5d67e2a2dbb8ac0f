//! A pipeline as the list of single steps that the user sees and edits.

use std::borrow::Cow;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::{Entry, QuantStep, Recipe, Stage, meets};
use crate::engine::protocol::{ExpandedPass, Expansion, Inventory, PassCall, request};
use crate::engine::{Engine, Engines, Failure, PassStep, TENSORFLOW, Worker};
use crate::export::{ExportStep, Format};
use crate::passes::{Catalog, syntax};
use crate::text_engine::log::RecordedStep;
use crate::text_engine::module::TEXT;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub action: Action,
    pub is_enabled: bool,
    /// The name and the condition of the recipe's stage that it is in.
    pub stage: Option<String>,
    pub when: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Pass(PassStep),
    Export(ExportStep),
    Quant(QuantStep),
    /// A pass that a log tells of.
    Recorded(Arc<RecordedStep>),
}

impl Plan {
    /// A stage that names no engine has that of the stage before it, and the first has `engine`.
    pub fn of_stages<'a>(
        engines: &Engines,
        mut engine: Engine,
        stages: impl IntoIterator<Item = &'a Stage>,
    ) -> Result<Self> {
        let mut steps = Vec::new();
        for stage in stages {
            engine = stage.engine.unwrap_or(engine);
            for entry in &stage.passes {
                let expanded = engines.with_blank(engine, |worker| expand_entry(worker, entry))?;
                steps.extend(expanded.into_iter().map(|step| Step {
                    is_enabled: entry.is_enabled,
                    stage: stage.name.clone(),
                    when: stage.when.clone(),
                    ..step
                }));
            }
        }
        Ok(Self { steps })
    }

    /// The stages of a recipe that apply to a module which `engine` holds, to run from there.
    pub fn continuing(
        engines: &Engines,
        engine: Engine,
        recipe: &Recipe,
        module: &Inventory,
    ) -> Result<Self> {
        let mut plan = Self::of_stages(
            engines,
            engine,
            recipe.stages.iter().filter(|stage| meets(module, &stage.when)),
        )?;
        // The conditions were for this module, and would be tested on the input if they were saved.
        plan.steps.iter_mut().for_each(|step| step.when.clear());
        Ok(plan)
    }

    pub fn has_conditions(&self) -> bool {
        self.steps.iter().any(|step| !step.when.is_empty())
    }

    /// Without the stages that this module does not need.
    pub fn for_module(&self, module: &Inventory) -> Self {
        Self {
            steps: self.steps.iter().filter(|step| meets(module, &step.when)).cloned().collect(),
        }
    }

    /// The enabled passes among these steps, as a pipeline would name them.
    pub fn calls(&self, steps: std::ops::Range<usize>) -> Vec<PassCall> {
        let entries = entries(&self.steps[steps]);
        let enabled = entries.into_iter().filter(|entry| entry.is_enabled);
        enabled.map(|entry| entry.call).filter(PassStep::is_run).collect()
    }

    /// They name their engines unless all are the built-in one, or one tool of the user's.
    pub fn stages(&self) -> Vec<Stage> {
        let named = || self.steps.iter().filter(|step| step.call().is_some());
        let engines = || named().map(|step| step.action.engine());
        let names_engines =
            engines().any(|engine| !engine.is_built_in() || Some(engine) != engines().next());
        let is_alike = |a: &Step, b: &Step| {
            (&a.stage, &a.when, a.action.engine()) == (&b.stage, &b.when, b.action.engine())
        };
        let stages = self.steps.chunk_by(is_alike).map(|steps| Stage {
            name: steps[0].stage.clone(),
            engine: names_engines.then(|| steps[0].action.engine()),
            when: steps[0].when.clone(),
            passes: entries(steps),
        });
        stages.filter(|stage| !stage.passes.is_empty()).collect()
    }
}

impl Action {
    pub fn engine(&self) -> Engine {
        match self {
            Self::Pass(pass) => pass.engine,
            Self::Export(export) => export.format.engine(),
            Self::Quant(_) => &TENSORFLOW,
            Self::Recorded(_) => *TEXT,
        }
    }
}

/// A named pipeline that is still whole keeps its name.
fn entries(mut steps: &[Step]) -> Vec<Entry> {
    let mut entries = Vec::new();
    while let Some(first) = steps.first() {
        let mut length = 1;
        if let Some(pass) = first.pass() {
            let alike = steps.iter().take_while(|step| step.is_enabled == first.is_enabled);
            let whole = PassStep::whole_pipeline(alike.map_while(Step::pass));
            length = whole.unwrap_or(1);
            // The built-in engine's pipelines hold only passes that print as they are.
            let is_opaque =
                whole.is_none() && pass.pipeline_length.is_some() && !pass.engine.is_built_in();
            entries.push(Entry {
                call: if whole.is_some() { &pass.call } else { &pass.alone }.clone(),
                is_enabled: first.is_enabled,
                origin: is_opaque.then(|| (pass.call.clone(), pass.part)),
            });
        } else if let Some(call) = first.call() {
            entries.push(Entry { call, is_enabled: first.is_enabled, origin: None });
        }
        steps = &steps[length..];
    }
    entries
}

impl Step {
    pub fn new(action: Action) -> Self {
        Self { action, is_enabled: true, stage: None, when: Vec::new() }
    }

    pub fn pass(&self) -> Option<&PassStep> {
        match &self.action {
            Action::Pass(pass) => Some(pass),
            _ => None,
        }
    }

    /// As a pipeline would name this step alone, if one can.
    pub fn call(&self) -> Option<PassCall> {
        match &self.action {
            Action::Quant(step) => Some(step.call()),
            _ => self.pass().map(|pass| pass.alone.clone()),
        }
    }

    pub fn export(&self) -> Option<&ExportStep> {
        match &self.action {
            Action::Export(export) => Some(export),
            _ => None,
        }
    }

    /// Whether it is likely to run or to load a TFLite model.
    pub fn needs_litert(&self) -> bool {
        (self.stage.is_some()
            && ["tfl-prepare-quantize", super::QUANTIZE_16X8].contains(&&*self.name()))
            || self.export().is_some_and(|export| export.format == Format::Tflite)
    }

    pub fn recorded(&self) -> Option<&RecordedStep> {
        match &self.action {
            Action::Recorded(step) => Some(step),
            _ => None,
        }
    }

    pub fn options(&self) -> Option<Cow<'_, str>> {
        match &self.action {
            Action::Pass(pass) => Some(pass.alone.options.as_str().into()),
            Action::Quant(step) => Some(step.call().options.into()),
            Action::Recorded(step) => Some(step.options.as_str().into()),
            Action::Export(_) => None,
        }
    }

    pub fn name(&self) -> String {
        match &self.action {
            Action::Pass(pass) => pass.alone.name.clone(),
            Action::Export(export) => format!("export {}", export.format.name()),
            Action::Quant(step) => step.call().name,
            Action::Recorded(step) => step.name.clone(),
        }
    }

    /// Its name and options.
    pub fn title(&self) -> String {
        match self.options().filter(|options| !options.is_empty()) {
            Some(options) => format!("{}{{{options}}}", self.name()),
            None => self.name(),
        }
    }

    /// What it is listed under: its stage, its named pipeline and its nesting, outermost first.
    pub fn groups(&self) -> Vec<&str> {
        let mut groups: Vec<&str> = self.stage.as_deref().into_iter().collect();
        if let Some(pass) = self.pass() {
            let (outer, inner) = pass.alone.nesting.split_at(pass.call.nesting.len());
            groups.extend(outer.iter().map(String::as_str));
            groups.extend(pass.pipeline_length.map(|_| pass.call.name.as_str()));
            groups.extend(inner.iter().map(String::as_str));
        }
        groups.extend(self.recorded().iter().flat_map(|step| &step.groups).map(String::as_str));
        groups
    }
}

/// The steps of one pass or named pipeline. A mistake is answered with the nearest names.
pub fn expand(worker: &mut Worker, call: &PassCall) -> Result<Vec<Step>> {
    match expand_quietly(worker, call) {
        Err(Failure::Refused(reason)) => {
            // MLIR prints most of its reasons, after the name of a program that has none.
            let printed = String::from_utf8_lossy(&worker.take_output().stderr)
                .replace(": for the", "for the");
            let reason = if printed.trim().is_empty() { &reason } else { printed.trim() };
            let unexplained = || format!("cannot use '{}': {reason}", syntax::with_options(call));
            Err(anyhow!(Catalog::read(worker)?.misspelling(call).unwrap_or_else(unexplained)))
        }
        steps => Ok(steps?),
    }
}

/// The same, without looking for what is wrong.
pub fn expand_quietly(worker: &mut Worker, call: &PassCall) -> Result<Vec<Step>, Failure> {
    if let Some(step) = QuantStep::parse(call).filter(|_| *worker.engine == TENSORFLOW) {
        let step = step.map_err(|error| Failure::Refused(error.to_string()))?;
        return Ok(vec![Step::new(Action::Quant(step))]);
    }
    let expansion: Expansion = worker.ask(request::Expand(call.clone()))?;
    let pipeline_length = expansion.is_pipeline.then_some(expansion.passes.len());
    let step = |(part, pass): (usize, ExpandedPass)| {
        let alone = match pipeline_length {
            Some(_) => {
                PassCall { tool_options: call.tool_options.clone(), ..without_defaults(pass) }
            }
            None => PassCall { nesting: pass.nesting, ..call.clone() },
        };
        Step::new(Action::Pass(PassStep {
            engine: worker.engine,
            call: call.clone(),
            part,
            pipeline_length,
            alone,
        }))
    };
    Ok(expansion.passes.into_iter().enumerate().map(step).collect())
}

/// A part is taken from its pipeline as long as the pipeline has that very pass there.
fn expand_entry(worker: &mut Worker, entry: &Entry) -> Result<Vec<Step>> {
    let part = entry
        .origin
        .as_ref()
        .and_then(|(pipeline, part)| expand(worker, pipeline).ok()?.into_iter().nth(*part));
    match part.filter(|step| step.pass().is_some_and(|pass| pass.alone == entry.call)) {
        Some(step) => Ok(vec![step]),
        None => expand(worker, &entry.call),
    }
}

fn without_defaults(pass: ExpandedPass) -> PassCall {
    fn split(text: &str) -> (&str, &str) {
        text.strip_suffix('}').and_then(|text| text.split_once('{')).unwrap_or((text, ""))
    }
    let (name, options) = split(&pass.text);
    PassCall {
        name: name.into(),
        options: syntax::options_beside(options, split(&pass.default_text).1),
        nesting: pass.nesting,
        tool_options: Vec::new(),
    }
}
