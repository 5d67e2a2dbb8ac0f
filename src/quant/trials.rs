//! Runs a quantized model beside its float model, and sums their differences.
//!
//! Exposing a model's inner values can change which kernels run it, so its outputs come from a
//! program of their own: the model as it is exported. The error of a layer alone comes from the float
//! model cut between its layers, so that each gets the inputs that its quantized twin got.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Survey;
use super::graph::Graph;
use super::kernels::{self, OtherKernels};
use super::pairing::{self, LayerPair, Pairing};
use crate::engine::Ability;
use crate::engine::protocol::{
    Depth, Kernels, Place, Probe, Program, Rewiring, Run, Tally, Trial, WireId, request,
};
use crate::eval::Feed;
use crate::export::Format;
use crate::timeline::{Source, Walk, program};

/// The programs of a trial, in the order that they run.
const WHOLE: usize = 0;
const FLOAT: usize = 1;
const EXPOSED: usize = 2;
const CUT: usize = 3;

/// A walk that may be spoiled, and the survey of its state.
pub struct Model {
    pub walk: Walk,
    pub survey: Arc<Survey>,
}

/// The programs of both models, and the probes that compare them.
pub struct Probes {
    owner: Walk,
    /// The whole model and the float model. Then the two that measure layers, if they could be made.
    programs: Vec<Arc<Program>>,
    runs: Vec<Run>,
    outputs: Vec<Probe>,
    layers: Vec<LayerProbes>,
    /// The float model's values that the cut model takes from the quantized one.
    pub cuts: Vec<WireId>,
    /// Why only the outputs can be compared.
    pub obstacle: Option<String>,
}

struct LayerProbes {
    alone: Probe,
    accumulated: Option<Probe>,
}

pub struct Tallies {
    pub outputs: Vec<Tally>,
    /// Empty if only the outputs could be compared.
    pub layers: Vec<LayerTallies>,
    /// For each output, the chosen kernels and then the others, on the same few samples.
    spot_checks: Vec<Tally>,
}

pub struct LayerTallies {
    pub alone: Tally,
    /// Empty if the layer has no twin.
    pub accumulated: Tally,
}

/// The values that a program shows: its inputs, and the results that it is given.
struct Shown {
    inputs: Range<WireId>,
    results: Vec<WireId>,
}

impl Model {
    /// Makes the walk ready for the exports of a trial.
    pub fn new(mut walk: Walk, survey: Arc<Survey>) -> Result<Self> {
        if !walk.worker.engine.can(Ability::HoldOps) {
            walk = program::live_copy(&mut walk)?;
        }
        program::load_exporter(&mut walk)?;
        Ok(Self { walk, survey })
    }
}

impl Probes {
    pub fn new(
        mut quantized: Model,
        mut float: Model,
        pairing: &Pairing,
        source: &Source,
    ) -> Result<Self> {
        let (graph, float_graph) = (&quantized.survey.graph, &float.survey.graph);
        let (mut exposed, mut twins) = (Shown::new(graph)?, Shown::new(float_graph)?);
        let float_inputs = Vec::from_iter(pairing.float_inputs.iter().copied().map(Place::Sample));
        let mut twin = |program: usize, wire: WireId| match twins.place(program, wire) {
            Place::Input { index, .. } => float_inputs[index],
            result => result,
        };
        let probe = |real, stand_in, depth| Probe { real, stand_in, depth, is_spot_check: false };

        let mut layers = Vec::new();
        for layer in &pairing.layers {
            let stand_in = exposed.place(EXPOSED, layer.passed);
            let unrounded = layer.requantized.map(|source| exposed.place(EXPOSED, source));
            let real = unrounded
                .or_else(|| Some(twin(CUT, layer.twin?)))
                .context("a layer has no twin")?;
            layers.push(LayerProbes {
                alone: probe(real, stand_in, Depth::Layer { limits: limits(graph, layer.passed) }),
                accumulated: layer.twin.map(|wire| probe(twin(FLOAT, wire), stand_in, Depth::Sums)),
            });
        }
        let mut outputs = Vec::new();
        for (index, output) in pairing.outputs.iter().enumerate() {
            let depth =
                if float_graph.is_float(output.twin) { Depth::Output } else { Depth::Integers };
            outputs.push(probe(
                twin(FLOAT, output.twin),
                Place::Result { program: WHOLE, index },
                depth,
            ));
        }
        let (mut cuts, mut cut_inputs) = (Vec::new(), float_inputs.clone());
        for layer in pairing.layers.iter().filter(|layer| layer.requantized.is_none()) {
            if let Some(twin) = layer.twin.filter(|&twin| is_read_by_layer(float_graph, twin)) {
                cuts.push(twin);
                cut_inputs.push(exposed.place(EXPOSED, as_read(graph, &pairing.layers, layer)));
            }
        }
        let samples = Vec::from_iter((0..exposed.inputs.len()).map(Place::Sample));
        let runs = [samples.clone(), float_inputs, samples, cut_inputs]
            .map(|inputs| Run { inputs, is_spot_check: false });

        let showing = |results: &[WireId]| Rewiring {
            results: results.into(),
            ..pairing::with_simulation(graph)
        };
        let plain = || Rewiring {
            results: twins.results.clone(),
            ..pairing::without_simulation(float_graph)
        };
        let returned = Vec::from_iter(pairing.outputs.iter().map(|output| output.wire));
        let is_tflite = program::export_for(&mut quantized.walk)?.format == Format::Tflite;
        let owner = quantized.walk.sibling(quantized.walk.worker.engine)?;
        let mut jobs = vec![
            (quantized.walk.copy()?, (!is_tflite).then(|| showing(&returned))),
            (float.walk.copy()?, Some(plain())),
        ];
        if !exposed.results.is_empty() {
            jobs.push((quantized.walk, Some(showing(&exposed.results))));
            jobs.push((float.walk, Some(Rewiring { cuts: cuts.clone(), ..plain() })));
        }
        let mut compiled = compile(jobs, source).into_iter();
        let mut next = |name: &str| {
            let made = compiled
                .next()
                .context("no layer is at the top of the entry function of both models")?;
            made.with_context(|| format!("cannot run the {name}"))
        };
        let mut programs =
            vec![with_schemes(next("quantized model")?, graph, &returned), next("float model")?];
        let inner = next("quantized model with its layers exposed").and_then(|made| {
            Ok([
                with_schemes(made, graph, &exposed.results),
                next("float model cut between its layers")?,
            ])
        });
        let obstacle =
            inner.map(|inner| programs.extend(inner)).err().map(|error| format!("{error:#}"));
        let programs = programs.into_iter().map(Arc::new).collect();
        Ok(Self { owner, programs, runs: runs.into(), outputs, layers, cuts, obstacle })
    }

