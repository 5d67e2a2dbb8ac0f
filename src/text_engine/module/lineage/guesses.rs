//! The links that are guessed: by names, by order and by neighbours.

use super::graph::{Op, mix, pair_by_key};
use super::links::Linker;
use crate::diff::Side::{After, Before};
use crate::diff::Sides;
use crate::engine::protocol::LinkKind;

/// Aligning takes time for each pair of an old op and a new one. A run with more is split evenly.
const MOST_PAIRS: usize = 1 << 15;
/// What a sign that two ops belong together is worth, against the pull towards an even split.
const EVIDENCE: i32 = 16;

impl Linker<'_> {
    pub fn guess(&mut self) {
        let keys: [fn(&Op) -> u64; 3] = [|op| op.shape, |op| op.name, |op| op.stem];
        keys.into_iter().for_each(|key| self.guess_by(key));
        self.guess_by_order();
        self.guess_by_neighbours();
        self.guess_replacements();
    }

    fn guess_source(&mut self, old: usize, new: usize) {
        if self.sources[new].is_none() {
            self.link(old, new, LinkKind::Made, true);
        }
    }

    /// Pairs the ops of a location where as many went as came that are alike.
    fn guess_by(&mut self, key: fn(&Op) -> u64) {
        let Sides([before, after]) = self.identity.graphs;
        let (mut is_wanted, mut new_ops) = (vec![false; self.owners.len()], Vec::new());
        for &new in self.identity.free(After) {
            let Some(choice) = self.choices[new] else { continue };
            is_wanted[choice] |= self.sources[new].is_none();
            new_ops.push((mix(key(&after.ops[new]), choice), new));
        }
        let wanted = self.owners.iter().enumerate().filter(|&(choice, _)| is_wanted[choice]);
        let old_ops = wanted.flat_map(|(choice, owners)| {
            owners.candidates().iter().map(move |&old| (mix(key(&before.ops[old]), choice), old))
        });
        for (old, new) in pair_by_key(old_ops.collect(), new_ops) {
            self.guess_source(old, new);
        }
    }

    /// A lowering puts the new ops where the old one stood, so those between two ops whose sources
    /// are known come from the ops between those sources. Constants are hoisted, and do not count.
    fn guess_by_order(&mut self) {
        let after = self.identity.graphs[After];
        let placed = (0..after.ops.len()).filter(|&new| !after.operands(new).is_empty());
        let placed: Vec<usize> = placed.collect();
        let known: Vec<Option<usize>> = placed.iter().map(|&new| self.sources[new]).collect();
        let mut users = vec![None; after.ops.len()];
        for (&user, &source) in placed.iter().zip(&known) {
            after.definers(user).for_each(|definer| users[definer] = users[definer].or(source));
        }
        let mut start = 0;
        for gap in known.split(Option::is_some) {
            let (first, end) = (start, start + gap.len());
            start = end + 1;
            let earliest = first.checked_sub(1).and_then(|at| known[at]).unwrap_or(0);
            let latest = known.get(end).copied().flatten().unwrap_or(usize::MAX);
            let mut gap = placed[first..end].to_vec();
            gap.sort_by_key(|&new| self.choices[new]);
            let runs = Vec::from_iter(gap.chunk_by(|&a, &b| self.choices[a] == self.choices[b]));
            for run in runs {
                let Some(choice) = self.choices[run[0]] else { continue };
                let candidates = self.candidates_between(choice, earliest, latest);
                for (&new, at) in run.iter().zip(self.align(run, &candidates, &users)) {
                    self.guess_source(candidates[at], new);
                }
            }
        }
    }

    fn candidates_between(&self, choice: usize, earliest: usize, latest: usize) -> Vec<usize> {
        let (owners, before) = (&self.owners[choice], self.identity.graphs[Before]);
        let all = owners.candidates();
        let first = all.partition_point(|&old| old < earliest.min(latest));
        let end = all.partition_point(|&old| old <= earliest.max(latest));
        let between = match &all[first..end] {
            [] if !owners.is_nowhere => &all[first.saturating_sub(1)..all.len().min(end + 1)],
            between => between,
        };
        let between = &between[..between.len().min(MOST_PAIRS)];
        let placed = between.iter().copied().filter(|&old| !before.operands(old).is_empty());
        Some(Vec::from_iter(placed)).filter(|ops| !ops.is_empty()).unwrap_or_else(|| between.into())
    }

    /// Gives each op of a run the index of a candidate, in order, so that the most evidence agrees.
    /// `users` has, for each op after, the source of an op that uses it.
    fn align(&self, run: &[usize], candidates: &[usize], users: &[Option<usize>]) -> Vec<usize> {
        let width = candidates.len();
        let even = |at: usize| (2 * at + 1) * width / (2 * run.len());
        if width < 2 || run.len() * width > MOST_PAIRS {
            return (0..run.len()).map(even).filter(|_| width > 0).collect();
        }
        let Sides([before, after]) = self.identity.graphs;
        let evidence = |new: usize, old: usize| {
            let is_operand = |source| before.operands(old).iter().any(|value| value.op == source);
            let shares_operand = after.operands(new).iter().any(|value| match value.definer() {
                Some(definer) => self.sources[definer].is_some_and(is_operand),
                None => self.sources[value.op].is_some_and(|holder| {
                    before.operands(old).iter().any(|it| it.op == holder && it.slot == value.slot)
                }),
            });
            let shares_user = users[new]
                .is_some_and(|user| user == old || before.definers(user).any(|it| it == old));
            let shares_stem = before.ops[old].stem == after.ops[new].stem;
            EVIDENCE
                * (i32::from(shares_operand) + i32::from(shares_user) + 2 * i32::from(shares_stem))
        };
        // Each cell has the best score that ends with this op at this candidate, and the choice before.
        let mut cells = vec![(0, 0); run.len() * width];
        for (row, &new) in run.iter().enumerate() {
            let mut best_earlier = (row == 0).then_some((0, 0));
            for (at, &old) in candidates.iter().enumerate() {
                let staying = row.checked_sub(1).map(|above| (cells[above * width + at].0, at));
                // An op that went has most likely left something.
                let first_heir = if self.heirs[old].is_none() { 2 * EVIDENCE } else { 0 };
                let entering = best_earlier.map(|(score, from)| (score + first_heir, from));
                let (score, from) = entering.max(staying).unwrap_or_default();
                let pull = at.abs_diff(even(row)).min(3) as i32;
                cells[row * width + at] = (score + evidence(new, old) - pull, from);
                best_earlier = best_earlier.max(staying);
            }
        }
        let last_row = &cells[cells.len() - width..];
        let mut at = (0..width).max_by_key(|&at| last_row[at].0).unwrap_or_default();
        let mut chosen = vec![0; run.len()];
        for row in (0..run.len()).rev() {
            chosen[row] = at;
            at = cells[row * width + at].1;
        }
        chosen
    }

    /// An op that is still left was probably made for the same op as its new neighbours.
    fn guess_by_neighbours(&mut self) {
        let (identity, after) = (self.identity, self.identity.graphs[After]);
        for &user in identity.free(After).iter().rev() {
            let Some(old) = self.sources[user] else { continue };
            for new in after.definers(user) {
                if self.may_come_from(new, old) {
                    self.guess_source(old, new);
                }
            }
        }
        for &new in identity.free(After) {
            if self.sources[new].is_some() {
                continue;
            }
            let holder = after.ops[new].holder.filter(|&holder| after.ops[holder].symbol.is_none());
            let neighbours =
                after.definers(new).chain(holder).filter(|&it| identity.is_free(After, it));
            let mut sources = neighbours.filter_map(|neighbour| self.sources[neighbour]);
            let owners = self.choices[new].map(|choice| &self.owners[choice]);
            let located = owners.filter(|owners| !owners.is_nowhere).map(|it| it.candidates()[0]);
            if let Some(old) = sources.find(|&old| self.may_come_from(new, old)).or(located) {
                self.guess_source(old, new);
            }
        }
    }

    /// An op that left no trace probably went into what replaced its user, or the op around it.
    fn guess_replacements(&mut self) {
        let (identity, before) = (self.identity, self.identity.graphs[Before]);
        for &user in identity.free(Before).iter().rev() {
            let Some(heir) = self.heirs[user] else { continue };
            for old in before.definers(user).filter(|&old| identity.is_free(Before, old)) {
                if self.heirs[old].is_none() {
                    self.link(old, heir, LinkKind::Absorbed, true);
                }
            }
        }
        for &old in identity.free(Before) {
            let holder = before.ops[old].holder.filter(|&holder| {
                identity.is_free(Before, holder) && before.ops[holder].symbol.is_none()
            });
            if let (None, Some(heir)) = (self.heirs[old], holder.and_then(|it| self.heirs[it])) {
                self.link(old, heir, LinkKind::Absorbed, true);
            }
        }
    }
}
