//! Traces a loss back from the layer where it shows to the layer that causes it.
//!
//! A few huge channels are most of a tensor's signal, so its own SQNR looks sound while the others
//! are rounded away. The loss shows only in the layer that needs those others.

use super::graph::Role;
use super::parts::{self, Outlier};
use super::{Finding, Layer, Survey, TensorKind, figure_range};
use crate::numerics::POOR;
use crate::text::figure;

/// A layer suffers if it ends under this many decibels, and this far under its input.
const SUFFERING: f64 = POOR + 5.0;
const FALL: f64 = 10.0;
/// An outlier this many times the small slices leaves the weights that meet it few levels.
const HUGE: f64 = 32.0;

/// What a layer does to itself and to the layers after it.
pub struct Blame {
    pub fault: Fault,
    /// Just under the lowest SQNR that it leaves any of them, so that it is listed before them.
    pub merit: f64,
    pub text: String,
    /// The layers to keep in float, as `--keep-float` takes them. Empty if one of them has no name.
    pub keep_float: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    Outlier,
    Clipping,
    /// The next layer turns its small error into a large one.
    Magnified,
}

struct Case {
    fault: Fault,
    maker: usize,
    victims: Vec<usize>,
    /// The layers that would have to stay in float.
    culprits: Vec<usize>,
}

/// Marks the layers that are to blame and their victims, and returns a finding for each of the first.
pub fn diagnose(survey: &Survey, float: &Survey, layers: &mut [Layer]) -> Vec<Finding> {
    let outliers = Vec::from_iter(layers.iter().map(|layer| parts::outlier(&layer.alone)));
    let mut cases = Vec::from_iter((0..layers.len()).filter_map(|layer| clipping(layers, layer)));
    for victim in 0..layers.len() {
        if layers[victim].has_faulty_kernel()
            || cases.iter().any(|case| case.victims.contains(&victim))
        {
            continue;
        }
        let mut inputs = layers[victim].inputs.iter();
        let traced = inputs.find_map(|&input| outlier(layers, &outliers, victim, input));
        let Some(found) = traced.or_else(|| magnifying(layers, victim)) else { continue };
        match cases.iter_mut().find(|case| case.maker == found.maker) {
            Some(case) => {
                case.victims.extend(found.victims);
                case.culprits.extend(found.culprits);
            }
            None => cases.push(found),
        }
    }
    cases.sort_by_key(|case| case.maker);
    let mut findings = Vec::new();
    for mut case in cases {
        case.culprits.sort_unstable();
        let blame = blame(survey, float, layers, &case, outliers[case.maker].as_ref());
        findings.push(layers[case.maker].finding(blame.text.clone()));
        case.victims.iter().for_each(|&victim| layers[victim].blamed_on = Some(case.maker));
        layers[case.maker].blame = Some(blame);
    }
    findings
}

/// The twins of the first layers get the model's inputs unrounded, so those layers share the loss.
fn clipping(layers: &[Layer], maker: usize) -> Option<Case> {
    let is_poor = |layer: &Layer| layer.alone.errors.sqnr() < POOR;
    let layer = &layers[maker];
    // Inputs that are spoiled already can take a layer beyond a range that was right.
    let is_victim = layer.inputs.iter().any(|&input| layers[input].accumulated.sqnr() < POOR);
    (is_poor(layer) && layer.is_clipped() && !is_victim).then(|| {
        let suffers = |&reader: &usize| {
            layers[reader].inputs.contains(&maker)
                && layer.kind == TensorKind::Input
                && is_poor(&layers[reader])
        };
        let victims = (0..layers.len()).filter(suffers).collect();
        Case { fault: Fault::Clipping, maker, victims, culprits: Vec::new() }
    })
}

