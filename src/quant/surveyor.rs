//! Surveys one state after another, and finds the float constants that quantized ones came from.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::graph::{Graph, Role};
use super::weights::Subject;
use super::{FloatModel, Quantized, ScaleSource, Survey, Weights};
use crate::engine::Ability;
use crate::engine::protocol::{Bytes, Elements, Flow, request};
use crate::numerics::numbers::{Numbers, is_float};
use crate::timeline::{Route, Walk, program};

#[derive(Default)]
pub struct Surveyor {
    last: Option<Arc<Survey>>,
    /// What has the last state's constants. Mostly the walk itself does: MLIR never frees one.
    holder: Option<Walk>,
    /// Whether the last survey is of another file.
    is_foreign: bool,
}

/// Finds the figures for the constants of one state.
struct Balance<'a> {
    graph: &'a Graph,
    previous: Option<&'a Survey>,
    walk: &'a mut Walk,
    holder: Option<&'a mut Walk>,
    /// The floats of the last state, which several constants of one shape are tried against.
    fetched: FxHashMap<u64, Bytes>,
}

impl Surveyor {
    /// `float` is the model that an input which is quantized already came from.
    pub fn new(owner: &Walk, float: Option<&FloatModel>) -> Result<Self> {
        let mut surveyor = Self::default();
        if let Some(file) = float {
            let mut float = file.load(owner)?;
            surveyor.survey(&mut float, 0)?;
            (surveyor.holder, surveyor.is_foreign) = (surveyor.holder.or(Some(float)), true);
        }
        Ok(surveyor)
    }

    /// Goes on from a state that has been surveyed already.
    pub fn resume(walk: &mut Walk, survey: Arc<Survey>) -> Result<Self> {
        Ok(Self { last: Some(survey), holder: describe(walk)?.1, is_foreign: false })
    }

    /// Must come before the step to a state is run.
    pub fn prepare(&mut self, walk: &mut Walk, route: &Route, state: usize) -> Result<()> {
        if route.engine(state) != walk.worker.engine && self.holder.is_none() {
            let mut copy = walk.copy()?;
            describe(&mut copy)?;
            self.holder = Some(copy);
        }
        Ok(())
    }

    /// Runs the steps to these states, from the one before the first, and surveys each. A state whose
    /// IR cannot be read has the reason instead.
    pub fn follow(
        &mut self,
        walk: &mut Walk,
        route: &Route,
        states: Range<usize>,
        mut post: impl FnMut(Result<Arc<Survey>, String>),
    ) -> Result<()> {
        let mut last = self.last.clone().filter(|_| !self.is_foreign).map(Ok);
        for state in states {
            self.prepare(walk, route, state)?;
            let is_export = route.step(state).is_some_and(|step| step.export().is_some());
            let outcome = (!is_export).then(|| walk.run(route, state)).flatten();
            let kept = last.filter(|_| outcome.is_none_or(|outcome| !outcome.report.changed));
            let made = kept
                .unwrap_or_else(|| self.survey(walk, state).map_err(|error| format!("{error:#}")));
            post(made.clone());
            last = Some(made);
        }
        Ok(())
    }

    pub fn survey(&mut self, walk: &mut Walk, state: usize) -> Result<Arc<Survey>> {
        let (flow, mut live) = describe(walk)?;
        let previous = self.last.as_deref();
        let mut survey = Survey::new(flow, state, previous.filter(|_| !self.is_foreign));
        let (walk, holder) = (live.as_mut().unwrap_or(walk), self.holder.as_mut());
        let mut scales =
            Balance { graph: &survey.graph, previous, walk, holder, fetched: FxHashMap::default() };
        for tensor in survey.tensors.iter_mut().filter(|tensor| tensor.kind.is_constant()) {
            tensor.weights = scales.weigh(tensor)?;
            let fills_range = tensor
                .weights
                .as_ref()
                .is_some_and(|weights| weights.fills_range && weights.clipped == 0.0);
            if fills_range && matches!(tensor.source, ScaleSource::Unknown(_)) {
                tensor.source = ScaleSource::Weights;
            }
        }
        let survey = Arc::new(survey);
        *self = Self { last: Some(survey.clone()), holder: live, is_foreign: false };
        Ok(survey)
    }
}

/// A module that is only text is described by a copy in an engine that knows its dialects.
fn describe(walk: &mut Walk) -> Result<(Flow, Option<Walk>)> {
    if walk.worker.engine.can(Ability::HoldOps) {
        return Ok((walk.ask(request::Flow)?, None));
    }
    let mut live = program::live_copy(walk)?;
    Ok((live.ask(request::Flow)?, Some(live)))
}

fn elements_of<'a>(graph: &'a Graph, tensor: &Quantized) -> Option<&'a Elements> {
    graph.flow.nodes[graph.constant(graph.root(tensor.wire))?].elements.as_ref()
}

