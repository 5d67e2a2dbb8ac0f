//! The figures for scripts and spreadsheets.

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use serde_json::Value;

use super::tables::source_name;
use super::{Item, Page, Sheet};
use crate::numerics::{Errors, Shape};
use crate::quant::{Activations, Collapse, Finding, Layer, Output};
use crate::session::answers::SampleCount;

const COLUMNS: &str = "name layer op kind storage bits narrow_range granularity scale zero_point min max \
    change scale_from sqnr_db max_error clipped levels_used worst_channel cosine rmse_over_scale \
    accumulated_sqnr_db accumulated_cosine accumulated_rmse_over_scale samples";

/// In JSON, a figure that is not known or not finite is null.
#[derive(Serialize)]
pub struct SheetRecord<'a> {
    step: usize,
    kernels: Option<String>,
    file_bytes: Option<u64>,
    tensors: Vec<RowRecord<'a>>,
    layers: Option<Vec<RowRecord<'a>>>,
    outputs: Option<Vec<OutputRecord<'a>>>,
    unmeasured_layers: Option<UnmeasuredRecord<'a>>,
    samples: Option<SampleCount>,
    float_ops: Vec<FindingRecord<'a>>,
    warnings: Vec<FindingRecord<'a>>,
}

/// A tensor, a layer, or a tensor with the layer that gives it.
#[derive(Serialize)]
struct RowRecord<'a> {
    name: &'a str,
    layer: &'a str,
    op: &'a str,
    kind: &'static str,
    #[serde(flatten)]
    tensor: Option<TensorFields<'a>>,
    #[serde(flatten)]
    measured: Option<LayerFields<'a>>,
    #[serde(flatten)]
    errors: ErrorFields,
}

#[derive(Serialize)]
struct TensorFields<'a> {
    shape: &'a Option<Shape>,
    storage: &'a str,
    bits: u32,
    narrow_range: bool,
    granularity: String,
    scale: Numbers<f64>,
    zero_point: ZeroPoints,
    min: Option<f64>,
    max: Option<f64>,
    simulated: bool,
    change: Option<&'static str>,
    set_by_step: usize,
    scale_from: Option<&'static str>,
    provenance: String,
    clipped: Option<f64>,
    levels_used: Option<usize>,
    worst_channel: Option<usize>,
    worst_channel_sqnr_db: Option<f64>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Numbers<T> {
    None,
    One(T),
    Many(Vec<T>),
}

#[derive(Serialize)]
#[serde(untagged)]
enum ZeroPoints {
    Whole(Numbers<i64>),
    Fractional(Numbers<f64>),
}

#[derive(Serialize)]
struct LayerFields<'a> {
    rmse_over_scale: Option<f64>,
    collapsed: Option<CollapseRecord<'a>>,
    other_kernels_sqnr_db: Option<f64>,
    keep_float: Option<&'a [String]>,
    accumulated_sqnr_db: f64,
    accumulated_cosine: f64,
    accumulated_rmse: f64,
    accumulated_rmse_over_scale: Option<f64>,
}

/// Every row has `sqnr_db`. Only one whose error was measured has the others.
#[derive(Serialize)]
struct ErrorFields {
    sqnr_db: Option<f64>,
    #[serde(flatten)]
    measured: Option<MeasuredErrors>,
}

#[derive(Serialize)]
struct MeasuredErrors {
    cosine: f64,
    rmse: f64,
    max_error: Option<f64>,
    not_finite: u64,
}

#[derive(Serialize)]
struct OutputRecord<'a> {
    name: &'a str,
    top1_agreement: Option<f64>,
    equal: Option<f64>,
    collapsed: Option<CollapseRecord<'a>>,
    other_kernels_sqnr_db: Option<f64>,
    poor_samples: u64,
    misshapen_samples: u64,
    #[serde(flatten)]
    errors: ErrorFields,
}

#[derive(Serialize)]
struct CollapseRecord<'a> {
    axis: Option<usize>,
    indices: Option<&'a [usize]>,
    one_level: bool,
    message: String,
}

#[derive(Serialize)]
struct UnmeasuredRecord<'a> {
    without_twin: usize,
    nested: usize,
    in_other_signatures: usize,
    obstacle: Option<&'a str>,
}

