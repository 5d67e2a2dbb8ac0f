//! Makes `index` as wide as a target's pointers, where those are narrower than MLIR's 64 bits.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::attribute::IntegerAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, TypeLike, ValueLike};
use passwalk::engine::protocol::CAST;

use super::splice::{ops_named, replace, splice};
use crate::edge::editing::{self, Op};
use crate::edge::ops::text_of;

const DATA_LAYOUT: &str = "dlti.dl_spec";

/// A width that the module states itself is kept.
pub fn set_width<const BITS: u32>(context: &'static Context, module: Op) -> Result<()> {
    let old = module.attribute(DATA_LAYOUT).map(|spec| spec.to_string()).unwrap_or_default();
    if old.contains("<index =") || old.contains(" index =") {
        return Ok(());
    }
    let others = old.strip_prefix("#dlti.dl_spec<").filter(|&entries| entries != ">");
    let others = others.map_or(">".into(), |entries| format!(", {entries}"));
    let spec = Attribute::parse(context, &format!("#dlti.dl_spec<index = {BITS} : i32{others}"));
    let spec = spec.context("the module's data layout cannot take a width for index")?;
    editing::mutable(module).set_attribute(DATA_LAYOUT, spec);

    // Front ends write "to the end" as the largest i64, which would be cut to -1.
    for op in ops_named(module, &["arith.constant"]) {
        let value = IntegerAttribute::try_from(op.attribute("value")?).ok();
        let index = op.result(0)?.r#type();
        let Some(value) = value.filter(|_| index.is_index()).map(|value| value.value()) else {
            continue;
        };
        if !(-1 << (BITS - 1)..1 << BITS).contains(&value) {
            let nearest = value.clamp(-1 << (BITS - 1), (1 << (BITS - 1)) - 1);
            editing::mutable(op)
                .set_attribute("value", IntegerAttribute::new(index, nearest).into());
        }
    }
    Ok(())
}

/// `convert-vector-to-llvm` takes `index` to be 64 bits wide whatever the data layout says. This
/// converts the indexes and descriptors that pass between its ops and the others.
pub fn resize_casts(context: &'static Context, module: Op) -> Result<()> {
    for op in ops_named(module, &[CAST]) {
        let is_single = |cast: &Op| {
            text_of(cast.name()) == CAST && (cast.operand_count(), cast.result_count()) == (1, 1)
        };
        let middle = Some(op).filter(is_single).and_then(|op| op.operand(0).ok());
        let Some(first) = middle.and_then(editing::definer).filter(is_single) else { continue };
        let source = first.operand(0)?;
        let [from, middle, to] =
            [source, op.operand(0)?, op.result(0)?.into()].map(|value| value.r#type().to_string());
        if let Some(ops) = conversion(&from, &middle, &to) {
            replace(op, splice(context, op, source, &ops, &to)?)?;
        }
    }
    Ok(())
}

/// `None` where the two sides would read memory differently, so that the cast blocks the export.
fn conversion(from: &str, middle: &str, to: &str) -> Option<String> {
    let width =
        |text: &str| [64, 32, 16].into_iter().find(|bits| text.contains(&format!("i{bits}")));
    let (old, new) = (width(from)?, width(to)?);
    let (old_type, new_type) = (format!("i{old}"), format!("i{new}"));
    if old == new || from.replace(&old_type, &new_type) != to {
        return None;
    }
    let resize = if old < new { "llvm.sext" } else { "llvm.trunc" };
    if middle == "index" || (from.starts_with("vector<") && middle.ends_with("xindex>")) {
        return Some(format!("%out = {resize} %in : {from} to {to}"));
    }
    if !middle.starts_with("memref<") || middle.contains('*') || middle.contains("index") {
        return None;
    }
    let rank = from
        .split_once("array<")
        .map_or(Some(0), |sizes| sizes.1.split(' ').next()?.parse().ok())?;
    let arrays = (0..rank).flat_map(|axis: usize| [format!("3, {axis}"), format!("4, {axis}")]);
    let fields: Vec<String> = ["0", "1", "2"].map(String::from).into_iter().chain(arrays).collect();
    let mut ops = format!("%partial0 = llvm.mlir.poison : {to}\n");
    for (at, field) in fields.iter().enumerate() {
        ops += &format!("%old{at} = llvm.extractvalue %in[{field}] : {from}\n");
        let is_pointer = at < 2;
        if !is_pointer {
            ops += &format!("%new{at} = {resize} %old{at} : {old_type} to {new_type}\n");
        }
        let value = if is_pointer { "old" } else { "new" };
        let next = if at + 1 == fields.len() { "out".into() } else { format!("partial{}", at + 1) };
        ops += &format!("%{next} = llvm.insertvalue %{value}{at}, %partial{at}[{field}] : {to}\n");
    }
    Some(ops)
}