    /// `None` unless LiteRT runs the quantized model.
    pub fn kernels(&self) -> Option<Kernels> {
        self.programs[WHOLE].is_tflite().then_some(self.programs[WHOLE].kernels)
    }

    /// If the layers cannot be measured, the outputs still are, and `obstacle` says why.
    pub fn run(&mut self, feed: &Feed) -> Result<(Tallies, OtherKernels)> {
        let done = match self.run_on_both_kernels(feed) {
            Err(error) if self.programs.len() > EXPOSED => {
                self.programs.truncate(EXPOSED);
                self.obstacle = Some(format!("{error:#}"));
                self.run_on_both_kernels(feed)
            }
            done => done,
        };
        done.map_err(|error| match self.kernels().filter(|_| self.runs_on_other_kernels(feed)) {
            Some(chosen) => error.context(format!(
                "LiteRT cannot run the quantized model with {chosen}, but can with {}, which --kernels chooses",
                chosen.other()
            )),
            None => error,
        })
    }

    fn runs_on_other_kernels(&self, feed: &Feed) -> bool {
        self.programs[WHOLE].with_other_kernels().is_some_and(|other| {
            let programs = [&[Arc::new(other)], &self.programs[FLOAT..]].concat();
            self.tally(&programs, self.trial(), feed).is_ok()
        })
    }

    /// The other kernels get a spot check, and a whole run only if that finds them to disagree.
    fn run_on_both_kernels(&self, feed: &Feed) -> Result<(Tallies, OtherKernels)> {
        let plain = || self.tally(&self.programs, self.trial(), feed);
        let Some(other) = self.programs[WHOLE].with_other_kernels() else {
            return Ok((plain()?, OtherKernels::Agree));
        };
        // A model with state cannot leave a sample out.
        let (mut trial, is_spot_check) = (self.trial(), !other.is_stateful);
        trial.runs.push(Run { is_spot_check, ..self.runs[WHOLE].clone() });
        for (index, output) in self.outputs.iter().enumerate() {
            let depth = if output.depth == Depth::Integers { output.depth } else { Depth::Sums };
            let places =
                [WHOLE, self.programs.len()].map(|program| Place::Result { program, index });
            trial.probes.extend(places.map(|stand_in| Probe {
                stand_in,
                depth,
                is_spot_check,
                ..*output
            }));
        }
        let other = Arc::new(other);
        let tallies = match self.tally(&[&self.programs[..], &[other]].concat(), trial, feed) {
            Ok(tallies) => tallies,
            Err(error) => return Ok((plain()?, OtherKernels::Refuse(format!("{error:#}")))),
        };
        if !tallies.spot_checks.chunks(2).any(|pair| kernels::disagree(&pair[0], &pair[1])) {
            return Ok((tallies, OtherKernels::Agree));
        }
        let mut programs = self.programs.clone();
        for quantized in [WHOLE, EXPOSED] {
            if let Some(other) =
                programs.get(quantized).and_then(|chosen| chosen.with_other_kernels())
            {
                programs[quantized] = other.into();
            }
        }
        let other = self.tally(&programs, self.trial(), feed).map(OtherKernels::Disagree);
        Ok((tallies, other.unwrap_or_else(|error| OtherKernels::Refuse(format!("{error:#}")))))
    }

