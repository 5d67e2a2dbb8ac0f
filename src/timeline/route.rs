//! A module and the steps to take it through, with a name for each state on the way.

use std::hash::Hash;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::build::{Build, Dependency, Version};
use super::calibration::Calibration;
use super::checkpoints::Shared;
use crate::engine::protocol::{
    Bytes, Import, ImportChoice, Kernels, Model, Report, Settings, request,
};
use crate::engine::{Ability, Engine};
use crate::eval::Samples;
use crate::input::{Case, Form, Input};
use crate::pipeline::{Action, Plan, QuantStep, Step};
use crate::sync::lock;
use crate::text_engine::log::{RecordedStep, Recording};

/// A hash of the input, of every enabled step so far, and of the files that those depend on. Results
/// are filed under it, so one can never be shown for another input, pipeline or build, and an edit
/// leaves the earlier ones valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u128);

/// One case of an input, and how to parse it.
#[derive(Clone)]
pub struct Source {
    pub input: Arc<Input>,
    pub case: Case,
    pub engine: Engine,
    pub settings: Settings,
    pub key: Key,
    /// The part of the key that a rebuild leaves as it is.
    pub input_key: Key,
    /// A command that ends with its run needs none.
    build: Option<Build>,
    /// For a log: its first state.
    pub recorded: Option<Arc<RecordedStep>>,
    /// Only the keys of steps that calibrate depend on them.
    pub samples: Option<Arc<Samples>>,
    /// What LiteRT runs the module with.
    pub kernels: Kernels,
    pub(super) calibrations: Shared<FxHashMap<Key, Arc<Calibration>>>,
    choice: ImportChoice,
    imported: Shared<Option<Arc<(Report, Bytes)>>>,
}

/// State 0 is the input, and state N is the module after step N.
pub struct Route {
    pub source: Source,
    pub plan: Plan,
    pub keys: Vec<Key>,
    versions: Vec<(Dependency, Arc<Version>)>,
}

impl Key {
    fn then(self, more: impl Hash) -> Self {
        let mut hasher = Xxh3Default::new();
        (self.0, more).hash(&mut hasher);
        Self(hasher.digest128())
    }
}

impl Source {
    pub fn new(
        input: Arc<Input>,
        case: Case,
        engine: Engine,
        settings: Settings,
        choice: ImportChoice,
    ) -> Self {
        let key = Key(xxh3_128(&input.bytes[case.bytes.clone()]));
        let key =
            key.then((&input.name, &input.variables, case.first_line, engine, settings, &choice));
        Self {
            input,
            case,
            engine,
            settings,
            key: key.then(engine.plugins),
            input_key: key,
            build: None,
            recorded: None,
            samples: None,
            kernels: Kernels::default(),
            calibrations: Arc::default(),
            choice,
            imported: Arc::default(),
        }
    }

    pub fn with_build(self, build: &Build) -> Self {
        let files = Dependency::of_engine(self.engine).map(|files| build.version(files).digest);
        let key = self.input_key.then((self.engine.plugins, Vec::from_iter(files), build.repeats));
        Self { key, build: Some(build.clone()), ..self }
    }

    /// The same input keeps its import and its calibrations, unless everything is to run again.
    pub fn with_work_of(self, old: &Self) -> Self {
        let repeats = |source: &Self| source.build.as_ref().map(|build| build.repeats);
        if (self.input_key, repeats(&self)) != (old.input_key, repeats(old)) {
            return self;
        }
        Self { imported: old.imported.clone(), calibrations: old.calibrations.clone(), ..self }
    }

    pub fn with_samples(self, samples: Option<Arc<Samples>>) -> Self {
        Self { samples, ..self }
    }

    pub fn with_kernels(self, kernels: Kernels) -> Self {
        Self { kernels, ..self }
    }

    /// Whether the user listed a graph's inputs, and so knows their order.
    pub(super) fn has_listed_inputs(&self) -> bool {
        !self.choice.inputs.is_empty()
    }

    /// The bytes of a .tflite, unless its shapes were changed as it was imported.
    pub(super) fn original_tflite(&self) -> Option<&[u8]> {
        let is_whole = self.choice.shapes.is_empty() && !self.choice.fixes_batch;
        (self.input.form == Form::Model(Model::Tflite) && is_whole).then_some(&self.input.bytes)
    }

    pub fn with_recording(self, recording: &Recording) -> Self {
        let recorded = recording.input.clone();
        let [key, input_key] = [self.key, self.input_key].map(|key| key.then(&recorded));
        Self { key, input_key, recorded: Some(recorded), ..self }
    }

    /// A model as bytecode, or `None` for IR. `import` is called only until it first answers.
    pub fn imported(
        &self,
        import: impl FnOnce(request::Import) -> Result<(Report, Bytes)>,
    ) -> Result<Option<Arc<(Report, Bytes)>>> {
        let Form::Model(model) = self.input.form else { return Ok(None) };
        let mut imported = lock(&self.imported);
        if imported.is_none() {
            let job = Import {
                model,
                name: &self.input.name,
                bytes: (&self.input.bytes).into(),
                choice: self.choice.clone(),
            };
            *imported = Some(Arc::new(import(request::Import(job))?));
        }
        Ok(imported.clone())
    }
}