#[derive(Serialize)]
struct FindingRecord<'a> {
    name: &'a str,
    op: &'a str,
    message: &'a str,
}

#[derive(Serialize)]
struct CsvRow<'a> {
    #[serde(flatten)]
    row: RowRecord<'a>,
    samples: Option<&'a str>,
}

impl<'a> Sheet<'a> {
    pub fn record(&self) -> SheetRecord<'a> {
        let finding = |finding: &'a Finding, message| FindingRecord {
            name: &finding.name,
            op: &finding.op,
            message,
        };
        let floats = self
            .survey
            .floats
            .iter()
            .enumerate()
            .map(|(at, float)| finding(&float.finding, self.why_float(at)));
        let activations = self.activations;
        let kernels = activations.and_then(|activations| activations.kernels?.to_possible_value());
        let unmeasured =
            |Activations { unmeasured, obstacle, .. }: &'a Activations| UnmeasuredRecord {
                without_twin: unmeasured.without_twin,
                nested: unmeasured.nested,
                in_other_signatures: unmeasured.in_other_signatures,
                obstacle: obstacle.as_deref(),
            };
        SheetRecord {
            step: self.state,
            kernels: kernels.map(|kernels| kernels.get_name().into()),
            file_bytes: self.file_size,
            tensors: self.records(self.worst_first(self.items(Page::Tensors).into_iter())),
            layers: activations.map(|_| self.records(self.items(Page::Layers))),
            outputs: activations.map(|_| self.outputs().iter().map(output_record).collect()),
            unmeasured_layers: activations.map(unmeasured),
            samples: activations.map(|activations| SampleCount {
                count: activations.sample_count,
                random: activations.is_random,
            }),
            float_ops: floats.collect(),
            warnings: self.warnings.iter().map(|warning| finding(warning, &warning.text)).collect(),
        }
    }

    /// The tensors, and the layers that give none, worst first.
    pub fn csv(&self) -> Result<Vec<u8>> {
        let gives_none =
            |item: &Item| matches!(*item, Item::Layer(at) if self.layer(at).tensor.is_none());
        let items = self
            .items(Page::Tensors)
            .into_iter()
            .chain(self.items(Page::Layers).into_iter().filter(gives_none));
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(COLUMNS.split_whitespace())?;
        let samples = self.activations.map(|activations| activations.sample_label.as_str());
        for row in self.records(self.worst_first(items)) {
            let fields = serde_json::to_value(CsvRow { row, samples })?;
            writer.write_record(COLUMNS.split_whitespace().map(|column| cell(&fields[column])))?;
        }
        Ok(writer.into_inner()?)
    }

    fn records(&self, items: Vec<Item>) -> Vec<RowRecord<'a>> {
        let row = |item| match (item, self.layer_of(item)) {
            (Item::Tensor(at), None) => Some(self.tensor_record(at)),
            (Item::Tensor(at), Some(layer)) => {
                Some(RowRecord { tensor: self.tensor_record(at).tensor, ..layer_record(layer) })
            }
            (_, layer) => layer.map(layer_record),
        };
        items.into_iter().filter_map(row).collect()
    }

    fn tensor_record(&self, at: usize) -> RowRecord<'a> {
        let tensor = &self.survey.tensors[at];
        let (scheme, weights) = (&*tensor.scheme, tensor.weights.as_deref());
        let zero_point = match scheme.fractions.len() {
            0 => ZeroPoints::Whole(Numbers::new(scheme.zero_points.clone())),
            slots => ZeroPoints::Fractional(Numbers::new(
                (0..slots).map(|slot| scheme.slot(slot).1).collect(),
            )),
        };
        let word = |word: &'static str| Some(word).filter(|word| !word.is_empty());
        let errors = weights.and_then(|weights| weights.errors.as_ref());
        let worst_channel = weights.and_then(|weights| weights.worst_channel);
        let fields = TensorFields {
            shape: &tensor.shape,
            storage: &scheme.storage.name,
            bits: scheme.storage.bits,
            narrow_range: scheme.storage.is_narrow(),
            granularity: scheme.grain.to_string(),
            scale: Numbers::new(scheme.scales.clone()),
            zero_point,
            min: scheme.range().map(|[min, _]| min),
            max: scheme.range().map(|[_, max]| max),
            simulated: tensor.is_simulated,
            change: word(self.change(tensor)),
            set_by_step: tensor.since,
            scale_from: word(source_name(&tensor.source)),
            provenance: self.provenance(tensor),
            clipped: errors.and(weights).map(|weights| weights.clipped),
            levels_used: weights.map(|weights| weights.levels_used),
            worst_channel: worst_channel.map(|(channel, _)| channel),
            worst_channel_sqnr_db: worst_channel.map(|(_, errors)| errors.sqnr()),
        };
        RowRecord {
            name: &tensor.name,
            layer: &tensor.layer,
            op: &tensor.op,
            kind: tensor.kind.name(),
            tensor: Some(fields),
            measured: None,
            errors: ErrorFields::new(errors),
        }
    }
}

