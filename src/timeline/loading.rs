//! Tries an export in its real runtime before it is written.

use anyhow::Result;

use super::Walk;
use super::program::Runner;
use crate::engine::protocol::{Diagnostic, EntryPoint, Kernels, LitertJob, Parameter, Severity};
use crate::engine::{Failure, TENSORFLOW, messages};
use crate::export::Format;

/// Sizes to try for an unknown batch and for the other unknown sizes. A layer may need either.
const TRIAL_SIZES: [(u64, u64); 4] = [(1, 64), (1, 1), (1, 256), (12, 96)];

/// An error if the runtime refuses the file, and a warning if it could not be tried in full.
pub fn try_out(
    walk: &mut Walk,
    format: Format,
    file: &[u8],
    kernels: Kernels,
) -> Result<Option<Diagnostic>> {
    if format != Format::Tflite {
        return Ok(None);
    }
    let entry = walk.entry_point().ok();
    let signatures = entry.iter().flat_map(|entry| entry.other_signatures.iter().chain([entry]));
    let mut shapes = signatures
        .flat_map(|signature| &signature.inputs)
        .flat_map(|input| &input.tensor)
        .map(|tensor| &tensor.shape);
    let has_free_sizes = shapes
        .any(|shape| shape.as_ref().is_none_or(|shape| shape.iter().skip(1).any(Option::is_none)));

    let Some(reason) = refusal(walk, file, kernels)? else { return Ok(None) };
    let (severity, message) = if messages::needs_more_ops(&reason) {
        (Severity::Warning, "LiteRT read the file, but could not prepare it: its custom or TensorFlow ops need code that the application must add".into())
    } else if refusal(walk, file, kernels.other())?.is_none() {
        (
            Severity::Warning,
            format!(
                "the model loads only with {}, and not with {kernels}. {reason}",
                kernels.other()
            ),
        )
    } else if has_free_sizes {
        (
            Severity::Warning,
            format!(
                "the model could not be prepared with any sizes that were tried for its unknown ones; --input-shape gives real ones. {reason}"
            ),
        )
    } else {
        (
            Severity::Error,
            format!("the exported model would not load, so it was not written. {reason}"),
        )
    };
    Ok(Some(Diagnostic::new(severity, message)))
}

/// Why LiteRT does not prepare a model at any of the trial sizes.
fn refusal(walk: &Walk, file: &[u8], kernels: Kernels) -> Result<Option<String>> {
    let mut runner = Runner::with_litert(walk, &TENSORFLOW)?;
    let mut first = None;
    for (batch, size) in TRIAL_SIZES {
        let loaded = runner.perform(LitertJob::Load(file.to_vec().into(), kernels));
        match loaded.and_then(|_| runner.perform(LitertJob::Allocate { batch, size })) {
            Ok(_) => return Ok(None),
            Err(error) => match error.downcast::<Failure>()? {
                Failure::Refused(reason) => first = first.or(Some(reason)),
                died => return Err(died.into()),
            },
        }
    }
    Ok(first)
}

/// XLA's formats take their arguments by position, so the order of the model's names is told.
pub fn order(entry: &EntryPoint, format: Format) -> Option<Diagnostic> {
    let names = |all: &[Parameter]| {
        Vec::from_iter(all.iter().map(|parameter| parameter.name.as_str())).join(", ")
    };
    let is_by_position = matches!(
        format,
        Format::Stablehlo | Format::Hlo | Format::HloText | Format::LlvmIr | Format::Asm
    );
    let has_choice = entry.inputs.len() > 1 || entry.results.len() > 1;
    (is_by_position && has_choice && entry.is_order_arbitrary).then(|| {
        let (inputs, results) = (names(&entry.inputs), names(&entry.results));
        Diagnostic::new(
            Severity::Remark,
            format!("in this order, it takes ({inputs}) and returns ({results})"),
        )
    })
}
