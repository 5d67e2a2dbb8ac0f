//! MLIR's number parser, as the judge of what the outline finds in generic form.

use std::sync::LazyLock;

use melior::Context;
use melior::ir::operation::{OperationLike, OperationRef};
use melior::ir::{BlockLike, Module, RegionLike, ValueLike};
use passwalk::ir::{ItemId, ItemKind, Outline, Slot};
use regex::{Captures, Regex};
use rustc_hash::FxHashMap;

/// Ops are numbered in the order of the text.
#[derive(Debug, PartialEq)]
struct Op<Operand = Source> {
    name: String,
    parent: Option<Parent>,
    operands: Vec<Operand>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Parent {
    op: usize,
    region: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Result { op: usize, at: usize },
    Argument { of_op: usize, at: usize },
}

pub fn disagreement(generic: Vec<u8>) -> Option<String> {
    let outline = &Outline::parse(generic);
    let context = Context::new_with_threading(false);
    context.set_allow_unregistered_dialects(true);
    // Under these names no op is verified, and `module` is an op like any other.
    static NAMES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)^(\s*(?:%\S+(?:, %\S+)* = )?")(\S+"\()"#).unwrap());
    let text = NAMES.replace_all(std::str::from_utf8(&outline.text).unwrap(), "${1}any_$2");
    // The parser takes a memory space, or the elements of a vector, only from a dialect that it knows.
    static SPACES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:(, )#\w+\.[\w.]+|(x)!llvm\.ptr)(?:<[^<>]*>)?>").unwrap());
    let Some(module) = Module::parse(
        &context,
        &SPACES.replace_all(
            &text,
            |found: &Captures| if found.get(1).is_some() { ", 1>" } else { "xi8>" },
        ),
    ) else {
        return Some("the parser refuses the generic form".into());
    };
    let mut found = Found::default();
    std::iter::successors(module.body().first_operation(), |op| op.next_in_block())
        .for_each(|op| found.visit(op, None));
    let parsed = found.ops.into_iter().map(|Op { name, parent, operands }| Op {
        name: name["any_".len()..].into(),
        parent,
        operands: operands.iter().map(|value| found.values[value]).collect(),
    });
    let (parsed, outlined) = (Vec::from_iter(parsed), outlined(outline));
    let at =
        (0..parsed.len().max(outlined.len())).find(|&at| parsed.get(at) != outlined.get(at))?;
    Some(format!("the parser has {:?}, the outline {:?}", parsed.get(at), outlined.get(at)))
}

type Address = usize;

#[derive(Default)]
struct Found {
    ops: Vec<Op<Address>>,
    values: FxHashMap<Address, Source>,
}

impl Found {
    fn visit(&mut self, op: OperationRef, parent: Option<Parent>) {
        let number = self.ops.len();
        let name = op.name().as_string_ref().as_str().unwrap().to_owned();
        self.ops.push(Op { name, parent, operands: op.operands().map(address).collect() });
        let results = op.results().enumerate();
        self.values
            .extend(results.map(|(at, value)| (address(value), Source::Result { op: number, at })));
        for (index, region) in op.regions().enumerate() {
            for block in std::iter::successors(region.first_block(), |block| block.next_in_region())
            {
                for at in 0..block.argument_count() {
                    let argument = address(block.argument(at).unwrap());
                    self.values.insert(argument, Source::Argument { of_op: number, at });
                }
                std::iter::successors(block.first_operation(), |op| op.next_in_block()).for_each(
                    |inner| self.visit(inner, Some(Parent { op: number, region: index })),
                );
            }
        }
    }
}

fn address<'c>(value: impl ValueLike<'c>) -> Address {
    value.to_raw().ptr.addr()
}

fn outlined(outline: &Outline) -> Vec<Op> {
    let ops: Vec<ItemId> =
        outline.ids().filter(|&id| outline.item(id).kind == ItemKind::Op).collect();
    let number = |id: ItemId| ops.binary_search(&id).ok();
    let around =
        |id: ItemId| outline.ancestry(id).find_map(|outer| number(outer).filter(|_| outer != id));
    let describe = |&id: &ItemId| {
        let in_parent =
            outline.ancestry(id).take_while(|&outer| outer == id || number(outer).is_none());
        let region = outline.item(in_parent.last().unwrap()).region as usize;
        let operands = outline.uses_of(id).filter_map(|target| match target.slot {
            Slot::Result(at) => Some(Source::Result { op: number(target.item)?, at: at as usize }),
            Slot::Argument(at) => {
                Some(Source::Argument { of_op: around(target.item)?, at: at as usize })
            }
            Slot::Whole => None,
        });
        Op {
            name: String::from_utf8_lossy(outline.name(id)).into(),
            parent: around(id).map(|op| Parent { op, region }),
            operands: operands.collect(),
        }
    };
    ops.iter().map(describe).collect()
}
