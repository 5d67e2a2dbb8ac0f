//! Runs one state's module on the user's arrays.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::{Session, chosen_state};
use crate::engine::TENSORFLOW;
use crate::engine::protocol::{EntryPoint, Program, Sample, request};
use crate::eval::{self, SampleChoice, Samples};
use crate::numerics::Tensor;
use crate::timeline::stepper::Stepper;
use crate::timeline::{Outcome, Route, Walk, kernels, program};

pub struct EvalRequest {
    /// The step to run, by default the last.
    pub step: Option<usize>,
    /// The data to calibrate on. With none, that is the data that is run.
    pub calibration: Vec<PathBuf>,
    /// Whether the project's samples are random. Those are only calibrated on.
    pub has_random_samples: bool,
    pub fixes_batch: bool,
    /// Whether to add the lowering that is still missing.
    pub lowers: bool,
}

pub struct Evaluation {
    pub entry: EntryPoint,
    /// There is one for each result of the entry function.
    pub outputs: Vec<Tensor>,
    /// The files that were read, which the results must not replace.
    pub read_files: Vec<PathBuf>,
    route: Route,
    program: Arc<Program>,
    inputs: Sample,
}

impl Session {
    /// `None` if the input, a step or the program fails, which the observer has then been told.
    pub fn evaluate(&mut self, request: &EvalRequest) -> Result<Option<Evaluation>> {
        let case = self.only_case()?;
        let project = &mut self.project;
        let data = project.samples.clone().filter(|_| !request.has_random_samples);
        let mut read_files = project.files();
        if !request.calibration.is_empty() {
            let choice = SampleChoice { paths: request.calibration.clone(), random: None };
            project.samples = Samples::open(&choice)?.map(Into::into);
            read_files.extend(project.files());
        }
        // The data gives the batch size.
        project.import.fixes_batch = request.fixes_batch;

        let (source, loaded) = self.load_input(case)?;
        let mut entry = self.walk.entry_point();
        if let (Ok(entry), Some(data)) = (&entry, &data)
            && self.walk.worker.engine == &TENSORFLOW
            && !self.reaches_tflite(request.step)
        {
            program::keep_only_entry(&mut self.walk)?;
            // Passes may yet change what the function takes, so data that does not fit is judged later.
            if let Ok(arrays) = data.one_call(entry) {
                let shapes = Vec::from_iter(arrays.into_iter().map(|(_, tensor)| tensor.shape));
                program::specialize(&mut self.walk, &shapes)?;
            }
        }
        let route = self.route(source, &loaded)?;
        let state = chosen_state(&route, request.step)?;
        self.observer.diagnostics(&route, 0, &loaded);
        if !loaded.succeeded() {
            return Ok(None);
        }
        let mut stepper = Stepper::new(&route, 1..=state);
        let mut last_text = self.text_with_function();
        while self.visit(&mut stepper)?.is_some() {
            if stepper.failed().is_some() {
                return Ok(None);
            }
            // Once it is in the LLVM dialect, a function no longer says what it takes.
            let described = self.walk.entry_point();
            last_text = self.text_with_function().or(last_text).filter(|_| described.is_err());
            entry = described.or(entry);
        }
        if let Some(mut text) = last_text {
            entry = program::live_copy(&mut text).and_then(|mut copy| copy.entry_point());
        } else if self.walk.text().is_some() {
            entry = entry.or_else(|_| program::live_copy(&mut self.walk)?.entry_point());
        }
        let entry = entry?;
        let inputs = self.inputs(&entry, data.as_deref(), request.has_random_samples)?;

        let original =
            (!self.has_changed).then(|| program::of_original(&mut self.walk, &route.source));
        let compiled = match original.transpose()?.flatten() {
            Some(original) => original,
            None => {
                program::keep_only_entry(&mut self.walk)?;
                let export = program::export_for(&mut self.walk)?;
                let format = export.format;
                let Some(product) = self.compile(&route, state, export, request.lowers)? else {
                    return Ok(None);
                };
                program::assemble(
                    &mut self.walk,
                    format,
                    product.bytes,
                    &entry,
                    route.source.kernels,
                )?
            }
        };
        let compiled = Arc::new(compiled);
        let mut runner = program::Runner::start(&self.walk, std::slice::from_ref(&compiled))?;
        let outputs: Vec<Tensor> = match runner.ask(request::Call(inputs.clone())) {
            Ok(outputs) => outputs,
            Err(error) => {
                self.observer.diagnostics(&route, 0, &Outcome::of_message(format!("{error:#}")));
                return Ok(None);
            }
        };
        ensure!(
            outputs.len() == entry.results.len(),
            "the program gave another number of results than @{} has",
            entry.name
        );
        Ok(Some(Evaluation { entry, outputs, read_files, route, program: compiled, inputs }))
    }

    /// Warns the observer if LiteRT's other kernels give other results.
    pub fn check_kernels(&mut self, evaluation: Evaluation) {
        let Evaluation { entry, outputs, route, program, inputs, .. } = evaluation;
        if let Some(warning) =
            kernels::disagreement(&mut self.walk, &program, inputs, &outputs, &entry.results)
        {
            self.observer.diagnostics(&route, 0, &Outcome::of_warning(warning));
        }
    }

    /// A copy of the state if it is only text, and has a function that an engine could describe.
    fn text_with_function(&mut self) -> Option<Walk> {
        self.walk.text()?;
        self.walk.inventory().ok()?.ops.contains_key("func.func").then(|| self.walk.fork())?
    }

    fn inputs(
        &self,
        entry: &EntryPoint,
        data: Option<&Samples>,
        is_random: bool,
    ) -> Result<Sample> {
        let Some(data) = data else {
            let advice = if is_random {
                "Here --random gives samples only to calibrate on"
            } else {
                "It was given none"
            };
            ensure!(
                entry.inputs.is_empty(),
                "{}. {advice}: give the inputs to run with --input",
                eval::takes(entry)
            );
            return Ok(Vec::new());
        };
        let arrays = data.one_call(entry)?;
        if entry.is_order_arbitrary && arrays.len() > 1 {
            for (input, (place, _)) in entry.inputs.iter().zip(&arrays) {
                self.observer.progress(&format!("{} is {place}", input.name));
            }
        }
        Ok(arrays.into_iter().map(|(_, tensor)| tensor).collect())
    }
}
