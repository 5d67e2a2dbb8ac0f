//! An input together with the passes and settings that apply to it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Route, Source};
use crate::engine::protocol::{ImportChoice, Inventory, PrintFlags, Settings, ViewStyle};
use crate::engine::{EngineKind, Engines, Kind, Missing, TENSORFLOW};
use crate::eval::{SampleChoice, Samples};
use crate::export::Format;
use crate::external;
use crate::input::{Case, Form, Input};
use crate::ir::depth::{MOST_DEPTH, too_deep};
use crate::pipeline::{Action, Flags, Plan, Recipe, Stage, Step, meets, syntax};
use crate::recorded::{RecordedStep, Recording, Verdict};
use crate::text::plural;
use crate::textual::{TEXT, TextModule};

/// How the user named the passes, as on the command line.
#[derive(Clone, Debug, Default)]
pub struct PassChoice {
    pub pipelines: Vec<String>,
    pub recipe: Option<String>,
    /// Flags of mlir-opt.
    pub flags: Vec<String>,
    pub engine: Option<String>,
    pub import: ImportChoice,
    pub samples: SampleChoice,
    /// The float model that the input was quantized from.
    pub float: Option<PathBuf>,
    /// The step of a log from which the passes go on.
    pub from: Option<usize>,
    /// Whether the passes that the input names may be given to a tool of the user's.
    pub trusts_input: bool,
    /// Whether to open the reproducer that a log holds, and not its dumps.
    pub takes_reproducer: bool,
}

#[derive(Clone)]
pub struct Project {
    pub input: Arc<Input>,
    pub cases: Vec<Case>,
    /// The one that reads the input.
    pub engine: Kind,
    dialects: Vec<String>,
    pub import: ImportChoice,
    pub samples: Option<Arc<Samples>>,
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
    pub chosen: Option<Kind>,
}

impl PassChoice {
    pub fn names_no_passes(&self) -> bool {
        self.pipelines.is_empty() && self.recipe.is_none() && self.flags.is_empty()
    }
}

