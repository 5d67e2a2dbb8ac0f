//! A flow in the terms of quantization: layers, and the casts between them.

use std::sync::Arc;

use super::schemes;
use crate::engine::protocol::{BIASED, Flow, NodeId, WireId};
use crate::numerics::numbers::is_float;
use crate::numerics::scheme::Scheme;

/// Ops that only hand on what is inside them, or what they are given.
const WRAPPERS: [&str; 4] =
    ["tf_executor.island", "tf_executor.graph", "tfl.custom_tf", "tf.Identity"];
/// How the quantizers name the functions that stand for single layers.
const LIBRARY: [&str; 4] = ["quantize", "dequantize", "internal_", "composite_"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Constant,
    Quantize,
    Dequantize,
    /// Rounds as quantizing would, and stays in float.
    FakeQuant,
    /// Records a calibrated range.
    Stats,
    Layer,
    Other,
    /// Inside a function that stands for a layer.
    Hidden,
}

pub struct Graph {
    pub flow: Flow,
    pub roles: Vec<Role>,
    pub schemes: Vec<Option<Arc<Scheme>>>,
    /// For each wire, the one that it stands for once wrappers are looked through.
    real: Vec<WireId>,
    users: Vec<Vec<NodeId>>,
}

impl Role {
    pub fn is_cast(self) -> bool {
        matches!(self, Self::Quantize | Self::Dequantize | Self::FakeQuant | Self::Stats)
    }
}

impl Graph {
    pub fn new(flow: Flow) -> Self {
        let (real, users) = (unwrapped(&flow), vec![Vec::new(); flow.wires.len()]);
        let mut graph = Self { flow, roles: Vec::new(), schemes: Vec::new(), real, users };
        graph.schemes = schemes::of_wires(&graph);
        for node in 0..graph.flow.nodes.len() {
            let role = graph.role_of(node);
            graph.roles.push(role);
            if !graph.is_wrapping(node) {
                Vec::from_iter(graph.operands(node))
                    .into_iter()
                    .for_each(|wire| graph.users[wire].push(node));
            }
        }
        graph
    }

    pub fn with_role(&self, role: Role) -> impl DoubleEndedIterator<Item = NodeId> {
        (0..self.roles.len()).filter(move |&node| self.roles[node] == role)
    }

    pub fn operands(&self, node: NodeId) -> impl Iterator<Item = WireId> {
        self.flow.nodes[node].operands.iter().map(|&wire| self.real[wire])
    }

    pub fn operand(&self, node: NodeId, at: usize) -> Option<WireId> {
        self.flow.nodes[node].operands.get(at).map(|&wire| self.real[wire])
    }

    pub fn results(&self, node: NodeId) -> std::ops::Range<WireId> {
        self.flow.nodes[node].results.clone()
    }

    pub fn users(&self, wire: WireId) -> &[NodeId] {
        &self.users[wire]
    }

    /// Whether it is a value of its own, in a function that is not a layer's inside.
    pub fn is_visible(&self, wire: WireId) -> bool {
        self.real[wire] == wire && self.roles[self.flow.wires[wire].owner] != Role::Hidden
    }

    pub fn definer_role(&self, wire: WireId) -> Role {
        self.flow.definer(wire).map_or(Role::Other, |node| self.roles[node])
    }

    pub fn is_float(&self, wire: WireId) -> bool {
        is_float(&self.flow.type_of(wire).element)
    }

    /// Whether it holds integers that stand for reals, or is a constant in half precision.
    pub fn is_stored(&self, wire: WireId) -> bool {
        self.schemes[wire].is_some() && self.definer_role(wire) != Role::FakeQuant
    }

    /// The wire, then each that it was cast from.
    pub fn lineage(&self, wire: WireId) -> impl Iterator<Item = WireId> {
        let earlier = |&wire: &WireId| {
            self.operand(self.flow.definer(wire).filter(|&node| self.roles[node].is_cast())?, 0)
        };
        // A graph region may have a cycle.
        std::iter::successors(Some(wire), earlier).take(64)
    }

    /// The layer's result, the constant or the input that a value is a cast of.
    pub fn root(&self, wire: WireId) -> WireId {
        self.lineage(wire).last().unwrap_or(wire)
    }

    /// The scheme that a value last had.
    pub fn last_scheme(&self, wire: WireId) -> Option<&Arc<Scheme>> {
        self.lineage(wire).find_map(|wire| self.schemes[wire].as_ref())
    }

