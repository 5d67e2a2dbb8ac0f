//! `passwalk man-pages`

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::cli::{self, Passed};

#[derive(clap::Args)]
pub struct Args {
    /// Such as ~/.local/share/man/man1
    pub folder: PathBuf,
}

pub fn run(args: &Args) -> Result<Passed> {
    // The pages are for any machine, so they do not say which engines this one has.
    let command = cli::Args::command().long_version(None);
    std::fs::create_dir_all(&args.folder)
        .and_then(|()| clap_mangen::generate_to(command, &args.folder))
        .with_context(|| format!("cannot write into {}", args.folder.display()))?;
    Ok(true)
}
