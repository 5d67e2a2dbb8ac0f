//! Finds the cursor's op again in another step, another form, or an edited file.

use std::sync::Arc;

use crate::diff::Side::{After, Before};
use crate::diff::{Diff, Side};
use crate::engine::protocol::{OpId, Position};
use crate::timeline::{Comparison, Key, Snapshot};

/// An anchor stays as it is until the user moves, so that stepping away and back returns to the same op.
#[derive(Clone)]
pub struct Anchor {
    input: Key,
    snapshot: Arc<Snapshot>,
    line: u32,
    /// The op, then each op that has been seen to take its place.
    ids: Vec<OpId>,
    source: Option<Position>,
    /// The side that it was on, if the IDs are those of a run that has been replaced.
    pub side_in_old_run: Option<Side>,
}

impl Anchor {
    pub fn new(input: Key, snapshot: &Arc<Snapshot>, line: u32) -> Self {
        let op = snapshot.op_at(line);
        let (ids, source) =
            (op.map(|op| op.id).into_iter().collect(), op.and_then(|op| snapshot.source_of(op)));
        Self { input, snapshot: snapshot.clone(), line, ids, source, side_in_old_run: None }
    }

    /// The replacements that lineage found are tried before those that a diff suggested.
    pub fn note_replacements(&mut self, op: OpId, replacements: &[OpId]) {
        if self.ids.first() == Some(&op) && !self.ids[1..].starts_with(replacements) {
            self.ids.splice(1..1, replacements.iter().copied());
        }
    }

    /// Returns the side and the line where the anchor's op now is.
    pub fn find(&mut self, input: Key, comparison: &Comparison) -> (Side, u32) {
        let after = &comparison.snapshots[After];
        if input != self.input || self.side_in_old_run.is_some() {
            let side = self.side_in_old_run.unwrap_or(After);
            let snapshot = &comparison.snapshots[side];
            let line = self.after_edit(snapshot).unwrap_or_else(|| self.by_function(snapshot));
            // Text that does not parse has no ops to hold on to.
            if !snapshot.printed_ops().is_empty() {
                *self = Self::new(input, snapshot, line);
            }
            return (side, line);
        }
        let line_in = |side: Side| {
            let snapshot = &comparison.snapshots[side];
            let is_same_snapshot = Arc::ptr_eq(snapshot, &self.snapshot);
            is_same_snapshot
                .then_some(self.line)
                .or_else(|| self.ids.iter().find_map(|&id| snapshot.line_of(id)))
        };
        match (line_in(After), line_in(Before)) {
            (Some(line), before) => {
                // The ops of a text have no IDs until they are traced, and stepping back needs one.
                let partner = comparison.diff.cell(After, line).and_then(|cell| cell.counterpart);
                let op = partner
                    .filter(|_| before.is_none())
                    .and_then(|line| comparison.snapshots[Before].op_at(line));
                self.ids.extend(op.map(|op| op.id));
                (After, line)
            }
            (None, Some(line)) => {
                let partner = comparison.diff.cell(Before, line).and_then(|cell| cell.counterpart);
                let replacement = partner.or_else(|| self.by_source(after));
                self.ids.extend(replacement.and_then(|line| after.op_at(line)).map(|op| op.id));
                partner.map_or((Before, line), |line| (After, line))
            }
            (None, None) => {
                (After, self.by_source(after).unwrap_or_else(|| self.by_function(after)))
            }
        }
    }

    /// Among the ops from the same place in the source, this finds one of the same name.
    /// Failing that it takes the last, because a lowering puts its helpers first.
    fn by_source(&self, snapshot: &Snapshot) -> Option<u32> {
        let name_at = |snapshot: &Snapshot, line| {
            Some(snapshot.outline.name(snapshot.outline.owner(line)?).to_vec())
        };
        let lines: Vec<u32> = snapshot.ops_from(self.source.as_ref()?).map(|op| op.line).collect();
        let name = name_at(&self.snapshot, self.line);
        lines.iter().find(|&&line| name_at(snapshot, line) == name).or(lines.last()).copied()
    }

    /// Finds the line that is the same distance into the same function, or into the text.
    fn by_function(&self, snapshot: &Snapshot) -> u32 {
        let (old, new) = (&self.snapshot.outline, &snapshot.outline);
        let within =
            old.owner(self.line).and_then(|item| old.function_of(item)).and_then(|function| {
                let same_function = new
                    .ids()
                    .find(|&id| new.is_function(id) && new.symbol(id) == old.symbol(function))?;
                Some(
                    (new.item(same_function).line + self.line - old.item(function).line)
                        .min(new.item(same_function).last_line),
                )
            });
        within.unwrap_or(self.line).min(new.line_count().saturating_sub(1))
    }

    /// Identities and source lines do not survive an edit, so this compares the texts.
    fn after_edit(&self, snapshot: &Snapshot) -> Option<u32> {
        let diff = Diff::new(self.snapshot.outline.clone(), snapshot.outline.clone());
        let row = diff.row_of(Before, self.line)?;
        let counterpart = diff.rows[row][Before]?.counterpart;
        counterpart
            .or_else(|| diff.rows[row..].iter().find_map(|row| row[After]).map(|cell| cell.line))
    }
}
