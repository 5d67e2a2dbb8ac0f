//! Where the cursor goes when another comparison comes on screen.

use super::code::{CodeView, Cursor};
use crate::diff::Side;
use crate::diff::Side::{After, Before};
use crate::engine::protocol::OpId;
use crate::present::listing;
use crate::timeline::{Comparison, Key};

/// Where the cursor goes once the selected step is on screen.
#[derive(Clone, Copy)]
pub(super) enum CursorTarget {
    Op(OpId),
    Match,
    /// A match in a changed line, if there is one.
    Note,
}

impl CodeView {
    pub(super) fn go_to_target(&mut self, comparison: &Comparison) {
        let Some(target) = self.target.take() else { return };
        let line_in = |side| {
            let snapshot = &comparison.snapshots[side];
            let hit = || self.search.as_ref()?.find(&snapshot.outline.text);
            Some((
                side,
                match target {
                    CursorTarget::Op(op) => snapshot.line_of(op)?,
                    CursorTarget::Match | CursorTarget::Note => {
                        snapshot.outline.line_at(hit()?.end().saturating_sub(1) as u32)
                    }
                },
            ))
        };
        let changed = |side: Side| {
            let (search, outline) = (
                self.search.as_ref().filter(|_| matches!(target, CursorTarget::Note))?,
                &comparison.diff.outlines[side],
            );
            let mut cells = comparison
                .diff
                .rows
                .iter()
                .filter(|row| row.is_change())
                .filter_map(|row| row[side]);
            cells
                .find(|cell| search.is_match(outline.line(cell.line)))
                .map(|cell| (side, cell.line))
        };
        let found = changed(After).or_else(|| changed(Before));
        if let Some((side, line)) = found.or_else(|| line_in(After)).or_else(|| line_in(Before)) {
            self.jump_to(side, line);
        }
    }

    pub(super) fn place_cursor(&mut self, comparison: &Comparison, input: Key) {
        if self.input.replace(input) != Some(input) {
            self.folds.forget_regions();
        }
        self.folds.close_opened();
        self.flag_lines(comparison);
        let rows = &comparison.diff.rows;
        self.cursor = Cursor { row: 0, side: After };
        let diagnostics = self.outcome.iter().flat_map(|outcome| &outcome.report.diagnostics);
        let mut errors = diagnostics.filter(|diagnostic| diagnostic.is_error());
        let error = errors.next().and_then(|error| self.line_of(error));
        let is_unparsed = comparison.snapshots[After].is_as_written();

        if let Some((side, line)) = error.filter(|_| is_unparsed || !self.has_user_moved) {
            self.go_to(side, line);
        } else if comparison.changes_language() {
            // No op leads into the new text, so it opens at its top. The anchor waits for the way back.
            self.cursor_height = 0;
        } else if let Some((side, line)) =
            self.anchor.as_mut().map(|anchor| match self.shows_last_good {
                true => anchor.clone().find(input, comparison),
                false => anchor.find(input, comparison),
            })
        {
            self.cursor = Cursor { row: comparison.diff.row_of(side, line).unwrap_or(0), side };
            let row = self.cursor.row;
            self.folds
                .opened
                .push(row.saturating_sub(listing::CONTEXT)..row + listing::CONTEXT + 1);
        } else if let Some(row) =
            (0..rows.len()).find(|&row| rows[row].is_change() && !self.folds.passes_over(row))
        {
            self.cursor = Cursor { row, side: listing::main_side(&rows[row], None) };
            self.needs_centring = true;
            self.anchor_at_cursor();
        }
    }

    /// The two comparisons have the same lines in other rows.
    pub(super) fn keep_place(&mut self, old: &Comparison, new: &Comparison) {
        let row_after = |row: usize, side: Option<Side>| {
            let row = old.diff.rows.get(row).or(old.diff.rows.last())?;
            let side = listing::main_side(row, side.filter(|&side| row[side].is_some()));
            new.diff.row_of(side, row[side]?.line)
        };
        self.cursor.row = row_after(self.cursor.row, Some(self.cursor.side)).unwrap_or(0);
        self.folds.move_opened(|row| row_after(row, None).unwrap_or(0));
        self.folds.opened.push(self.cursor.row..self.cursor.row + 1);
        if self.has_user_moved {
            self.folds.open(new, self.cursor.row..self.cursor.row + 1);
        }
    }

    /// A cursor that is not on what is followed goes there. One that the user never moved leaves a run of constants.
    pub(super) fn leave_folded_rows(&mut self, comparison: &Comparison) {
        let (rows, here) = (&comparison.diff.rows, self.cursor.row);
        let is_astray = self.following.as_ref().is_some_and(|following| {
            !self.has_user_moved && self.cursor_op().is_none_or(|op| !following.has(op))
        });
        if here >= rows.len() || !(is_astray || self.folds.passes_over(here)) {
            return;
        }
        if self.has_user_moved && self.folds.narrowed.as_ref().is_none_or(|part| part.rows[here]) {
            return self.folds.open(comparison, here..here + 1);
        }
        let is_followed = |&row: &usize| {
            let op = |side: Side| comparison.snapshots[side].op_at(rows[row][side]?.line);
            let mut ops = Side::BOTH.into_iter().filter_map(op);
            self.following.as_ref().is_none_or(|following| ops.any(|op| following.has(op.id)))
        };
        let passes_over = |row| self.folds.passes_over(row);
        let mut shown = (0..rows.len()).filter(|&row| !passes_over(row)).filter(is_followed);
        let change =
            shown.clone().find(|&row| listing::is_stop(&comparison.diff, row, passes_over));
        let below = || shown.clone().find(|&row| row > here);
        if let Some(row) = change.or_else(below).or_else(|| shown.next()) {
            self.cursor = Cursor { row, side: listing::main_side(&rows[row], None) };
            self.needs_centring = true;
        }
    }
}
