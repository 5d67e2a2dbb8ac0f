//! What is quantized at each state, and the errors at the last good one.

use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

use super::StepName;
use crate::engine::messages;
use crate::engine::protocol::{Diagnostic, Severity};
use crate::quant::{
    Activations, FloatModel, Measurement, Models, PendingFileSize, Survey, Surveyor,
};
use crate::session::Session;
use crate::sync::both;
use crate::text::plural;
use crate::timeline::stepper::{Stepper, Visit};
use crate::timeline::{Checkpoints, Outcome, Route};

pub struct Quantization {
    /// There is one for each state up to the last good one.
    pub surveys: Vec<Arc<Survey>>,
    /// `None` if the layers were not measured.
    pub activations: Option<Activations>,
    /// The size of the .tflite file that the last state exports to, if that was wanted.
    pub file_size: Option<u64>,
    /// Whether a step or the measuring failed, which the observer has then been told.
    pub has_failed: bool,
}

#[derive(Serialize)]
pub struct TotalsRecord {
    #[serde(flatten)]
    pub step: StepName,
    pub tensors: usize,
    pub quantized_layers: u64,
    pub layers: u64,
    pub quantized_weights: u64,
    pub weights: u64,
    pub bytes: u64,
}

impl Session {
    /// Goes from the input to the state `last`, or as near to it as the steps succeed.
    pub fn quantization(
        mut self,
        route: &Route,
        last: usize,
        float: Option<&FloatModel>,
        wants_file_size: bool,
    ) -> Result<Quantization> {
        let checkpoints = Checkpoints::new(self.engines.clone(), self.walk.limit);
        let mut surveyor = Surveyor::new(&self.walk, float)?;
        let (mut stepper, mut surveys) = (Stepper::new(route, 0..=last), Vec::<Arc<Survey>>::new());
        while let Some(Visit { state, mut outcome }) = stepper.visit_by(|route, state| {
            surveyor.prepare(&mut self.walk, route, state)?;
            Ok(self.walk.run(route, state))
        })? {
            if let Some(outcome) = &mut outcome {
                fold_range_warnings(&mut outcome.report.diagnostics);
                self.observer.step_ended(route, state, outcome)?;
            }
            if stepper.failed().is_some() {
                break;
            }
            let has_changed = outcome.is_some_and(|outcome| outcome.report.changed);
            let kept = surveys.last().filter(|_| !has_changed).cloned();
            let survey = kept.map_or_else(|| surveyor.survey(&mut self.walk, state), Ok)?;
            if route.source.samples.is_some() && survey.float_state() == Some(state) {
                // A copy through bytecode is slow, so it is made only where it is sure to be needed.
                let copy =
                    if route.calibrates(state) { self.walk.copy().ok() } else { self.walk.fork() };
                checkpoints.retain(|_| false);
                copy.into_iter().for_each(|copy| checkpoints.save(route, state, copy));
            }
            surveys.push(survey);
        }

        let state = surveys.len() - 1;
        let cancel_token = self.walk.cancel_token();
        if stepper.failed().is_none() {
            checkpoints.save(route, state, self.walk);
        }
        let reach = |state: usize| {
            checkpoints.reach(route, state, |walk| walk.set_cancel_token(&cancel_token))
        };
        let known: Vec<_> = surveys.iter().cloned().map(Some).collect();
        let mut models = Measurement { route, surveys: &known, float, reach: &reach }.models();
        let size = match &mut models {
            _ if !wants_file_size || stepper.failed().is_some() => None,
            Ok(Some(models)) => PendingFileSize::of(models.quantized_walk()),
            _ => checkpoints
                .inspect(route, state, |walk| Ok(PendingFileSize::of(walk)))
                .unwrap_or(None),
        };
        let (file_size, measured) =
            both(|| size?.export(), || models?.map(Models::measure).transpose());
        if let Err(error) = &measured {
            let message = format!("the layers were not measured: {error:#}");
            self.observer.diagnostics(route, 0, &Outcome::of_message(message));
        }
        Ok(Quantization {
            surveys,
            has_failed: measured.is_err() || stepper.failed().is_some(),
            activations: measured.ok().flatten(),
            file_size,
        })
    }
}

impl Quantization {
    /// The totals of each state.
    pub fn totals(&self, route: &Route) -> Vec<TotalsRecord> {
        let record = |(state, survey): (usize, &Arc<Survey>)| {
            let totals = survey.totals;
            let ([quantized_layers, layers], [quantized_weights, weights]) =
                (totals.layers, totals.weights);
            TotalsRecord {
                step: StepName::new(route, state),
                tensors: totals.tensors,
                quantized_layers,
                layers,
                quantized_weights,
                weights,
                bytes: totals.bytes,
            }
        };
        self.surveys.iter().enumerate().map(record).collect()
    }
}

/// TensorFlow warns of each range wider than 10, which sound models have in most layers.
fn fold_range_warnings(diagnostics: &mut Vec<Diagnostic>) {
    let is_range_warning = |diagnostic: &mut Diagnostic| {
        !diagnostic.is_error() && messages::is_range_too_wide(&diagnostic.message)
    };
    let count = diagnostics.extract_if(.., is_range_warning).count();
    if count > 0 {
        let message = format!(
            "the pass calls {} too wide; `passwalk run` lists them",
            plural(count, "range")
        );
        diagnostics.push(Diagnostic::new(Severity::Remark, message));
    }
}
