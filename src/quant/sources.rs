//! Follows each tensor from the step before, and works out where a new scale came from.
//!
//! No pass says so. A source is named only if it gives that very scale.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::graph::{Graph, Role};
use super::warnings::bias_mismatch;
use super::{Quantized, Survey, TensorKind};
use crate::engine::protocol::{NodeId, WireId};
use crate::numerics::scheme::Scheme;

/// Ops that move or pick values, and so can keep a scale.
const SAME_SCALE: &str = "average_pool_2d batch_to_space_nd broadcast_in_dim broadcast_to concatenate \
    concatenation depth_to_space dynamic_slice expand_dims gather gather_nd max_pool_2d maximum minimum \
    mirror_pad pack pad padv2 reduce_max reduce_min reduce_window reshape resize_bilinear \
    resize_nearest_neighbor reverse_v2 select select_v2 slice space_to_batch_nd space_to_depth split \
    split_v squeeze strided_slice tile transpose unpack AvgPool ConcatV2 MaxPool Reshape";

/// Ops whose kernels need a result of this width.
const FIXED_RANGES: [(&str, f64); 5] = [
    ("tfl.softmax", 1.0),
    ("tfl.logistic", 1.0),
    ("tfl.tanh", 2.0),
    ("tfl.l2_normalization", 2.0),
    ("tfl.log_softmax", 16.0),
];

#[derive(Clone, Debug, PartialEq)]
pub enum ScaleSource {
    /// A FakeQuant op at this place.
    FakeQuant(String),
    Calibration([f64; 2]),
    Weights,
    Bias,
    FixedRange,
    Neighbour {
        name: String,
        through: String,
        source: Box<Self>,
    },
    /// It has none.
    Nothing,
    /// The scale first appeared in this state, and nothing explains it.
    Unknown(usize),
}

pub fn trace(graph: &Graph, tensors: &mut [Quantized], previous: Option<&Survey>) {
    let mut unexplained = vec![true; tensors.len()];
    if let Some(previous) = previous {
        inherit(tensors, &previous.tensors, &mut unexplained);
    }
    let ranges = previous.map(|previous| calibrated(&previous.graph)).unwrap_or_default();
    let by_wire: FxHashMap<WireId, usize> = (tensors.iter().zip(0..))
        .flat_map(|(tensor, at)| [(graph.root(tensor.wire), at), (tensor.wire, at)])
        .collect();
    let tensor_of = |wire: WireId| graph.lineage(wire).find_map(|wire| by_wire.get(&wire).copied());
    let mut links = vec![Vec::new(); tensors.len()];
    for layer in graph.with_role(Role::Layer).filter(|&layer| keeps_scale(graph.flow.name(layer))) {
        for result in graph.results(layer).filter_map(tensor_of) {
            for operand in graph.operands(layer).filter_map(tensor_of) {
                if tensors[operand].scheme.has_scales_of(&tensors[result].scheme) {
                    links[operand].push((result, layer));
                    links[result].push((operand, layer));
                }
            }
        }
    }
    // A neighbour explains more than a tensor's own range does, so each source is followed at once.
    let spread = |tensors: &mut [Quantized], unexplained: &mut [bool], start: usize| {
        let source = match tensors[start].source.clone() {
            ScaleSource::Neighbour { source, .. } => source,
            source => Box::new(source),
        };
        let mut waiting = VecDeque::from([start]);
        while let Some(from) = waiting.pop_front() {
            for &(to, layer) in &links[from] {
                if std::mem::take(&mut unexplained[to]) {
                    let (name, through) = (tensors[from].name.clone(), graph.op_name(layer).into());
                    tensors[to].source =
                        ScaleSource::Neighbour { name, through, source: source.clone() };
                    waiting.push_back(to);
                }
            }
        }
    };
    for at in 0..tensors.len() {
        let is_linked = !links[at].is_empty();
        let find_source = || own_source(graph, &tensors[at], is_linked, previous, &ranges);
        if let Some(source) = unexplained[at].then(find_source).flatten() {
            (tensors[at].source, unexplained[at]) = (source, false);
        }
        if !unexplained[at] {
            spread(tensors, &mut unexplained, at);
        }
    }
    for at in 0..tensors.len() {
        if !tensors[at].kind.is_constant() && std::mem::take(&mut unexplained[at]) {
            spread(tensors, &mut unexplained, at);
        }
    }
}

