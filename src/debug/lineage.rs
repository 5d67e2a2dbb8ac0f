//! Which op came from which, over all steps.

use std::sync::Arc;

use anyhow::Result;

use crate::engine::protocol::{Delta, Frame, Link, NewOp, OpId, PassPart, Sources, request};
use crate::engine::{Ability, Interrupter};
use crate::sync::both;
use crate::timeline::{Outcome, Route, Walk};

/// What one step did to each op.
#[derive(Default)]
pub struct StepLineage {
    delta: Delta,
    /// The links again, in the order of the later op.
    backwards: Vec<Link>,
    labels: Option<Arc<[OpId]>>,
}

/// The lineage of each step, from the input on.
#[derive(Clone, Default)]
pub struct History(pub Vec<Arc<StepLineage>>);

/// An op as it was when it was made.
pub struct Birth<'a> {
    pub id: OpId,
    pub name: &'a str,
    pub layer: Option<&'a str>,
}

impl StepLineage {
    /// Has every op as new. Steps can be traced only after this.
    pub fn of_start(walk: &mut Walk) -> Result<Self> {
        Ok(Self::new(walk.ask(request::Delta(None))?))
    }

    /// Runs the step to a state, while a copy runs it with a location of its own on every op.
    pub fn of_step(
        walk: &mut Walk,
        route: &Route,
        state: usize,
    ) -> Result<(Option<Outcome>, Self)> {
        let Some(step) =
            route.step(state).filter(|step| step.is_enabled && step.export().is_none())
        else {
            return Ok((None, Self::default()));
        };
        let (engine, moves) = (step.action.engine(), walk.moves);
        if engine != walk.worker.engine
            && (!engine.can(Ability::HoldOps) || !walk.worker.engine.can(Ability::HoldOps))
        {
            return Self::across_text(walk, route, state);
        }
        if walk.enter(engine).is_err() {
            // The step fails in the same way, and reports that as its own.
            return Ok((walk.run(route, state), Self::default()));
        }
        let pass = step.pass().filter(|_| engine.can(Ability::HoldOps));
        let copy = pass.and_then(|pass| {
            Some((
                walk.spare().ok()?,
                request::Sources(PassPart { call: pass.call.clone(), part: pass.part }),
            ))
        });
        if walk.moves != moves {
            Self::of_start(walk)?;
        }
        let interrupter = copy.as_ref().map(|(copy, _)| copy.worker.interrupter());
        let trace = || copy.and_then(|(mut copy, request)| copy.ask(request).ok());
        let (sources, (outcome, has_changed)) = both(trace, || {
            let outcome = walk.run(route, state);
            let has_changed = outcome.as_ref().is_some_and(|outcome| outcome.report.changed);
            if !has_changed {
                interrupter.iter().for_each(Interrupter::interrupt);
            }
            (outcome, has_changed)
        });
        let delta = match has_changed {
            true => walk.ask(request::Delta(sources))?,
            false => Delta::default(),
        };
        Ok((outcome, Self::new(delta)))
    }

    /// No op keeps its identity on the way between text and an engine, so all are made anew.
    fn across_text(
        walk: &mut Walk,
        route: &Route,
        state: usize,
    ) -> Result<(Option<Outcome>, Self)> {
        let mut gone = walk.ask(request::Ids)?.ids;
        let request = request::Sources(PassPart::default());
        let sources: Option<Sources> =
            (!walk.worker.engine.can(Ability::HoldOps)).then(|| walk.ask(request)).transpose()?;
        let outcome = walk.run(route, state);
        gone.sort_unstable();
        let delta = match outcome.as_ref().is_some_and(Outcome::has_module) {
            true => Delta { gone, ..walk.ask(request::Delta(sources))? },
            false => Delta::default(),
        };
        Ok((outcome, Self::new(delta)))
    }

    pub fn is_empty(&self) -> bool {
        self.delta.born.is_empty() && self.delta.gone.is_empty() && self.delta.changes.is_empty()
    }

    pub fn links(&self) -> &[Link] {
        &self.delta.links
    }

    /// If the step leads to a text, the ID of each of its ops.
    pub fn labels(&self) -> Option<Arc<[OpId]>> {
        self.labels.clone()
    }

    pub fn links_from(&self, op: OpId) -> &[Link] {
        equal_range(&self.delta.links, op, |link| link.from)
    }

