//! The step that runs a model on the user's samples, and writes the ranges that it sees into the IR.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};

use super::watched::Watched;
use super::{Route, Source, Walk, litert_steps, program};
use crate::engine::protocol::{
    Diagnostic, EntryPoint, Extent, FUSED_RECURRENT, Flow, Kernels, NodeId, Program, Report,
    Rewiring, Severity, WireId, request,
};
use crate::eval::Feed;
use crate::sync::lock;
use crate::text::plural;

const NO_DATA: &str = "calibrating needs data, because the range of each layer's values sets its \
    scale. Give typical inputs with --input X.npy, or with # in the workbench. \
    The recipes tflite-dynamic and tflite-float16 need none";

pub struct Calibration {
    found: Found,
    diagnostics: Vec<Diagnostic>,
}

enum Found {
    /// The op that the quantizer reads ranges from, and each value's range.
    Ranges(&'static str, Vec<(WireId, [f32; 2])>),
    /// A TFLite file that holds them.
    Model(Vec<u8>),
}

pub fn calibrate(
    walk: &mut Walk,
    route: &Route,
    state: usize,
    is_symmetric: bool,
) -> Result<Report> {
    let (started, key) = (Instant::now(), route.keys[state]);
    let known = lock(&route.source.calibrations).get(&key).cloned();
    let calibration = known.map_or_else(|| gather(walk, &route.source).map(Arc::new), Ok)?;
    lock(&route.source.calibrations).insert(key, calibration.clone());
    let report = match &calibration.found {
        Found::Ranges(op, ranges) => {
            let adjusted =
                |&(wire, range)| (wire, if is_symmetric { symmetric(range) } else { range });
            walk.ask(request::Annotate((*op).into(), ranges.iter().map(adjusted).collect()))?
        }
        Found::Model(model) => litert_steps::adopt(walk, model.clone(), started)?,
    };
    Ok(Report { diagnostics: calibration.diagnostics.clone(), time: started.elapsed(), ..report })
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
    let (entry, flow): (_, Flow) = (walk.entry_point()?, walk.ask(request::Flow)?);
    let main = flow.entry.as_ref().context("the module has no entry function")?.0;
    let watched = Watched::of(&flow)?;
    if watched.wires.iter().all(|&wire| flow.definer(wire).is_none()) && watched.has_settled {
        let said = Diagnostic::new(Severity::Remark, "every layer has a range or a scale already");
        return Ok(Calibration {
            found: Found::Ranges(watched.op, Vec::new()),
            diagnostics: vec![said],
        });
    }
    let samples = source.samples.as_ref().context(NO_DATA)?;
    let is_recurrent = |node: NodeId| FUSED_RECURRENT.contains(&flow.name(node));
    if entry.other_signatures.is_empty()
        && !watched.has_settled
        && (0..flow.nodes.len()).any(is_recurrent)
    {
        let feed = samples.feed(&entry, true)?;
        let model = litert_steps::calibrate(walk, &feed).context("cannot run the model")?;
        let diagnostics = vec![summary("LiteRT's calibrator found the ranges", &[feed])];
        return Ok(Calibration { found: Found::Model(model), diagnostics });
    }

    let named = |name: &str| {
        flow.children(0).find(|&node| {
            flow.attribute(node, "sym_name").is_some_and(|symbol| symbol.trim_matches('"') == name)
        })
    };
    let others =
        entry.other_signatures.iter().filter_map(|other| Some((named(&other.name)?, other)));
    let signatures: Vec<(NodeId, &EntryPoint)> =
        [(main, &entry)].into_iter().chain(others).collect();
    let is_inner = |&wire: &WireId| {
        let owner = flow.wires[wire].owner;
        let home = flow.definer(wire).map_or(Some(owner), |node| flow.nodes[node].parent);
        signatures.iter().all(|signature| Some(signature.0) != home)
    };
    let inner: Vec<WireId> =
        watched.wires.iter().copied().filter(is_inner).filter(|_| watched.is_tflite).collect();
    let (mut extents, mut feeds, mut diagnostics) = (BTreeMap::new(), Vec::new(), Vec::new());
    for &(function, signature) in &signatures {
        let Some(feed) = samples.feed_signature(&entry, signature, true)? else {
            let inputs = Vec::from_iter(signature.inputs.iter().map(|input| input.name.as_str()));
            diagnostics.push(Diagnostic::new(Severity::Warning, format!(
                "the signature {} has no data, so it stays in float. Give it arrays by the names of its inputs: {}",
                signature.signature.as_ref().unwrap_or(&signature.name),
                inputs.join(", ")
            )));
            continue;
        };
        let at_top = flow.children(function).flat_map(|node| flow.nodes[node].results.clone());
        let rewiring = Rewiring {
            entry: Some(function),
            results: at_top.filter(|wire| watched.wires.contains(wire)).collect(),
            probes: inner.clone(),
            ..Rewiring::default()
        };
        for (wire, extent) in
            observe(walk, source, &flow, rewiring, &feed).context("cannot run the model")?
        {
            if watched.wires.contains(&wire) {
                extents.entry(wire).or_insert(Extent::EMPTY).add(extent);
            }
        }
        feeds.push(feed);
    }

    let has_range = |extent: &Extent| extent.range[0] <= extent.range[1];
    let ranges: Vec<_> = extents
        .iter()
        .filter(|pair| has_range(pair.1))
        .map(|(&wire, extent)| (wire, extent.range))
        .collect();
    diagnostics.insert(0, summary(&format!("found {}", plural(ranges.len(), "range")), &feeds));
    let unreached =
        inner.iter().filter(|wire| extents.get(wire).is_some_and(|extent| !has_range(extent)));
    if let count @ 1.. = unreached.count() {
        let message = format!(
            "no sample reached {} in loops or branches, so their layers stay in float",
            plural(count, "value")
        );
        diagnostics.push(Diagnostic::new(Severity::Warning, message));
    }
    for (&wire, extent) in extents.iter().filter(|pair| pair.1.not_finite > 0) {
        let (node, count) = (&flow.nodes[flow.wires[wire].owner], extent.not_finite);
        let message =
            format!("{count} of its values were NaN or infinite; its range leaves them out");
        diagnostics.push(Diagnostic {
            frames: flow.texts.frame(node.origin).into_iter().collect(),
            op: Some(flow.texts[node.name].into()),
            op_ids: [Some(node.id); 2],
            ..Diagnostic::new(Severity::Warning, message)
        });
    }
    Ok(Calibration { found: Found::Ranges(watched.op, ranges), diagnostics })
}

fn summary(what: &str, feeds: &[Feed]) -> Diagnostic {
    let text = format!("{what} on {}", Vec::from_iter(feeds.iter().map(Feed::label)).join(" and "));
    match feeds.iter().any(|feed| feed.is_random) {
        true => Diagnostic::new(Severity::Warning, text + "; real data will have other ranges"),
        false => Diagnostic::new(Severity::Remark, text),
    }
}

/// The extent of each input, each result and each probe of one function.
fn observe(
    walk: &mut Walk,
    source: &Source,
    flow: &Flow,
    rewiring: Rewiring,
    feed: &Feed,
) -> Result<Vec<(WireId, Extent)>> {
    let inputs =
        rewiring.entry.into_iter().flat_map(|function| flow.nodes[function].arguments.clone());
    let (shown, probes) =
        (Vec::from_iter(inputs.chain(rewiring.results.clone())), rewiring.probes.clone());
    let is_stateful = (0..flow.nodes.len()).any(|node| flow.name(node) == "tfl.assign_variable");
    let compiled = Program { is_stateful, ..program::rewired(walk.copy()?, rewiring, source)? };
    let run = |kernels: Kernels| {
        let mut extents = vec![Extent::EMPTY; shown.len() + 2 * probes.len()];
        let compiled = [Program { kernels, ..compiled.clone() }.into()];
        program::run_on(walk, &compiled, feed, request::Extents, |more: Vec<Extent>| {
            extents.iter_mut().zip(more).for_each(|(all, more)| all.add(more))
        })?;
        anyhow::Ok(extents)
    };
    // The ranges are those of float values, so they do not depend on the kernels. XNNPACK is
    // quicker, but does not take every model once all its values are shown.
    let quick =
        (probes.is_empty() && !is_stateful && compiled.is_tflite()).then(|| run(Kernels::Xnnpack));
    let mut extents = match quick {
        Some(Err(cancelled)) if walk.cancel_token().is_cancelled() => return Err(cancelled),
        Some(Ok(extents)) => extents,
        _ => run(Kernels::BuiltIn)?,
    };
    let ends = extents.split_off(shown.len());
    let probed = ends
        .chunks(2)
        .map(|ends| Extent { range: [ends[0].range[0], ends[1].range[1]], not_finite: 0 });
    Ok(shown.into_iter().zip(extents).chain(probes.into_iter().zip(probed)).collect())
}
