//! A state that is printed and traced on other threads, while later passes run.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use crate::engine::Ability;
use crate::engine::protocol::{Link, PassPart, Sources, ViewStyle, request};
use crate::sync::lock;
use crate::timeline::{Route, Snapshot, Walk};

/// The diffs on both sides of a state share it.
pub struct KeptState {
    /// A copy of the worker, if one could be made.
    copy: Option<Mutex<Walk>>,
    snapshot: Mutex<Option<(ViewStyle, Arc<Snapshot>)>>,
    /// How often the walk had moved, if its worker noted the state for lineage.
    noted_at: Option<usize>,
    /// Whether running the step to it again could tell anything. It cannot if ops were only removed.
    needs_sources: bool,
}

impl KeptState {
    pub fn of(walk: &mut Walk, style: ViewStyle, is_traced: bool) -> Result<Arc<Self>> {
        let is_noted = is_traced && walk.worker.engine.can(Ability::HoldOps);
        let needs_sources = is_noted && walk.ask(request::NoteWiring)?;
        // The passes run one after another, so all that can wait should leave them a core.
        let copy = walk.fork().inspect(|copy| copy.worker.lower_priority());
        let snapshot =
            if copy.is_none() { Some((style, Arc::new(walk.snapshot(style)?))) } else { None };
        Ok(Arc::new(Self {
            copy: copy.map(Mutex::new),
            snapshot: snapshot.into(),
            noted_at: is_noted.then_some(walk.moves),
            needs_sources,
        }))
    }

    /// Without a copy of the worker, the snapshot is always in the style that was first asked for.
    pub fn snapshot(&self, style: ViewStyle) -> Result<Arc<Snapshot>> {
        match &mut *lock(&self.snapshot) {
            Some((made, snapshot)) if *made == style || self.copy.is_none() => Ok(snapshot.clone()),
            last => {
                let view = lock(self.copy()?).ask(request::View(style))?;
                Ok(last.insert((style, Arc::new(Snapshot::new(view)?))).1.clone())
            }
        }
    }

    /// The pass that leads on from this state, if it can be traced after the walk has gone on.
    pub fn pass_to_trace(&self, walk: &Walk, route: &Route, state: usize) -> Option<PassPart> {
        let pass = route.step(state)?.pass()?;
        let stays = pass.engine == walk.worker.engine && self.noted_at == Some(walk.moves);
        (stays && self.has_copy()).then(|| PassPart { call: pass.call.clone(), part: pass.part })
    }

    pub fn has_copy(&self) -> bool {
        self.copy.is_some()
    }

    /// Runs again the pass that led from `before` to this state, if that could tell anything.
    pub fn sources(&self, before: &Self, pass: &PassPart) -> Option<Sources> {
        let mut copy = lock(before.copy.as_ref().filter(|_| self.needs_sources)?).fork()?;
        copy.ask(request::Sources(pass.clone())).ok()
    }

    pub fn links(&self, sources: Option<Sources>) -> Result<Vec<Link>> {
        lock(self.copy()?).ask(request::Links(sources))
    }

    fn copy(&self) -> Result<&Mutex<Walk>> {
        self.copy.as_ref().context("the engine cannot be copied")
    }
}
