//! Finds each value's scale: in its type, or else in the operands and attributes of the ops around it.

use std::sync::Arc;

use super::graph::Graph;
use crate::engine::protocol::{NodeId, WireId};
use crate::numerics::numbers::parse_number;
use crate::numerics::scheme::{Grain, Scheme, Storage};

pub fn is_fake_quant(op: &str) -> bool {
    let is_own = op.starts_with("tf.FakeQuantWith")
        || op.starts_with("tf.QuantizeAndDequantizeV")
        || op.contains("fake_quant");
    is_own && op.contains('.') && !op.contains("Grad")
}

pub fn of_wires(graph: &Graph) -> Vec<Option<Arc<Scheme>>> {
    let flow = &graph.flow;
    let typed: Vec<_> =
        flow.types.iter().map(|tensor| Scheme::parse(&tensor.element).map(Arc::new)).collect();
    let mut schemes: Vec<_> =
        flow.wires.iter().map(|wire| typed[wire.type_index].clone()).collect();
    for node in 0..flow.nodes.len() {
        let (op, result) = (Op { graph, node }, graph.results(node).next());
        let first = graph.operand(node, 0);
        let is_written = first
            .and_then(|wire| schemes[wire].as_ref())
            .is_some_and(|scheme| !scheme.scales.is_empty());
        let mut set = |wire: Option<WireId>, scheme: &dyn Fn(WireId) -> Option<Scheme>| {
            if let Some((wire, scheme)) = wire.and_then(|wire| Some((wire, scheme(wire)?))) {
                schemes[wire] = Some(Arc::new(scheme));
            }
        };
        match graph.op_name(node) {
            name if is_fake_quant(name) => set(result, &|wire| op.simulated(wire)),
            "tf.QuantizeV2" => set(result, &|wire| op.ranged(wire)),
            // A tensor's scheme is the one that it was written with.
            "tf.Dequantize" if is_written => {}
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

/// The scheme by which a `tf.Dequantize` reads its operand.
pub fn read_by(graph: &Graph, node: NodeId) -> Option<Scheme> {
    let operand = graph.operand(node, 0).filter(|_| graph.op_name(node) == "tf.Dequantize")?;
    Op { graph, node }.ranged(operand)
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

/// How an op lays its levels over a range.
#[derive(Clone, Copy, PartialEq)]
enum Fit {
    /// Zero is stored as zero, and the wider side sets the scale.
    Symmetric,
    /// The range is moved until zero is one of its levels.
    Nudged,
    /// The range is moved by less than a step, so that each level is a multiple of the scale.
    Shifted,
    /// The ends of the range are the first and the last level.
    Exact,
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
        let slots = Vec::from_iter(scales.into_iter().zip(points.into_iter().cycle()));
        Some(Scheme::new(storage, self.grain(wire, slots.len())?, &slots))
    }

    /// `tf.QuantizeV2` and `tf.Dequantize` have a range, and a mode that says how to use it.
    fn ranged(&self, wire: WireId) -> Option<Scheme> {
        let mut storage = self.storage(wire)?;
        let fit = match self.graph.flow.attribute(self.node, "mode") {
            Some("\"SCALED\"") => Fit::Symmetric,
            Some("\"MIN_FIRST\"") => Fit::Shifted,
            _ => Fit::Exact,
        };
        storage.lowest += i64::from(fit == Fit::Symmetric && self.is_set("narrow_range"));
        let mut ranges = self.ranges()?;
        // Quantizing first widens the range, to hold zero and to have a least width.
        if self.graph.op_name(self.node) == "tf.QuantizeV2" {
            let least = self.number("ensure_minimum_range").unwrap_or(0.01);
            for [low, high] in &mut ranges {
                let width = low.abs().max(high.abs()).max(1.0) * least;
                *low = low.min(0.0);
                *high = high.max(*low + width).max(0.0);
            }
        }
        self.covering(wire, storage, fit, &ranges)
    }

    fn simulated(&self, wire: WireId) -> Option<Scheme> {
        let name = self.graph.flow.name(self.node);
        let is_symmetric = name.contains("QuantizeAndDequantize");
        let says = |name: &str| self.graph.flow.attribute(self.node, name);
        let is_signed =
            self.is_set("is_signed") || (is_symmetric && says("signed_input") != Some("false"));
        let has_bits_operand = name.ends_with("DequantizeV3");
        let bits = match has_bits_operand {
            true => *self.graph.numbers(self.node, 3)?.first()?,
            false => self.number("num_bits").unwrap_or(8.0),
        };
        let mut storage = Storage::named(&format!("{}{bits}", if is_signed { 'i' } else { 'u' }))?;
        storage.lowest += i64::from(self.is_set("narrow_range") && (is_signed || !is_symmetric));
        // Without a given range, each run takes that of its own values.
        let is_given =
            says("range_given").map_or(!is_symmetric || has_bits_operand, |said| said == "true");
        let fit = if is_symmetric { Fit::Symmetric } else { Fit::Nudged };
        let ranges = self.ranges().filter(|_| is_given);
        let known = ranges.and_then(|ranges| self.covering(wire, storage.clone(), fit, &ranges));
        known.or(Some(Scheme::bare(storage)))
    }

    /// The lowest and the highest real value of each slot, from operands or from attributes.
    fn ranges(&self) -> Option<Vec<[f64; 2]>> {
        let is_fixed = self.graph.flow.nodes[self.node].operands.len() == 1;
        let end = |name: &str, operand: usize, default: f64| match is_fixed {
            true => self.numbers(name).or(Some(vec![default])),
            false => self.graph.numbers(self.node, operand),
        };
        Some(end("min", 1, -6.0)?.into_iter().zip(end("max", 2, 6.0)?).map(Into::into).collect())
    }

    fn covering(
        &self,
        wire: WireId,
        storage: Storage,
        fit: Fit,
        ranges: &[[f64; 2]],
    ) -> Option<Scheme> {
        let (lowest, highest) = (storage.lowest as f64, storage.highest as f64);
        let slot = |&[low, high]: &[f64; 2]| {
            let scale = (high - low) / (highest - lowest);
            let steps_to_zero = -low / scale;
            match fit {
                Fit::Symmetric => {
                    ((high / highest).max(if lowest < 0.0 { low / lowest } else { 0.0 }), 0.0)
                }
                _ if scale == 0.0 => (scale, lowest),
                Fit::Nudged => (scale, (lowest + steps_to_zero).round().max(lowest).min(highest)),
                Fit::Shifted => (scale, lowest + steps_to_zero.round()),
                Fit::Exact => (scale, lowest + steps_to_zero),
            }
        };
        let slots = Vec::from_iter(ranges.iter().map(slot));
        Some(Scheme::new(storage, self.grain(wire, slots.len())?, &slots))
    }

    fn storage(&self, wire: WireId) -> Option<Storage> {
        let element = &self.graph.flow.type_of(wire).element;
        let storage =
            Scheme::parse(element).map(|scheme| scheme.storage).or(Storage::named(element));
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

    /// The numbers in an attribute such as `1.5 : f32`, or in an array of those.
    fn numbers(&self, attribute: &str) -> Option<Vec<f64>> {
        let all =
            self.graph.flow.attribute(self.node, attribute)?.trim_matches(['[', ']']).split(',');
        all.map(|item| parse_number(item.split(':').next()?)).collect()
    }
}
