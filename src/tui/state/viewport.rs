//! Which lines of the before and after panes are on screen.

use std::rc::Rc;

use super::wrap::{LongLines, WrappedLine};
use super::{CodeView, Layout, Panes};
use crate::diff::Side::After;
use crate::diff::{Cell, Mark, Side, Sides};
use crate::language::MLIR;
use crate::present::compact::compact;
use crate::present::line::ShownLine;
use crate::present::listing::{self, Entry};
use crate::timeline::Comparison;

/// A line without changes, or one that is only around what is followed, wraps onto this many rows at most.
const MOST_CONTEXT_ROWS: usize = 4;
const WIDEST_BLAME: usize = 22;
const SCROLL_MARGIN: usize = 3;
const MOST_REMEMBERED_LINES: usize = 1000;

/// An entry that is on screen.
pub struct Placed {
    pub entry: usize,
    pub height: usize,
    pub lines: Sides<Option<Rc<WrappedLine>>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Geometry {
    pub panes: Panes,
    width: usize,
    height: usize,
    skip: usize,
    long_lines: LongLines,
}

/// What a line that has been made ready for the screen is filed under.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct LineKey {
    side: Side,
    row: u32,
    is_whole: bool,
}

impl CodeView {
    /// Room for the blame, the cursor's mark, the line number and the sign.
    pub fn gutter_width(&self) -> usize {
        let longest = self
            .comparison
            .iter()
            .flat_map(|made| &made.diff.outlines.0)
            .map(|outline| outline.line_count())
            .max();
        longest.unwrap_or(0).max(10).ilog10() as usize + 6 + self.blame_width
    }

    /// Scrolls, and takes the cursor along only as far as it must go.
    pub fn scroll(&mut self, entries: isize) {
        let last = self.entries.len().saturating_sub(1);
        let is_at_end = self.placed.last().is_none_or(|placed| placed.entry == last);
        if (entries > 0 && is_at_end) || (entries < 0 && self.top == 0) {
            return self.move_to_entry(
                self.cursor_entry().saturating_add_signed(entries),
                self.cursor.side,
            );
        }
        self.top = self.top.saturating_add_signed(entries).min(last);
        self.fill();
        let bottom = self.placed.last().map_or(self.top, |placed| placed.entry);
        let margin = self.margin().min((bottom - self.top) / 2);
        let within =
            self.cursor_entry().min(bottom.saturating_sub(margin + 1)).max(self.top + margin);
        if within != self.cursor_entry() {
            self.move_to_entry(within, self.cursor.side);
        }
    }

    /// Returns whether the panes have a new shape.
    pub(super) fn fit(&mut self, layout: &Layout, is_new: bool) -> bool {
        let whole = usize::from(layout.columns()[After].width);
        self.blame_width = if self.shows_blame { (whole / 4).clamp(4, WIDEST_BLAME) } else { 0 };
        let width = whole.saturating_sub(self.gutter_width());
        let height = usize::from(layout.code.height.saturating_sub(1));
        let geometry = Geometry {
            panes: layout.panes,
            width,
            height,
            skip: self.skip,
            long_lines: self.long_lines,
        };
        let is_reshaped = std::mem::replace(&mut self.geometry, geometry) != geometry;
        if is_new || is_reshaped || self.lines.len() > MOST_REMEMBERED_LINES {
            self.lines.clear();
        }
        is_reshaped
    }

    pub(super) fn lay_out(&mut self, comparison: &Comparison) {
        if std::mem::take(&mut self.needs_listing) {
            self.list(comparison);
            if !self.needs_centring {
                self.top = self.entry_above_cursor(
                    self.cursor_height.min(self.geometry.height.saturating_sub(1)),
                );
            }
        }
        self.place();
    }

    /// A step that keeps the cursor's place must not look as if it changed nothing.
    pub(super) fn bring_change_into_view(&mut self, comparison: &Comparison) {
        let is_change = |entry: &Entry| match entry {
            Entry::Row { row, .. } => comparison.diff.rows[*row as usize].is_change(),
            Entry::Gap(_) => false,
        };
        let shows_change =
            |view: &Self| view.placed.iter().any(|placed| is_change(&view.entries[placed.entry]));
        if self.entries.is_empty() || shows_change(self) {
            return;
        }
        let (cursor, top, height) = (self.cursor_entry(), self.top, self.geometry.height);
        let above = self.entries[..top].iter().rposition(is_change);
        let below = self.entries.iter().skip(cursor).position(is_change);
        let room = height.saturating_sub(listing::CONTEXT + 1);
        let below = below.map(|distance| self.entry_above(cursor + distance, room));
        // Scrolling stops at the cursor, so it may not reach either.
        let tops = [above.map(|change| change.saturating_sub(listing::CONTEXT)), below, Some(top)];
        for next in tops.into_iter().flatten() {
            self.top = next;
            self.place();
            if shows_change(self) {
                return;
            }
        }
    }

