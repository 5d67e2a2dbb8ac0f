//! Says which part of a layer or an output has lost its detail to rounding, and why.

use super::graph::Graph;
use super::parts::{self, Part};
use super::shared_scale::{DWARFING, SharedScale};
use super::sources::keeps_scale;
use super::{Finding, Layer, Output, ScaleSource, Survey, explanation, figure_range};
use crate::engine::protocol::{Tally, WireId};
use crate::numerics::POOR;
use crate::text::figure;

#[derive(Clone)]
pub struct Collapse {
    pub part: Part,
    /// Whether each slice has one level left, and not a few.
    pub is_total: bool,
    /// A softmax's unlikely classes and a layer's faint channels round away in any sound model.
    pub is_serious: bool,
    /// A phrase such as "index 3 of axis 1 has collapsed to 0".
    pub effect: String,
    /// What is known of the reason, as whole sentences.
    pub cause: String,
}

/// Marks the layers and outputs that have a collapse. For each output, it returns the layer whose
/// collapse that output has unchanged.
pub fn mark(survey: &Survey, layers: &mut [Layer], outputs: &mut [Output]) -> Vec<Option<usize>> {
    for index in 0..layers.len() {
        layers[index].collapse = of_layer(survey, layers, index);
    }
    let mark_output = |output: &mut Output| {
        let origins = origins(&survey.graph, layers, output.wire);
        let collapsed = origins.iter().copied().filter(|&index| layers[index].collapse.is_some());
        let origin = collapsed.max_by_key(|&index| layers[index].has_serious_collapse());
        output.collapse = of_output(survey, layers, output, &origins, origin);
        let origin = origin.filter(|_| output.collapse.as_ref().is_some_and(|it| it.is_serious))?;
        layers[origin].collapse.iter_mut().for_each(|first| first.is_serious = true);
        Some(origin)
    };
    outputs.iter_mut().map(mark_output).collect()
}

