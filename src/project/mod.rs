//! An input together with the passes and settings that apply to it.

mod command;
mod planning;
mod reproducer;
pub mod second_run;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::config::plugins;
use crate::engine::plugin::require_loaded;
use crate::engine::protocol::{
    ALL_SIGNATURES, ImportChoice, Kernels, Model, PrintFlags, Settings, ViewStyle,
};
use crate::engine::{Ability, Engine, EngineSpec, IREE, TENSORFLOW};
use crate::eval::{SampleChoice, Samples};
use crate::export::Format;
use crate::input::{Case, Form, Input, lit};
use crate::ir::depth::{MOST_DEPTH, too_deep};
use crate::passes::{Flags, iree, syntax};
use crate::pipeline::{Recipe, Stage};
use crate::text::plural;
use crate::text_engine::log::Recording;
use crate::text_engine::module::TEXT;
use crate::text_engine::tool;
use crate::timeline::Source;

const CONVERTER: &str = "tflite-converter";

/// How the user named the passes, as on the command line.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PassChoice {
    pub pipelines: Vec<String>,
    pub recipe: Option<String>,
    /// Flags of mlir-opt.
    pub flags: Vec<String>,
    /// Switches of the TFLite converter.
    pub converter_options: Vec<String>,
    pub engine: Option<String>,
    /// Only the user names these. No input, recipe or tour does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub plugins: Vec<PathBuf>,
    pub import: ImportChoice,
    pub samples: SampleChoice,
    pub kernels: Kernels,
    /// Parts of the names of layers to leave in float.
    pub keep_float: Vec<String>,
    /// The float model that the input was quantized from.
    pub float: Option<PathBuf>,
    /// The step of a log from which the passes go on.
    pub from: Option<usize>,
    /// Whether the passes that the input names may be given to a tool of the user's.
    /// Consent is never stored, since the input may name other passes the next time.
    #[serde(skip)]
    pub trusts_input: bool,
    /// Whether to open the reproducer that a log holds, and not its dumps.
    pub takes_reproducer: bool,
}

#[derive(Clone)]
pub struct Project {
    pub input: Arc<Input>,
    pub cases: Vec<Case>,
    /// The one that reads the input.
    pub engine: Engine,
    dialects: Vec<String>,
    pub import: ImportChoice,
    pub samples: Option<Arc<Samples>>,
    kernels: Kernels,
    keep_float: Vec<String>,
    pub recipe: Recipe,
    pub settings: Settings,
    pub print: PrintFlags,
    /// Such as "its RUN line", if the passes come from the input.
    pub origin: Option<&'static str>,
    /// Why the input's own passes could not be read.
    pub problem: Option<String>,
    /// The input's own passes, if they were kept from a tool.
    pub withheld: Option<String>,
    /// As much of a log as has been read.
    pub recording: Option<Recording>,
    from: Option<usize>,
    /// The engine that the user chose.
    pub chosen: Option<Engine>,
}

impl PassChoice {
    pub fn names_no_passes(&self) -> bool {
        self.pipelines.is_empty()
            && self.recipe.is_none()
            && self.flags.is_empty()
            && self.converter_options.is_empty()
    }
}

impl Project {
    pub fn new(input: Arc<Input>, choice: &PassChoice) -> Result<Self> {
        Self::as_given(input, choice)?.or_its_log(choice)
    }

