//! `passwalk completions`

use anyhow::Result;
use clap::CommandFactory;

use crate::cli::{self, Passed, output};

#[derive(clap::Args)]
pub struct Args {
    /// One of:
    pub shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<Passed> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli::Args::command(), "passwalk", &mut script);
    output::raw(&script)?;
    Ok(true)
}
