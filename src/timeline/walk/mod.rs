//! One module going through steps in order, from engine to engine.

mod moving;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{CancelToken, Outcome, Route, Snapshot, Source, calibration, litert_steps, loading};
use crate::engine::protocol::{
    Diagnostic, EntryPoint, Identities, Inventory, LoadJob, OpId, PassCall, PassPart, PrintFlags,
    Report, Request, RunJob, Settings, Severity, ViewStyle, request,
};
use crate::engine::{Engine, Engines, Worker};
use crate::export::{self, Product};
use crate::input::Form;
use crate::pipeline::{Action, Plan, QuantStep, Step};
use crate::text_engine::log::RecordedStep;
use crate::text_engine::module::TextWorker;
use crate::text_engine::tool::ToolWorker;

const UNKNOWN_DIALECT: &str = "--engine with the path of its own *-opt tool steps through it, and --engine text reads it as it is";

const NOTHING_QUANTIZED: &str = "nothing was quantized. A layer needs an integer kernel and the ranges of its values, from \
    calibration or from FakeQuant ops. Weights alone are quantized only if they have 1,024 elements or more";

pub struct Walk {
    pub worker: Worker,
    pub engines: Engines,
    /// How long one step may take.
    pub limit: Option<Duration>,
    /// How often the module has gone to another worker.
    pub moves: usize,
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
        if let Some(((input, inlines), text)) = source.recorded.clone().zip(self.text()) {
            *text = TextWorker::new(&identities);
            text.hold(input.clone(), inlines);
            return Outcome::of_recorded(RecordedStep::clone(&input), false);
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
        let said = &mut outcome.report.diagnostics;
        if said.iter().any(|said| said.message.starts_with("Dialect `")) {
            said.push(Diagnostic::new(Severity::Note, UNKNOWN_DIALECT));
        }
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

    fn take(
        &mut self,
        route: &Route,
        state: usize,
        action: &Action,
        culprit: &str,
    ) -> Result<Outcome> {
        let (mut report, product) = match action {
            Action::Recorded(step) => {
                let inlines = route.source.recorded.as_ref().is_some_and(|recorded| recorded.1);
                self.text()
                    .context("a log's step cannot follow a pass")?
                    .hold(step.clone(), inlines);
                let is_last = route.step(state + 1).is_none_or(|next| next.recorded().is_none());
                return Ok(Outcome::of_recorded(RecordedStep::clone(step), is_last));
            }
            Action::Pass(pass)
                if let Some((tool, launcher)) = self.worker.stand_in::<ToolWorker>() =>
            {
                let later = route.plan.steps[state - 1..].iter().filter(|step| step.is_enabled);
                let ahead: Vec<_> = later
                    .map_while(|step| step.pass().filter(|next| next.engine == pass.engine))
                    .cloned()
                    .collect();
                launcher.limit = self.limit;
                let (step, death) = tool.step(launcher, &ahead)?;
                let mut outcome = Outcome::of_recorded(step, true);
                outcome.report.diagnostics.extend(
                    death
                        .into_iter()
                        .flat_map(|death| Outcome::of_death(culprit, death).report.diagnostics),
                );
                return Ok(Outcome { death, ..outcome });
            }
            Action::Pass(pass) => {
                let pass = PassPart { call: pass.call.clone(), part: pass.part };
                (
                    self.ask(request::Run(RunJob { pass, is_mid_nest: route.is_mid_nest(state) }))?,
                    None,
                )
            }
            Action::Quant(QuantStep::Calibrate { is_symmetric }) => {
                (calibration::calibrate(self, route, state, *is_symmetric)?, None)
            }
            Action::Quant(QuantStep::KeepFloat(layers)) => {
                (self.ask(request::KeepFloat(layers.clone()))?, None)
            }
            Action::Quant(QuantStep::Quantize16x8 { is_per_channel }) => {
                (litert_steps::quantize_16x8(self, *is_per_channel)?, None)
            }
            Action::Export(export) => {
                let entry = self.entry_point().ok().or(self.loaded_entry.as_deref().cloned());
                let (mut report, mut product) =
                    export::compile(&mut self.worker, export, entry.as_ref(), self.limit)?;
                if let Some(made) = product.as_ref().filter(|_| !export.target.is_for_running) {
                    report.diagnostics.extend(loading::try_out(
                        self,
                        export.format,
                        &made.bytes,
                        route.source.kernels,
                    )?);
                    report.succeeded = !report.diagnostics.iter().any(Diagnostic::is_error);
                    report
                        .diagnostics
                        .extend(entry.and_then(|entry| loading::order(&entry, export.format)));
                }
                product.take_if(|_| !report.succeeded);
                (report, product)
            }
        };
        if report.succeeded && route.ends_quantizing(state) {
            let module = self.inventory()?;
            if module.by_dialect().contains_key("tfl") && !module.may_be_quantized() {
                report.diagnostics.push(Diagnostic::new(Severity::Warning, NOTHING_QUANTIZED));
            }
        }
        Ok(self.reported(report, product))
    }

    /// What holds the module, if that is only text.
    pub fn text(&mut self) -> Option<&mut TextWorker> {
        match self.worker.engine.is_tool() {
            true => Some(&mut self.worker.stand_in::<ToolWorker>()?.0.text),
            false => Some(self.worker.stand_in::<TextWorker>()?.0),
        }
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
        let own = self.calls.iter().filter(|call| call.0 == self.worker.engine);
        self.ask(request::Prepare(own.map(|call| call.1.clone()).collect()))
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