    /// The input's own flags say how it is parsed, even when the user chooses other passes.
    fn as_given(input: Arc<Input>, choice: &PassChoice) -> Result<Self> {
        let input = match choice.takes_reproducer && input.form == Form::Log {
            true => Arc::new(
                input
                    .reproducer_inside()?
                    .with_context(|| format!("{} holds no reproducer", input.name))?,
            ),
            false => input,
        };
        ensure!(
            choice.from.is_none() || input.form == Form::Log,
            "--from is for a log, and {} is not one",
            input.name
        );
        let chosen_engine = choice.engine.as_deref().map(tool::engine_named).transpose()?;
        if choice.recipe.is_some() {
            tool::register_configured()?;
        }
        let recipe = choice.recipe.as_deref().map(Recipe::find).transpose()?;
        let add_chosen = |flags: &mut Flags| {
            flags.add_words(recipe.as_ref().map_or(&[], |recipe| &recipe.flags))?;
            choice.pipelines.iter().try_for_each(|pipeline| flags.add_pipeline(pipeline))?;
            flags.add_words(&choice.flags)
        };
        let mut chosen = Flags::default();
        add_chosen(&mut chosen)?;
        let has_chosen =
            recipe.is_some() || !choice.pipelines.is_empty() || !chosen.calls.is_empty();

        let mut flags = Flags { case_marker: Some(Flags::CASE_MARKER.into()), ..Flags::default() };
        let (mut origin, mut problem, mut withheld) = (None, None, None);
        let is_text = chosen_engine == Some(*TEXT);
        let is_guarded = chosen_engine.is_some_and(EngineSpec::is_tool) && !choice.trusts_input;
        match input.embedded() {
            Some(embedded) if has_chosen || is_guarded || is_text => {
                let calls = &embedded.flags.calls;
                withheld =
                    (is_guarded && !has_chosen && !calls.is_empty()).then(|| syntax::format(calls));
                let settings = Settings { no_verifier: false, ..embedded.flags.settings };
                flags =
                    Flags { settings, case_marker: embedded.flags.case_marker, ..Flags::default() };
            }
            Some(embedded) => {
                (flags, origin) = (embedded.flags, Some(embedded.origin));
                problem = embedded.problem.map(|error| format!("{error:#}"));
            }
            None => {}
        }
        add_chosen(&mut flags)?;

        let mut recipe = recipe.unwrap_or_default();
        let needs_iree = chosen_engine.is_none() && flags.calls.iter().any(iree::is_meant);
        let starts_in_iree = needs_iree && recipe.stages.is_empty();
        if !flags.calls.is_empty() {
            let engine = needs_iree.then_some(&IREE);
            let stages = Recipe::of_flags(&flags).stages.into_iter();
            recipe.stages.extend(stages.map(|stage| Stage { engine, ..stage }));
        }
        recipe.set_converter_options(&choice.converter_options)?;
        let cases = input.cases(flags.case_marker.as_deref());
        let dialects = input.dialects();
        let engine = match (chosen_engine, input.form) {
            (_, Form::Log) => *TEXT,
            (Some(engine), _) => engine,
            (None, Form::Model(_)) => &TENSORFLOW,
            (None, _) if starts_in_iree => &IREE,
            (None, _) => EngineSpec::for_dialects(&dialects),
        };
        let engine = with_plugins(engine, chosen_engine, &mut recipe, &choice.plugins)?;
        if origin.is_some() && problem.is_none() {
            let named = lit::plugins_named(&input.bytes);
            let missing = named.iter().find_map(|word| require_loaded(engine, word).err());
            problem = missing.map(|error| error.to_string());
        }
        if input.is_ir_text()
            && engine.can(Ability::HoldOps)
            && let Some(line) = too_deep(&input.bytes)
        {
            anyhow::bail!(
                "{}:{line}: regions or brackets are nested deeper than the limit of {MOST_DEPTH}",
                input.name
            );
        }
        let is_model = matches!(input.form, Form::Model(_));
        ensure!(
            is_model || choice.import == ImportChoice::default(),
            "{} is IR already, so it has no signature, inputs, outputs or shapes to choose",
            input.name
        );
        ensure!(
            !is_text || matches!(input.form, Form::Text | Form::Log),
            "{} is not text",
            input.name
        );
        let is_converted = recipe.stages.iter().flat_map(|stage| &stage.passes).any(|entry| {
            entry.origin.as_ref().map_or(&entry.call, |(pipeline, _)| pipeline).name == CONVERTER
        });
        let takes_all = is_converted && input.form == Form::Model(Model::SavedModel);
        let import = ImportChoice {
            signature: choice.import.signature.clone().or(takes_all.then(|| ALL_SIGNATURES.into())),
            fixes_batch: is_model && (recipe.fixes_batch || choice.import.fixes_batch),
            ..choice.import.clone()
        };
        let recording = input.log.as_ref().map(|_| Recording::default());
        Ok(Self {
            engine,
            dialects,
            import,
            samples: Samples::open(&choice.samples)?.map(Arc::new),
            kernels: choice.kernels,
            keep_float: choice.keep_float.clone(),
            input,
            cases,
            recipe,
            settings: flags.settings,
            print: flags.print,
            origin,
            problem,
            withheld,
            recording,
            from: choice.from,
            chosen: chosen_engine.filter(|_| !is_text).map(|it| it.with_plugins(engine.plugins)),
        })
    }

