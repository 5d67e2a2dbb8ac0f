//! The thread that runs the steps of a live timeline.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use xxhash_rust::xxh3::xxh3_128;

use super::live::{Inner, Running, State};
use super::{Key, Outcome, Route, Walk, checkpoints};
use crate::engine::protocol::ViewStyle;
use crate::text_engine::module::TEXT;

/// In a long pipeline, steps that together take less than this are replayed rather than saved.
const WORTH_A_CHECKPOINT: Duration = Duration::from_millis(25);

pub enum Job {
    /// Runs the steps from this state on.
    Run(usize),
    /// Up to this state, which is the last with an outcome.
    Confirm(usize),
}

pub fn next_job(state: &State) -> Option<(Arc<Route>, Job)> {
    let route = state.route.clone()?;
    let mut last = 0;
    for (index, key) in route.keys.iter().enumerate() {
        last = index;
        match state.outcomes.get(key) {
            None => return Some((route, Job::Run(index))),
            // Running it again would only crash or hang again.
            Some(outcome) if outcome.death.is_some() => return None,
            Some(outcome) if !outcome.succeeded() => break,
            Some(_) => {}
        }
    }
    let is_confirmed =
        last == 0 || route.has_text() || state.confirmed.contains(&route.keys[route.last_state()]);
    (!is_confirmed).then_some((route, Job::Confirm(last)))
}

pub fn work(live: &Inner) {
    let mut runner = Runner { live, input: None, dialects: Dialects::Untouched };
    let claim = |state: &mut State| {
        let (route, job) = next_job(state)?;
        let key = if let Job::Run(first) = job { Some(route.keys[first]) } else { None };
        state.running = Some(Running { key, since: Instant::now(), interrupter: None });
        Some((route, job))
    };
    while let Some((route, job)) = live.wait_for(claim) {
        if runner.input.replace(route.source.key) != Some(route.source.key) {
            live.checkpoints.retain(|_| false);
            runner.dialects = Dialects::Untouched;
        }
        (live.wake)();
        match job {
            Job::Run(0) => runner.load(&route),
            Job::Run(first) => runner.run(&route, first),
            Job::Confirm(last) => runner.confirm(&route, last),
        }
        live.update(|state| state.running = None);
        (live.wake)();
    }
}

struct Runner<'a> {
    live: &'a Inner,
    input: Option<Key>,
    dialects: Dialects,
}

/// The dialects that were loaded when this input's saved results were computed.
#[derive(PartialEq)]
enum Dialects {
    Untouched,
    Always(String),
    Various,
}

