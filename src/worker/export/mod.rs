//! Takes a module out of MLIR, unless some ops keep it in.

pub mod blockers;
pub mod native;

use std::time::Instant;

use anyhow::{Result, ensure};
use melior::ir::Operation;
use passwalk::engine::messages::first_xla_error;
use passwalk::engine::protocol::{Blocker, Bytes, Code, Compile, Diagnostic, Report, Severity};
use passwalk::text::plural;

use crate::edge::editing::mutable;
use crate::edge::tensorflow;
use crate::ir::{entry, functions};
use crate::passes::splice::ops_named;
use crate::session::Session;
use crate::tflite;

/// How many of the ops with one name a diagnostic points at.
const MOST_PLACES: usize = 20;

pub fn compile(session: &mut Session, job: &Compile) -> Result<(Report, Bytes)> {
    let started = Instant::now();
    session.census.inventory(&session.module).ensure_values()?;
    let blockers = blockers::list(session, job.code, MOST_PLACES);
    let mut diagnostics: Vec<Diagnostic> =
        blockers.iter().map(|blocker| explain(blocker, job.code)).collect();
    let mut product = None;
    if diagnostics.is_empty() {
        product = write(session, job)?;
        diagnostics = session.diagnostics.take([&session.census; 2]);
    }
    if product.is_none() && job.code.is_for_xla() {
        diagnostics.iter_mut().for_each(|said| said.message = first_xla_error(&said.message));
        diagnostics.extend(unknown_sizes(session));
    }
    let report = Report {
        succeeded: product.is_some(),
        op_count: Some(session.census.ops.len()),
        time: started.elapsed(),
        diagnostics,
        ..Report::default()
    };
    Ok((report, Bytes::from(product.unwrap_or_default())))
}

/// Works on a copy, since exporters change what they are given.
fn write(session: &Session, job: &Compile) -> Result<Option<Vec<u8>>> {
    let format = match job.code {
        Code::LlvmIr | Code::Assembly | Code::Object => {
            return native::compile(&session.module, job);
        }
        Code::Tflite => "tflite",
        Code::Stablehlo if keeps_shardy(session, job) => "stablehlo-with-sdy",
        Code::Stablehlo => "stablehlo",
        Code::Hlo => "hlo",
        Code::HloText => "hlo-text",
        Code::GraphDef => "graphdef",
    };
    let version = job.target.stablehlo_version.as_deref().unwrap_or_default();
    let is_version = version.split('.').filter(|part| part.parse::<u32>().is_ok()).count() == 3;
    ensure!(
        version.is_empty() || is_version,
        "'{version}' is not a StableHLO version, such as 1.8.0"
    );
    ensure!(
        !job.target.is_for_running
            || ops_named(session.module.top(), &["sdy.manual_computation"]).is_empty(),
        "an sdy.manual_computation needs every device of its mesh, and passwalk runs a module on one"
    );
    let mut copy = Operation::clone(&session.module.root);
    if job.target.is_for_running {
        for function in functions::top_level(&copy) {
            // Signatures are made from the names in these.
            mutable(function).remove_attribute("arg_attrs");
            mutable(function).remove_attribute("res_attrs");
        }
    }
    if job.code == Code::Tflite {
        return tflite::export(session.module.context, copy, job.target.is_for_running);
    }
    let bytes = tensorflow::serialize(&mut copy, format, version)?;
    // XLA wraps the module in a message that has it as its first field.
    let unwrap = |bytes: Vec<u8>| Ok(<Vec<u8> as prost::Message>::decode(&bytes[..])?);
    bytes.map(|bytes| if job.code == Code::Hlo { unwrap(bytes) } else { Ok(bytes) }).transpose()
}

/// Whether the artifact holds Shardy's own ops and attributes, as JAX's does. Otherwise XLA writes
/// them as strings, which a reader that is older than Shardy's bytecode can take.
fn keeps_shardy(session: &Session, job: &Compile) -> bool {
    let has_shardy = session.module.has_op(|name| name.starts_with("sdy."));
    has_shardy && job.target.stablehlo_version.is_none() && !job.target.is_for_running
}

/// The most common reason why ops do not reach XLA.
fn unknown_sizes(session: &Session) -> Option<Diagnostic> {
    let inputs = entry::describe_entry(&session.module).ok()?.inputs;
    let unknown = inputs.iter().find_map(|input| {
        Some((&input.name, input.tensor.as_ref().filter(|tensor| tensor.sizes().is_none())?))
    });
    let (name, tensor) = unknown?;
    let message = format!(
        "the input {name} is {tensor}, and XLA compiles only for known sizes; \
         --input-shape gives a model's input its shape"
    );
    Some(Diagnostic::new(Severity::Error, message))
}

/// Makes one error for each kind of op. Exporters stop at the first, or report each of hundreds at length.
fn explain(blocker: &Blocker, code: Code) -> Diagnostic {
    let mut places = blocker.ops.iter().map(|op| Diagnostic {
        frames: op.frames.clone(),
        op: Some(blocker.name.clone()),
        op_ids: [Some(op.id); 2],
        ..Diagnostic::new(Severity::Note, format!("also {}", op.types))
    });
    let message = format!(
        "'{}' blocks the export: {} cannot take it ({}): {}",
        blocker.name,
        code.taker(),
        plural(blocker.count, "op"),
        blocker.ops[0].signature()
    );
    let first = places.next().unwrap_or_else(|| Diagnostic::new(Severity::Error, ""));
    Diagnostic { severity: Severity::Error, message, notes: places.collect(), ..first }
}
