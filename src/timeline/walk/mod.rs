//! One module going through steps in order, from engine to engine.

mod actions;
mod moving;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{CancelToken, Outcome, Route, Snapshot, Source};
use crate::engine::protocol::{
    Diagnostic, EntryPoint, Identities, Inventory, LoadJob, OpId, PassCall, PrintFlags, Report,
    Request, Settings, Severity, ViewStyle, request,
};
use crate::engine::{Engine, Engines, ModuleText, Worker, messages};
use crate::export::Product;
use crate::input::Form;
use crate::pipeline::{Action, Plan, Step};

const UNKNOWN_DIALECT: &str = "--engine with the path of its own *-opt tool steps through it, and --engine text reads it as it is";

pub struct Walk {
    pub worker: Worker,
    pub engines: Engines,
    /// How long one step may take.
    pub limit: Option<Duration>,
    /// How often the module has gone to another worker.
    pub moves: usize,
    /// What the input had, unless it is only text.
    pub loaded_inventory: Option<Arc<Inventory>>,
    is_sealed: bool,
    settings: Settings,
    follows_ops: bool,
    /// Every pass of the plan, for the engines that the module has yet to reach.
    calls: Vec<(Engine, PassCall)>,
    cancel_token: CancelToken,
    /// The entry function as it was loaded, with the names that lowering drops.
    loaded_entry: Option<Arc<EntryPoint>>,
}

impl Walk {
    pub fn new(engines: &Engines, worker: Worker, limit: Option<Duration>) -> Self {
        let cancel_token = CancelToken::default();
        cancel_token.register(&worker);
        Self {
            worker,
            engines: engines.clone(),
            limit,
            moves: 0,
            loaded_inventory: None,
            is_sealed: false,
            settings: Settings::default(),
            follows_ops: false,
            calls: Vec::new(),
            cancel_token,
            loaded_entry: None,
        }
    }

    /// From here on, no pass can write a file.
    pub fn seal(&mut self) -> Result<()> {
        self.is_sealed = true;
        self.ask(request::Seal)
    }

    pub fn set_cancel_token(&mut self, cancel_token: &CancelToken) {
        self.cancel_token = cancel_token.clone();
        cancel_token.register(&self.worker);
    }

    pub fn cancel_token(&self) -> CancelToken {
        self.cancel_token.clone()
    }

    /// Step 0.
    pub fn load(&mut self, source: &Source, follows_ops: bool) -> Outcome {
        (self.settings, self.follows_ops) = (source.settings, follows_ops);
        let identities = if follows_ops { Identities::Fresh } else { Identities::None };
        if let Some((input, text)) = source.recorded.clone().zip(self.text()) {
            text.reset(&identities);
            text.hold(input.dump());
            return Outcome::of_text("the input", input.outcome(), false);
        }
        let loaded = self.try_load(source, identities);
        let entry = loaded.is_ok().then(|| self.ask(request::EntryPoint).ok());
        self.loaded_entry = entry.flatten().map(|entry| {
            let is_order_arbitrary = entry.is_order_arbitrary && !source.has_listed_inputs();
            Arc::new(EntryPoint { is_order_arbitrary, ..entry })
        });
        let culprit =
            if let Form::Model(_) = source.input.form { "the importer" } else { "the parser" };
        let loaded = loaded.map(|report| self.reported(report, None));
        let mut outcome = self.outcome(culprit, loaded);
        self.loaded_inventory = outcome.report.inventory.clone();
        let said = &mut outcome.report.diagnostics;
        if said.iter().any(|said| messages::is_unknown_dialect(&said.message)) {
            said.push(Diagnostic::new(Severity::Note, UNKNOWN_DIALECT));
        }
        said.extend(source.input.logged_failure());
        outcome
    }

    /// Must come before the plan's steps. Returns the dialects that the plan loads in this engine.
    pub fn prepare(&mut self, plan: &Plan) -> Result<String> {
        let passes =
            plan.steps.iter().filter(|step| step.is_enabled).filter_map(|step| step.pass());
        if plan.steps.iter().any(Step::needs_litert) {
            // It loads while the passes run. If it cannot start, the step that needs it says so.
            let _ = self.engines.start_litert();
        }
        let mut seen = rustc_hash::FxHashSet::default();
        self.calls = passes
            .map(|pass| (pass.engine, pass.call.clone()))
            .filter(|call| seen.insert(call.clone()))
            .collect();
        self.load_dialects()
    }

