//! The step that runs a model on the user's samples, and writes the ranges that it sees into the IR.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashSet;

use super::{Route, Source, Walk, program};
use crate::engine::protocol::{
    Diagnostic, Extent, Flow, NodeId, Report, Request, Rewiring, Severity, WireId,
};
use crate::sync::lock;
use crate::text::plural;

const NO_DATA: &str = "calibrating needs data, because the range of each layer's values sets its \
    scale. Give typical inputs with --input X.npy, or with # in the workbench. \
    The recipes tflite-dynamic and tflite-float16 need none";

/// TensorFlow's and StableHLO's quantizers put this on the calls that they will quantize.
const LIFTED: &str = "_tfl_quant_trait";

/// TensorFlow's quantizer hands a scale on through these only if their results have ranges.
const POOLS: [&str; 2] = ["tf.AvgPool", "tf.MaxPool"];

pub struct Calibration {
    /// The op that the quantizer reads ranges from.
    op: &'static str,
    ranges: Vec<(WireId, [f32; 2])>,
    diagnostics: Vec<Diagnostic>,
}

pub fn calibrate(
    walk: &mut Walk,
    route: &Route,
    state: usize,
    is_symmetric: bool,
) -> Result<Report> {
    let (started, key) = (Instant::now(), route.keys[state]);
    let known = lock(&route.source.calibrations).get(&key).cloned();
    let found = known.map_or_else(|| gather(walk, &route.source).map(Arc::new), Ok)?;
    lock(&route.source.calibrations).insert(key, found.clone());
    let ranges = found
        .ranges
        .iter()
        .map(|&(wire, own)| (wire, if is_symmetric { symmetric(own) } else { own }));
    let report = walk.ask(&Request::Annotate(found.op.into(), ranges.collect()))?;
    Ok(Report { diagnostics: found.diagnostics.clone(), time: started.elapsed(), ..report })
}

/// TFLite's 16-bit kernels need a zero point of 0. A symmetric range puts it at -0.5, which
/// `tfl-prepare-quantize` rounds either way, so this takes the next range that rounds to 0.
fn symmetric([low, high]: [f32; 2]) -> [f32; 2] {
    let least = low.abs().max(high.abs()).max(1e-5);
    let rounds_to_zero = |end: &f32| end / (2.0 * end / 65535.0) > 32767.5;
    let end = std::iter::successors(Some(least), |end| Some(end.next_up()))
        .take(1 << 16)
        .find(rounds_to_zero);
    [-1.0, 1.0].map(|sign| sign * end.unwrap_or(least))
}

fn gather(walk: &mut Walk, source: &Source) -> Result<Calibration> {
    let (entry, flow): (_, Flow) = (walk.entry_point()?, walk.ask(&Request::Flow)?);
    let function = flow.entry.as_ref().context("the module has no entry function")?.0;
    let (op, wanted) = values_to_watch(&flow, function)?;
    let inputs = flow.nodes[function].arguments.clone();
    let results: Vec<WireId> = wanted.iter().copied().filter(|own| !inputs.contains(own)).collect();
    if results.is_empty() {
        let said = Diagnostic::new(Severity::Remark, "every layer has a range or a scale already");
        return Ok(Calibration { op, ranges: Vec::new(), diagnostics: vec![said] });
    }
    let feed = source.samples.as_ref().context(NO_DATA)?.feed(&entry, true)?;

    let rewiring = Rewiring { results: results.clone(), ..Rewiring::default() };
    let compiled =
        program::rewired(walk.copy()?, rewiring, source).context("cannot run the model")?;
    let mut extents = vec![Extent::EMPTY; inputs.len() + results.len()];
    program::run_on(walk, &[compiled.into()], &feed, Request::Extents, |more: Vec<Extent>| {
        extents.iter_mut().zip(more).for_each(|(all, more)| all.add(more))
    })?;

    let seen: Vec<_> =
        inputs.chain(results).zip(extents).filter(|own| wanted.contains(&own.0)).collect();
    let finite = seen.iter().filter(|(_, extent)| extent.range[0] <= extent.range[1]);
    let ranges: Vec<_> = finite.map(|(wire, extent)| (*wire, extent.range)).collect();
    let summary = format!("found {} on {}", plural(ranges.len(), "range"), feed.label());
    let mut diagnostics = vec![match feed.is_random {
        true => Diagnostic::new(Severity::Warning, summary + "; real data will have other ranges"),
        false => Diagnostic::new(Severity::Remark, summary),
    }];
    for (wire, extent) in seen.iter().filter(|own| own.1.not_finite > 0) {
        let (node, count) = (&flow.nodes[flow.wires[*wire].owner], extent.not_finite);
        let message =
            format!("{count} of its values were NaN or infinite; its range leaves them out");
        diagnostics.push(Diagnostic {
            frames: flow.texts.frame(node.origin).into_iter().collect(),
            op: Some(flow.texts[node.name].into()),
            op_ids: [Some(node.id); 2],
            ..Diagnostic::new(Severity::Warning, message)
        });
    }
    Ok(Calibration { op, ranges, diagnostics })
}

/// TFLite wants the range of every value, and the other quantizers those around their calls.
fn values_to_watch(flow: &Flow, function: NodeId) -> Result<(&'static str, Vec<WireId>)> {
    let is_tflite = flow.children(function).any(|node| flow.name(node).starts_with("tfl."));
    let is_quantizable = |&node: &NodeId| {
        let method = flow.attribute(node, "_quantization_method").unwrap_or_default();
        let is_chosen =
            flow.name(node) != "tf.XlaCallModule" || method.contains("static_range_ptq");
        is_tflite || (flow.attribute(node, LIFTED).is_some() && is_chosen)
    };
    let has_calls = flow.children(function).any(|node| is_quantizable(&node));
    let layers = flow
        .children(function)
        .filter(|node| is_quantizable(node) || (has_calls && POOLS.contains(&flow.name(*node))));
    let around = |node: NodeId| {
        flow.nodes[node].operands.iter().copied().chain(flow.nodes[node].results.clone())
    };
    let mut wires: Vec<WireId> = layers.flat_map(around).collect();
    ensure!(
        !wires.is_empty(),
        "there is nothing to calibrate: that needs TFLite's ops, or the calls that \
         quant-lift-quantizable-spots-as-functions or stablehlo-lift-for-calibration makes"
    );
    let needs_none = |&node: &NodeId| {
        flow.is_constant(node)
            || [".stats", "quantize"].iter().any(|end| flow.name(node).ends_with(end))
    };
    let settled: FxHashSet<WireId> =
        flow.children(function).filter(needs_none).flat_map(around).collect();
    wires.sort_unstable();
    wires.dedup();
    wires.retain(|&wire| flow.type_of(wire).element == "f32" && !settled.contains(&wire));
    Ok((if is_tflite { "quantfork.stats" } else { "quantization.stats" }, wires))
}
