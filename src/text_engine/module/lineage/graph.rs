//! The ops of a text as numbers, so that two texts are quick to compare.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use bstr::ByteSlice;
use rustc_hash::FxBuildHasher;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::ir::{ItemId, ItemKind, Slot};
use crate::text_engine::module::TextModule;

/// Stands for a location that says nothing.
pub const NOWHERE: u64 = 0;

/// An op is known by its position in the text's order.
pub struct Graph {
    pub ops: Vec<Op>,
    operands: Vec<Value>,
}

/// Each number is a hash.
pub struct Op {
    pub name: u64,
    /// The start of the name without its dialect, which a lowering often keeps.
    pub stem: u64,
    /// Its name, attributes and types.
    pub shape: u64,
    /// Its shape and those of all the ops that flow into it.
    pub computation: u64,
    pub location: u64,
    /// The symbols of the functions and modules around it.
    pub scope: u64,
    /// The symbol that it defines, in its scope.
    pub symbol: Option<u64>,
    pub holder: Option<usize>,
    operands: Range<u32>,
}

/// A block's argument counts as one of the op that holds the block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value {
    pub op: usize,
    pub slot: Slot,
}

impl Graph {
    pub fn new(module: &TextModule) -> Self {
        Self::with_shapes(module, |item, _| module.outline.item(item).shape)
    }

    /// For comparing custom syntax with generic form, where only an op's name is written alike.
    pub fn of_names(module: &TextModule) -> Self {
        Self::with_shapes(module, |_, name| name)
    }

    pub fn operands(&self, op: usize) -> &[Value] {
        let Range { start, end } = self.ops[op].operands;
        &self.operands[start as usize..end as usize]
    }

    /// The ops whose results the op uses.
    pub fn definers(&self, op: usize) -> impl Iterator<Item = usize> {
        self.operands(op).iter().filter_map(Value::definer)
    }

    fn with_shapes(module: &TextModule, shape_of: impl Fn(ItemId, u64) -> u64) -> Self {
        let outline = &module.outline;
        let mut positions = vec![None; outline.items.len()];
        for (at, &item) in module.ops.iter().enumerate() {
            positions[item as usize] = Some(at);
        }
        let position = |item: ItemId| match outline.item(item).kind {
            ItemKind::Label => positions[outline.item(item).parent? as usize],
            _ => positions[item as usize],
        };
        let mut graph = Self { ops: Vec::with_capacity(module.ops.len()), operands: Vec::new() };
        for (at, &item) in module.ops.iter().enumerate() {
            let first = graph.operands.len() as u32;
            let values = outline.uses_of(item).filter(|target| target.slot != Slot::Whole);
            let value = |target: crate::ir::Target| {
                Some(Value { op: position(target.item)?, slot: target.slot })
            };
            graph.operands.extend(values.filter_map(value));
            let holder = outline.item(item).parent.and_then(position);
            let scope = holder
                .map_or(0, |holder| graph.ops[holder].symbol.unwrap_or(graph.ops[holder].scope));
            let printed = outline.name(item);
            let name = match printed.contains(&b'.') {
                true => xxh3_64(printed),
                false => xxh3_64(module.name(at).as_bytes()),
            };
            let shape = shape_of(item, name);
            let flow = |hash: u64, value: &Value| {
                // A definition that comes later is not known yet.
                let source = graph.ops.get(value.op).map(|op| op.symbol.unwrap_or(op.computation));
                mix(hash, (source, value.slot))
            };
            let location = module.location(at);
            graph.ops.push(Op {
                name,
                stem: stem(printed),
                shape,
                computation: graph.operands[first as usize..].iter().fold(shape, flow),
                location: if location.is_empty() { NOWHERE } else { xxh3_64(location) },
                scope,
                symbol: (outline.is_declaration(item))
                    .then(|| xxh3_64_with_seed(outline.symbol(item), scope)),
                holder,
                operands: first..graph.operands.len() as u32,
            });
        }
        graph
    }
}

impl Value {
    pub fn definer(&self) -> Option<usize> {
        matches!(self.slot, Slot::Result(_)).then_some(self.op)
    }
}

pub fn mix(hash: u64, more: impl Hash) -> u64 {
    xxh3_64_with_seed(&FxBuildHasher.hash_one(more).to_le_bytes(), hash)
}

/// Takes keys with the positions of ops, in two texts. Where both have a key equally often, pairs
/// those ops in order.
pub fn pair_by_key(mut old: Vec<(u64, usize)>, mut new: Vec<(u64, usize)>) -> Vec<(usize, usize)> {
    old.sort_unstable();
    new.sort_unstable();
    let mut runs = new.chunk_by(|a, b| a.0 == b.0).peekable();
    let mut pairs = Vec::new();
    for run in old.chunk_by(|a, b| a.0 == b.0) {
        while runs.next_if(|other| other[0].0 < run[0].0).is_some() {}
        if let Some(other) =
            runs.next_if(|other| other[0].0 == run[0].0 && other.len() == run.len())
        {
            pairs.extend(run.iter().zip(other).map(|(old, new)| (old.1, new.1)));
        }
    }
    pairs
}

/// It is the same for `arith.mulf`, `llvm.fmul` and `tf.Mul`.
fn stem(name: &[u8]) -> u64 {
    let last = name.rfind_byte(b'.').map_or(name, |dot| &name[dot + 1..]);
    let last = match last {
        [b'f' | b'i' | b's' | b'u', rest @ ..] if rest.len() == 3 && name.starts_with(b"llvm.") => {
            rest
        }
        _ => last,
    };
    // Constants, convolutions and concatenations start alike.
    let is_ambiguous = last.get(..3).is_some_and(|start| start.eq_ignore_ascii_case(b"con"));
    let letters = last.iter().take(3 + usize::from(is_ambiguous));
    letters.fold(0, |stem, letter| stem << 8 | u64::from(letter.to_ascii_lowercase()))
}
