//! All that belongs to one input. Opening another input replaces it whole, which stops its tasks.

mod rebuilds;
mod verdicts;

use std::path::PathBuf;
use std::sync::Arc;

use super::decoded::Decoded;
use super::diagnostics::DiagnosticList;
use super::following::Follower;
use super::lineage::LineageTracker;
use super::lineage_layout::LineageLayout;
use super::op_counts::OpCounts;
use super::pictures::{Columns, GraphView, Picture};
use super::pipeline::PipelineEditor;
use super::starting_place::StartingPlace;
use super::steps::StepList;
use super::tour::Tour;
use super::visit::Visit;
use super::{Callback, CodeView, Layout, Run, Tally, TaskHandle, TaskKind, Tasks};
use crate::engine::protocol::ViewStyle;
use crate::engine::{Ability, Engine, EngineSpec, Failure};
use crate::export::{Destination, Format};
use crate::input::{self, Form};
use crate::pipeline::Plan;
use crate::project::{PassChoice, Project};
use crate::timeline::{Key, Live, Progress, Route};
use crate::tui::views::quant::QuantResults;
use rebuilds::Rebuilds;
pub use rebuilds::{Reload, Reloading};
use verdicts::Verdicts;

pub struct Document {
    pub project: Project,
    pub choice: PassChoice,
    pub case: usize,
    pub recipe_path: Option<PathBuf>,
    /// An engine that planning needed and did not find.
    pub missing: Option<Engine>,
    /// Whether the recipe has yet to be made into a plan.
    pub lacks_plan: bool,
    /// Why what is shown may no longer be what is on disk.
    pub stale: Option<String>,
    /// A later reload takes the place of this one, which is then dropped.
    pub reloading: Option<TaskHandle<Reloading>>,
    pub rebuilds: Rebuilds,
    pub(super) reading_log: Option<TaskHandle>,
    pub visit: Option<Visit>,

    pub live: Live,
    pub run: Run,
    pub pipeline: PipelineEditor,
    pub tour: Tour,
    /// What to do once every step has run.
    pub when_settled: Option<Callback>,
    /// Where the product goes once the export step has succeeded.
    pub pending_export: Option<Destination>,
    /// The target whose blockers the user last chose to see.
    pub blocker_target: Option<Format>,

    /// The selected state: 0 for the input, N for step N.
    pub state: usize,
    pub starting_place: Option<StartingPlace>,
    /// The state that it is compared with, if not the one before it.
    pub base: Option<usize>,
    pub style: ViewStyle,
    /// States whose IR turned out to be invalid, and so are compared in generic form.
    pub(super) invalid: Vec<Key>,

    pub code: CodeView,
    pub steps: StepList,
    pub diagnostics: DiagnosticList,
    pub picture: Option<Picture>,
    pub graph: Option<GraphView>,

    pub decoded: Decoded,
    pub lineage: LineageTracker,
    pub(super) lineage_layout: LineageLayout,
    pub follower: Option<Follower>,
    pub tally: Option<Tally>,
    pub op_counts: OpCounts,
    pub quant: QuantResults,
    verdicts: Verdicts,
}

impl Document {
    /// It has no steps until it adopts a recipe.
    pub fn new(live: Live, project: Project, choice: PassChoice, case: usize) -> Self {
        let rebuilds = Rebuilds::default();
        let source = project.source(case).with_build(&rebuilds.build);
        let route = Arc::new(Route::new(source, Plan::default()));
        Self {
            recipe_path: project.recipe.path.clone(),
            style: project.style(),
            project,
            choice,
            case,
            missing: None,
            lacks_plan: false,
            stale: None,
            reloading: None,
            rebuilds,
            reading_log: None,
            visit: None,
            live,
            run: Run { route, progress: Progress::default() },
            pipeline: PipelineEditor::default(),
            tour: Tour::default(),
            when_settled: None,
            pending_export: None,
            blocker_target: None,
            state: 1,
            starting_place: None,
            base: None,
            invalid: Vec::new(),
            code: CodeView::default(),
            steps: StepList::default(),
            diagnostics: DiagnosticList::default(),
            picture: None,
            graph: None,
            decoded: Decoded::default(),
            lineage: LineageTracker::default(),
            lineage_layout: LineageLayout::default(),
            follower: None,
            tally: None,
            op_counts: OpCounts::default(),
            quant: QuantResults::default(),
            verdicts: Verdicts::default(),
        }
    }

