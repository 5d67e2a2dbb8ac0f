//! The table of each page.

use super::{Item, Page, Sheet, cosine, decibels, share, summary};
use crate::numerics::Errors;
use crate::numerics::scheme::Scheme;
use crate::present::table::Table;
use crate::quant::{Fault, Layer, Output, Quantized, ScaleSource, Weights, figure_range};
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
                "note",
            ],
            Page::Outputs => {
                &["output", ">SQNR", ">cosine", ">max error", ">top-1", ">equal", "note"]
            }
            Page::Findings => &["layer", "op", "finding"],
        };
        let row = |&item: &Item| match item {
            Item::Tensor(at) if page == Page::Weights => weights_row(&self.survey.tensors[at]),
            Item::Tensor(at) => self.tensor_row(&self.survey.tensors[at], self.errors(item)),
            Item::Layer(at) => layer_row(self.layer(at)),
            Item::Output(at) => output_row(&self.outputs()[at]),
            Item::Warning(at) => {
                let found = self.warnings[at];
                vec![found.name.clone(), found.op.clone(), found.text.clone()]
            }
            Item::Float(at) => {
                let found = &self.survey.floats[at].finding;
                vec![found.name.clone(), found.op.clone(), self.float_text(at)]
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
        vec![
            tensor.name.clone(),
            tensor.kind.name().into(),
            storage(scheme),
            largest
                .map(|scale| if scheme.scales.len() > 1 { format!("≤{scale}") } else { scale })
                .unwrap_or_default(),
            zero_point(scheme),
            self.change(tensor).into(),
            scheme.range().map(figure_range).unwrap_or_default(),
            grain(scheme),
            source_name(&tensor.source).into(),
            errors.map(decibels).unwrap_or_default(),
        ]
    }
}

fn zero_point(scheme: &Scheme) -> String {
    let point = |slot: usize| scheme.slot(slot).1;
    match scheme.zero_points.len() {
        0 => String::new(),
        slots if (1..slots).any(|slot| point(slot) != point(0)) => "…".into(),
        _ if scheme.fractions.is_empty() => scheme.zero_points[0].to_string(),
        _ => format!("{:.2}", point(0)),
    }
}

fn layer_row(layer: &Layer) -> Vec<String> {
    let figures = [&layer.alone.errors, &layer.accumulated].into_iter().flat_map(|errors| {
        [decibels(errors), cosine(errors), layer.in_steps(errors).map(steps).unwrap_or_default()]
    });
    let note = match &layer.collapse {
        _ if layer.on_other_kernels.is_some() => "the kernels disagree".into(),
        _ if let Some(blame) = &layer.blame => match blame.fault {
            Fault::Outlier => "source of an outlier".into(),
            Fault::Clipping => "clipped".into(),
            Fault::SharedScale(_) => "joins unlike ranges".into(),
            Fault::Magnified(_) => "its error is magnified".into(),
            Fault::Choice(_) => "goes by a rounded choice".into(),
            Fault::Own => "source of a loss".into(),
        },
        _ if layer.blamed_on.is_some() => "suffers from its input".into(),
        Some(collapse) if collapse.part.is_whole() => "collapsed".into(),
        Some(collapse) => {
            format!("{}/{} collapsed", collapse.part.indices.len(), collapse.part.size)
        }
        None => String::new(),
    };
    [layer.name.clone()].into_iter().chain(figures).chain([layer.op.clone(), note]).collect()
}

fn output_row(output: &Output) -> Vec<String> {
    let (tally, errors) = (&output.tally, &output.tally.errors);
    let agreement = |is_shown: bool| match is_shown && tally.choices > 0 {
        true => share([tally.agreeing, tally.choices]),
        false => String::new(),
    };
    let collapse = || Some(output.collapse.as_ref()?.effect.clone());
    vec![
        output.name.clone(),
        decibels(errors),
        cosine(errors),
        if errors.count > 0 { figure(errors.largest) } else { String::new() },
        agreement(!output.is_integer),
        agreement(output.is_integer),
        summary::defect(output).or_else(collapse).unwrap_or_default(),
    ]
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
