//! The error of each layer and each output of a quantized model, and what follows from those.

use anyhow::Result;

use super::blame::{self, Blame};
use super::graph::Graph;
use super::kernels::{self, OtherKernels};
use super::pairing::{self, LayerPair, OutputPair, Side};
use super::survey::requantized_name;
use super::trials::{LayerTallies, Model, Probes};
use super::{Collapse, Finding, Survey, TensorKind, Unmeasured, collapse};
use crate::engine::protocol::{Kernels, NodeId, OpId, Tally, WireId};
use crate::eval::Samples;
use crate::numerics::Errors;
use crate::timeline::Source;

/// An output that keeps this many decibels has come to no harm.
const SOUND: f64 = 30.0;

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
    let (tallies, other_kernels) = probes.run(&feed)?;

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
    // A loss that no output shows, as in the unused side of a select, is nobody's fault.
    if outputs.iter().any(Output::has_suffered) {
        findings.extend(blame::diagnose(survey, float_survey, &mut layers));
    }
    findings.extend(collapse::diagnose(survey, &mut layers, &mut outputs));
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
    /// Whether a finding on the data says all that the clashing scales of this op would.
    pub fn explains_clash(&self, survey: &Survey, op: OpId) -> bool {
        let is_joint =
            |layer: &&Layer| layer.op_id == op && survey.graph.is_concatenation(layer.node);
        let mut inputs = self.layers.iter().filter(is_joint).flat_map(|joint| &joint.inputs);
        inputs.any(|&input| self.layers[input].has_serious_collapse())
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
    fn has_suffered(&self) -> bool {
        let Tally { errors, agreeing, choices, .. } = &self.tally;
        if self.is_integer { agreeing < choices } else { errors.merit() < SOUND }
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
        Self {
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
