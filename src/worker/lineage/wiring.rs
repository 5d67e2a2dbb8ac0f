//! Which ops a state has, which op holds each, and which ops define its operands.

use std::ops::Range;

use melior::ir::operation::OperationLike;
use melior::ir::{Identifier, Location};
use passwalk::engine::protocol::OpId;

use crate::edge::editing::{Op, definer};
use crate::edge::maps::ById;
use crate::edge::module::{Module, name_bytes};
use crate::edge::ops::address_of;
use crate::session::census::Census;

#[derive(Default)]
pub struct Wiring {
    /// The ops, in the order of a walk.
    rows: Vec<Row>,
    positions: ById<u32>,
    definers: Vec<Option<OpId>>,
}

struct Row {
    id: OpId,
    name: Identifier<'static>,
    location: Location<'static>,
    holder: Option<OpId>,
    definers: Range<u32>,
}

impl Wiring {
    pub fn of(module: &Module, census: &Census) -> Self {
        let ids = census.ids_by_address();
        let id_of = |op: Op| ids.get(&address_of(op)).copied();
        let (mut rows, mut definers) = (Vec::with_capacity(ids.len()), Vec::new());
        module.for_each_op(|op| {
            let (record, first) = (&census.ops[rows.len()], definers.len() as u32);
            definers.extend(op.operands().map(|value| id_of(definer(value)?)));
            rows.push(Row {
                id: record.id,
                name: record.name,
                location: record.location,
                holder: op.parent_operation().and_then(id_of),
                definers: first..definers.len() as u32,
            });
        });
        Self { rows, positions: census.ops.iter().map(|op| op.id).zip(0..).collect(), definers }
    }

    /// The ops' IDs, in the order of a walk.
    pub fn ids(&self) -> impl Iterator<Item = OpId> {
        self.rows.iter().map(|row| row.id)
    }

    pub fn ids_absent_from(&self, other: &Self) -> impl Iterator<Item = OpId> {
        self.ids().filter(|&id| !other.has(id))
    }

    /// Whether some op is new, or has been given another location.
    pub fn has_new_locations(&self, old: &Self) -> bool {
        let address = |row: &Row| row.location.to_raw().ptr;
        self.rows.iter().any(|row| old.row(row.id).map(address) != Some(address(row)))
    }

    pub fn has(&self, id: OpId) -> bool {
        self.positions.contains_key(&id)
    }

    /// The op's place in a walk.
    pub fn position(&self, id: OpId) -> Option<usize> {
        self.positions.get(&id).map(|&at| at as usize)
    }

    pub fn name(&self, id: OpId) -> Option<Identifier<'static>> {
        Some(self.row(id)?.name)
    }

    /// The op that defines each of an op's operands, or `None` for a block's argument.
    /// The list is empty for an unknown op.
    pub fn definers(&self, id: OpId) -> &[Option<OpId>] {
        let range = self.row(id).map_or(0..0, |row| row.definers.clone());
        &self.definers[range.start as usize..range.end as usize]
    }

    pub fn holder(&self, id: OpId) -> Option<OpId> {
        self.row(id)?.holder
    }

    pub fn has_contents(&self, id: OpId) -> bool {
        let next = self.position(id).and_then(|at| self.rows.get(at + 1));
        next.is_some_and(|row| row.holder == Some(id))
    }

    pub fn dialect(&self, id: OpId) -> Option<&[u8]> {
        name_bytes(self.name(id)?).split(|&byte| byte == b'.').next()
    }

    /// An island only wraps ops, and stands for its op in the text, so merging islands fuses nothing.
    pub fn is_island(&self, id: OpId) -> bool {
        self.name(id).is_some_and(|name| name_bytes(name) == b"tf_executor.island")
    }

    pub fn is_function(&self, id: OpId) -> bool {
        self.name(id).is_some_and(|name| name_bytes(name).ends_with(b"func"))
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

    fn row(&self, id: OpId) -> Option<&Row> {
        Some(&self.rows[self.position(id)?])
    }
}
