//! Finds the ops that put a function's memref argument together again from its parts.
//!
//! MLIR gives them the location of the argument's first user, though they belong to the function.

use melior::ir::operation::OperationLike;
use melior::ir::{Location, ValueLike};
use passwalk::engine::protocol::OpId;

use crate::edge::editing::{Op, definer, previous};
use crate::edge::maps::ByAddress;
use crate::edge::module::name_bytes;
use crate::edge::ops::address_of;

#[derive(Default)]
pub struct Descriptors {
    /// The op that had each memref argument, by the argument's location, which its parts inherit.
    holders: ByAddress<OpId>,
    /// The address of the latest op of a descriptor, and the op that had its argument.
    latest: Option<(usize, OpId)>,
}

impl Descriptors {
    /// No other value may have this location.
    pub fn note_argument(&mut self, location: Location, holder: OpId) {
        self.holders.insert(location.to_raw().ptr.addr(), holder);
    }

    /// Takes each op in the order of a walk. If it fills in such a descriptor, this returns the op
    /// that had the argument.
    pub fn holder_of(&mut self, op: Op) -> Option<OpId> {
        if self.holders.is_empty() || name_bytes(op.name()) != b"llvm.insertvalue" {
            return None;
        }
        let (container, part) = (definer(op.operand(0).ok()?)?, op.operand(1).ok()?);
        let of_part = self.holders.get(&part.location().to_raw().ptr.addr()).copied();
        let of_container = self.latest.filter(|(address, _)| {
            *address == address_of(container) && container.location() == op.location()
        });
        let holder = of_part
            .filter(|_| definer(part).is_none() && container.operand_count() == 0)
            .or(of_container.map(|(_, holder)| holder))?;
        self.latest = Some((address_of(op), holder));
        Some(holder)
    }
}

/// Whether the op before this one is the empty descriptor or the constant that it uses.
pub fn uses_previous(op: Op) -> bool {
    previous(op).is_some_and(|previous| {
        previous.operand_count() == 0
            && op.operands().filter_map(definer).any(|used| used == previous)
    })
}
