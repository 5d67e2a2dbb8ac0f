//! Pairs functions, so that ops are only ever matched within a pair.

use std::collections::VecDeque;
use std::hash::Hash;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Side::{After, Before};
use super::pairs::Pairs;
use super::{Side, Sides};
use crate::ir::{ItemId, Outline};

/// The items in `range` at any depth, without the bodies of functions.
pub fn members(outline: &Outline, range: Range<ItemId>) -> Vec<ItemId> {
    let step = |id| if outline.is_function(id) { outline.item(id).end } else { id + 1 };
    let within = |id: &ItemId| *id < range.end;
    std::iter::successors(Some(range.start).filter(within), |&id| Some(step(id)).filter(within))
        .collect()
}

/// Pairs the functions among `members` by symbol, and the renamed ones by their bodies.
pub fn pair(outlines: Sides<&Outline>, members: &Sides<Vec<ItemId>>, pairs: &mut Pairs) {
    let functions = Sides::from_fn(|side| -> Vec<ItemId> {
        members[side].iter().copied().filter(|&id| outlines[side].is_function(id)).collect()
    });
    let body = |side: Side, id: ItemId| {
        let outline = outlines[side];
        (id + 1..outline.item(id).end).map(move |inner| outline.item(inner).shape)
    };
    pair_equal(&functions, pairs, |_, side, id| outlines[side].symbol(id));
    pair_equal(&functions, pairs, |_, side, id| body(side, id).collect::<Vec<_>>());

    let left = Sides::from_fn(|side| -> Vec<ItemId> {
        functions[side].iter().copied().filter(|&id| pairs.is_open(side, id)).collect()
    });
    if let (&[old], &[new]) = (&left[Before][..], &left[After][..]) {
        let known: FxHashSet<u64> = body(Before, old).collect();
        let shared = body(After, new).filter(|shape| known.contains(shape)).count();
        if shared * 2 > body(After, new).len() {
            pairs.join(old, new);
        }
    }
}

/// Pairs free items that have equal keys, the first with the first.
pub fn pair_equal<Key: Hash + Eq>(
    items: &Sides<Vec<ItemId>>,
    pairs: &mut Pairs,
    key: impl Fn(&Pairs, Side, ItemId) -> Key,
) {
    let mut by_key: FxHashMap<Key, VecDeque<ItemId>> = FxHashMap::default();
    for &old in items[Before].iter().filter(|&&old| pairs.is_open(Before, old)) {
        by_key.entry(key(pairs, Before, old)).or_default().push_back(old);
    }
    if by_key.is_empty() {
        return;
    }
    for &new in &items[After] {
        if pairs.is_open(After, new)
            && let Some(old) = by_key.get_mut(&key(pairs, After, new)).and_then(VecDeque::pop_front)
        {
            pairs.join(old, new);
        }
    }
}
