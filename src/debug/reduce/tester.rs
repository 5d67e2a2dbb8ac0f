//! Keeps the smallest case so far, and tests others against it.
//!
//! Every test starts from text, as whoever gets the reproducer will.

use std::cell::Cell;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bstr::ByteSlice;
use rustc_hash::FxHashSet;

use super::symptom::Symptom;
use crate::engine::protocol::{PrintFlags, Settings};
use crate::engine::{Engine, Engines, Worker};
use crate::input::Input;
use crate::pipeline::Plan;
use crate::timeline::stepper::StepRun;
use crate::timeline::{CancelToken, Key, Outcome, Route, Source, Walk};

/// A smaller module has no reason to take much longer, so one that does is taken to hang.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE_FACTOR: u32 = 5;

/// A module and the passes that fail on it.
#[derive(Clone)]
pub struct Case {
    pub text: Arc<[u8]>,
    pub plan: Plan,
    /// What came of its last step, or of parsing if it has no steps.
    pub outcome: Arc<Outcome>,
}

pub struct Tester<'a> {
    pub best: Case,
    pub tests: usize,
    pub runner: TestRunner,
    symptom: Symptom,
    tried: FxHashSet<Key>,
    /// This gets the best case and the number of tests, after each test.
    watch: &'a mut dyn FnMut(&Case, usize),
}

/// Starts a worker for each test, and takes a text through its passes.
pub struct TestRunner {
    pub engines: Engines,
    pub engine: Engine,
    pub settings: Settings,
    /// The file's name in diagnostics.
    pub name: String,
    pub limit: Option<Duration>,
    pub cancel_token: CancelToken,
    /// The worker for the next test, which starts while this test runs.
    pub next: Cell<Option<JoinHandle<Result<Worker>>>>,
}

#[derive(PartialEq, PartialOrd)]
struct TextSize {
    lines: usize,
    bytes: usize,
}

impl Case {
    pub fn lines(&self) -> usize {
        self.size().lines
    }

    fn size(&self) -> TextSize {
        size_of_text(&self.text)
    }
}

impl<'a> Tester<'a> {
    pub fn new(
        mut runner: TestRunner,
        first: Case,
        watch: &'a mut dyn FnMut(&Case, usize),
    ) -> Result<Self> {
        let started = Instant::now();
        let symptom = Symptom::of(&first.outcome);
        let outcome = runner.run(&runner.route(&first.text, first.plan.clone()));
        ensure!(!runner.cancel_token.is_cancelled(), "stopped before anything was reduced");
        let (Some(symptom), Some(outcome)) = (symptom, outcome) else {
            anyhow::bail!(
                "the failure does not happen again from the module's text, so it cannot be reduced"
            );
        };
        ensure!(
            Symptom::of(&outcome).as_ref() == Some(&symptom),
            "the step fails differently each time, so it cannot be reduced"
        );
        let patience = LEAST_PATIENCE + started.elapsed() * PATIENCE_FACTOR;
        runner.limit = Some(runner.limit.map_or(patience, |limit| limit.min(patience)));
        let best = Case { outcome: Arc::new(outcome), ..first };
        Ok(Self { best, tests: 1, runner, symptom, tried: FxHashSet::default(), watch })
    }

    pub fn is_stopped(&self) -> bool {
        self.runner.cancel_token.is_cancelled()
    }

    /// Takes a text that is smaller and fails the same way.
    pub fn offer(&mut self, text: Vec<u8>) -> bool {
        size_of_text(&text) < self.best.size() && self.adopt(text.into(), self.best.plan.clone())
    }

    /// Takes a case that fails the same way, whatever its size.
    pub fn adopt(&mut self, text: Arc<[u8]>, plan: Plan) -> bool {
        let route = self.runner.route(&text, plan);
        if self.is_stopped() || !self.tried.insert(route.keys[route.last_state()]) {
            return false;
        }
        self.tests += 1;
        let outcome = self
            .runner
            .run(&route)
            .filter(|outcome| Symptom::of(outcome).as_ref() == Some(&self.symptom));
        let is_same = outcome.is_some();
        if let Some(outcome) = outcome {
            self.tried.remove(&route.keys[route.last_state()]);
            self.best = Case { text, plan: route.plan, outcome: Arc::new(outcome) };
        }
        (self.watch)(&self.best, self.tests);
        is_same
    }
}

impl TestRunner {
    pub fn route(&self, text: &[u8], plan: Plan) -> Route {
        let input = Arc::new(Input::of_text(&self.name, text.into()));
        let case = input.cases(None).swap_remove(0);
        Route::new(Source::new(input, case, self.engine, self.settings, Default::default()), plan)
    }

    /// A walk at a state, or the state and the outcome that stopped it on the way.
    pub fn reach(&self, route: &Route, state: usize) -> Result<Result<Walk, StepRun>> {
        let mut walk = Walk::new(&self.engines, self.fresh_worker()?, self.limit);
        walk.set_cancel_token(&self.cancel_token);
        let loaded = walk.load(&route.source, false);
        if !loaded.succeeded() {
            return Ok(Err(StepRun { state: 0, outcome: loaded }));
        }
        walk.prepare(&route.plan)?;
        let Err(failure) = walk.advance(route, 1..=state) else { return Ok(Ok(walk)) };
        // A process takes as long to end as a small test does to run.
        thread::spawn(|| drop(walk));
        Ok(Err(*failure))
    }

    fn fresh_worker(&self) -> Result<Worker> {
        let (engines, engine) = (self.engines.clone(), self.engine);
        let started = self.next.replace(Some(thread::spawn(move || engines.start(engine))));
        started
            .and_then(|started| started.join().ok())
            .unwrap_or_else(|| self.engines.start(engine))
    }

    pub fn printed(&self, text: &[u8], locations: bool) -> Option<Vec<u8>> {
        let mut walk = self.reach(&self.route(text, Plan::default()), 0).ok()?.ok()?;
        walk.print(PrintFlags { locations, ..PrintFlags::default() }).ok()
    }

    /// The last step's outcome, if that is the one that fails.
    fn run(&self, route: &Route) -> Option<Outcome> {
        let StepRun { state, outcome } = self.reach(route, route.last_state()).ok()?.err()?;
        (state == route.last_state()).then_some(outcome)
    }
}

impl Drop for TestRunner {
    fn drop(&mut self) {
        self.next.take().map(JoinHandle::join);
    }
}

fn size_of_text(text: &[u8]) -> TextSize {
    TextSize { lines: text.lines().count(), bytes: text.len() }
}
