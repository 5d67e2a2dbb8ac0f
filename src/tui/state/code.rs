//! The before and after panes: what they compare, and where the cursor is.

use std::rc::Rc;
use std::sync::Arc;

use regex::bytes::Regex;
use rustc_hash::FxHashMap;

use super::anchor::Anchor;
use super::cursor_placement::CursorTarget;
use super::folds::Folds;
use super::viewport::{Geometry, LineKey, Placed};
use super::wrap::{LongLines, WrappedLine};
use super::{Layout, Panes};
use crate::debug::following::Following;
use crate::diff::Side::{After, Before};
use crate::diff::{Counts, Rules, Side, Sides};
use crate::engine::protocol::{Diagnostic, OpId, Severity};
use crate::ir::ItemId;
use crate::present::listing::{self, Entry};
use crate::timeline::{Comparison, Key, Outcome, Snapshot};

/// Without IDs, each diagnostic means a search of the text.
const MOST_FLAGS_BY_TEXT: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub row: usize,
    pub side: Side,
}

pub struct CodeView {
    pub comparison: Option<Arc<Comparison>>,
    /// Why there is no comparison.
    pub problem: Option<String>,
    pub is_waiting: bool,
    /// Whether the IR is an earlier step's, shown because the selected step has none.
    pub shows_last_good: bool,
    /// Whether the IR is from a log or a tool, whose diagnostics name no op by its ID.
    pub is_text: bool,
    pub entries: Vec<Entry>,
    pub placed: Vec<Placed>,
    pub cursor: Cursor,
    /// The lines that have a diagnostic.
    pub flagged: Sides<FxHashMap<u32, Severity>>,
    pub search: Option<Regex>,
    pub folds: Folds,
    pub long_lines: LongLines,
    pub shows_blame: bool,
    pub blame_width: usize,
    /// How many characters are scrolled out to the left.
    pub skip: usize,
    /// Where the cursor was before each jump.
    pub jump_list: Vec<Anchor>,
    /// Whoever changes the folds sets this.
    pub needs_listing: bool,
    pub needs_centring: bool,
    pub(super) top: usize,
    /// How far down the screen the cursor is, which stepping keeps.
    pub(super) cursor_height: usize,
    /// Whether all that is listed fits the screen with no line left compact.
    pub(super) fits_whole: bool,
    pub(super) has_user_moved: bool,
    pub(super) anchor: Option<Anchor>,
    pub(super) target: Option<CursorTarget>,
    pub(super) input: Option<Key>,
    pub(super) outcome: Option<Arc<Outcome>>,
    pub(super) following: Option<Arc<Following>>,
    pub(super) geometry: Geometry,
    pub(super) lines: FxHashMap<LineKey, Rc<WrappedLine>>,
}

impl Default for CodeView {
    fn default() -> Self {
        Self {
            comparison: None,
            problem: None,
            is_waiting: true,
            shows_last_good: false,
            is_text: false,
            entries: Vec::new(),
            placed: Vec::new(),
            cursor: Cursor { row: 0, side: After },
            flagged: Sides::default(),
            search: None,
            folds: Folds::default(),
            long_lines: LongLines::default(),
            shows_blame: false,
            blame_width: 0,
            skip: 0,
            jump_list: Vec::new(),
            needs_listing: false,
            needs_centring: false,
            top: 0,
            cursor_height: usize::MAX,
            fits_whole: false,
            has_user_moved: false,
            anchor: None,
            target: None,
            input: None,
            outcome: None,
            following: None,
            geometry: Geometry::default(),
            lines: FxHashMap::default(),
        }
    }
}

