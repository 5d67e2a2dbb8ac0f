//! Guesses which item became which, taking the surest evidence first.

use std::hash::Hash;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffOp};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::Side::{After, Before};
use super::pairs::{Pairs, heaviest_rising};
use super::{Side, Sides, functions};
use crate::ir::{ItemId, ItemKind, Outline, Slot, Target};

pub fn match_items(outlines: Sides<&Outline>) -> Pairs {
    match_from(outlines, Pairs::none(outlines), false)
}

/// Pairs what lineage has left: labels, aliases, and ops that were built again as they were.
pub fn match_rest(outlines: Sides<&Outline>, known: Pairs) -> Pairs {
    match_from(outlines, known, true)
}

fn match_from(outlines: Sides<&Outline>, pairs: Pairs, has_lineage: bool) -> Pairs {
    let mut matcher = Matcher {
        outlines,
        pairs,
        has_lineage,
        computations: Sides::from_fn(|side| vec![0; outlines[side].items.len()]),
        scope: Sides::default(),
    };
    let mut scopes = vec![Sides::from_fn(|side| outlines[side].ids())];
    while let Some(scope) = scopes.pop() {
        matcher.scope = scope.clone();
        if matcher.pair_if_identical() {
            continue;
        }
        let mut members =
            Sides::from_fn(|side| functions::members(outlines[side], scope[side].clone()));
        functions::pair(outlines, &members, &mut matcher.pairs);
        let mut seeds = Vec::new();
        for &old in members[Before].iter().filter(|&&old| outlines[Before].is_function(old)) {
            if let Some(new) = matcher.pairs.partner(Before, old) {
                let body = |side: Side, id: ItemId| id + 1..outlines[side].item(id).end;
                scopes.push(Sides([body(Before, old), body(After, new)]));
                seeds.push((old, new));
            }
        }
        matcher.spread(seeds);
        for side in Side::BOTH {
            members[side]
                .retain(|&id| !outlines[side].is_function(id) || !matcher.pairs.is_free(side, id));
        }
        matcher.match_members(&members);
    }
    matcher.pairs
}

struct Matcher<'a> {
    outlines: Sides<&'a Outline>,
    pairs: Pairs,
    /// Whether lineage has paired the ops, so that two with only a name in common are unrelated.
    has_lineage: bool,
    /// For each item, a hash of its shape and of everything that flows into it.
    computations: Sides<Vec<u64>>,
    /// The two function bodies, or the two whole texts, that are being matched.
    scope: Sides<Range<ItemId>>,
}

/// How often one side has a computation, and where.
#[derive(Clone, Copy, Default)]
struct Occurrences {
    count: u32,
    last: ItemId,
}

