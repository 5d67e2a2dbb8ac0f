//! The command line. It reads arguments and prints what a `Session` answers.

mod args;
mod commands;
mod diff_text;
mod opening;
mod output;
mod settings;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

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
            let style = output::severity_style(crate::engine::protocol::Severity::Error);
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
    match &args.command {
        Some(command) => command.run(),
        None if args.input.is_none() && args.passes.choice().names_no_passes() => {
            opening::start_screen(args.theme.as_deref())
        }
        None => opening::workbench(args.input.as_deref().context("give a file to open")?, &args),
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
