//! A second run, which is the first but for what the user names.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{PassChoice, Project};
use crate::engine::{EngineSpec, Engines};
use crate::files;
use crate::input::{Form, Input};
use crate::pipeline::{Plan, Recipe};
use crate::text_engine::tool;
use crate::timeline::{Route, Walk};

pub const SYNTAX: &str = "Another input, log, recipe, engine, tool, plug-in or pipeline. input:, recipe:, engine:, plugin: or passes: in front settles which.";

/// `plan` is the first run's, and serves where that has been edited and nothing here replaces it.
pub fn route(
    first: &Project,
    choice: &PassChoice,
    (case, plan): (usize, &Plan),
    others: &[String],
    engines: &Engines,
) -> Result<Route> {
    tool::register_configured()?;
    let (mut input, mut choice, mut has_own_passes) = (first.input.clone(), choice.clone(), false);
    let mut plugins = Vec::new();
    for other in others {
        let (kind, text) = classify(other.trim());
        has_own_passes |= matches!(kind, "recipe" | "passes");
        match kind {
            "input" => input = Arc::new(Input::read(&files::typed_path(text))?),
            "engine" => choice.engine = Some(text.into()),
            "plugin" => plugins.push(files::typed_path(text)),
            "recipe" => {
                (choice.recipe, choice.pipelines, choice.flags) =
                    (Some(text.into()), Vec::new(), Vec::new())
            }
            _ => {
                (choice.recipe, choice.pipelines, choice.flags) =
                    (None, vec![text.into()], Vec::new())
            }
        }
    }
    let is_new_log = input.form == Form::Log && !Arc::ptr_eq(&input, &first.input);
    if is_new_log && !has_own_passes {
        choice = PassChoice::default();
    }
    if !plugins.is_empty() {
        choice.plugins = plugins;
    }
    if input.form != Form::Log {
        choice.from = None;
    }
    let mut project = Project::new(input, &choice)?;
    project.read_log()?;
    let is_own = has_own_passes || project.input.form == Form::Log || first.input.form == Form::Log;
    if !is_own && !plan.steps.is_empty() {
        // The passes are built anew, since the engine may be another.
        let mut stages = plan.stages();
        stages
            .iter_mut()
            .filter(|stage| stage.engine == Some(first.engine))
            .for_each(|stage| stage.engine = Some(project.engine));
        let is_trusted = first.origin.is_none() || choice.trusts_input || !project.engine.is_tool();
        if is_trusted {
            (project.recipe.stages, project.withheld, project.problem) = (stages, None, None);
        }
    }
    if let Some(pipeline) = &project.withheld {
        bail!("{}", project.needs_trust(pipeline));
    }
    let source = project.source(if project.cases.len() == first.cases.len() { case } else { 0 });
    let mut plan = project.plan(engines)?;
    if plan.has_conditions() {
        let mut walk = Walk::new(engines, engines.start(source.engine)?, None);
        walk.load(&source, false)
            .succeeded()
            .then_some(())
            .with_context(|| format!("{} does not parse", source.input.name))?;
        plan = plan.for_module(&walk.inventory()?);
    }
    Ok(Route::new(source, plan))
}

fn classify(text: &str) -> (&'static str, &str) {
    let stated = ["input", "recipe", "engine", "plugin", "passes"]
        .into_iter()
        .find_map(|kind| Some((kind, text.strip_prefix(kind)?.strip_prefix(':')?)));
    let path = files::typed_path(text);
    let has_ending = |endings: &[&str]| {
        path.extension().is_some_and(|extension| endings.iter().any(|ending| extension == *ending))
    };
    let is_path = (text.contains('/') && !text.contains(['{', '(']))
        || has_ending(&["mlir", "mlirbc", "log", "txt", "pb", "pbtxt", "tflite"]);
    stated.unwrap_or_else(|| {
        let kind = match () {
            () if has_ending(&["toml"]) => "recipe",
            () if has_ending(&["so"]) => "plugin",
            () if tool::is_program(Path::new(&path))
                && path.extension().is_none_or(|ending| ending != "mlir" && ending != "log") =>
            {
                "engine"
            }
            () if path.exists() || is_path || text == "-" => "input",
            () if EngineSpec::named(text).is_ok()
                || (text.contains("-opt") && tool::engine_named(text).is_ok()) =>
            {
                "engine"
            }
            () if Recipe::all().iter().any(|recipe| recipe.name == text) => "recipe",
            () => "passes",
        };
        (kind, text)
    })
}
