//! Takes a module out of MLIR, or lists the ops that keep it in.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use melior::ir::operation::{OperationLike, OperationMutLike};
use melior::ir::{Operation, OperationRef, ValueLike};
use passwalk::engine::protocol::{Bytes, Code, Compile, Diagnostic, Report, Severity};
use passwalk::text::plural;

use crate::census::text_of;
use crate::edge::{llvm, tensorflow};
use crate::session::Session;
use crate::{functions, locations, native};

/// How many of the ops with one name a diagnostic points at.
const MOST_PLACES: usize = 20;
/// The TensorFlow ops that the TFLite exporter writes as ops of its own.
const TFLITE_TF_OPS: [&str; 5] = ["tf.Const", "tf.If", "tf.While", "tf.Case", "tf.NoOp"];

pub fn compile(session: &mut Session, job: &Compile) -> Result<(Report, Bytes)> {
    let started = Instant::now();
    let in_dialects = |dialects: &'static [&str]| {
        move |_: OperationRef, name: &str| {
            name.split_once('.').is_some_and(|parts| dialects.contains(&parts.0))
        }
    };
    let mut diagnostics = match job.code {
        Code::LlvmIr | Code::Assembly | Code::Object => {
            let translates = llvm::translations(session.module.context)?;
            // The builtin dialect translates only the module at the top, and drops those inside it.
            blockers(session, "LLVM", |op, name| translates(op) && !name.starts_with("builtin."))
        }
        Code::Tflite => blockers(session, "TFLite", |op, name| {
            in_dialects(&["tfl", "func", "vhlo", "stablehlo", "quantfork", "tf_saved_model"])(
                op, name,
            ) || name == "arith.constant"
                || TFLITE_TF_OPS.contains(&name)
        }),
        Code::Stablehlo | Code::Hlo | Code::HloText => {
            blockers(session, "XLA", in_dialects(&["stablehlo", "chlo", "func", "sdy", "shape"]))
        }
        Code::GraphDef => {
            blockers(session, "a GraphDef", in_dialects(&["tf", "tf_executor", "func"]))
        }
    };
    let mut product = None;
    if diagnostics.is_empty() {
        product = write(session, job)?;
        diagnostics = session.diagnostics.take([&session.census; 2]);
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
    let mut copy = Operation::clone(&session.module.root);
    if job.target.is_positional {
        for mut function in functions::top_level_mut(&copy) {
            // Signatures are made from the names in these.
            let _ = ["arg_attrs", "res_attrs"].map(|names| function.remove_attribute(names));
        }
    }
    let bytes = tensorflow::serialize(&mut copy, format, version)?;
    // XLA wraps the module in a message that has it as its first field.
    let unwrap = |bytes: Vec<u8>| Ok(<Vec<u8> as prost::Message>::decode(&bytes[..])?);
    bytes.map(|bytes| if job.code == Code::Hlo { unwrap(bytes) } else { Ok(bytes) }).transpose()
}

/// One error for each kind of op that the target cannot take. Exporters stop at the first, or
/// report each of hundreds at length.
fn blockers(
    session: &Session,
    target: &str,
    takes: impl Fn(OperationRef, &str) -> bool,
) -> Vec<Diagnostic> {
    let mut by_name: BTreeMap<String, (usize, Vec<Diagnostic>)> = BTreeMap::new();
    let mut records = session.census.ops.iter().enumerate();
    session.module.for_each_op(|op| {
        let Some((index, record)) = records.next() else { return };
        let name = text_of(record.name);
        if index == 0 || takes(op, &name) {
            return;
        }
        let (count, places) = by_name.entry(name.clone()).or_default();
        *count += 1;
        if places.len() < MOST_PLACES {
            let operands: Vec<String> =
                op.operands().map(|value| value.r#type().to_string()).collect();
            let results: Vec<String> =
                op.results().map(|value| value.r#type().to_string()).collect();
            let types = format!("({}) -> ({})", operands.join(", "), results.join(", "));
            let frames = locations::frames(record.location).collect();
            places.push(Diagnostic {
                frames,
                op: Some(name),
                op_ids: [Some(record.id); 2],
                ..Diagnostic::new(Severity::Note, types)
            });
        }
    });
    let explain = |(name, (count, mut notes)): (String, (usize, Vec<Diagnostic>))| {
        let first = notes.remove(0);
        notes.iter_mut().for_each(|note| note.message.insert_str(0, "also "));
        let message = format!(
            "'{name}' blocks the export: {target} cannot take it ({}): {}",
            plural(count, "op"),
            first.message
        );
        Diagnostic { severity: Severity::Error, message, notes, ..first }
    };
    by_name.into_iter().map(explain).collect()
}
