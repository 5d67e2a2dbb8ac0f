//! Changes to a pipeline that change how it quantizes.

use anyhow::{Context, Result, bail};

use crate::engine::Engines;
use crate::engine::protocol::{KeptLayers, PassCall};
use crate::ir::layer_names::LayerNames;
use crate::passes::syntax;
use crate::pipeline::{self, Plan, QUANTIZE_16X8, Step};

/// A pass, its option for per-channel weights, and that option's value when they are switched off.
const PER_CHANNEL: [(&str, &str, bool); 5] = [
    (QUANTIZE_16X8, "disable-per-channel", true),
    ("tfl-prepare-quantize", "disable-per-channel", true),
    ("tfl-prepare-quantize-dynamic-range", "enable-dynamic-range-per-channel-quantization", false),
    ("tf-stablehlo-quantize-composite-functions", "enable-per-channel-quantized-weight", false),
    ("quant-quantize-composite-functions", "enable-per-channel-quantization", false),
];

/// The pipeline after an edit, and what the edit does.
pub struct Edit {
    pub plan: Plan,
    pub effect: String,
}

/// The layers that the pipeline keeps in float.
pub fn kept_in_float(steps: &[Step]) -> KeptLayers {
    Plan::kept_in_float(steps)
}

/// Keeps a layer in float, or lets it be quantized again. `layer` is the name that it is shown by.
pub fn toggle_float(plan: &Plan, layer: &str, names: &LayerNames) -> Result<Edit> {
    let mut kept = kept_in_float(&plan.steps);
    if let Some(part) = kept.containing.iter().find(|&part| names.contains(part)) {
        bail!(
            "{layer} stays in float with every layer that has '{part}' in its name; edit the options of keep-float to change that"
        );
    }
    let was_kept = kept.named.extract_if(.., |name| names.is(name)).count() > 0;
    kept.named.extend((!was_kept).then(|| layer.to_owned()));
    let effect = if was_kept { "is quantized again" } else { "stays in float" };
    Ok(Edit { plan: plan.keeping_in_float(&kept)?, effect: format!("{layer} {effect}") })
}

/// `is_on` is whether the weights have a scale for each channel now.
pub fn toggle_per_channel(engines: &Engines, plan: &Plan, is_on: bool) -> Result<Edit> {
    let steps = &plan.steps;
    let found = PER_CHANNEL.iter().find_map(|row| Some((find(steps, row.0)?, row.1, row.2)));
    let ((state, mut call), option, off) =
        found.context("no pass of this pipeline chooses per-channel scales")?;
    syntax::set_option(&mut call, option, Some((off == is_on).to_string()));
    let (mut plan, old) = (plan.clone(), &steps[state - 1]);
    let new = engines.with_blank(old.action.engine(), |worker| pipeline::expand(worker, &call))?;
    plan.steps.splice(
        state - 1..state,
        new.into_iter().map(|step| Step { action: step.action, ..old.clone() }),
    );
    let effect = if is_on {
        "weights get one scale for each tensor"
    } else {
        "weights get a scale for each channel"
    };
    Ok(Edit { plan, effect: effect.into() })
}

fn find(steps: &[Step], pass: &str) -> Option<(usize, PassCall)> {
    let enabled = steps.iter().zip(1..).filter(|(step, _)| step.is_enabled);
    enabled
        .filter_map(|(step, state)| Some((state, step.call()?)))
        .find(|(_, call)| call.name == pass)
}
