//! `passwalk eval`

use anyhow::{Result, ensure};

use super::session::{Session, chosen_state};
use super::{Passed, args, report};
use crate::engine::TENSORFLOW;
use crate::engine::protocol::{EntryPoint, Sample, request};
use crate::eval::{self, SampleChoice, Samples, results};
use crate::files;
use crate::numerics::Tensor;
use crate::timeline::{Outcome, kernels, program};

pub fn eval(args: &args::Eval) -> Result<Passed> {
    let mut session = Session::open(&args.input, &args.passes)?;
    let case = session.only_case()?;
    let project = &mut session.project;
    let data = project.samples.clone().filter(|_| args.passes.random.is_none());
    let mut read_files = project.files();
    if !args.calibration.is_empty() {
        let choice = SampleChoice { paths: args.calibration.clone(), random: None };
        project.samples = Samples::open(&choice)?.map(Into::into);
        read_files.extend(project.files());
    }
    // The data gives the batch size.
    project.import.fixes_batch = args.passes.fixed_batch;

    let (source, loaded) = session.load_input(case)?;
    let mut entry = session.walk.entry_point();
    if let (Ok(entry), Some(data)) = (&entry, &data)
        && session.walk.worker.engine == &TENSORFLOW
        && !session.reaches_tflite(args.step)
    {
        program::keep_only_entry(&mut session.walk)?;
        // Passes may yet change what the function takes, so data that does not fit is judged later.
        if let Ok(arrays) = data.one_call(entry) {
            let shapes = Vec::from_iter(arrays.into_iter().map(|(_, tensor)| tensor.shape));
            program::specialize(&mut session.walk, &shapes)?;
        }
    }
    let route = session.route(source, &loaded)?;
    let state = chosen_state(&route, args.step)?;
    report::diagnostics(&route, 0, &loaded);
    if !loaded.succeeded() {
        return Ok(false);
    }
    let mut has_changed = false;
    for next in 1..=state {
        let note = |_, outcome: Outcome| {
            has_changed |= outcome.report.changed;
            Ok(())
        };
        if session.advance(&route, next..next + 1, note)?.is_some() {
            return Ok(false);
        }
        // Once it is in the LLVM dialect, a function no longer says what it takes.
        entry = session.walk.entry_point().or(entry);
    }
    let entry = entry?;
    let inputs = inputs(&entry, data.as_deref(), args.passes.random.is_some())?;

    let original = (!has_changed).then(|| program::of_original(&mut session.walk, &route.source));
    let compiled = match original.transpose()?.flatten() {
        Some(original) => original,
        None => {
            program::keep_only_entry(&mut session.walk)?;
            let export = program::export_for(&mut session.walk)?;
            let format = export.format;
            let Some(product) = session.export(&route, state, export, !args.no_lower)? else {
                return Ok(false);
            };
            program::assemble(
                &mut session.walk,
                format,
                product.bytes,
                &entry,
                route.source.kernels,
            )?
        }
    };
    let compiled = std::sync::Arc::new(compiled);
    let mut runner = program::Runner::start(&session.walk, std::slice::from_ref(&compiled))?;
    let outputs: Vec<Tensor> = match runner.ask(request::Call(inputs.clone())) {
        Ok(outputs) => outputs,
        Err(error) => {
            report::diagnostics(&route, 0, &Outcome::of_message(format!("{error:#}")));
            return Ok(false);
        }
    };
    ensure!(
        outputs.len() == entry.results.len(),
        "the program gave another number of results than @{} has",
        entry.name
    );
    let paths = files::finish_writing(|| {
        results::write(&args.output, &entry.results, &outputs, &read_files)
    })?;
    for ((path, result), output) in paths.iter().zip(&entry.results).zip(&outputs) {
        report::progress(&format!(
            "wrote {}: {} is {}",
            path.display(),
            result.name,
            output.tensor_type()
        ));
    }
    if let Some(warning) =
        kernels::disagreement(&mut session.walk, &compiled, inputs, &outputs, &entry.results)
    {
        report::diagnostics(&route, 0, &Outcome::of_warning(warning));
    }
    Ok(true)
}

fn inputs(entry: &EntryPoint, data: Option<&Samples>, is_random: bool) -> Result<Sample> {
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
            report::progress(&format!("{} is {place}", input.name));
        }
    }
    Ok(arrays.into_iter().map(|(_, tensor)| tensor).collect())
}
