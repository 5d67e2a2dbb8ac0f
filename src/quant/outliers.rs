//! Traces a layer's loss back to the layer that makes the outlier which causes it.
//!
//! A few huge channels are most of a tensor's signal, so its own SQNR looks sound while the others
//! are rounded away. The loss shows only in the layer that needs those others.

use super::graph::Role;
use super::parts::{self, Outlier};
use super::{Finding, Kind, Layer, Survey};
use crate::engine::protocol::POOR;
use crate::text::figure;

/// A layer suffers if it ends under this many decibels, and this far under its input.
const SUFFERING: f64 = POOR + 5.0;
const FALL: f64 = 10.0;
/// An outlier this many times the small slices leaves the weights that meet it few levels.
const HUGE: f64 = 32.0;

/// What a layer's outlier does to the layers after it.
pub struct Blame {
    /// The lowest SQNR that it leaves any of them.
    pub sqnr: f64,
    pub text: String,
    /// The layers to keep in float, as `--keep-float` takes them. Empty if one of them has no name.
    pub keep_float: Vec<String>,
}

struct Case {
    maker: usize,
    victims: Vec<usize>,
    /// The layers whose rounding does the harm.
    culprits: Vec<usize>,
}

/// Marks the makers and their victims, and returns a finding for each maker.
pub fn diagnose(survey: &Survey, layers: &mut [Layer]) -> Vec<Finding> {
    let outliers = Vec::from_iter(layers.iter().map(|layer| parts::outlier(&layer.alone)));
    let mut cases: Vec<Case> = Vec::new();
    for victim in 0..layers.len() {
        for &input in &layers[victim].inputs {
            let Some(found) = trace(layers, &outliers, victim, input) else { continue };
            match cases.iter_mut().find(|case| case.maker == found.maker) {
                Some(case) => {
                    case.victims.extend(found.victims);
                    case.culprits.extend(found.culprits);
                }
                None => cases.push(found),
            }
        }
    }
    let mut findings = Vec::new();
    for mut case in cases {
        let Some(outlier) = &outliers[case.maker] else { continue };
        case.victims.dedup();
        case.culprits.sort_unstable();
        let blame = blame(survey, layers, &case, outlier);
        findings.push(layers[case.maker].finding(blame.text.clone()));
        case.victims.iter().for_each(|&victim| layers[victim].outlier_maker = Some(case.maker));
        layers[case.maker].blame = Some(blame);
    }
    findings
}

fn trace(
    layers: &[Layer],
    outliers: &[Option<Outlier>],
    victim: usize,
    input: usize,
) -> Option<Case> {
    let (ratio, left) = (outliers[input].as_ref()?.ratio(), layers[victim].accumulated.sqnr());
    if layers[victim].is_requantize
        || !(left < SUFFERING.min(layers[input].accumulated.sqnr() - FALL))
    {
        return None;
    }
    let carrier = |&layer: &usize| {
        let carries = |input: &usize| {
            outliers[*input].as_ref().is_some_and(|outlier| outlier.ratio() > ratio / 2.0)
        };
        layers[layer].inputs.iter().copied().find(carries)
    };
    let chain = Vec::from_iter(std::iter::successors(Some(input), carrier).take(layers.len()));
    let maker = *chain.last()?;
    let rounds_away = |&layer: &usize| {
        let small = outliers[layer].as_ref().map(|outlier| outlier.small.values.sqnr());
        layers[layer].scale.is_some() && small.is_some_and(|small| small < POOR.min(left + FALL))
    };
    let culprits = if chain.iter().any(rounds_away) {
        chain.into_iter().chain([victim]).collect()
    } else if ratio > HUGE
        && layers[victim].has_weights
        && layers[victim].alone.errors.sqnr() < SUFFERING
    {
        vec![victim]
    } else {
        return None;
    };
    Some(Case { maker, victims: vec![victim], culprits })
}

fn blame(survey: &Survey, layers: &[Layer], case: &Case, outlier: &Outlier) -> Blame {
    let (maker, Outlier { large, small }) = (&layers[case.maker], outlier);
    let mut text = format!(
        "it {} an outlier: {large} reaches {}, while {small} stays within {}.",
        if maker.kind == Kind::Input { "has" } else { "makes" },
        figure(large.values.reach()),
        figure(small.values.reach()),
    );
    if let Some(step) = maker.scale.filter(|_| small.values.sqnr() < POOR) {
        let (step, left) = (figure(step), small.values.sqnr());
        text += &format!(" They share a step of {step}, which leaves the small ones {left:.1} dB.");
    }
    let victims = case.victims.iter().map(|&victim| &layers[victim]);
    let falls = victims
        .clone()
        .map(|layer| format!("{:.1} dB at {}", layer.accumulated.sqnr(), layer.name));
    text += &format!(" After it the model falls to {}.", Vec::from_iter(falls).join(", and "));

    let culprits = case.culprits.iter().map(|&culprit| &layers[culprit]);
    let kept = culprits.filter(|layer| layer.kind != Kind::Input && !layer.is_requantize);
    let words: Option<Vec<String>> = kept.map(|layer| word_for(survey, &layer.layer)).collect();
    let mut keep_float: Vec<String> = Vec::new();
    for word in words.unwrap_or_default() {
        if !keep_float.contains(&word) {
            keep_float.push(word);
        }
    }
    let flags = keep_float.iter().flat_map(|word| ["--keep-float", word]);
    match shlex::try_join(flags) {
        Ok(flags) if keep_float.len() > 1 => {
            text += &format!(
                " Try `{flags}`: a value stays in float only if the layers at both ends do."
            );
        }
        Ok(flags) if keep_float.len() == 1 => text += &format!(" Try `{flags}`."),
        _ => {}
    }
    let sqnr = victims.map(|layer| layer.accumulated.sqnr()).fold(f64::INFINITY, f64::min);
    Blame { sqnr, text, keep_float }
}

/// The name without its function, unless another layer's name holds that too.
fn word_for(survey: &Survey, name: &str) -> Option<String> {
    let graph = &survey.graph;
    let short = name.split('@').next().filter(|short| !short.is_empty()).unwrap_or(name);
    let mut names = graph.with_role(Role::Layer).map(|layer| graph.name_of_node(layer));
    let is_shared = names.any(|other| other != name && other.contains(short));
    survey.names_layer(name).then(|| if is_shared { name } else { short }.into())
}
