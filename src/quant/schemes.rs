//! Finds each value's scale: in its type, or else in the operands and attributes of the ops around it.

use std::sync::Arc;

use super::graph::Graph;
use crate::engine::numbers::parse_number;
use crate::engine::protocol::{NodeId, WireId};
use crate::engine::scheme::{Grain, Scheme, Storage};

pub fn is_fake_quant(op: &str) -> bool {
    let is_own = op.starts_with("tf.FakeQuantWith")
        || op.starts_with("tf.QuantizeAndDequantizeV")
        || op.contains("fake_quant");
    is_own && op.contains('.') && !op.contains("Grad")
}

pub fn of_wires(graph: &Graph) -> Vec<Option<Arc<Scheme>>> {
    let flow = &graph.flow;
    let typed: Vec<_> =
        flow.types.iter().map(|own| Scheme::parse(&own.element).map(Arc::new)).collect();
    let mut schemes: Vec<_> =
        flow.wires.iter().map(|wire| typed[wire.type_index].clone()).collect();
    for node in 0..flow.nodes.len() {
        let (op, result) = (Op { graph, node }, graph.results(node).next());
        let mut set = |wire: Option<WireId>, scheme: &dyn Fn(WireId) -> Option<Scheme>| {
            if let Some((wire, scheme)) = wire.and_then(|wire| Some((wire, scheme(wire)?))) {
                schemes[wire] = Some(Arc::new(scheme));
            }
        };
        let first = graph.operand(node, 0);
        match graph.op_name(node) {
            name if is_fake_quant(name) => set(result, &|wire| op.simulated(wire)),
            "tf.QuantizeV2" => set(result, &|wire| op.ranged(wire)),
            "tf.Dequantize" => set(first, &|wire| op.ranged(wire)),
            "tfl.dequantize" => set(first, &|wire| {
                let is_half = flow.type_of(wire).element == "f16" && graph.constant(wire).is_some();
                Storage::named("f16").filter(|_| is_half).map(Scheme::bare)
            }),
            name => {
                for (operand, scales) in scale_operands(name, flow.nodes[node].operands.len()) {
                    let wire = operand.map_or(result, |at| graph.operand(node, at));
                    set(wire, &|wire| op.given(wire, scales));
                }
            }
        }
    }
    for node in 0..flow.nodes.len() {
        let is_kept = ["tf.MaxPool", "tf.Reshape", "tf.ConcatV2"].contains(&flow.name(node));
        let source = integers_behind(graph, node).or(graph.operand(node, 0).filter(|_| is_kept));
        if let Some((source, result)) = source.zip(graph.results(node).next())
            && schemes[result].is_none()
            && flow.type_of(source).element == "i8"
            && flow.type_of(result).element == "i8"
        {
            schemes[result] = schemes[source].clone();
        }
    }
    schemes
}

/// TensorFlow's quantizer pools integers by casting them to float and back. For one of those ops,
/// the value that it started from.
pub fn integers_behind(graph: &Graph, node: NodeId) -> Option<WireId> {
    let earlier = |node: NodeId| {
        graph
            .operand(node, 0)
            .filter(|_| ["tf.Cast", "tf.AvgPool", "tf.Round"].contains(&graph.flow.name(node)))
    };
    let chain = std::iter::successors(earlier(node), |&wire| earlier(graph.flow.definer(wire)?));
    chain.take(4).find(|&wire| graph.flow.type_of(wire).element == "i8")
}

/// For TensorFlow's ops and composite functions: each quantized operand, or `None` for the
/// result, with the operand that has its scales. The zero points come next.
fn scale_operands(name: &str, count: usize) -> Vec<(Option<usize>, usize)> {
    let all = |tensors: usize| {
        (0..=tensors).map(|at| ((at < tensors).then_some(at), tensors + 2 * at)).collect()
    };
    let is_layer = name.starts_with("tf.UniformQuantized") || name.starts_with("quantized_");
    match name {
        "tf.UniformQuantize" => vec![(None, 1)],
        "tf.UniformDequantize" => vec![(Some(0), 1)],
        "tf.UniformRequantize" => all(1),
        _ if name.starts_with("quantize_") => vec![(None, 1)],
        _ if name.starts_with("dequantize_") => vec![(Some(0), 1)],
        // Only the weights are quantized.
        _ if is_layer && count == 4 => vec![(Some(1), 2)],
        _ if is_layer && count > 4 && count % 3 == 2 => all(count / 3),
        _ => Vec::new(),
    }
}

struct Op<'a> {
    graph: &'a Graph,
    node: NodeId,
}

