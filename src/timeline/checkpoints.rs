//! Idle workers that each hold one state, and the way from them to any other.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{Key, Route, Walk};
use crate::engine::Engines;
use crate::engine::protocol::{OpId, request};
use crate::sync::lock;
use crate::text_engine::module::TEXT;

/// Copies share most of their pages, so this overstates what they take.
const MEMORY_BUDGET: usize = 4 << 30;
const FEWEST: usize = 4;
pub const MOST: usize = 64;

pub type Shared<T> = Arc<Mutex<T>>;

pub struct Checkpoints {
    pub engines: Engines,
    limit: Option<Duration>,
    /// For states that are only text, the IDs that lineage gave their ops.
    pub labels: Mutex<FxHashMap<Key, Arc<[OpId]>>>,
    /// The oldest checkpoint comes first.
    saved: Mutex<Vec<(Key, Shared<Option<Walk>>)>>,
}

impl Checkpoints {
    pub fn new(engines: Engines, limit: Option<Duration>) -> Self {
        Self { engines, limit, labels: Mutex::default(), saved: Mutex::default() }
    }

    /// A walk that can load the route's input.
    pub fn blank(&self, route: &Route) -> Result<Walk> {
        Ok(Walk::new(&self.engines, self.engines.start(route.source.engine)?, self.limit))
    }

    pub fn save(&self, route: &Route, state: usize, walk: Walk) {
        let room = (MEMORY_BUDGET / walk.worker.memory().max(1)).clamp(FEWEST, MOST);
        let key = route.keys[state];
        let mut saved = lock(&self.saved);
        // Dropped after the lock is, since each waits for its process.
        let mut dropped: Vec<_> = saved.extract_if(.., |entry| entry.0 == key).collect();
        while saved.len() >= room {
            let victim = least_useful(&saved, route);
            dropped.push(saved.remove(victim));
        }
        saved.push((key, Arc::new(Mutex::new(Some(walk)))));
        drop(saved);
    }

    pub fn retain(&self, keep: impl Fn(Key) -> bool) {
        let dropped: Vec<_> = lock(&self.saved).extract_if(.., |entry| !keep(entry.0)).collect();
        drop(dropped);
    }

    /// A walk at `state`, prepared for the route's later steps. Steps since the nearest checkpoint
    /// are replayed. `adopt` sees the walk before it does anything slow.
    pub fn reach(
        &self,
        route: &Route,
        state: usize,
        adopt: impl FnOnce(&mut Walk),
    ) -> Result<Walk> {
        let nearest = (0..=state).rev().find_map(|earlier| {
            let checkpoint = self.find(route.keys[earlier])?;
            let mut checkpoint = lock(&checkpoint);
            // One that cannot be copied is used up instead.
            let walk = checkpoint.as_mut()?.fork().or_else(|| checkpoint.take())?;
            walk.worker.is_alive().then_some((earlier, walk))
        });
        let (start, mut walk) = match nearest {
            Some((earlier, walk)) => (Some(earlier), walk),
            None => (None, self.blank(route)?),
        };
        adopt(&mut walk);
        walk.replay(route, start, state, true)?;
        self.label(&mut walk, route.keys[state]);
        Ok(walk)
    }

    /// Asks something of a state that leaves it as it is.
    pub fn inspect<T>(
        &self,
        route: &Route,
        state: usize,
        ask: impl FnOnce(&mut Walk) -> Result<T>,
    ) -> Result<T> {
        if let Some(checkpoint) = self.find(route.keys[state])
            && let Some(walk) = lock(&checkpoint).as_mut().filter(|walk| walk.worker.is_alive())
            && walk.worker.ask(request::Ping).is_ok()
        {
            self.label(walk, route.keys[state]);
            return ask(walk);
        }
        let mut walk = self.reach(route, state, |_| {})?;
        let answer = ask(&mut walk);
        // The input's checkpoint must not have a plan's dialects loaded.
        if route.keys[state] != route.source.key && walk.worker.engine != *TEXT {
            self.save(route, state, walk);
        }
        answer
    }

    fn label(&self, walk: &mut Walk, key: Key) {
        walk.text().into_iter().for_each(|text| text.label(lock(&self.labels).get(&key).cloned()));
    }

    fn find(&self, key: Key) -> Option<Shared<Option<Walk>>> {
        lock(&self.saved).iter().find(|entry| entry.0 == key).map(|entry| entry.1.clone())
    }
}

/// The oldest that is off the route, or else the one whose loss leaves the smallest gap.
fn least_useful<T>(saved: &[(Key, T)], route: &Route) -> usize {
    let mut states = Vec::new();
    for (at, (key, _)) in saved.iter().enumerate() {
        let Some(state) = route.keys.iter().position(|other| other == key) else { return at };
        states.push((state, at));
    }
    states.sort_unstable();
    states.windows(3).min_by_key(|three| three[2].0 - three[0].0).map_or(0, |three| three[1].1)
}
