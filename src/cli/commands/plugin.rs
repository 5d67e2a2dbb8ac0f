//! `passwalk plugin`

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::{Passed, output};
use crate::engine::EngineSpec;
use crate::engine::plugin::toolchain::BuildFlags;
use crate::files;
use crate::teach::sample_plugin;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    pub command: PluginCommand,
    /// The engine that is to load it: mlir or tensorflow
    #[arg(long, value_name = "NAME", default_value = "mlir", global = true)]
    pub engine: String,
}

#[derive(clap::Subcommand)]
pub enum PluginCommand {
    /// Print the flags with which a C++ compiler builds a plug-in
    Flags {
        /// Only those for compiling
        #[arg(long, conflicts_with = "link")]
        compile: bool,
        /// Only those for linking
        #[arg(long)]
        link: bool,
    },
    /// Write a small plug-in to start from, with an input and a Makefile
    New {
        /// It is made if it is not there
        folder: PathBuf,
    },
}

pub fn run(args: &Args) -> Result<Passed> {
    let engine = EngineSpec::named(&args.engine)?;
    match &args.command {
        PluginCommand::Flags { compile, link } => {
            let flags = BuildFlags::of(engine)?;
            let words = match (compile, link) {
                (true, _) => flags.compile,
                (_, true) => flags.link,
                _ => [flags.compile, flags.link].concat(),
            };
            output::raw(format!("{}\n", BuildFlags::for_shell(&words)).as_bytes())?;
        }
        PluginCommand::New { folder } => {
            files::finish_writing(|| sample_plugin::write_into(folder, engine))?;
            output::progress(&format!(
                "wrote fuse.cpp, products.mlir and a Makefile in {}. Run this there:",
                folder.display()
            ));
            output::progress(
                "  make && passwalk products.mlir --plugin fuse.so -p fuse-multiply-add",
            );
        }
    }
    Ok(true)
}
