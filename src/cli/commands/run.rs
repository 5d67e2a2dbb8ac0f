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
    /// Print only this layer, op, @function or %value as it is at that step, with the regions around it
    #[arg(long, value_name = "TEXT")]
    pub follow: Option<String>,
}

pub fn run(args: &Args) -> Result<Passed> {
    let mut session = args.passes.open(&args.input, Workers::One)?;
    if args.follow.is_some() {
        session.only_case()?;
        session.follows_ops = true;
    }
    let mut passed = true;
    for case in session.cases.clone() {
        if case > session.cases.start {
            output::raw(b"// -----\n")?;
        }
        let (route, loaded) = session.load(case)?;
        let state = chosen_state(&route, args.step)?;
        output::diagnostics(&route, 0, &loaded);
        if !loaded.succeeded() {
            passed = false;
            continue;
        }
        let followed = args.follow.as_ref().map(|text| session.follow(&route, text)).transpose()?;
        match (go(&mut session, &route, state, args.until.as_ref())?, followed) {
            (None, _) => passed = false,
            (Some(_), None) => output::raw(&session.walk.print(session.project.print)?)?,
            (Some(state), Some(followed)) => output::raw(&session.excerpt(&followed, state)?)?,
        }
    }
    Ok(passed)
}

/// Runs the steps, and passes on what they print. Returns the state that was asked for, if it came to that.
fn go(
    session: &mut Session,
    route: &Route,
    last: usize,
    until: Option<&Pattern>,
) -> Result<Option<usize>> {
    let mut stepper = Stepper::new(route, 0..=last);
    while let Some(Visit { state, outcome }) = session.visit(&mut stepper)? {
        outcome.iter().try_for_each(|outcome| output::raw(&outcome.output.stdout))?;
        if stepper.failed().is_some() {
            return Ok(None);
        }
        if let Some(pattern) = until
            && pattern.count(&mut session.walk, session.project.style())? > 0
        {
            output::progress(&format!("{} is first at {}", pattern.text, route.label(state)));
            return Ok(Some(state));
        }
    }
    until.iter().for_each(|pattern| output::progress(&format!("{} is in no step", pattern.text)));
    Ok(until.is_none().then_some(last))
}
