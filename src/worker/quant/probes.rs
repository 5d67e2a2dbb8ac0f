//! Records the range of a value inside a loop or a branch of a TFLite model.
//!
//! Such a value cannot be returned, so its ends are kept in variables, which any subgraph can reach.

use anyhow::{Context, Result};
use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, BlockRef, Value, ValueLike};
use passwalk::engine::protocol::WireId;

use crate::edge::editing::{Op, definer, move_before, owner_block, replace_uses};
use crate::edge::module::Module;
use crate::edge::ops::blocks_of;
use crate::ir::functions::ops_of;

const VARIABLE: &str = "tensor<!tf_type.resource<tensor<f32>>>";

/// For each end of a range: how to reduce a tensor to it, how to join two, and where it starts.
const ENDS: [(&str, &str, f32); 2] =
    [("reduce_min", "minimum", f32::MAX), ("reduce_max", "maximum", f32::MIN)];

/// The lowest and the highest finite element that the value has had, at the end of `entry`.
pub fn track<'a>(
    module: &'a Module,
    value: Value<'static, 'a>,
    wire: WireId,
    entry: BlockRef<'static, 'a>,
) -> Result<Vec<Value<'static, 'a>>> {
    let next = definer(value)
        .map_or_else(|| owner_block(value).first_operation(), |op| op.next_in_block());
    let next = next.context("a value is the last thing in its block")?;
    let end = |(reduce, join, start): (&str, &str, f32)| {
        let handle = format!(
            r#"%variable = "tfl.var_handle"() {{container = "", shared_name = "passwalk_{join}_{wire}"}} : () -> {VARIABLE}"#
        );
        let start = format!("%start = arith.constant dense<{:#X}> : tensor<f32>", start.to_bits());
        let read =
            format!(r#"%old = "tfl.read_variable"(%variable) : ({VARIABLE}) -> tensor<f32>"#);
        let assign = |new: &str| {
            format!(r#""tfl.assign_variable"(%variable, {new}) : ({VARIABLE}, tensor<f32>) -> ()"#)
        };
        let update = format!(
            r#"%all = arith.constant dense<-1> : tensor<1xi32>
            %axis = arith.constant dense<0> : tensor<1xi32>
            %infinity = arith.constant dense<0x7F800000> : tensor<f32>
            %flat = "tfl.reshape"(%value, %all) : ({}, tensor<1xi32>) -> tensor<?xf32>
            %size = "tfl.abs"(%flat) : (tensor<?xf32>) -> tensor<?xf32>
            %finite = "tfl.less"(%size, %infinity) : (tensor<?xf32>, tensor<f32>) -> tensor<?xi1>
            %kept = "tfl.select_v2"(%finite, %flat, %start) : (tensor<?xi1>, tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
            %end = "tfl.{reduce}"(%kept, %axis) {{keep_dims = false}} : (tensor<?xf32>, tensor<1xi32>) -> tensor<f32>
            %new = "tfl.{join}"(%old, %end) : (tensor<f32>, tensor<f32>) -> tensor<f32>"#,
            value.r#type()
        );
        splice(module, &[&handle, &start, &read, &update, &assign("%new")], value, next)?;
        splice(module, &[&handle, &start, &assign("%start")], value, entry.first_operation()?)?;
        let last = splice(module, &[&handle, &read], value, entry.terminator()?)?;
        Some(last.result(0).ok()?.into())
    };
    ENDS.into_iter()
        .map(end)
        .collect::<Option<_>>()
        .context("a value in a loop or a branch cannot be recorded")
}

/// Puts ops, which may use `%value`, before another. Returns the last.
fn splice<'a>(
    module: &'a Module,
    lines: &[&str],
    value: Value<'static, 'a>,
    before: Op<'a>,
) -> Option<Op<'a>> {
    let text =
        format!("func.func @probe(%value: {}) {{\n{}\nreturn }}", value.r#type(), lines.join("\n"));
    let parsed: &Module =
        Box::leak(Box::new(Module::parse(module.context, "", text.as_bytes(), false)?));
    let block = blocks_of(parsed.top()).next()?;
    replace_uses(block.argument(0).ok()?.into(), value);
    let mut ops: Vec<Op> = ops_of(block).collect();
    ops.pop();
    ops.iter().for_each(|&op| move_before(op, before));
    ops.pop()
}
