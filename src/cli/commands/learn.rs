//! `passwalk learn`

use std::path::PathBuf;

use anstyle::Style;
use anyhow::{Result, ensure};

use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::cli::{Passed, opening};
use crate::project::{PassChoice, Project};
use crate::session;
use crate::teach::tours;
use crate::tui::Opening;

#[derive(clap::Args)]
pub struct Args {
    /// A tour's name or number, or a recipe with notes
    pub tour: Option<String>,
    /// Print its notes, and fail if one names a step or an op that is not there
    #[arg(long, requires = "tour")]
    pub check: bool,
    /// The compiler to use, or the tool like mlir-opt that the tour was made with
    #[arg(long, value_name = "NAME_OR_PATH", requires = "tour")]
    pub engine: Option<String>,
    /// Load the passes and dialects that the tour needs from this library. May be repeated
    #[arg(long, value_name = "FILE.so", requires = "tour")]
    pub plugin: Vec<PathBuf>,
    /// As for the workbench
    #[arg(long, env = "PASSWALK_THEME")]
    pub theme: Option<String>,
}

pub fn run(args: &Args) -> Result<Passed> {
    let Some(name) = &args.tour else { return list() };
    let chosen = PassChoice {
        engine: args.engine.clone(),
        plugins: args.plugin.clone(),
        ..PassChoice::default()
    };
    let announce_build = || output::progress("compiling the sample plug-in, which is done once");
    let (project, choice) = tours::open_with(name, chosen, announce_build)?;
    ensure!(!project.recipe.notes.is_empty(), "{name} has no notes, so it is not a tour");
    if args.check {
        check(&project)
    } else {
        opening::lesson(project, choice, args.theme.as_deref(), Opening::Tour)
    }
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

/// Prints each note, and says what it names that is not there.
fn check(project: &Project) -> Result<Passed> {
    let (mut out, mut is_sound) = (Styled::new(std::io::stdout()), true);
    session::tours::check(project, |number, note, checked| {
        out.line(BOLD, &format!("{number}. {}", note.step))?;
        note.ask.iter().chain([&note.text]).try_for_each(|text| out.line(Style::new(), text))?;
        if let Err(error) = checked {
            is_sound = false;
            output::progress(&format!("error: note {number}: {error:#}"));
        }
        Ok(())
    })?;
    Ok(is_sound)
}
