//! Puts ops that are written as text into a module.

use anyhow::{Context as _, Result};
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, Value, ValueLike};

use crate::census::{arguments_of, blocks_of};
use crate::edge::added_passes::{move_before, set_location};
use crate::edge::editing::{self, Op};
use crate::edge::module::Module;
use crate::functions::{ops_of, top_level};

/// Adds ops that make `%out` from `%in` before an op, with that op's location, and returns `%out`.
pub fn splice<'a>(
    context: &'static Context,
    before: Op<'a>,
    input: Value<'static, 'a>,
    ops: &str,
    output_type: &str,
) -> Result<Value<'static, 'a>> {
    let text = format!(
        "func.func @f(%in: {}) -> {output_type} {{\n{ops}\nreturn %out : {output_type}\n}}",
        input.r#type()
    );
    let failure = "passwalk wrote ops that MLIR rejects";
    let parsed = Module::parse(context, "passwalk", text.as_bytes(), true).context(failure)?;
    let parsed: &Module = Box::leak(Box::new(parsed));
    let block = top_level(&parsed.root).flat_map(blocks_of).next().context(failure)?;
    arguments_of(block).for_each(|argument| editing::replace_uses(argument, input));
    let mut ops: Vec<Op> = ops_of(block).collect();
    ops.pop();
    let output = block.terminator().context(failure)?.operand(0)?;
    for op in ops {
        editing::walk(op, |inner| {
            set_location(inner, before.location());
            for argument in blocks_of(inner).flat_map(arguments_of) {
                editing::relocate_argument(argument, before.location());
            }
        });
        move_before(op, before);
    }
    editing::erase(parsed.top());
    Ok(output)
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
        if names.contains(&&*crate::census::text_of(op.name())) {
            found.push(op);
        }
    });
    found
}