    pub fn needs_trust(&self, pipeline: &str) -> String {
        format!(
            "{} names the passes {pipeline}. To give those to {}, add --trust-input",
            self.input.name, self.engine.name
        )
    }

    /// Reads the rest of a log, which from a pipe means waiting for its end.
    pub fn read_log(&mut self) -> Result<()> {
        self.recording = self.input.log.as_ref().map(|log| log.read_all()).transpose()?;
        Ok(())
    }

    /// Whether the user asked for more than a log's own steps, which needs all of those first.
    pub fn goes_on_from_log(&self) -> bool {
        self.from.is_some() || !self.recipe.stages.is_empty()
    }

    /// Turns the user's case number, which counts from 1, into an index.
    pub fn case_index(&self, number: usize) -> Result<usize> {
        let count = self.cases.len();
        ensure!(
            (1..=count).contains(&number),
            "there is no case {number}: {} has {}",
            self.input.name,
            plural(count, "case")
        );
        Ok(number - 1)
    }

    /// A case is known by its title, since others may have been added above it. Without such a
    /// case, this is the one at its old index.
    pub fn case_titled(&self, title: &str, old_index: usize) -> usize {
        let all = 0..self.cases.len();
        let namesakes = all.filter(|&case| self.cases[case].title(&self.input.bytes) == title);
        let nearest = namesakes.min_by_key(|case| case.abs_diff(old_index));
        nearest.unwrap_or(old_index.min(self.cases.len() - 1))
    }

    /// Imports a model as the format needs it: with a batch of 1 for fixed shapes, and with every
    /// signature for TFLite. Returns whether that is new.
    pub fn aim_at(&mut self, format: Format) -> bool {
        let (Form::Model(model), before) = (self.input.form, self.import.clone()) else {
            return false;
        };
        let recipe = format.recipe().and_then(|name| Recipe::built_in(name).ok());
        self.import.fixes_batch |= recipe.is_some_and(|recipe| recipe.fixes_batch);
        match format {
            Format::Tflite if model == Model::SavedModel && !self.recipe.fixes_batch => {
                self.import.signature.get_or_insert_with(|| ALL_SIGNATURES.into());
            }
            Format::Tflite => {}
            _ if format.code().is_some() => {
                _ = self.import.signature.take_if(|name| name == ALL_SIGNATURES)
            }
            _ => {}
        }
        self.import != before
    }

    pub fn style(&self) -> ViewStyle {
        ViewStyle { generic: self.print.generic, locations: self.print.locations }
    }

    pub fn source(&self, case: usize) -> Source {
        let source = Source::new(
            self.input.clone(),
            self.cases[case].clone(),
            self.engine,
            self.settings,
            self.import.clone(),
        );
        self.recording.iter().fold(
            source.with_samples(self.samples.clone()).with_kernels(self.kernels),
            Source::with_recording,
        )
    }

    /// The files that it was read from, which nothing may overwrite.
    pub fn files(&self) -> Vec<PathBuf> {
        let samples = self.samples.iter().flat_map(|samples| samples.files());
        let files = self.input.files().into_iter().chain(self.recipe.path.clone()).chain(samples);
        files.chain(self.engine.plugins.files()).collect()
    }
}

/// The engine that reads the input, with the user's plug-ins. The recipe's engines get them too.
fn with_plugins(
    reader: Engine,
    chosen: Option<Engine>,
    recipe: &mut Recipe,
    paths: &[PathBuf],
) -> Result<Engine> {
    let later = Vec::from_iter(recipe.stages.iter().filter_map(|stage| stage.engine));
    let engine = match reader == *TEXT {
        true => reader.with_plugins(plugins::for_any_engine(paths, chosen)?),
        false => plugins::engine_with(paths, chosen, reader, &later)?,
    };
    for named in recipe.stages.iter_mut().flat_map(|stage| &mut stage.engine) {
        *named = named.with_plugins(engine.plugins);
    }
    Ok(engine)
}
