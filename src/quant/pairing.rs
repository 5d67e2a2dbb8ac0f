//! Finds, for each layer of a quantized model, the same layer of the float model.

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::graph::{Graph, Role};
use crate::engine::protocol::{NodeId, Rewiring, WireId};

pub struct Pairing {
    /// For each layer: its result, the value that the next layers get, and the float model's.
    pub layers: Vec<[WireId; 3]>,
    /// The quantized model's, and the float model's.
    pub outputs: Vec<[WireId; 2]>,
    /// How many of the quantized model's layers have no twin.
    pub unpaired: usize,
}

pub fn entry(graph: &Graph) -> Result<NodeId> {
    Ok(graph.flow.entry.as_ref().context("the module has no one entry function to run")?.0)
}

pub fn pair(quantized: &Graph, float: &Graph) -> Result<Pairing> {
    let (own, other) = (entry(quantized)?, entry(float)?);
    let inputs = [(quantized, own), (float, other)]
        .map(|(graph, entry)| graph.flow.nodes[entry].arguments.clone());
    let outputs = [(quantized, own), (float, other)].map(|(graph, entry)| {
        graph.flow.children(entry).last().map_or(&[][..], |last| &graph.flow.nodes[last].operands)
    });
    ensure!(
        inputs[0].len() == inputs[1].len() && outputs[0].len() == outputs[1].len(),
        "the float model has other inputs or outputs"
    );
    let is_quantized =
        |pair: &(WireId, WireId)| quantized.schemes[passed_on(quantized, pair.0)].is_some();
    let mut pairs: Vec<_> = inputs[0].clone().zip(inputs[1].clone()).filter(is_quantized).collect();

    let (mut left, mut right) = (layer_results(quantized, own), layer_results(float, other));
    right.retain(|&wire| float.flow.type_of(wire).element == "f32");
    for (by_name, by_op) in [(true, true), (true, false), (false, true)] {
        let key = |graph: &Graph, wire: WireId| {
            let (flow, node) = (&graph.flow, graph.flow.wires[wire].owner);
            (
                by_name.then(|| graph.name_of(wire)),
                by_op.then(|| flow.name(node).to_owned()),
                flow.attribute(node, "fused_activation_function").map(str::to_owned),
                // One file may have a batch of 1 where the other has any.
                flow.type_of(wire).shape.as_ref().map(|shape| shape.get(1..).map(<[_]>::to_vec)),
            )
        };
        let mut alike: FxHashMap<_, [Vec<WireId>; 2]> = FxHashMap::default();
        left.iter().for_each(|&wire| alike.entry(key(quantized, wire)).or_default()[0].push(wire));
        right.iter().for_each(|&wire| alike.entry(key(float, wire)).or_default()[1].push(wire));
        // A guess would show as an error of the layer.
        for [own, other] in alike.into_values().filter(|[own, other]| own.len() == other.len()) {
            left.retain(|wire| !own.contains(wire));
            right.retain(|wire| !other.contains(wire));
            pairs.extend(own.into_iter().zip(other));
        }
    }
    pairs.sort_unstable();
    let outputs =
        outputs[0].iter().zip(outputs[1]).map(|(&own, &other)| [own, before_casts(float, other)]);
    Ok(Pairing {
        layers: pairs
            .into_iter()
            .map(|(own, other)| [own, passed_on(quantized, own), other])
            .collect(),
        outputs: outputs.collect(),
        unpaired: left.len(),
    })
}

/// MLIR folds a `quant.dcast` of a `quant.qcast` away as it lowers them, and with it the rounding.
pub fn with_simulation(graph: &Graph) -> Rewiring {
    let casts =
        graph.with_role(Role::Quantize).filter(|&node| graph.flow.name(node) == "quant.qcast");
    Rewiring {
        shields: casts.flat_map(|node| graph.results(node)).collect(),
        ..Rewiring::default()
    }
}

/// Takes out every cast that only simulates quantization, which leaves the float model.
pub fn without_simulation(float: &Graph) -> Rewiring {
    let casts = (0..float.roles.len()).rev().filter(|&node| float.roles[node].is_cast());
    let results = casts.clone().filter_map(|node| float.results(node).next());
    let bypasses =
        results.map(|wire| (wire, before_casts(float, wire))).filter(|(old, new)| old != new);
    Rewiring { bypasses: bypasses.collect(), unwanted: casts.collect(), ..Rewiring::default() }
}

/// The earliest value of the same type that it is a cast of. Wrappers are not looked into.
fn before_casts(graph: &Graph, wire: WireId) -> WireId {
    let flow = &graph.flow;
    let earlier = |&wire: &WireId| {
        let cast = flow.definer(wire).filter(|&node| graph.roles[node].is_cast())?;
        flow.nodes[cast].operands.first().copied()
    };
    let chain = std::iter::successors(Some(wire), earlier).take(64);
    let alike = chain.filter(|&own| {
        graph.is_float(own) && flow.type_of(own).element == flow.type_of(wire).element
    });
    alike.last().unwrap_or(wire)
}

fn layer_results(graph: &Graph, entry: NodeId) -> Vec<WireId> {
    let layers = graph.flow.children(entry).filter(|&node| graph.roles[node] == Role::Layer);
    let results = layers.flat_map(|layer| graph.results(layer));
    results
        .filter(|&wire| {
            graph.is_float(wire)
                || graph.schemes[wire].as_ref().is_some_and(|own| !own.scales.is_empty())
        })
        .collect()
}

/// A float value as it is once it has been quantized, if it is.
fn passed_on(graph: &Graph, wire: WireId) -> WireId {
    let flow = &graph.flow;
    let home =
        flow.definer(wire).map_or(Some(flow.wires[wire].owner), |node| flow.nodes[node].parent);
    let next = |&wire: &WireId| {
        let is_next = |&&user: &&NodeId| {
            matches!(graph.roles[user], Role::Quantize | Role::FakeQuant)
                && flow.nodes[user].parent == home
        };
        graph
            .results(*graph.users(wire).iter().filter(|_| graph.is_float(wire)).find(is_next)?)
            .next()
    };
    std::iter::successors(Some(wire), next).take(64).last().unwrap_or(wire)
}
