//! The lineage between two states, and the comparison that it lays out.

use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::lineage::{History, StepLineage};
use crate::diff::Side::{After, Before};
use crate::diff::{Descent, Diff, ItemLink, Sides};
use crate::engine::protocol::{Link, LinkKind, OpId};
use crate::ir::ItemId;
use crate::timeline::{Comparison, Outcome, Route, Snapshot, Walk};

/// Over many steps, one op can come from a large part of the module.
const MOST_SOURCES: usize = 16;

type Labels = Option<Arc<[OpId]>>;

#[derive(Clone, Default)]
pub struct Transition {
    steps: Vec<Arc<StepLineage>>,
    /// The links of one step of which no more is known, in the place of `steps`.
    links: Vec<Link>,
    /// For a state that is only text, the ID that these steps know each of its ops by.
    labels: Sides<Labels>,
}

/// Where an op is in a text.
#[derive(Clone, Copy)]
struct Place {
    item: ItemId,
    /// Whether custom syntax hides the op, so that the item is the op that holds it.
    is_hidden: bool,
}

impl Transition {
    /// Starts at the state that the walk holds.
    pub fn start(walk: &mut Walk) -> Result<Self> {
        let labels = StepLineage::of_start(walk)?.labels();
        Ok(Self { labels: Sides([labels.clone(), labels]), ..Self::default() })
    }

    /// One step, between two states that an engine holds.
    pub fn of_links(links: Vec<Link>) -> Self {
        Self { links, ..Self::default() }
    }

    /// Takes the steps between two states from a history that has them.
    pub fn of_history(
        history: &History,
        route: &Route,
        states: RangeInclusive<usize>,
    ) -> Option<Self> {
        let ends = Sides([*states.start(), *states.end()]);
        let labels = |side| history.labels(ends[side]).filter(|_| route.has_text_at(ends[side]));
        let steps = history.0.get(ends[Before] + 1..=ends[After])?.to_vec();
        Some(Self { steps, links: Vec::new(), labels: Sides::from_fn(labels) })
    }

    /// Runs and traces the step to a state.
    pub fn run(&mut self, walk: &mut Walk, route: &Route, state: usize) -> Result<Option<Outcome>> {
        let (outcome, step) = StepLineage::of_step(walk, route, state)?;
        let labels = step.labels().or(self.labels[After].take());
        self.labels[After] = labels.filter(|_| walk.text().is_some());
        self.steps.push(step.into());
        Ok(outcome)
    }

    /// Returns the steps so far, and starts again where they end.
    pub fn split_off(&mut self) -> Self {
        let labels = Sides::from_fn(|_| self.labels[After].clone());
        std::mem::replace(self, Self { labels, ..Self::default() })
    }

    /// The snapshots are those of its first and its last state.
    pub fn compare(&self, snapshots: Sides<Arc<Snapshot>>) -> Comparison {
        let Sides([before, after]) = snapshots.clone();
        let has_ops = !before.is_as_written() && !after.is_as_written();
        if before.language != after.language
            || before.outline.text == after.outline.text
            || !has_ops
        {
            return Comparison::new(before, after);
        }
        let descent = self.descent(Sides([&before, &after]));
        let diff = Diff::by_lineage(before.outline.clone(), after.outline.clone(), &descent);
        Comparison { snapshots, diff }
    }

    fn descent(&self, snapshots: Sides<&Snapshot>) -> Descent {
        let ops = Sides::from_fn(|side| places(snapshots[side], self.labels[side].as_deref()));
        let by_id = Sides::from_fn(|side| FxHashMap::from_iter(ops[side].iter().copied()));
        let mut descent = Descent::default();
        for &(id, old) in &ops[Before] {
            let Some(new) = by_id[After].get(&id) else { continue };
            match (old.is_hidden, new.is_hidden) {
                (false, false) => descent.kept.push(Sides([old.item, new.item])),
                (true, true) => {}
                _ => {
                    let (from, to) = (old.item, new.item);
                    descent.links.push(ItemLink { from, to, is_merge: false, is_guess: false });
                    // The body of a named linalg op is read as made from that op when it comes into view.
                    let (side, item) = if old.is_hidden { (After, to) } else { (Before, from) };
                    let name = snapshots[side].outline.name(item);
                    if name.ends_with(b".yield") && name != b"linalg.yield" {
                        descent.implicit.push((side, item));
                    }
                }
            }
        }
        let is_new = |item: &ItemId| {
            let op = snapshots[After].op_starting_at(snapshots[After].outline.item(*item).line);
            let is_function = snapshots[After].outline.is_function(*item);
            !is_function && op.is_some_and(|op| !by_id[Before].contains_key(&op.id))
        };
        self.for_each_link(&by_id[Before], |&Link { from, to, bond, is_guess }| {
            let Some((old, new)) = by_id[Before].get(&from).zip(by_id[After].get(&to)) else {
                return;
            };
            // The new op that took over a hidden body has taken over from the op that had it.
            let holder = snapshots[After]
                .outline
                .item(new.item)
                .parent
                .filter(|holder| old.is_hidden && !new.is_hidden && is_new(holder));
            let heirs = [new.item].into_iter().chain(holder);
            let is_merge = bond == LinkKind::Absorbed;
            descent.links.extend(heirs.map(|to| ItemLink {
                from: old.item,
                to,
                is_merge,
                is_guess,
            }));
        });
        descent
    }

    /// Gives the links that lead from the first state's ops, through all the steps.
    fn for_each_link(&self, first_ops: &FxHashMap<OpId, Place>, mut take: impl FnMut(&Link)) {
        self.links.iter().for_each(&mut take);
        let steps: Vec<_> = self.steps.iter().filter(|step| !step.is_empty()).collect();
        if let [only] = steps[..] {
            return only.links().iter().for_each(take);
        }
        let mut arrivals: FxHashMap<OpId, Vec<Link>> = FxHashMap::default();
        for link in steps.iter().flat_map(|step| step.links()) {
            let earlier = arrivals.get(&link.from).into_iter().flatten();
            let joined = earlier.map(|first| Link {
                from: first.from,
                is_guess: first.is_guess || link.is_guess,
                ..*link
            });
            let direct = first_ops.contains_key(&link.from).then_some(*link);
            let links: Vec<Link> = direct.into_iter().chain(joined).collect();
            let known = arrivals.entry(link.to).or_default();
            known.extend(links.into_iter().take(MOST_SOURCES.saturating_sub(known.len())));
        }
        arrivals.values().flatten().for_each(&mut take);
    }
}

fn places(snapshot: &Snapshot, labels: Option<&[OpId]>) -> Vec<(OpId, Place)> {
    let (printed, outline) = (snapshot.printed_ops(), &snapshot.outline);
    let labels = labels.filter(|labels| labels.len() == printed.len());
    let shown = printed.iter().enumerate().map(|(at, op)| {
        // Of two ops on one line, the first stands for both.
        let is_hidden = at > 0 && printed[at - 1].line == op.line;
        (labels.map_or(op.id, |labels| labels[at]), op.line, is_hidden)
    });
    let hidden = snapshot.hidden_ops().iter().map(|op| (op.id, op.line, true));
    let place = |(id, line, is_hidden)| Some((id, Place { item: outline.owner(line)?, is_hidden }));
    shown.chain(hidden).filter_map(place).collect()
}