/// A layer that is sound alone, and yet ends far worse than any of its inputs.
fn magnifying(layers: &[Layer], victim: usize) -> Option<Case> {
    let (layer, so_far) = (&layers[victim], |input: usize| layers[input].accumulated.sqnr());
    let maker = layer.inputs.iter().copied().min_by(|&a, &b| so_far(a).total_cmp(&so_far(b)))?;
    let is_inherited =
        layer.is_isolated && layer.alone.errors.noise < layer.accumulated.noise / 4.0;
    let falls = so_far(victim) < POOR.min(so_far(maker) - FALL) && so_far(maker) >= POOR;
    (is_inherited && falls).then(|| Case {
        fault: Fault::Magnified,
        maker,
        victims: vec![victim],
        culprits: Vec::new(),
    })
}

fn outlier(
    layers: &[Layer],
    outliers: &[Option<Outlier>],
    victim: usize,
    input: usize,
) -> Option<Case> {
    let (ratio, left) = (outliers[input].as_ref()?.ratio(), layers[victim].accumulated.sqnr());
    let falls = left < SUFFERING.min(layers[input].accumulated.sqnr() - FALL);
    if layers[victim].is_requantize || !falls {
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
    Some(Case { fault: Fault::Outlier, maker, victims: vec![victim], culprits })
}

fn blame(
    survey: &Survey,
    float: &Survey,
    layers: &[Layer],
    case: &Case,
    outlier: Option<&Outlier>,
) -> Blame {
    let maker = &layers[case.maker];
    let mut text = match (case.fault, outlier) {
        (Fault::Outlier, Some(outlier)) => describe(maker, outlier),
        (Fault::Clipping, _) => {
            let range =
                survey.graph.schemes[maker.passed].as_ref().and_then(|scheme| scheme.range());
            format!(
                "it keeps only {:.1} dB, and most of the error is clipping: its values span {}, and its range is {}.",
                maker.alone.errors.sqnr(),
                figure_range(maker.alone.whole.real),
                range.map(figure_range).unwrap_or_default()
            )
        }
        _ => format!(
            "it keeps {:.1} dB so far{}, but what reads it magnifies that error.",
            maker.accumulated.sqnr(),
            maker.scale.map(|step| format!(" with a step of {}", figure(step))).unwrap_or_default()
        ),
    };
    let victims = case.victims.iter().map(|&victim| &layers[victim]);
    let worst =
        victims.clone().min_by(|a, b| a.accumulated.sqnr().total_cmp(&b.accumulated.sqnr()));
    if let Some(worst) = worst {
        text += &format!(
            " After it the model falls to {:.1} dB at {}.",
            worst.accumulated.sqnr(),
            worst.name
        );
    }

    let culprits = case.culprits.iter().map(|&culprit| &layers[culprit]);
    let kept = culprits.filter(|layer| layer.kind != TensorKind::Input && !layer.is_requantize);
    // A quantizer may rename layers, and `--keep-float` goes by the names from before it.
    let words: Option<Vec<String>> =
        kept.map(|layer| word_for(float, &float.graph.name_of(layer.twin?))).collect();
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
    let merits = victims.flat_map(|layer| [layer.accumulated.merit(), layer.alone.errors.merit()]);
    let merit = merits.fold(maker.alone.errors.merit(), f64::min).next_down();
    Blame { fault: case.fault, merit, text, keep_float }
}

fn describe(maker: &Layer, Outlier { large, small }: &Outlier) -> String {
    let mut text = format!(
        "it {} an outlier: {large} reaches {}, while {small} stays within {}.",
        if maker.kind == TensorKind::Input { "has" } else { "makes" },
        figure(large.values.reach()),
        figure(small.values.reach()),
    );
    if let Some(step) = maker.scale.filter(|_| small.values.sqnr() < POOR) {
        let (step, left) = (figure(step), small.values.sqnr());
        text += &format!(" They share a step of {step}, which leaves the small ones {left:.1} dB.");
    }
    text
}

/// The name that it is shown by, or that with its function if another layer's names hold it too.
fn word_for(survey: &Survey, name: &str) -> Option<String> {
    let (graph, names) = (&survey.graph, survey.layer_names(name)?);
    let others = graph.with_role(Role::Layer).filter(|&layer| graph.name_of_node(layer) != name);
    let is_shared =
        others.filter_map(|layer| graph.flow.layer_names(layer)).any(|other| other.contains(name));
    Some(if is_shared { names.qualified_name() } else { name }.into())
}