impl CodeView {
    pub fn show(
        &mut self,
        shown: Option<Result<Arc<Comparison>, String>>,
        input: Key,
        outcome: Option<&Arc<Outcome>>,
        following: Option<&Arc<Following>>,
        layout: &Layout,
    ) {
        self.is_waiting = shown.is_none();
        self.problem = shown.clone().and_then(Result::err);
        let comparison = shown.and_then(Result::ok);
        let has_new_outcome = outcome.map(Arc::as_ptr) != self.outcome.as_ref().map(Arc::as_ptr);
        let has_new_rows =
            comparison.as_ref().map(Arc::as_ptr) != self.comparison.as_ref().map(Arc::as_ptr);
        let has_new_subject =
            following.map(Arc::as_ptr) != self.following.as_ref().map(Arc::as_ptr);
        let old = std::mem::replace(&mut self.comparison, comparison);
        (self.outcome, self.following) = (outcome.cloned(), following.cloned());
        let Some(comparison) = self.comparison.clone() else {
            self.entries.clear();
            return self.placed.clear();
        };

        if has_new_rows || has_new_subject {
            self.folds.narrowed = following.map(|following| following.narrow(&comparison));
            self.folds.constants = comparison.diff.constant_runs().to_vec();
            self.needs_listing = true;
        }
        let is_reshaped = self.fit(layout, has_new_rows || has_new_subject);
        let laid_out_again =
            old.filter(|old| has_new_rows && !has_new_outcome && old.has_snapshots_of(&comparison));
        let is_new = (has_new_rows || has_new_outcome) && laid_out_again.is_none();
        if is_new {
            self.place_cursor(&comparison, input);
        } else if let Some(old) = laid_out_again {
            self.keep_place(&old, &comparison);
        }
        if has_new_subject {
            self.folds.close_opened();
            self.folds.opened.push(self.cursor.row..self.cursor.row + 1);
        }
        if is_new || has_new_subject {
            self.leave_folded_rows(&comparison);
        }
        let has_target = self.target.is_some();
        self.go_to_target(&comparison);
        self.needs_listing |= is_new || is_reshaped;
        self.lay_out(&comparison);
        if is_new && !has_target {
            self.bring_change_into_view(&comparison);
        }
    }

    /// Of the comparison on screen, or of its part that is followed.
    pub fn counts(&self) -> Option<Counts> {
        let whole = self.comparison.as_ref()?.diff.counts;
        Some(self.folds.narrowed.as_ref().map_or(whole, |part| part.counts))
    }

    /// `None` until the comparison on screen is laid out by lineage.
    pub fn rules(&self) -> Option<&Rules> {
        let whole = &self.comparison.as_ref()?.diff.rules;
        self.folds.narrowed.as_ref().map_or(whole, |part| &part.rules).as_ref()
    }

    /// The index of the entry that holds the cursor.
    pub fn cursor_entry(&self) -> usize {
        let Cursor { row, side } = self.cursor;
        let holds = |entry: &Entry| match entry {
            Entry::Row { row: at, only } => {
                *at as usize == row && only.is_none_or(|only| only == side)
            }
            Entry::Gap(rows) => rows.contains(&(row as u32)),
        };
        self.entries.iter().position(holds).unwrap_or(0)
    }

    pub fn cursor_line(&self) -> Option<u32> {
        Some(self.comparison.as_ref()?.diff.rows.get(self.cursor.row)?[self.cursor.side]?.line)
    }

    pub fn cursor_item(&self) -> Option<ItemId> {
        self.comparison.as_ref()?.diff.outlines[self.cursor.side].owner(self.cursor_line()?)
    }

    pub fn cursor_op(&self) -> Option<OpId> {
        let snapshot = &self.comparison.as_ref()?.snapshots[self.cursor.side];
        Some(snapshot.op_at(self.cursor_line()?)?.id)
    }

    /// Puts the cursor on an entry, on the given side if that has a line.
    pub fn move_to_entry(&mut self, entry: usize, side: Side) {
        let Some(comparison) = self.comparison.clone() else { return };
        let (row, only) = match self.entries.get(entry.min(self.entries.len().saturating_sub(1))) {
            Some(Entry::Row { row, only }) => (*row as usize, *only),
            Some(Entry::Gap(rows)) => (rows.start as usize, None),
            None => return,
        };
        let has_choice =
            self.geometry.panes == Panes::Split && comparison.diff.rows[row][side].is_some();
        let side =
            if has_choice { side } else { listing::main_side(&comparison.diff.rows[row], only) };
        self.cursor = Cursor { row, side };
        self.anchor_at_cursor();
        self.has_user_moved = true;
    }

    /// Goes to a line wherever it is, unfolding what hides it.
    pub fn jump_to(&mut self, side: Side, line: u32) {
        let before = self.anchor.take();
        self.jump_list.extend(before);
        self.go_to(side, line);
        self.anchor_at_cursor();
        self.has_user_moved = true;
    }

    pub fn jump_back(&mut self) -> bool {
        let Some((comparison, input)) = self.comparison.clone().zip(self.input) else {
            return false;
        };
        let Some(mut anchor) = self.jump_list.pop() else { return false };
        let (side, line) = anchor.find(input, &comparison);
        self.go_to(side, line);
        self.anchor = Some(anchor);
        true
    }