    fn measured_layers(&self) -> &[LayerProbes] {
        if self.programs.len() > CUT { &self.layers } else { &[] }
    }

    fn trial(&self) -> Trial {
        let layers = self.measured_layers().iter();
        let inner = layers.flat_map(|layer| [Some(layer.alone), layer.accumulated]).flatten();
        let probes = self.outputs.iter().copied().chain(inner).collect();
        Trial { runs: self.runs[..self.programs.len()].into(), probes }
    }

    fn tally(&self, programs: &[Arc<Program>], trial: Trial, feed: &Feed) -> Result<Tallies> {
        let mut sums = vec![Tally::default(); trial.probes.len()];
        let request = |batch| request::Errors(trial.clone(), batch);
        program::run_on(&self.owner, programs, feed, request, |more: Vec<Tally>| {
            sums.iter_mut().zip(&more).for_each(|(all, more)| all.add(more))
        })?;
        let mut sums = sums.into_iter();
        let outputs = sums.by_ref().take(self.outputs.len()).collect();
        let layer = |probes: &LayerProbes| LayerTallies {
            alone: sums.next().unwrap_or_default(),
            accumulated: probes.accumulated.and_then(|_| sums.next()).unwrap_or_default(),
        };
        let layers = self.measured_layers().iter().map(layer).collect();
        Ok(Tallies { outputs, layers, spot_checks: sums.collect() })
    }
}

/// A module that has no rewiring is exported as it is.
fn compile(jobs: Vec<(Walk, Option<Rewiring>)>, source: &Source) -> Vec<Result<Program>> {
    let compile = |mut walk: Walk, rewiring: Option<Rewiring>| match rewiring {
        Some(rewiring) => program::rewired(walk, rewiring, source),
        None => walk.entry_point().and_then(|entry| program::compile(walk, source, &entry)),
    };
    std::thread::scope(|scope| {
        let spawn = |(walk, rewiring)| scope.spawn(move || compile(walk, rewiring));
        let threads = Vec::from_iter(jobs.into_iter().map(spawn));
        threads.into_iter().map(crate::sync::joined).collect()
    })
}

/// TensorFlow's own quantizer has scales in operands, where a type does not show them.
fn with_schemes(mut program: Program, graph: &Graph, results: &[WireId]) -> Program {
    for (port, &wire) in program.results.iter_mut().zip(results) {
        let scheme = graph.schemes[wire].as_deref().filter(|_| !port.element.is_float());
        port.scheme = scheme.cloned().or(port.scheme.take());
    }
    program
}

/// A value is clipped if it is more than half a step beyond the range.
fn limits(graph: &Graph, wire: WireId) -> Option<[f32; 2]> {
    let scheme = graph.schemes[wire].as_ref()?;
    let (step, [low, high]) = (scheme.step()?, scheme.range()?);
    Some([low - step / 2.0, high + step / 2.0].map(|limit| limit as f32))
}

fn is_read_by_layer(graph: &Graph, wire: WireId) -> bool {
    graph.flow.definer(wire).is_some()
        && graph.flow.type_of(wire).shape.is_some()
        && graph.consumers(wire).iter().any(|&user| !graph.results(user).is_empty())
}

/// A layer's result after the requantize that all of its readers share, if there is one.
fn as_read(graph: &Graph, layers: &[LayerPair], layer: &LayerPair) -> WireId {
    let mut requantizes = layers.iter().filter(|other| other.requantized == Some(layer.passed));
    let is_shared = |other: &&LayerPair| {
        graph.consumers(other.passed).len() == graph.consumers(layer.result).len()
    };
    requantizes.find(is_shared).unwrap_or(layer).passed
}

impl Shown {
    fn new(graph: &Graph) -> Result<Self> {
        let inputs = graph.flow.nodes[pairing::entry(graph)?].arguments.clone();
        Ok(Self { inputs, results: Vec::new() })
    }

    fn place(&mut self, program: usize, wire: WireId) -> Place {
        if self.inputs.contains(&wire) {
            return Place::Input { program, index: wire - self.inputs.start };
        }
        let index = self.results.iter().position(|&shown| shown == wire).unwrap_or_else(|| {
            self.results.push(wire);
            self.results.len() - 1
        });
        Place::Result { program, index }
    }
}
