//! Compares two outlines op by op. Pure: no files, processes or terminal.
//!
//! `matching` guesses which op became which. `verdict` then compares each pair exactly, so a poor
//! guess can make a diff longer but can never make it hide a change. `rows` lays the two texts
//! side by side, and `words` marks what differs within a line. Where it is known what became of each op, `lineage`
//! takes the place of the guess.

mod constants;
mod functions;
mod lineage;
mod matching;
mod pairs;
mod rows;
mod verdict;
mod words;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use constants::SHORTEST_FOLD;
pub use lineage::{
    Descent, GroupId, ItemLink, OpCount, Rule, RuleKind, Rules, is_call_name, is_constant,
    is_constant_name, is_minor_name,
};
pub use rows::{Cell, Row};
pub use verdict::{Counts, Mark};
pub use words::{Word, WordKind, texts_of};

use crate::ir::{ItemId, Outline};
use lineage::Groups;
use pairs::Pairs;
use verdict::Verdicts;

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
    /// Every line of both texts, in order, and the lines that are [`Mark::Repeated`] among them.
    pub rows: Vec<Row>,
    /// Only a diff that is laid out by lineage has rules and groups.
    pub rules: Option<Rules>,
    groups: Option<Groups>,
    pairs: Pairs,
    verdicts: Verdicts,
    rows_of_lines: Sides<Vec<u32>>,
    constant_runs: OnceLock<Vec<Range<usize>>>,
}

impl Diff {
    pub fn new(before: Arc<Outline>, after: Arc<Outline>) -> Self {
        let pairs = matching::match_items(Sides([&before, &after]));
        Self::of_pairs(before, after, pairs, None)
    }

    /// Compares texts in two languages, where all of one is removed and all of the other is added.
    pub fn unpaired(before: Arc<Outline>, after: Arc<Outline>) -> Self {
        let pairs = Pairs::none(Sides([&before, &after]));
        Self::of_pairs(before, after, pairs, None)
    }

    /// Sets each op beside the ops that replaced it.
    pub fn by_lineage(before: Arc<Outline>, after: Arc<Outline>, descent: &Descent) -> Self {
        let (pairs, groups) = lineage::pair(Sides([&before, &after]), descent);
        Self::of_pairs(before, after, pairs, Some(groups))
    }

    fn of_pairs(
        before: Arc<Outline>,
        after: Arc<Outline>,
        pairs: Pairs,
        groups: Option<Groups>,
    ) -> Self {
        let outlines = Sides([&*before, &*after]);
        let verdicts = verdict::judge(outlines, &pairs);
        let cells = rows::mark_lines(outlines, &pairs, &verdicts);
        let rows = match &groups {
            Some(groups) => lineage::lay_out(outlines, &pairs, groups, cells),
            None => cells.interleave(rows::side_by_side),
        };
        let mut diff = Self {
            outlines: Sides([before, after]),
            counts: Counts::default(),
            rules: None,
            rows_of_lines: rows::rows_of_lines(&rows),
            constant_runs: OnceLock::new(),
            rows,
            groups,
            pairs,
            verdicts,
        };
        (diff.counts, diff.rules) = diff.summarize(&|_, _| true);
        diff
    }

    /// The counts and the rules of only those items that are flagged.
    pub fn summary_of(&self, items: &Sides<Vec<bool>>) -> (Counts, Option<Rules>) {
        self.summarize(&|side, id| items[side][id as usize])
    }

    fn summarize(&self, is_counted: &impl Fn(Side, ItemId) -> bool) -> (Counts, Option<Rules>) {
        let (Self { pairs, verdicts, .. }, outlines) =
            (self, Sides::from_fn(|side| &*self.outlines[side]));
        let rules = |groups| Rules::new(outlines, pairs, groups, verdicts, is_counted);
        (Counts::new(outlines, pairs, verdicts, is_counted), self.groups.as_ref().map(rules))
    }

    /// Whether the texts are the same but for names, spacing and comments.
    pub fn is_empty(&self) -> bool {
        self.counts == Counts::default()
    }

    /// Whether an item counts as added, removed, changed or moved.
    pub fn touches(&self, side: Side, item: ItemId) -> bool {
        let (outlines, mut counts) =
            (Sides::from_fn(|side| &*self.outlines[side]), Counts::default());
        counts.add(outlines, &self.pairs, &self.verdicts, side, item);
        counts != Counts::default()
    }

    /// Flags too the ops that lead the groups in which a flagged item changed, since its rule names those.
    /// A minor op brings in none, as it may be shared.
    pub fn add_leads(&self, items: &mut Sides<Vec<bool>>) {
        let Some(groups) = &self.groups else { return };
        for side in Side::BOTH {
            for id in self.outlines[side].ids() {
                let is_changed = items[side][id as usize]
                    && self.touches(side, id)
                    && !is_minor_name(self.outlines[side].name(id));
                let Some(group) = groups.of(side, id).filter(|_| is_changed) else { continue };
                let lead = groups.lead(group);
                for side in Side::BOTH {
                    items[side][lead[side] as usize] |= groups.of(side, lead[side]) == Some(group);
                }
            }
        }
    }

    /// The runs of constants that can be folded. The first call reads every row.
    pub fn constant_runs(&self) -> &[Range<usize>] {
        self.constant_runs.get_or_init(|| constants::find_runs(self))
    }

    pub fn row_of(&self, side: Side, line: u32) -> Option<usize> {
        self.rows_of_lines[side].get(line as usize).map(|&row| row as usize)
    }

    pub fn cell(&self, side: Side, line: u32) -> Option<Cell> {
        self.rows[self.row_of(side, line)?][side]
    }

    /// The item on the other side that this one became, or came from.
    pub fn partner(&self, side: Side, item: ItemId) -> Option<ItemId> {
        self.pairs.partner(side, item)
    }

    /// Whether this row is the one at which its group's main op stands beside its heir.
    pub fn leads_group(&self, row: usize) -> bool {
        let Some((groups, group)) = self.groups.as_ref().zip(self.rows[row].group()) else {
            return false;
        };
        let lead = groups.lead(group);
        // An op that was merged into another has its group at its own place.
        let side = if groups.of(Side::After, lead[Side::After]) == Some(group) {
            Side::After
        } else {
            Side::Before
        };
        self.row_of(side, self.outlines[side].item(lead[side]).line) == Some(row)
    }

    /// The words of a line with long literals folded, marked where its counterpart differs.
    /// If the line is changed, the other side has the counterpart's words.
    pub fn words(&self, side: Side, cell: Cell) -> Sides<Vec<Word>> {
        let outlines = Sides::from_fn(|side| &*self.outlines[side]);
        words::marked(outlines, &self.pairs, self.groups.as_ref(), side, cell)
    }
}
