//! The quantized tensors of one state, and how much of the model they are.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Role};
use super::{FloatLayer, ScaleSource, Weights, floats, sources, warnings};
use crate::engine::protocol::{Flow, NodeId, OpId, WireId};
use crate::ir::layer_names::LayerNames;
use crate::numerics::Shape;
use crate::numerics::numbers::bits_of;
use crate::numerics::scheme::Scheme;

pub struct Survey {
    /// In the order of the layers, each after its constants.
    pub tensors: Vec<Quantized>,
    pub totals: Totals,
    /// Layers that are in float, beside others that are not.
    pub floats: Vec<FloatLayer>,
    pub warnings: Vec<Finding>,
    /// The last state so far with nothing quantized, and the last where that is only simulated.
    pub(super) float_states: [Option<usize>; 2],
    /// The sizes of weights that lost their FakeQuant, each with the state where they did.
    pub(super) folded: Vec<(u64, usize)>,
    pub(super) graph: Graph,
}

pub struct Quantized {
    pub name: String,
    /// The layer that makes it or, for a constant, uses it.
    pub layer: String,
    pub op: String,
    pub op_id: OpId,
    pub kind: TensorKind,
    pub shape: Option<Shape>,
    pub scheme: Arc<Scheme>,
    /// Whether it is rounded and then taken back to float at once.
    pub is_simulated: bool,
    /// The state that gave it this scheme, and the one that it had before that.
    pub since: usize,
    pub earlier: Option<Arc<Scheme>>,
    pub source: ScaleSource,
    pub weights: Option<Arc<Weights>>,
    pub(super) wire: WireId,
    order: (NodeId, TensorKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TensorKind {
    Input,
    Weights,
    Bias,
    Activation,
}

/// Each pair is how many are quantized, and how many there are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub tensors: usize,
    pub layers: [u64; 2],
    pub weights: [u64; 2],
    /// Of the constants alone. A file also holds scales, names and the graph.
    pub bytes: u64,
}

pub struct Finding {
    pub name: String,
    pub op: String,
    pub op_id: OpId,
    pub text: String,
}

impl Survey {
    /// The figures of weights are added later.
    pub(super) fn new(flow: Flow, state: usize, previous: Option<&Self>) -> Self {
        let graph = Graph::new(flow);
        let mut tensors = tensors(&graph, state);
        sources::trace(&graph, &mut tensors, previous);
        let mut float_states = previous.map_or([None; 2], |previous| previous.float_states);
        if tensors.iter().all(|tensor| tensor.is_simulated) {
            float_states[usize::from(!tensors.is_empty())] = Some(state);
        }
        let folded = floats::folded(&tensors, previous, state);
        Self {
            totals: totals(&graph, tensors.len()),
            floats: floats::list(&graph, &folded),
            warnings: warnings::list(&graph, &tensors),
            tensors,
            float_states,
            folded,
            graph,
        }
    }

    /// All the names of the layer that is shown by this one. `None` unless its location names it.
    pub fn layer_names(&self, name: &str) -> Option<LayerNames<'_>> {
        let flow = &self.graph.flow;
        let is_named =
            |&node: &usize| flow.nodes[node].origin.layer.is_some_and(|it| flow.texts[it] == *name);
        flow.layer_names(self.graph.with_role(Role::Layer).find(is_named)?)
    }

    /// The state that holds the float model.
    pub fn float_state(&self) -> Option<usize> {
        self.float_states[0].or(self.float_states[1])
    }
}

impl Quantized {
    pub fn count(&self) -> Option<u64> {
        self.shape.as_ref()?.iter().try_fold(1u64, |count, &size| count.checked_mul(size?))
    }
}

impl TensorKind {
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Weights | Self::Bias)
    }

    pub fn name(self) -> &'static str {
        ["input", "weights", "bias", "activation"][self as usize]
    }
}

impl Finding {
    pub(super) fn new(graph: &Graph, node: NodeId, text: String) -> Self {
        let (name, op) = (graph.name_of_node(node), graph.op_name(node).into());
        Self { name, op, op_id: graph.flow.nodes[node].id, text }
    }
}

pub(super) fn requantized_name(graph: &Graph, wire: WireId) -> String {
    format!("requantized {}", graph.name_of(graph.root(wire)))
}