    /// Runs the step that leads to a state. `None` if there is none, or it is disabled.
    pub fn run(&mut self, route: &Route, state: usize) -> Option<Outcome> {
        let (action, started) = (route.action(state)?, Instant::now());
        let culprit = match action {
            Action::Export(_) => "the export".into(),
            _ => format!("'{}'", route.step(state)?.name()),
        };
        let done =
            self.enter(action.engine()).and_then(|()| self.take(route, state, action, &culprit));
        let mut outcome = self.outcome(&culprit, done);
        if outcome.death.is_some() {
            outcome.report.time = started.elapsed();
        }
        Some(outcome)
    }

    /// The module's text, if the engine has nothing else of it.
    pub fn text(&mut self) -> Option<&mut dyn ModuleText> {
        Some(self.worker.text_engine()?.0.module())
    }

    /// Runs steps that have been run before, from a state or from no module, and prepares for the rest.
    pub fn replay(
        &mut self,
        route: &Route,
        start: Option<usize>,
        state: usize,
        follows_ops: bool,
    ) -> Result<()> {
        if start.is_none() {
            ensure!(
                self.load(&route.source, follows_ops).succeeded(),
                "the input no longer parses"
            );
        }
        self.prepare(&route.plan)?;
        // A step of a log does not depend on those before it.
        let is_recorded =
            |&state: &usize| route.step(state).is_some_and(|step| step.recorded().is_some());
        let first = start.unwrap_or(0) + 1;
        for next in (first..=state).rfind(is_recorded).unwrap_or(first)..=state {
            if route.step(next).is_some_and(|step| step.export().is_none())
                && let Some(outcome) = self.run(route, next)
            {
                let is_same = outcome.succeeded() || (next == state && outcome.has_module());
                ensure!(is_same, "step {next} did not finish when it was run again");
            }
        }
        Ok(())
    }

    pub fn print(&mut self, flags: PrintFlags) -> Result<Vec<u8>> {
        Ok(self.ask(request::Print(flags))?.into_vec())
    }

    pub fn snapshot(&mut self, style: ViewStyle) -> Result<Snapshot> {
        Snapshot::new(self.ask(request::View(style))?)
    }

    pub fn name_of(&mut self, op: OpId) -> Result<String> {
        self.ask(request::Name(op))
    }

    /// The function that is run, with the names that the input gave its inputs and results.
    pub fn entry_point(&mut self) -> Result<EntryPoint> {
        let entry: EntryPoint = self.ask(request::EntryPoint)?;
        Ok(self.loaded_entry.as_deref().into_iter().fold(entry, EntryPoint::with_names_of))
    }

    pub fn inventory(&mut self) -> Result<Inventory> {
        self.ask(request::Inventory)
    }

    pub fn ask<'a, R: Request<'a>>(&mut self, request: R) -> Result<R::Answer> {
        Ok(self.worker.ask_within(request, self.limit)?)
    }

    fn try_load(&mut self, source: &Source, identities: Identities) -> Result<Report> {
        if source.samples.is_some() && source.original_tflite().is_some() {
            // It is sure to be needed. If it cannot start, the step that needs it says so.
            let _ = self.engines.start_litert();
        }
        let imported = source.imported(|request| {
            // In a worker of its own: importing starts threads, and then no copies could be made.
            let mut importer = self.engines.start(&crate::engine::TENSORFLOW)?;
            self.cancel_token.register(&importer);
            Ok(importer.ask_within(request, self.limit)?)
        })?;
        let bytes = match imported.as_deref() {
            Some((report, _)) if !report.succeeded => return Ok(report.clone()),
            Some((_, bytecode)) => Cow::Borrowed(&bytecode[..]),
            None => source.input.case_bytes(&source.case),
        };
        let mut report: Report = self.ask(request::Load(LoadJob {
            name: &source.input.name,
            bytes,
            settings: source.settings,
            identities,
        }))?;
        if let Some((import, _)) = imported.as_deref() {
            report.diagnostics.splice(..0, import.diagnostics.iter().cloned());
            report.time += import.time;
        }
        Ok(report)
    }

    fn load_dialects(&mut self) -> Result<String> {
        let of_this_engine = self.calls.iter().filter(|call| call.0 == self.worker.engine);
        self.ask(request::Prepare(of_this_engine.map(|call| call.1.clone()).collect()))
    }

    fn reported(&mut self, report: Report, product: Option<Product>) -> Outcome {
        Outcome { report, product, output: self.worker.take_output(), ..Outcome::default() }
    }

    fn outcome(&mut self, culprit: &str, done: Result<Outcome>) -> Outcome {
        let mut outcome = done.unwrap_or_else(|error| Outcome::of_error(culprit, &error));
        let has_error = outcome.report.diagnostics.iter().any(|said| said.is_error());
        if outcome.went_wrong() && !has_error {
            let message = format!("{culprit} failed without saying why");
            outcome.report.diagnostics.push(Diagnostic::new(Severity::Error, message));
        }
        outcome
    }
}
