//! Compares two outlines op by op. Pure: no files, processes or terminal.
//!
//! `matching` guesses which op became which. `verdict` then compares each pair exactly, so a poor
//! guess can make a diff longer but can never make it hide a change. `rows` lays the two texts
//! side by side, and `words` marks what differs within a line.

mod functions;
mod matching;
mod pairs;
mod rows;
mod verdict;
mod words;

use std::sync::Arc;

pub use rows::{Cell, Row};
pub use verdict::{Counts, Mark};
pub use words::{Word, WordKind};

use crate::ir::{ItemId, Outline};
use pairs::Pairs;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Before,
    After,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Before, Self::After];

    pub fn other(self) -> Self {
        match self {
            Self::Before => Self::After,
            Self::After => Self::Before,
        }
    }
}

/// One value for each side.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sides<T>(pub [T; 2]);

impl<T> Sides<T> {
    pub fn from_fn(make: impl FnMut(Side) -> T) -> Self {
        Self(Side::BOTH.map(make))
    }
}

impl<T> std::ops::Index<Side> for Sides<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        &self.0[side as usize]
    }
}

impl<T> std::ops::IndexMut<Side> for Sides<T> {
    fn index_mut(&mut self, side: Side) -> &mut T {
        &mut self.0[side as usize]
    }
}

pub struct Diff {
    pub outlines: Sides<Arc<Outline>>,
    pub counts: Counts,
    /// Every line of both texts, in order.
    pub rows: Vec<Row>,
    pairs: Pairs,
    rows_of_lines: Sides<Vec<u32>>,
}

impl Diff {
    pub fn new(before: Arc<Outline>, after: Arc<Outline>) -> Self {
        let pairs = matching::match_items(Sides([&before, &after]));
        Self::of_pairs(before, after, pairs)
    }

    /// Compares texts in two languages, where all of one is removed and all of the other is added.
    pub fn unpaired(before: Arc<Outline>, after: Arc<Outline>) -> Self {
        let pairs = Pairs::none(Sides([&before, &after]));
        Self::of_pairs(before, after, pairs)
    }

    fn of_pairs(before: Arc<Outline>, after: Arc<Outline>, pairs: Pairs) -> Self {
        let outlines = Sides([&*before, &*after]);
        let verdicts = verdict::judge(outlines, &pairs);
        let rows = rows::lay_out(outlines, &pairs, &verdicts);
        let rows_of_lines = Sides::from_fn(|side| {
            (0..rows.len() as u32).filter(|&row| rows[row as usize][side].is_some()).collect()
        });
        Self {
            outlines: Sides([before, after]),
            counts: verdicts.counts,
            rows,
            pairs,
            rows_of_lines,
        }
    }

    /// Whether the texts are the same but for names, spacing and comments.
    pub fn is_empty(&self) -> bool {
        self.counts == Counts::default()
    }

    pub fn row_of(&self, side: Side, line: u32) -> Option<usize> {
        self.rows_of_lines[side].get(line as usize).map(|&row| row as usize)
    }

    /// The item on the other side that this one became, or came from.
    pub fn partner(&self, side: Side, item: ItemId) -> Option<ItemId> {
        self.pairs.partner(side, item)
    }

    /// The words of a line with long literals folded, marked where its counterpart differs.
    /// If the line is changed, the other side has the counterpart's words.
    pub fn words(&self, side: Side, cell: Cell) -> Sides<Vec<Word>> {
        let outlines = Sides::from_fn(|side| &*self.outlines[side]);
        words::marked(outlines, &self.pairs, side, cell)
    }
}
