//! Chooses the values whose ranges a quantizer needs.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use crate::engine::protocol::{Flow, NodeId, WireId};

/// TensorFlow's and StableHLO's quantizers put this on the calls that they will quantize.
const LIFTED: &str = "_tfl_quant_trait";

/// TensorFlow's quantizer hands a scale on through these only if their results have ranges.
const POOLS: [&str; 2] = ["tf.AvgPool", "tf.MaxPool"];

/// The ops whose regions are parts of a TFLite model, and not the body of a reduction.
const SCOPES: [&str; 4] = ["func.func", "tfl.while", "tfl.if", "builtin.module"];

pub struct Watched {
    /// The op that the quantizer reads ranges from.
    pub op: &'static str,
    pub wires: BTreeSet<WireId>,
    pub is_tflite: bool,
    /// Whether some values have a range or a scale already.
    pub has_settled: bool,
}

impl Watched {
    /// TFLite wants the range of every value, and the other quantizers those around their calls.
    pub fn of(flow: &Flow) -> Result<Self> {
        let is_tflite = (0..flow.nodes.len()).any(|node| flow.name(node).starts_with("tfl."));
        let entry = flow.entry.as_ref().map(|entry| entry.0);
        let is_in_scope = |&node: &NodeId| {
            let parent = flow.nodes[node].parent;
            // The exporter needs the region that calls a loop's body to hold nothing else.
            let only_calls = ["func.call", "tfl.yield"].contains(&flow.name(node));
            match is_tflite {
                true => {
                    parent.is_some_and(|parent| SCOPES.contains(&flow.name(parent))) && !only_calls
                }
                false => parent == entry,
            }
        };
        let nodes = || (0..flow.nodes.len()).filter(is_in_scope);
        let is_lifted = |&node: &NodeId| {
            let method = flow.attribute(node, "_quantization_method").unwrap_or_default();
            let is_chosen =
                flow.name(node) != "tf.XlaCallModule" || method.contains("static_range_ptq");
            flow.attribute(node, LIFTED).is_some() && is_chosen
        };
        let has_calls = nodes().any(|node| is_lifted(&node));
        let layers = nodes().filter(|node| {
            is_tflite || is_lifted(node) || (has_calls && POOLS.contains(&flow.name(*node)))
        });
        let around = |node: NodeId| {
            flow.nodes[node].operands.iter().copied().chain(flow.nodes[node].results.clone())
        };
        let mut wires: BTreeSet<WireId> = layers.flat_map(around).collect();
        ensure!(
            !wires.is_empty(),
            "there is nothing to calibrate: that needs TFLite's ops, or the calls that \
             quant-lift-quantizable-spots-as-functions or stablehlo-lift-for-calibration makes"
        );
        let settles = |&node: &NodeId| {
            [".stats", "quantize"].iter().any(|end| flow.name(node).ends_with(end))
        };
        for node in nodes().filter(|node| settles(node) || flow.is_constant(*node)) {
            around(node).for_each(|wire| _ = wires.remove(&wire));
        }
        wires.retain(|&wire| flow.type_of(wire).element == "f32");
        let op = if is_tflite { "quantfork.stats" } else { "quantization.stats" };
        Ok(Self { op, wires, is_tflite, has_settled: nodes().any(|node| settles(&node)) })
    }
}
