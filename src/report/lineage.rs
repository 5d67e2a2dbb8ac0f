//! Every op's history, as `passwalk why` tells it, in a form that compresses well.
//!
//! Neighbouring ops mostly have the same sentences, about ops whose IDs are close. So a number is
//! stored as its difference from the number in the same place of the op before.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::without_folders;
use crate::debug::lineage::History;
use crate::debug::op_history::{OpEvent, OpHistory, Relatives};
use crate::engine::protocol::OpId;
use crate::sync::both;

/// This many histories are held at a time.
const BATCH: usize = 2048;

#[derive(Default, Serialize)]
pub struct LineageTable {
    sentences: Vec<Sentence>,
    /// Each group has the ops that one step made from the same ops, as ranges.
    sibling_groups: Vec<Vec<OpId>>,
    /// Each op has a row in each of the three columns. This one has its ID and its group of siblings.
    ops: Column,
    /// This has the sentence of each event, and the op to look at for it.
    events: Column,
    /// This has the op's ancestors and descendants, as ranges.
    relatives: Column,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Sentence {
    step: usize,
    text: String,
    /// Whether it is about the op itself, and not about a relative.
    direct: bool,
    guess: bool,
}

/// Rows of numbers, each stored as its differences from the rows before.
#[derive(Default, Serialize)]
#[serde(transparent)]
struct Column {
    rows: Vec<Vec<i64>>,
    /// The number that last stood in each place.
    #[serde(skip)]
    last: Vec<u64>,
}

impl LineageTable {
    pub fn new(history: &History) -> Self {
        let (mut table, mut sentences, mut groups) =
            (Self::default(), FxHashMap::default(), FxHashMap::default());
        let histories = |ops: &[OpId]| {
            Vec::from_iter(ops.iter().filter_map(|&op| OpHistory::without_siblings(history, op)))
        };
        for batch in Vec::from_iter(history.all_ops()).chunks(BATCH) {
            let (first, second) = batch.split_at(batch.len() / 2);
            let (first, second) = both(|| histories(first), || histories(second));
            for op in first.into_iter().chain(second) {
                let parents = Vec::from_iter(op.parents.keys().copied());
                let group = *groups.entry((op.born, parents)).or_insert_with(|| {
                    table.sibling_groups.push(ranges(&op.siblings(history)));
                    table.sibling_groups.len() as u64 - 1
                });
                table.ops.push([op.op, group]);
                table.relatives.push(ranges(&op.relatives));
                table.events.push(op.events.into_iter().flat_map(|event| {
                    let shown = event.op;
                    let sentence =
                        *sentences.entry(Sentence::new(event)).or_insert_with_key(|new| {
                            table.sentences.push(new.clone());
                            table.sentences.len() as u64 - 1
                        });
                    [sentence, shown]
                }));
            }
        }
        table
    }
}

impl Sentence {
    fn new(mut event: OpEvent) -> Self {
        event.place = event.place.map(without_folders);
        Self {
            step: event.state,
            text: event.to_string(),
            direct: event.is_direct,
            guess: event.is_guess,
        }
    }
}

impl Column {
    fn push(&mut self, row: impl IntoIterator<Item = u64>) {
        let difference = |(at, number): (usize, u64)| {
            if at == self.last.len() {
                self.last.push(0);
            }
            number as i64 - std::mem::replace(&mut self.last[at], number) as i64
        };
        self.rows.push(row.into_iter().enumerate().map(difference).collect());
    }
}

/// The first and the last ID of each run of consecutive ones, in turn.
fn ranges(ops: &Relatives) -> Vec<OpId> {
    let ids = Vec::from_iter(ops.keys().copied());
    ids.chunk_by(|earlier, later| earlier + 1 == *later)
        .flat_map(|run| [run[0], run[run.len() - 1]])
        .collect()
}
