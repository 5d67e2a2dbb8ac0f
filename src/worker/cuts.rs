//! Makes a module smaller in ways that need to know its types. Only a copy of the worker does this.

use melior::ir::attribute::TypeAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, BlockRef, Type, Value, ValueLike};
use passwalk::engine::protocol::{Cut, CutJob, PrintFlags};

use crate::edge::editing::{
    Op, erase, erase_argument, erase_block, move_before, mutable, replace_uses, users, walk,
};
use crate::edge::ops::{address_of, arguments_of, blocks_of, text_of};
use crate::ir::functions::ops_of;
use crate::session::Session;

/// An op, and which of its operands, arguments or attributes.
type Place<'a> = (Op<'a>, usize);

pub fn count(session: &Session, cut: Cut) -> usize {
    places(session, cut).len()
}

/// The module's text after the cut, if it is still valid.
pub fn apply(session: &Session, job: &CutJob) -> Option<Vec<u8>> {
    // Backwards, so that users go before what they use, and an op's contents before the op.
    for &(op, index) in places(session, job.cut).get(job.places.clone())?.iter().rev() {
        match job.cut {
            Cut::Ops => remove(op),
            Cut::Bypass => bypass(op),
            Cut::Regions => unwrap(op),
            Cut::Blocks => join_blocks(op),
            Cut::Results => drop_operands(op, |at, _| at == index),
            Cut::Arguments => blocks_of(op).take(1).for_each(|entry| erase_argument(entry, index)),
            Cut::Attributes => {
                let name = op.attributes().nth(index).map(|attribute| text_of(attribute.0));
                name.into_iter().for_each(|name| mutable(op).remove_attribute(&name));
            }
        }
    }
    all_ops(session).into_iter().filter(|&op| is_function(op)).for_each(|op| retype(session, op));
    let flags = PrintFlags {
        locations: job.keeps_locations,
        generic: job.is_generic,
        ..PrintFlags::default()
    };
    session.module.root.verify().then(|| session.module.print(flags, true, None))
}

fn all_ops(session: &Session) -> Vec<Op<'_>> {
    let mut ops = Vec::new();
    walk(session.module.top(), |op| ops.push(op));
    ops
}

fn places(session: &Session, cut: Cut) -> Vec<Place<'_>> {
    let indices = |op: Op| -> Vec<usize> {
        let is_inner = op.parent_operation().is_some() && !is_terminator(op);
        let once = |applies: bool| Vec::from_iter(applies.then_some(0));
        match cut {
            Cut::Ops => once(is_inner),
            Cut::Bypass => once(is_inner && op.result_count() > 0 && stand_ins(op).is_some()),
            Cut::Regions => {
                once(is_inner && op.region_count() > 0 && function_around(op).is_some())
            }
            Cut::Blocks => once(is_function(op) && blocks_of(op).nth(1).is_some()),
            Cut::Results if is_return(op) => (0..op.operand_count()).collect(),
            Cut::Arguments if is_function(op) => {
                let arguments = blocks_of(op).take(1).flat_map(arguments_of).enumerate();
                arguments.filter(|&(_, value)| users(value).is_empty()).map(|(at, _)| at).collect()
            }
            Cut::Attributes => {
                let is_needed = |name: &str| matches!(name, "sym_name" | "function_type" | "value");
                let names = op.attributes().map(|attribute| text_of(attribute.0)).enumerate();
                names.filter(|(_, name)| !is_needed(name)).map(|(at, _)| at).collect()
            }
            Cut::Results | Cut::Arguments => Vec::new(),
        }
    };
    all_ops(session)
        .into_iter()
        .flat_map(|op| indices(op).into_iter().map(move |at| (op, at)))
        .collect()
}

fn is_function(op: Op) -> bool {
    op.has_attribute("function_type") && blocks_of(op).next().is_some()
}

fn is_terminator(op: Op) -> bool {
    op.block()
        .and_then(|block| block.terminator())
        .is_some_and(|last| address_of(last) == address_of(op))
}

fn is_return(op: Op) -> bool {
    text_of(op.name()).ends_with(".return") && op.parent_operation().is_some_and(is_function)
}

