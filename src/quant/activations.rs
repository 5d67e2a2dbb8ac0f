//! The error of each layer and each output of a quantized model, and what follows from those.

use anyhow::Result;

use super::blame::{self, Blame};
use super::graph::Graph;
use super::kernels::{self, OtherKernels};
use super::pairing::{self, LayerPair, OutputPair, Side};
use super::survey::requantized_name;
use super::trials::{LayerTallies, Model, Probes};
use super::{Collapse, Finding, ScaleSource, Survey, TensorKind, Unmeasured, collapse, untraced};
use crate::engine::messages;
use crate::engine::protocol::{Kernels, NodeId, OpId, Tally, WireId};
use crate::eval::Samples;
use crate::numerics::{Errors, POOR};
use crate::timeline::Source;

/// An output that keeps this many decibels has come to no harm.
pub(super) const SOUND: f64 = 30.0;
/// An integer output is poor if less than this share of it is the float model's.
const MOSTLY_EQUAL: f64 = 0.9;
/// Twice what rounding gives.
const MANY_STEPS: f64 = 0.58;

pub struct Activations {
    /// The layers are in the order of the model.
    pub layers: Vec<Layer>,
    pub outputs: Vec<Output>,
    pub findings: Vec<Finding>,
    pub sample_count: usize,
    /// A phrase such as "100 random samples".
    pub sample_label: String,
    pub is_random: bool,
    pub unmeasured: Unmeasured,
    /// Why only the outputs were compared.
    pub obstacle: Option<String>,
    /// What ran the quantized model, if LiteRT did.
    pub kernels: Option<Kernels>,
    /// Why its other kernels cannot run the model.
    pub refusal: Option<String>,
}

pub struct Layer {
    pub name: String,
    /// The layer that makes its values, which a requantize only rounds again.
    pub layer: String,
    pub op: String,
    pub op_id: OpId,
    pub kind: TensorKind,
    pub is_requantize: bool,
    /// Whether it takes a constant that has been quantized.
    pub has_weights: bool,
    /// Whether it is a loop, a branch or a call, whose error is that of the layers inside it.
    pub has_body: bool,
    /// Whether its twin got just the inputs that it got, so that all of its error alone is its own.
    pub is_isolated: bool,
    /// Which of the survey's tensors it gives, unless its result stays in float.
    pub tensor: Option<usize>,
    pub scale: Option<f64>,
    pub alone: Tally,
    /// Empty if it has no twin in the float model.
    pub accumulated: Errors,
    /// Its error alone on the other kernels, if that is far from the same.
    pub on_other_kernels: Option<Errors>,
    pub collapse: Option<Collapse>,
    pub blame: Option<Blame>,
    /// The earlier layer that answers for its loss.
    pub blamed_on: Option<usize>,
    /// Whether it has a part in a loss that some layer is blamed for.
    pub(super) is_explained: bool,
    /// The layers whose results it reads.
    pub(super) inputs: Vec<usize>,
    pub(super) node: NodeId,
    pub(super) passed: WireId,
    pub(super) twin: Option<WireId>,
}

pub struct Output {
    pub name: String,
    /// The layer that gives it.
    pub layer: String,
    pub op: String,
    pub op_id: OpId,
    /// Integers and booleans are equal or not, and have no SQNR.
    pub is_integer: bool,
    pub tally: Tally,
    /// The figures on LiteRT's other kernels, if those disagree.
    pub on_other_kernels: Option<Tally>,
    /// Its SQNR in the copy that shows each layer, if showing them changed that much.
    pub when_exposed: Option<f64>,
    pub collapse: Option<Collapse>,
    pub(super) wire: WireId,
    /// The same value before it is dequantized.
    pub(super) stored: WireId,
    /// For each layer, whether the output is computed from it.
    pub(super) upstream: Vec<bool>,
}

