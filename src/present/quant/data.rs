//! The figures for scripts and spreadsheets.

use anyhow::Result;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::tables::source_name;
use super::{Item, Page, Sheet};
use crate::engine::protocol::Errors;
use crate::quant::{Activations, Collapse, Finding, Layer, Output};

const COLUMNS: &str = "name layer op kind storage bits narrow_range granularity scale zero_point min max \
    change scale_from sqnr_db max_error clipped levels_used worst_channel cosine rmse_over_scale \
    accumulated_sqnr_db accumulated_cosine accumulated_rmse_over_scale samples";

impl Sheet<'_> {
    /// A figure that is not known or not finite is null.
    pub fn json(&self) -> Value {
        let finding = |found: &Finding, text: String| json!({ "name": found.name, "op": found.op, "message": text });
        let floats = self
            .survey
            .floats
            .iter()
            .enumerate()
            .map(|(at, found)| finding(&found.finding, self.why_float(at).into()));
        let warnings = self.warnings.iter().map(|found| finding(found, found.text.clone()));
        let kernels = self.activations.and_then(|activations| activations.kernels);
        let unmeasured = |Activations { unmeasured, obstacle, .. }: &Activations| {
            json!({
                "without_twin": unmeasured.without_twin,
                "nested": unmeasured.nested,
                "in_other_signatures": unmeasured.in_other_signatures,
                "obstacle": obstacle,
            })
        };
        json!({
            "step": self.state,
            "kernels": kernels.and_then(|kernels| Some(kernels.to_possible_value()?.get_name().to_owned())),
            "file_bytes": self.file_size,
            "tensors": self.records(self.worst_first(self.items(Page::Tensors).into_iter())),
            "layers": self.activations.map(|_| self.records(self.items(Page::Layers))),
            "outputs": self.activations.map(|own| Vec::from_iter(own.outputs.iter().map(output_record))),
            "unmeasured_layers": self.activations.map(unmeasured),
            "samples": self.activations.map(|own| json!({ "count": own.sample_count, "random": own.is_random })),
            "float_ops": Vec::from_iter(floats),
            "warnings": Vec::from_iter(warnings),
        })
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
        for mut record in self.records(self.worst_first(items)) {
            record["samples"] = json!(self.activations.map(|own| &own.sample_label));
            writer.write_record(COLUMNS.split_whitespace().map(|column| cell(&record[column])))?;
        }
        Ok(writer.into_inner()?)
    }

    fn records(&self, items: Vec<Item>) -> Vec<Value> {
        let record = |item| match item {
            Item::Tensor(at) => {
                self.layers[at].into_iter().map(layer_record).fold(self.tensor_record(at), merged)
            }
            Item::Layer(at) => layer_record(self.layer(at)),
            _ => Value::Null,
        };
        items.into_iter().map(record).collect()
    }

    fn tensor_record(&self, at: usize) -> Value {
        let tensor = &self.survey.tensors[at];
        let (scheme, weights) = (&*tensor.scheme, tensor.weights.as_deref());
        let one_or_all = |all: Value| match all.as_array().map(Vec::as_slice) {
            Some([]) => Value::Null,
            Some([one]) => one.clone(),
            _ => all,
        };
        let zero_points = match scheme.fractions.len() {
            0 => json!(scheme.zero_points),
            slots => (0..slots).map(|slot| scheme.slot(slot).1).collect(),
        };
        let word = |word: &'static str| Some(word).filter(|word| !word.is_empty());
        let errors = weights.and_then(|own| own.errors.as_ref());
        let record = json!({
            "name": tensor.name,
            "layer": tensor.layer,
            "op": tensor.op,
            "kind": tensor.kind.name(),
            "shape": tensor.shape,
            "storage": scheme.storage.name,
            "bits": scheme.storage.bits,
            "narrow_range": scheme.storage.is_narrow(),
            "granularity": scheme.grain.to_string(),
            "scale": one_or_all(json!(scheme.scales)),
            "zero_point": one_or_all(zero_points),
            "min": scheme.range().map(|range| range[0]),
            "max": scheme.range().map(|range| range[1]),
            "simulated": tensor.is_simulated,
            "change": word(self.change(tensor)),
            "set_by_step": tensor.since,
            "scale_from": word(source_name(&tensor.source)),
            "provenance": self.provenance(tensor),
            "sqnr_db": null,
            "clipped": errors.and(weights).map(|own| own.clipped),
            "levels_used": weights.map(|own| own.levels_used),
            "worst_channel": weights.and_then(|own| Some(own.worst_channel?.0)),
            "worst_channel_sqnr_db": weights.and_then(|own| Some(own.worst_channel?.1.sqnr())),
        });
        errors.into_iter().map(figures).fold(record, merged)
    }
}

fn layer_record(layer: &Layer) -> Value {
    let record = json!({
        "name": layer.name,
        "layer": layer.layer,
        "op": layer.op,
        "kind": layer.kind.name(),
        "rmse_over_scale": layer.in_steps(&layer.alone.errors),
        "collapsed": layer.collapse.as_ref().map(collapse_record),
        "other_kernels_sqnr_db": layer.on_other_kernels.map(|other| other.sqnr()),
        "keep_float": layer.blame.as_ref().map(|blame| &blame.keep_float),
        "accumulated_sqnr_db": layer.accumulated.sqnr(),
        "accumulated_cosine": layer.accumulated.cosine(),
        "accumulated_rmse": layer.accumulated.rmse(),
        "accumulated_rmse_over_scale": layer.in_steps(&layer.accumulated),
    });
    merged(record, figures(&layer.alone.errors))
}

fn output_record(output: &Output) -> Value {
    let tally = &output.tally;
    let agreement = tally.agreeing as f64 / tally.choices as f64;
    let record = json!({
        "name": output.name,
        "top1_agreement": (!output.is_integer).then_some(agreement),
        "equal": output.is_integer.then_some(agreement),
        "collapsed": output.collapse.as_ref().map(collapse_record),
        "other_kernels_sqnr_db": output.on_other_kernels.as_ref().map(|other| other.errors.sqnr()),
        "poor_samples": tally.poor_samples,
        "misshapen_samples": tally.misshapen_samples,
    });
    merged(record, figures(&tally.errors))
}

fn collapse_record(collapse: &Collapse) -> Value {
    let part = Some(&collapse.part).filter(|part| !part.is_whole());
    json!({
        "axis": part.map(|part| part.axis),
        "indices": part.map(|part| &part.indices),
        "one_level": collapse.is_total,
        "message": collapse.text(),
    })
}

fn figures(errors: &Errors) -> Value {
    json!({
        "sqnr_db": errors.sqnr(),
        "cosine": errors.cosine(),
        "rmse": errors.rmse(),
        "max_error": (errors.count > 0).then_some(errors.largest),
        "not_finite": errors.not_finite,
    })
}

fn merged(mut record: Value, mut more: Value) -> Value {
    if let (Some(record), Some(more)) = (record.as_object_mut(), more.as_object_mut()) {
        record.append(more);
    }
    record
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
