//! Finds the ops that two texts both have. An op that is in doubt is left out.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, NOWHERE, Op, Value, mix, pair_by_key};
use crate::diff::Side::{After, Before};
use crate::diff::{Side, Sides};

pub struct Identity<'a> {
    pub graphs: Sides<&'a Graph>,
    /// For each op, the same op in the other text.
    partners: Sides<Vec<Option<usize>>>,
    /// The ops that have no partner, in order.
    free: Sides<Vec<usize>>,
    old_locations: FxHashSet<u64>,
}

impl<'a> Identity<'a> {
    /// The strongest evidence goes first. No op is taken for another that has only its name in common.
    pub fn find(graphs: Sides<&'a Graph>) -> Self {
        let locations = graphs[Before].ops.iter().map(|op| op.location);
        let mut identity = Self {
            graphs,
            partners: Sides::from_fn(|side| vec![None; graphs[side].ops.len()]),
            free: Sides::from_fn(|side| (0..graphs[side].ops.len()).collect()),
            old_locations: locations.filter(|&location| location != NOWHERE).collect(),
        };
        identity.pair(|_, _, op| {
            let symbol = op.symbol.or(op.holder.is_none().then_some(0))?;
            Some(mix(symbol, op.name))
        });
        identity.pair(|_, _, op| Some(mix(op.computation, (op.scope, op.location))));
        if !identity.old_locations.is_empty() {
            identity.pair(|identity, side, op| {
                let may_be_same = side == Before || !identity.old_locations.contains(&op.location);
                may_be_same.then(|| mix(op.computation, op.scope))
            });
        }
        let mut alike = identity.equal_by(|_, _, op| Some(mix(op.shape, (op.scope, op.location))));
        alike.sort_unstable();
        alike
            .retain(|&(old, new)| identity.has_common_context(old, new) && identity.join(old, new));
        identity.spread(alike);
        if !identity.old_locations.is_empty() {
            identity.pair(|_, _, op| (op.location != NOWHERE).then(|| mix(op.shape, op.location)));
            identity.pair_changed_in_place();
        }
        identity
    }

    pub fn partner(&self, side: Side, op: usize) -> Option<usize> {
        self.partners[side][op]
    }

    /// The ops that went, or those that are new.
    pub fn free(&self, side: Side) -> &[usize] {
        &self.free[side]
    }

    pub fn is_free(&self, side: Side, op: usize) -> bool {
        self.partner(side, op).is_none()
    }

    /// Each op that stays, before and after, in the order of the text after.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.partners[After].iter().enumerate().filter_map(|(new, old)| Some(((*old)?, new)))
    }

    /// What a value of the text before is in the text after, if its op stays.
    pub fn value_after(&self, value: Value) -> Option<Value> {
        Some(Value { op: self.partner(Before, value.op)?, ..value })
    }

    /// Where all the ops of a location are still there by name, they are the same however they changed.
    fn pair_changed_in_place(&mut self) {
        let mut counts: FxHashMap<(u64, u64), [usize; 2]> = FxHashMap::default();
        for side in Side::BOTH {
            for op in self.free[side].iter().map(|&at| &self.graphs[side].ops[at]) {
                counts.entry((op.location, op.name)).or_default()[side as usize] += 1;
            }
        }
        let is_unsettled = |(_, [old, new]): &(_, [usize; 2])| *old > 0 && old != new;
        let mut unsettled: FxHashSet<u64> =
            counts.into_iter().filter(is_unsettled).map(|((location, _), _)| location).collect();
        unsettled.insert(NOWHERE);
        self.pair(|_, _, op| {
            (!unsettled.contains(&op.location)).then(|| mix(op.name, (op.scope, op.location)))
        });
    }

    /// Two ops that read alike but for their operands need a location, a holder or an operand in common.
    fn has_common_context(&self, old: usize, new: usize) -> bool {
        let Sides([before, after]) = self.graphs;
        let mut operands = before.operands(old).iter().zip(after.operands(new));
        before.ops[old].location != NOWHERE
            || before.ops[old].holder.and_then(|it| self.partner(Before, it))
                == after.ops[new].holder
            || operands.any(|(&old, &new)| self.value_after(old) == Some(new))
    }

    fn pair(&mut self, key: impl Fn(&Self, Side, &Op) -> Option<u64>) {
        let mut fresh = self.equal_by(key);
        fresh.retain(|&(old, new)| self.join(old, new));
        self.spread(fresh);
    }

    fn equal_by(&self, key: impl Fn(&Self, Side, &Op) -> Option<u64>) -> Vec<(usize, usize)> {
        if self.free.0.iter().any(Vec::is_empty) {
            return Vec::new();
        }
        let [old, new] = Side::BOTH.map(|side| {
            let keyed = |&at: &usize| Some((key(self, side, &self.graphs[side].ops[at])?, at));
            self.free[side].iter().filter_map(keyed).collect()
        });
        pair_by_key(old, new)
    }

    /// Goes on from new pairs to the ops that they use.
    fn spread(&mut self, mut fresh: Vec<(usize, usize)>) {
        while !fresh.is_empty() {
            fresh = self.definers_of(&fresh);
            // Of several equal ops, CSE keeps the first.
            fresh.sort_unstable();
            fresh.retain(|&(old, new)| self.join(old, new));
        }
        for side in Side::BOTH {
            self.free[side].retain(|&at| self.partners[side][at].is_none());
        }
    }

    /// Where an op stays, an operand's definition that reads as it did is the same op.
    fn definers_of(&self, users: &[(usize, usize)]) -> Vec<(usize, usize)> {
        let Sides([before, after]) = self.graphs;
        let operands = users.iter().map(|&(old, new)| (before.operands(old), after.operands(new)));
        let values = operands
            .filter(|(old, new)| old.len() == new.len())
            .flat_map(|(old, new)| old.iter().zip(new))
            .filter(|(old, new)| old.slot == new.slot);
        let is_alike = |&(old, new): &(usize, usize)| {
            let (old, new) = (&before.ops[old], &after.ops[new]);
            old.shape == new.shape
                && (old.location == new.location || !self.old_locations.contains(&new.location))
        };
        values
            .filter_map(|(old, new)| old.definer().zip(new.definer()))
            .filter(|&(old, new)| self.is_free(Before, old) && self.is_free(After, new))
            .filter(is_alike)
            .collect()
    }

    fn join(&mut self, old: usize, new: usize) -> bool {
        let are_free = self.is_free(Before, old) && self.is_free(After, new);
        if are_free {
            (self.partners[Before][old], self.partners[After][new]) = (Some(new), Some(old));
        }
        are_free
    }
}
