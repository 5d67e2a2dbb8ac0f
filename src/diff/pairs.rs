//! A one-to-one pairing of the items of two outlines.

use rustc_hash::FxHashSet;

use super::Side::{After, Before};
use super::{Side, Sides};
use crate::ir::{ItemId, Outline, Target};

#[derive(Clone)]
pub struct Pairs {
    partners: Sides<Vec<Option<ItemId>>>,
    /// The items that must stay free, since it is known what they are not.
    barred: Sides<Vec<bool>>,
    /// The ops that the other side has too, but leaves unprinted.
    pub implicit: FxHashSet<(Side, ItemId)>,
}

impl Pairs {
    pub fn none(outlines: Sides<&Outline>) -> Self {
        Self {
            partners: Sides::from_fn(|side| vec![None; outlines[side].items.len()]),
            barred: Sides::from_fn(|side| vec![false; outlines[side].items.len()]),
            implicit: FxHashSet::default(),
        }
    }

    pub fn partner(&self, side: Side, item: ItemId) -> Option<ItemId> {
        self.partners[side][item as usize]
    }

    pub fn is_free(&self, side: Side, item: ItemId) -> bool {
        self.partner(side, item).is_none()
    }

    /// Whether it can still be paired.
    pub fn is_open(&self, side: Side, item: ItemId) -> bool {
        self.is_free(side, item) && !self.barred[side][item as usize]
    }

    pub fn bar(&mut self, side: Side, item: ItemId) {
        self.barred[side][item as usize] = true;
    }

    pub fn lift_bars(&mut self) {
        self.barred.0.iter_mut().for_each(|barred| barred.fill(false));
    }

    /// Pairs two items if both are open.
    pub fn join(&mut self, before: ItemId, after: ItemId) -> bool {
        let both_open = self.is_open(Before, before) && self.is_open(After, after);
        if both_open {
            self.partners[Before][before as usize] = Some(after);
            self.partners[After][after as usize] = Some(before);
        }
        both_open
    }

    /// Names a value so that both sides agree exactly when it is the same value.
    /// A value that exists on this side only has no such name.
    pub fn shared(&self, side: Side, target: Target) -> Option<Target> {
        let partner = self.partner(side, target.item)?;
        Some(if side == Before { target } else { Target { item: partner, ..target } })
    }
}

/// The heaviest subsequence of `(value, weight)` whose values rise, as indices.
pub fn heaviest_rising(entries: &[(u32, u32)]) -> Vec<usize> {
    if entries.is_sorted_by_key(|entry| entry.0) {
        return (0..entries.len()).collect();
    }
    let mut values: Vec<u32> = entries.iter().map(|entry| entry.0).collect();
    values.sort_unstable();
    // A Fenwick tree over ranks, holding the best total weight and the entry that ends it.
    let mut tree = vec![(0u64, None); entries.len() + 1];
    let mut previous = Vec::with_capacity(entries.len());
    let mut best = (0, None);
    for (index, &(value, weight)) in entries.iter().enumerate() {
        let rank = values.partition_point(|&other| other < value);
        let (mut below, mut node) = ((0, None), rank);
        while node > 0 {
            below = below.max(tree[node]);
            node &= node - 1;
        }
        previous.push(below.1);
        let ending_here = (below.0 + u64::from(weight), Some(index));
        best = best.max(ending_here);
        node = rank + 1;
        while node < tree.len() {
            tree[node] = tree[node].max(ending_here);
            node += node.isolate_lowest_one();
        }
    }
    let mut chain: Vec<usize> = std::iter::successors(best.1, |&index| previous[index]).collect();
    chain.reverse();
    chain
}
