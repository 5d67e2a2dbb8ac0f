//! A module as a graph of ops and values, and changes to it that are given in those terms.

use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Bytes, OpId, Origin, Text, Texts};
use crate::ir::layer_names::LayerNames;
use crate::numerics::TensorType;
use crate::numerics::numbers::Numbers;

/// Indices into a [`Flow`]'s nodes and its wires. They hold for any copy of the module.
pub type NodeId = usize;
pub type WireId = usize;

/// TFLite's layers with a bias, each with the operands that are its input, its weights and its bias.
pub const BIASED: [(&str, [usize; 3]); 6] = [
    ("tfl.conv_2d", [0, 1, 2]),
    ("tfl.conv_3d", [0, 1, 2]),
    ("tfl.conv_3d_transpose", [2, 1, 3]),
    ("tfl.depthwise_conv_2d", [0, 1, 2]),
    ("tfl.fully_connected", [0, 1, 2]),
    ("tfl.transpose_conv", [2, 1, 3]),
];

/// TFLite's layers that have gates inside them, which need ranges too.
pub const FUSED_RECURRENT: [&str; 2] = ["tfl.lstm", "tfl.unidirectional_sequence_lstm"];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Flow {
    /// Each op comes before the ops inside it.
    pub nodes: Vec<Node>,
    pub wires: Vec<Wire>,
    /// A type that is not a tensor counts as the element of one with no dimensions.
    pub types: Vec<TensorType>,
    pub texts: Texts,
    pub entry: Option<(NodeId, super::EntryPoint)>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Node {
    pub id: OpId,
    pub name: Text,
    pub origin: Origin,
    /// All the names in its location, of which its origin has one.
    pub location_names: Vec<Text>,
    pub parent: Option<NodeId>,
    pub operands: Vec<WireId>,
    pub results: Range<WireId>,
    /// The arguments of all its blocks.
    pub arguments: Range<WireId>,
    /// Without types and elements, and cut short unless they are arrays.
    pub attributes: Vec<(Text, Text)>,
    /// Its value, or the range that it records.
    pub elements: Option<Elements>,
}

/// A value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Wire {
    pub owner: NodeId,
    pub type_index: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Elements {
    /// `None` unless they are stored as plain bytes.
    pub digest: Option<u64>,
    pub type_index: usize,
    /// Empty if there are many: `request::Elements` has those.
    pub data: Bytes,
}

/// Makes the entry function show what goes on inside it. It is then called `main`.
#[derive(Default, Serialize, Deserialize)]
pub struct Rewiring {
    /// The uses of each first value get the second instead.
    pub bypasses: Vec<(WireId, WireId)>,
    /// Erased in this order, each if nothing uses it by then.
    pub unwanted: Vec<NodeId>,
    /// Each goes through a call that returns it, which no fold sees through.
    pub shields: Vec<WireId>,
    /// The uses of each get a new input instead.
    pub cuts: Vec<WireId>,
    pub results: Vec<WireId>,
    /// Values anywhere in a TFLite model. The lowest and the highest of each follow the results.
    pub probes: Vec<WireId>,
    /// Another signature, to take the entry function's place.
    pub entry: Option<NodeId>,
}

impl Flow {
    pub fn name(&self, node: NodeId) -> &str {
        &self.texts[self.nodes[node].name]
    }

    pub fn attribute(&self, node: NodeId, name: &str) -> Option<&str> {
        let mut attributes = self.nodes[node].attributes.iter();
        attributes.find(|&&(key, _)| self.texts[key] == *name).map(|&(_, value)| &self.texts[value])
    }

    pub fn type_of(&self, wire: WireId) -> &TensorType {
        &self.types[self.wires[wire].type_index]
    }

    /// `None` for a block's argument.
    pub fn definer(&self, wire: WireId) -> Option<NodeId> {
        Some(self.wires[wire].owner).filter(|&owner| self.nodes[owner].results.contains(&wire))
    }

    pub fn is_constant(&self, node: NodeId) -> bool {
        self.nodes[node].elements.is_some() && self.nodes[node].operands.is_empty()
    }

    /// The ops right inside another. They follow it, and end where an op outside it comes.
    pub fn children(&self, parent: NodeId) -> impl Iterator<Item = NodeId> {
        let inside = (parent + 1..self.nodes.len())
            .take_while(move |&node| self.nodes[node].parent >= Some(parent));
        inside.filter(move |&node| self.nodes[node].parent == Some(parent))
    }

    /// A node's elements, if they are few.
    pub fn numbers(&self, node: NodeId) -> Option<Vec<f64>> {
        let elements = self.nodes[node].elements.as_ref()?;
        let tensor = &self.types[elements.type_index];
        let count = tensor.count().filter(|&count| count <= Elements::FEW)?;
        let numbers = Numbers::new(&elements.data, &tensor.element, count)?;
        Some((0..count as usize).map(|at| numbers.get(at)).collect())
    }

    pub fn layer_names(&self, node: NodeId) -> Option<LayerNames<'_>> {
        let names = self.nodes[node].location_names.iter().map(|&name| &self.texts[name]);
        LayerNames::new(self.name(node), names)
    }

    /// Layers side by side whose names differ only in their TensorFlow functions keep those, so
    /// that each can be chosen alone.
    pub fn tell_layers_apart(&mut self) {
        let mut namesakes: FxHashMap<_, Vec<(NodeId, String)>> = FxHashMap::default();
        for (at, node) in
            self.nodes.iter().enumerate().filter(|(_, node)| !node.operands.is_empty())
        {
            let Some(names) = self.layer_names(at) else { continue };
            let key = (node.parent, node.name, node.origin.layer);
            namesakes.entry(key).or_default().push((at, names.qualified_name().into()));
        }
        let differs = |layers: &Vec<(NodeId, String)>| layers.iter().any(|it| it.1 != layers[0].1);
        for (node, name) in namesakes.into_values().filter(differs).flatten() {
            self.nodes[node].origin.layer = Some(self.texts.add(&name));
        }
    }

    /// The layer that an op's location names, or else where it is.
    pub fn place(&self, node: NodeId) -> Option<String> {
        let origin = self.nodes[node].origin;
        let position = || {
            let at = self.texts.position(origin)?;
            Some(format!("{}:{}:{}", at.file.rsplit('/').next()?, at.line, at.column))
        };
        origin.layer.map(|layer| self.texts[layer].to_owned()).or_else(position)
    }
}

impl Elements {
    /// Up to this many elements are sent with the flow, which covers any list of scales or ranges.
    pub const FEW: u64 = 8192;
}
