//! `passwalk eval`

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::session::{Session, chosen_state};
use super::{Passed, args, report};
use crate::engine::protocol::{EntryPoint, Model, Request, Tensor};
use crate::eval::{self, SampleChoice, Samples, npy};
use crate::files::{self, Staged};
use crate::input::Form;
use crate::timeline::{Outcome, program};

pub fn eval(args: &args::Eval) -> Result<Passed> {
    let inputs: Vec<Tensor> =
        args.passes.samples.iter().map(|path| npy::read(path)).collect::<Result<_>>()?;
    let mut session = Session::open(&args.input, &args.passes)?;
    let case = session.only_case()?;
    let project = &mut session.project;
    if !args.calibration.is_empty() {
        let choice = SampleChoice { paths: args.calibration.clone(), random: None };
        project.samples = Samples::open(&choice)?.map(Into::into);
    }
    // A TFLite model's ops have their shapes already; its interpreter resizes them.
    if matches!(project.input.form, Form::Model(model) if model != Model::Tflite)
        && project.import.shapes.is_empty()
    {
        project.import.shapes = inputs
            .iter()
            .map(|input| (None, input.shape.iter().copied().map(Some).collect()))
            .collect();
    }

    let (route, loaded) = session.load(case)?;
    let state = chosen_state(&route, args.step)?;
    report::diagnostics(&route, 0, &loaded);
    if !loaded.succeeded() {
        return Ok(false);
    }
    // Once it is in the LLVM dialect, a function no longer says what it takes.
    let mut entry = session.walk.ask::<EntryPoint>(&Request::EntryPoint);
    for next in 1..=state {
        if session.advance(&route, next..next + 1, |_, _| Ok(()))?.is_some() {
            return Ok(false);
        }
        entry = session.walk.ask(&Request::EntryPoint).or(entry);
    }
    let entry = entry?;
    ensure!(
        args.passes.random.is_none() || entry.inputs.is_empty() || !inputs.is_empty(),
        "here --random gives samples only to calibrate on: give the inputs to run with --input X.npy"
    );
    eval::check_inputs(&entry, &inputs, &args.passes.samples)?;

    let export = program::export_for(&mut session.walk)?;
    let format = export.format;
    let Some(product) = session.export(&route, state, export, !args.no_lower)? else {
        return Ok(false);
    };
    let assembled = program::assemble(&mut session.walk, format, product, &entry)?;
    let results =
        program::Runner::start(&session.walk, &[assembled.into()])?.ask(&Request::Call(inputs));
    let results: Vec<Tensor> = match results {
        Ok(results) => results,
        Err(error) => {
            report::diagnostics(&route, 0, &Outcome::of_message(format!("{error:#}")));
            return Ok(false);
        }
    };
    files::finish_writing(|| write_results(args, &results, session.project.files()))?;
    Ok(true)
}

/// Several results with one name go to `y.0.npy`, `y.1.npy` and so on.
fn write_results(args: &args::Eval, results: &[Tensor], mut inputs: Vec<PathBuf>) -> Result<()> {
    inputs.extend(args.passes.samples.iter().cloned());
    let path = |at: usize| {
        if results.len() == 1 {
            args.output.clone()
        } else {
            args.output.with_extension(format!("{at}.npy"))
        }
    };
    let stage = |(at, result)| {
        files::ensure_distinct(&path(at), &inputs)
            .and_then(|()| Staged::new(&path(at), &npy::bytes(result)))
    };
    let staged: Vec<Staged> = results.iter().enumerate().map(stage).collect::<Result<_>>()?;
    for (at, (file, result)) in staged.into_iter().zip(results).enumerate() {
        file.commit()?;
        report::progress(&format!("wrote {}: {}", path(at).display(), result.tensor_type()));
    }
    Ok(())
}