fn fetch(walk: &mut Walk, held: &Elements) -> Result<Bytes> {
    match held.digest.filter(|_| held.data.is_empty()) {
        Some(digest) => walk.ask(request::Elements(digest)),
        None => Ok(held.data.clone()),
    }
}

impl Balance<'_> {
    fn weigh(&mut self, tensor: &Quantized) -> Result<Option<Arc<Weights>>> {
        let (graph, scheme) = (self.graph, &*tensor.scheme);
        let is_known = !scheme.scales.is_empty() || scheme.storage.is_float();
        let Some(held) =
            elements_of(graph, tensor).filter(|held| held.digest.is_some() && is_known)
        else {
            return Ok(None);
        };
        let earlier = self.previous.iter().flat_map(|survey| {
            survey.tensors.iter().map(|old| (old, elements_of(&survey.graph, old)))
        });
        let earlier_constants: Vec<_> = earlier
            .filter(|(old, _)| old.count() == tensor.count() && old.scheme.has_scales_of(scheme))
            .collect();
        let same = earlier_constants.iter().find(|(old, elements)| {
            *old.scheme == *scheme
                && elements.is_some_and(|elements| elements.digest == held.digest)
        });
        if let Some((old, _)) = same {
            return Ok(old.weights.clone());
        }

        let (held_type, data) = (&graph.flow.types[held.type_index], fetch(self.walk, held)?);
        let Some(((shape, count), numbers)) =
            held_type.sizes().zip(held_type.count()).and_then(|sized| {
                let count = sized.1;
                Some((
                    sized,
                    Numbers::new(&data, &held_type.element, count)?
                        .with_sign(scheme.storage.is_signed()),
                ))
            })
        else {
            return Ok(None);
        };
        let is_first = tensor.op.starts_with("tfl.") && !tensor.op.contains("depthwise");
        let axis = if is_first { 0 } else { shape.len().saturating_sub(1) };
        let subject = Subject { scheme, shape: &shape, axis, stored: None, real: None };
        let root = graph.root(tensor.wire);
        if !graph.is_stored(root) {
            return Ok(Some(Arc::new(Subject { real: Some(numbers), ..subject }.weigh())));
        }
        // A requantized constant's elements are in the scheme that it had first.
        if root != tensor.wire {
            return Ok(None);
        }
        let subject = Subject { stored: Some(numbers), ..subject };
        let real = self.float_of(tensor, &subject)?;
        let real = real
            .and_then(|(digest, element)| Numbers::new(&self.fetched[&digest], &element, count));
        let weights = Subject { real, ..subject }.weigh();
        let moved =
            earlier_constants.iter().filter_map(|(old, _)| old.weights.as_ref()).find(|old| {
                real.is_none() && (old.energy - weights.energy).abs() <= 1e-6 * weights.energy
            });
        Ok(Some(moved.cloned().unwrap_or_else(|| Arc::new(weights))))
    }

    /// Of the last state's floats of that shape: the one that rounds to it, or else its namesake.
    /// Returns its digest and its element type.
    fn float_of(&mut self, tensor: &Quantized, subject: &Subject) -> Result<Option<(u64, String)>> {
        let Some(Survey { graph, .. }) = self.previous else { return Ok(None) };
        let mut candidates = Vec::new();
        for node in graph.with_role(Role::Constant) {
            let Some(held) = &graph.flow.nodes[node].elements else { continue };
            let held_type = &graph.flow.types[held.type_index];
            let is_float =
                is_float(&held_type.element) && held_type.element != subject.scheme.storage.name;
            if let Some(digest) =
                held.digest.filter(|_| is_float && held_type.shape == tensor.shape)
            {
                candidates.push((
                    graph.name_of_node(node) != tensor.name,
                    digest,
                    held,
                    &held_type.element,
                ));
            }
        }
        candidates.sort_by_key(|candidate| candidate.0);
        let mut best: Option<(f64, usize)> = None;
        for (at, &(_, digest, held, element)) in candidates.iter().enumerate() {
            if !self.fetched.contains_key(&digest) {
                let data = fetch(self.holder.as_deref_mut().unwrap_or(self.walk), held)?;
                self.fetched.insert(digest, data);
            }
            let real = Numbers::new(&self.fetched[&digest], element, tensor.count().unwrap_or(0));
            let misfit = Subject { real, ..*subject }.misfit();
            best = best
                .into_iter()
                .chain(misfit.map(|misfit| (misfit, at)))
                .min_by(|a, b| a.0.total_cmp(&b.0));
            if misfit == Some(0.0) {
                break;
            }
        }
        let namesakes = candidates.iter().filter(|candidate| !candidate.0).count();
        let namesake = (namesakes == 1).then_some(0);
        Ok(best
            .map(|best| best.1)
            .or(namesake)
            .map(|at| (candidates[at].1, candidates[at].3.clone())))
    }
}