    fn list(&mut self, comparison: &Comparison) {
        let shown = self.folds.shown(comparison, self.geometry.height);
        self.entries =
            listing::entries(&comparison.diff.rows, &shown, self.geometry.panes != Panes::Split);
        // What fits the screen as it is gains nothing by the compact form.
        let (count, height) = (self.entries.len(), self.geometry.height);
        self.fits_whole = count <= height && self.geometry.long_lines == LongLines::Compact;
        self.fits_whole = self.fits_whole && self.entry_above(count, height) == 0;
    }

    fn margin(&self) -> usize {
        SCROLL_MARGIN.min(self.geometry.height / 4)
    }

    /// Scrolls as little as keeps the cursor in view, and lays out what is then on screen.
    fn place(&mut self) {
        let (height, cursor) = (self.geometry.height, self.cursor_entry());
        if self.entries.is_empty() {
            return self.placed.clear();
        }
        if std::mem::take(&mut self.needs_centring) {
            self.top = self.entry_above_cursor(height / 3);
        }
        let own_height = self.lay(cursor).height;
        let lowest = self.entry_above_cursor(height.saturating_sub(own_height + self.margin()));
        self.top = self.top.min(self.entry_above_cursor(self.margin())).max(lowest);
        // No empty rows at the bottom while there are lines above the top.
        self.top = self.top.min(self.entry_above(self.entries.len(), height));
        self.fill();
        self.cursor_height = self
            .placed
            .iter()
            .take_while(|placed| placed.entry < cursor)
            .map(|placed| placed.height)
            .sum();
    }

    fn fill(&mut self) {
        self.placed.clear();
        let mut used = 0;
        for entry in self.top..self.entries.len() {
            if used >= self.geometry.height {
                break;
            }
            let placed = self.lay(entry);
            used += placed.height;
            self.placed.push(placed);
        }
    }

    fn entry_above_cursor(&mut self, rows: usize) -> usize {
        self.entry_above(self.cursor_entry(), rows)
    }

    /// The earliest entry from which those before `entry` take no more than `rows`.
    fn entry_above(&mut self, mut entry: usize, mut rows: usize) -> usize {
        while let Some(left) =
            entry.checked_sub(1).and_then(|above| rows.checked_sub(self.lay(above).height))
        {
            (entry, rows) = (entry - 1, left);
        }
        entry
    }

    fn lay(&mut self, entry: usize) -> Placed {
        let mut placed = Placed { entry, height: 1, lines: Sides::default() };
        let (Entry::Row { row, only }, Some(comparison)) = (&self.entries[entry], &self.comparison)
        else {
            return placed;
        };
        let is_split = self.geometry.panes == Panes::Split;
        let cells = &comparison.diff.rows[*row as usize];
        let is_whole = self.fits_whole
            || *row as usize == self.cursor.row && only.is_none_or(|only| only == self.cursor.side);
        for side in Side::BOTH
            .into_iter()
            .filter(|&side| is_split || side == listing::main_side(cells, *only))
        {
            let Some(cell) = cells[side] else { continue };
            let line = self.lines.entry(LineKey { side, row: *row, is_whole });
            let line = line.or_insert_with(|| {
                let mut geometry = self.geometry;
                let owner = comparison.diff.outlines[side].owner(cell.line);
                let followed = self.folds.narrowed.as_ref().zip(owner);
                // A function that lost many arguments would push what is followed off the screen.
                if !is_whole && followed.is_some_and(|(part, id)| !part.items[side][id as usize]) {
                    geometry.height = geometry.height.min(MOST_CONTEXT_ROWS);
                }
                geometry.fit(comparison, side, cell, is_whole).into()
            });
            placed.height = placed.height.max(line.pieces.len());
            placed.lines[side] = Some(line.clone());
        }
        placed
    }
}

impl Geometry {
    fn fit(&self, comparison: &Comparison, side: Side, cell: Cell, is_whole: bool) -> WrappedLine {
        let Self { width, height, skip, long_lines, .. } = *self;
        let (diff, snapshot) = (&comparison.diff, &comparison.snapshots[side]);
        let layer = snapshot.layer_at(cell.line);
        let is_compact = long_lines == LongLines::Compact && !is_whole;
        if is_compact && skip == 0 && snapshot.language == MLIR {
            let words = &diff.words(side, cell)[side];
            let line =
                compact(&diff.outlines[side], cell.line, words, layer, width.saturating_sub(1));
            return WrappedLine::new(line, width, skip, 1..=height);
        }
        let mut line = ShownLine::new(diff, side, cell);
        layer.iter().for_each(|layer| line.add_layer(layer));
        let rows = match long_lines {
            LongLines::Cut => 1..=1,
            _ if is_compact => 1..=height,
            _ if is_whole || cell.mark == Mark::Changed => height..=height,
            _ => MOST_CONTEXT_ROWS.min(height)..=height,
        };
        WrappedLine::new(line, width, skip, rows)
    }
}
