//! The layers that are still in float after a dequantize or before a quantize, and why.

use super::graph::{Graph, Role};
use super::{Finding, Quantized, ScaleSource, Survey};
use crate::engine::protocol::{NodeId, WireId};

pub struct FloatLayer {
    pub finding: Finding,
    /// Whether it reads another of these layers, which is then the place to look.
    pub is_follower: bool,
    /// How many layers after it are in float with it.
    pub followers: usize,
}

pub fn list(graph: &Graph, folded: &[(u64, usize)]) -> Vec<FloatLayer> {
    let is_float = |layer: NodeId| {
        let mut wires = graph.operands(layer).chain(graph.results(layer));
        // A loop passes floats even if every layer in it is quantized.
        graph.roles[layer] == Role::Layer
            && !graph.has_body(layer)
            && !wires.any(|wire| graph.is_stored(wire))
    };
    let is_data = |&wire: &WireId| graph.constant(graph.root(wire)).is_none();
    let [mut follows, mut leads] = [(); 2].map(|()| vec![false; graph.roles.len()]);
    for layer in (0..graph.roles.len()).filter(|&layer| is_float(layer)) {
        follows[layer] = graph.operands(layer).filter(is_data).any(|wire| {
            graph.lineage(wire).any(|wire| graph.is_stored(wire))
                || graph.flow.definer(graph.root(wire)).is_some_and(|maker| follows[maker])
        });
    }
    for layer in (0..graph.roles.len()).rev().filter(|&layer| is_float(layer)) {
        leads[layer] = graph.results(layer).any(|wire| {
            is_quantized_next(graph, wire) || graph.consumers(wire).iter().any(|&user| leads[user])
        });
    }
    let beside = (0..graph.roles.len()).filter(|&layer| follows[layer] || leads[layer]);
    let (mut found, mut leaders) = (Vec::<FloatLayer>::new(), vec![None; graph.roles.len()]);
    for layer in beside {
        // A value that has a scale was the last of one stretch of float layers.
        let unscaled = graph.operands(layer).filter(|&wire| graph.last_scheme(wire).is_none());
        let mut makers = unscaled.filter_map(|wire| graph.flow.definer(graph.root(wire)));
        let leader: Option<usize> = makers.find_map(|maker| leaders[maker]);
        leaders[layer] = leader.or(Some(found.len()));
        leader.into_iter().for_each(|leader| found[leader].followers += 1);
        let finding = Finding::new(graph, layer, reason(graph, layer, folded));
        found.push(FloatLayer { finding, is_follower: leader.is_some(), followers: 0 });
    }
    found
}

/// A FakeQuant may come before the quantize that was made from it.
fn is_quantized_next(graph: &Graph, wire: WireId) -> bool {
    let quantizes =
        |wire: WireId| graph.users(wire).iter().any(|&user| graph.roles[user] == Role::Quantize);
    let fakes = graph.users(wire).iter().filter(|&&user| graph.roles[user] == Role::FakeQuant);
    quantizes(wire) || fakes.flat_map(|&fake| graph.results(fake)).any(quantizes)
}

fn reason(graph: &Graph, layer: NodeId, folded: &[(u64, usize)]) -> String {
    let (flow, mut reasons) = (&graph.flow, Vec::new());
    let has_tflite =
        || graph.with_role(Role::Layer).any(|other| flow.name(other).starts_with("tfl."));
    if flow.name(layer).starts_with("tfl.custom")
        || (flow.name(layer).starts_with("tf.") && has_tflite())
    {
        reasons.push("it is not one of TFLite's own ops, so it has no quantized kernel".into());
    }
    for (at, wire) in graph.operands(layer).enumerate() {
        if !graph.is_float(wire) || graph.last_scheme(wire).is_some() {
            continue;
        }
        let held =
            graph.constant(graph.root(wire)).and_then(|node| flow.nodes[node].elements.as_ref());
        reasons.push(match held.map(|held| &flow.types[held.type_index]) {
            Some(held_type) => {
                let fold = folded.iter().find(|fold| Some(fold.0) == held_type.count());
                let cause = fold.map(|fold| format!(": step {} folded its FakeQuant away", fold.1));
                format!(
                    "operand {at} is a constant {held_type} with no scale{}",
                    cause.unwrap_or_default()
                )
            }
            None => format!("operand {at}, from {}, has no scale", graph.name_of(graph.root(wire))),
        });
    }
    if graph.results(layer).any(|wire| graph.is_float(wire) && !is_quantized_next(graph, wire)) {
        reasons.push("its result has no scale".into());
    }
    match reasons.is_empty() {
        true => "it has every scale, but no pass has made it a quantized op".into(),
        false => reasons.join("; "),
    }
}

/// Adds the weights that had a FakeQuant before this state, and now have no scale.
pub fn folded(tensors: &[Quantized], previous: Option<&Survey>, state: usize) -> Vec<(u64, usize)> {
    let Some(previous) = previous else { return Vec::new() };
    let is_trained = |old: &&Quantized| {
        old.kind.is_constant() && matches!(old.source, ScaleSource::FakeQuant(_))
    };
    let is_gone = |old: &&Quantized| {
        !tensors.iter().any(|tensor| {
            tensor.kind.is_constant()
                && tensor.count() == old.count()
                && tensor.source == old.source
        })
    };
    let gone = previous.tensors.iter().filter(is_trained).filter(is_gone);
    gone.filter_map(|old| Some((old.count()?, state)))
        .chain(previous.folded.iter().copied())
        .collect()
}
