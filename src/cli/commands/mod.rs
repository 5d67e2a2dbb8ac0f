//! The headless commands. Each is one file with an `Args` and a `run`, and one row of the table below.

mod blockers;
mod check;
mod compare;
mod completions;
mod diff;
mod diverge;
mod engines;
mod eval;
mod export;
mod find;
mod learn;
mod man_pages;
mod passes;
mod plugin;
mod quant;
mod recipes;
mod reduce;
mod rewrites;
mod run;
mod steps;
mod suggest;
mod update_test;
mod why;

use anyhow::Result;

use super::Passed;

macro_rules! commands {
    ($($(#[$help:meta])* $name:ident => $file:ident,)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command {
            $($(#[$help])* $name($file::Args),)*
        }

        impl Command {
            pub(super) fn run(&self) -> Result<Passed> {
                match self {
                    $(Self::$name(args) => $file::run(args),)*
                }
            }
        }
    };
}

// `--help` lists them in this order.
commands! {
    /// Print the IR after a step, as the engine's own tool would
    Run => run,
    /// Print the timeline, a line for each step
    Steps => steps,
    /// Print what each step changed, or the difference between two files
    Diff => diff,
    /// Tell where an op came from, what changed it and what it became
    Why => why,
    /// Count an op, a dialect, a type, a symbol or a regular expression at each step
    Find => find,
    /// List the patterns that a step applied, each with its diff
    Rewrites => rewrites,
    /// List the ops that a target cannot take
    Blockers => blockers,
    /// Try every pass, and name those that remove an op, mend a step or change the IR
    Suggest => suggest,
    /// Shrink the module and the pipeline while they fail in the same way
    Reduce => reduce,
    /// Find the first step at which two runs differ
    Compare => compare,
    /// Find the first step that changes the outputs
    Diverge => diverge,
    /// Show the quantized tensors, and the error of each weight and layer
    Quant => quant,
    /// Give lit's verdict on each case of a test, or of the tests in a folder
    Check => check,
    /// Write a step to a file, or compile it for a CPU or a TPU
    Export => export,
    /// Run a step on NumPy arrays
    Eval => eval,
    /// List the tours, or take one
    Learn => learn,
    /// List the engines, or install one
    Engines => engines,
    /// List an engine's passes, or describe one
    Passes => passes,
    /// Start a plug-in with passes of your own, or print the flags that build one
    Plugin => plugin,
    /// List the recipes, or print one
    Recipes => recipes,
    /// Print a script that completes passwalk's commands in a shell
    Completions => completions,
    /// Write the man pages into a folder
    ManPages => man_pages,
}
