//! Takes a module in the LLVM dialect on to LLVM IR or machine code.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result};
use melior::ir::attribute::{StringAttribute, TypeAttribute};
use melior::ir::operation::{OperationLike, OperationMutLike};
use melior::ir::r#type::FunctionType;
use melior::ir::{
    Attribute, BlockLike, BlockRef, Operation, OperationRef, RegionLike, Type, ValueLike,
};
use passwalk::engine::protocol::{Bytes, Code, Compile, Diagnostic, Function, Report, Severity};
use passwalk::text::plural;
use rustc_hash::FxHashMap;

use crate::census::{arguments_of, blocks_of, text_of};
use crate::edge::llvm;
use crate::edge::module::Module;
use crate::locations;
use crate::session::Session;

/// How many of the ops with one name a diagnostic points at.
const MOST_PLACES: usize = 20;

/// The type that each function last had as a `func.func`. Lowering flattens it beyond recovery.
#[derive(Default)]
pub struct Signatures(FxHashMap<String, FunctionType<'static>>);

impl Signatures {
    pub fn remember(&mut self, module: &Module) {
        for op in top_level(&module.root).filter(|op| text_of(op.name()) == "func.func") {
            if let (Some(name), Some(Ok(signature))) =
                (string(op, "sym_name"), signature(op).map(TryInto::try_into))
            {
                self.0.insert(name, signature);
            }
        }
    }
}

pub fn functions(session: &Session) -> Vec<Function> {
    let describe = |op: OperationRef<'static, '_>| {
        let name = string(op, "sym_name")?;
        let entry = blocks_of(op).next();
        let is_internal = op
            .inherent_attribute("linkage")
            .is_ok_and(|linkage| !linkage.to_string().contains("external"));
        let returned = blocks_of(op)
            .filter_map(|block| block.terminator())
            .find(|last| text_of(last.name()) == "llvm.return")
            .and_then(|last| last.operand(0).ok());
        let source_types = session.signatures.0.get(&name).map(|signature| {
            let inputs = (0..signature.input_count()).flat_map(|at| signature.input(at));
            let results = (0..signature.result_count()).flat_map(|at| signature.result(at));
            (
                inputs.map(|input| input.to_string()).collect(),
                results.map(|result| result.to_string()).collect(),
            )
        });
        Some(Function {
            is_public: !is_internal
                && string(op, "sym_visibility").is_none_or(|seen| seen == "public"),
            has_body: entry.is_some(),
            llvm_inputs: entry
                .into_iter()
                .flat_map(arguments_of)
                .map(|input| input.r#type().to_string())
                .collect(),
            llvm_result: returned.map(|value| value.r#type().to_string()),
            source_types,
            name,
        })
    };
    top_level(&session.module.root)
        .filter(|op| text_of(op.name()) == "llvm.func")
        .filter_map(describe)
        .collect()
}

pub fn compile(session: &mut Session, job: &Compile) -> Result<(Report, Bytes)> {
    let started = Instant::now();
    llvm::register_translations(session.module.context);
    let mut diagnostics = blockers(session);
    let mut product = None;
    if diagnostics.is_empty() {
        let mut module = with_support(&session.module, job)?;
        let opt_level =
            job.target.opt_level.unwrap_or(if job.code == Code::LlvmIr { 0 } else { 2 });
        product = llvm::Machine::new(&job.target, opt_level)?.compile(&mut module, job.code);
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

/// One error for each kind of op that LLVM cannot take. Translation would stop at the first.
fn blockers(session: &Session) -> Vec<Diagnostic> {
    let mut by_name: BTreeMap<String, Vec<_>> = BTreeMap::new();
    let mut records = session.census.ops.iter().enumerate();
    session.module.for_each_op(|op| {
        let Some((index, record)) = records.next() else { return };
        let name = text_of(record.name);
        // The builtin dialect translates only the module at the top, and drops those inside it.
        if index > 0 && (name.starts_with("builtin.") || !llvm::dialect_translates(op)) {
            by_name.entry(name).or_default().push(record);
        }
    });
    let explain = |(name, ops): (String, Vec<&crate::census::Record>)| {
        let at = |index: usize, severity, message: String| Diagnostic {
            frames: locations::frames(ops[index].location).collect(),
            op: Some(name.clone()),
            op_ids: [Some(ops[index].id); 2],
            ..Diagnostic::new(severity, message)
        };
        let message = format!(
            "'{name}' blocks the export: LLVM cannot take it ({})",
            plural(ops.len(), "op")
        );
        let notes = (1..ops.len().min(MOST_PLACES))
            .map(|index| at(index, Severity::Note, "also here".into()));
        Diagnostic { notes: notes.collect(), ..at(0, Severity::Error, message) }
    };
    by_name.into_iter().map(explain).collect()
}

/// A copy of the module with the job's functions added and its hidden ones made internal.
fn with_support(module: &Module, job: &Compile) -> Result<Operation<'static>> {
    let support = Module::parse(module.context, "export", job.support.as_bytes(), true)
        .context("passwalk wrote a C interface that MLIR rejects")?;
    let additions: FxHashMap<String, OperationRef> = top_level(&support.root)
        .filter(|&op| blocks_of(op).next().is_some())
        .filter_map(|op| Some((string(op, "sym_name")?, op)))
        .collect();
    let internal = Attribute::parse(module.context, "#llvm.linkage<internal>")
        .context("the LLVM dialect is missing")?;

    let copy = Operation::clone(&module.root);
    let body = body(&copy).context("the op at the top has no body")?;
    let mut next = body.first_operation_mut();
    while let Some(mut op) = next {
        next = op.next_in_block_mut();
        match string(op, "sym_name") {
            Some(name) if additions.contains_key(&name) => op.remove_from_parent(),
            Some(name) if job.hidden.binary_search(&name).is_ok() => {
                op.set_attribute("linkage", internal)
            }
            _ => {}
        }
    }
    for op in top_level(&support.root).filter(|&op| blocks_of(op).next().is_some()) {
        body.append_operation(Operation::clone(&op));
    }
    Ok(copy)
}

fn body<'a>(root: &'a Operation<'static>) -> Option<BlockRef<'static, 'a>> {
    root.first_region()?.first_block()
}

fn top_level<'a>(root: &'a Operation<'static>) -> impl Iterator<Item = OperationRef<'static, 'a>> {
    std::iter::successors(body(root).and_then(|body| body.first_operation()), |op| {
        op.next_in_block()
    })
}

fn string<'a>(op: impl OperationLike<'static, 'a>, name: &str) -> Option<String> {
    let attribute = StringAttribute::try_from(op.attribute(name).ok()?).ok()?;
    Some(String::from_utf8_lossy(crate::edge::module::string_bytes(attribute)).into_owned())
}

fn signature(op: OperationRef<'static, '_>) -> Option<Type<'static>> {
    Some(TypeAttribute::try_from(op.attribute("function_type").ok()?).ok()?.value())
}
