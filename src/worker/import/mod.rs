//! Turns a model file into MLIR, and says what was chosen for the user.

mod graph;
mod protos;
mod saved_model;
mod shapes;

use std::time::Instant;

use anyhow::{Context as _, Result, bail, ensure};
use melior::Context;
use melior::ir::operation::OperationLike;
use passwalk::engine::protocol::{
    ALL_SIGNATURES, Bytes, Diagnostic, Import, ImportChoice, Model, Report, Severity,
};
use passwalk::numerics::Shape;
use passwalk::text::nearest_hint;

use crate::edge::compiler::Compiler;
use crate::edge::module::Module;
use crate::edge::tensorflow::{self, Importer};
use crate::ir::entry;
use crate::session::census::Census;
use crate::session::diagnostics::Collector;

/// What was taken for the user, each a sentence.
type Notes = Vec<String>;

/// An error is the user's wrong choice. A file that cannot be read gives a report that says so.
pub fn import(compiler: &Compiler, job: &Import) -> Result<(Report, Bytes)> {
    let started = Instant::now();
    let context = Box::leak(Box::new(Context::new_with_registry(&compiler.dialects, false)));
    context.load_all_available_dialects();
    // TensorFlow imports each signature on a thread, and MLIR takes locks only if it expects threads.
    context.enable_multi_threading(job.model == Model::SavedModel);
    let (collector, mut notes) = (Collector::attach(context), Notes::new());
    check_choice(job.model, &job.choice)?;
    let file = [&job.bytes[..], job.name.as_bytes()];
    let mut module = match job.model {
        Model::Graph | Model::GraphText => graph::import(context, job, &collector, &mut notes)?,
        Model::SavedModel => saved_model::import(context, job, &collector, &mut notes)?,
        Model::Tflite => crate::tflite::import(context, file)?,
        Model::Portable => tensorflow::import(context, &Importer::Portable(file))?,
    };
    if let Some(module) = &mut module {
        if let (Model::Tflite, Some(wanted)) = (job.model, &job.choice.signature)
            && wanted != ALL_SIGNATURES
        {
            choose_signature(module, wanted)?;
        }
        shapes::apply(module, &job.choice, &mut notes)?;
    }
    let module = module.filter(|module| module.root.verify());

    let mut diagnostics = collector.take([&Census::default(); 2]);
    if module.is_none() {
        diagnostics = vec![unreadable(job, diagnostics)];
    }
    diagnostics.extend(
        notes
            .into_iter()
            .filter(|_| module.is_some())
            .map(|note| Diagnostic::new(Severity::Remark, note)),
    );
    let bytecode = module.as_ref().map(Module::bytecode).transpose()?;
    let report = Report {
        succeeded: bytecode.is_some(),
        time: started.elapsed(),
        diagnostics,
        ..Report::default()
    };
    Ok((report, bytecode.unwrap_or_default().into()))
}

/// Gives the inputs of a loaded module the shapes of the data that it is about to run on.
pub fn specialize(module: &mut Module, shapes: Vec<Shape>) -> Result<()> {
    let shapes = shapes.into_iter().map(|shape| (None, shape)).collect();
    shapes::apply(module, &ImportChoice { shapes, ..ImportChoice::default() }, &mut Notes::new())
}

/// A .tflite is imported with all its signatures, unless the user names one.
fn choose_signature(module: &Module, wanted: &str) -> Result<()> {
    let keys =
        |function| entry::signature_names(function).into_iter().map(move |key| (key, function));
    let all: Vec<_> = entry::public_functions(module).flat_map(keys).collect();
    ensure!(!all.is_empty(), "the model has no signatures");
    match all.iter().find(|(key, _)| key == wanted) {
        Some(&(_, function)) => entry::keep_only(module, function),
        None => {
            no_such("signature", wanted, &Vec::from_iter(all.iter().map(|(key, _)| key.as_str())))?
        }
    }
    Ok(())
}

/// A portable artifact as text, for one that is inside an attribute.
pub fn portable_text(compiler: &Compiler, bytes: &[u8]) -> Result<Vec<u8>> {
    let context = Box::leak(Box::new(Context::new_with_registry(&compiler.dialects, false)));
    let module = tensorflow::import(context, &Importer::Portable([bytes, b"module"]))?;
    let flags = passwalk::engine::protocol::PrintFlags {
        elide_elements_above: Some(100),
        ..Default::default()
    };
    Ok(module.context("it is not a module that this engine can read")?.print(flags, false, None))
}

fn check_choice(model: Model, choice: &ImportChoice) -> Result<()> {
    ensure!(
        choice.signature.is_none() || matches!(model, Model::SavedModel | Model::Tflite),
        "--signature applies only to a SavedModel or a .tflite"
    );
    ensure!(
        !choice.names_nodes() || matches!(model, Model::Graph | Model::GraphText),
        "--inputs and --outputs apply only to a GraphDef"
    );
    Ok(())
}

/// Makes one error, with TensorFlow's own words as its notes.
fn unreadable(job: &Import, mut causes: Vec<Diagnostic>) -> Diagnostic {
    let what = match job.model {
        Model::Graph | Model::GraphText => "a GraphDef",
        Model::SavedModel => "a SavedModel",
        Model::Tflite => "a TFLite model",
        Model::Portable => "a StableHLO artifact",
    };
    let advice = match job.model {
        Model::GraphText => "",
        _ => "; it may be cut short or corrupt, so copy or export it again",
    };
    causes.truncate(3);
    causes.iter_mut().for_each(|cause| cause.severity = Severity::Note);
    Diagnostic {
        notes: causes,
        ..Diagnostic::new(
            Severity::Error,
            format!("{} cannot be imported as {what}{advice}", job.name),
        )
    }
}

/// Refuses a name that does not exist, with those that do.
fn no_such<T>(what: &str, wanted: &str, names: &[&str]) -> Result<T> {
    const MOST_LISTED: usize = 60;
    let more = names
        .len()
        .checked_sub(MOST_LISTED + 1)
        .map(|more| format!(", and {} more", more + 1))
        .unwrap_or_default();
    let listed = names[..names.len().min(MOST_LISTED)].join(", ");
    bail!(
        "there is no {what} '{wanted}'{} There are: {listed}{more}",
        nearest_hint(wanted, names.iter().copied())
    )
}
