//! The commands that lead from a failure to its cause.

use std::path::PathBuf;

use clap::Args as Group;

use super::Passes;
use crate::debug::{blockers, search};
use crate::export::Format;
use crate::project::second_run;

/// What each of them asks about.
#[derive(Group)]
pub struct Subject {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[command(flatten)]
    pub passes: Passes,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Group)]
pub struct Why {
    #[command(flatten)]
    pub subject: Subject,
    /// The op's name, with or without its dialect [default: the op of the error]
    #[arg(long, value_name = "NAME")]
    pub op: Option<String>,
    /// The step that has the op; 0 is the input [default: the last good one]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
}

#[derive(Group)]
pub struct Find {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[arg(help = search::SYNTAX, value_parser = pattern)]
    pub pattern: search::Pattern,
    #[command(flatten)]
    pub passes: Passes,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Stop at the first step that has it
    #[arg(long)]
    pub first: bool,
}

#[derive(Group)]
pub struct Blockers {
    #[command(flatten)]
    pub subject: Subject,
    /// cpu, tpu, tflite, or a format of export [default: by the module and the passes]
    #[arg(long, value_name = "TARGET", value_parser = blockers::target)]
    pub to: Option<Format>,
    /// The step to look at; 0 is the input [default: the last good one]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Try the engine's passes, and name those that remove each op
    #[arg(long)]
    pub suggest: bool,
}

#[derive(Group)]
pub struct Suggest {
    #[command(flatten)]
    pub subject: Subject,
    /// Passes that remove ops of this name [default: that mend the failed step, or else change the IR]
    #[arg(long, value_name = "NAME")]
    pub op: Option<String>,
    /// The step after which to try them; 0 is the input [default: the last good one]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Rank them for cpu, tpu or tflite [default: by the module and the passes]
    #[arg(long, value_name = "TARGET", value_parser = blockers::target)]
    pub to: Option<Format>,
    /// Print what each would change
    #[arg(long)]
    pub diff: bool,
}

#[derive(Group)]
pub struct Rewrites {
    #[command(flatten)]
    pub subject: Subject,
    /// The step to open [default: the one that fails, or else the last]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// List the patterns that did not match too
    #[arg(long)]
    pub attempts: bool,
    /// Make each rewrite's diff, or not [default: unless the module is large]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub diff: Option<bool>,
    /// Compare the generic form
    #[arg(long)]
    pub generic: bool,
}

#[derive(Group)]
pub struct Reduce {
    #[command(flatten)]
    pub subject: Subject,
    /// The reproducer to write. The text for a bug report goes beside it, with the ending .txt
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
}

#[derive(Group)]
pub struct Compare {
    #[command(flatten)]
    pub subject: Subject,
    #[arg(long, required = true, value_name = "OTHER", allow_hyphen_values = true, help = second_run::SYNTAX)]
    pub with: Vec<String>,
    /// Print the diff at this step of the first run [default: where they first differ]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Compare the generic form
    #[arg(long)]
    pub generic: bool,
    /// Compare locations too
    #[arg(long)]
    pub locations: bool,
}

pub fn pattern(text: &str) -> Result<search::Pattern, String> {
    search::Pattern::parse(text).map_err(|error| format!("{error:#}"))
}
