//! The thread that prints and compares states before they are asked for.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::live::Inner;
use super::{Comparison, Key, Route, Snapshot};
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

type Identity = ([Key; 2], ViewStyle);

#[derive(Default)]
pub struct Views {
    pub wanted: Vec<Wanted>,
    made: FxHashMap<Identity, Result<Arc<Comparison>, String>>,
    /// Counts the times that all was forgotten, so that work begun before is not kept.
    era: u64,
}

impl Wanted {
    pub fn identity(&self) -> Identity {
        (self.states.0.map(|state| self.route.keys[state]), self.style)
    }
}

impl Views {
    pub fn get(&self, wanted: &Wanted) -> Option<Result<Arc<Comparison>, String>> {
        self.made.get(&wanted.identity()).cloned()
    }

    pub fn forget_all(&mut self) {
        *self = Self { era: self.era + 1, ..Self::default() };
    }

    fn budget(&self) -> usize {
        let is_logged =
            |wanted: &Wanted| wanted.route.recorded(wanted.states[Side::After]).is_some();
        if self.wanted.first().is_some_and(is_logged) { LOG_BUDGET } else { MEMORY_BUDGET }
    }

    /// `bytes` is the size of those that are wanted more.
    fn affords(&self, rank: usize, bytes: usize) -> bool {
        bytes < self.budget() / 2 || (rank < ALWAYS_KEPT && bytes < MEMORY_BUDGET / 2)
    }

    /// The first that is not made, unless those before it already fill the budget.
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

    fn snapshot(&self, key: Key, style: ViewStyle) -> Option<Arc<Snapshot>> {
        self.made.iter().filter(|(identity, _)| identity.1 == style).find_map(
            |((keys, _), made)| {
                let side = Side::BOTH.into_iter().find(|&side| Sides(*keys)[side] == key)?;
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
                self.made.extract_if(|identity, _| !kept.contains(identity)).map(|entry| entry.1),
            );
        }
        dropped
    }
}

pub fn work(live: &Inner) {
    while let Some((wanted, era)) =
        live.wait_for(|state| Some((state.views.next_job()?, state.views.era)))
    {
        let made = compare(live, &wanted).map(Arc::new).map_err(|error| format!("{error:#}"));
        let dropped = live.update(|state| {
            if state.views.era == era {
                state.views.made.insert(wanted.identity(), made);
            }
            state.views.trim()
        });
        (live.wake)();
        drop(dropped);
    }
}

fn compare(live: &Inner, wanted: &Wanted) -> Result<Comparison> {
    let Wanted { route, states, style } = wanted;
    let snapshot = |side: Side| -> Result<Arc<Snapshot>> {
        let (state, key) = (states[side], route.keys[states[side]]);
        let (known, has_module) = {
            let shared = live.state();
            (
                shared.views.snapshot(key, *style),
                shared.outcomes.get(&key).is_some_and(|outcome| outcome.has_module()),
            )
        };
        match known {
            Some(known) => Ok(known),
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