impl Project {
    /// The input's own flags say how it is parsed, even when the user chooses other passes.
    pub fn new(input: Arc<Input>, choice: &PassChoice) -> Result<Self> {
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
        let chosen_engine = choice.engine.as_deref().map(external::engine_named).transpose()?;
        if choice.recipe.is_some() {
            external::register_configured()?;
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
        let is_guarded = chosen_engine.is_some_and(EngineKind::is_tool) && !choice.trusts_input;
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
        if !flags.calls.is_empty() {
            recipe.stages.extend(Recipe::of_flags(&flags).stages);
        }
        let cases = input.cases(flags.case_marker.as_deref());
        let dialects = input.dialects();
        let engine = match (chosen_engine, input.form) {
            (_, Form::Log) => *TEXT,
            (Some(engine), _) => engine,
            (None, Form::Model(_)) => &TENSORFLOW,
            (None, _) => EngineKind::for_dialects(&dialects),
        };
        if input.is_ir_text()
            && !engine.is_stand_in()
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
        let import = ImportChoice {
            fixes_batch: is_model && (recipe.fixes_batch || choice.import.fixes_batch),
            ..choice.import.clone()
        };
        let recording = input.log.as_ref().map(|_| Recording::default());
        Ok(Self {
            engine,
            dialects,
            import,
            samples: Samples::open(&choice.samples)?.map(Arc::new),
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
            chosen: chosen_engine.filter(|_| !is_text),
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
            let module = TextModule::new(start.text(true)?).inventory();
            let engine =
                self.chosen.unwrap_or_else(|| EngineKind::for_dialects(&module.dialects()));
            self.foresee(engines, engine)?;
            steps.extend(Plan::continuing(engines, engine, &self.recipe, &module)?.steps);
        }
        Ok(Plan { steps })
    }

    /// A tool is asked about all of its passes at once.
    fn foresee(&self, engines: &Engines, engine: Kind) -> Result<()> {
        let stages =
            self.recipe.stages.iter().filter(|stage| stage.engine.is_none_or(|own| own == engine));
        let calls: Vec<_> =
            stages.flat_map(|stage| &stage.passes).map(|entry| entry.call.clone()).collect();
        match engine.is_tool() && !calls.is_empty() {
            true => engines.with_blank(engine, |worker| external::foresee(worker, &calls)),
            false => Ok(()),
        }
    }

    /// The recipe's steps, with an error that says where a wrong pass came from.
    pub fn plan(&self, engines: &Engines) -> Result<Plan> {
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
            stage.engine.is_none_or(EngineKind::is_built_in)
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

    /// Gives a model a batch of 1 if the format needs fixed shapes. Returns whether that is new.
    pub fn aim_at(&mut self, format: Format) -> bool {
        let recipe = format.recipe().and_then(|name| Recipe::built_in(name).ok());
        let is_needed = matches!(self.input.form, Form::Model(_))
            && recipe.is_some_and(|recipe| recipe.fixes_batch);
        is_needed && !std::mem::replace(&mut self.import.fixes_batch, true)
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
        self.recording
            .iter()
            .fold(source.with_samples(self.samples.clone()), Source::with_recording)
    }

    /// The files that it was read from, which nothing may overwrite.
    pub fn files(&self) -> Vec<PathBuf> {
        let samples = self.samples.iter().flat_map(|samples| samples.files());
        self.input.files().into_iter().chain(self.recipe.path.clone()).chain(samples).collect()
    }

    /// The command that runs a route's passes with the engines' own tools, for a POSIX shell.
    pub fn command(&self, route: &Route) -> Result<String> {
        ensure!(
            self.engine != *TEXT,
            "no command gives the steps of a log; x exports a reproducer of the passes that you add"
        );
        ensure!(
            !(1..=route.last_state()).any(|state| route.calibrates(state)),
            "no *-opt tool calibrates; s saves a recipe, and x exports a reproducer of the later passes"
        );
        let mut file = match &self.input.path {
            Some(_) if self.input.name.starts_with(['-', '@']) => format!("./{}", self.input.name),
            Some(_) => self.input.name.clone(),
            None => "-".into(),
        };
        let mut commands = Vec::new();
        if let Form::Model(_) = self.input.form {
            commands.push(format!(
                "passwalk run {}{} -- --mlir-print-debuginfo",
                shlex::try_quote(&file)?,
                self.import_flags()?
            ));
            file = "-".into();
        }
        let mut parts = vec![(route.last_handover(route.last_state()), route.last_state())];
        while let Some(&(start @ 1.., _)) = parts.first() {
            parts.insert(0, (route.last_handover(start), start));
        }
        for (start, end) in parts {
            let mut words =
                vec![route.engine(end).opt_tool.to_owned(), shlex::try_quote(&file)?.into()];
            let settings = Settings {
                allow_unregistered: self.settings.allow_unregistered || start > 0,
                ..self.settings
            };
            words.extend(Flags::words_for(settings).into_iter().map(Into::into));
            words.extend((self.cases.len() > 1).then(|| "--split-input-file".into()));
            let calls = route.plan.calls(start..end);
            for (name, value) in calls.iter().take(1).flat_map(|call| &call.tool_options) {
                words.push(format!("--{name}={}", shlex::try_quote(value)?));
            }
            let mut pipeline = syntax::format(&calls);
            if self.settings.no_implicit_module {
                pipeline = pipeline.replacen("builtin.module", "any", 1);
            }
            words.push(format!("--pass-pipeline={}", shlex::try_quote(&pipeline)?));
            commands.push(words.join(" "));
            file = "-".into();
        }
        Ok(commands.join(" | "))
    }

    fn import_flags(&self) -> Result<String> {
        let ImportChoice { signature, inputs, outputs, shapes, fixes_batch } = &self.import;
        let shape = |(name, shape): &(Option<String>, Vec<Option<u64>>)| {
            let sizes: Vec<String> =
                shape.iter().map(|size| size.map_or("?".into(), |size| size.to_string())).collect();
            format!(
                "--input-shape={}{}",
                name.as_ref().map(|name| format!("{name}=")).unwrap_or_default(),
                sizes.join("x")
            )
        };
        let mut words: Vec<String> =
            signature.iter().map(|name| format!("--signature={name}")).collect();
        words.extend(inputs.iter().map(|name| format!("--inputs={name}")));
        words.extend(outputs.iter().map(|name| format!("--outputs={name}")));
        words.extend(shapes.iter().map(shape));
        words.extend(fixes_batch.then(|| "--fixed-batch".into()));
        words.iter().map(|word| Ok(format!(" {}", shlex::try_quote(word)?))).collect()
    }
}
