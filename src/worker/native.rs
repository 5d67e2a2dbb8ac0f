//! Takes a module in the LLVM dialect on to LLVM IR or machine code.

use anyhow::{Context, Result};
use melior::ir::operation::{OperationLike, OperationMutLike};
use melior::ir::r#type::FunctionType;
use melior::ir::{Attribute, BlockLike, Operation, OperationRef, ValueLike};
use passwalk::engine::protocol::{Code, Compile, Function};
use rustc_hash::FxHashMap;

use crate::census::{arguments_of, blocks_of, text_of};
use crate::edge::llvm;
use crate::edge::module::Module;
use crate::functions::{body, signature, string, top_level, top_level_mut};
use crate::session::Session;

/// The type that each function last had as a `func.func`. Lowering flattens it beyond recovery.
#[derive(Default)]
pub struct Signatures(FxHashMap<String, FunctionType<'static>>);

impl Signatures {
    pub fn remember(&mut self, module: &Module) {
        for op in top_level(&module.root).filter(|op| text_of(op.name()) == "func.func") {
            if let (Some(name), Some(signature)) = (string(op, "sym_name"), signature(op)) {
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

/// `None` after a diagnostic.
pub fn compile(module: &Module, job: &Compile) -> Result<Option<Vec<u8>>> {
    let opt_level = job.target.opt_level.unwrap_or(if job.code == Code::LlvmIr { 0 } else { 2 });
    llvm::Machine::new(&job.target, opt_level)?.compile(&mut with_support(module, job)?, job.code)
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
    for mut op in top_level_mut(&copy) {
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
