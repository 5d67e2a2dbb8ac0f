//! A timeline that runs in the background. No call here waits for a compiler.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::checkpoints::Checkpoints;
use super::viewer::{Views, Wanted};
use super::{CancelToken, Comparison, Key, Outcome, Route, Snapshot, Walk, runner, viewer};
use crate::engine::protocol::{OpId, ViewStyle};
use crate::engine::{Death, Engines};
use crate::sync::lock;

/// Outcomes of other pipelines are kept, for undo, until there are this many.
const MOST_OUTCOMES: usize = 10_000;

#[derive(Clone)]
pub struct Live(pub(super) Arc<Inner>);

pub(super) struct Inner {
    state: Mutex<State>,
    changed: Condvar,
    pub checkpoints: Checkpoints,
    /// Tells the owner that there is something new to show.
    pub wake: Box<dyn Fn() + Send + Sync>,
}

#[derive(Default)]
pub(super) struct State {
    pub route: Option<Arc<Route>>,
    pub outcomes: FxHashMap<Key, Arc<Outcome>>,
    pub running: Option<Running>,
    /// The last keys of the routes whose results are known to be those of one whole run.
    pub confirmed: FxHashSet<Key>,
    pub views: Views,
    pub is_closed: bool,
}

pub(super) struct Running {
    /// `None` while results are only being confirmed.
    pub key: Option<Key>,
    pub since: Instant,
    pub interrupter: Option<CancelToken>,
}

/// How far the current route has got.
#[derive(Default)]
pub struct Progress {
    /// For each state. A disabled step shares that of the state before it.
    pub outcomes: Vec<Option<Arc<Outcome>>>,
    /// The state that is being computed, and since when.
    pub running: Option<(usize, Instant)>,
    /// How many samples that step has run, and of how many.
    pub samples: Option<(usize, usize)>,
    pub first_failure: Option<usize>,
    /// Whether all that can be run has been run and confirmed.
    pub is_settled: bool,
}

impl Live {
    pub fn start(
        engines: Engines,
        limit: Option<Duration>,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        let checkpoints = Checkpoints::new(engines, limit);
        let inner = Arc::new(Inner {
            state: Mutex::default(),
            changed: Condvar::new(),
            checkpoints,
            wake: Box::new(wake),
        });
        for work in [runner::work, viewer::work] {
            let inner = inner.clone();
            thread::spawn(move || work(&inner));
        }
        Self(inner)
    }

    /// Runs the steps of this route that have no outcome yet, and stops any step that is not on it.
    pub fn follow(&self, route: Arc<Route>) {
        self.0.update(|state| {
            if state
                .running
                .as_ref()
                .is_some_and(|running| running.key.is_none_or(|key| !route.keys.contains(&key)))
            {
                state.interrupt();
            }
            let is_new_input =
                state.route.as_ref().is_some_and(|old| old.source.key != route.source.key);
            if is_new_input || state.outcomes.len() > MOST_OUTCOMES {
                state.outcomes.retain(|key, _| route.keys.contains(key));
                state.confirmed.clear();
            }
            // Its key does not cover the next step, which decided it.
            let is_failure_in_log =
                |outcome: &Outcome| outcome.logged.is_some() && outcome.went_wrong();
            state.outcomes.retain(|_, outcome| {
                !outcome.report.breaks_only_module && !is_failure_in_log(outcome)
            });
            state.route = Some(route);
        });
    }

    /// Stops the step that is running, and leaves it marked as cancelled.
    pub fn cancel(&self) {
        self.0.update(|state| {
            if let Some(key) = state.running.as_ref().and_then(|running| running.key) {
                state
                    .outcomes
                    .insert(key, Arc::new(Outcome::of_death("the step", Death::Interrupted)));
                state.interrupt();
            }
        });
    }

    /// Forgets the steps that were cancelled or failed, so that they run again.
    pub fn retry(&self) {
        self.0.update(|state| {
            state.outcomes.retain(|_, outcome| outcome.succeeded());
            state.views.forget_all();
            state.confirmed.clear();
        });
    }