/// One for each serious collapse that no other finding explains. `origins` is from [`mark`].
pub fn findings(layers: &[Layer], outputs: &[Output], origins: &[Option<usize>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (output, origin) in outputs.iter().zip(origins) {
        let is_explained = match origin {
            Some(origin) => layers[*origin].is_explained,
            None => output.is_poor() && output.is_accounted_for(layers),
        };
        if let Some(collapse) = output.collapse.as_ref().filter(|it| it.is_serious && !is_explained)
        {
            let text = format!("in the output `{}`, {}", output.name, collapse.text());
            findings.push(output.finding(text));
        }
    }
    for (index, layer) in layers.iter().enumerate() {
        let is_told = origins.contains(&Some(index)) || layer.is_explained;
        if layer.has_serious_collapse() && !is_told && !layer.has_faulty_kernel() {
            findings.extend(layer.collapse.iter().map(|collapse| layer.finding(collapse.text())));
        }
    }
    findings
}

impl Collapse {
    fn new(part: Part, is_total: bool, is_serious: bool, cause: String) -> Self {
        let ([low, high], real) = (part.values.stand_in, figure_range(part.values.real));
        let effect = match is_total {
            true if low == high => format!("{part} has collapsed to {}", figure(low.into())),
            true => format!("{part} has collapsed to one level in each slice"),
            false => format!("{part} keeps only {:.1} dB", part.values.sqnr()),
        };
        let cause = format!("In float it spans {real}. {cause}").trim_end().into();
        Self { part, is_total, is_serious, effect, cause }
    }

    pub fn text(&self) -> String {
        format!("{}. {}", self.effect, self.cause)
    }
}

/// A layer is held against its twin on the same inputs, so a collapse shows only where it starts.
fn of_layer(survey: &Survey, layers: &[Layer], index: usize) -> Option<Collapse> {
    let layer = &layers[index];
    let part = parts::collapsed(&layer.alone)?;
    // The twin of a concatenation may get the value from before its requantize.
    let is_inherited =
        |&input: &usize| layers[input].is_requantize && layers[input].collapse.is_some();
    if layer.inputs.iter().any(is_inherited) {
        return None;
    }
    let is_wide = part.share() >= 0.5 && part.values.sqnr() < POOR && !layer.is_softmax();
    let is_serious = is_wide || part.spoils(&layer.alone);
    let cause = cause(survey, layers, index, &part, &layer.alone);
    Some(Collapse::new(part, true, is_serious, cause))
}

fn of_output(
    survey: &Survey,
    layers: &[Layer],
    output: &Output,
    origins: &[usize],
    collapsed_origin: Option<usize>,
) -> Option<Collapse> {
    let tally = &output.tally;
    let is_probabilities = origins.last().is_some_and(|&index| layers[index].is_softmax())
        && tally.whole.reach() <= 1.0;
    let step = survey.graph.last_scheme(output.wire).and_then(|scheme| scheme.step());
    let total = parts::collapsed(tally);
    let coarse = step
        .filter(|_| !is_probabilities && tally.errors.sqnr() >= POOR)
        .and_then(|step| parts::coarse(tally, step))
        .filter(|coarse| total.as_ref().is_none_or(|total| coarse.share() > 2.0 * total.share()));
    let is_total = coarse.is_none();
    let part = coarse.or(total)?;
    let origin = collapsed_origin.and_then(|index| Some((index, layers[index].collapse.as_ref()?)));
    let cause = match (origin, origins.first()) {
        (Some((index, collapse)), _) if is_total && layers[index].passed != output.stored => {
            let layer = &layers[index];
            let cause = cause(survey, layers, index, &collapse.part, &layer.alone);
            format!("At {}, {}. {cause}", layer.name, collapse.effect)
        }
        (_, Some(&last)) => cause(survey, layers, last, &part, tally),
        _ => String::new(),
    };
    let is_noticed = part.values.sqnr() < POOR || part.share() >= parts::NOTICED_SHARE;
    let is_serious = (is_noticed && !is_probabilities) || part.spoils(tally);
    Some(Collapse::new(part, is_total, is_serious, cause))
}

/// The layer that gives a value, and those whose values reach it with no arithmetic on the way.
fn origins(graph: &Graph, layers: &[Layer], wire: WireId) -> Vec<usize> {
    let mut found = Vec::from_iter(Layer::giving(graph, layers, wire));
    let mut next = 0;
    while let Some(layer) = found.get(next).map(|&index| &layers[index]) {
        if layer.is_requantize || keeps_scale(graph.flow.name(layer.node)) {
            let new = Vec::from_iter(layer.inputs.iter().filter(|input| !found.contains(input)));
            found.extend(new);
        }
        next += 1;
    }
    found
}

/// Empty unless the layer's own range explains it. `part` is of `tally`.
fn cause(survey: &Survey, layers: &[Layer], index: usize, part: &Part, tally: &Tally) -> String {
    let layer = &layers[index];
    if layer.has_body && !layer.is_only_rounded() {
        return explanation::of_body(survey, layer);
    }
    let scheme = survey.graph.schemes[layer.passed].as_deref();
    let Some((step, [low, high])) = scheme.and_then(|scheme| scheme.step().zip(scheme.range()))
    else {
        return String::new();
    };
    let [lowest, highest] = part.values.real.map(f64::from);
    let (range, steps) = (figure_range([low, high]), part.widest_spread(tally) / step);
    if steps > 1.0 && (lowest >= high - step || highest <= low + step) {
        return format!("That is beyond its range of {range}, so it is clipped.");
    }
    let subject = if part.indices.len() > 1 { "Each slice" } else { "It" };
    let size = match steps {
        ..=1.0 => format!("{subject} varies by less than one step of {}", figure(step)),
        ..=8.0 => format!("{subject} varies by at most {steps:.1} steps of {}", figure(step)),
        _ => return String::new(),
    };
    if let Some(shared) = shared_scale(&survey.graph, layers, index, part) {
        format!(
            "{size}: {} joins its inputs under one scale, and {}.{}",
            layers[shared.joint].name,
            shared.wide_clause(layers),
            shared.remedy(&survey.graph, layers)
        )
    } else if layer.source(survey) == Some(&ScaleSource::FixedRange) {
        format!("{size}: {} has the fixed range {range}.", layer.op)
    } else if let Some(outlier) = parts::outlier(tally) {
        let reach = figure(outlier.large.values.reach());
        format!("{size}: it shares its scale with {}, which reaches {reach}.", outlier.large)
    } else {
        format!("{size}, in a range of {range}.")
    }
}

/// The op that a layer is or feeds, if another operand of that dwarfs the part.
fn shared_scale(graph: &Graph, layers: &[Layer], index: usize, part: &Part) -> Option<SharedScale> {
    let inputs = layers[index].inputs.iter().copied();
    let holders = inputs.filter(|&input| layers[input].reach() * DWARFING > part.values.reach());
    let mut joined = holders.filter_map(|input| SharedScale::of(graph, layers, input));
    joined.find(|shared| shared.joint == index).or_else(|| SharedScale::of(graph, layers, index))
}