fn tensors(graph: &Graph, state: usize) -> Vec<Quantized> {
    let flow = &graph.flow;
    let weighted = graph.with_role(Role::Layer).filter_map(|layer| graph.weighted(layer));
    let biases: FxHashSet<WireId> = weighted.map(|operands| graph.root(operands[2])).collect();
    let mut tensors: Vec<Quantized> = Vec::new();
    let mut by_root: FxHashMap<WireId, usize> = FxHashMap::default();
    for wire in (0..flow.wires.len()).filter(|&wire| graph.is_visible(wire)) {
        let Some(scheme) = graph.schemes[wire].clone() else { continue };
        let root = graph.root(wire);
        let (constant, maker) = (graph.constant(root), flow.wires[root].owner);
        let kind = match constant {
            Some(_) if biases.contains(&root) => TensorKind::Bias,
            Some(_) => TensorKind::Weights,
            None if flow.definer(root).is_none() => TensorKind::Input,
            None => TensorKind::Activation,
        };
        let user = constant.and_then(|_| graph.consumers(wire).into_iter().min());
        let is_dequantized =
            graph.users(wire).iter().all(|&user| graph.roles[user] == Role::Dequantize);
        let held = constant.and_then(|node| flow.nodes[node].elements.as_ref());
        // A quantized bias has no location of its own.
        let namesake = user.filter(|_| flow.place(maker).is_none());
        let name = namesake.map_or_else(|| graph.name_of(root), |user| graph.name_of_node(user));
        let requantize = graph.requantized_from(wire).and(flow.definer(wire));
        let tensor = Quantized {
            layer: user.map_or(name.clone(), |user| graph.name_of_node(user)),
            name: if requantize.is_some() { requantized_name(graph, wire) } else { name },
            op: graph.op_name(user.or(requantize).unwrap_or(maker)).into(),
            op_id: flow.nodes[flow.wires[wire].owner].id,
            kind,
            shape: held
                .map_or(flow.type_of(wire), |held| &flow.types[held.type_index])
                .shape
                .clone(),
            is_simulated: !graph.is_stored(wire) || (!graph.is_stored(root) && is_dequantized),
            scheme,
            since: state,
            earlier: None,
            source: ScaleSource::Unknown(state),
            weights: None,
            wire,
            order: (user.unwrap_or(maker), kind),
        };
        // A FakeQuant and the casts that were made from it are one tensor.
        let is_twin =
            |other: &Quantized| other.is_simulated && other.scheme.has_scales_of(&tensor.scheme);
        match by_root.get(&root).filter(|&&at| is_twin(&tensors[at])) {
            Some(&at) => tensors[at] = tensor,
            None => {
                by_root.insert(root, tensors.len());
                tensors.push(tensor);
            }
        }
    }
    tensors.sort_by_key(|tensor| tensor.order);
    tensors
}

fn totals(graph: &Graph, tensors: usize) -> Totals {
    let (flow, mut totals) = (&graph.flow, Totals { tensors, ..Totals::default() });
    // The layers inside a loop count, and the loop does not.
    for layer in graph.with_role(Role::Layer).filter(|&layer| !graph.has_body(layer)) {
        let mut wires = graph.operands(layer).chain(graph.results(layer));
        totals.layers[0] += u64::from(wires.any(|wire| graph.is_stored(wire)));
        totals.layers[1] += 1;
    }
    let mut seen = FxHashSet::default();
    for node in graph.with_role(Role::Constant) {
        let Some(held) = &flow.nodes[node].elements else { continue };
        let held_type = &flow.types[held.type_index];
        let cast = graph
            .results(node)
            .flat_map(|wire| graph.users(wire))
            .flat_map(|&user| graph.results(user));
        let mut wires =
            graph.results(node).chain(cast.filter(|&wire| graph.constant(wire) == Some(node)));
        let scheme = wires.find_map(|wire| graph.schemes[wire].as_ref());
        let bits =
            scheme.map(|scheme| scheme.storage.bits).or(bits_of(&held_type.element)).unwrap_or(64);
        // A file has equal constants once.
        if held.digest.is_none_or(|digest| seen.insert(digest)) {
            let count = held_type.count().unwrap_or(0);
            let is_weight = scheme.is_some()
                || (count > 1 && crate::numerics::numbers::is_float(&held_type.element));
            totals.bytes =
                totals.bytes.saturating_add(count.saturating_mul(bits.into()).div_ceil(8));
            for (total, counts) in totals.weights.iter_mut().zip([scheme.is_some(), is_weight]) {
                *total = total.saturating_add(if counts { count } else { 0 });
            }
        }
    }
    totals
}