/// A tensor is known by its name and its scales, then by its scales, then by its name.
fn inherit(tensors: &mut [Quantized], earlier: &[Quantized], unexplained: &mut [bool]) {
    let mut is_taken = vec![false; earlier.len()];
    let mut is_placed = vec![false; tensors.len()];
    for (by_name, by_scale) in [(true, true), (false, true), (true, false)] {
        let key = |tensor: &Quantized| {
            let first = tensor
                .scheme
                .scales
                .first()
                .filter(|_| by_scale)
                .map(|&scale| (scale as f32).to_bits());
            (by_name.then(|| tensor.name.clone()), tensor.kind.is_constant(), first, tensor.count())
        };
        let mut waiting: FxHashMap<_, Vec<usize>> = FxHashMap::default();
        for (at, tensor) in earlier.iter().enumerate().rev().filter(|&(at, _)| !is_taken[at]) {
            waiting.entry(key(tensor)).or_default().push(at);
        }
        for (at, tensor) in tensors.iter_mut().enumerate() {
            let found = waiting.get_mut(&key(tensor)).filter(|_| !is_placed[at]).and_then(Vec::pop);
            let Some(found) = found else { continue };
            let old = &earlier[found];
            (is_taken[found], is_placed[at]) = (true, true);
            if old.scheme == tensor.scheme {
                (tensor.since, tensor.earlier) = (old.since, old.earlier.clone());
            } else {
                tensor.earlier = Some(old.scheme.clone());
            }
            if old.scheme.has_scales_of(&tensor.scheme) {
                (tensor.source, unexplained[at]) = (old.source.clone(), false);
            }
        }
    }
}

fn own_source(
    graph: &Graph,
    tensor: &Quantized,
    is_linked: bool,
    previous: Option<&Survey>,
    ranges: &[(String, [f64; 2])],
) -> Option<ScaleSource> {
    let (scheme, root) = (&tensor.scheme, graph.root(tensor.wire));
    let fake = graph.lineage(tensor.wire).find(|&wire| graph.definer_role(wire) == Role::FakeQuant);
    let earlier = || previous.iter().flat_map(|previous| &previous.tensors);
    let trained = earlier().find(|old| {
        matches!(old.source, ScaleSource::FakeQuant(_))
            && old.kind == tensor.kind
            && old.scheme.has_scales_of(scheme)
    });
    let width = scheme.range().map_or(0.0, |[low, high]| high - low);
    let is_fixed = FIXED_RANGES.iter().any(|(op, fixed_width)| {
        // In 16 bits they are symmetric.
        *op == tensor.op
            && [1.0, 2.0].iter().any(|times| (width / (fixed_width * times) - 1.0).abs() < 0.005)
    });
    let fitting = || ranges.iter().filter(|(_, range)| gives(*range, scheme));
    // Lifting renames layers, but a range that fits another's scale is no chance.
    let range = fitting().find(|(name, _)| *name == tensor.name).or(fitting().find(|_| !is_linked));
    let fits_bias = |layer: NodeId| bias_mismatch(graph, layer) == Some(None);
    match tensor.kind {
        _ if let Some(fake) = fake.filter(|&fake| {
            graph.schemes[fake]
                .as_ref()
                .is_some_and(|fake_scheme| fake_scheme.has_scales_of(scheme))
        }) =>
        {
            Some(ScaleSource::FakeQuant(graph.name_of(fake)))
        }
        _ if scheme.scales.is_empty() => Some(ScaleSource::Nothing),
        _ if let Some(trained) = trained => Some(trained.source.clone()),
        TensorKind::Bias if graph.consumers(root).into_iter().any(fits_bias) => {
            Some(ScaleSource::Bias)
        }
        TensorKind::Activation if is_fixed => Some(ScaleSource::FixedRange),
        TensorKind::Activation | TensorKind::Input => {
            range.map(|&(_, range)| ScaleSource::Calibration(range))
        }
        // Their figures tell whether they fill the range.
        TensorKind::Weights | TensorKind::Bias => None,
    }
}

/// Whether an op of this name only moves or picks values, so that its operands share its scale.
pub fn keeps_scale(op: &str) -> bool {
    let name = op.rsplit('.').next().unwrap_or_default();
    SAME_SCALE.split_whitespace().any(|listed| listed == name)
}

/// The ranges that a state records, each with its value's name.
pub fn calibrated(graph: &Graph) -> Vec<(String, [f64; 2])> {
    let range = |stats: NodeId| {
        let name = graph.name_of(graph.root(graph.operand(stats, 0)?));
        Some((name, graph.flow.numbers(stats)?.try_into().ok()?))
    };
    graph.with_role(Role::Stats).filter_map(range).collect()
}

/// Whether a range, widened to hold zero or made symmetric, has a scheme's scale.
fn gives([low, high]: [f64; 2], scheme: &Scheme) -> bool {
    let steps = (scheme.storage.levels() - 1) as f64;
    let widths = [high.max(0.0) - low.min(0.0), 2.0 * high.abs().max(low.abs())];
    let is_scale = |scale: f64| {
        widths.iter().any(|width| (width / steps - scale).abs() <= 1e-4 * scale + 1e-8)
    };
    matches!(scheme.scales[..], [scale] if is_scale(scale))
}