    /// If a value is quantized from one that had another scale, that one.
    pub fn requantized_from(&self, wire: WireId) -> Option<WireId> {
        let scheme =
            self.schemes[wire].as_ref().filter(|_| self.definer_role(wire) == Role::Quantize)?;
        let source = self.lineage(wire).skip(1).find(|&earlier| self.schemes[earlier].is_some())?;
        let is_stored = self.is_stored(source) && self.constant(self.root(wire)).is_none();
        (is_stored && self.schemes[source].as_ref() != Some(scheme)).then_some(source)
    }

    /// A function that stands for a single layer is no body.
    pub fn has_body(&self, node: NodeId) -> bool {
        let mut inside = self.flow.children(node).map(|child| self.flow.name(child));
        self.callee(node).is_some_and(|function| !is_library(function))
            || (self.roles[node] == Role::Layer && inside.any(|op| op.starts_with("tfl.")))
    }

    pub fn is_concatenation(&self, node: NodeId) -> bool {
        let name = self.flow.name(node).to_lowercase();
        name.contains(".concat") || name.ends_with(".pack")
    }

    /// Whether each value of its result is a sum of products, as in a convolution.
    pub fn is_contraction(&self, node: NodeId) -> bool {
        let name = self.op_name(node).to_lowercase();
        ["conv", "fully_connected", "matmul", "dot", "lstm"].iter().any(|op| name.contains(op))
    }

    /// The ops in its regions, and in the functions that those call.
    pub fn inside(&self, node: NodeId) -> Vec<NodeId> {
        let (flow, mut found, mut next) = (&self.flow, vec![node], 0);
        while let Some(&outer) = found.get(next) {
            let is_callee = |name: &str, function: NodeId| {
                flow.attribute(function, "sym_name").map(|own| own.trim_matches('"')) == Some(name)
            };
            let callee = self.callee(outer).and_then(|name| {
                (0..flow.nodes.len()).find(|&node| is_callee(name, node) && !found.contains(&node))
            });
            found.extend(flow.children(outer).chain(callee));
            next += 1;
        }
        found.split_off(1)
    }

    /// For each wire, whether this one is computed from it.
    pub fn upstream(&self, wire: WireId) -> Vec<bool> {
        let (mut is_met, mut waiting) = (vec![false; self.flow.wires.len()], vec![self.real[wire]]);
        while let Some(wire) = waiting.pop() {
            if !std::mem::replace(&mut is_met[wire], true)
                && let Some(node) = self.flow.definer(wire)
            {
                let readers = self.flow.children(node).chain([node]);
                waiting.extend(readers.flat_map(|reader| self.operands(reader)));
            }
        }
        is_met
    }

    /// Whether a layer takes a constant that has been quantized.
    pub fn has_quantized_constant(&self, layer: NodeId) -> bool {
        self.operands(layer).any(|wire| {
            self.constant(self.root(wire)).is_some() && self.last_scheme(wire).is_some()
        })
    }

    /// The op that holds a value's elements.
    pub fn constant(&self, wire: WireId) -> Option<NodeId> {
        let node = self.flow.definer(wire)?;
        let stored = self.operand(node, 0).filter(|_| self.flow.name(node).ends_with(".scast"));
        let node = stored.map_or(Some(node), |stored| self.flow.definer(stored))?;
        Some(node).filter(|&node| self.flow.is_constant(node))
    }

    pub fn numbers(&self, node: NodeId, operand: usize) -> Option<Vec<f64>> {
        self.flow.numbers(self.constant(self.operand(node, operand)?)?)
    }

    /// The ops that use a value or a cast of it, and are not casts themselves.
    pub fn consumers(&self, wire: WireId) -> Vec<NodeId> {
        let (mut waiting, mut casts, mut found) = (vec![wire], Vec::new(), Vec::new());
        while let Some(wire) = waiting.pop() {
            for &user in self.users(wire) {
                if !self.roles[user].is_cast() {
                    found.push(user);
                } else if !casts.contains(&user) {
                    casts.push(user);
                    waiting.extend(self.results(user));
                }
            }
        }
        found
    }

    /// The function that an op calls.
    pub fn callee(&self, node: NodeId) -> Option<&str> {
        let symbol = ["f", "callee", "_entry_function"]
            .into_iter()
            .find_map(|name| self.flow.attribute(node, name));
        symbol?.strip_prefix('@')
    }

    /// A call goes by its function.
    pub fn op_name(&self, node: NodeId) -> &str {
        self.callee(node).filter(|name| is_library(name)).unwrap_or(self.flow.name(node))
    }