impl Runner<'_> {
    fn load(&mut self, route: &Route) {
        let mut walk = match self.live.checkpoints.blank(route) {
            Ok(walk) => walk,
            Err(error) => {
                let outcome = Outcome::of_error("the engine", &error);
                self.record(route, 0, Outcome { lacks_engine: true, ..outcome });
                return;
            }
        };
        self.adopt(&walk);
        let mut outcome = walk.load(&route.source, true);
        if outcome.succeeded() {
            outcome.report.inventory =
                outcome.report.inventory.or_else(|| walk.inventory().ok().map(Arc::new));
            self.live.checkpoints.save(route, 0, walk);
        }
        self.record(route, 0, outcome);
    }

    fn run(&mut self, route: &Arc<Route>, first: usize) {
        let reached = self.live.checkpoints.reach(route, first - 1, |walk| self.adopt(walk));
        let (mut walk, dialects) =
            match reached.and_then(|mut walk| Ok((walk.prepare(&route.plan)?, walk))) {
                Ok((dialects, walk)) => (walk, Dialects::Always(dialects)),
                Err(error) => {
                    self.record(route, first, Outcome::of_error("the engine", &error));
                    return;
                }
            };
        let is_as_before = self.dialects == Dialects::Untouched || self.dialects == dialects;
        self.dialects = if is_as_before { dialects } else { Dialects::Various };

        let mut unsaved = Duration::ZERO;
        for state in first..=route.last_state() {
            let Some(outcome) = walk.run(route, state) else { continue };
            unsaved += outcome.report.time;
            let is_worth_saving = route.last_state() < checkpoints::MOST
                || unsaved > WORTH_A_CHECKPOINT
                || (state == first && walk.worker.engine.is_tool());
            if outcome.has_module()
                && route.engine(state) != *TEXT
                && (is_worth_saving || !outcome.succeeded())
                && let Some(copy) = walk.fork()
            {
                self.live.checkpoints.save(route, state, copy);
                unsaved = Duration::ZERO;
            }
            if !self.record(route, state, outcome) {
                return;
            }
        }
    }

    /// One whole run loads the dialects of all its passes first, and some passes act on what is
    /// loaded. So an edit can, rarely, change the steps before it. Where it changed the dialects,
    /// this runs the route afresh, unseen, and starts over only if a result differs.
    fn confirm(&mut self, route: &Route, last: usize) {
        let agrees = self.agrees_with_whole_run(route, last);
        let start_over = self.live.update(|state| {
            if state.running.is_none() {
                return false;
            }
            if agrees.unwrap_or(false) || self.dialects == Dialects::Untouched {
                state.confirmed.insert(route.keys[route.last_state()]);
                return false;
            }
            state.outcomes.retain(|&key, _| key == route.source.key);
            state.confirmed.clear();
            state.views.forget_all();
            true
        });
        if start_over {
            self.live.checkpoints.retain(|key| key == route.source.key);
            self.dialects = Dialects::Untouched;
        }
    }

    fn agrees_with_whole_run(&self, route: &Route, last: usize) -> Result<bool> {
        let mut walk = self.live.checkpoints.reach(route, 0, |walk| self.adopt(walk))?;
        if self.dialects == Dialects::Always(walk.prepare(&route.plan)?) {
            return Ok(true);
        }
        let summary = |outcome: &Outcome| (outcome.status(), outcome.report.op_count);
        let mut last_good = 0;
        for state in (1..=last)
            .filter(|&state| route.step(state).is_some_and(|step| step.export().is_none()))
        {
            let Some(fresh) = walk.run(route, state) else { continue };
            if self.live.state().outcomes.get(&route.keys[state]).map(|kept| summary(kept))
                != Some(summary(&fresh))
            {
                return Ok(false);
            }
            last_good = if fresh.succeeded() { state } else { return Ok(true) };
        }
        let digest = |walk: &mut Walk| {
            Ok(xxh3_128(&walk.snapshot(ViewStyle { generic: true, locations: true })?.outline.text))
        };
        Ok(digest(&mut walk)? == self.live.checkpoints.inspect(route, last_good, digest)?)
    }

    /// Lets the job be interrupted, at once if that has been asked for already.
    fn adopt(&self, walk: &Walk) {
        match &mut self.live.state().running {
            Some(running) => running.interrupter = Some(walk.cancel_token()),
            None => walk.cancel_token().cancel(),
        }
    }

    /// Files an outcome unless the job was interrupted. Returns whether to go on with this route.
    fn record(&self, route: &Route, state: usize, outcome: Outcome) -> bool {
        let goes_on = self.live.update(|shared| {
            let Some(running) = &mut shared.running else { return false };
            let next = route.keys[state..].iter().find(|&&key| key != route.keys[state]);
            let is_current =
                shared.route.as_deref().is_some_and(|current| std::ptr::eq(current, route));
            let goes_on = outcome.succeeded() && is_current && state > 0 && next.is_some();
            (running.key, running.since) = (next.copied(), Instant::now());
            if !goes_on {
                shared.running = None;
            }
            shared.outcomes.insert(route.keys[state], Arc::new(outcome));
            goes_on
        });
        (self.live.wake)();
        goes_on
    }
}
