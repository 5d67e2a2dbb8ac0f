//! Finds a tour, opens its input, and gives the pipeline at each of its notes.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::{sample_plugin, samples};
use crate::engine::protocol::Target;
use crate::eval::SampleChoice;
use crate::export::{ExportStep, Format};
use crate::input::Input;
use crate::pipeline::{Action, Note, Plan, Recipe, RecipeListing, Step, TOURS};
use crate::project::{PassChoice, Project};
use crate::text::nearest_hint;
use crate::text_engine::tool;

/// Lists the built-in tours in the order to take them, then the user's recipes that have notes.
pub fn all() -> Vec<RecipeListing> {
    let listing =
        |&(name, _): &(&str, _)| RecipeListing { name: name.into(), recipe: Recipe::find(name) };
    let is_tour = |listed: &RecipeListing| {
        listed.recipe.as_ref().is_ok_and(|recipe| !recipe.notes.is_empty())
            && TOURS.iter().all(|(name, _)| *name != listed.name)
    };
    TOURS.iter().map(listing).chain(Recipe::all().into_iter().filter(is_tour)).collect()
}

/// Opens a tour by its name, its number in the list, or its path.
pub fn open(name: &str) -> Result<(Project, PassChoice)> {
    open_with(name, PassChoice::default(), || ())
}

/// The same, with the engine and the plug-ins that the user chose.
pub fn open_with(
    name: &str,
    mut choice: PassChoice,
    announce_build: impl FnOnce(),
) -> Result<(Project, PassChoice)> {
    // A recipe can name only the tools that the user has.
    let configured = tool::register_configured()?;
    choice.engine.as_deref().map(tool::engine_named).transpose()?;
    let all = all();
    let numbered = name.parse::<usize>().ok().and_then(|number| all.get(number.checked_sub(1)?));
    let name = numbered.map_or(name, |tour| &tour.name);
    if all.iter().all(|tour| tour.name != name) && !name.contains(['/', '.']) {
        let hint = nearest_hint(name, all.iter().map(|tour| &*tour.name));
        bail!("there is no tour '{name}'{hint} `passwalk learn` lists them");
    }
    let recipe = Recipe::find(name)?;
    if let Some(tool) = recipe.tool.as_ref().filter(|_| choice.engine.is_none()) {
        let is_configured = configured.iter().any(|engine| engine.name == tool);
        ensure!(is_configured, "cannot open {name}: {}", Recipe::needs_tool(tool));
        choice.engine = Some(tool.clone());
    }
    // Only the built-in tour gets this, which is built from passwalk's own source.
    if name == sample_plugin::TOUR && recipe.path.is_none() && choice.plugins.is_empty() {
        choice.plugins.push(sample_plugin::built(announce_build)?);
    }
    let folder = recipe.path.as_deref().and_then(Path::parent);
    let named = recipe
        .input
        .as_deref()
        .with_context(|| format!("{name} has no `input`; give it as --recipe with one"))?;
    let beside = folder.map(|folder| folder.join(named));
    let input =
        match samples::open(named).filter(|_| !beside.as_ref().is_some_and(|path| path.exists())) {
            Some(sample) => sample?,
            None => Input::read(&beside.unwrap_or(named.into()))?,
        };
    let paths = recipe.data.iter().map(|path| folder.unwrap_or(Path::new("")).join(path)).collect();
    let samples = SampleChoice { paths, random: recipe.random };
    let choice = PassChoice { recipe: Some(name.into()), samples, ..choice };
    Ok((Project::new(Arc::new(input), &choice)?, choice))
}

/// Enables the steps that these notes ask for, and adds the export that the last note is about.
pub fn plan_at(mut plan: Plan, notes: &[Note]) -> Plan {
    for anchor in notes.iter().filter_map(|note| note.enable.as_deref()) {
        plan.state_named(anchor)
            .filter(|&state| state > 0)
            .into_iter()
            .for_each(|state| plan.steps[state - 1].is_enabled = true);
    }
    let missing = notes.last().filter(|note| plan.state_named(&note.step).is_none());
    let format = missing.and_then(|note| {
        <Format as clap::ValueEnum>::from_str(note.step.strip_prefix("export ")?, false).ok()
    });
    let export = format
        .filter(|format| format.code().is_some())
        .map(|format| ExportStep { format, target: Target::default() });
    plan.steps.extend(export.map(Action::Export).map(Step::new));
    plan
}
