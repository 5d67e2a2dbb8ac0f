//! `passwalk learn`, and the start screen.

use std::io::IsTerminal;
use std::sync::Arc;

use anstyle::Style;
use anyhow::{Context, Result, ensure};

use super::report::{self, BOLD, DIM, Styled};
use super::{Passed, args, settings};
use crate::config::Config;
use crate::engine::{Engines, Missing};
use crate::pipeline::{Note, Plan};
use crate::project::{PassChoice, Project};
use crate::teach::{samples, tours};
use crate::timeline::{Route, Walk};
use crate::tui::{self, Opening, Startup};

pub fn learn(args: &args::Learn) -> Result<Passed> {
    let Some(name) = &args.tour else { return list() };
    let (project, choice) = tours::open(name)?;
    ensure!(!project.recipe.notes.is_empty(), "{name} has no notes, so it is not a tour");
    if args.check {
        check(&project)
    } else {
        open(project, choice, args.theme.as_deref(), Opening::Tour)
    }
}

pub fn start_screen(theme: Option<&str>) -> Result<Passed> {
    let input = samples::open("first_steps.mlir").context("a sample is missing")??;
    open(
        Project::new(Arc::new(input), &PassChoice::default())?,
        PassChoice::default(),
        theme,
        Opening::StartScreen,
    )
}

fn open(
    project: Project,
    choice: PassChoice,
    theme: Option<&str>,
    opening: Opening,
) -> Result<Passed> {
    ensure!(
        std::io::stdout().is_terminal(),
        "the workbench needs a terminal; `passwalk --help` lists the commands that do not"
    );
    let (theme, engines) = (settings::theme(theme)?, Engines::new()?);
    let plan = match project.plan(&engines) {
        Err(error) if !error.is::<Missing>() => return Err(error),
        plan => plan,
    };
    tui::run(
        Startup {
            project,
            choice,
            case: 0,
            plan,
            engines,
            limit: Config::get()?.timeout(None),
            theme,
        },
        opening,
    )?;
    Ok(true)
}

fn list() -> Result<Passed> {
    let mut out = Styled::new(std::io::stdout());
    for (tour, number) in tours::all().iter().zip(1..) {
        let engines =
            tour.recipe.iter().flat_map(|recipe| &recipe.stages).filter_map(|stage| stage.engine);
        let needs = engines
            .into_iter()
            .find(|engine| !engine.is_installed())
            .map(|engine| format!("  (needs the {} engine)", engine.name));
        out.line(
            Style::new(),
            &format!(
                "{number:>2}  {:<14} {}{}",
                tour.name,
                tour.summary(),
                needs.unwrap_or_default()
            ),
        )?;
    }
    out.line(DIM, "\n`passwalk learn basics` starts the first.")?;
    Ok(true)
}

/// Runs the passes for each note, prints it, and says what it names that is not there.
fn check(project: &Project) -> Result<Passed> {
    let (engines, source, notes) = (Engines::new()?, project.source(0), &project.recipe.notes);
    let mut walk =
        Walk::new(&engines, engines.start(project.engine)?, Config::get()?.timeout(None));
    let (plan, loaded) = (project.plan(&engines)?, walk.load(&source, false));
    ensure!(loaded.succeeded(), loaded.into_error());
    let plan = plan.for_module(&walk.inventory()?);
    let (mut out, mut is_sound) = (Styled::new(std::io::stdout()), true);
    for (at, note) in notes.iter().enumerate() {
        let route = Route::new(source.clone(), tours::plan_at(Plan::clone(&plan), &notes[..=at]));
        out.line(BOLD, &format!("{}. {}", at + 1, note.step))?;
        note.ask.iter().chain([&note.text]).try_for_each(|text| out.line(Style::new(), text))?;
        if let Err(error) = check_note(walk.copy()?, &route, note) {
            is_sound = false;
            report::progress(&format!("error: note {}: {error:#}", at + 1));
        }
    }
    Ok(is_sound)
}

/// An op may be from before the step or from after it.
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
    if let Some(failed) = outcome.filter(|own| is_export && !own.succeeded()) {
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
