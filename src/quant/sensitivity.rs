//! Why an op makes much of a small error in what it reads.

use super::Layer;
use super::graph::Graph;
use crate::engine::protocol::{NodeId, WireId};

const STEEP_AT_ZERO: [&str; 6] =
    ["log", "log1p", "rsqrt", "sqrt", "reciprocal", "l2_normalization"];
const DIVISIONS: [&str; 3] = ["div", "divide", "realdiv"];
/// These turn a difference of 1 into a large change, however large their operand is.
const UNIT_SCALED: [&str; 9] =
    ["softmax", "log_softmax", "exp", "exponential", "logistic", "sigmoid", "tanh", "sin", "cos"];
const SUMS: [&str; 7] = ["add", "addv2", "sub", "subtract", "squared_difference", "mean", "sum"];
/// These give integers that do not depend on the values of their operand.
const OF_SHAPE: [&str; 4] = ["shape", "size", "rank", "get_dimension_size"];

#[derive(Clone, Copy)]
pub enum Sensitivity {
    ToSmallValues,
    ToSmallDifferences,
    /// Its result is far smaller than its terms.
    Cancellation,
    Unknown,
}

impl Sensitivity {
    /// `is_steep` is whether this is the layer's [`steep_input`].
    pub(super) fn of(layer: &Layer, input: &Layer, is_steep: bool) -> Self {
        let (op, given) = (short_name(&layer.op), &input.accumulated);
        if is_steep {
            Self::ToSmallValues
        } else if UNIT_SCALED.contains(&&*op) && given.rmse() > 0.05 {
            Self::ToSmallDifferences
        } else if SUMS.contains(&&*op) && layer.accumulated.rms() * 3.0 < given.rms() {
            Self::Cancellation
        } else {
            Self::Unknown
        }
    }
}

/// The input near whose zero a layer's result changes without bound.
pub fn steep_input(graph: &Graph, layers: &[Layer], layer: &Layer) -> Option<usize> {
    let op = short_name(&layer.op);
    let is_division = DIVISIONS.contains(&&*op);
    let operand = graph.operand(layer.node, usize::from(is_division));
    Layer::giving(graph, layers, operand.filter(|_| is_division || STEEP_AT_ZERO.contains(&&*op))?)
}

/// The op that makes a layer's indices or booleans out of real values, such as an argmax.
pub fn chooser(graph: &Graph, layer: NodeId) -> Option<NodeId> {
    let is_real = |wire: WireId| graph.is_float(wire) || graph.schemes[wire].is_some();
    let (mut waiting, mut seen) = (vec![layer], vec![layer]);
    while let Some(node) = waiting.pop() {
        let integers = graph.operands(node).filter(|&wire| !is_real(wire));
        for maker in integers.filter_map(|wire| graph.flow.definer(wire)) {
            if seen.contains(&maker) || OF_SHAPE.contains(&&*short_name(graph.op_name(maker))) {
                continue;
            }
            if graph.operands(maker).any(|wire| is_real(wire) && graph.last_scheme(wire).is_some())
            {
                return Some(maker);
            }
            seen.push(maker);
            waiting.push(maker);
        }
    }
    None
}

fn short_name(op: &str) -> String {
    op.rsplit('.').next().unwrap_or(op).to_lowercase()
}
