//! The arguments of the workbench, and those that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;

use super::commands::Command;
use crate::config::Config;
use crate::debug::search::Pattern;
use crate::engine::ENGINES;
use crate::engine::plugin::take_load_flags;
use crate::engine::protocol::{ImportChoice, Kernels};
use crate::eval::SampleChoice;
use crate::numerics::Shape;
use crate::project::PassChoice;

/// Step MLIR through real compiler passes, with diffs and diagnostics side by side
#[derive(Parser)]
#[command(
    name = "passwalk",
    version,
    long_version = long_version(),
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
    /// MLIR text or bytecode, a model, a log or a folder of dumps, to open in the workbench; or - for standard input. FILE:LINE opens on the op from that line [default: recent files, the tours and the samples]
    pub input: Option<PathBuf>,
    #[command(flatten)]
    pub passes: Passes,
    /// Open on this step: a number, a pass's name, or as in cse#2 a later step of that name [default: where you left off]
    #[arg(long, value_name = "N_OR_NAME", requires = "input")]
    pub step: Option<String>,
    /// Open beside a second run, as for `compare`
    #[arg(long, value_name = "OTHER", allow_hyphen_values = true)]
    pub with: Vec<String>,
    /// Show only this layer, op, @function or %value, with all that it came from and becomes
    #[arg(long, value_name = "TEXT", conflicts_with = "with")]
    pub follow: Option<String>,
    /// The float model to compare with, for an input that is quantized already
    #[arg(long, value_name = "MODEL", help_heading = "Data")]
    pub float: Option<PathBuf>,
    /// dark, light, colour-blind, one of your own themes, or a .tmTheme file [default: dark, or as in config.toml]
    #[arg(long, env = "PASSWALK_THEME")]
    pub theme: Option<String>,
}

#[derive(clap::Args)]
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
    /// Load passes and dialects from this library into the mlir or the tensorflow engine. May be repeated
    #[arg(long, value_name = "FILE.so")]
    pub plugin: Vec<PathBuf>,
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

/// What a command that answers a question asks it about.
#[derive(clap::Args)]
pub struct Subject {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[command(flatten)]
    pub passes: Passes,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

impl Passes {
    pub fn choice(&self) -> PassChoice {
        let mut flags = self.flags.clone();
        let loaded = take_load_flags(&mut flags).into_iter().map(PathBuf::from);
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
            plugins: self.plugin.iter().cloned().chain(loaded).collect(),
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

pub fn pattern(text: &str) -> Result<Pattern, String> {
    Pattern::parse(text).map_err(|error| format!("{error:#}"))
}

fn long_version() -> String {
    let engines = ENGINES.map(|engine| {
        let state = if engine.is_installed() { "" } else { " (not installed)" };
        format!("\n{}: {}{state}", engine.name, engine.version())
    });
    format!("{}{}", env!("CARGO_PKG_VERSION"), engines.concat())
}

pub fn seconds(text: &str) -> Result<Duration, String> {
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