fn function_around(op: Op) -> Option<Op> {
    std::iter::successors(op.parent_operation(), |op| op.parent_operation())
        .find(|&op| is_function(op))
}

/// Returns whether the value is now unused.
fn cut_loose(value: Value<'static, '_>, function: Option<Op>) -> bool {
    for user in users(value).into_iter().filter(|&user| is_return(user)) {
        drop_operands(user, |_, operand| operand == value);
    }
    if let Some(entry) =
        function.filter(|_| !users(value).is_empty()).and_then(|op| blocks_of(op).next())
    {
        replace_uses(value, entry.add_argument(value.r#type(), value.location()));
    }
    users(value).is_empty()
}

fn drop_operands<'a>(op: Op<'a>, goes: impl Fn(usize, Value<'static, 'a>) -> bool) {
    let kept = op.operands().enumerate().filter(|&(at, operand)| !goes(at, operand));
    mutable(op).set_operands(&kept.map(|(_, operand)| operand).collect::<Vec<_>>());
}

fn remove(op: Op) {
    if op.results().all(|result| cut_loose(result.into(), function_around(op))) {
        erase(op);
    }
}

fn stand_ins(op: Op<'_>) -> Option<Vec<Value<'static, '_>>> {
    op.results()
        .map(|result| op.operands().find(|operand| operand.r#type() == result.r#type()))
        .collect()
}

fn bypass(op: Op) {
    for (result, operand) in op.results().zip(stand_ins(op).unwrap_or_default()) {
        replace_uses(result.into(), operand);
    }
    remove(op);
}

/// Moves all but a block's terminator to just before `anchor`.
fn spill(block: BlockRef<'static, '_>, anchor: Op) {
    for argument in arguments_of(block) {
        cut_loose(argument, function_around(anchor));
    }
    let ops: Vec<Op> = ops_of(block).filter(|&op| !is_terminator(op)).collect();
    ops.into_iter().for_each(|op| move_before(op, anchor));
}

fn unwrap(op: Op) {
    blocks_of(op).for_each(|block| spill(block, op));
    remove(op);
}

fn join_blocks(function: Op) {
    let blocks: Vec<BlockRef> = blocks_of(function).collect();
    let ends: Vec<Op> = blocks.iter().filter_map(|block| block.terminator()).collect();
    let Some(&last) =
        ends.iter().rfind(|&&end| is_return(end)).filter(|_| ends.len() == blocks.len())
    else {
        return;
    };
    blocks[1..].iter().for_each(|&block| spill(block, ends[0]));
    if address_of(last) != address_of(ends[0]) {
        move_before(last, ends[0]);
    }
    ends.into_iter().filter(|&end| address_of(end) != address_of(last)).for_each(erase);
    blocks[1..].iter().copied().for_each(erase_block);
}

/// Gives a function the type that its arguments and its return now have.
fn retype(session: &Session, function: Op) {
    let list = |values: &mut dyn Iterator<Item = Value>| {
        values.map(|value| value.r#type().to_string()).collect::<Vec<_>>().join(", ")
    };
    let Some(end) =
        blocks_of(function).filter_map(|block| block.terminator()).find(|&end| is_return(end))
    else {
        return;
    };
    let inputs = list(&mut blocks_of(function).take(1).flat_map(arguments_of));
    let text = match (text_of(function.name()).as_str(), list(&mut end.operands())) {
        ("llvm.func", result) if result.is_empty() => format!("!llvm.func<void ({inputs})>"),
        ("llvm.func", result) => format!("!llvm.func<{result} ({inputs})>"),
        (_, results) => format!("({inputs}) -> ({results})"),
    };
    let Some(new) = Type::parse(session.module.context, &text).map(TypeAttribute::new) else {
        return;
    };
    if function.attribute("function_type").is_ok_and(|old| old != new.into()) {
        let mut function = mutable(function);
        function.set_attribute("function_type", new.into());
        ["arg_attrs", "res_attrs"].into_iter().for_each(|name| function.remove_attribute(name));
    }
}
