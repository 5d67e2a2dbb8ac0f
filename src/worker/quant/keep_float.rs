//! Keeps chosen layers from a quantizer.

use anyhow::{Result, bail};
use melior::ir::operation::OperationLike;
use melior::ir::{Location, Value};
use passwalk::engine::protocol::{KEPT_MARK, KeptLayers};
use passwalk::ir::layer_names::LayerNames;
use passwalk::text::nearest_hint;

use crate::edge::editing::{Op, definer, erase, mutable, set_operand, users};
use crate::edge::module::Module;
use crate::edge::ops::text_of;
use crate::ir::locations;

/// TensorFlow's and StableHLO's quantizers take only the calls that have these.
const LIFTED: [&str; 2] = ["_tfl_quant_trait", "_quantization_method"];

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
    chosen.into_iter().for_each(take_unrounded_operands);
    Ok(())
}

/// A float layer's weights, and what another such layer gives it, need not go through integers.
fn take_unrounded_operands(layer: Op) {
    let cast = |value: Value<'static, '_>, name: &str| {
        definer(value).is_some_and(|op| text_of(op.name()) == name)
    };
    for at in 0..layer.operand_count() {
        let rounded = layer.operand(at).ok().filter(|&value| cast(value, "tfl.dequantize"));
        let stored = rounded
            .and_then(definer)
            .and_then(|op| op.operand(0).ok())
            .filter(|&value| cast(value, "tfl.quantize"));
        let exact = stored.and_then(definer).and_then(|op| op.operand(0).ok());
        let is_exact = |&value: &Value<'static, '_>| {
            definer(value).is_some_and(|op| op.operand_count() == 0 || is_marked(op))
        };
        let Some(exact) = exact.filter(is_exact) else { continue };
        set_operand(layer, at, exact);
        for value in [rounded, stored].into_iter().flatten() {
            definer(value).filter(|_| users(value).is_empty()).into_iter().for_each(erase);
        }
    }
}
