//! What an export is made from, and the steps that lead to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::{Session, chosen_state};
use crate::debug::following::FollowRequest;
use crate::engine::Engines;
use crate::engine::protocol::{Inventory, PrintFlags, Target, ViewStyle};
use crate::export::{Destination, ExportStep, Format, Product};
use crate::pipeline::{Action, Plan, Step};
use crate::project::Project;
use crate::timeline::stepper::Stepper;
use crate::timeline::{Comparison, Live, Outcome, Route, Walk};

/// Everything that decides what an export writes, apart from the module.
#[derive(Clone, Debug)]
pub struct ExportRequest {
    pub format: Format,
    pub target: Target,
    /// Whether to add the lowering that is still missing.
    pub lowers: bool,
    /// The float model that a report compares a quantized input with.
    pub float: Option<PathBuf>,
    /// What a report follows when it is opened.
    pub follow: Option<FollowRequest>,
    /// The folder that it is written to, from which a test names its plug-ins.
    pub folder: Option<PathBuf>,
    print: PrintFlags,
    /// The files that the export must not replace.
    inputs: Vec<PathBuf>,
}

/// What a format is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportKind {
    /// One state's module, as it is.
    Module,
    /// The input and the passes, as in a reproducer or a lit test, so no later state needs to have a module.
    Reproducer,
    /// Every step. `report::export` writes it.
    Report,
    /// A state and the one before it. `present::graph::dot` writes it.
    Graph,
    /// One state's module, lowered and then compiled by an export step.
    Compiled,
}

/// The steps of a compiled export, in the order in which they run.
pub struct ExportPlan {
    /// These take the place of the steps up to the exported state.
    pub earlier: Plan,
    pub lowering: Plan,
    pub export: ExportStep,
}

/// A session's input, loaded for an export.
pub struct ExportStart {
    pub route: Route,
    /// The state to export.
    pub state: usize,
    pub loaded: Outcome,
}

/// What an export made. A report and a reproducer are made even if a step failed.
pub struct Exported {
    pub product: Option<Product>,
    pub has_failed: bool,
}

impl ExportRequest {
    /// It prints with the project's flags, in the style that the user is looking at.
    pub fn new(format: Format, project: &Project, style: ViewStyle, float: Option<&Path>) -> Self {
        let ViewStyle { generic, locations } = style;
        Self {
            format,
            target: Target::default(),
            lowers: true,
            float: float.map(Into::into),
            follow: None,
            folder: None,
            print: PrintFlags { generic, locations, ..project.print },
            inputs: project.files().into_iter().chain(float.map(Into::into)).collect(),
        }
    }

    pub fn kind(&self) -> ExportKind {
        match self.format {
            format if format.code().is_some() => ExportKind::Compiled,
            Format::Reproducer | Format::LitTest => ExportKind::Reproducer,
            Format::Html => ExportKind::Report,
            Format::Dot => ExportKind::Graph,
            _ => ExportKind::Module,
        }
    }

    /// Refuses a path that would replace one of the files that the export reads.
    pub fn destination(&self, path: &Path, header: Option<&Path>) -> Result<Destination> {
        Destination::new(self.format, path, header, &self.inputs)
    }

    /// The steps of a compiled export of a state that the background runner has reached.
    pub fn plan_in(&self, live: &Live, route: &Route, state: usize) -> Result<ExportPlan> {
        let (engines, export) = (live.engines(), self.step());
        let earlier = self.earlier_steps(engines, route, state)?;
        let inventory = || live.inspect(route, state, |walk| walk.inventory());
        Ok(ExportPlan {
            earlier,
            lowering: lowering(engines, &export, self.lowers, inventory)?,
            export,
        })
    }

    /// The module or the reproducer of a state that the background runner has reached.
    pub fn save_in(&self, live: &Live, route: &Route, state: usize) -> Result<Product> {
        match self.kind() {
            ExportKind::Reproducer => self.save(&mut live.blank(route)?, route, state),
            _ => live.inspect(route, state, |walk| self.save(walk, route, state)),
        }
    }

    /// For a module, the walk must hold the state. A reproducer replaces what the walk holds.
    fn save(&self, walk: &mut Walk, route: &Route, state: usize) -> Result<Product> {
        match self.kind() {
            _ if self.format == Format::LitTest => {
                Ok(crate::lit::new_test(walk, route, state, self.print, self.folder.as_deref())?
                    .into())
            }
            ExportKind::Reproducer => walk.reproducer(route, state),
            _ => walk.save(self.format, self.print),
        }
    }