impl Matcher<'_> {
    /// Pairs by position when only names differ. This is what makes renaming give no diff.
    fn pair_if_identical(&mut self) -> bool {
        let Sides([old, new]) = self.scope.clone();
        let Sides([before, after]) = self.outlines;
        let expected = |target: Target| match old.contains(&target.item) {
            true => Some(Target { item: target.item - old.start + new.start, ..target }),
            false => self.pairs.partner(Before, target.item).map(|item| Target { item, ..target }),
        };
        let identical = old.len() == new.len()
            && old.clone().zip(new.clone()).all(|(a, b)| {
                before.item(a).shape == after.item(b).shape
                    && (self.is_open(a, b)
                        || self.pairs.partner(Before, a) == Some(b)
                        || before.item(a).kind == ItemKind::Label)
                    && before.item(a).end - a == after.item(b).end - b
                    && before.uses_of(a).map(expected).eq(after.uses_of(b).map(Some))
            });
        if identical {
            old.zip(new).for_each(|(a, b)| _ = self.pairs.join(a, b));
        }
        identical
    }

    fn match_members(&mut self, members: &Sides<Vec<ItemId>>) {
        if self.is_done(members) {
            return;
        }
        if !self.has_lineage {
            self.pair_unique_computations(members);
        }
        self.align_gaps(members, Self::context);
        let outlines = self.outlines;
        // This pairs the same op on the same values, wherever it now stands.
        functions::pair_equal(members, &mut self.pairs, |pairs, side, id| {
            outlines[side].uses_of(id).fold(outlines[side].item(id).shape, |hash, target| {
                pairs.shared(side, target).map_or(mix(hash, (side, id)), |shared| mix(hash, shared))
            })
        });
        self.align_gaps(members, |matcher, side, id| matcher.outlines[side].item(id).shape);
        self.align_gaps(members, Self::name);
    }

    fn pair_unique_computations(&mut self, members: &Sides<Vec<ItemId>>) {
        let mut seen: FxHashMap<u64, Sides<Occurrences>> = FxHashMap::default();
        seen.reserve(members[Before].len());
        for side in Side::BOTH {
            for &id in &members[side] {
                let outline = self.outlines[side];
                let mut hash = outline.item(id).shape;
                for target in outline.uses_of(id) {
                    // Values from outside the scope, and from further down, are still zero.
                    let is_inside = self.scope[side].contains(&target.item);
                    let source = self.computations[side][target.item as usize];
                    hash = mix(hash, (if is_inside { source } else { 0 }, target.slot));
                }
                self.computations[side][id as usize] = hash;
                let entry = &mut seen.entry(hash).or_default()[side];
                *entry = Occurrences { count: entry.count + 1, last: id };
            }
        }
        let mut seeds = Vec::new();
        for &old in &members[Before] {
            if let Sides([Occurrences { count: 1, .. }, Occurrences { count: 1, last: new }]) =
                seen[&self.computations[Before][old as usize]]
                && self.pairs.join(old, new)
            {
                seeds.push((old, new));
            }
        }
        self.spread(seeds);
    }

    /// Pairs what new pairs use and what holds them, where that is free and has the same name.
    fn spread(&mut self, mut fresh: Vec<(ItemId, ItemId)>) {
        let Sides([before, after]) = self.outlines;
        while !fresh.is_empty() {
            let mut offers = Vec::new();
            for (old, new) in fresh.drain(..) {
                let same_shape = before.item(old).shape == after.item(new).shape;
                let operands = before.uses_of(old).zip(after.uses_of(new));
                let sources = operands
                    .filter(|(a, b)| same_shape && a.slot == b.slot)
                    // An op that was hoisted or inlined says nothing about the block that it left.
                    .filter(|(a, _)| matches!(a.slot, Slot::Result(_)))
                    .map(|(a, b)| (a.item, b.item))
                    .filter(|&(a, b)| before.item(a).shape == after.item(b).shape);
                offers.extend(sources.filter(|&(a, b)| self.is_open(a, b)));
                if let (Some(a), Some(b)) = (before.item(old).parent, after.item(new).parent)
                    && self.is_open(a, b)
                    && before.item(a).shape == after.item(b).shape
                    && before
                        .uses_of(a)
                        .map(|t| self.pairs.shared(Before, t))
                        .eq(after.uses_of(b).map(|t| self.pairs.shared(After, t)))
                {
                    offers.push((a, b));
                }
            }
            // Of several equal ops, CSE keeps the first.
            offers.sort_unstable();
            fresh.extend(offers.into_iter().filter(|&(a, b)| self.pairs.join(a, b)));
        }
    }

    fn is_open(&self, old: ItemId, new: ItemId) -> bool {
        self.pairs.is_open(Before, old)
            && self.pairs.is_open(After, new)
            && self.scope[Before].contains(&old)
            && self.scope[After].contains(&new)
    }

    fn is_done(&self, members: &Sides<Vec<ItemId>>) -> bool {
        Side::BOTH.iter().any(|&side| members[side].iter().all(|&id| !self.pairs.is_open(side, id)))
    }

    /// Between the pairs that kept their order, pairs runs of free items with equal keys.
    fn align_gaps(&mut self, members: &Sides<Vec<ItemId>>, key: fn(&Self, Side, ItemId) -> u64) {
        if self.is_done(members) {
            return;
        }
        let paired: Vec<ItemId> =
            members[Before].iter().copied().filter(|&id| !self.pairs.is_free(Before, id)).collect();
        let partners: Vec<(u32, u32)> =
            paired.iter().filter_map(|&id| Some((self.pairs.partner(Before, id)?, 1))).collect();
        let anchors = heaviest_rising(&partners).into_iter().map(|at| [paired[at], partners[at].0]);

        let mut rest = Sides::from_fn(|side| &members[side][..]);
        let mut fresh = Vec::new();
        for anchor in anchors.chain([[ItemId::MAX; 2]]).map(Sides) {
            let gap = Sides::from_fn(|side| -> Vec<ItemId> {
                let length = rest[side].iter().take_while(|&&id| id <= anchor[side]).count();
                let gap = rest[side].split_off(..length).unwrap_or_default();
                gap.iter().copied().filter(|&id| self.pairs.is_open(side, id)).collect()
            });
            if gap[Before].is_empty() || gap[After].is_empty() {
                continue;
            }
            let all_keys = Sides::from_fn(|side| -> Vec<u64> {
                gap[side].iter().map(|&id| key(self, side, id)).collect()
            });
            // A key that only one side has can pair nothing, and the search is slow past many.
            let (mut shared, mut keys) =
                (Sides::<Vec<ItemId>>::default(), Sides::<Vec<u64>>::default());
            for side in Side::BOTH {
                let theirs = FxHashSet::from_iter(&all_keys[side.other()]);
                let items = gap[side].iter().zip(&all_keys[side]);
                (shared[side], keys[side]) = items.filter(|(_, key)| theirs.contains(key)).unzip();
            }
            for run in similar::capture_diff_slices(Algorithm::Myers, &keys[Before], &keys[After]) {
                if let DiffOp::Equal { old_index, new_index, len } = run {
                    let run =
                        shared[Before][old_index..][..len].iter().zip(&shared[After][new_index..]);
                    fresh
                        .extend(run.map(|(&a, &b)| (a, b)).filter(|&(a, b)| self.pairs.join(a, b)));
                }
            }
        }
        self.spread(fresh);
    }

    /// An item's shape with its operands: the very values where they are paired, else their shapes.
    fn context(&self, side: Side, id: ItemId) -> u64 {
        let outline = self.outlines[side];
        outline.uses_of(id).fold(outline.item(id).shape, |hash, target| {
            match self.pairs.shared(side, target) {
                Some(shared) => mix(hash, shared),
                None => mix(hash, (outline.item(target.item).shape, target.slot)),
            }
        })
    }

    /// Two declarations with different symbols are unrelated, but two calls may be one call.
    fn name(&self, side: Side, id: ItemId) -> u64 {
        let outline = self.outlines[side];
        let item = outline.item(id);
        if self.has_lineage && item.kind != ItemKind::Label {
            return item.shape;
        }
        let symbol = if outline.is_declaration(id) { outline.symbol(id) } else { b"" };
        xxh3_64_with_seed(symbol, xxh3_64(outline.name(id)) ^ item.kind as u64)
    }
}

fn mix(hash: u64, more: impl Hash) -> u64 {
    use std::hash::BuildHasher;
    xxh3_64_with_seed(&rustc_hash::FxBuildHasher.hash_one(more).to_le_bytes(), hash)
}
