//! The grammar of the command line.

mod debugging;
mod listing;
mod numbers;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args as Group, Parser, Subcommand};

pub use debugging::{Blockers, Compare, Find, Reduce, Rewrites, Subject, Suggest, Why};
pub use listing::{Completions, EngineCommand, EngineList, Learn, ManPages, PassList, RecipeList};
pub use numbers::{Diverge, Quant};

use crate::config::Config;
use crate::debug::search::Pattern;
use crate::engine::protocol::{ImportChoice, Kernels, ViewStyle};
use crate::eval::SampleChoice;
use crate::export::Format;
use crate::numerics::Shape;
use crate::project::PassChoice;

/// Step MLIR through real compiler passes, with diffs and diagnostics side by side
#[derive(Parser)]
#[command(
    name = "passwalk",
    version,
    long_version = super::about::version(),
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true
)]
#[command(disable_help_subcommand = true)]
#[command(
    after_help = "Exit codes: 0 done; 1 the input does not parse, or a step failed; 2 wrong usage or an unreadable file"
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// MLIR text or bytecode, a model, a log or a folder of dumps, to open in the workbench; or - for standard input [default: the tours and the samples]
    pub input: Option<PathBuf>,
    #[command(flatten)]
    pub passes: Passes,
    /// Open beside a second run, as for `compare`
    #[arg(long, value_name = "OTHER", allow_hyphen_values = true)]
    pub with: Vec<String>,
    /// The float model to compare with, for an input that is quantized already
    #[arg(long, value_name = "MODEL", help_heading = "Data")]
    pub float: Option<PathBuf>,
    /// dark, light, colour-blind, one of your own themes, or a .tmTheme file [default: dark, or as in config.toml]
    #[arg(long, env = "PASSWALK_THEME")]
    pub theme: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print the IR after a step, as the engine's own tool would
    Run(Run),
    /// Print the timeline, a line for each step
    Steps(Steps),
    /// Print what each step changed, or the difference between two files
    Diff(Diff),
    /// Tell where an op came from, what changed it and what it became
    Why(Why),
    /// Count an op, a dialect, a type, a symbol or a regular expression at each step
    Find(Find),
    /// List the patterns that a step applied, each with its diff
    Rewrites(Rewrites),
    /// List the ops that a target cannot take
    Blockers(Blockers),
    /// Try every pass, and name those that remove an op, mend a step or change the IR
    Suggest(Suggest),
    /// Shrink the module and the pipeline while they fail in the same way
    Reduce(Reduce),
    /// Find the first step at which two runs differ
    Compare(Compare),
    /// Find the first step that changes the outputs
    Diverge(Diverge),
    /// Show the quantized tensors, and the error of each weight and layer
    Quant(Quant),
    /// Write a step to a file, or compile it for a CPU or a TPU
    Export(Export),
    /// Run a step on NumPy arrays
    Eval(Eval),
    /// List the tours, or take one
    Learn(Learn),
    /// List the engines, or install one
    Engines(EngineList),
    /// List an engine's passes, or describe one
    Passes(PassList),
    /// List the recipes, or print one
    Recipes(RecipeList),
    /// Print a script that completes passwalk's commands in a shell
    Completions(Completions),
    /// Write the man pages into a folder
    ManPages(ManPages),
}

