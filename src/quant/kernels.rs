//! Tells the error of LiteRT's kernels from that of quantization, by running the model on both sets.

use super::trials::Tallies;
use super::{Finding, Layer, Output};
use crate::engine::protocol::{Kernels, Tally};
use crate::numerics::Errors;

/// Kernels that only round differently stay within this many decibels of each other.
const GAP: f64 = 3.0;
/// Above this many decibels, no gap matters.
const PLENTY: f64 = 60.0;
/// The same for the share of integers that are equal.
const SHARE_GAP: f64 = 0.1;

/// What the kernels that were not chosen make of the model.
pub enum OtherKernels {
    Agree,
    /// They cannot run the model, for this reason.
    Refuse(String),
    Disagree(Tallies),
}

/// Whether two runs of one output are unlike in how far they are from the float model.
pub fn disagree(first: &Tally, second: &Tally) -> bool {
    let share = |tally: &Tally| tally.agreeing as f64 / tally.choices as f64;
    let integers_differ =
        first.errors.count == 0 && (share(first) - share(second)).abs() > SHARE_GAP;
    integers_differ || are_apart(&first.errors, &second.errors)
}

pub fn are_apart(first: &Errors, second: &Errors) -> bool {
    let [first, second] = [first, second].map(|errors| errors.merit().min(PLENTY));
    (first - second).abs() > GAP
}

/// Gives each layer and output where the two disagree its other figures, and returns the finding.
pub fn diagnose(
    chosen: Kernels,
    other: Tallies,
    layers: &mut [Layer],
    outputs: &mut [Output],
) -> Option<Finding> {
    for (layer, tallies) in layers.iter_mut().zip(other.layers) {
        let errors = tallies.alone.errors;
        layer.on_other_kernels = are_apart(&layer.alone.errors, &errors).then_some(errors);
    }
    for (output, tally) in outputs.iter_mut().zip(other.outputs) {
        output.on_other_kernels = disagree(&output.tally, &tally).then_some(tally);
    }
    let (output, other) =
        outputs.iter().find_map(|output| Some((output, output.on_other_kernels.as_ref()?)))?;
    let figure = |tally: &Tally| match output.is_integer {
        true => format!("{} of {} values", tally.agreeing, tally.choices),
        false => format!("{:.1} dB", tally.errors.merit()),
    };
    let mut text = format!(
        "LiteRT's kernels disagree: the output `{}` keeps {} with {chosen}, and {} with {}. \
         That gap is not quantization error; --kernels chooses between them.",
        output.name,
        figure(&output.tally),
        figure(other),
        chosen.other()
    );
    let first = layers.iter().find_map(|layer| Some((layer, layer.on_other_kernels?)));
    let Some((layer, errors)) = first else { return Some(output.finding(text)) };
    let (kept, other) = (layer.alone.errors.merit(), errors.merit());
    text += &format!(
        " They first part at this layer, which alone keeps {kept:.1} dB and {other:.1} dB."
    );
    Some(layer.finding(text))
}
