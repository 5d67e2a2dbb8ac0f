//! The commands that take no input.

use std::path::PathBuf;

use clap::{Args as Group, Subcommand};

#[derive(Group)]
pub struct Learn {
    /// A tour's name or number, or a recipe with notes
    pub tour: Option<String>,
    /// Print its notes, and fail if one names a step or an op that is not there
    #[arg(long, requires = "tour")]
    pub check: bool,
    /// As for the workbench
    #[arg(long, env = "PASSWALK_THEME")]
    pub theme: Option<String>,
}

#[derive(Group)]
pub struct EngineList {
    #[command(subcommand)]
    pub command: Option<EngineCommand>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum EngineCommand {
    /// Fetch an engine's pinned wheels from the index that pip is set to use
    Install {
        /// tensorflow or iree
        name: String,
        /// A wheel on disk to use instead of fetching it
        #[arg(long, value_name = "FILE")]
        wheel: Vec<PathBuf>,
    },
}

#[derive(Group)]
pub struct PassList {
    /// A pass to describe, or words to look for in names and descriptions
    pub query: Vec<String>,
    /// The compiler to use, or a tool like mlir-opt [default: mlir]
    #[arg(long, value_name = "NAME_OR_PATH")]
    pub engine: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Group)]
pub struct RecipeList {
    /// A recipe to print as TOML
    #[arg(conflicts_with = "json")]
    pub name: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Group)]
pub struct Completions {
    /// One of:
    pub shell: clap_complete::Shell,
}

#[derive(Group)]
pub struct ManPages {
    /// Such as ~/.local/share/man/man1
    pub folder: PathBuf,
}
