//! Finds, for each layer of a quantized model, the same layer of the float model.

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use super::graph::{Graph, Role};
use crate::engine::protocol::{EntryPoint, NodeId, Parameter, Rewiring, WireId};

pub struct Pairing {
    /// The layers are in the order of the quantized model.
    pub layers: Vec<LayerPair>,
    pub outputs: Vec<OutputPair>,
    /// For each input of the float model, its place among the quantized model's.
    pub float_inputs: Vec<usize>,
    pub unmeasured: Unmeasured,
}

pub struct LayerPair {
    pub result: WireId,
    /// The result as the next layers get it, which is once it has been quantized.
    pub passed: WireId,
    /// The float model's value. Only a requantize may have none.
    pub twin: Option<WireId>,
    /// For a requantize, the value that it rounds again.
    pub requantized: Option<WireId>,
}

pub struct OutputPair {
    pub name: String,
    pub wire: WireId,
    pub twin: WireId,
}

/// How many layers have no figures of their own, for each reason.
#[derive(Clone, Copy, Default)]
pub struct Unmeasured {
    pub without_twin: usize,
    /// In loops, branches and the functions that the entry function calls.
    pub nested: usize,
    pub in_other_signatures: usize,
}

/// A model's graph, and the names of its inputs and outputs.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub graph: &'a Graph,
    pub names: &'a EntryPoint,
}

pub fn entry(graph: &Graph) -> Result<NodeId> {
    Ok(graph.flow.entry.as_ref().context("the module has no one entry function to run")?.0)
}

pub fn pair(quantized: Side, float: Side) -> Result<Pairing> {
    let (names, float_names) = (quantized.names, float.names);
    let (quantized, float) = (quantized.graph, float.graph);
    let (function, float_function) = (entry(quantized)?, entry(float)?);
    let functions = [(quantized, function), (float, float_function)];
    let [inputs, twin_inputs] =
        functions.map(|(graph, function)| graph.flow.nodes[function].arguments.clone());
    let [outputs, twin_outputs] = functions.map(|(graph, function)| {
        graph
            .flow
            .children(function)
            .last()
            .map_or(&[][..], |last| &graph.flow.nodes[last].operands)
    });
    ensure!(
        inputs.len() == twin_inputs.len() && outputs.len() == twin_outputs.len(),
        "the float model has other inputs or outputs"
    );
    let float_inputs = places(&float_names.inputs, &names.inputs);
    let mut pairs: Vec<_> =
        (float_inputs.iter().map(|place| inputs.start + place).zip(twin_inputs))
            .filter(|&(input, _)| quantized.schemes[passed_on(quantized, input)].is_some())
            .collect();

    let (mut left, mut right) =
        (layer_results(quantized, function), layer_results(float, float_function));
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
        for [ours, other] in alike.into_values().filter(|[ours, other]| ours.len() == other.len()) {
            left.retain(|wire| !ours.contains(wire));
            right.retain(|wire| !other.contains(wire));
            pairs.extend(ours.into_iter().zip(other));
        }
    }
    let layer = |&(result, twin): &(WireId, WireId)| LayerPair {
        result,
        passed: passed_on(quantized, result),
        twin: Some(twin),
        requantized: None,
    };
    let requantize = |result: WireId| {
        let (source, root) = (quantized.requantized_from(result)?, quantized.root(result));
        let twin = pairs.iter().find(|pair| pair.0 == root).map(|pair| pair.1);
        Some(LayerPair { result, passed: result, twin, requantized: Some(source) })
    };
    let results = quantized.flow.children(function).flat_map(|node| quantized.results(node));
    let mut layers = Vec::from_iter(pairs.iter().map(layer).chain(results.filter_map(requantize)));
    layers.sort_by_key(|layer| layer.result);

    let twins = places(&names.results, &float_names.results);
    let output = |((name, &wire), twin): ((&Parameter, &WireId), usize)| OutputPair {
        name: name.name.clone(),
        wire,
        twin: before_casts(float, twin_outputs[twin]),
    };
    Ok(Pairing {
        layers,
        outputs: names.results.iter().zip(outputs).zip(twins).map(output).collect(),
        float_inputs,
        unmeasured: Unmeasured { without_twin: left.len(), ..out_of_reach(quantized, function) },
    })
}

/// Where each of `wanted` is among `given`: by name if all are there, and else by position.
fn places(wanted: &[Parameter], given: &[Parameter]) -> Vec<usize> {
    let place = |wanted: &Parameter| given.iter().position(|given| given.name == wanted.name);
    let by_name: Option<Vec<usize>> = wanted.iter().map(place).collect();
    by_name.unwrap_or_else(|| (0..wanted.len()).collect())
}

/// Counts the layers that are not at the top of the entry function.
fn out_of_reach(graph: &Graph, function: NodeId) -> Unmeasured {
    let (flow, mut counts) = (&graph.flow, Unmeasured::default());
    let is_signature = |node: NodeId| {
        node != function
            && flow.name(node) == "func.func"
            && flow.attribute(node, "sym_visibility").is_none_or(|seen| seen == "\"public\"")
    };
    for layer in graph.with_role(Role::Layer) {
        let parent = flow.nodes[layer].parent;
        if std::iter::successors(parent, |&node| flow.nodes[node].parent).any(is_signature) {
            counts.in_other_signatures += 1;
        } else if parent != Some(function) {
            counts.nested += 1;
        }
    }
    counts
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
    let alike = chain.filter(|&earlier_wire| {
        graph.is_float(earlier_wire)
            && flow.type_of(earlier_wire).element == flow.type_of(wire).element
    });
    alike.last().unwrap_or(wire)
}

fn layer_results(graph: &Graph, entry: NodeId) -> Vec<WireId> {
    let layers = graph.flow.children(entry).filter(|&node| graph.roles[node] == Role::Layer);
    let results = layers.flat_map(|layer| graph.results(layer));
    results
        .filter(|&wire| {
            graph.is_float(wire)
                || graph.schemes[wire].as_ref().is_some_and(|scheme| !scheme.scales.is_empty())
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
