//! Makes a module's calls and returns agree with C, where MLIR's lowering ignores the target.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, ValueLike};
use passwalk::engine::protocol::Extension;

use crate::edge::editing::{self, Op};
use crate::passes::splice::{ops_named, splice};

/// Marks how small integers fill their registers. Other attributes of theirs are kept.
pub fn extend(
    context: &'static Context,
    function: Op,
    extension: &Extension,
    triple: &str,
) -> Result<()> {
    // These keep even an unsigned 32-bit value sign-extended.
    let extends_words_by_sign =
        ["riscv64", "mips64", "loongarch64"].iter().any(|arch| triple.starts_with(arch));
    let signature = function.attribute("function_type")?.to_string();
    let (inputs, result) = super::split_signature(&signature).unwrap_or_default();
    for (list, signs, types) in [
        ("arg_attrs", &extension.inputs, &inputs[..]),
        ("res_attrs", &extension.results, result.as_slice()),
    ] {
        if signs.len() != types.len() || signs.iter().all(Option::is_none) {
            continue;
        }
        let old = function.attribute(list).ok();
        let old = old.and_then(|old| melior::ir::attribute::ArrayAttribute::try_from(old).ok());
        let dictionary = |(at, is_signed): (usize, &Option<bool>)| {
            let old = old.and_then(|old| old.element(at).ok());
            let old = old.map_or("{}".into(), |old| old.to_string());
            let is_marked = old.contains("llvm.signext") || old.contains("llvm.zeroext");
            let Some(is_signed) = is_signed.filter(|_| !is_marked) else { return old };
            let is_signed = is_signed || (extends_words_by_sign && types[at] == "i32");
            let mark = if is_signed { "llvm.signext" } else { "llvm.zeroext" };
            format!("{{{mark}{}{}", if old == "{}" { "" } else { ", " }, &old[1..])
        };
        let text = Vec::from_iter(signs.iter().enumerate().map(dictionary)).join(", ");
        let marked = Attribute::parse(context, &format!("[{text}]"));
        editing::mutable(function).set_attribute(list, marked.context("an attribute was lost")?);
    }
    Ok(())
}

/// C's allocators take a `size_t`, whatever width the pipeline gave to `index`.
pub fn fit_allocators(context: &'static Context, module: Op, pointer_bits: u32) -> Result<()> {
    let size = format!("i{pointer_bits}");
    for (name, inputs) in [("malloc", size.clone()), ("aligned_alloc", format!("{size}, {size}"))] {
        let declaration = ops_named(module, &["llvm.func"]).into_iter().find(|&function| {
            crate::ir::functions::string(function, "sym_name").is_some_and(|found| found == name)
                && crate::edge::ops::blocks_of(function).next().is_none()
        });
        let Some(declaration) = declaration else { continue };
        let signature = Attribute::parse(context, &format!("!llvm.func<ptr ({inputs})>"));
        editing::mutable(declaration)
            .set_attribute("function_type", signature.context("the LLVM dialect is missing")?);
        for call in ops_named(module, &["llvm.call"]) {
            if !call.attribute("callee").is_ok_and(|callee| callee.to_string()[1..] == *name) {
                continue;
            }
            for at in 0..call.operand_count() {
                let given = call.operand(at)?;
                let from = given.r#type().to_string();
                let bits: u32 = from[1..].parse().context("a size is not an integer")?;
                if bits != pointer_bits {
                    let resize = if bits < pointer_bits { "zext" } else { "trunc" };
                    let op = format!("%out = llvm.{resize} %in : {from} to {size}");
                    editing::set_operand(call, at, splice(context, call, given, &op, &size)?);
                }
            }
        }
    }
    Ok(())
}
