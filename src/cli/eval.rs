//! `passwalk eval`

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::session::{Session, chosen_state};
use super::{Passed, args, report};
use crate::engine::protocol::{EntryPoint, Evaluate, Model, Request, Runtime, Target, Tensor};
use crate::eval::{self, npy};
use crate::export::{self, ExportStep, Format};
use crate::files::{self, Staged};
use crate::input::Form;
use crate::timeline::Outcome;

pub fn eval(args: &args::Eval) -> Result<Passed> {
    let inputs: Vec<Tensor> =
        args.inputs_given.iter().map(|path| npy::read(path)).collect::<Result<_>>()?;
    let mut session = Session::open(&args.input, &args.passes)?;
    let case = session.only_case()?;
    let project = &mut session.project;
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
    let mut entry = entry?;
    eval::check_inputs(&entry, &inputs, &args.inputs_given)?;

    let format = eval::format_for(&session.walk.inventory()?);
    let target = Target { is_positional: true, ..Target::default() };
    let Some(product) =
        session.export(&route, state, ExportStep { format, target }, !args.no_lower)?
    else {
        return Ok(false);
    };
    entry = session.walk.ask(&Request::EntryPoint).unwrap_or(entry);
    let runtime = match format {
        Format::Tflite => Runtime::Tflite,
        Format::Stablehlo => Runtime::Xla,
        _ => Runtime::Native(
            export::c_symbol(&mut session.walk.worker, &entry.name)?
                .context("C cannot call the entry function")?,
        ),
    };
    let job = Evaluate {
        runtime,
        program: product.bytes.into(),
        inputs,
        results: eval::result_kinds(&entry)?,
    };
    let results: Vec<Tensor> = match session.walk.ask(&Request::Evaluate(job)) {
        Ok(results) => results,
        Err(error) => {
            report::diagnostics(&route, 0, &Outcome::of_error("the program", &error));
            return Ok(false);
        }
    };
    write_results(args, &results, session.project.files())?;
    Ok(true)
}

/// Several results with one name go to `y.0.npy`, `y.1.npy` and so on.
fn write_results(args: &args::Eval, results: &[Tensor], mut inputs: Vec<PathBuf>) -> Result<()> {
    inputs.extend(args.inputs_given.iter().cloned());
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
