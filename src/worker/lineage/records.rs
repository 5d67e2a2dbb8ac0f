//! What each op was like before a step, and how it differs after.

use std::collections::hash_map::Entry;

use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, Identifier, Type, Value, ValueLike};
use passwalk::engine::protocol::OpId;
use rustc_hash::FxHashMap;

use super::Wiring;
use crate::edge::module::{Module, hash_attributes};
use crate::edge::ops::{arguments_of, blocks_of, text_of};
use crate::ir::describe;
use crate::session::census::Census;

type Attributes = Vec<(Identifier<'static>, Attribute<'static>)>;
/// An op's name, and the hashes of its attributes.
type AttributesKey = (usize, [u64; 2]);

/// The ops of one state. Types and attributes belong to the context, so they outlive the ops.
#[derive(Default)]
pub struct OpRecords {
    pub wiring: Wiring,
    /// The ops, in the order of a walk.
    rows: Vec<Row>,
    types: Vec<Type<'static>>,
    /// Listing an op's attributes is slow, and most ops have the same as others.
    attributes: FxHashMap<AttributesKey, Attributes>,
}

struct Row {
    name: Identifier<'static>,
    attributes_hash: [u64; 2],
    /// Where the three runs of types start, and where the last ends.
    types: [u32; 4],
}

pub struct OpRecord<'a> {
    /// The op that defines each operand. `None` for a block's argument.
    definers: &'a [Option<OpId>],
    holder: Option<OpId>,
    attributes: &'a Attributes,
    /// The types of its operands, of its results and of the arguments of its blocks.
    types: [&'a [Type<'static>]; 3],
}

impl OpRecords {
    pub fn of(module: &Module, census: &Census, earlier: &Self) -> Self {
        let mut records = Self {
            wiring: Wiring::of(module, census),
            rows: Vec::with_capacity(census.ops.len()),
            ..Self::default()
        };
        module.for_each_op(|op| {
            let row = Row {
                name: op.name(),
                attributes_hash: hash_attributes(op),
                types: [
                    records.types.len() as u32,
                    records.add_types(op.operands()),
                    records.add_types(op.results().map(Value::from)),
                    records.add_types(blocks_of(op).flat_map(arguments_of)),
                ],
            };
            if let Entry::Vacant(new) = records.attributes.entry(row.key()) {
                let kept = earlier.attributes.get(new.key()).cloned();
                new.insert(kept.unwrap_or_else(|| op.attributes().collect()));
            }
            records.rows.push(row);
        });
        records
    }

    pub fn get(&self, id: OpId) -> Option<OpRecord<'_>> {
        let row = &self.rows[self.wiring.position(id)?];
        let run = |at: usize| &self.types[row.types[at] as usize..row.types[at + 1] as usize];
        Some(OpRecord {
            definers: self.wiring.definers(id),
            holder: self.wiring.holder(id),
            attributes: &self.attributes[&row.key()],
            types: [0, 1, 2].map(run),
        })
    }

    /// Stores the values' types, and returns the index after the last.
    fn add_types<'a>(&mut self, values: impl Iterator<Item = Value<'static, 'a>>) -> u32 {
        self.types.extend(values.map(|value| value.r#type()));
        self.types.len() as u32
    }
}

impl Row {
    fn key(&self) -> AttributesKey {
        (self.name.to_raw().ptr.addr(), self.attributes_hash)
    }
}

impl OpRecord<'_> {
    /// Returns one phrase for each difference. `earlier` has the ops before the step, and `now` those after.
    pub fn changes_since(&self, old: &Self, earlier: &Wiring, now: &Wiring) -> Vec<String> {
        let mut changes = Vec::new();
        if self.attributes != old.attributes {
            self.attribute_changes(old, &mut changes);
        }
        for ((noun, new), old) in
            ["operand", "result", "block argument"].iter().zip(self.types).zip(old.types)
        {
            if new.len() != old.len() {
                changes.push(format!("{noun}s: {} → {}", old.len(), new.len()));
                continue;
            }
            let differing = old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new);
            changes.extend(differing.map(|(at, (old, new))| {
                format!("type of {noun} {at}: {} → {}", describe::short(old), describe::short(new))
            }));
        }
        let name_of = |id: Option<OpId>| {
            id.and_then(|id| now.name(id)).map_or("a block argument".into(), text_of)
        };
        if self.definers.len() == old.definers.len() {
            for at in (0..self.definers.len()).filter(|&at| self.definers[at] != old.definers[at]) {
                changes.push(format!("operand {at} now comes from {}", name_of(self.definers[at])));
            }
        }
        // It did not move if the op around it was replaced, but it did if its function was inlined.
        let has_left = |holder| {
            now.has(holder)
                || (earlier.is_function(holder) && self.holder.is_some_and(|new| earlier.has(new)))
        };
        if self.holder != old.holder && old.holder.is_some_and(has_left) {
            changes.push(format!("moved into {}", name_of(self.holder)));
        }
        changes
    }

    fn attribute_changes(&self, old: &Self, changes: &mut Vec<String>) {
        let value_in = |record: &Self, name| {
            record.attributes.iter().find(|other| other.0 == name).map(|other| other.1)
        };
        for &(name, new) in self.attributes {
            let (old, name) = (value_in(old, name), text_of(name));
            let text = describe::attribute;
            match old {
                Some(old) if old == new => {}
                Some(old) if text(old) == text(new) => changes.push(format!("{name}: other data")),
                Some(old) => changes.push(format!("{name}: {} → {}", text(old), text(new))),
                None => changes.push(format!("added {name} = {}", text(new))),
            }
        }
        let removed = old.attributes.iter().filter(|old| value_in(self, old.0).is_none());
        changes.extend(removed.map(|old| format!("removed {}", text_of(old.0))));
    }
}
