//! Keeps chosen layers from a quantizer.

use anyhow::{Result, bail};
use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, Location, Operation, Value, ValueLike};
use passwalk::engine::protocol::{KEPT_MARK, KeptLayers};
use passwalk::ir::layer_names::LayerNames;
use passwalk::quant::keeps_scale;
use passwalk::text::nearest_hint;

use crate::edge::editing::{Op, definer, erase, mutable, set_operand, users};
use crate::edge::module::Module;
use crate::edge::ops::text_of;
use crate::ir::locations;
use crate::tflite::STATS;

/// TensorFlow's and StableHLO's quantizers take only the calls that have these.
const LIFTED: [&str; 2] = ["_tfl_quant_trait", "_quantization_method"];

const QUANTIZE: &str = "tfl.quantize";
const CASTS: [&str; 2] = [QUANTIZE, "tfl.dequantize"];

/// TFLite's ops that compute nothing of their own.
const NOT_LAYERS: [&str; 5] =
    ["tfl.quantize", "tfl.dequantize", "tfl.while", "tfl.if", "tfl.yield"];

pub fn is_tflite_layer(op: Op) -> bool {
    let name = text_of(op.name());
    name.starts_with("tfl.") && op.operand_count() > 0 && !NOT_LAYERS.contains(&&*name)
}

pub fn is_marked(op: Op) -> bool {
    op.location().is_name() && text_of(op.location().name_value()) == KEPT_MARK
}

/// TensorFlow's exporter finds no tensor name behind the mark.
pub fn unmark(op: Op) {
    if is_marked(op) {
        mutable(op).set_location(op.location().name_child_location());
    }
}

pub fn keep(module: &Module, kept: &KeptLayers) -> Result<()> {
    let mut located = Vec::new();
    module.for_each_op(|op| {
        if is_tflite_layer(op) || op.has_attribute(LIFTED[0]) {
            located.push((op, locations::names(op.location())));
        }
    });
    let layers = Vec::from_iter(located.iter().filter_map(|(op, names)| {
        Some((*op, LayerNames::new(&text_of(op.name()), names.iter().map(String::as_str))?))
    }));
    let names = || layers.iter().map(|(_, names)| names);
    let unknown = kept.named.iter().find(|&name| !names().any(|known| known.is(name)));
    let absent = kept.containing.iter().find(|&part| !names().any(|known| known.contains(part)));
    if let Some(wanted) = unknown.or(absent) {
        let parts = names().flat_map(|names| names.name().split('/'));
        bail!(
            "no layer has '{wanted}' in its name{} `passwalk quant` lists the layers",
            nearest_hint(wanted, parts)
        );
    }

    let chosen = Vec::from_iter(
        layers.iter().filter(|(_, names)| kept.includes(names)).map(|layer| layer.0),
    );
    for &op in &chosen {
        LIFTED.into_iter().for_each(|name| mutable(op).remove_attribute(name));
        if is_tflite_layer(op) && !is_marked(op) {
            mutable(op).set_location(Location::name(module.context, KEPT_MARK, op.location()));
        }
    }
    for layer in chosen {
        if keeps_scale(&text_of(layer.name())) {
            keep_own_ranges(layer);
            skip_shared_rounding(layer);
        }
        take_unrounded_operands(layer);
    }
    Ok(())
}

/// An op such as a concatenation or a max pool has one scale for its operands and its results, so the
/// quantizer drops the range of each operand if there are several, and else that of each result.
/// With a copy to drop, those values keep their own.
fn keep_own_ranges(layer: Op) {
    let is_float = |value: &Value| value.r#type().to_string().ends_with("f32>");
    let is_stats = |op: &Op| text_of(op.name()) == STATS;
    if layer.operands().filter(is_float).count() > 1 {
        for (at, operand) in Vec::from_iter(layer.operands()).into_iter().enumerate() {
            let stats = definer(operand).filter(is_stats);
            stats.into_iter().for_each(|stats| read_through_copy(layer, at, stats, operand));
        }
    } else {
        for result in layer.results().map(Value::from) {
            let stats = users(result).into_iter().filter(is_stats);
            stats.for_each(|stats| read_through_copy(stats, 0, stats, result));
        }
    }
}

/// The quantizer rounds such an op's result to the shared scale, and only then to its own.
fn skip_shared_rounding(layer: Op) {
    let quantizes = |value| users(value).into_iter().filter(|op| text_of(op.name()) == QUANTIZE);
    for result in layer.results().map(Value::from) {
        for shared in quantizes(result) {
            let Ok(rounded) = shared.result(0).map(Value::from) else { continue };
            quantizes(rounded).for_each(|own| set_operand(own, 0, result));
            if users(rounded).is_empty() {
                erase(shared);
            }
        }
    }
}

/// Gives a layer, as its operand `at`, the result of a copy of `op` that reads `source`.
fn read_through_copy(layer: Op, at: usize, op: Op, source: Value) {
    if let Some(block) = layer.block() {
        let copy = block.insert_operation_before(layer, Operation::clone(&op));
        set_operand(copy, 0, source);
        copy.results().for_each(|result| set_operand(layer, at, result.into()));
    }
}

/// A float layer's weights, and what another such layer gives it, need not go through integers.
fn take_unrounded_operands(layer: Op) {
    let is_cast = |op: &Op| CASTS.contains(&&*text_of(op.name()));
    for (at, rounded) in Vec::from_iter(layer.operands()).into_iter().enumerate() {
        // An operand that is requantized has been through more than one pair of casts.
        let uncast = |&value: &_| definer(value).filter(is_cast)?.operand(0).ok();
        let values = Vec::from_iter(std::iter::successors(Some(rounded), uncast));
        let [casts @ .., exact] = &values[..] else { continue };
        let is_exact = definer(*exact).is_some_and(|op| op.operand_count() == 0 || is_marked(op));
        let is_made_by = |value, name| definer(value).is_some_and(|op| text_of(op.name()) == name);
        match (definer(rounded), casts) {
            _ if is_exact && exact.r#type() == rounded.r#type() => set_operand(layer, at, *exact),
            // Another layer's result is read in its own scale, and not in one that was to be shared.
            (Some(dequantize), &[_, shared, own])
                if is_made_by(shared, QUANTIZE) && is_made_by(own, QUANTIZE) =>
            {
                read_through_copy(layer, at, dequantize, own)
            }
            _ => continue,
        }
        for &cast in casts {
            definer(cast).filter(|_| users(cast).is_empty()).into_iter().for_each(erase);
        }
    }
}
