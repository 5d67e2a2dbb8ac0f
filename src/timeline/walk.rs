//! One worker, going through steps in order.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::{Outcome, Route, Snapshot, Source};
use crate::engine::Worker;
use crate::engine::protocol::{
    Bytes, Diagnostic, Inventory, PrintFlags, Report, Request, Severity, ViewStyle,
};
use crate::export::{self, Format, Product};
use crate::input::reproducer;
use crate::pipeline::{Action, Plan};

pub struct Walk {
    pub worker: Worker,
    /// How long one step may take.
    pub limit: Option<Duration>,
}

impl Walk {
    pub fn fork(&mut self) -> Option<Self> {
        Some(Self { worker: self.worker.fork()?, limit: self.limit })
    }

    /// Step 0.
    pub fn load(&mut self, source: &Source, follow_ops: bool) -> Outcome {
        let bytes = source.input.case_bytes(&source.case);
        let request = Request::Load {
            name: &source.input.name,
            bytes,
            settings: source.settings,
            follow_ops,
        };
        let report = self.worker.ask_within(&request, self.limit);
        self.outcome("the parser", report.map(|report| (report, None)).map_err(Into::into))
    }

    /// Must come before the plan's steps. Returns the dialects that the plan loads.
    pub fn prepare(&mut self, plan: &Plan) -> Result<String> {
        let passes =
            plan.steps.iter().filter(|step| step.is_enabled).filter_map(|step| step.pass());
        let mut calls: Vec<_> = passes.map(|pass| pass.call.clone()).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        calls.retain(|call| seen.insert(call.clone()));
        Ok(self.worker.ask(&Request::Prepare(calls))?)
    }

    pub fn run(&mut self, action: &Action) -> Outcome {
        let started = Instant::now();
        let mut outcome = match action {
            Action::Pass(pass) => {
                let request = Request::Run { call: pass.call.clone(), part: pass.part };
                let report = self.worker.ask_within(&request, self.limit).map_err(Into::into);
                self.outcome(&format!("'{}'", pass.alone.name), report.map(|report| (report, None)))
            }
            Action::Export(export) => {
                let compiled = export::compile(&mut self.worker, export, self.limit);
                self.outcome("the export", compiled)
            }
        };
        if outcome.death.is_some() {
            outcome.report.time = started.elapsed();
        }
        outcome
    }

    pub fn print(&mut self, flags: PrintFlags) -> Result<Vec<u8>> {
        Ok(self.worker.ask_within::<Bytes>(&Request::Print(flags), self.limit)?.into_vec())
    }

    pub fn snapshot(&mut self, style: ViewStyle) -> Result<Snapshot> {
        Snapshot::new(self.worker.ask_within(&Request::View(style), self.limit)?)
    }

    pub fn inventory(&mut self) -> Result<Inventory> {
        Ok(self.worker.ask(&Request::Inventory)?)
    }

    /// The module as it is, in text or in bytecode.
    pub fn save(&mut self, format: Format, flags: PrintFlags) -> Result<Product> {
        // A file with constants or regions left out would not be the module.
        let flags = PrintFlags {
            elide_elements_above: None,
            elide_resources_above: None,
            skip_regions: false,
            ..flags
        };
        let bytes = match format {
            Format::Bytecode => self.worker.ask::<Bytes>(&Request::Bytecode)?.into_vec(),
            _ => self.print(flags)?,
        };
        Ok(Product { bytes, header: None })
    }

    /// The input as it was written, with the passes up to a state. Printed IR would be shorter,
    /// but it loses the order of uses and unknown properties, and some crashes with them.
    pub fn reproducer(&mut self, route: &Route, state: usize) -> Result<Product> {
        let Source { input, case, settings, .. } = &route.source;
        let mut text = Cow::Borrowed(&input.bytes[case.bytes.clone()]);
        if input.is_bytecode() {
            ensure!(self.load(&route.source, false).succeeded(), "the input does not parse");
            text = self.print(PrintFlags { locations: true, ..PrintFlags::default() })?.into();
        }
        Ok(Product { bytes: reproducer(&text, &route.plan.calls(state), *settings), header: None })
    }

    fn outcome(&mut self, culprit: &str, answer: Result<(Report, Option<Product>)>) -> Outcome {
        let (mut report, product) = match answer {
            Ok(answer) => answer,
            Err(error) => return Outcome::of_error(culprit, &error),
        };
        let has_error =
            report.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
        if !report.succeeded && !has_error {
            report.diagnostics.push(Diagnostic::new(
                Severity::Error,
                format!("{culprit} failed without saying why"),
            ));
        }
        Outcome { report, product, output: self.worker.take_output(), ..Outcome::default() }
    }
}
