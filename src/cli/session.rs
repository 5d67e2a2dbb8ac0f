//! What the commands that run passes share: the input, its plan and a worker.

use std::io::IsTerminal;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::args::{Args, Passes};
use super::{Passed, report};
use crate::engine::{Engines, Missing};
use crate::export::{ExportStep, Product};
use crate::input::Input;
use crate::pipeline::{Action, Plan, Step};
use crate::project::{PassChoice, Project};
use crate::text::plural;
use crate::timeline::{Outcome, Route, Source, Walk};
use crate::tui::{self, Opening, Startup};

pub struct Session {
    pub project: Project,
    pub walk: Walk,
    /// The indices of the cases that were asked for.
    pub cases: Range<usize>,
    pub engines: Engines,
    /// Whether ops keep their identities, which costs time.
    pub follows_ops: bool,
    limit: Option<Duration>,
    plan: Plan,
    /// The state in which a recipe that the user named ends, and whether a step has changed the module.
    last_of_recipe: Option<usize>,
    has_changed: bool,
    has_recipe: bool,
}

impl Session {
    pub fn open(input: &Path, passes: &Passes) -> Result<Self> {
        Self::start(input, passes, false)
    }

    /// For a command that is sure to start more workers, which then are copies of the first.
    pub fn open_for_many(input: &Path, passes: &Passes) -> Result<Self> {
        Self::start(input, passes, true)
    }

    fn start(input: &Path, passes: &Passes, needs_more: bool) -> Result<Self> {
        let (mut project, cases) = read(input, passes)?;
        if let Some(pipeline) = &project.withheld {
            bail!("{}", project.needs_trust(pipeline));
        }
        project.read_log()?;
        let engines = Engines::new()?;
        let plan = project.plan(&engines)?;
        let is_single = !needs_more && cases.len() == 1 && project.engine.is_built_in();
        let worker = if is_single {
            engines.start_only(project.engine)?
        } else {
            engines.start(project.engine)?
        };
        let limit = passes.limit()?;
        Ok(Self {
            walk: Walk::new(&engines, worker, limit),
            project,
            cases,
            engines,
            follows_ops: false,
            limit,
            plan,
            last_of_recipe: None,
            has_changed: false,
            has_recipe: passes.recipe.is_some(),
        })
    }

    /// Whether the passes up to a step end in TFLite's dialect.
    pub fn reaches_tflite(&self, step: Option<usize>) -> bool {
        let is_for_tflite = |step: &Step| step.name().starts_with("tfl-legalize");
        self.plan.steps.iter().take(step.unwrap_or(usize::MAX)).any(is_for_tflite)
    }

    /// For the commands that make one file.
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
    pub fn revive(&mut self) -> Result<()> {
        if !self.walk.worker.is_alive() || self.walk.worker.engine != self.project.engine {
            self.walk = self.blank()?;
        }
        Ok(())
    }

    /// A walk with no module.
    pub fn blank(&self) -> Result<Walk> {
        Ok(Walk::new(&self.engines, self.engines.start(self.project.engine)?, self.limit))
    }

    /// Goes to a state that has been reached before, without reporting again.
    pub fn replay(&mut self, route: &Route, state: usize) -> Result<()> {
        self.walk = self.blank()?;
        self.walk.replay(route, None, state, self.follows_ops)
    }

    /// Loads a case, and makes ready for its steps.
    pub fn load(&mut self, case: usize) -> Result<(Route, Outcome)> {
        let (source, outcome) = self.load_input(case)?;
        Ok((self.route(source, &outcome)?, outcome))
    }

    pub fn load_input(&mut self, case: usize) -> Result<(Source, Outcome)> {
        self.revive()?;
        let source = self.project.source(case);
        let outcome = self.walk.load(&source, self.follows_ops);
        if let Some(refusal) = outcome.report.diagnostics.first().filter(|_| outcome.is_refusal) {
            bail!("{}", refusal.message);
        }
        self.walk.cancel_token().watch(report::counter());
        Ok((source, outcome))
    }

    /// Takes the steps that the loaded module needs, and makes ready for them.
    pub fn route(&mut self, source: Source, loaded: &Outcome) -> Result<Route> {
        let mut plan = self.plan.clone();
        if loaded.succeeded() {
            if plan.has_conditions() {
                plan = plan.for_module(&self.walk.inventory()?);
            }
            self.walk.prepare(&plan)?;
        }
        let route = Route::new(source, plan);
        self.has_changed = false;
        self.last_of_recipe = (self.has_recipe && loaded.succeeded()).then_some(route.last_state());
        if self.last_of_recipe == Some(0) {
            self.warn_if_unchanged(&route);
        }
        Ok(route)
    }

