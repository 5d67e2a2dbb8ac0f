//! What a layer's figures mean. Each sentence rests on something that was measured.

use super::tables::steps;
use super::{Sheet, decibels, sentence};
use crate::numerics::POOR;
use crate::quant::{Layer, figure_range};
use crate::text::{figure, plural};

impl Sheet<'_> {
    pub(super) fn meaning(&self, layer: &Layer) -> String {
        let collapse = layer.collapse.as_ref().map(|collapse| sentence(&collapse.text()));
        let kernels = self.activations.and_then(|activations| activations.kernels);
        if let Some((other, chosen)) = layer.on_other_kernels.zip(kernels) {
            return format!(
                "Alone it keeps {} dB with {chosen}, and {} dB with {}. That gap is the kernels' doing, and not quantization error.",
                decibels(&layer.alone.errors),
                decibels(&other),
                chosen.other()
            );
        }
        if let Some(blame) = &layer.blame {
            return sentence(&blame.text);
        }
        if let Some(maker) = layer.blamed_on {
            return format!(
                "It suffers from what it gets from {}, whose row says more. {}",
                self.layer(maker).name,
                figures(layer)
            );
        }
        match collapse {
            Some(collapse) if layer.has_serious_collapse() => collapse,
            Some(collapse) => format!("{} {collapse}", figures(layer)),
            None => figures(layer),
        }
    }
}

fn figures(layer: &Layer) -> String {
    let (tally, alone, accumulated) = (&layer.alone, &layer.alone.errors, &layer.accumulated);
    let (kept, so_far) = (decibels(alone), decibels(accumulated));
    let not_finite = accumulated.not_finite.max(alone.not_finite);
    match layer.in_steps(alone) {
        _ if not_finite > 0 && accumulated.not_finite == 0 => format!(
            "On the rounded inputs that it gets, its float twin gives NaN or infinity {}.",
            plural(not_finite as usize, "time")
        ),
        _ if not_finite > 0 => format!(
            "In {}, it or its float twin is NaN or infinite.",
            plural(not_finite as usize, "value")
        ),
        _ if alone.count == 0 && tally.misshapen_samples > 0 => {
            "Its float twin has another shape, so they cannot be compared.".into()
        }
        _ if alone.count == 0 => "It has no values on this data.".into(),
        Some(_) if !layer.is_only_rounded() && layer.is_clipped() => {
            format!(
                "It keeps {kept} dB, and most of the error is clipping: its values span {}, which is beyond its range.",
                figure_range(tally.whole.real)
            )
        }
        Some(in_steps) if !layer.is_only_rounded() && alone.sqnr() < POOR + 10.0 => format!(
            "It is off by {} steps where rounding gives 0.289, and {} of that is clipping. {}",
            steps(in_steps),
            if tally.clipped_noise > 0.0 { "under half" } else { "none" },
            layer.suspects()
        ),
        Some(in_steps) if alone.sqnr() < POOR => format!(
            "Rounding leaves only {kept} dB: a step is {}, and the root mean square of its values is {}.",
            figure(alone.rmse() / in_steps),
            figure(alone.rms())
        ),
        None if alone.sqnr() < POOR => format!("It keeps only {kept} dB. {}", layer.suspects()),
        _ if accumulated.count == 0 => format!("It keeps {kept} dB alone."),
        _ if accumulated.sqnr() < POOR && alone.noise < accumulated.noise / 2.0 => format!(
            "It keeps {kept} dB alone and {so_far} dB so far, so most of that error is from the layers before it."
        ),
        _ => format!(
            "It keeps {kept} dB alone and {so_far} dB so far; under {POOR} dB, a tenth of a value is error."
        ),
    }
}