    pub fn seek_op(&mut self, op: OpId) {
        self.target = Some(CursorTarget::Op(op));
    }

    pub fn seek_match(&mut self) {
        self.target = Some(CursorTarget::Match);
    }

    pub fn seek_note(&mut self) {
        self.target = self.search.is_some().then_some(CursorTarget::Note);
    }

    /// Tells the cursor where to go in the steps that do not have its op.
    pub fn note_replacements(&mut self, op: OpId, replacements: &[OpId]) {
        self.anchor.iter_mut().for_each(|anchor| anchor.note_replacements(op, replacements));
    }

    /// Makes the next step that has an error open on it.
    pub fn seek_error(&mut self) {
        self.has_user_moved = false;
    }

    /// Has the cursor's line found again by its text, since the step is about to run with another build.
    pub fn anchor_by_text(&mut self) {
        if self.cursor_line().is_some() && !self.shows_last_good {
            self.anchor_at_cursor();
        }
        self.anchor
            .iter_mut()
            .for_each(|anchor| _ = anchor.side_in_old_run.get_or_insert(self.cursor.side));
    }

    /// Forgets the cursor's place, for a module that has nothing to do with the last.
    pub fn forget_place(&mut self) {
        (self.anchor, self.has_user_moved) = (None, false);
        self.jump_list.clear();
    }

    /// Where a diagnostic's op is on screen. In text that did not parse, that is its own line.
    pub fn line_of(&self, diagnostic: &Diagnostic) -> Option<(Side, u32)> {
        let snapshots = &self.comparison.as_ref()?.snapshots;
        if snapshots[After].is_as_written() {
            let last = snapshots[After].outline.line_count().checked_sub(1)?;
            return Some((After, diagnostic.position()?.line.saturating_sub(1).min(last)));
        }
        let ids = diagnostic.op_ids.iter().rev().flatten();
        let line_in = |snapshot: &Snapshot| match self.is_text {
            true => snapshot.line_meant_by(diagnostic),
            false => ids.clone().find_map(|&id| snapshot.line_of(id)),
        };
        [After, Before].into_iter().find_map(|side| Some((side, line_in(&snapshots[side])?)))
    }

    pub(super) fn flag_lines(&mut self, comparison: &Comparison) {
        self.flagged = Sides::default();
        let Some(outcome) = self.outcome.clone() else { return };
        let mut worst: FxHashMap<OpId, Severity> = FxHashMap::default();
        for (index, diagnostic) in outcome.report.diagnostics.iter().enumerate() {
            let note_ids = diagnostic
                .notes
                .iter()
                .filter(|note| note.op == diagnostic.op)
                .flat_map(|note| note.op_ids);
            for id in diagnostic.op_ids.into_iter().chain(note_ids).flatten() {
                let severity = worst.entry(id).or_insert(diagnostic.severity);
                *severity = diagnostic.severity.min(*severity);
            }
            let is_unmarked = self.is_text || comparison.snapshots[After].is_as_written();
            if let Some((side, line)) = (is_unmarked && index < MOST_FLAGS_BY_TEXT)
                .then(|| self.line_of(diagnostic))
                .flatten()
            {
                self.flagged[side].insert(line, diagnostic.severity);
            }
        }
        for side in Side::BOTH.into_iter().filter(|_| !worst.is_empty()) {
            let ops = comparison.snapshots[side].printed_ops().iter();
            self.flagged[side].extend(ops.filter_map(|op| Some((op.line, *worst.get(&op.id)?))));
        }
    }

    pub(super) fn go_to(&mut self, side: Side, line: u32) {
        let Some(comparison) = &self.comparison else { return };
        let Some(row) = comparison.diff.row_of(side, line) else { return };
        let is_that_row = |placed: &Placed| matches!(self.entries.get(placed.entry), Some(Entry::Row { row: at, .. }) if *at as usize == row);
        self.needs_centring |= self.folds.opened.is_empty() || !self.placed.iter().any(is_that_row);
        self.cursor = Cursor { row, side };
        self.folds.reveal(comparison, row);
        self.needs_listing = true;
        let above = self.placed.iter().take_while(|placed| !is_that_row(placed));
        self.cursor_height = above.map(|placed| placed.height).sum();
    }

    pub(super) fn anchor_at_cursor(&mut self) {
        let place = self.comparison.as_ref().zip(self.input).zip(self.cursor_line());
        self.anchor = place.map(|((comparison, input), line)| {
            Anchor::new(input, &comparison.snapshots[self.cursor.side], line)
        });
    }
}