    fn warn_if_unchanged(&self, route: &Route) {
        if !self.has_changed {
            report::diagnostics(route, 0, &Outcome::of_warning(route.why_unchanged()));
        }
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
            let Some(outcome) = self.walk.run(route, state) else { continue };
            announce(route, state, &outcome)?;
            let succeeded = outcome.succeeded();
            self.has_changed |= outcome.report.changed;
            if succeeded && self.last_of_recipe == Some(state) {
                self.warn_if_unchanged(route);
            }
            seen(state, outcome)?;
            if !succeeded {
                return Ok(Some(state));
            }
        }
        Ok(None)
    }

    /// Goes on from `state` through the missing lowering to an export step.
    pub fn export(
        &mut self,
        route: &Route,
        state: usize,
        export: ExportStep,
        lowers: bool,
    ) -> Result<Option<Product>> {
        let mut plan = Plan { steps: route.plan.steps[..state].to_vec() };
        if lowers {
            let lowering = Plan::lowering_for(&self.engines, &export, &self.walk.inventory()?)?;
            self.walk.prepare(&lowering)?;
            if !lowering.steps.is_empty() {
                let mut groups: Vec<String> = lowering
                    .steps
                    .iter()
                    .map(|step| step.groups().first().map_or(step.name(), |&name| name.into()))
                    .collect();
                groups.dedup();
                report::progress(&format!(
                    "lowering in steps {} to {}: {}",
                    state + 1,
                    state + lowering.steps.len(),
                    groups.join(", ")
                ));
            }
            plan.steps.extend(lowering.steps);
        }
        plan.steps.push(Step::new(Action::Export(export)));
        let route = Route::new(route.source.clone(), plan);
        let mut product = None;
        self.advance(&route, state + 1..route.last_state() + 1, |_, outcome| {
            product = outcome.product;
            Ok(())
        })?;
        Ok(product)
    }

    /// The number that a case is shown with, if the file has several.
    pub fn case_number(&self, case: usize) -> Option<usize> {
        (self.project.cases.len() > 1).then_some(case + 1)
    }
}

/// Reports a step's diagnostics. A missing engine is not the step's fault, and ends the command.
pub fn announce(route: &Route, state: usize, outcome: &Outcome) -> Result<()> {
    outcome.missing.map_or(Ok(()), |engine| Err(Missing(engine)))?;
    report::diagnostics(route, state, outcome);
    Ok(())
}

/// The state that `--step` names, or the last.
pub fn chosen_state(route: &Route, step: Option<usize>) -> Result<usize> {
    let last = route.last_state();
    let state = step.unwrap_or(last);
    ensure!(state <= last, "there is no step {state}: the pipeline has {}", plural(last, "step"));
    Ok(state)
}

pub fn workbench(input: &Path, args: &Args) -> Result<Passed> {
    let theme = super::settings::theme(args.theme.as_deref())?;
    let (mut project, cases) = read(input, &args.passes)?;
    // Otherwise the workbench reads a log as it comes.
    if project.goes_on_from_log() || !args.with.is_empty() {
        project.read_log()?;
    }
    let engines = Engines::new()?;
    // A mistake on the command line is best fixed there. Nothing else may keep the file closed.
    let plan = match project.plan(&engines) {
        Err(error) if project.origin.is_none() && !error.is::<Missing>() => return Err(error),
        plan => plan,
    };
    ensure!(
        std::io::stdout().is_terminal(),
        "the workbench needs a terminal; `passwalk --help` lists the commands that do not"
    );
    let choice = PassChoice { float: args.float.clone(), ..args.passes.choice() };
    let limit = args.passes.limit()?;
    tui::run(
        Startup { project, choice, case: cases.start, plan, engines, limit, theme },
        Opening::Input(args.with.clone()),
    )?;
    Ok(true)
}

fn read(input: &Path, passes: &Passes) -> Result<(Project, Range<usize>)> {
    let project = Project::new(Arc::new(Input::read(input)?), &passes.choice())?;
    let cases = match passes.case {
        Some(number) => project.case_index(number).map(|case| case..case + 1)?,
        None => 0..project.cases.len(),
    };
    Ok((project, cases))
}
