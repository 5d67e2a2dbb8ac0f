//! Traces a loss back from the layer where it shows to the layer that causes it.
//!
//! A few huge channels are most of a tensor's signal, so its own SQNR looks sound while the others
//! are rounded away. The loss shows only in the layer that needs those others.

use super::activations::SOUND;
use super::graph::Graph;
use super::parts::{self, Outlier};
use super::sensitivity::{self, Sensitivity};
use super::shared_scale::SharedScale;
use super::{Finding, Layer, Output, Survey, TensorKind, explanation};
use crate::engine::protocol::NodeId;
use crate::numerics::POOR;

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

#[derive(Clone, Copy)]
pub enum Fault {
    Outlier,
    Clipping,
    /// It gives one scale to operands of unlike sizes.
    SharedScale(SharedScale),
    /// A later layer turns its small error into a large one.
    Magnified(Sensitivity),
    /// It goes by the indices or the booleans that this op makes of rounded values.
    Choice(NodeId),
    /// It gets sound inputs, and gives a poor result.
    Own,
}

pub(super) struct Case {
    pub fault: Fault,
    pub maker: usize,
    pub victims: Vec<usize>,
    /// The layers that would have to stay in float.
    pub culprits: Vec<usize>,
    /// The layers from the maker on that have the fault, which need no finding of their own.
    pub carriers: Vec<usize>,
    /// An earlier layer whose values are as large as the maker's outlier.
    pub origin: Option<usize>,
}

struct Tracer<'a> {
    survey: &'a Survey,
    layers: &'a [Layer],
    outliers: Vec<Option<Outlier>>,
    /// Only those that cost the narrow layer much.
    shared_scales: Vec<SharedScale>,
}

/// Marks the layers that are to blame and their victims, and returns a finding for each of the first.
/// The collapses must have been marked.
pub fn diagnose(
    survey: &Survey,
    float: &Survey,
    layers: &mut [Layer],
    outputs: &[Output],
) -> Vec<Finding> {
    if !outputs.iter().any(Output::has_suffered) {
        return Vec::new();
    }
    let tracer = Tracer::new(survey, layers);
    let explain = |case: Case| {
        let outlier = tracer.outliers[case.maker].as_ref();
        (explanation::blame(survey, float, layers, &case, outlier), case)
    };
    let mut findings = Vec::new();
    for (blame, case) in Vec::from_iter(tracer.cases(outputs).into_iter().map(explain)) {
        findings.push(layers[case.maker].finding(blame.text.clone()));
        case.victims.iter().for_each(|&victim| layers[victim].blamed_on = Some(case.maker));
        case.members().for_each(|member| layers[member].is_explained = true);
        layers[case.maker].blame = Some(blame);
    }
    findings
}

impl Case {
    fn new(fault: Fault, maker: usize) -> Self {
        let [victims, culprits, carriers] = Default::default();
        Self { fault, maker, victims, culprits, carriers, origin: None }
    }

    /// `chain` goes back from the victim's input to the maker, and all of it has to stay in float.
    fn along(fault: Fault, chain: &[usize], victim: usize) -> Self {
        let maker = chain.last().copied().unwrap_or(victim);
        let culprits = [chain, &[victim]].concat();
        Self { victims: vec![victim], culprits, carriers: chain.into(), ..Self::new(fault, maker) }
    }

    pub fn members(&self) -> impl Iterator<Item = usize> {
        [self.maker].into_iter().chain(self.victims.iter().chain(&self.carriers).copied())
    }
}

impl<'a> Tracer<'a> {
    fn new(survey: &'a Survey, layers: &'a [Layer]) -> Self {
        let poor = (0..layers.len()).filter(|&at| layers[at].alone.errors.sqnr() < SUFFERING);
        let shared_scales =
            poor.filter_map(|narrow| SharedScale::of(&survey.graph, layers, narrow)).collect();
        let outliers = layers.iter().map(|layer| parts::outlier(&layer.alone)).collect();
        Self { survey, layers, outliers, shared_scales }
    }

