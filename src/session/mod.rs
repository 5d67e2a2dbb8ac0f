//! The headless core under the command line, the workbench and the report.
//!
//! A [`Session`] takes an input through its steps and answers with the typed values of [`answers`].
//! The workbench runs its steps in the background, and shares [`export`], [`generic_form`] and [`lineage`].

pub mod answers;
pub mod eval;
pub mod export;
pub mod following;
pub mod generic_form;
mod kept_state;
pub mod lineage;
mod observer;
mod reached;
pub mod tours;
mod unchanged;

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::engine::Engines;
use crate::engine::protocol::Model;
use crate::input::Form;
use crate::pipeline::{Plan, Step};
use crate::project::Project;
use crate::text::plural;
use crate::timeline::stepper::{Stepper, Visit};
use crate::timeline::{Outcome, Route, Source, Walk};
pub use observer::Observer;
pub use reached::Reached;
use unchanged::UnchangedWarning;

/// An input, its plan, and a walk to take one through the other.
pub struct Session {
    pub project: Project,
    pub walk: Walk,
    /// The indices of the cases that were asked for.
    pub cases: Range<usize>,
    pub engines: Engines,
    pub observer: Arc<dyn Observer>,
    /// Whether ops keep their identities, which costs time.
    pub follows_ops: bool,
    /// Whether to warn if all the steps change nothing, as is right for a recipe that the user named.
    pub warns_if_unchanged: bool,
    limit: Option<Duration>,
    plan: Plan,
    /// The observer that the session was opened with, which `observer` passes everything on to.
    front_end: Arc<dyn Observer>,
    /// Whether a step that [`Self::visit`] took has changed the module since it was loaded.
    has_changed: bool,
}

/// How many workers a session is sure to need.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Workers {
    One,
    /// The engine is loaded once, and each worker is a copy of that process.
    Many,
}

impl Session {
    /// `limit` is how long one step may take.
    pub fn open(
        mut project: Project,
        cases: Range<usize>,
        limit: Option<Duration>,
        workers: Workers,
        observer: Arc<dyn Observer>,
    ) -> Result<Self> {
        if let Some(pipeline) = &project.withheld {
            bail!("{}", project.needs_trust(pipeline));
        }
        project.read_log()?;
        let engines = Engines::new()?;
        if project.samples.is_some() && project.input.form == Form::Model(Model::Tflite) {
            // It loads while the compiler does. If it cannot start, the step that needs it says so.
            let _ = engines.start_litert();
        }
        let plan = project.plan(&engines)?;
        let is_single = workers == Workers::One && cases.len() == 1 && project.engine.is_built_in();
        let worker = if is_single {
            engines.start_only(project.engine)?
        } else {
            engines.start(project.engine)?
        };
        Ok(Self {
            walk: Walk::new(&engines, worker, limit),
            project,
            cases,
            engines,
            observer: observer.clone(),
            follows_ops: false,
            warns_if_unchanged: false,
            limit,
            plan,
            front_end: observer,
            has_changed: false,
        })
    }

    /// Whether the passes up to a step end in TFLite's dialect.
    fn reaches_tflite(&self, step: Option<usize>) -> bool {
        let is_for_tflite = |step: &Step| step.name().starts_with("tfl-legalize");
        self.plan.steps.iter().take(step.unwrap_or(usize::MAX)).any(is_for_tflite)
    }

    /// The case for a command that takes only one.
    pub fn only_case(&self) -> Result<usize> {
        let count = self.cases.len();
        ensure!(
            count == 1,
            "{} has {count} cases: choose one with --case",
            self.project.input.name
        );
        Ok(self.cases.start)
    }

    /// Replaces a worker that a pass took down, or that handed its module on.
    fn revive(&mut self) -> Result<()> {
        if !self.walk.worker.is_alive() || self.walk.worker.engine != self.project.engine {
            self.walk = self.blank()?;
        }
        Ok(())
    }

    /// Starts a walk that has no module.
    pub fn blank(&self) -> Result<Walk> {
        Ok(Walk::new(&self.engines, self.engines.start(self.project.engine)?, self.limit))
    }

    /// Goes to a state that has been reached before, without reporting again.
    fn replay(&mut self, route: &Route, state: usize) -> Result<()> {
        self.walk = self.blank()?;
        self.walk.replay(route, None, state, self.follows_ops)
    }

    /// Loads a case, and makes ready for its steps.
    pub fn load(&mut self, case: usize) -> Result<(Route, Outcome)> {
        let (source, outcome) = self.load_input(case)?;
        Ok((self.route(source, &outcome)?, outcome))
    }

    /// Loads the only case. `None` if that does not parse, which the observer has then been told.
    pub fn load_only_case(&mut self) -> Result<Option<Route>> {
        let (route, loaded) = self.load(self.only_case()?)?;
        self.observer.diagnostics(&route, 0, &loaded);
        Ok(loaded.succeeded().then_some(route))
    }

    fn load_input(&mut self, case: usize) -> Result<(Source, Outcome)> {
        self.revive()?;
        let source = self.project.source(case);
        let outcome = self.walk.load(&source, self.follows_ops);
        if let Some(refusal) = outcome.report.diagnostics.first().filter(|_| outcome.is_refusal) {
            bail!("{}", refusal.message);
        }
        let observer = self.observer.clone();
        self.walk.cancel_token().watch(move |done, total| observer.samples_run(done, total));
        Ok((source, outcome))
    }

    /// Takes the steps that the loaded module needs, and makes ready for them.
    fn route(&mut self, source: Source, loaded: &Outcome) -> Result<Route> {
        let mut plan = self.plan.clone();
        if loaded.succeeded() {
            if plan.has_conditions() {
                plan = plan.for_module(&self.walk.inventory()?);
            }
            self.walk.prepare(&plan)?;
        }
        let route = Route::new(source, plan);
        self.has_changed = false;
        self.observer = match self.warns_if_unchanged && loaded.succeeded() {
            true => UnchangedWarning::around(self.front_end.clone(), &route),
            false => self.front_end.clone(),
        };
        Ok(route)
    }

    /// Comes to the stepper's next state, and tells the observer of its step.
    pub fn visit(&mut self, stepper: &mut Stepper) -> Result<Option<Visit>> {
        let visit = stepper.visit(&mut self.walk);
        if let Some(Visit { state, outcome: Some(outcome) }) = &visit {
            self.observer.step_ended(stepper.route, *state, outcome)?;
            self.has_changed |= outcome.report.changed;
        }
        Ok(visit)
    }

    /// Visits all these states. Returns the one whose step failed, if one did.
    pub fn advance(
        &mut self,
        route: &Route,
        states: RangeInclusive<usize>,
    ) -> Result<Option<usize>> {
        let mut stepper = Stepper::new(route, states);
        while self.visit(&mut stepper)?.is_some() {}
        Ok(stepper.failed())
    }

    /// The number that a case is shown with, if the file has several.
    pub fn case_number(&self, case: usize) -> Option<usize> {
        (self.project.cases.len() > 1).then_some(case + 1)
    }
}

/// The state that `--step` names, or the last.
pub fn chosen_state(route: &Route, step: Option<usize>) -> Result<usize> {
    let last = route.last_state();
    let state = step.unwrap_or(last);
    ensure!(state <= last, "there is no step {state}: the pipeline has {}", plural(last, "step"));
    Ok(state)
}
