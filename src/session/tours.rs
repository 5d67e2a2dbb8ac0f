//! Checks a tour's notes against what its passes really do.

use anyhow::{Context, Result, ensure};

use crate::config::Config;
use crate::engine::Engines;
use crate::pipeline::{Note, Plan};
use crate::project::Project;
use crate::teach::tours;
use crate::timeline::{Route, Walk};

/// Runs the passes for each note. `show` gets its number, the note, and what it names that is not there.
pub fn check(
    project: &Project,
    mut show: impl FnMut(usize, &Note, Result<()>) -> Result<()>,
) -> Result<()> {
    let (engines, source, notes) = (Engines::new()?, project.source(0), &project.recipe.notes);
    let mut walk =
        Walk::new(&engines, engines.start(project.engine)?, Config::get()?.timeout(None));
    let (plan, loaded) = (project.plan(&engines)?, walk.load(&source, false));
    ensure!(loaded.succeeded(), loaded.into_error());
    let plan = plan.for_module(&walk.inventory()?);
    for (at, note) in notes.iter().enumerate() {
        let route = Route::new(source.clone(), tours::plan_at(Plan::clone(&plan), &notes[..=at]));
        show(at + 1, note, check_note(walk.copy()?, &route, note))?;
    }
    Ok(())
}

/// An op that the note names may be from before its step or from after it.
fn check_note(mut walk: Walk, route: &Route, note: &Note) -> Result<()> {
    let named = |anchor: &String| {
        route.plan.state_named(anchor).with_context(|| format!("there is no step '{anchor}'"))
    };
    note.enable.iter().try_for_each(|anchor| named(anchor).map(drop))?;
    let state = named(&note.step)?;
    walk.replay(route, Some(0), state.saturating_sub(1), false)?;
    let before = walk.inventory()?;
    let outcome = walk.run(route, state);
    ensure!(outcome.is_some() || state == 0, "'{}' is disabled", note.step);
    let is_export = route.step(state).is_some_and(|step| step.export().is_some());
    if let Some(failed) = outcome.filter(|outcome| is_export && !outcome.succeeded()) {
        return Err(failed.into_error());
    }
    let after = walk.inventory().unwrap_or_default();
    let absent: Vec<&str> = note
        .ops()
        .filter(|op| !before.ops.contains_key(*op) && !after.ops.contains_key(*op))
        .collect();
    ensure!(absent.is_empty(), "there is no {} at {}", absent.join(" or "), route.label(state));
    Ok(())
}