    pub fn links_to(&self, op: OpId) -> &[Link] {
        equal_range(&self.backwards, op, |link| link.to)
    }

    pub fn changes_of(&self, op: OpId) -> impl Iterator<Item = &str> {
        let changes = equal_range(&self.delta.changes, op, |change| change.0);
        changes.iter().map(|change| &self.delta.texts[change.1])
    }

    pub fn makes(&self, op: OpId) -> bool {
        self.new_op(op).is_some()
    }

    pub fn removes(&self, op: OpId) -> bool {
        self.delta.gone.binary_search(&op).is_ok()
    }

    fn new_op(&self, op: OpId) -> Option<&NewOp> {
        let born = &self.delta.born;
        let (first, last) = (born.first()?.id, born.last()?.id);
        if op < first || op > last {
            return None;
        }
        // A step's new ops mostly have consecutive IDs, and the report looks up every one.
        let guess = born.get((op - first) as usize).filter(|new| new.id == op);
        guess.or_else(|| equal_range(born, op, |new| new.id).first())
    }

    fn new(mut delta: Delta) -> Self {
        let mut backwards = delta.links.clone();
        backwards.sort_unstable_by_key(|link| (link.to, link.from));
        let labels = Some(std::mem::take(&mut delta.labels))
            .filter(|labels| !labels.is_empty())
            .map(Into::into);
        Self { delta, backwards, labels }
    }
}

impl History {
    /// The state in which an op first exists. What a log shows first counts as its input.
    pub fn birth_of(&self, op: OpId) -> Option<usize> {
        let (state, _) = self.find(op)?;
        Some(if self.0[..state].iter().all(|step| step.is_empty()) { 0 } else { state })
    }

    /// The ID of each op of a state that is only text, in the order of that text.
    pub fn labels(&self, state: usize) -> Option<Arc<[OpId]>> {
        self.0.iter().take(state + 1).rev().find_map(|step| step.labels.clone())
    }

    /// Gives the ops of a walk that holds a state as text the IDs that tracing found for them.
    pub fn label(&self, walk: &mut Walk, state: usize) {
        if let Some(text) = walk.text() {
            text.label(self.labels(state));
        }
    }

    pub fn name_of(&self, op: OpId) -> &str {
        self.find(op).map_or("an op", |(state, birth)| &self.0[state].delta.texts[birth.name])
    }

    /// What the op's location said when the op was made.
    pub fn frame_of(&self, op: OpId) -> Option<Frame> {
        let (state, birth) = self.find(op)?;
        self.0[state].delta.texts.frame(birth.origin)
    }

    /// Every op that any state has, in the order in which they were made.
    pub fn all_ops(&self) -> impl Iterator<Item = OpId> {
        self.0.iter().flat_map(|step| &step.delta.born).map(|op| op.id)
    }

    pub fn births(&self) -> impl Iterator<Item = Birth<'_>> {
        self.0.iter().flat_map(|step| {
            let Delta { born, texts, .. } = &step.delta;
            born.iter().map(move |op| Birth {
                id: op.id,
                name: &texts[op.name],
                layer: op.origin.layer.map(|layer| &texts[layer]),
            })
        })
    }

    /// The ops that exist in a state and have a name that `is_wanted`.
    pub fn ops_at(&self, state: usize, is_wanted: impl Fn(&str) -> bool) -> Vec<OpId> {
        let mut ops = Vec::new();
        for step in self.0.iter().take(state + 1) {
            ops.retain(|&op| !step.removes(op));
            let Delta { born, texts, .. } = &step.delta;
            ops.extend(born.iter().filter(|op| is_wanted(&texts[op.name])).map(|op| op.id));
        }
        ops
    }

    fn find(&self, op: OpId) -> Option<(usize, &NewOp)> {
        self.0.iter().enumerate().find_map(|(state, step)| Some((state, step.new_op(op)?)))
    }
}

/// The state whose step made an op, from the last ID of each state. This needs no tracing.
pub fn blame(last_ids: &[OpId], op: OpId) -> usize {
    last_ids.partition_point(|&last| last < op)
}

fn equal_range<T>(sorted: &[T], wanted: OpId, key: impl Fn(&T) -> OpId) -> &[T] {
    let rest = &sorted[sorted.partition_point(|item| key(item) < wanted)..];
    &rest[..rest.iter().take_while(|item| key(item) == wanted).count()]
}
