//! What each op was like before a step, and how it differs after.

use std::collections::hash_map::Entry;
use std::ops::Range;

use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, Identifier, Type, Value, ValueLike};
use passwalk::engine::protocol::OpId;
use rustc_hash::FxHashMap;

use crate::edge::editing::{Op, definer};
use crate::edge::maps::ById;
use crate::edge::module::{Module, hash_attributes, name_bytes};
use crate::edge::ops::{address_of, arguments_of, blocks_of, text_of};
use crate::ir::describe;
use crate::session::census::Census;

type Attributes = Vec<(Identifier<'static>, Attribute<'static>)>;
/// An op's name, and the hashes of its attributes.
type AttributesKey = (usize, [u64; 2]);

/// The ops of one state. Types and attributes belong to the context, so they outlive the ops.
#[derive(Default)]
pub struct OpRecords {
    /// The ops, in the order of a walk.
    rows: Vec<Row>,
    row_indices: ById<u32>,
    definers: Vec<Option<OpId>>,
    types: Vec<Type<'static>>,
    /// Listing an op's attributes is slow, and most ops have the same as others.
    attributes: FxHashMap<AttributesKey, Attributes>,
}

struct Row {
    id: OpId,
    name: Identifier<'static>,
    holder: Option<OpId>,
    attributes_hash: [u64; 2],
    definers: Range<u32>,
    /// Where the three runs of types start, and where the last ends.
    types: [u32; 4],
}

pub struct OpRecord<'a> {
    pub name: Identifier<'static>,
    /// The op that defines each operand. `None` for a block's argument.
    pub definers: &'a [Option<OpId>],
    pub holder: Option<OpId>,
    attributes: &'a Attributes,
    /// The types of its operands, of its results and of the arguments of its blocks.
    types: [&'a [Type<'static>]; 3],
}

impl OpRecords {
    pub fn of(module: &Module, census: &Census, earlier: &Self) -> Self {
        let ids = census.ids_by_address();
        let id_of = |op: Op| ids.get(&address_of(op)).copied();
        let mut records = Self {
            rows: Vec::with_capacity(ids.len()),
            row_indices: census.ops.iter().map(|op| op.id).zip(0..).collect(),
            ..Self::default()
        };
        module.for_each_op(|op| {
            let first = records.definers.len() as u32;
            records.definers.extend(op.operands().map(|value| id_of(definer(value)?)));
            let row = Row {
                id: census.ops[records.rows.len()].id,
                name: op.name(),
                holder: op.parent_operation().and_then(id_of),
                attributes_hash: hash_attributes(op),
                definers: first..records.definers.len() as u32,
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

    /// The ops' IDs, in the order of a walk.
    pub fn ids(&self) -> impl Iterator<Item = OpId> {
        self.rows.iter().map(|row| row.id)
    }

    pub fn has(&self, id: OpId) -> bool {
        self.row_indices.contains_key(&id)
    }

    pub fn get(&self, id: OpId) -> Option<OpRecord<'_>> {
        let row = self.row(id)?;
        let run = |at: usize| &self.types[row.types[at] as usize..row.types[at + 1] as usize];
        Some(OpRecord {
            name: row.name,
            definers: self.definers_in(row),
            holder: row.holder,
            attributes: &self.attributes[&row.key()],
            types: [0, 1, 2].map(run),
        })
    }

    /// The op that defines each of an op's operands. The list is empty for an unknown op.
    pub fn definers(&self, id: OpId) -> &[Option<OpId>] {
        self.row(id).map_or(&[], |row| self.definers_in(row))
    }

    pub fn holder(&self, id: OpId) -> Option<OpId> {
        self.row(id)?.holder
    }

    /// Whether it is a linalg op whose name implies its body, which is then not printed.
    pub fn is_named_linalg(&self, id: OpId) -> bool {
        let name = self.row(id).and_then(|row| name_bytes(row.name).strip_prefix(b"linalg."));
        name.is_some_and(|name| !matches!(name, b"generic" | b"map" | b"reduce" | b"yield"))
    }

    /// The named linalg op whose body the op is in.
    pub fn named_holder(&self, id: OpId) -> Option<OpId> {
        self.holder(id).filter(|&holder| self.is_named_linalg(holder))
    }

    /// The op's place in a walk.
    pub fn position(&self, id: OpId) -> Option<usize> {
        self.row_indices.get(&id).map(|&at| at as usize)
    }

    fn row(&self, id: OpId) -> Option<&Row> {
        Some(&self.rows[self.position(id)?])
    }

    fn definers_in(&self, row: &Row) -> &[Option<OpId>] {
        &self.definers[row.definers.start as usize..row.definers.end as usize]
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
    /// Returns one phrase for each difference. `now` has the ops after the step.
    pub fn changes_since(&self, old: &Self, now: &OpRecords) -> Vec<String> {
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
            id.and_then(|id| now.get(id)).map_or("a block argument".into(), |op| text_of(op.name))
        };
        if self.definers.len() == old.definers.len() {
            for at in (0..self.definers.len()).filter(|&at| self.definers[at] != old.definers[at]) {
                changes.push(format!("operand {at} now comes from {}", name_of(self.definers[at])));
            }
        }
        // It did not move if the op around it was replaced.
        if self.holder != old.holder && old.holder.is_some_and(|holder| now.has(holder)) {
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
