//! Runs a quantized model beside its float model, and gives the error of each layer.
//!
//! The error of a layer alone comes from a third program: the float model cut between its layers,
//! so that each gets the inputs that its quantized twin got.

use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::pairing::{self, Pairing};
use super::{Kind, Survey};
use crate::engine::protocol::{Errors, OpId, Program, Request, Rewiring, Trial, WireId};
use crate::eval::Samples;
use crate::timeline::{Source, Walk, program};

/// A walk that may be spoiled, and the survey of its state.
pub struct Model<'a>(pub Walk, pub &'a Survey);

pub struct Activations {
    /// In the order of the model.
    pub layers: Vec<Layer>,
    pub outputs: Vec<Errors>,
    /// How many, and that as in "100 random samples".
    pub samples: (usize, String),
    pub is_random: bool,
    /// How many layers have no twin in the float model.
    pub unpaired: usize,
}

pub struct Layer {
    pub name: String,
    pub op: String,
    pub op_id: OpId,
    pub kind: Kind,
    /// Which of the survey's tensors it gives, unless its result stays in float.
    pub tensor: Option<usize>,
    pub scale: Option<f64>,
    pub alone: Errors,
    pub accumulated: Errors,
}

/// The values that a program shows: its inputs, then the results that it is given.
struct Shown {
    inputs: Range<WireId>,
    results: Vec<WireId>,
}

pub fn measure(
    quantized: Model,
    float: Model,
    source: &Source,
    samples: &Samples,
) -> Result<Activations> {
    let (Model(own_walk, survey), Model(float_walk, float)) = (quantized.live()?, float.live()?);
    let (graph, float) = (&survey.graph, &float.graph);
    let Pairing { layers, outputs, unpaired } = pairing::pair(graph, float)?;
    let entry = &graph.flow.entry.as_ref().context("the module has no entry function")?.1;
    let feed = samples.feed(entry, true)?;

    let [mut own, mut other] = [Shown::new(graph)?, Shown::new(float)?];
    let compared = layers.iter().map(|&[_, own, other]| [own, other]).chain(outputs);
    let pairs = compared.map(|pair| (own.index(pair[0]), other.index(pair[1]))).collect();
    let feeds_layer = |wire: WireId| {
        float.flow.type_of(wire).shape.is_some()
            && float.consumers(wire).iter().any(|&user| !float.results(user).is_empty())
    };
    let cut =
        layers.iter().filter(|layer| !other.inputs.contains(&layer[2]) && feeds_layer(layer[2]));
    let (fed, cuts) = cut.map(|layer| (own.index(layer[1]), layer[2])).unzip();
    let trial = Trial { pairs, fed, first_output: layers.len() };

    let plain =
        || Rewiring { results: other.results.clone(), ..pairing::without_simulation(float) };
    let (owner, mut float_walk) = (own_walk.sibling(own_walk.worker.kind)?, float_walk);
    let jobs = [
        (
            own_walk,
            Rewiring { results: own.results.clone(), ..pairing::with_simulation(graph) },
            "quantized",
        ),
        (float_walk.copy()?, plain(), "float"),
        (float_walk, Rewiring { cuts, ..plain() }, "float"),
    ];
    let mut programs: Vec<Program> = std::thread::scope(|scope| {
        let threads = jobs.map(|(walk, rewiring, name)| {
            scope.spawn(move || {
                program::rewired(walk, rewiring, source)
                    .with_context(|| format!("cannot run the {name} model"))
            })
        });
        threads.into_iter().map(crate::sync::joined).collect::<Result<_>>()
    })?;
    // TensorFlow's own quantizer has scales in operands, where a type does not show them.
    for (port, &wire) in programs[0].results.iter_mut().zip(&own.results) {
        let scheme = graph.schemes[wire].as_deref().filter(|_| !port.element.is_float());
        port.scheme = scheme.cloned().or(port.scheme.take());
    }
    let programs: Vec<_> = programs.into_iter().map(Arc::new).collect();
    let mut sums = vec![[Errors::default(); 2]; trial.pairs.len()];
    let request = |batch| Request::Errors(trial.clone(), batch);
    program::run_on(&owner, &programs, &feed, request, |more: Vec<[Errors; 2]>| {
        sums.as_flattened_mut()
            .iter_mut()
            .zip(more.as_flattened())
            .for_each(|(all, more)| all.add(more))
    })?;

    let outputs = sums.split_off(layers.len()).into_iter().map(|sums| sums[1]).collect();
    let layer = |([result, passed, _], [alone, accumulated]): ([WireId; 3], [Errors; 2])| {
        let node = graph.flow.wires[result].owner;
        let scales = graph.schemes[passed].as_ref().map_or(&[][..], |scheme| &scheme.scales);
        Layer {
            name: graph.name_of(result),
            op: graph.flow.definer(result).map_or("input", |node| graph.op_name(node)).into(),
            op_id: graph.flow.nodes[node].id,
            kind: if own.inputs.contains(&result) { Kind::Input } else { Kind::Activation },
            tensor: survey.tensors.iter().position(|tensor| tensor.wire == passed),
            scale: scales.first().copied().filter(|_| scales.len() == 1),
            alone,
            accumulated,
        }
    };
    let layers = layers.into_iter().zip(sums).map(layer).collect();
    Ok(Activations {
        layers,
        outputs,
        samples: (feed.count, feed.label()),
        is_random: feed.is_random,
        unpaired,
    })
}

impl Model<'_> {
    fn live(mut self) -> Result<Self> {
        match self.0.worker.kind.is_stand_in() {
            true => Ok(Self(program::live_copy(&mut self.0)?, self.1)),
            false => Ok(self),
        }
    }
}

impl Layer {
    /// About 0.289 is what rounding alone gives.
    pub fn in_steps(&self, errors: &Errors) -> Option<f64> {
        self.scale.map(|scale| errors.rmse() / scale)
    }
}

impl Shown {
    fn new(graph: &super::graph::Graph) -> Result<Self> {
        Ok(Self {
            inputs: graph.flow.nodes[pairing::entry(graph)?].arguments.clone(),
            results: Vec::new(),
        })
    }

    fn index(&mut self, wire: WireId) -> usize {
        if !self.inputs.contains(&wire) && !self.results.contains(&wire) {
            self.results.push(wire);
        }
        self.inputs
            .clone()
            .chain(self.results.iter().copied())
            .position(|own| own == wire)
            .unwrap_or(0)
    }
}
