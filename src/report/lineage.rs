//! Every op's history, as `passwalk why` tells it, in a form that compresses well.
//!
//! Neighbouring ops mostly have the same sentences, about ops whose IDs are close. So most numbers
//! are stored as the difference from an earlier number of the same kind.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::column::{Column, ranges};
use super::source::SourceText;
use super::{in_batches, without_folders};
use crate::debug::lineage::History;
use crate::debug::op_history::{OpEvent, OpHistory};

#[derive(Default, Serialize)]
pub struct LineageTable {
    sentences: Vec<Sentence>,
    /// Each row has the ops that one step made from the same ops, as ranges.
    sibling_groups: Column,
    /// Each op has a row here and in the columns below. This one has its ID, its group of
    /// siblings, and its line of the input or 0.
    ops: Column,
    /// This has the sentence of each of the op's events.
    events: Column,
    /// This has the op to look at for each event, as the difference from the last with that sentence.
    targets: Column,
    /// This has the op's ancestors and descendants that are not among its targets, as ranges.
    relatives: Column,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Sentence {
    step: usize,
    text: String,
    /// Whether it is about the op itself, and not about a relative.
    direct: bool,
    guess: bool,
    /// The part of the text that names a line of the input, and that line.
    place: Option<(String, u32)>,
}

impl LineageTable {
    pub fn new(history: &History, source: &SourceText) -> Self {
        let (mut table, mut sentences, mut groups) =
            (Self::default(), FxHashMap::default(), FxHashMap::default());
        let ops = Vec::from_iter(history.all_ops());
        for mut op in in_batches(&ops, |&op| OpHistory::without_siblings(history, op)).flatten() {
            let parents = Vec::from_iter(op.parents.keys().copied());
            let group = *groups.entry((op.born, parents)).or_insert_with(|| {
                table.sibling_groups.push(ranges(op.siblings(history).into_keys()))
            });
            let mut targets = Vec::new();
            for event in op.events {
                let target = event.op;
                let sentence =
                    *sentences.entry(Sentence::new(event, source)).or_insert_with_key(|new| {
                        table.sentences.push(new.clone());
                        table.sentences.len() - 1
                    });
                op.relatives.remove(&target);
                targets.push((sentence, target));
            }
            let line = op.source.and_then(|position| source.line_of(&position));
            table.ops.push([op.op, group, line.unwrap_or(0).into()]);
            table.events.push(targets.iter().map(|&(sentence, _)| sentence as u64));
            table.targets.push_keyed(targets);
            table.relatives.push(ranges(op.relatives.into_keys()));
        }
        table
    }
}

impl Sentence {
    fn new(mut event: OpEvent, source: &SourceText) -> Self {
        let line = event.place.as_ref().and_then(|place| source.line_of(place.position.as_ref()?));
        event.place = event.place.map(without_folders);
        Self {
            step: event.state,
            text: event.to_string(),
            direct: event.is_direct,
            guess: event.is_guess,
            place: event.place.map(|place| place.to_string()).zip(line),
        }
    }
}
