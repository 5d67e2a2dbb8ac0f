//! The commands that measure a module's numbers.

use std::path::PathBuf;

use clap::Args as Group;

use super::Subject;
use crate::debug::diverge::Tolerance;

#[derive(Group)]
pub struct Quant {
    #[command(flatten)]
    pub subject: Subject,
    /// The step to look at; 0 is the input [default: the last good one]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// The float model to compare with, for an input that is quantized already
    #[arg(long, value_name = "MODEL", help_heading = "Data")]
    pub float: Option<PathBuf>,
    /// Print a row for each tensor, as CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
}

#[derive(Group)]
pub struct Diverge {
    #[command(flatten)]
    pub subject: Subject,
    /// An output may move by this, plus --rtol times its size
    #[arg(long, value_name = "X", default_value_t = Tolerance::default().absolute, value_parser = tolerance)]
    pub atol: f64,
    /// The part of the tolerance that grows with the output
    #[arg(long, value_name = "X", default_value_t = Tolerance::default().relative, value_parser = tolerance)]
    pub rtol: f64,
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|own| (0.0..f64::INFINITY).contains(own))
        .ok_or("expected a number, 0 or more")
}
