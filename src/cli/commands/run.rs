//! `passwalk run`

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::args::pattern;
use crate::cli::{Passed, Passes, output};
use crate::debug::search::Pattern;
use crate::session::{Session, Workers, chosen_state};
use crate::timeline::Route;
use crate::timeline::stepper::{Stepper, Visit};

#[derive(clap::Args)]
pub struct Args {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[command(flatten)]
    pub passes: Passes,
    /// The step to stop after; 0 is the input [default: the last]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Stop at the first step that has this, spelled as for `find`
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    pub until: Option<Pattern>,
}

pub fn run(args: &Args) -> Result<Passed> {
    let mut session = args.passes.open(&args.input, Workers::One)?;
    let mut passed = true;
    for case in session.cases.clone() {
        if case > session.cases.start {
            output::raw(b"// -----\n")?;
        }
        let (route, loaded) = session.load(case)?;
        let state = chosen_state(&route, args.step)?;
        output::diagnostics(&route, 0, &loaded);
        if loaded.succeeded() && go(&mut session, &route, state, args.until.as_ref())? {
            output::raw(&session.walk.print(session.project.print)?)?;
        } else {
            passed = false;
        }
    }
    Ok(passed)
}

/// Runs the steps, and passes on what they print. Returns whether it came to the state that was asked for.
fn go(session: &mut Session, route: &Route, last: usize, until: Option<&Pattern>) -> Result<bool> {
    let mut stepper = Stepper::new(route, 0..=last);
    while let Some(Visit { state, outcome }) = session.visit(&mut stepper)? {
        outcome.iter().try_for_each(|outcome| output::raw(&outcome.output.stdout))?;
        if stepper.failed().is_some() {
            return Ok(false);
        }
        if let Some(pattern) = until
            && pattern.count(&mut session.walk, session.project.style())? > 0
        {
            output::progress(&format!("{} is first at {}", pattern.text, route.label(state)));
            return Ok(true);
        }
    }
    until.iter().for_each(|pattern| output::progress(&format!("{} is in no step", pattern.text)));
    Ok(until.is_none())
}
