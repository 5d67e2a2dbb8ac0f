//! Words a loss that has been traced to its cause. Each sentence rests on something that was measured.

use super::blame::{Blame, Case, Fault};
use super::graph::Role;
use super::parts::Outlier;
use super::sensitivity::Sensitivity;
use super::shared_scale::SharedScale;
use super::{Layer, Quantized, ScaleSource, Survey, TensorKind, Weights, figure_range};
use crate::numerics::POOR;
use crate::text::figure;

/// Scores are never this far below zero unless they are masked.
const MASK: f32 = -1000.0;

pub(super) fn blame(
    survey: &Survey,
    float: &Survey,
    layers: &[Layer],
    case: &Case,
    outlier: Option<&Outlier>,
) -> Blame {
    let (graph, maker) = (&survey.graph, &layers[case.maker]);
    let victims = case.victims.iter().map(|&victim| &layers[victim]);
    let mut text = match (case.fault, outlier) {
        (Fault::Outlier, Some(outlier)) => {
            let origin = case.origin.map(|origin| &layers[origin].layer);
            let origin = origin.map(|name| format!(" The large values come from {name}."));
            of_outlier(maker, outlier) + &origin.unwrap_or_default()
        }
        (Fault::Clipping, _) => format!(
            "it keeps only {:.1} dB, and most of the error is clipping: its values span {}, and its range is {}.",
            maker.alone.errors.sqnr(),
            figure_range(maker.alone.whole.real),
            range_of(survey, maker)
        ),
        (Fault::SharedScale(shared), _) => of_shared_scale(layers, shared),
        (Fault::Magnified(sensitivity), _) => {
            of_magnified(maker, victims.clone().next().unwrap_or(maker), sensitivity)
        }
        (Fault::Choice(chooser), _) => format!(
            "it goes by what {} ({}) makes of rounded values. A close call there can go the other way, so it ends at {:.1} dB.",
            graph.name_of_node(chooser),
            graph.op_name(chooser),
            maker.accumulated.sqnr()
        ),
        _ => of_own_loss(survey, maker),
    };
    let worst =
        victims.clone().min_by(|a, b| a.accumulated.merit().total_cmp(&b.accumulated.merit()));
    if let Some(worst @ Layer { accumulated, .. }) = worst {
        let name = told_apart(layers, worst);
        text += &match accumulated.not_finite {
            0 => format!(
                " After it the model falls to {:.1} dB at {name}.",
                tenths(accumulated.sqnr())
            ),
            _ => format!(" After it {name} has NaNs or infinities."),
        };
    }
    let [lowest, highest] = maker.alone.whole.real;
    if victims.clone().any(Layer::is_softmax) && lowest < MASK && highest < -lowest / 16.0 {
        text +=
            " If the low values are a mask, a smaller one such as -30 would leave a finer step.";
    } else if let Fault::SharedScale(shared) = case.fault {
        text += shared.remedy(graph, layers);
    }

    let keep_float = words_for(float, layers, &case.culprits);
    match shlex::try_join(keep_float.iter().flat_map(|word| ["--keep-float", word])) {
        Ok(flags) if keep_float.len() > 1 => {
            text += &format!(
                " Try `{flags}`: a value stays in float only if the layers at both ends do."
            );
        }
        Ok(flags) if keep_float.len() == 1 => text += &format!(" Try `{flags}`."),
        _ => {}
    }
    let merits = case.members().map(|member| layers[member].alone.errors.merit());
    let merits = merits.chain(victims.chain([maker]).map(|layer| layer.accumulated.merit()));
    let merit = merits.fold(f64::INFINITY, f64::min).next_down();
    Blame { fault: case.fault, merit, text, keep_float }
}

/// A signal that is all lost has 0.0 dB, and not -0.0.
fn tenths(decibels: f64) -> f64 {
    (decibels * 10.0).round() / 10.0 + 0.0
}

/// A layer's name, with its op if other layers have that name too.
fn told_apart(layers: &[Layer], layer: &Layer) -> String {
    match layers.iter().filter(|other| other.name == layer.name).count() {
        1 => layer.layer.clone(),
        _ => format!("{} ({})", layer.layer, layer.op),
    }
}

fn of_outlier(maker: &Layer, Outlier { large, small }: &Outlier) -> String {
    let mut text = format!(
        "it {} an outlier: {large} reaches {}, while {small} stays within {}.",
        if maker.kind == TensorKind::Input { "has" } else { "makes" },
        figure(large.values.reach()),
        figure(small.values.reach()),
    );
    if let Some(step) = maker.scale.filter(|_| small.values.sqnr() < POOR) {
        let (step, left) = (figure(step), tenths(small.values.sqnr()));
        text += &format!(" They share a step of {step}, which leaves the small ones {left:.1} dB.");
    }
    text
}

fn of_shared_scale(layers: &[Layer], shared: SharedScale) -> String {
    let narrow = &layers[shared.narrow];
    format!(
        "it gives its inputs one scale, and {}. That step of {} leaves {}, which spans {}, only {:.1} dB.",
        shared.wide_clause(layers),
        narrow.scale.map(figure).unwrap_or_default(),
        told_apart(layers, narrow),
        figure_range(narrow.alone.whole.real),
        tenths(narrow.alone.errors.sqnr())
    )
}