pub fn measure(
    mut quantized: Model,
    mut float: Model,
    source: &Source,
    samples: &Samples,
) -> Result<Activations> {
    let (survey, float_survey) = (&quantized.survey.clone(), &float.survey.clone());
    let float_graph = &float_survey.graph;
    let (names, float_names) = (quantized.walk.entry_point()?, float.walk.entry_point()?);
    let pairing = pairing::pair(
        Side { graph: &survey.graph, names: &names },
        Side { graph: float_graph, names: &float_names },
    )?;
    let feed = samples.feed(&names, true)?;
    let mut probes = Probes::new(quantized, float, &pairing, source)?;
    let (tallies, other_kernels) = probes.run(&feed).map_err(|error| {
        match messages::is_division_by_zero(&format!("{error:#}")) {
            true => error.context(
                "the quantized model stops, because a divisor is rounded to 0; \
                 keep the division and the layers that make its divisor in float, with --keep-float",
            ),
            false => error,
        }
    })?;

    let mut layers: Vec<Layer> = Vec::new();
    for (pair, tallies) in pairing.layers.iter().zip(tallies.layers) {
        let is_isolated = pair.requantized.is_some() || is_cut_off(float_graph, pair, &probes.cuts);
        layers.push(Layer::new(survey, &layers, pair, tallies, is_isolated));
    }
    let outputs = pairing.outputs.iter().zip(tallies.outputs);
    let mut outputs = Vec::from_iter(outputs.map(|(pair, tally)| {
        Output::new(&survey.graph, &layers, pair, tally, !float_graph.is_float(pair.twin))
    }));
    let (mut findings, mut refusal) = (Vec::new(), None);
    match other_kernels {
        OtherKernels::Agree => {}
        OtherKernels::Refuse(reason) => refusal = Some(reason),
        OtherKernels::Disagree(other) => {
            findings.extend(kernels::diagnose(source.kernels, other, &mut layers, &mut outputs))
        }
    }
    let collapses = collapse::mark(survey, &mut layers, &mut outputs);
    findings.extend(blame::diagnose(survey, float_survey, &mut layers, &outputs));
    findings.extend(collapse::findings(&layers, &outputs, &collapses));
    findings.extend(untraced::diagnose(survey, &layers, &outputs));
    Ok(Activations {
        layers,
        outputs,
        findings,
        sample_count: feed.count,
        sample_label: feed.label(),
        is_random: feed.is_random,
        unmeasured: pairing.unmeasured,
        kernels: probes.kernels(),
        refusal,
        obstacle: probes.obstacle,
    })
}

fn is_cut_off(float: &Graph, pair: &LayerPair, cuts: &[WireId]) -> bool {
    let twin = pair.twin.and_then(|twin| float.flow.definer(twin));
    let operands = twin.into_iter().flat_map(|twin| float.operands(twin));
    operands
        .filter(|&wire| float.is_float(wire))
        .map(|wire| float.root(wire))
        .all(|root| cuts.contains(&root) || float.constant(root).is_some())
}

/// The name of the op that gives a value.
fn op_of(graph: &Graph, wire: WireId) -> String {
    graph.flow.definer(wire).map_or("input", |node| graph.op_name(node)).into()
}

impl Activations {
    /// Whether a finding on the data says all that a warning of this op's scales would.
    pub fn explains(&self, survey: &Survey, op: OpId) -> bool {
        let is_joint =
            |layer: &&Layer| layer.op_id == op && survey.graph.is_concatenation(layer.node);
        let mut inputs = self.layers.iter().filter(is_joint).flat_map(|joint| &joint.inputs);
        let is_blamed = |step: f64| {
            self.layers.iter().any(|layer| layer.blame.is_some() && layer.scale == Some(step))
        };
        let tensors = survey.tensors.iter().filter(|tensor| tensor.op_id == op);
        inputs.any(|&at| self.layers[at].has_serious_collapse() || self.layers[at].is_explained)
            || tensors.filter_map(|tensor| tensor.scheme.step()).any(is_blamed)
    }
}

impl Layer {
    fn new(
        survey: &Survey,
        earlier: &[Self],
        pair: &LayerPair,
        tallies: LayerTallies,
        is_isolated: bool,
    ) -> Self {
        let (graph, is_requantize) = (&survey.graph, pair.requantized.is_some());
        let (node, layer) =
            (graph.flow.wires[pair.result].owner, graph.name_of(graph.root(pair.result)));
        Self {
            name: if is_requantize { requantized_name(graph, pair.result) } else { layer.clone() },
            layer,
            op: op_of(graph, pair.result),
            op_id: graph.flow.nodes[node].id,
            kind: graph
                .flow
                .definer(pair.result)
                .map_or(TensorKind::Input, |_| TensorKind::Activation),
            is_requantize,
            has_weights: graph.has_quantized_constant(node),
            has_body: graph.has_body(node),
            is_isolated,
            tensor: survey.tensors.iter().position(|tensor| tensor.wire == pair.passed),
            scale: graph.schemes[pair.passed].as_ref().and_then(|scheme| scheme.step()),
            alone: tallies.alone,
            accumulated: tallies.accumulated.errors,
            on_other_kernels: None,
            collapse: None,
            blame: None,
            blamed_on: None,
            is_explained: false,
            inputs: graph
                .operands(node)
                .filter_map(|wire| Self::giving(graph, earlier, wire))
                .collect(),
            node,
            passed: pair.passed,
            twin: pair.twin,
        }
    }

    /// About 0.289 is what rounding alone gives.
    pub fn in_steps(&self, errors: &Errors) -> Option<f64> {
        self.scale.filter(|_| errors.count > 0).map(|scale| errors.rmse() / scale)
    }

    /// Whether the rounding of its result accounts for its error alone.
    pub fn is_only_rounded(&self) -> bool {
        self.in_steps(&self.alone.errors).is_some_and(|steps| steps <= MANY_STEPS)
    }

