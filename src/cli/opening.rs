//! Turns the command line's arguments into a session or a workbench.

use std::io::IsTerminal;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::args::{Args, Passes, Subject};
use super::output::Console;
use super::{Passed, settings};
use crate::config::Config;
use crate::engine::{Engines, Missing};
use crate::input::{Input, SourceLine};
use crate::project::{PassChoice, Project};
use crate::session::{Session, Workers};
use crate::teach::samples;
use crate::tui::{self, Destination, Opening, Startup};

impl Passes {
    pub(super) fn open(&self, input: &Path, workers: Workers) -> Result<Session> {
        let (project, cases) = read(input, self)?;
        let mut session =
            Session::open(project, cases, self.limit()?, workers, Arc::new(Console::default()))?;
        session.warns_if_unchanged = self.recipe.is_some();
        Ok(session)
    }
}

impl Subject {
    pub(super) fn open(&self, workers: Workers) -> Result<Session> {
        self.passes.open(&self.input, workers)
    }
}

pub fn workbench(input: &Path, args: &Args) -> Result<Passed> {
    let theme = settings::theme(args.theme.as_deref())?;
    let (input, line) = SourceLine::split(input);
    let (mut project, cases) = read(input, &args.passes)?;
    let case = line.map_or(Ok(cases.start), |line| line.case_in(&project.input, &project.cases))?;
    ensure!(cases.contains(&case), "that line is in case {}, so leave out --case", case + 1);
    // Otherwise the workbench reads a log as it comes.
    if project.goes_on_from_log() || !args.with.is_empty() {
        project.read_log()?;
    }
    let engines = Engines::new()?;
    // A mistake on the command line is best fixed there. Nothing else may keep the file closed.
    let plan = match project.plan(&engines) {
        Err(error) if project.origin.is_none() && !error.is::<Missing>() => return Err(error),
        plan => plan,
    };
    // A log that is yet to be read may have any step.
    let is_read = project.recording.as_ref().is_none_or(|recording| recording.is_complete);
    if let (Some(step), Ok(plan), true) = (&args.step, &plan, is_read) {
        plan.state_meant_by(step)?;
    }
    ensure_terminal()?;
    let names_case = args.passes.case.is_some();
    let destination = Destination { step: args.step.clone(), line, names_case };
    let choice = PassChoice { float: args.float.clone(), ..args.passes.choice() };
    let limit = args.passes.limit()?;
    tui::run(
        Startup { project, choice, case, plan, engines, limit, theme },
        Opening::Input { destination, others: args.with.clone(), followed: args.follow.clone() },
    )?;
    Ok(true)
}

pub fn start_screen(theme: Option<&str>) -> Result<Passed> {
    let input = samples::open("first_steps.mlir").context("a sample is missing")??;
    lesson(
        Project::new(Arc::new(input), &PassChoice::default())?,
        PassChoice::default(),
        theme,
        Opening::StartScreen,
    )
}

/// Opens the workbench on a tour or a sample.
pub fn lesson(
    project: Project,
    choice: PassChoice,
    theme: Option<&str>,
    opening: Opening,
) -> Result<Passed> {
    ensure_terminal()?;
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

fn ensure_terminal() -> Result<()> {
    ensure!(
        std::io::stdout().is_terminal(),
        "the workbench needs a terminal; `passwalk --help` lists the commands that do not"
    );
    Ok(())
}

/// The project, and the indices of the cases that were asked for.
fn read(input: &Path, passes: &Passes) -> Result<(Project, Range<usize>)> {
    let project = Project::new(Arc::new(Input::read(input)?), &passes.choice())?;
    let cases = match passes.case {
        Some(number) => project.case_index(number).map(|case| case..case + 1)?,
        None => 0..project.cases.len(),
    };
    Ok((project, cases))
}