    /// The steps up to a state, as the target needs them.
    fn earlier_steps(&self, engines: &Engines, route: &Route, state: usize) -> Result<Plan> {
        let chosen = Plan { steps: route.plan.steps[..state].to_vec() };
        if self.format.is_for_llvm() {
            chosen.for_target(engines, &self.target)
        } else {
            Ok(chosen)
        }
    }

    fn step(&self) -> ExportStep {
        ExportStep { format: self.format, target: self.target.clone() }
    }
}

impl Session {
    /// Loads a case as the format needs it, with the steps up to `step` fitted to the target.
    pub fn start_export(
        &mut self,
        request: &ExportRequest,
        case: usize,
        step: Option<usize>,
    ) -> Result<ExportStart> {
        self.project.aim_at(request.format);
        self.follows_ops = request.kind() == ExportKind::Report;
        if request.target.triple.is_some() || request.target.cpu.is_some() {
            crate::export::check_target(&self.engines, &request.target)?;
        }
        let (mut route, loaded) = self.load(case)?;
        let mut state = chosen_state(&route, step)?;
        if loaded.succeeded() {
            let plan = request.earlier_steps(&self.engines, &route, state)?;
            if plan.steps != route.plan.steps[..state] {
                self.walk.prepare(&plan)?;
                route = Route::new(route.source.clone(), plan);
                state = route.last_state();
            }
        }
        self.observer.diagnostics(&route, 0, &loaded);
        Ok(ExportStart { route, state, loaded })
    }

    /// Runs the steps and makes a module, a reproducer or a compiled file.
    pub fn export(&mut self, request: &ExportRequest, start: &ExportStart) -> Result<Exported> {
        let ExportStart { route, state, .. } = start;
        let failed = self.advance(route, 1..=*state)?;
        let product = match (request.kind(), failed) {
            (ExportKind::Reproducer, _) => {
                self.revive()?;
                Some(request.save(&mut self.walk, route, failed.unwrap_or(*state))?)
            }
            (_, Some(_)) => None,
            (ExportKind::Compiled, None) => {
                self.compile(route, *state, request.step(), request.lowers)?
            }
            (_, None) => Some(request.save(&mut self.walk, route, *state)?),
        };
        Ok(Exported { has_failed: failed.is_some() || product.is_none(), product })
    }

    /// Runs the steps, and compares the exported state with the one before. `None` if a step fails.
    pub fn compare_for_graph(&mut self, start: &ExportStart) -> Result<Option<Comparison>> {
        let ExportStart { route, state, .. } = start;
        let mut snapshot_after = |states| match self.advance(route, states)? {
            Some(_failed) => Ok(None),
            None => anyhow::Ok(Some(Arc::new(self.walk.snapshot(ViewStyle::default())?))),
        };
        let Some(before) = snapshot_after(1..=state.saturating_sub(1))? else { return Ok(None) };
        let after =
            if *state == 0 { Some(before.clone()) } else { snapshot_after(*state..=*state)? };
        Ok(after.map(|after| Comparison::new(before, after)))
    }

    /// Goes on from `state` through the missing lowering to an export step. `None` if a step fails.
    pub(super) fn compile(
        &mut self,
        route: &Route,
        state: usize,
        export: ExportStep,
        lowers: bool,
    ) -> Result<Option<Product>> {
        let lowering = lowering(&self.engines, &export, lowers, || self.walk.inventory())?;
        if lowers {
            self.walk.prepare(&lowering)?;
        }
        if !lowering.steps.is_empty() {
            let mut groups: Vec<String> = lowering
                .steps
                .iter()
                .map(|step| step.groups().first().map_or(step.name(), |&name| name.into()))
                .collect();
            groups.dedup();
            self.observer.progress(&format!(
                "lowering in steps {} to {}: {}",
                state + 1,
                state + lowering.steps.len(),
                groups.join(", ")
            ));
        }
        let mut steps = route.plan.steps[..state].to_vec();
        steps.extend(lowering.steps);
        steps.push(Step::new(Action::Export(export)));
        let route = Route::new(route.source.clone(), Plan { steps });
        let (mut stepper, mut product) =
            (Stepper::new(&route, state + 1..=route.last_state()), None);
        while let Some(visit) = self.visit(&mut stepper)? {
            product = visit.outcome.and_then(|outcome| outcome.product);
        }
        Ok(product)
    }
}

/// The lowering that a module still needs for an export, or no steps unless `lowers`.
fn lowering(
    engines: &Engines,
    export: &ExportStep,
    lowers: bool,
    inventory: impl FnOnce() -> Result<Inventory>,
) -> Result<Plan> {
    if lowers { Plan::lowering_for(engines, export, &inventory()?) } else { Ok(Plan::default()) }
}