    /// A sentence on what else can make it differ from its twin.
    pub fn suspects(&self) -> String {
        let suspects = [
            (self.has_weights, "the rounding of its constants"),
            (self.has_body, "the layers inside it"),
            (!self.is_isolated, "the rounding of an input, which its twin did not get"),
            (self.kind != TensorKind::Input && !self.has_body, "the kernel's own arithmetic"),
        ];
        let present =
            suspects.into_iter().filter_map(|(is_present, text)| is_present.then_some(text));
        match Vec::from_iter(present).join(", or ") {
            text if text.is_empty() => text,
            text => format!("The cause is {text}."),
        }
    }

    /// The largest size of its twin's values.
    pub(super) fn reach(&self) -> f64 {
        self.alone.whole.reach()
    }

    /// The SQNR so far of the worst of its inputs.
    pub(super) fn inputs_sqnr(&self, layers: &[Self]) -> f64 {
        let so_far = self.inputs.iter().map(|&input| layers[input].accumulated.sqnr());
        so_far.fold(f64::INFINITY, f64::min)
    }

    pub(super) fn source<'a>(&self, survey: &'a Survey) -> Option<&'a ScaleSource> {
        self.tensor.map(|tensor| &survey.tensors[tensor].source)
    }

    pub(super) fn is_softmax(&self) -> bool {
        self.op.to_lowercase().ends_with(".softmax")
    }

    /// Whether the other kernels run it much better.
    pub fn has_faulty_kernel(&self) -> bool {
        self.on_other_kernels.is_some_and(|other| other.merit() > self.alone.errors.merit())
    }

    /// Whether values beyond its range make most of its error alone.
    pub fn is_clipped(&self) -> bool {
        self.alone.clipped_noise > self.alone.errors.noise / 2.0
    }

    pub fn has_serious_collapse(&self) -> bool {
        self.collapse.as_ref().is_some_and(|collapse| collapse.is_serious)
    }

    /// Lower is worse. A layer that is to blame answers for what it does to others.
    pub fn merit(&self) -> f64 {
        let merit = self.alone.errors.merit();
        self.blame.as_ref().map_or(merit, |blame| merit.min(blame.merit))
    }

    /// The layer that a value is the result of, or a cast of the result of.
    pub(super) fn giving(graph: &Graph, layers: &[Self], wire: WireId) -> Option<usize> {
        graph.lineage(wire).find_map(|wire| layers.iter().rposition(|layer| layer.passed == wire))
    }

    pub(super) fn finding(&self, text: String) -> Finding {
        Finding { name: self.layer.clone(), op: self.op.clone(), op_id: self.op_id, text }
    }
}

impl Output {
    pub(super) fn has_suffered(&self) -> bool {
        let Tally { errors, agreeing, choices, .. } = &self.tally;
        if self.is_integer { agreeing < choices } else { errors.merit() < SOUND }
    }

    pub(super) fn is_poor(&self) -> bool {
        let Tally { errors, agreeing, choices, .. } = self.tally;
        match self.is_integer {
            true => (agreeing as f64) < choices as f64 * MOSTLY_EQUAL,
            false => errors.merit() < POOR,
        }
    }

    /// The layers that it is computed from.
    pub(super) fn layers_before<'a>(&self, layers: &'a [Layer]) -> impl Iterator<Item = &'a Layer> {
        layers.iter().zip(&self.upstream).filter_map(|(layer, &is_read)| is_read.then_some(layer))
    }

    /// Whether a finding on one of those layers, or on the kernels, gives a cause for a loss in it.
    pub(super) fn is_accounted_for(&self, layers: &[Layer]) -> bool {
        self.on_other_kernels.is_some()
            || self
                .layers_before(layers)
                .any(|layer| layer.is_explained || layer.has_serious_collapse())
    }

    fn new(
        graph: &Graph,
        layers: &[Layer],
        pair: &OutputPair,
        tally: Tally,
        is_integer: bool,
    ) -> Self {
        let root = graph.root(pair.wire);
        let stored = graph.lineage(pair.wire).find(|&wire| graph.schemes[wire].is_some());
        let exposed = Layer::giving(graph, layers, pair.wire).map(|last| layers[last].accumulated);
        let differs =
            |exposed: &Errors| exposed.count > 0 && kernels::are_apart(exposed, &tally.errors);
        let wires = graph.upstream(pair.wire);
        Self {
            upstream: layers.iter().map(|layer| wires[graph.root(layer.passed)]).collect(),
            when_exposed: exposed.filter(differs).map(|exposed| exposed.merit()),
            name: pair.name.clone(),
            layer: graph.name_of(root),
            op: op_of(graph, root),
            op_id: graph.flow.nodes[graph.flow.wires[root].owner].id,
            is_integer,
            tally,
            on_other_kernels: None,
            collapse: None,
            wire: pair.wire,
            stored: stored.unwrap_or(root),
        }
    }

    pub(super) fn finding(&self, text: String) -> Finding {
        Finding { name: self.layer.clone(), op: self.op.clone(), op_id: self.op_id, text }
    }
}