    /// The name of a layer's result, a constant or an input.
    pub fn name_of(&self, wire: WireId) -> String {
        let owner = self.flow.wires[wire].owner;
        let node = &self.flow.nodes[owner];
        if node.arguments.contains(&wire) {
            let at = wire - node.arguments.start;
            let entry = self.flow.entry.as_ref().filter(|entry| entry.0 == owner);
            let function = self
                .flow
                .attribute(owner, "sym_name")
                .map_or(self.flow.name(owner), |name| name.trim_matches('"'));
            return entry
                .and_then(|entry| entry.1.inputs.get(at))
                .map_or(format!("{function} arg{at}"), |input| input.name.clone());
        }
        let place = self.name_of_node(owner);
        match wire - node.results.start {
            0 => place,
            at => format!("{place}#{at}"),
        }
    }

    pub fn name_of_node(&self, node: NodeId) -> String {
        self.flow.place(node).unwrap_or_else(|| self.op_name(node).into())
    }

    /// The operands that are a layer's input, its weights and its bias.
    pub fn weighted(&self, node: NodeId) -> Option<[WireId; 3]> {
        let name = self.op_name(node);
        let lifted = (is_library(name) && name.contains("with_bias")).then_some([0, 1, 2]);
        let places =
            BIASED.iter().find(|(op, _)| *op == name).map(|&(_, places)| places).or(lifted)?;
        let [input, weights, bias] = places.map(|at| self.operand(node, at));
        Some([input?, weights?, bias?])
    }

    fn is_wrapping(&self, node: NodeId) -> bool {
        let is_wrapper = |node: NodeId| WRAPPERS.contains(&self.flow.name(node));
        let ends_one = || {
            self.results(node).is_empty() && self.flow.nodes[node].parent.is_some_and(is_wrapper)
        };
        is_wrapper(node) || ends_one()
    }

    /// Its parent's role must be known.
    fn role_of(&self, node: NodeId) -> Role {
        let (flow, name) = (&self.flow, self.op_name(node));
        let parent = flow.nodes[node].parent.map(|parent| self.roles[parent]);
        let is_private = flow.attribute(node, "sym_visibility") == Some("\"private\"");
        let symbol = flow.attribute(node, "sym_name").map(|name| name.trim_matches('"'));
        let short = name.rsplit('.').next().unwrap_or(name);
        let is_real = |wire: WireId| self.is_float(wire) || self.schemes[wire].is_some();
        let is_scalar = |wire: WireId| flow.type_of(wire).shape.as_ref().is_some_and(Vec::is_empty);
        match short {
            _ if parent == Some(Role::Hidden) || (is_private && symbol.is_some_and(is_library)) => {
                Role::Hidden
            }
            _ if flow.is_constant(node) => Role::Constant,
            _ if flow.nodes[node].operands.is_empty() || self.is_wrapping(node) => Role::Other,
            "quantize" | "qcast" | "uniform_quantize" | "UniformQuantize" | "UniformRequantize"
            | "QuantizeV2" => Role::Quantize,
            "dequantize" | "dcast" | "uniform_dequantize" | "UniformDequantize" | "Dequantize" => {
                Role::Dequantize
            }
            _ if name.starts_with("quantize_") => Role::Quantize,
            _ if name.starts_with("dequantize_") => Role::Dequantize,
            _ if schemes::is_fake_quant(name) => Role::FakeQuant,
            "stats" => Role::Stats,
            "scast" | "ReadVariableOp" | "read_variable" => Role::Other,
            _ if self.results(node).all(|wire| self.is_float(wire))
                && schemes::integers_behind(self, node)
                    .is_some_and(|wire| self.schemes[wire].is_some()) =>
            {
                Role::Other
            }
            // The body of a reduction, or of a linalg op.
            _ if parent == Some(Role::Layer) && self.results(node).all(is_scalar) => Role::Other,
            // The body of a loop or a branch may only call the function that has its layers.
            "call" if parent == Some(Role::Layer) => Role::Other,
            _ if self.results(node).any(is_real) => Role::Layer,
            _ => Role::Other,
        }
    }
}

fn is_library(function: &str) -> bool {
    LIBRARY.iter().any(|start| function.starts_with(start)) && !function.contains('.')
}

fn unwrapped(flow: &Flow) -> Vec<WireId> {
    let mut real: Vec<WireId> = (0..flow.wires.len()).collect();
    for (id, node) in
        flow.nodes.iter().enumerate().filter(|&(node, _)| WRAPPERS.contains(&flow.name(node)))
    {
        let given = flow.children(id).last().map_or(node, |last| &flow.nodes[last]);
        let pairs = node
            .results
            .clone()
            .zip(&given.operands)
            .chain(node.arguments.clone().zip(&node.operands));
        pairs.for_each(|(wire, &other)| real[wire] = other);
    }
    let last = |wire: WireId| {
        let chain = std::iter::successors(Some(wire), |&current| {
            Some(real[current]).filter(|&next| next != current)
        });
        chain.take(64).last().unwrap_or(wire)
    };
    (0..real.len()).map(last).collect()
}
