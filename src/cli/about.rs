//! What passwalk says of itself: its version, shell completions and man pages.

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Args, Passed, args, report};
use crate::engine::ENGINES;

pub fn version() -> String {
    let engines = ENGINES.map(|engine| {
        let state = if engine.is_installed() { "" } else { " (not installed)" };
        format!("\n{}: {}{state}", engine.name, engine.version())
    });
    format!("{}{}", env!("CARGO_PKG_VERSION"), engines.concat())
}

pub fn completions(args: &args::Completions) -> Result<Passed> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Args::command(), "passwalk", &mut script);
    report::raw_output(&script)?;
    Ok(true)
}

pub fn man_pages(args: &args::ManPages) -> Result<Passed> {
    // The pages are for any machine, so they do not say which engines this one has.
    let command = Args::command().long_version(None);
    std::fs::create_dir_all(&args.folder)
        .and_then(|()| clap_mangen::generate_to(command, &args.folder))
        .with_context(|| format!("cannot write into {}", args.folder.display()))?;
    Ok(true)
}
