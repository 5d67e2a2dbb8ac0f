//! The thread that prints and compares states before they are asked for.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::live::Inner;
use super::{Comparison, ExportedText, Key, Route, Snapshot};
use crate::diff::{Side, Sides};
use crate::engine::protocol::{Model, ViewStyle};
use crate::input::Form;
use crate::sync::both;

/// Beyond this, the comparisons that are wanted least are dropped, to be made again on demand.
const MEMORY_BUDGET: usize = 1 << 30;
/// Any step of a log is read without the steps before it, so little is worth keeping.
const LOG_BUDGET: usize = 32 << 20;
/// The selected comparison and those beside it are kept whatever their size.
const ALWAYS_KEPT: usize = 3;

/// Two states of a route to compare.
#[derive(Clone)]
pub struct Wanted {
    pub route: Arc<Route>,
    pub states: Sides<usize>,
    pub style: ViewStyle,
}

/// What a comparison is filed under.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity {
    keys: Sides<Key>,
    style: ViewStyle,
}

#[derive(Default)]
pub struct Views {
    pub wanted: Vec<Wanted>,
    made: FxHashMap<Identity, Result<Arc<Comparison>, String>>,
    /// Counts the times that all was forgotten, so that work begun before is not kept.
    generation: u64,
}

impl Wanted {
    pub fn identity(&self) -> Identity {
        Identity {
            keys: Sides::from_fn(|side| self.route.keys[self.states[side]]),
            style: self.style,
        }
    }
}

impl Views {
    pub fn get(&self, wanted: &Wanted) -> Option<Result<Arc<Comparison>, String>> {
        self.made.get(&wanted.identity()).cloned()
    }

    /// Does nothing if the old comparison has been dropped or made again since.
    pub fn replace(&mut self, wanted: &Wanted, old: &Arc<Comparison>, new: Arc<Comparison>) {
        if let Some(Ok(made)) = self.made.get_mut(&wanted.identity())
            && Arc::ptr_eq(made, old)
        {
            *made = new;
        }
    }

    pub fn forget_all(&mut self) {
        *self = Self { generation: self.generation + 1, ..Self::default() };
    }

    fn budget(&self) -> usize {
        let is_logged =
            |wanted: &Wanted| wanted.route.recorded(wanted.states[Side::After]).is_some();
        if self.wanted.first().is_some_and(is_logged) { LOG_BUDGET } else { MEMORY_BUDGET }
    }

    /// Whether there is room for the comparison of this rank, when those ranked higher take `bytes`.
    fn affords(&self, rank: usize, bytes: usize) -> bool {
        bytes < self.budget() / 2 || (rank < ALWAYS_KEPT && bytes < MEMORY_BUDGET / 2)
    }

    /// The first wanted comparison that is not made yet, unless those before it already fill the budget.
    fn next_job(&self) -> Option<Wanted> {
        let mut bytes = 0;
        for (rank, wanted) in self.wanted.iter().enumerate() {
            match self.made.get(&wanted.identity()) {
                Some(made) => bytes += byte_size(made),
                None => return self.affords(rank, bytes).then(|| wanted.clone()),
            }
        }
        None
    }

    pub fn snapshot(&self, key: Key, style: ViewStyle) -> Option<Arc<Snapshot>> {
        self.made.iter().filter(|(identity, _)| identity.style == style).find_map(
            |(identity, made)| {
                let side = Side::BOTH.into_iter().find(|&side| identity.keys[side] == key)?;
                Some(made.as_ref().ok()?.snapshots[side].clone())
            },
        )
    }

    /// Returns what it drops, so that the caller can free that outside the lock.
    fn trim(&mut self) -> Vec<Result<Arc<Comparison>, String>> {
        let mut dropped = Vec::new();
        if self.made.values().map(byte_size).sum::<usize>() > self.budget() {
            let (mut rank, mut bytes) = (0, 0);
            let is_affordable = |identity: &Identity| {
                let fits = self.affords(rank, bytes);
                rank += 1;
                bytes += self.made.get(identity).map_or(0, byte_size);
                fits
            };
            let kept: Vec<Identity> =
                self.wanted.iter().map(Wanted::identity).take_while(is_affordable).collect();
            dropped.extend(
                self.made.extract_if(|identity, _| !kept.contains(identity)).map(|(_, made)| made),
            );
        }
        dropped
    }
}

pub fn work(live: &Inner) {
    while let Some((wanted, generation)) =
        live.wait_for(|state| Some((state.views.next_job()?, state.views.generation)))
    {
        let made = compare(live, &wanted).map(ready_to_draw).map_err(|error| format!("{error:#}"));
        let dropped = live.update(|state| {
            if state.views.generation == generation {
                state.views.made.insert(wanted.identity(), made);
            }
            state.views.trim()
        });
        (live.wake)();
        drop(dropped);
    }
}

/// Does the work that would otherwise hold up the comparison's first frame.
pub fn ready_to_draw(comparison: Comparison) -> Arc<Comparison> {
    comparison.diff.constant_runs();
    Arc::new(comparison)
}

fn compare(live: &Inner, wanted: &Wanted) -> Result<Comparison> {
    let Wanted { route, states, style } = wanted;
    let snapshot = |side: Side| -> Result<Arc<Snapshot>> {
        let (state, key) = (states[side], route.keys[states[side]]);
        let (known, outcome) = {
            let shared = live.state();
            (shared.views.snapshot(key, *style), shared.outcomes.get(&key).cloned())
        };
        let has_module = outcome.as_ref().is_some_and(|outcome| outcome.has_module());
        // A disabled step shares the key of the state before it, and so must share its text.
        let first_with_key = route.keys.iter().position(|&other| other == key).unwrap_or(state);
        let exported =
            outcome.as_ref().and_then(|outcome| ExportedText::of(route, first_with_key, outcome));
        match known {
            Some(known) => Ok(known),
            None if let Some(ExportedText { language, text }) = exported => {
                Ok(Arc::new(Snapshot::in_language(language, text.to_vec())?))
            }
            // An input that does not parse is shown as it was written.
            None if state == 0 && !has_module => {
                let input = &route.source.input;
                let text = if input.is_ir_text() || input.form == Form::Model(Model::GraphText) {
                    input.bytes.clone()
                } else {
                    Vec::new()
                };
                Ok(Arc::new(Snapshot::of_text(text)?))
            }
            None => {
                Ok(Arc::new(live.checkpoints.inspect(route, state, |walk| walk.snapshot(*style))?))
            }
        }
    };
    if route.keys[states[Side::Before]] == route.keys[states[Side::After]] {
        let only = snapshot(Side::After)?;
        return Ok(Comparison::new(only.clone(), only));
    }
    let (before, after) = both(|| snapshot(Side::Before), || snapshot(Side::After));
    Ok(Comparison::new(before?, after?))
}

fn byte_size(made: &Result<Arc<Comparison>, String>) -> usize {
    made.as_ref().map_or(0, |comparison| comparison.byte_size())
}