    pub fn progress(&self) -> Progress {
        let state = self.0.state();
        let Some(route) = &state.route else { return Progress::default() };
        let running = state.running.as_ref().and_then(|running| {
            Some((route.keys.iter().position(|&key| Some(key) == running.key)?, running.since))
        });
        Progress {
            outcomes: route.keys.iter().map(|key| state.outcomes.get(key).cloned()).collect(),
            running,
            samples: state
                .running
                .as_ref()
                .and_then(|running| running.interrupter.as_ref()?.counted()),
            first_failure: route.keys.iter().position(|key| {
                state.outcomes.get(key).is_some_and(|outcome| !outcome.succeeded())
            }),
            is_settled: runner::next_job(&state).is_none(),
        }
    }

    /// Has these comparisons made, the first first, as far as memory allows.
    pub fn want(&self, wanted: Vec<Wanted>) {
        self.0.update(|state| state.views.wanted = wanted);
    }

    pub fn comparison(&self, wanted: &Wanted) -> Option<Result<Arc<Comparison>, String>> {
        self.0.state().views.get(wanted)
    }

    /// Puts a better comparison of the same two snapshots in the place of one that was made here.
    pub fn replace(&self, wanted: &Wanted, old: &Arc<Comparison>, new: Comparison) {
        let new = viewer::ready_to_draw(new);
        self.0.state().views.replace(wanted, old, new);
    }

    /// Asks something of a state. This waits for a worker, so it is not for the screen's thread.
    pub fn inspect<T>(
        &self,
        route: &Route,
        state: usize,
        ask: impl FnOnce(&mut Walk) -> Result<T>,
    ) -> Result<T> {
        self.0.checkpoints.inspect(route, state, ask)
    }

    /// Prints a state, unless a comparison has it already. This waits, as [`Self::inspect`] does.
    pub fn snapshot(&self, route: &Route, state: usize, style: ViewStyle) -> Result<Arc<Snapshot>> {
        let known = self.0.state().views.snapshot(route.keys[state], style);
        known
            .map_or_else(|| self.inspect(route, state, |walk| Ok(walk.snapshot(style)?.into())), Ok)
    }

    /// A walk of the caller's own at a state, held by the cancel token. This waits, as [`Self::inspect`] does.
    pub fn reach(&self, route: &Route, state: usize, cancel_token: &CancelToken) -> Result<Walk> {
        self.0.checkpoints.reach(route, state, |walk| walk.set_cancel_token(cancel_token))
    }

    /// Gives the ops of states that are only text their IDs, and has those states printed again.
    pub fn label(&self, labels: FxHashMap<Key, Arc<[OpId]>>) {
        *lock(&self.0.checkpoints.labels) = labels;
        self.0.update(|state| state.views.forget_all());
    }

    pub fn engines(&self) -> &Engines {
        &self.0.checkpoints.engines
    }

    /// A walk with no module. This waits, as [`Self::inspect`] does.
    pub fn blank(&self, route: &Route) -> Result<Walk> {
        self.0.checkpoints.blank(route)
    }

    /// Kills every worker and removes their files now, whatever the threads are doing.
    pub fn shut_down(&self) {
        self.close();
        self.0.checkpoints.engines.shut_down();
    }

    /// Ends the background threads. The workers go with the last of them.
    pub fn close(&self) {
        self.0.update(|state| {
            state.is_closed = true;
            state.interrupt();
        });
    }
}

impl State {
    fn interrupt(&mut self) {
        if let Some(interrupter) = self.running.take().and_then(|running| running.interrupter) {
            interrupter.cancel();
        }
    }
}

impl Inner {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }

    /// Sleeps until there is a job. `None` once the timeline is closed.
    pub fn wait_for<Job>(&self, mut find: impl FnMut(&mut State) -> Option<Job>) -> Option<Job> {
        let mut state = self.state();
        while !state.is_closed {
            if let Some(job) = find(&mut state) {
                return Some(job);
            }
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }
}
