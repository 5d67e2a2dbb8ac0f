//! What an export is made from, and the steps that lead to it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::engine::Engines;
use crate::engine::protocol::{Inventory, PrintFlags, Target, ViewStyle};
use crate::export::{Destination, ExportStep, Format, Product};
use crate::pipeline::Plan;
use crate::project::Project;
use crate::timeline::{Live, Route, Walk};

/// Everything that decides what an export writes, apart from the module.
#[derive(Clone, Debug)]
pub struct ExportRequest {
    pub format: Format,
    pub target: Target,
    /// Whether to add the lowering that is still missing.
    pub lowers: bool,
    /// The float model that a report compares a quantized input with.
    pub float: Option<PathBuf>,
    print: PrintFlags,
    /// The files that the export must not replace.
    inputs: Vec<PathBuf>,
}

/// What a format is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportKind {
    /// One state's module, as it is.
    Module,
    /// The input and the passes, so no later state needs to have a module.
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

impl ExportRequest {
    /// It prints with the project's flags, in the style that the user is looking at.
    pub fn new(format: Format, project: &Project, style: ViewStyle, float: Option<&Path>) -> Self {
        let ViewStyle { generic, locations } = style;
        Self {
            format,
            target: Target::default(),
            lowers: true,
            float: float.map(Into::into),
            print: PrintFlags { generic, locations, ..project.print },
            inputs: project.files().into_iter().chain(float.map(Into::into)).collect(),
        }
    }

    pub fn kind(&self) -> ExportKind {
        match self.format {
            format if format.code().is_some() => ExportKind::Compiled,
            Format::Reproducer => ExportKind::Reproducer,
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
    pub(super) fn save(&self, walk: &mut Walk, route: &Route, state: usize) -> Result<Product> {
        match self.kind() {
            ExportKind::Reproducer => walk.reproducer(route, state),
            _ => walk.save(self.format, self.print),
        }
    }

    /// The steps up to a state, as the target needs them.
    pub(super) fn earlier_steps(
        &self,
        engines: &Engines,
        route: &Route,
        state: usize,
    ) -> Result<Plan> {
        let chosen = Plan { steps: route.plan.steps[..state].to_vec() };
        if self.format.is_for_llvm() {
            chosen.for_target(engines, &self.target)
        } else {
            Ok(chosen)
        }
    }

    pub(super) fn step(&self) -> ExportStep {
        ExportStep { format: self.format, target: self.target.clone() }
    }
}

/// The lowering that a module still needs for an export, or no steps unless `lowers`.
pub(super) fn lowering(
    engines: &Engines,
    export: &ExportStep,
    lowers: bool,
    inventory: impl FnOnce() -> Result<Inventory>,
) -> Result<Plan> {
    if lowers { Plan::lowering_for(engines, export, &inventory()?) } else { Ok(Plan::default()) }
}
