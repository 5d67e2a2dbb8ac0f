//! Takes one step of any kind.

use anyhow::{Context, Result};

use super::Walk;
use crate::engine::PassStep;
use crate::engine::protocol::{Diagnostic, PassPart, Report, RunJob, Severity, request};
use crate::export::{self, ExportStep};
use crate::pipeline::{Action, QuantStep};
use crate::timeline::{Outcome, Route, calibration, litert_steps, loading};

const NOTHING_QUANTIZED: &str = "nothing was quantized. A layer needs an integer kernel and the ranges of its values, from \
    calibration or from FakeQuant ops. Weights alone are quantized only if they have 1,024 elements or more";

impl Walk {
    /// `culprit` is how an error names the step.
    pub(super) fn take(
        &mut self,
        route: &Route,
        state: usize,
        action: &Action,
        culprit: &str,
    ) -> Result<Outcome> {
        let mut report = match action {
            Action::Recorded(step) => {
                self.text().context("a log's step cannot follow a pass")?.hold(step.dump());
                let is_last = route.step(state + 1).is_none_or(|next| next.recorded().is_none());
                return Ok(Outcome::of_text(culprit, step.outcome(), is_last));
            }
            Action::Pass(pass) if let Some((engine, launcher)) = self.worker.text_engine() => {
                launcher.limit = self.limit;
                let said = engine.run_pass(&passes_ahead(route, state, pass), launcher)?;
                let output = self.worker.take_output();
                return Ok(Outcome { output, ..Outcome::of_text(culprit, said, true) });
            }
            Action::Pass(pass) => {
                let pass = PassPart { call: pass.call.clone(), part: pass.part };
                self.ask(request::Run(RunJob { pass, is_mid_nest: route.is_mid_nest(state) }))?
            }
            Action::Quant(step) => self.quantize(route, state, step)?,
            Action::Export(export) => return self.export(route, export),
        };
        if report.succeeded && route.ends_quantizing(state) {
            let module = self.inventory()?;
            if module.by_dialect().contains_key("tfl") && !module.may_be_quantized() {
                report.diagnostics.push(Diagnostic::new(Severity::Warning, NOTHING_QUANTIZED));
            }
        }
        Ok(self.reported(report, None))
    }

    fn quantize(&mut self, route: &Route, state: usize, step: &QuantStep) -> Result<Report> {
        match step {
            QuantStep::Calibrate { is_symmetric } => {
                calibration::calibrate(self, route, state, *is_symmetric)
            }
            QuantStep::KeepFloat(layers) => self.ask(request::KeepFloat(layers.clone())),
            QuantStep::Quantize16x8 { is_per_channel } => {
                litert_steps::quantize_16x8(self, *is_per_channel)
            }
        }
    }

    fn export(&mut self, route: &Route, export: &ExportStep) -> Result<Outcome> {
        let entry = self.entry_point().ok().or(self.loaded_entry.as_deref().cloned());
        let (mut report, product) =
            export::compile(&mut self.worker, export, entry.as_ref(), self.limit)?;
        if let Some(made) = product.as_ref().filter(|_| !export.target.is_for_running) {
            let (format, kernels) = (export.format, route.source.kernels);
            report.diagnostics.extend(loading::try_out(self, format, &made.bytes, kernels)?);
            report.succeeded = !report.diagnostics.iter().any(Diagnostic::is_error);
            report.diagnostics.extend(entry.and_then(|entry| loading::order(&entry, format)));
        }
        let product = product.filter(|_| report.succeeded);
        Ok(self.reported(report, product))
    }
}

/// This pass, and the enabled ones after it that the same engine runs.
fn passes_ahead(route: &Route, state: usize, pass: &PassStep) -> Vec<PassStep> {
    let later = route.plan.steps[state - 1..].iter().filter(|step| step.is_enabled);
    later.map_while(|step| step.pass().filter(|next| next.engine == pass.engine)).cloned().collect()
}