    fn graph(&self) -> &'a Graph {
        &self.survey.graph
    }

    fn so_far(&self, layer: usize) -> f64 {
        self.layers[layer].accumulated.sqnr()
    }

    /// One for each layer that is to blame, in the order of the model.
    fn cases(&self, outputs: &[Output]) -> Vec<Case> {
        // A loss that no output shows, as in the unused side of a select, is nobody's fault.
        let leading_to = |is_wanted: fn(&Output) -> bool| {
            let leads = move |&layer: &usize| {
                !self.layers[layer].has_faulty_kernel()
                    && outputs.iter().any(|output| is_wanted(output) && output.upstream[layer])
            };
            (0..self.layers.len()).filter(leads)
        };
        let harmful = Vec::from_iter(leading_to(Output::has_suffered));
        let mut cases = Vec::from_iter(harmful.iter().filter_map(|&layer| self.clipping(layer)));
        for victim in harmful {
            if cases.iter().any(|case| case.members().any(|member| member == victim)) {
                continue;
            }
            let Some(found) = self.trace(victim) else { continue };
            match cases.iter_mut().find(|case| case.maker == found.maker) {
                Some(case) => {
                    case.victims.extend(found.victims);
                    case.culprits.extend(found.culprits);
                    case.carriers.extend(found.carriers);
                }
                None => cases.push(found),
            }
        }
        for layer in leading_to(Output::is_poor) {
            if !cases.iter().flat_map(Case::members).any(|member| member == layer) {
                let is_new = |own: &Case| cases.iter().all(|case| case.maker != own.maker);
                cases.extend(self.own_loss(layer).filter(is_new));
            }
        }
        cases.sort_by_key(|case| case.maker);
        cases
    }

    /// The twins of the first layers get the model's inputs unrounded, so those layers share the loss.
    fn clipping(&self, maker: usize) -> Option<Case> {
        let (layers, layer) = (self.layers, &self.layers[maker]);
        let is_poor = |layer: &Layer| layer.alone.errors.sqnr() < POOR;
        // The error of its inputs can take a layer beyond a range that was right.
        let (alone, accumulated) = (&layer.alone.errors, &layer.accumulated);
        let is_pushed = accumulated.count > 0
            && (alone.noise < accumulated.noise / 2.0 || alone.signal > accumulated.signal * 1.5);
        let is_victim = is_pushed || layer.inputs_sqnr(layers) < POOR;
        (is_poor(layer) && layer.is_clipped() && !is_victim).then(|| {
            let suffers = |&reader: &usize| {
                layers[reader].inputs.contains(&maker)
                    && layer.kind == TensorKind::Input
                    && is_poor(&layers[reader])
            };
            let victims = (0..layers.len()).filter(suffers).collect();
            Case { victims, ..Case::new(Fault::Clipping, maker) }
        })
    }

    /// The earlier cause of a layer's loss.
    fn trace(&self, victim: usize) -> Option<Case> {
        let layer = &self.layers[victim];
        if layer.is_requantize {
            return None;
        }
        let falls = |&input: &usize| self.so_far(victim) < SUFFERING.min(self.so_far(input) - FALL);
        let mut inputs = layer.inputs.iter().copied().filter(falls);
        let by_range = inputs.find_map(|input| {
            let chain = self.chain(input, self.outliers[input].as_ref());
            let case = self.shared_scale(&chain, victim).or_else(|| self.outlier(&chain, victim));
            case.map(|case| self.with_side_readers(case))
        });
        by_range.or_else(|| self.inherited(victim))
    }

    /// A value stays rounded for any reader that is not kept in float, such as the sigmoid of a swish.
    fn with_side_readers(&self, mut case: Case) -> Case {
        let suffers = |&reader: &usize| {
            self.layers[reader].inputs.iter().any(|input| {
                case.carriers.contains(input)
                    && case.culprits.contains(input)
                    && self.so_far(reader) < SOUND.min(self.so_far(*input) - FALL / 2.0)
            })
        };
        let readers = Vec::from_iter((0..self.layers.len()).filter(suffers));
        case.culprits.extend(readers);
        case
    }

    /// A layer, and those before it that hand on the same outlier or the same range.
    fn chain(&self, last: usize, outlier: Option<&Outlier>) -> Vec<usize> {
        let earlier = |&layer: &usize| {
            let inputs = || self.layers[layer].inputs.iter().copied();
            let carrier =
                outlier.and_then(|outlier| inputs().find(|&at| self.has_like(at, outlier)));
            carrier.or_else(|| inputs().find(|&input| self.hands_on_range(layer, input)))
        };
        std::iter::successors(Some(last), earlier).take(self.layers.len()).collect()
    }

    fn has_like(&self, layer: usize, outlier: &Outlier) -> bool {
        self.outliers[layer].as_ref().is_some_and(|own| own.ratio() > outlier.ratio() / 2.0)
    }

    /// Whether a layer only rounds its input again, with about the same step or with none.
    fn hands_on_range(&self, layer: usize, input: usize) -> bool {
        let (layer, input) = (&self.layers[layer], &self.layers[input]);
        let are_alike = |first: f64, second: f64| (0.4..2.5).contains(&(first / second));
        let is_square = layer.op.to_lowercase().ends_with(".square")
            || matches!(layer.inputs[..], [first, second] if first == second);
        !layer.has_body
            && !is_square
            && !self.graph().is_contraction(layer.node)
            && are_alike(layer.reach(), input.reach())
            && layer.scale.zip(input.scale).is_none_or(|(own, given)| are_alike(own, given))
    }

    fn shared_scale(&self, chain: &[usize], victim: usize) -> Option<Case> {
        let kept = |shared: &SharedScale| self.layers[shared.narrow].alone.errors.sqnr();
        let met = self.shared_scales.iter().filter(|shared| chain.contains(&shared.joint));
        let shared = met
            .clone()
            .min_by(|a, b| kept(a).total_cmp(&kept(b)))
            .filter(|shared| kept(shared) < self.so_far(victim).max(0.0) + FALL)?;
        let joint = chain.iter().position(|&layer| layer == shared.joint)?;
        let mut case = Case::along(Fault::SharedScale(*shared), &chain[..=joint], victim);
        case.carriers.extend(met.map(|shared| shared.narrow));
        Some(case)
    }

    fn outlier(&self, chain: &[usize], victim: usize) -> Option<Case> {
        let (layers, outlier) = (self.layers, self.outliers[chain[0]].as_ref()?);
        let maker = chain.iter().rposition(|&layer| self.has_like(layer, outlier))?;
        let rounds_away = |&layer: &usize| {
            let small = self.outliers[layer].as_ref().map(|outlier| outlier.small.values.sqnr());
            let poor = POOR.min(self.so_far(victim).max(0.0) + FALL);
            layers[layer].scale.is_some() && small.is_some_and(|small| small < poor)
        };
        let (carriers, earlier) = chain.split_at(maker + 1);
        let origin = earlier.last().copied();
        let case = Case { origin, ..Case::along(Fault::Outlier, carriers, victim) };
        let spoils_weights = outlier.ratio() > HUGE
            && layers[victim].has_weights
            && layers[victim].alone.errors.sqnr() < SUFFERING;
        match carriers.iter().any(rounds_away) {
            true => Some(case),
            false => spoils_weights.then(|| Case { culprits: vec![victim], ..case }),
        }
    }

    /// Whether a layer ends poor, and far under all of its inputs.
    fn falls(&self, layer: usize) -> bool {
        let before = self.layers[layer].inputs_sqnr(self.layers);
        before >= POOR && self.so_far(layer) < POOR.min(before - FALL)
    }

    /// A layer that would be sound with exact inputs.
    fn inherited(&self, victim: usize) -> Option<Case> {
        let (layers, layer) = (self.layers, &self.layers[victim]);
        let steep = sensitivity::steep_input(self.graph(), layers, layer);
        let blows_up = steep.is_some_and(|input| {
            layer.accumulated.not_finite > 0 && layers[input].accumulated.not_finite == 0
        });
        let is_inherited = match layer.is_isolated {
            // What it clips here is the error of its inputs, or it would have been blamed for that.
            true => {
                layer.alone.errors.noise - layer.alone.clipped_noise < layer.accumulated.noise / 2.0
            }
            // Its twin got an input unrounded, so the other causes have to be ruled out.
            false => !layer.has_body && !layer.is_only_rounded() && !self.has_poor_weights(layer),
        };
        if !blows_up && !(is_inherited && self.falls(victim)) {
            return None;
        }
        if let Some(chooser) = sensitivity::chooser(self.graph(), layer.node) {
            return Some(Case::new(Fault::Choice(chooser), victim));
        }
        let inputs = layer.inputs.iter().copied();
        let input = steep.or(inputs.min_by(|&a, &b| self.so_far(a).total_cmp(&self.so_far(b))))?;
        let sensitivity = Sensitivity::of(layer, &layers[input], steep.is_some());
        let chain = self.chain(input, None);
        let mut case = Case::along(Fault::Magnified(sensitivity), &chain, victim);
        // Float would not take away an error that comes from further back, or by another input.
        let own: f64 = chain.iter().map(|&at| layers[at].alone.errors.noise).sum();
        let is_all = layer.inputs.len() == 1 && own > layers[input].accumulated.noise / 2.0;
        if steep.is_some() {
            // What is near 0 in a square or a magnitude was so before it, and was rounded there too.
            let sole_input = |&at: &usize| {
                let (first, others) = layers[at].inputs.split_first()?;
                let is_sole = others.iter().all(|other| other == first);
                (is_sole && !self.graph().is_contraction(layers[at].node)).then_some(*first)
            };
            case.culprits.extend(std::iter::successors(Some(case.maker), sole_input));
        } else if !is_all {
            case.culprits.clear();
        }
        Some(case)
    }

    fn has_poor_weights(&self, layer: &Layer) -> bool {
        explanation::poor_weights(self.survey, layer).is_some()
    }

    /// A collapse says more, so it keeps its own finding.
    fn own_loss(&self, at: usize) -> Option<Case> {
        let layer = &self.layers[at];
        if !self.falls(at) || layer.has_serious_collapse() {
            return None;
        }
        Some(match self.shared_scales.iter().find(|shared| shared.narrow == at) {
            Some(&shared) => {
                Case { carriers: vec![at], ..Case::new(Fault::SharedScale(shared), shared.joint) }
            }
            // The readers of a value that is only rounded decide whether it stays in float.
            None if layer.has_body || layer.is_only_rounded() => Case::new(Fault::Own, at),
            None => Case { culprits: vec![at], ..Case::new(Fault::Own, at) },
        })
    }
}