    pub fn is_reading_log(&self) -> bool {
        self.project.recording.as_ref().is_some_and(|recording| !recording.is_complete)
    }

    pub fn missing_engine(&self) -> Option<Engine> {
        self.run.first_failure().and_then(|state| self.run.outcome(state)?.missing).or(self.missing)
    }

    /// Refuses a command if the engine that would carry it out at the selected step lacks the ability.
    pub fn require(&self, ability: Ability) -> Result<(), Failure> {
        let route = &self.run.route;
        let engine = self.engine_of_step(self.state);
        match ability {
            // Text goes on in another engine. See `engine_for_passes`.
            Ability::RunPasses if !engine.can(ability) => {
                self.project.chosen.map_or(Ok(()), |chosen| chosen.require(ability))
            }
            // The form is chosen for all steps at once, so it is enough that one of them can change its form.
            Ability::Reprint
                if (0..=route.last_state())
                    .any(|state| self.engine_of_step(state).can(ability)) =>
            {
                Ok(())
            }
            _ => engine.require(ability),
        }
    }

    /// The engine that runs passes at a state. Text goes on in the engine that the user chose, or else in one that knows its dialects.
    pub fn engine_for_passes(&self, state: usize) -> Engine {
        let for_dialects = || {
            let snapshots = self.code.comparison.iter().flat_map(|shown| &shown.snapshots.0);
            let dialects =
                snapshots.flat_map(|snapshot| input::dialects(Form::Text, &snapshot.outline.text));
            EngineSpec::for_dialects(&dialects.collect::<Vec<_>>())
        };
        let engine = match self.engine_of_step(state) {
            engine if engine.can(Ability::RunPasses) => engine,
            _ => self.project.chosen.unwrap_or_else(for_dialects),
        };
        engine.with_plugins(self.project.engine.plugins)
    }

    /// Lets each part start the tasks that it needs.
    pub(super) fn schedule(&mut self, layout: &Layout, tasks: &mut Tasks) {
        self.write_pending_export(tasks);
        self.schedule_verdicts(tasks);
        self.keep_run(tasks);
        self.decoded.schedule(&self.code, tasks);
        let is_reading_log = self.is_reading_log();
        self.schedule_following(tasks);
        self.lineage.schedule(&self.run, is_reading_log, tasks);
        if let Some(tally) = &mut self.tally {
            tally.schedule(&self.run, tasks);
        }
        if !self.code.is_waiting {
            let has_chart = self.picture == Some(Picture::Chart);
            let charted = if has_chart { Columns::new(self, layout).states } else { Vec::new() };
            let shown = self.compared(self.state).0.into_iter().chain(charted);
            self.op_counts.schedule(&self.run, shown, tasks);
        }
    }

    /// A step that is disabled has an engine too.
    fn engine_of_step(&self, state: usize) -> Engine {
        let route = &self.run.route;
        route.step(state).map_or(route.source.engine, |step| step.action.engine())
    }

    fn write_pending_export(&mut self, tasks: &mut Tasks) {
        let run = &self.run;
        let is_export =
            |&state: &usize| run.route.step(state).is_some_and(|step| step.export().is_some());
        let Some(state) = (1..=run.route.last_state()).find(is_export) else {
            self.pending_export = None;
            return;
        };
        let outcome = run
            .outcome(state)
            .filter(|outcome| run.progress.is_settled && outcome.product.is_some());
        if let Some(outcome) = outcome.cloned()
            && let Some(destination) = self.pending_export.take()
        {
            let write = move |_: &_, _: &_| {
                outcome.product.iter().try_for_each(|product| destination.write(product))?;
                Ok(destination)
            };
            tasks.start(TaskKind::Write, write, |app, destination| {
                app.say(format!("wrote {destination}"))
            });
        }
    }
}