impl<T: Copy> Numbers<T> {
    fn new(all: Vec<T>) -> Self {
        match all[..] {
            [] => Self::None,
            [one] => Self::One(one),
            _ => Self::Many(all),
        }
    }
}

impl ErrorFields {
    fn new(errors: Option<&Errors>) -> Self {
        let measured = errors.map(|errors| MeasuredErrors {
            cosine: errors.cosine(),
            rmse: errors.rmse(),
            max_error: (errors.count > 0).then_some(errors.largest),
            not_finite: errors.not_finite,
        });
        Self { sqnr_db: errors.map(Errors::sqnr), measured }
    }
}

fn layer_record(layer: &Layer) -> RowRecord<'_> {
    let fields = LayerFields {
        rmse_over_scale: layer.in_steps(&layer.alone.errors),
        collapsed: layer.collapse.as_ref().map(collapse_record),
        other_kernels_sqnr_db: layer.on_other_kernels.map(|other| other.sqnr()),
        keep_float: layer.blame.as_ref().map(|blame| &blame.keep_float[..]),
        accumulated_sqnr_db: layer.accumulated.sqnr(),
        accumulated_cosine: layer.accumulated.cosine(),
        accumulated_rmse: layer.accumulated.rmse(),
        accumulated_rmse_over_scale: layer.in_steps(&layer.accumulated),
    };
    RowRecord {
        name: &layer.name,
        layer: &layer.layer,
        op: &layer.op,
        kind: layer.kind.name(),
        tensor: None,
        measured: Some(fields),
        errors: ErrorFields::new(Some(&layer.alone.errors)),
    }
}

fn output_record(output: &Output) -> OutputRecord<'_> {
    let tally = &output.tally;
    let agreement = tally.agreeing as f64 / tally.choices as f64;
    OutputRecord {
        name: &output.name,
        top1_agreement: (!output.is_integer).then_some(agreement),
        equal: output.is_integer.then_some(agreement),
        collapsed: output.collapse.as_ref().map(collapse_record),
        other_kernels_sqnr_db: output.on_other_kernels.as_ref().map(|other| other.errors.sqnr()),
        poor_samples: tally.poor_samples,
        misshapen_samples: tally.misshapen_samples,
        errors: ErrorFields::new(Some(&tally.errors)),
    }
}

fn collapse_record(collapse: &Collapse) -> CollapseRecord<'_> {
    let part = Some(&collapse.part).filter(|part| !part.is_whole());
    CollapseRecord {
        axis: part.map(|part| part.axis),
        indices: part.map(|part| &part.indices[..]),
        one_level: collapse.is_total,
        message: collapse.text(),
    }
}

/// A spreadsheet takes text that starts with a sign for a formula, unless an apostrophe comes first.
fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => return String::new(),
        Value::String(text) => crate::text::printable(text).into_owned(),
        Value::Array(all) => Vec::from_iter(all.iter().map(Value::to_string)).join(" "),
        number => return number.to_string(),
    };
    // Where commas are decimal points, a spreadsheet starts a new cell at each semicolon.
    let guard = |part: &str| {
        format!(
            "{}{part}",
            if part.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" }
        )
    };
    text.split_inclusive([';', '\n']).map(guard).collect()
}