fn of_magnified(maker: &Layer, victim: &Layer, sensitivity: Sensitivity) -> String {
    let (whole, op) = (&maker.alone.whole, &victim.op);
    let step = maker.scale.map(|step| format!(" with a step of {}", figure(step)));
    let offset = match step.is_some() && whole.spread() * 4.0 < whole.reach() {
        true => ", as a range must include 0",
        false => "",
    };
    let reason = match sensitivity {
        Sensitivity::ToSmallValues => ": it depends most on the values near 0".into(),
        Sensitivity::ToSmallDifferences => {
            ": it depends on differences of less than 1, however large the values are".into()
        }
        Sensitivity::Cancellation => format!(
            ": its terms nearly cancel, and leave a root mean square of {}",
            figure(victim.accumulated.rms())
        ),
        Sensitivity::Unknown => String::new(),
    };
    format!(
        "it spans {}{}{offset}. That keeps {:.1} dB so far, but the {op} after it magnifies the error{reason}.",
        figure_range(whole.real),
        step.unwrap_or_default(),
        maker.accumulated.sqnr(),
    )
}

fn of_own_loss(survey: &Survey, layer: &Layer) -> String {
    let alone = &layer.alone.errors;
    let reason = match layer.scale {
        _ if layer.has_body => of_body(survey, layer),
        Some(step) if layer.is_only_rounded() => {
            let is_fixed = layer.source(survey) == Some(&ScaleSource::FixedRange);
            format!(
                "That is rounding: its {}range of {} gives a step of {}, and the root mean square of its values is {}.",
                if is_fixed { "op's fixed " } else { "" },
                range_of(survey, layer),
                figure(step),
                figure(alone.rms())
            )
        }
        _ => {
            let steps = layer.in_steps(alone).map(|steps| {
                format!("It is off by {} steps, where rounding gives 0.289. ", figure(steps))
            });
            let is_uneven = constants(survey, layer).any(|(tensor, weights)| {
                tensor.kind == TensorKind::Weights && weights.is_mostly_near_zero()
            });
            let uneven = " Over half of its weights are so small beside the largest that they get few levels.";
            let suspects = || layer.suspects() + if is_uneven { uneven } else { "" };
            steps.unwrap_or_default() + &poor_weights(survey, layer).unwrap_or_else(suspects)
        }
    };
    format!("it keeps only {:.1} dB alone. {reason}", alone.sqnr()).trim_end().into()
}

/// What the scales alone say of the layers inside a loop or a branch.
pub fn of_body(survey: &Survey, layer: &Layer) -> String {
    let (graph, inside) = (&survey.graph, survey.graph.inside(layer.node));
    let results = survey.tensors.iter().filter(|tensor| {
        let maker = graph.flow.definer(graph.root(tensor.wire));
        maker.is_some_and(|maker| graph.roles[maker] == Role::Layer && inside.contains(&maker))
    });
    let ranges = results.rev().filter_map(|tensor| Some((&tensor.name, tensor.scheme.range()?)));
    let widest = ranges.max_by(|(_, a), (_, b)| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
    let widest = widest.map(|(name, range)| {
        format!(" Of those, {name} has the widest range, {}.", figure_range(range))
    });
    format!(
        "The cause is in the layers inside it, which are not measured one by one.{}",
        widest.unwrap_or_default()
    )
}

/// The quantized constants that a layer reads.
fn constants<'a>(
    survey: &'a Survey,
    layer: &Layer,
) -> impl Iterator<Item = (&'a Quantized, &'a Weights)> {
    let graph = &survey.graph;
    let roots = Vec::from_iter(graph.operands(layer.node).map(|wire| graph.root(wire)));
    let own = survey.tensors.iter().filter(move |tensor| roots.contains(&graph.root(tensor.wire)));
    own.filter_map(|tensor| Some((tensor, tensor.weights.as_deref()?)))
}

/// A sentence on a layer's weights, if they or a channel of them are poor.
pub fn poor_weights(survey: &Survey, layer: &Layer) -> Option<String> {
    constants(survey, layer).find_map(|(tensor, weights)| {
        let (kept, kind) = (weights.errors?.sqnr(), tensor.kind.name());
        let channel = weights.worst_channel.filter(|_| tensor.scheme.scales.len() == 1);
        match channel.map(|(at, errors)| (at, errors.sqnr())) {
            _ if kept < POOR => Some(format!("Rounding leaves its {kind} only {kept:.1} dB.")),
            Some((at, kept)) if kept < POOR => Some(format!(
                "Its {kind} have one scale for all channels, which leaves channel {at} only {kept:.1} dB."
            )),
            _ => None,
        }
    })
}

pub fn range_of(survey: &Survey, layer: &Layer) -> String {
    let range = survey.graph.schemes[layer.passed].as_ref().and_then(|scheme| scheme.range());
    range.map(figure_range).unwrap_or_default()
}

/// A quantizer may rename layers, and `--keep-float` goes by the names from before it.
fn words_for(float: &Survey, layers: &[Layer], culprits: &[usize]) -> Vec<String> {
    let kept = layers.iter().enumerate().filter(|(at, layer)| {
        culprits.contains(at) && layer.kind != TensorKind::Input && !layer.is_requantize
    });
    let name =
        |layer: &Layer| Some(float.graph.name_of_node(float.graph.flow.definer(layer.twin?)?));
    let words: Option<Vec<String>> =
        kept.map(|(_, layer)| word_for(float, &name(layer)?)).collect();
    let mut distinct: Vec<String> = Vec::new();
    for word in words.unwrap_or_default() {
        if !distinct.contains(&word) {
            distinct.push(word);
        }
    }
    distinct
}

/// The name that it is shown by, or that with its function if another layer's names hold it too.
fn word_for(survey: &Survey, name: &str) -> Option<String> {
    let (graph, names) = (&survey.graph, survey.layer_names(name)?);
    let others = graph.with_role(Role::Layer).filter(|&layer| graph.name_of_node(layer) != name);
    let is_shared =
        others.filter_map(|layer| graph.flow.layer_names(layer)).any(|other| other.contains(name));
    Some(if is_shared { names.qualified_name() } else { name }.into())
}
