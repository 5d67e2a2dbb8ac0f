//! Sentences about one row.

use super::tables::storage;
use super::{Item, Sheet, decibels, sentence};
use crate::numerics::scheme::Scheme;
use crate::numerics::{POOR, TensorType};
use crate::quant::{Quantized, ScaleSource, TensorKind, Weights, figure_range};
use crate::text::{figure, plural, shortened};

/// The ops whose weights may have a scale for each channel.
const PER_CHANNEL: [&str; 4] = ["conv", "fully_connected", "matmul", "dot"];

impl Sheet<'_> {
    pub fn details(&self, item: Item) -> Vec<String> {
        match item {
            Item::Tensor(at) => {
                let tensor = &self.survey.tensors[at];
                let meaning = self.layers[at]
                    .map(|layer| self.meaning(layer))
                    .or(tensor.weights.as_deref().map(|weights| weights_meaning(tensor, weights)));
                meaning
                    .into_iter()
                    .chain([self.provenance(tensor), self.description(tensor)])
                    .collect()
            }
            Item::Layer(at) => {
                let layer = self.layer(at);
                let tensor = layer.tensor.map(|at| self.provenance(&self.survey.tensors[at]));
                [self.meaning(layer)].into_iter().chain(tensor).collect()
            }
            Item::Warning(at) => vec![sentence(&self.warnings[at].text)],
            Item::Output(at) => self.output_details(&self.outputs()[at]),
            Item::Float(at) => {
                vec![format!("{} is {}.", self.survey.floats[at].finding.op, self.float_text(at))]
            }
        }
    }

    fn description(&self, tensor: &Quantized) -> String {
        let (scheme, stored) = (&*tensor.scheme, &tensor.scheme.storage);
        let tensor_type = TensorType { shape: tensor.shape.clone(), element: stored.name.clone() };
        let mut text = match tensor.kind {
            TensorKind::Input => format!("An input: {tensor_type}"),
            TensorKind::Activation => format!("The result of {}: {tensor_type}", tensor.op),
            kind => format!("The {} of {}: {tensor_type}", kind.name(), tensor.op),
        };
        if !stored.is_float() {
            text += &format!(
                ", {} bits from {} to {}, {}",
                stored.bits,
                stored.lowest,
                stored.highest,
                parameters(scheme)
            );
        }
        text + if tensor.is_simulated {
            ". It is only simulated: rounded, and used in float."
        } else {
            "."
        }
    }

    /// Where its scale came from, and which step set it.
    pub(super) fn provenance(&self, tensor: &Quantized) -> String {
        let step = self.route.label(tensor.since);
        let when = match &tensor.earlier {
            Some(old) => format!(" It was {}, {}, until {step}.", storage(old), parameters(old)),
            None if matches!(tensor.source, ScaleSource::Unknown(_)) || tensor.since == 0 => {
                String::new()
            }
            None => format!(" It dates from {step}."),
        };
        match &tensor.source {
            ScaleSource::Nothing => format!("It has no scale.{when}"),
            source => format!("Its scale is {}.{when}", self.source_text(source)),
        }
    }

    fn source_text(&self, source: &ScaleSource) -> String {
        match source {
            ScaleSource::FakeQuant(place) => {
                format!("from the FakeQuant at {}", shortened(place, 60))
            }
            ScaleSource::Calibration(seen) => {
                format!("from calibration, which saw {}", figure_range(*seen))
            }
            ScaleSource::Weights => "set by its own largest value".into(),
            ScaleSource::Bias => "the layer's input scale × its weight scale".into(),
            ScaleSource::FixedRange => "from the op's fixed output range".into(),
            ScaleSource::Neighbour { name, through, source } => {
                format!(
                    "that of {}, through the same-scale op {through}; and that is {}",
                    shortened(name, 60),
                    self.source_text(source)
                )
            }
            ScaleSource::Nothing | ScaleSource::Unknown(0) => "as the input has it".into(),
            ScaleSource::Unknown(state) => format!("the choice of {}", self.route.label(*state)),
        }
    }
}

fn parameters(scheme: &Scheme) -> String {
    let ends =
        [f64::min, f64::max].map(|pick| scheme.scales.iter().copied().reduce(pick).unwrap_or(0.0));
    match scheme.scales[..] {
        [] => "no known scale".into(),
        [scale] => format!("scale {}, zero point {}", scale as f32, scheme.slot(0).1 as f32),
        _ => format!("{} scales {} from {}", scheme.scales.len(), scheme.grain, figure_range(ends)),
    }
}

fn weights_meaning(tensor: &Quantized, weights: &Weights) -> String {
    let Some(errors) = &weights.errors else {
        let hint = if tensor.since == 0 { "; --float names the float model" } else { "" };
        return format!("No float constant was found for it, so its error is not known{hint}.");
    };
    let levels = tensor.scheme.storage.levels().min(tensor.count().unwrap_or(0));
    let worst = weights
        .worst_channel
        .filter(|(_, errors)| errors.sqnr() < POOR && tensor.scheme.scales.len() == 1);
    match worst {
        _ if errors.not_finite > 0 => {
            format!("{} of its values are NaN or infinite, and are lost.", errors.not_finite)
        }
        _ if weights.clipped > 0.0 => format!(
            "{}% of its values are beyond the range, and are clipped.",
            figure(weights.clipped * 100.0)
        ),
        _ if tensor.kind == TensorKind::Weights && tensor.scheme.scales.iter().copied().reduce(f64::max).is_some_and(|step| errors.largest > step) => {
            "It is off by more than a step, so it is not this float constant rounded: is the float model another one?".into()
        }
        _ if errors.noise == 0.0 => "It is stored exactly.".into(),
        Some((at, channel)) => format!(
            "Channel {at} keeps only {} dB, as all share one scale{}.",
            decibels(&channel),
            if PER_CHANNEL.iter().any(|op| tensor.op.contains(op)) { "; per-channel scales may help" } else { "" }
        ),
        _ if tensor.kind == TensorKind::Weights
            && tensor.scheme.storage.bits <= 8
            && (weights.levels_used as u64) < levels / 8
            && weights.is_mostly_near_zero() =>
        {
            format!(
                "It uses only {}: a few outliers take most of the range, and the other values lose their detail.",
                plural(weights.levels_used, "level")
            )
        }
        _ => format!(
            "It keeps {} dB, and is off by at most {}.",
            decibels(errors),
            figure(errors.largest)
        ),
    }
}