#[derive(Group)]
pub struct Passes {
    /// A textual pipeline, such as 'cse,func.func(canonicalize)' [default: the input's own]
    #[arg(short, long, visible_alias = "pass-pipeline", allow_hyphen_values = true)]
    pub pipeline: Vec<String>,
    /// A built-in recipe, one of your own, or a TOML file
    #[arg(long, value_name = "NAME_OR_FILE")]
    pub recipe: Option<String>,
    /// mlir, tensorflow, iree, text, a tool like mlir-opt, or a name in config.toml [default: by the input's dialects]
    #[arg(long, value_name = "NAME_OR_PATH")]
    pub engine: Option<String>,
    /// Give such a tool the passes that the input names
    #[arg(long)]
    pub trust_input: bool,
    /// The step of a log from which the passes go on [default: its last good one]
    #[arg(long, value_name = "N", help_heading = "Logs")]
    pub from: Option<usize>,
    /// Open the crash reproducer that a log holds, and not its dumps
    #[arg(long, help_heading = "Logs")]
    pub reproducer: bool,
    /// A signature of a SavedModel or a .tflite, or '*' for all [default: serving_default, and all for TFLite]
    #[arg(long, value_name = "NAME", help_heading = "Models")]
    pub signature: Option<String>,
    /// The nodes of a GraphDef to feed [default: its placeholders]
    #[arg(long, value_name = "NODES", value_delimiter = ',', help_heading = "Models")]
    pub inputs: Vec<String>,
    /// The nodes of a GraphDef to compute [default: its unused results]
    #[arg(long, value_name = "NODES", value_delimiter = ',', help_heading = "Models")]
    pub outputs: Vec<String>,
    /// The shape of an input, such as 8x49x10 or image=1,224,224,3
    #[arg(long, value_name = "[NAME=]SHAPE", value_parser = shape, help_heading = "Models")]
    pub input_shape: Vec<(Option<String>, Shape)>,
    /// Take 1 for a batch size that is not known
    #[arg(long, help_heading = "Models")]
    pub fixed_batch: bool,
    /// A switch of the TFLite converter, such as select-tf-ops or lower-tensor-list-ops=false
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Models")]
    pub converter_option: Vec<String>,
    /// Leave in float each layer whose name holds this text. May be repeated
    #[arg(long, value_name = "TEXT", help_heading = "Models")]
    pub keep_float: Vec<String>,
    /// Data to run the model on: .npy or .npz files, or folders of them. X.npz:ARRAY takes one array
    #[arg(long = "input", value_name = "[NAME=]X.npy", num_args = 1.., help_heading = "Data")]
    pub samples: Vec<PathBuf>,
    /// Run the model on this many random samples instead
    #[arg(long, value_name = "N", conflicts_with = "samples", help_heading = "Data")]
    pub random: Option<NonZeroUsize>,
    /// What LiteRT runs a TFLite model with:
    #[arg(long, value_enum, default_value_t, help_heading = "Data")]
    pub kernels: Kernels,
    /// One case of a file that is divided by `// -----`, counting from 1
    #[arg(long, value_name = "N")]
    pub case: Option<usize>,
    /// Accept ops of dialects that the engine does not know, in generic form
    #[arg(long)]
    pub allow_unregistered_dialect: bool,
    /// Stop a step that takes longer than this; 0 for no limit [default: 300, or as in config.toml]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Flags of mlir-opt, such as --cse or --mlir-print-op-generic
    #[arg(last = true, value_name = "FLAGS")]
    pub flags: Vec<String>,
}

#[derive(Group)]
pub struct Run {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[command(flatten)]
    pub passes: Passes,
    /// The step to stop after; 0 is the input [default: the last]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Stop at the first step that has this, spelled as for `find`
    #[arg(long, value_name = "PATTERN", value_parser = debugging::pattern)]
    pub until: Option<Pattern>,
}

#[derive(Group)]
pub struct Steps {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[command(flatten)]
    pub passes: Passes,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Group)]
