//! What following each op would show, since the page cannot ask for that later.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::column::{Column, ranges};
use super::in_batches;
use crate::debug::following::{Following, Subject};
use crate::debug::lineage::History;
use crate::diff::Side;
use crate::engine::protocol::OpId;
use crate::timeline::{Comparison, Snapshot};

/// No op has this ID, so it stands for what the page follows when it opens.
const OPENING_SUBJECT: OpId = 0;

/// What is gathered from each state while its text is at hand.
#[derive(Default)]
pub struct FollowIndex {
    /// Each op that is ever printed, with the ops that it holds at that time.
    subjects: Vec<(OpId, Subject)>,
    printed: FxHashSet<OpId>,
    /// For an op that custom syntax hides, the ops whose lines stand for it.
    holders: FxHashMap<OpId, Vec<OpId>>,
    /// The steps that touch the op itself.
    own_changes: FxHashMap<OpId, Vec<u64>>,
    /// The steps that touch something in its regions.
    inner_changes: FxHashMap<OpId, Vec<u64>>,
}

/// Each subject has a row in each column.
#[derive(Default, Serialize)]
pub struct FollowTable {
    /// Whether the page opens with something followed.
    opens: bool,
    names: Vec<String>,
    /// This has the op's ID, the index of its name, and 1 if its regions are followed too.
    subjects: Column,
    /// This has the followed ops, as ranges.
    ops: Column,
    /// This has the steps that touch them.
    steps: Column,
}

impl FollowIndex {
    pub fn note_ops(&mut self, snapshot: &Snapshot) {
        for op in snapshot.printed_ops().iter().filter(|op| self.printed.insert(op.id)) {
            self.subjects
                .extend(Subject::at_line(snapshot, op.line).map(|subject| (op.id, subject)));
        }
        for op in snapshot.hidden_ops() {
            if let Some(holder) = snapshot.op_at(op.line) {
                push_new(self.holders.entry(op.id).or_default(), holder.id);
            }
        }
    }

    pub fn note_changes(&mut self, state: usize, comparison: &Comparison) {
        for side in Side::BOTH {
            let (snapshot, outline) =
                (&comparison.snapshots[side], &comparison.diff.outlines[side]);
            for item in outline.ids().filter(|&item| comparison.diff.touches(side, item)) {
                for around in outline.ancestry(item) {
                    let Some(op) = snapshot.op_starting_at(outline.item(around).line) else {
                        continue;
                    };
                    let changes = if around == item {
                        &mut self.own_changes
                    } else {
                        &mut self.inner_changes
                    };
                    if !push_new(changes.entry(op.id).or_default(), state as u64) {
                        break;
                    }
                }
            }
        }
    }

    pub fn into_table(mut self, history: &History, opening: Option<Subject>) -> FollowTable {
        let mut table = FollowTable { opens: opening.is_some(), ..FollowTable::default() };
        self.subjects.extend(opening.map(|subject| (OPENING_SUBJECT, subject)));
        let mut names = FxHashMap::default();
        let rows = in_batches(&self.subjects, |(_, subject)| self.follow(subject, history));
        for ((op, subject), (ops, steps)) in self.subjects.iter().zip(rows) {
            let name = *names.entry(&subject.name).or_insert_with(|| {
                table.names.push(subject.name.clone());
                table.names.len() as u64 - 1
            });
            table.subjects.push([*op, name, subject.has_contents.into()]);
            table.ops.push(ops);
            table.steps.push(steps);
        }
        table
    }

    fn follow(&self, subject: &Subject, history: &History) -> (Vec<u64>, BTreeSet<u64>) {
        let following = Following::new(subject.clone(), history);
        let holders = following.ops().flat_map(|op| self.holders.get(&op)).flatten().copied();
        let ops = BTreeSet::from_iter(following.ops().chain(holders));
        let changes = [&self.own_changes].into_iter();
        let changes = changes.chain(subject.has_contents.then_some(&self.inner_changes));
        let steps = changes.flat_map(|changes| ops.iter().flat_map(|op| changes.get(op)).flatten());
        let steps = steps.copied().collect();
        (ranges(ops), steps)
    }
}

/// Returns false if the list already ends with this number.
fn push_new(list: &mut Vec<u64>, number: u64) -> bool {
    let is_new = list.last() != Some(&number);
    list.extend(is_new.then_some(number));
    is_new
}