impl Route {
    pub fn new(source: Source, plan: Plan) -> Self {
        let mut versions = Vec::new();
        let mut digests = |dependencies: Vec<Dependency>| -> Vec<u128> {
            let Some(build) = &source.build else { return Vec::new() };
            let digest = |dependency: Dependency| {
                let version = build.version(dependency.clone());
                if versions.iter().all(|(_, other)| !Arc::ptr_eq(other, &version)) {
                    versions.push((dependency, version.clone()));
                }
                version.digest
            };
            dependencies.into_iter().map(digest).collect()
        };
        digests(Vec::from_iter(Dependency::of_engine(source.engine)));
        let mut keys = vec![source.key];
        for step in &plan.steps {
            let last = keys[keys.len() - 1];
            let calibrates = matches!(step.action, Action::Quant(QuantStep::Calibrate { .. }));
            let samples = source.samples.as_ref().filter(|_| calibrates);
            let next = step.is_enabled.then(|| {
                let files = digests(Dependency::of_action(&step.action));
                last.then((&step.action, samples.map(|samples| samples.digest), files))
            });
            keys.push(next.unwrap_or(last));
        }
        Self { source, plan, keys, versions }
    }

    pub fn depends_on(&self, dependency: &Dependency) -> bool {
        self.versions.iter().any(|(own, _)| own == dependency)
    }

    /// Whether it depends on any file besides its input.
    pub fn has_files(&self) -> bool {
        self.versions.iter().any(|(_, version)| version.has_files())
    }

    /// Whether those files are still the ones that its keys stand for.
    pub fn is_current(&self) -> bool {
        self.versions.iter().all(|(_, version)| version.is_current())
    }

    /// One of them that has gone or is half written.
    pub fn awaited(&self) -> Option<&PathBuf> {
        self.versions.iter().find_map(|(_, version)| version.awaited.as_ref())
    }

    pub fn last_state(&self) -> usize {
        self.plan.steps.len()
    }

    /// The step that leads to a state. The input has none.
    pub fn step(&self, state: usize) -> Option<&Step> {
        self.plan.steps.get(state.checked_sub(1)?)
    }

    /// Whether any of its states is only text.
    pub fn has_text(&self) -> bool {
        !self.source.engine.can(Ability::HoldOps)
            || self.plan.steps.iter().any(|step| !step.action.engine().can(Ability::HoldOps))
    }

    /// What a log says of a state, if it is from one.
    pub fn recorded(&self, state: usize) -> Option<&RecordedStep> {
        match self.step(state) {
            Some(step) => step.recorded(),
            None => self.source.recorded.as_deref(),
        }
    }

    pub fn has_text_at(&self, state: usize) -> bool {
        !self.engine(state).can(Ability::HoldOps)
    }

    /// A phrase such as "step 2 (cse)".
    pub fn label(&self, state: usize) -> String {
        self.step(state)
            .map_or("the input".into(), |step| format!("step {state} ({})", step.name()))
    }

    /// The engine that holds the module in a state.
    pub fn engine(&self, state: usize) -> Engine {
        (1..=state)
            .rev()
            .find_map(|state| self.action(state))
            .map_or(self.source.engine, Action::engine)
            .with_plugins(self.source.engine.plugins)
    }

    /// The last state before this one from which one engine's tool can go on. 0 if there is none.
    pub fn last_handover(&self, state: usize) -> usize {
        let is_start = |&earlier: &usize| {
            // No other tool has passwalk's own passes.
            let is_added =
                self.step(earlier).is_some_and(|step| step.name().starts_with("passwalk-"));
            self.engine(earlier) != self.engine(state) || self.is_not_a_pass(earlier) || is_added
        };
        (0..state).rev().find(is_start).unwrap_or(0)
    }

    /// Whether the step to this state and the next one run under the same op.
    pub fn is_mid_nest(&self, state: usize) -> bool {
        fn anchor(action: &Action) -> Option<(Engine, &String)> {
            match action {
                Action::Pass(pass) => Some((pass.engine, pass.alone.nesting.first()?)),
                _ => None,
            }
        }
        let next = (state + 1..=self.last_state()).find_map(|next| self.action(next));
        self.action(state)
            .and_then(anchor)
            .is_some_and(|current| next.and_then(anchor) == Some(current))
    }

    pub fn calibrates(&self, state: usize) -> bool {
        matches!(self.action(state), Some(Action::Quant(QuantStep::Calibrate { .. })))
    }

    /// Whether the step changes the module in a way that no tool like mlir-opt can.
    pub fn is_not_a_pass(&self, state: usize) -> bool {
        matches!(self.action(state), Some(Action::Quant(_)))
    }

    /// Whether the step is the last of a recipe's stage that quantizes.
    pub fn ends_quantizing(&self, state: usize) -> bool {
        let quantizes = |state: usize| {
            self.step(state).is_some_and(|step| {
                let options = step.pass().map_or("", |pass| &pass.call.options);
                step.stage.as_deref() == Some("quantize")
                    || options.contains("quantization=trained")
            })
        };
        quantizes(state) && !quantizes(state + 1)
    }

    /// For a recipe whose steps have all left the module as it was.
    pub fn why_unchanged(&self) -> String {
        let reason = match self.last_state() {
            0 => "none of its stages is for the dialects of this input",
            _ => "each of its steps left the module as it was",
        };
        format!("the recipe changed nothing: {reason}")
    }

    /// What must be done to reach a state from the one before.
    pub fn action(&self, state: usize) -> Option<&Action> {
        self.step(state).filter(|step| step.is_enabled).map(|step| &step.action)
    }
}
