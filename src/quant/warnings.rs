//! Scales that are wrong on their face.

use super::graph::{Graph, Role};
use super::{Finding, Quantized, TensorKind, schemes};
use crate::engine::protocol::NodeId;
use crate::numerics::scheme::Scheme;
use crate::text::{figure, plural};

/// The quantizers widen an empty range to about a tenth of this.
const NARROWEST: f64 = 1e-5;
const WIDEST: f64 = 1e8;
/// Requantizing to a scale this many times as large costs four bits.
const CLASH: f64 = 16.0;

pub fn list(graph: &Graph, tensors: &[Quantized]) -> Vec<Finding> {
    let mut found = Vec::new();
    for layer in graph.with_role(Role::Layer) {
        let texts = [clash(graph, layer), bias_mismatch(graph, layer).flatten()];
        found.extend(texts.into_iter().flatten().map(|text| Finding::new(graph, layer, text)));
    }
    for cast in graph.with_role(Role::Dequantize) {
        found.extend(misreading(graph, cast).map(|text| Finding::new(graph, cast, text)));
    }
    for stats in graph.with_role(Role::Stats) {
        if let (Some(&[low, high]), Some(value)) =
            (graph.flow.numbers(stats).as_deref(), graph.operand(stats, 0))
            && !(f64::MIN_POSITIVE..WIDEST).contains(&(high - low))
        {
            let text =
                format!("degenerate range: calibration saw {} to {}", figure(low), figure(high));
            found.push(Finding {
                name: graph.name_of(graph.root(value)),
                ..Finding::new(graph, stats, text)
            });
        }
    }
    let faulty = tensors.iter().filter_map(|tensor| Some((tensor, degenerate(tensor)?)));
    let faulty = Vec::from_iter(faulty);
    // A mask's range is handed from one op to the next.
    for run in faulty.chunk_by(|(first, _), (next, _)| first.scheme.scales == next.scheme.scales) {
        let (tensor, text) = &run[0];
        let company = match run.len() - 1 {
            0 => String::new(),
            others => format!(", as can {} after it", plural(others, "tensor")),
        };
        found.push(Finding {
            name: tensor.name.clone(),
            op: tensor.op.clone(),
            op_id: tensor.op_id,
            text: format!("degenerate range: {text}{company}"),
        });
    }
    found
}

/// Each operand counts with the scale that it was made with, whatever requantizes it on the way.
fn clash(graph: &Graph, layer: NodeId) -> Option<String> {
    if !graph.is_concatenation(layer) {
        return None;
    }
    let first =
        |wire| graph.lineage(wire).filter_map(|earlier| graph.schemes[earlier].as_deref()).last();
    let cast = graph
        .results(layer)
        .flat_map(|wire| graph.users(wire))
        .filter(|&&user| graph.roles[user].is_cast());
    let mut results = graph.results(layer).chain(cast.flat_map(|&user| graph.results(user)));
    let result = results.find_map(|wire| graph.schemes[wire].as_deref());
    let mut distinct: Vec<&Scheme> = Vec::new();
    for scheme in graph
        .operands(layer)
        .filter_map(first)
        .chain(result)
        .filter(|scheme| !scheme.scales.is_empty())
    {
        let is_same = |other: &&Scheme| {
            other.has_scales_of(scheme)
                && (other.zero_points == scheme.zero_points || other.storage != scheme.storage)
        };
        if !distinct.iter().any(is_same) {
            distinct.push(scheme);
        }
    }
    let texts = distinct
        .iter()
        .map(|scheme| format!("{}:{}", figure(scheme.scales[0]), scheme.zero_points[0]));
    let ranges = distinct.iter().filter_map(|scheme| scheme.range()).map(|[low, high]| high - low);
    let widest = ranges.clone().fold(0.0, f64::max);
    // Nearly every concatenation requantizes something, and mostly at little cost.
    (ranges.fold(widest, f64::min) * CLASH < widest).then(|| {
        format!(
            "clashing scales: it joins {}, so some values are rounded twice",
            Vec::from_iter(texts).join(", ")
        )
    })
}

fn misreading(graph: &Graph, cast: NodeId) -> Option<String> {
    let written = graph.schemes[graph.operand(cast, 0)?].as_deref()?;
    let read = schemes::read_by(graph, cast)?;
    let differs = |(written, read): &([f64; 2], [f64; 2])| {
        (0..2).any(|end| (written[end] - read[end]).abs() > (written[1] - written[0]) * 0.01)
    };
    let (written, read) = written.ranges().zip(read.ranges()).find(differs)?;
    let [written, read] = [written, read].map(figure_range);
    Some(format!("it reads its operand as {read}, which was quantized as {written}"))
}

/// `None` unless the layer has all three scales. Then what is wrong with the bias's, if anything is.
pub fn bias_mismatch(graph: &Graph, layer: NodeId) -> Option<Option<String>> {
    let [input, weights, bias] = graph.weighted(layer)?.map(|wire| {
        graph.last_scheme(wire).map(|scheme| &scheme.scales[..]).filter(|scales| !scales.is_empty())
    });
    let (input, weights, bias) = (input?[0], weights?, bias?);
    let mut channels = (0..weights.len().max(bias.len()))
        .map(|at| (at, bias[at % bias.len()], input * weights[at % weights.len()]));
    let wrong = channels.find(|(_, actual, wanted)| (actual - wanted).abs() > 1e-4 * wanted.abs());
    Some(wrong.map(|(at, actual, wanted)| {
        let place = if bias.len() > 1 { format!(" in channel {at}") } else { String::new() };
        format!(
            "the bias scale{place} is {}, and the kernel takes it for input × weight = {}",
            figure(actual),
            figure(wanted)
        )
    }))
}

fn degenerate(tensor: &Quantized) -> Option<String> {
    let Scheme { storage, scales, zero_points, .. } = &*tensor.scheme;
    if let Some(point) =
        zero_points.iter().find(|point| !(storage.lowest..=storage.highest).contains(point))
    {
        return Some(format!(
            "the zero point {point} is not a value of {}, so 0 cannot be stored",
            storage.name
        ));
    }
    // A sum in 32 bits has room to spare.
    let widest =
        if tensor.kind == TensorKind::Bias || storage.bits > 16 { f64::INFINITY } else { WIDEST };
    // A constant may be as small as it likes: pruning and folded batch norms leave such channels.
    let narrowest = if tensor.kind.is_constant() { f64::MIN_POSITIVE } else { NARROWEST };
    let bad: Vec<_> = tensor
        .scheme
        .ranges()
        .enumerate()
        .filter(|(_, [low, high])| !(narrowest..widest).contains(&(high - low)))
        .collect();
    let (at, [low, high]) = bad.first()?;
    let place = match scales.len() {
        1 => String::new(),
        all => format!(" in channel {at}; {} of {all} channels are like that", bad.len()),
    };
    Some(format!("the {} can hold {}{place}", tensor.kind.name(), figure_range([*low, *high])))
}

pub fn figure_range<Number: Into<f64>>([low, high]: [Number; 2]) -> String {
    format!("{} to {}", figure(low.into()), figure(high.into()))
}
