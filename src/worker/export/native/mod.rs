//! Takes a module in the LLVM dialect on to LLVM IR or machine code.

mod convention;

use anyhow::{Context, Result};
use melior::ir::operation::OperationLike;
use melior::ir::r#type::FunctionType;
use melior::ir::{Attribute, BlockLike, Operation, OperationRef};
use passwalk::engine::protocol::{Code, Compile, Function};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::edge::module::Module;
use crate::edge::ops::{blocks_of, text_of};
use crate::edge::{editing, llvm};
use crate::ir::functions::{body, signature, string, top_level};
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
        let (llvm_inputs, llvm_result) =
            split_signature(&op.attribute("function_type").ok()?.to_string())?;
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
            has_wrapper: op.has_attribute("llvm.emit_c_interface"),
            llvm_inputs,
            llvm_result,
            source_types,
            name,
        })
    };
    top_level(&session.module.root)
        .filter(|op| text_of(op.name()) == "llvm.func")
        .filter_map(describe)
        .collect()
}

/// The inputs and the result of a type such as `!llvm.func<ptr (i64, struct<(i8, i8)>)>`.
fn split_signature(text: &str) -> Option<(Vec<String>, Option<String>)> {
    let mut depth = 0;
    let parts = text.strip_prefix("!llvm.func<")?.strip_suffix(")>")?.split(|character| {
        depth += i32::from(character == '<') - i32::from(character == '>');
        depth == 0 && "(,".contains(character)
    });
    // Inside a type of the dialect, its other types are written without their prefix.
    let with_prefix = |part: &str| {
        let is_dialects = ["ptr", "struct", "array"].iter().any(|kind| part.starts_with(kind));
        format!("{}{part}", if is_dialects { "!llvm." } else { "" })
    };
    let mut types =
        parts.map(str::trim).filter(|part| !["", "..."].contains(part)).map(with_prefix);
    let result = types.next().filter(|result| result != "void");
    Some((types.collect(), result))
}

/// Returns `None` after a diagnostic.
pub fn compile(module: &Module, job: &Compile) -> Result<Option<Vec<u8>>> {
    let opt_level = job.target.opt_level.unwrap_or(if job.code == Code::LlvmIr { 0 } else { 2 });
    let machine = llvm::Machine::new(&job.target, opt_level)?;
    let mut copy = Operation::clone(&module.root);
    job.support.iter().try_for_each(|support| add_support(module.context, &copy, support))?;

    let internal = Attribute::parse(module.context, "#llvm.linkage<internal>")
        .context("the LLVM dialect is missing")?;
    let extensions: FxHashMap<&str, _> =
        job.extensions.iter().map(|extension| (&*extension.function, extension)).collect();
    for function in top_level(&copy) {
        let Some(name) = string(function, "sym_name") else { continue };
        if job.hidden.binary_search(&name).is_ok() {
            editing::mutable(function).set_attribute("linkage", internal);
        }
        if let Some(extension) = extensions.get(&*name) {
            convention::extend(module.context, function, extension, machine.triple())?;
        }
    }
    convention::fit_allocators(module.context, editing::reference(&copy), machine.pointer_bits()?)?;
    machine.compile(&mut copy, job.code, &job.runtime)
}

/// Merges support code into a module. Its definitions replace functions of the same names, and
/// its declarations are added where the module lacks them.
fn add_support(
    context: &'static melior::Context,
    module: &Operation<'static>,
    text: &str,
) -> Result<()> {
    let support = Module::parse(context, "export", text.as_bytes(), true)
        .context("passwalk wrote a C interface that MLIR rejects")?;
    let definitions = top_level(&support.root).filter(|&op| blocks_of(op).next().is_some());
    let defined: FxHashSet<String> = definitions.filter_map(|op| string(op, "sym_name")).collect();
    let mut kept = FxHashSet::default();
    for op in Vec::from_iter(top_level(module)) {
        match string(op, "sym_name") {
            Some(name) if defined.contains(&name) => editing::erase(op),
            name => kept.extend(name),
        }
    }
    let body = body(module).context("the op at the top has no body")?;
    for op in top_level(&support.root) {
        if string(op, "sym_name").is_some_and(|name| !kept.contains(&name)) {
            body.append_operation(Operation::clone(&op));
        }
    }
    Ok(())
}
