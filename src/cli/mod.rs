//! The command line. Each headless command is one file here.

mod about;
mod args;
mod blockers;
mod compare;
mod diff;
mod diff_step;
mod diff_text;
mod diverge;
mod engines;
mod eval;
mod export;
mod find;
mod learn;
mod lists;
mod quant;
mod reached;
mod reduce;
mod report;
mod rewrites;
mod run;
mod session;
mod settings;
mod steps;
mod suggest;
mod why;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

use args::Command;
pub use args::{Args, Passes};

use crate::text::printable;

/// Whether the input parsed and every step succeeded.
type Passed = bool;

pub fn main() -> ExitCode {
    match dispatch(Args::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let style = report::severity_style(crate::engine::protocol::Severity::Error);
            let message = format!("{error:#}");
            let _ = writeln!(
                anstream::stderr(),
                "{style}error:{style:#} {}",
                printable(message.trim_end())
            );
            ExitCode::from(2)
        }
    }
}

fn dispatch(args: Args) -> Result<Passed> {
    settings::apply()?;
    match args.command {
        Some(Command::Run(args)) => run::run(&args),
        Some(Command::Steps(args)) => steps::steps(&args),
        Some(Command::Diff(args)) => diff::diff(&args),
        Some(Command::Why(args)) => why::why(&args),
        Some(Command::Find(args)) => find::find(&args),
        Some(Command::Rewrites(args)) => rewrites::rewrites(&args),
        Some(Command::Blockers(args)) => blockers::blockers(&args),
        Some(Command::Suggest(args)) => suggest::suggest(&args),
        Some(Command::Reduce(args)) => reduce::reduce(&args),
        Some(Command::Compare(args)) => compare::compare(&args),
        Some(Command::Diverge(args)) => diverge::diverge(&args),
        Some(Command::Quant(args)) => quant::quant(&args),
        Some(Command::Export(args)) => export::export(&args),
        Some(Command::Eval(args)) => eval::eval(&args),
        Some(Command::Engines(args)) => engines::engines(&args),
        Some(Command::Passes(args)) => lists::passes(&args),
        Some(Command::Recipes(args)) => lists::recipes(&args),
        Some(Command::Completions(args)) => about::completions(&args),
        Some(Command::ManPages(args)) => about::man_pages(&args),
        Some(Command::Learn(args)) => learn::learn(&args),
        None if args.input.is_none() && args.passes.choice().names_no_passes() => {
            learn::start_screen(args.theme.as_deref())
        }
        None => session::workbench(args.input.as_deref().context("give a file to open")?, &args),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
