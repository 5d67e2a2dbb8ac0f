//! An input together with the passes and settings that apply to it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Source;
use crate::engine::protocol::{PassCall, PrintFlags, Settings};
use crate::input::{Case, Input};
use crate::pipeline::{Flags, Recipe, syntax};
use crate::text::plural;

/// How the user named the passes, as on the command line.
#[derive(Clone, Debug, Default)]
pub struct PassChoice {
    pub pipelines: Vec<String>,
    pub recipe: Option<String>,
    /// Flags of mlir-opt.
    pub flags: Vec<String>,
}

#[derive(Clone)]
pub struct Project {
    pub input: Arc<Input>,
    pub cases: Vec<Case>,
    pub recipe: Recipe,
    pub settings: Settings,
    pub print: PrintFlags,
    /// Such as "its RUN line", if the passes come from the input.
    pub origin: Option<&'static str>,
    /// Why the input's own passes could not be read.
    pub problem: Option<String>,
}

impl Project {
    /// The input's own flags say how it is parsed, even when the user chooses other passes.
    pub fn new(input: Arc<Input>, choice: &PassChoice) -> Result<Self> {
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
        let (mut origin, mut problem) = (None, None);
        match input.embedded() {
            Some(embedded) if has_chosen => {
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
        Ok(Self {
            input,
            cases,
            recipe,
            settings: flags.settings,
            print: flags.print,
            origin,
            problem,
        })
    }

    /// The recipe's steps, with an error that says where a wrong pass came from.
    pub fn plan(&self, worker: &mut crate::engine::Worker) -> Result<crate::pipeline::Plan> {
        let plan = match &self.problem {
            Some(problem) => Err(anyhow::anyhow!("{problem}")),
            None => crate::pipeline::Plan::of_recipe(worker, &self.recipe),
        };
        plan.map_err(|error| match (self.origin, &self.recipe.path) {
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

    pub fn source(&self, case: usize) -> Source {
        Source::new(self.input.clone(), self.cases[case].clone(), self.settings)
    }

    /// The files that it was read from, which nothing may overwrite.
    pub fn files(&self) -> Vec<PathBuf> {
        let input = self.input.path.clone().unwrap_or_else(|| "/dev/stdin".into());
        [input].into_iter().chain(self.recipe.path.clone()).collect()
    }

    /// The command that runs these passes without passwalk, quoted for a POSIX shell.
    pub fn command(&self, tool: &str, calls: &[PassCall]) -> Result<String> {
        let file = match &self.input.path {
            Some(_) if self.input.name.starts_with(['-', '@']) => format!("./{}", self.input.name),
            Some(_) => self.input.name.clone(),
            None => "-".into(),
        };
        let mut words = vec![tool.to_owned(), shlex::try_quote(&file)?.into()];
        words.extend(Flags::words_for(self.settings).into_iter().map(Into::into));
        words.extend((self.cases.len() > 1).then(|| "--split-input-file".into()));
        let mut pipeline = syntax::format(calls);
        if self.settings.no_implicit_module {
            pipeline = pipeline.replacen("builtin.module", "any", 1);
        }
        words.push(format!("--pass-pipeline={}", shlex::try_quote(&pipeline)?));
        Ok(words.join(" "))
    }
}
