//! What the commands that run passes share: the input, its plan and a worker.

use std::io::IsTerminal;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Passed;
use super::args::{Args, Passes};
use crate::engine::Engine;
use crate::engine::protocol::Request;
use crate::input::Input;
use crate::pipeline::Plan;
use crate::text::plural;
use crate::timeline::{Outcome, Project, Route, Walk};
use crate::tui::{self, Colours, Startup, Theme};

pub struct Session {
    pub project: Project,
    pub walk: Walk,
    /// The indices of the cases that were asked for.
    pub cases: Range<usize>,
    engine: Engine,
    plan: Plan,
}

impl Session {
    pub fn open(input: &Path, passes: &Passes) -> Result<Self> {
        let mut session = Self::without_plan(input, passes)?;
        session.plan = session.project.plan(&mut session.walk.worker)?;
        Ok(session)
    }

    fn without_plan(input: &Path, passes: &Passes) -> Result<Self> {
        let project = Project::new(Arc::new(Input::read(input)?), &passes.choice())?;
        let cases = match passes.case {
            Some(number) => project.case_index(number).map(|case| case..case + 1)?,
            None => 0..project.cases.len(),
        };
        let engine = Engine::open(passes.engine.as_deref().or(project.recipe.engine.as_deref()))?;
        let mut walk = Walk {
            worker: engine.start()?,
            limit: Some(passes.timeout).filter(|limit| !limit.is_zero()),
        };
        walk.worker.ask::<()>(&Request::Ping)?;
        Ok(Self { project, walk, cases, engine, plan: Plan::default() })
    }

    /// Replaces a worker that a pass took down.
    pub fn revive(&mut self) -> Result<()> {
        if !self.walk.worker.is_alive() {
            self.walk.worker = self.engine.start()?;
        }
        Ok(())
    }

    /// Loads a case, and makes ready for its steps.
    pub fn load(&mut self, case: usize) -> Result<(Route, Outcome)> {
        self.revive()?;
        let source = self.project.source(case);
        let outcome = self.walk.load(&source, false);
        let mut plan = self.plan.clone();
        if outcome.succeeded() {
            if plan.has_conditions() {
                plan = plan.for_module(&self.walk.inventory()?);
            }
            self.walk.prepare(&plan)?;
        }
        Ok((Route::new(source, plan), outcome))
    }

    /// Runs the steps that lead to these states, and reports on each.
    /// Returns the state whose step failed, if one did.
    pub fn advance(
        &mut self,
        route: &Route,
        states: Range<usize>,
        mut seen: impl FnMut(usize, Outcome) -> Result<()>,
    ) -> Result<Option<usize>> {
        for state in states {
            let Some(action) = route.action(state) else { continue };
            let outcome = self.walk.run(action);
            super::report::diagnostics(route, state, &outcome);
            let succeeded = outcome.succeeded();
            seen(state, outcome)?;
            if !succeeded {
                return Ok(Some(state));
            }
        }
        Ok(None)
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

pub fn workbench(input: &Path, args: &Args) -> Result<Passed> {
    let theme = Theme::load(&args.theme, Colours::of_terminal())?;
    let mut session = Session::without_plan(input, &args.passes)?;
    // A mistake on the command line is best fixed there. One in the file must not keep it closed.
    let (plan, problem) = match session.project.plan(&mut session.walk.worker) {
        Ok(plan) => (plan, None),
        Err(error) if session.project.origin.is_some() => {
            (Plan::default(), Some(format!("{error:#}")))
        }
        Err(error) => return Err(error),
    };
    ensure!(
        std::io::stdout().is_terminal(),
        "the workbench needs a terminal; `passwalk --help` lists the commands that do not"
    );
    let Session { project, walk, cases, engine, .. } = session;
    let choice = args.passes.choice();
    tui::run(
        Startup { project, choice, case: cases.start, plan, engine, blank: walk, theme },
        problem,
    )?;
    Ok(true)
}