impl Op<'_> {
    fn given(&self, wire: WireId, at: usize) -> Option<Scheme> {
        let (scales, points) =
            (self.graph.numbers(self.node, at)?, self.graph.numbers(self.node, at + 1)?);
        let mut storage = self.storage(wire)?;
        if let Some(ends) =
            self.number("quantization_min_val").zip(self.number("quantization_max_val"))
        {
            (storage.lowest, storage.highest) = (ends.0 as i64, ends.1 as i64);
        }
        let zero_points =
            points.iter().cycle().take(scales.len()).map(|&point| point as i64).collect();
        Some(Scheme { storage, grain: self.grain(wire, scales.len())?, scales, zero_points })
    }

    /// `tf.QuantizeV2` and `tf.Dequantize` have a range, and a mode that says how to use it.
    fn ranged(&self, wire: WireId) -> Option<Scheme> {
        let mut storage = self.storage(wire)?;
        storage.lowest += i64::from(self.is_set("narrow_range"));
        let is_symmetric = self.graph.flow.attribute(self.node, "mode") == Some("\"SCALED\"");
        self.covering(wire, storage, is_symmetric)
    }

    fn simulated(&self, wire: WireId) -> Option<Scheme> {
        let is_symmetric = self.graph.flow.name(self.node).contains("QuantizeAndDequantize");
        let says = |name: &str| self.graph.flow.attribute(self.node, name);
        let is_signed =
            self.is_set("is_signed") || (is_symmetric && says("signed_input") != Some("false"));
        let bits =
            self.number("num_bits").or_else(|| self.graph.numbers(self.node, 3)?.first().copied());
        let mut storage = Storage::named(&format!(
            "{}{}",
            if is_signed { 'i' } else { 'u' },
            bits.unwrap_or(8.0)
        ))?;
        storage.lowest += i64::from(self.is_set("narrow_range"));
        // Without a given range, each run takes that of its own values.
        let is_given = says("range_given")
            .map_or(!is_symmetric || says("num_bits").is_none(), |said| said == "true");
        let known = self.covering(wire, storage.clone(), is_symmetric).filter(|_| is_given);
        known.or(Some(Scheme::bare(storage)))
    }

    /// The range is nudged so that zero is one of the levels.
    fn covering(&self, wire: WireId, storage: Storage, is_symmetric: bool) -> Option<Scheme> {
        let is_fixed = self.graph.flow.nodes[self.node].operands.len() == 1;
        let end = |name: &str, operand: usize, default: f64| match is_fixed {
            true => self.numbers(name).or(Some(vec![default])),
            false => self.graph.numbers(self.node, operand),
        };
        let (lowest, highest) = (storage.lowest as f64, storage.highest as f64);
        let slot = |(low, high): (f64, f64)| {
            if is_symmetric {
                return ((high / highest).max(if lowest < 0.0 { low / lowest } else { 0.0 }), 0);
            }
            let scale = (high - low) / (highest - lowest);
            (scale, (lowest - low / scale).round().max(lowest).min(highest) as i64)
        };
        let ends = end("min", 1, -6.0)?.into_iter().zip(end("max", 2, 6.0)?);
        let (scales, zero_points): (Vec<f64>, _) = ends.map(slot).unzip();
        Some(Scheme { storage, grain: self.grain(wire, scales.len())?, scales, zero_points })
    }

    fn storage(&self, wire: WireId) -> Option<Storage> {
        let element = &self.graph.flow.type_of(wire).element;
        let storage = Scheme::parse(element).map(|own| own.storage).or(Storage::named(element));
        storage.filter(|storage| !storage.is_float())
    }

    /// Where no attribute names the axis, it is the last one of that size.
    fn grain(&self, wire: WireId, scales: usize) -> Option<Grain> {
        if scales == 1 {
            return Some(Grain::Tensor);
        }
        let named = ["axis", "quantization_axis"].into_iter().find_map(|name| self.number(name));
        let sized = || {
            self.graph
                .flow
                .type_of(wire)
                .shape
                .as_ref()?
                .iter()
                .rposition(|&size| size == Some(scales as u64))
        };
        named.filter(|&axis| axis >= 0.0).map(|axis| axis as usize).or_else(sized).map(Grain::Axis)
    }

    fn is_set(&self, attribute: &str) -> bool {
        self.graph.flow.attribute(self.node, attribute) == Some("true")
    }

    fn number(&self, attribute: &str) -> Option<f64> {
        self.numbers(attribute)?.first().copied()
    }

    /// Of `1.5 : f32`, or of an array of such.
    fn numbers(&self, attribute: &str) -> Option<Vec<f64>> {
        let all =
            self.graph.flow.attribute(self.node, attribute)?.trim_matches(['[', ']']).split(',');
        all.map(|own| parse_number(own.split(':').next()?)).collect()
    }
}
