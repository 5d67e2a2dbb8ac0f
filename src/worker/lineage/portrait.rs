//! What each op was like before a step, and how it differs after.

use std::collections::hash_map::Entry;
use std::ops::Range;

use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, Identifier, Type, Value, ValueLike};
use passwalk::engine::protocol::OpId;
use rustc_hash::FxHashMap;

use crate::census::Census;
use crate::describe;
use crate::edge::editing::{Op, definer};
use crate::edge::maps::ById;
use crate::edge::module::{Module, hash_attributes};
use crate::edge::ops::{address_of, arguments_of, blocks_of, text_of};

type Attributes = Vec<(Identifier<'static>, Attribute<'static>)>;
/// An op's name, and the hashes of its attributes.
type AttributesKey = (usize, [u64; 2]);

/// The ops of one state. Types and attributes belong to the context, so they outlive the ops.
#[derive(Default)]
pub struct OpRecords {
    /// In the order of a walk.
    pages: Vec<Page>,
    places: ById<u32>,
    definers: Vec<Option<OpId>>,
    types: Vec<Type<'static>>,
    /// Listing an op's attributes is slow, and most ops have the same as others.
    attributes: FxHashMap<AttributesKey, Attributes>,
}

struct Page {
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
    /// Of operands, results and the arguments of its blocks.
    types: [&'a [Type<'static>]; 3],
}

impl OpRecords {
    pub fn of(module: &Module, census: &Census, earlier: &Self) -> Self {
        let ids = census.ids_by_address();
        let id_of = |op: Op| ids.get(&address_of(op)).copied();
        let mut album = Self {
            pages: Vec::with_capacity(ids.len()),
            places: census.ops.iter().map(|op| op.id).zip(0..).collect(),
            ..Self::default()
        };
        module.for_each_op(|op| {
            let first = album.definers.len() as u32;
            album.definers.extend(op.operands().map(|value| id_of(definer(value)?)));
            let page = Page {
                id: census.ops[album.pages.len()].id,
                name: op.name(),
                holder: op.parent_operation().and_then(id_of),
                attributes_hash: hash_attributes(op),
                definers: first..album.definers.len() as u32,
                types: [
                    album.types.len() as u32,
                    album.add_types(op.operands()),
                    album.add_types(op.results().map(Value::from)),
                    album.add_types(blocks_of(op).flat_map(arguments_of)),
                ],
            };
            if let Entry::Vacant(new) = album.attributes.entry(page.key()) {
                let kept = earlier.attributes.get(new.key()).cloned();
                new.insert(kept.unwrap_or_else(|| op.attributes().collect()));
            }
            album.pages.push(page);
        });
        album
    }

    /// In the order of a walk.
    pub fn ids(&self) -> impl Iterator<Item = OpId> {
        self.pages.iter().map(|page| page.id)
    }

    pub fn has(&self, id: OpId) -> bool {
        self.places.contains_key(&id)
    }

    pub fn get(&self, id: OpId) -> Option<OpRecord<'_>> {
        let page = self.page(id)?;
        let run = |at: usize| &self.types[page.types[at] as usize..page.types[at + 1] as usize];
        Some(OpRecord {
            name: page.name,
            definers: self.definers_on(page),
            holder: page.holder,
            attributes: &self.attributes[&page.key()],
            types: [0, 1, 2].map(run),
        })
    }

    /// Empty for an op that it does not have.
    pub fn definers(&self, id: OpId) -> &[Option<OpId>] {
        self.page(id).map_or(&[], |page| self.definers_on(page))
    }

    pub fn holder(&self, id: OpId) -> Option<OpId> {
        self.page(id)?.holder
    }

    fn page(&self, id: OpId) -> Option<&Page> {
        Some(&self.pages[*self.places.get(&id)? as usize])
    }

    fn definers_on(&self, page: &Page) -> &[Option<OpId>] {
        &self.definers[page.definers.start as usize..page.definers.end as usize]
    }

    /// Returns where they end.
    fn add_types<'a>(&mut self, values: impl Iterator<Item = Value<'static, 'a>>) -> u32 {
        self.types.extend(values.map(|value| value.r#type()));
        self.types.len() as u32
    }
}

impl Page {
    fn key(&self) -> AttributesKey {
        (self.name.to_raw().ptr.addr(), self.attributes_hash)
    }
}

impl OpRecord<'_> {
    /// One phrase for each difference. `now` has the ops after the step.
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
        let value_in = |portrait: &Self, name| {
            portrait.attributes.iter().find(|other| other.0 == name).map(|other| other.1)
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
