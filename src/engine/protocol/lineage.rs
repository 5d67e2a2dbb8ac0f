//! Which ops a step made, changed and removed, and which came from which.

use serde::{Deserialize, Serialize};

use super::{OpId, Origin, Text, Texts};

/// What a pass did to a copy of the module in which every op had a location of its own.
#[derive(Serialize, Deserialize)]
pub struct Sources {
    pub skeleton: Skeleton,
    /// An op of the result, by its place in a walk, and an op that its location names.
    pub parents: Vec<(u32, OpId)>,
}

/// Equal for two modules whose ops can be paired in order.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Skeleton {
    /// A hash of each op's name.
    pub names: Vec<u64>,
    pub wiring: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Delta {
    /// In the order of their IDs, as are `gone` and `changes`.
    pub born: Vec<NewOp>,
    pub gone: Vec<OpId>,
    pub changes: Vec<(OpId, Text)>,
    pub links: Vec<Link>,
    pub texts: Texts,
    /// For a module that is only text, the ID of each op in text order.
    pub labels: Vec<OpId>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewOp {
    pub id: OpId,
    pub name: Text,
    pub origin: Origin,
}

/// From an op before a step to an op after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Link {
    pub from: OpId,
    pub to: OpId,
    pub bond: LinkKind,
    pub is_guess: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum LinkKind {
    /// The later op was made from the earlier one. It is new, or was the hidden body of that one.
    Made,
    /// The earlier op went, and the later one does its work.
    Absorbed,
}

impl Link {
    /// Takes an op's operands before and after a step, and pairs each that it lost with the one in its place.
    /// Operands that only changed places are left out.
    pub fn replaced_operands<T: Copy + PartialEq>(before: &[T], after: &[T]) -> Vec<(T, T)> {
        /// No pass sorts a longer list, and searching one would be slow.
        const MOST_SORTED: usize = 16;
        if before.len() != after.len() {
            return Vec::new();
        }
        let pairs = before.iter().copied().zip(after.iter().copied());
        let (mut lost, mut gained): (Vec<T>, Vec<T>) =
            pairs.filter(|(old, new)| old != new).unzip();
        if lost.len() <= MOST_SORTED {
            lost.retain(|old| {
                gained.iter().position(|new| new == old).map(|at| gained.remove(at)).is_none()
            });
        }
        lost.into_iter().zip(gained).collect()
    }
}
