//! The table of each page.

use super::{Item, Page, Sheet, decibels};
use crate::engine::protocol::Errors;
use crate::engine::scheme::Scheme;
use crate::present::table::Table;
use crate::quant::{Quantized, ScaleSource, Weights};
use crate::text::figure;

impl Sheet<'_> {
    pub fn table(&self, page: Page, items: &[Item]) -> Table {
        let titles: &[&str] = match page {
            Page::Tensors => &[
                "name",
                "kind",
                "storage",
                ">scale",
                ">zero",
                "step",
                "range",
                "scales",
                "scale from",
                ">SQNR",
            ],
            Page::Weights => &[
                "name",
                "kind",
                ">SQNR",
                ">max error",
                ">clipped",
                ">levels",
                "worst channel",
                "storage",
                "scales",
            ],
            Page::Layers => &[
                "layer",
                ">alone: SQNR",
                ">cosine",
                ">RMSE/scale",
                ">so far: SQNR",
                ">cosine",
                ">RMSE/scale",
                "op",
            ],
            Page::Findings => &["layer", "op", "finding"],
        };
        let row = |&item: &Item| match item {
            Item::Tensor(at) if page == Page::Weights => weights_row(&self.survey.tensors[at]),
            Item::Tensor(at) => self.tensor_row(&self.survey.tensors[at], self.errors(item)),
            Item::Layer(at) => {
                let layer = self.layer(at);
                let figures = [&layer.alone, &layer.accumulated].into_iter().flat_map(|errors| {
                    [
                        decibels(errors),
                        format!("{:.4}", errors.cosine()),
                        layer.in_steps(errors).map(steps).unwrap_or_default(),
                    ]
                });
                [layer.name.clone()].into_iter().chain(figures).chain([layer.op.clone()]).collect()
            }
            Item::Warning(at) => {
                let found = &self.survey.warnings[at];
                vec![found.name.clone(), found.op.clone(), found.text.clone()]
            }
            Item::Float(at) => {
                let found = &self.survey.floats[at];
                vec![
                    found.name.clone(),
                    found.op.clone(),
                    format!("in float: {}", self.why_float(at)),
                ]
            }
        };
        Table { titles, rows: items.iter().map(row).collect() }
    }

    /// "set", "changed", or nothing if this step did neither.
    pub(super) fn change(&self, tensor: &Quantized) -> &'static str {
        match (tensor.since == self.state && self.state > 0, &tensor.earlier) {
            (false, _) => "",
            (true, None) => "set",
            (true, Some(_)) => "changed",
        }
    }

    fn tensor_row(&self, tensor: &Quantized, errors: Option<&Errors>) -> Vec<String> {
        let scheme = &*tensor.scheme;
        let largest = scheme.scales.iter().copied().reduce(f64::max).map(figure);
        let is_one = |points: &[i64]| points.iter().all(|&point| point == points[0]);
        vec![
            tensor.name.clone(),
            tensor.kind.name().into(),
            storage(scheme),
            largest
                .map(|scale| if scheme.scales.len() > 1 { format!("≤{scale}") } else { scale })
                .unwrap_or_default(),
            scheme
                .zero_points
                .first()
                .map(
                    |point| {
                        if is_one(&scheme.zero_points) { point.to_string() } else { "…".into() }
                    },
                )
                .unwrap_or_default(),
            self.change(tensor).into(),
            scheme.range().map(range).unwrap_or_default(),
            grain(scheme),
            source_name(&tensor.source).into(),
            errors.map(decibels).unwrap_or_default(),
        ]
    }
}

fn weights_row(tensor: &Quantized) -> Vec<String> {
    let (nothing, scheme) = (Weights::default(), &*tensor.scheme);
    let weights = tensor.weights.as_deref().unwrap_or(&nothing);
    let compared =
        |text: &dyn Fn(&Errors) -> String| weights.errors.as_ref().map(text).unwrap_or_default();
    let levels = match weights.levels_used {
        0 => String::new(),
        used if scheme.storage.bits > 8 => used.to_string(),
        used => format!("{used}/{}", scheme.storage.levels()),
    };
    vec![
        tensor.name.clone(),
        tensor.kind.name().into(),
        compared(&decibels),
        compared(&|errors| figure(errors.largest)),
        compared(&|_| format!("{}%", figure(weights.clipped * 100.0))),
        levels,
        weights
            .worst_channel
            .map(|(at, errors)| format!("{at}: {} dB", decibels(&errors)))
            .unwrap_or_default(),
        storage(scheme),
        grain(scheme),
    ]
}

pub fn storage(scheme: &Scheme) -> String {
    format!("{}{}", scheme.storage.name, if scheme.storage.is_narrow() { " narrow" } else { "" })
}

fn grain(scheme: &Scheme) -> String {
    if scheme.scales.is_empty() { String::new() } else { scheme.grain.to_string() }
}

pub fn range([low, high]: [f64; 2]) -> String {
    format!("{} to {}", figure(low), figure(high))
}

pub fn steps(steps: f64) -> String {
    if steps < 100.0 { format!("{steps:.3}") } else { figure(steps) }
}

pub fn source_name(source: &ScaleSource) -> &'static str {
    match source {
        ScaleSource::FakeQuant(_) => "FakeQuant",
        ScaleSource::Calibration(_) => "calibration",
        ScaleSource::Weights => "weights",
        ScaleSource::Bias => "input × weight",
        ScaleSource::FixedRange => "fixed range",
        ScaleSource::Neighbour { .. } => "neighbour",
        ScaleSource::Nothing => "",
        ScaleSource::Unknown(0) => "input file",
        ScaleSource::Unknown(_) => "pass",
    }
}