pub struct Diff {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    /// A second file of IR text, to compare with the first without an engine
    #[arg(conflicts_with_all = ["pipeline", "recipe", "engine", "case", "flags", "step", "generic", "locations"])]
    pub after: Option<PathBuf>,
    #[command(flatten)]
    pub passes: Passes,
    /// Only this step
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Unchanged lines to show around each change
    #[arg(short = 'U', long, value_name = "LINES", default_value_t = crate::present::listing::CONTEXT)]
    pub context: usize,
    /// Compare the generic form
    #[arg(long)]
    pub generic: bool,
    /// Compare locations too
    #[arg(long)]
    pub locations: bool,
    /// Print the numbers of ops as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Group)]
pub struct Export {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[command(flatten)]
    pub passes: Passes,
    /// What to write:
    #[arg(long, value_name = "FORMAT")]
    pub to: Format,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The step to export; 0 is the input [default: the last]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Do not add the lowering that is still missing
    #[arg(long)]
    pub no_lower: bool,
    /// Where the C header goes [default: FILE with the ending .h]
    #[arg(long, value_name = "FILE")]
    pub header: Option<PathBuf>,
    /// The target triple, such as aarch64-linux-gnu [default: this machine's]
    #[arg(long, visible_alias = "triple", value_name = "TRIPLE")]
    pub target: Option<String>,
    /// The CPU, such as cortex-a72 or native [default: the triple's baseline]
    #[arg(long, value_name = "NAME")]
    pub cpu: Option<String>,
    /// The oldest StableHLO that must read the artifact, such as 1.8.0 [default: XLA's own choice]
    #[arg(long, value_name = "VERSION")]
    pub target_version: Option<String>,
    /// LLVM's optimization level [default: 2, and 0 for llvm-ir]
    #[arg(short = 'O', long, value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    pub opt_level: Option<u8>,
}

#[derive(Group)]
pub struct Eval {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[command(flatten)]
    pub passes: Passes,
    /// Data to calibrate on, where --input is what to run [default: those]
    #[arg(long, value_name = "X.npy", num_args = 1.., conflicts_with = "random", help_heading = "Data")]
    pub calibration: Vec<PathBuf>,
    /// A .npz file for the results by name, or a .npy file; several then go to Y.0.npy, Y.1.npy and so on
    #[arg(short, long, value_name = "Y.npz")]
    pub output: PathBuf,
    /// The step to run; 0 is the input [default: the last]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Do not add the lowering that is still missing
    #[arg(long)]
    pub no_lower: bool,
}

impl Passes {
    pub fn choice(&self) -> PassChoice {
        let mut flags = self.flags.clone();
        flags
            .extend(self.allow_unregistered_dialect.then(|| "--allow-unregistered-dialect".into()));
        let import = ImportChoice {
            signature: self.signature.clone(),
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            shapes: self.input_shape.clone(),
            fixes_batch: self.fixed_batch,
        };
        PassChoice {
            pipelines: self.pipeline.clone(),
            recipe: self.recipe.clone(),
            flags,
            converter_options: self.converter_option.clone(),
            engine: self.engine.clone(),
            import,
            samples: SampleChoice {
                paths: self.samples.clone(),
                random: self.random.map(Into::into),
            },
            kernels: self.kernels,
            keep_float: self.keep_float.clone(),
            float: None,
            from: self.from,
            trusts_input: self.trust_input,
            takes_reproducer: self.reproducer,
        }
    }

    pub fn limit(&self) -> anyhow::Result<Option<Duration>> {
        Ok(Config::get()?.timeout(self.timeout))
    }
}

impl Diff {
    pub fn style(&self) -> ViewStyle {
        ViewStyle { generic: self.generic, locations: self.locations }
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or_else(|| "expected a number of seconds".into())
}

fn shape(text: &str) -> Result<(Option<String>, Shape), String> {
    let (name, sizes) =
        text.rsplit_once('=').map_or((None, text), |(name, sizes)| (Some(name.into()), sizes));
    let sizes = sizes
        .trim_matches(['[', ']', '(', ')'])
        .split(['x', ','])
        .map(str::trim)
        .filter(|size| !size.is_empty());
    let size = |size: &str| match size {
        "?" | "-1" | "None" => Ok(None),
        _ => size.parse().map(Some).map_err(|_| format!("'{size}' is not a size")),
    };
    Ok((name, sizes.map(size).collect::<Result<_, _>>()?))
}
