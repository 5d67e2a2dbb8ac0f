//! `passwalk eval`

use std::path::PathBuf;

use anyhow::Result;

use crate::cli::{Passed, Passes, output};
use crate::eval::results;
use crate::files;
use crate::session::Workers;
use crate::session::eval::{EvalRequest, Evaluation};

#[derive(clap::Args)]
pub struct Args {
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

pub fn run(args: &Args) -> Result<Passed> {
    let mut session = args.passes.open(&args.input, Workers::One)?;
    let request = EvalRequest {
        step: args.step,
        calibration: args.calibration.clone(),
        has_random_samples: args.passes.random.is_some(),
        fixes_batch: args.passes.fixed_batch,
        lowers: !args.no_lower,
    };
    let Some(evaluation) = session.evaluate(&request)? else { return Ok(false) };
    let Evaluation { entry, outputs, read_files, .. } = &evaluation;
    let paths = files::finish_writing(|| {
        results::write(&args.output, &entry.results, outputs, read_files)
    })?;
    for ((path, result), tensor) in paths.iter().zip(&entry.results).zip(outputs) {
        output::progress(&format!(
            "wrote {}: {} is {}",
            path.display(),
            result.name,
            tensor.tensor_type()
        ));
    }
    session.check_kernels(evaluation);
    Ok(true)
}
