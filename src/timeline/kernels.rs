//! Tells when LiteRT's two sets of kernels give different answers for one model.

use super::Walk;
use super::program::Runner;
use crate::engine::protocol::{Parameter, Program, Sample, request};
use crate::numerics::{Errors, Tensor};

/// Above these, in decibels, the two differ only in how they round.
const FLOAT_AGREEMENT: f64 = 60.0;
const QUANTIZED_AGREEMENT: f64 = 20.0;

/// Runs the program on its other kernels, and says how those differ from `results`.
pub fn disagreement(
    walk: &mut Walk,
    program: &Program,
    inputs: Sample,
    results: &[Tensor],
    names: &[Parameter],
) -> Option<String> {
    let other = program.with_other_kernels()?;
    let (ours, theirs) = (program.kernels, other.kernels);
    let is_quantized = walk.inventory().ok()?.may_be_quantized();
    let mut runner = Runner::start(walk, &[other.into()]).ok()?;
    // A model that only one of them can run has only one answer.
    let others: Vec<Tensor> = runner.ask(request::Call(inputs)).ok()?;
    let agreement = |at: usize| {
        let [first, second] =
            [&results[at], &others[at]].map(|stored| program.results[at].decode(stored.clone()));
        let mut errors = Errors::default();
        let pairs = first.values().zip(second.values());
        pairs
            .filter(|(a, b)| a.to_bits() != b.to_bits() || a.is_finite())
            .for_each(|(a, b)| errors.add_pair(a, b));
        if first.shape == second.shape { errors.merit() } else { f64::NEG_INFINITY }
    };
    let least = if is_quantized { QUANTIZED_AGREEMENT } else { FLOAT_AGREEMENT };
    let (at, decibels) =
        (0..results.len()).map(|at| (at, agreement(at))).find(|pair| pair.1 < least)?;
    let gap =
        if decibels.is_finite() { format!(" ({decibels:.1} dB apart)") } else { String::new() };
    Some(format!(
        "{ours} gave this, and {theirs} would give other values for {}{gap}. That comes from LiteRT's kernels, and not from the model; --kernels chooses between them",
        names[at].name
    ))
}
