//! Readies IREE's sort, scan, scatter, top-k and FFT ops for `iree-linalg-ext-to-loops`.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::{Attribute, BlockLike, Region, Value, ValueLike};
use passwalk::numerics::TensorType;

use super::splice::{ops_named, replace, splice, splice_with, unknown_sizes, uses_of};
use crate::edge::editing::{self, Op};
use crate::edge::ops::{arguments_of, blocks_of, text_of};

const STABLE: &str = "passwalk.stable";

/// IREE's loops swap two neighbours unless the first is less, which also swaps equal ones.
/// This has them stay unless the second is less.
pub fn stabilize_sorts(context: &'static Context, module: Op) -> Result<()> {
    let mut sorts = ops_named(module, &["iree_linalg_ext.sort"]);
    // A second run would undo the first.
    sorts.retain(|sort| !sort.has_attribute(STABLE));
    for sort in sorts {
        editing::mutable(sort).set_attribute(STABLE, Attribute::unit(context));
        let block = blocks_of(sort).next().context("a sort has no comparator")?;
        let arguments = Vec::from_iter(arguments_of(block));
        let uses = Vec::from_iter(arguments.iter().map(|&argument| uses_of(argument)));
        for (at, uses) in uses.into_iter().enumerate() {
            for (user, operand) in uses {
                editing::set_operand(user, operand, arguments[at ^ 1]);
            }
        }
        let last =
            crate::ir::functions::ops_of(block).last().context("a sort has no comparator")?;
        let negate = "%true = arith.constant true\n%out = arith.xori %in, %true : i1";
        editing::set_operand(last, 0, splice(context, last, last.operand(0)?, negate, "i1")?);
    }
    ops_named(module, &["iree_linalg_ext.topk"])
        .into_iter()
        .try_for_each(|op| order_top_k(context, op))
}

/// IREE's top-k puts the later of two equal integers first, and skips a NaN, which XLA ranks highest.
fn order_top_k(context: &'static Context, op: Op) -> Result<()> {
    let block = blocks_of(op).next().context("a top-k has no comparator")?;
    let [compare, last] = Vec::from_iter(crate::ir::functions::ops_of(block))[..] else {
        return Ok(());
    };
    let text = compare.to_string();
    let arguments = Vec::from_iter(compare.operands());
    let Some(element) = arguments.first().map(ValueLike::r#type) else { return Ok(()) };
    let ops = if text.contains("arith.cmpi sge") {
        format!("%out = arith.cmpi sgt, %in, %in1 : {element}")
    } else if text.contains("arith.cmpf ogt") {
        format!(
            "%above = arith.cmpf ugt, %in, %in1 : {element}
             %is_number = arith.cmpf ord, %in1, %in1 : {element}
             %out = arith.andi %above, %is_number : i1"
        )
    } else {
        return Ok(());
    };
    replace(compare, splice_with(context, last, &arguments, &ops, "i1")?)
}

/// Each op then works on new buffers, which nothing can alias, so MLIR can bufferize the rest.
/// IREE's own bufferization does not copy the tensor that a scatter updates.
pub fn bufferize(context: &'static Context, module: Op) -> Result<()> {
    let mut ops = Vec::new();
    editing::walk(module, |op| {
        let has_tensors =
            op.results().any(|result| result.r#type().to_string().starts_with("tensor<"));
        if has_tensors && text_of(op.name()).starts_with("iree_linalg_ext.") {
            ops.push(op);
        }
    });
    for op in ops {
        // Its last operands are the first values of its results.
        let first_written = op.operand_count().saturating_sub(op.result_count());
        let buffer = |(at, operand)| to_buffer(context, op, operand, at >= first_written);
        let buffers = op.operands().enumerate().map(buffer).collect::<Result<Vec<_>>>()?;
        let regions = op.regions().map(|_| Region::new());
        let on_buffers = OperationBuilder::new(&text_of(op.name()), op.location())
            .add_operands(&buffers)
            .add_attributes(&Vec::from_iter(op.attributes()))
            .add_regions_vec(regions.collect())
            .build()?;
        let block = op.block().context("an op is in no block")?;
        editing::take_bodies(block.insert_operation_before(op, on_buffers), op);
        for (result, &buffer) in op.results().zip(&buffers[first_written..]) {
            let (memref, tensor) = (buffer.r#type(), result.r#type().to_string());
            let ops = format!(
                "%out = bufferization.to_tensor %in restrict writable : {memref} to {tensor}"
            );
            editing::replace_uses(result.into(), splice(context, op, buffer, &ops, &tensor)?);
        }
        editing::erase(op);
    }
    Ok(())
}

fn to_buffer<'a>(
    context: &'static Context,
    user: Op<'a>,
    value: Value<'static, 'a>,
    is_written: bool,
) -> Result<Value<'static, 'a>> {
    let tensor = value.r#type().to_string();
    let shape = TensorType::parse(&tensor).and_then(|tensor| tensor.shape);
    let Some(shape) = shape else { return Ok(value) };
    let memref = tensor.replacen("tensor", "memref", 1);
    // A slice of another tensor has strides, which only this layout can hold without a copy.
    let strided = format!(
        "{}, strided<[{}], offset: ?>>",
        &memref[..memref.len() - 1],
        vec!["?"; shape.len()].join(", ")
    );
    let read = format!("bufferization.to_buffer %in read_only : {tensor} to {strided}");
    if !is_written {
        return splice(context, user, value, &format!("%out = {read}"), &strided);
    }
    let (unknown, sizes) = unknown_sizes("%in", &tensor, &shape);
    let ops = format!(
        "{unknown}%old = {read}
         %out = memref.alloc({sizes}) : {memref}
         memref.copy %old, %out : {strided} to {memref}"
    );
    splice(context, user, value, &ops, &memref)
}
