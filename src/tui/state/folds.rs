//! Which rows are folded away: runs without changes, runs of constants, what is not followed, and regions that the user closed.

use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::debug::following::Narrowed;
use crate::diff::{SHORTEST_FOLD, Side};
use crate::ir::ItemId;
use crate::present::listing::{self, CONTEXT};
use crate::timeline::Comparison;

#[derive(Default)]
pub struct Folds {
    pub shows_unchanged: bool,
    /// The rows of the current comparison that the user has unfolded.
    pub opened: Vec<Range<usize>>,
    /// The part of the current comparison that is followed, if something is.
    pub narrowed: Option<Narrowed>,
    /// The runs of constants in the current comparison that are folded until they are opened.
    pub constants: Vec<Range<usize>>,
    /// The rows that were shown on purpose, and not only as the context of another.
    asked_for: Vec<Range<usize>>,
    /// Ops whose regions are closed, by identity, so that they stay closed from step to step.
    closed: FxHashSet<u64>,
}

impl Folds {
    /// For each row, whether it is shown. A short diff is shown whole.
    pub fn shown(&self, comparison: &Comparison, height: usize) -> Vec<bool> {
        let diff = &comparison.diff;
        let mut shown = vec![true; diff.rows.len()];
        if let Some(narrowed) = &self.narrowed {
            shown.clone_from(&narrowed.rows);
        } else if !self.shows_unchanged && !diff.is_empty() && diff.rows.len() > height {
            shown = listing::near_changes(diff, CONTEXT);
            for range in &self.opened {
                shown[range.start..range.end.min(diff.rows.len())].fill(true);
                listing::show_function(diff, range.start, &mut shown);
            }
            for run in shown.chunk_by_mut(|a, b| a == b).filter(|run| run.len() < SHORTEST_FOLD) {
                run.fill(true);
            }
        }
        if !self.shows_unchanged && shown.iter().filter(|&&is_shown| is_shown).count() > height {
            self.constants.iter().for_each(|rows| shown[rows.clone()].fill(false));
        }
        for rows in &self.asked_for {
            shown[rows.start..rows.end.min(diff.rows.len())].fill(true);
        }
        for (_, rows) in self.closed_regions(comparison) {
            shown[rows].fill(false);
        }
        shown
    }

    /// Whether moving from change to change passes over a row.
    pub fn passes_over(&self, row: usize) -> bool {
        let run = self.constants.partition_point(|rows| rows.end <= row);
        let is_constant = self.constants.get(run).is_some_and(|rows| rows.contains(&row));
        (is_constant && !self.shows_unchanged)
            || self.narrowed.as_ref().is_some_and(|part| !part.rows[row])
    }

    pub fn close_opened(&mut self) {
        self.opened.clear();
        self.asked_for.clear();
    }

    /// Keeps open the same lines, when `row_after` gives each row's place in a new layout.
    pub fn move_opened(&mut self, row_after: impl Fn(usize) -> usize) {
        for rows in self.opened.iter_mut().chain(&mut self.asked_for) {
            let ends = [row_after(rows.start), row_after(rows.end.saturating_sub(1))];
            *rows = ends[0].min(ends[1])..ends[0].max(ends[1]) + 1;
        }
    }

    /// Makes sure that a row is shown, with its context.
    pub fn reveal(&mut self, comparison: &Comparison, row: usize) {
        self.open(comparison, row..row + 1);
        self.opened.push(row.saturating_sub(CONTEXT)..row + CONTEXT + 1);
    }

    /// Opens the closed regions that hide the first of these rows, or else the rows themselves.
    pub fn open(&mut self, comparison: &Comparison, rows: Range<usize>) {
        for (key, _) in self
            .closed_regions(comparison)
            .iter()
            .filter(|(_, hidden)| hidden.contains(&rows.start))
        {
            self.closed.remove(key);
        }
        self.opened.push(rows.clone());
        self.asked_for.push(rows);
    }

    pub fn toggle(&mut self, comparison: &Comparison, side: Side, item: ItemId) {
        let partner = comparison
            .diff
            .partner(side, item)
            .map(|partner| key(comparison, side.other(), partner));
        let was_closed = partner.is_some_and(|key| self.closed.remove(&key))
            | self.closed.remove(&key(comparison, side, item));
        if !was_closed {
            self.closed.insert(key(comparison, side, item));
        }
    }

    /// Closes every function, or opens everything if anything is closed.
    pub fn toggle_functions(&mut self, comparison: &Comparison) {
        if !self.closed_regions(comparison).is_empty() {
            return self.closed.clear();
        }
        for side in Side::BOTH {
            let outline = &comparison.diff.outlines[side];
            let functions = outline
                .ids()
                .filter(|&id| outline.is_function(id) && !outline.name(id).ends_with(b"module"));
            self.closed.extend(functions.map(|id| key(comparison, side, id)));
        }
    }

    pub fn forget_regions(&mut self) {
        self.closed.clear();
    }

    /// The rows between each closed op's first line and its last.
    fn closed_regions(&self, comparison: &Comparison) -> Vec<(u64, Range<usize>)> {
        let mut regions = Vec::new();
        for side in Side::BOTH.into_iter().filter(|_| !self.closed.is_empty()) {
            let (diff, outline) = (&comparison.diff, &comparison.diff.outlines[side]);
            for id in outline.ids().filter(|&id| outline.item(id).region_count > 0) {
                let (key, item) = (key(comparison, side, id), outline.item(id));
                if self.closed.contains(&key)
                    && let Some((first, last)) =
                        diff.row_of(side, item.line).zip(diff.row_of(side, item.last_line))
                    && first < last
                {
                    regions.push((key, first + 1..last));
                }
            }
        }
        regions
    }
}

/// An op is known by its ID. In text that no engine printed, it is known by its line.
fn key(comparison: &Comparison, side: Side, item: ItemId) -> u64 {
    let snapshot = &comparison.snapshots[side];
    let line = snapshot.outline.item(item).line;
    snapshot.op_at(line).map_or(u64::MAX - u64::from(line), |op| op.id)
}
