//! Puts ops that are written as text into a module.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, Type, Value, ValueLike};

use crate::edge::editing::{self, Op, move_before, mutable, set_type};
use crate::edge::module::Module;
use crate::edge::ops::{arguments_of, blocks_of};
use crate::ir::functions::{ops_of, top_level};

/// Adds ops that make `%out` from `%in` before an op, with that op's location, and returns `%out`.
pub fn splice<'a>(
    context: &'static Context,
    before: Op<'a>,
    input: Value<'static, 'a>,
    ops: &str,
    output_type: &str,
) -> Result<Value<'static, 'a>> {
    splice_with(context, before, &[input], ops, output_type)
}

/// The same for several inputs, which the ops know as `%in`, `%in1` and so on.
pub fn splice_with<'a>(
    context: &'static Context,
    before: Op<'a>,
    inputs: &[Value<'static, 'a>],
    ops: &str,
    output_type: &str,
) -> Result<Value<'static, 'a>> {
    let parameters = inputs.iter().enumerate().map(|(at, input)| match at {
        0 => format!("%in: {}", input.r#type()),
        _ => format!("%in{at}: {}", input.r#type()),
    });
    let text = format!(
        "func.func @f({}) -> {output_type} {{\n{ops}\nreturn %out : {output_type}\n}}",
        Vec::from_iter(parameters).join(", ")
    );
    let failure = "passwalk wrote ops that MLIR rejects";
    let parsed = Module::parse(context, "passwalk", text.as_bytes(), true).context(failure)?;
    let parsed: &Module = Box::leak(Box::new(parsed));
    let block = top_level(&parsed.root).flat_map(blocks_of).next().context(failure)?;
    arguments_of(block)
        .zip(inputs)
        .for_each(|(argument, input)| editing::replace_uses(argument, *input));
    let mut ops: Vec<Op> = ops_of(block).collect();
    ops.pop();
    let output = block.terminator().context(failure)?.operand(0)?;
    for op in ops {
        editing::walk(op, |inner| {
            mutable(inner).set_location(before.location());
            for argument in blocks_of(inner).flat_map(arguments_of) {
                editing::relocate_argument(argument, before.location());
            }
        });
        move_before(op, before);
    }
    editing::erase(parsed.top());
    Ok(output)
}

/// Ops that find a tensor's unknown sizes, and the list of their results.
pub fn unknown_sizes(tensor: &str, tensor_type: &str, shape: &[Option<u64>]) -> (String, String) {
    let (mut ops, mut sizes) = (String::new(), Vec::new());
    for axis in (0..shape.len()).filter(|&axis| shape[axis].is_none()) {
        ops += &format!(
            "%axis{axis} = arith.constant {axis} : index
             %size{axis} = tensor.dim {tensor}, %axis{axis} : {tensor_type}\n"
        );
        sizes.push(format!("%size{axis}"));
    }
    (ops, sizes.join(", "))
}

/// Each op that uses a value, with the position of the operand.
pub fn uses_of<'a>(value: Value<'static, 'a>) -> Vec<(Op<'a>, usize)> {
    let uses = |user: Op<'a>| {
        let is_use = move |&at: &usize| user.operand(at).is_ok_and(|operand| operand == value);
        (0..user.operand_count()).filter(is_use).map(move |at| (user, at))
    };
    editing::users(value).into_iter().flat_map(uses).collect()
}

/// Gives a result a new type, and its users what the ops make of it in the old one.
pub fn retype_result(
    context: &'static Context,
    op: Op,
    at: usize,
    new_type: &str,
    ops: &str,
) -> Result<()> {
    let result: Value = op.result(at)?.into();
    let (uses, old_type) = (uses_of(result), result.r#type().to_string());
    set_type(
        result,
        Type::parse(context, new_type).context("passwalk wrote a type that MLIR rejects")?,
    );
    let next = op.next_in_block().context("a block does not end with a terminator")?;
    let restored = splice(context, next, result, ops, &old_type)?;
    uses.into_iter().for_each(|(user, operand)| editing::set_operand(user, operand, restored));
    Ok(())
}

/// Replaces an op that has one result.
pub fn replace(op: Op, value: Value) -> Result<()> {
    editing::replace_uses(op.result(0)?.into(), value);
    editing::erase(op);
    Ok(())
}

/// The ops that have one of these names, in order.
pub fn ops_named<'a>(root: Op<'a>, names: &[&str]) -> Vec<Op<'a>> {
    let mut found = Vec::new();
    editing::walk(root, |op| {
        if names.contains(&&*crate::edge::ops::text_of(op.name())) {
            found.push(op);
        }
    });
    found
}
