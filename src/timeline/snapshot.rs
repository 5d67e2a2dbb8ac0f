//! The text of a state, ready to be read and compared.

use std::sync::Arc;

use super::{Outcome, Route};
use crate::diff::{Diff, Side, Sides};
use crate::engine::protocol::{Diagnostic, HiddenOp, OpId, Position, PrintedOp, Texts, View};
use crate::ir::Outline;
use crate::ir::layout::Head;
use crate::language::{Language, MLIR};
use crate::pipeline::Action;

pub struct Snapshot {
    pub language: &'static Language,
    pub outline: Arc<Outline>,
    pub is_invalid: bool,
    /// The ops that an engine printed, in text order. Any other text has none.
    ops: Vec<PrintedOp>,
    /// These are in the order of their lines too.
    hidden_ops: Vec<HiddenOp>,
    texts: Texts,
}

pub struct Comparison {
    pub snapshots: Sides<Arc<Snapshot>>,
    pub diff: Diff,
}

/// The text that an export step made, which is that step's state.
pub struct ExportedText<'a> {
    pub language: &'static Language,
    pub text: &'a [u8],
}

impl<'a> ExportedText<'a> {
    /// There is none unless the step to `state` is an export that succeeded, to a format with a language.
    pub fn of(route: &Route, state: usize, outcome: &'a Outcome) -> Option<Self> {
        let Action::Export(export) = route.action(state)? else { return None };
        let language = Language::of_format(&export.format.name())?;
        Some(Self { language, text: &outcome.product.as_ref()?.bytes })
    }
}

impl Snapshot {
    /// Reads a module as an engine printed it.
    pub fn new(view: View) -> anyhow::Result<Self> {
        Self::of_view(MLIR, view)
    }

    /// Reads MLIR that no engine printed.
    pub fn of_text(text: Vec<u8>) -> anyhow::Result<Self> {
        Self::in_language(MLIR, text)
    }

    pub fn in_language(language: &'static Language, text: Vec<u8>) -> anyhow::Result<Self> {
        Self::of_view(language, View { text: text.into(), ..View::default() })
    }

    fn of_view(language: &'static Language, view: View) -> anyhow::Result<Self> {
        let View { text, ops, mut hidden_ops, texts, is_invalid } = view;
        hidden_ops.sort_by_key(|op| op.line);
        anyhow::ensure!(
            text.len() <= crate::ir::MAX_TEXT_BYTES,
            "the module's text is too large to show"
        );
        let outline = Arc::new(language.outline(text.into_vec()));
        Ok(Self { language, outline, is_invalid, ops, hidden_ops, texts })
    }

    /// Whether it is the input as the user wrote it, so that its lines are those of the file.
    pub fn is_as_written(&self) -> bool {
        self.language == MLIR && self.ops.is_empty()
    }

    pub fn printed_ops(&self) -> &[PrintedOp] {
        &self.ops
    }

    pub fn hidden_ops(&self) -> &[HiddenOp] {
        &self.hidden_ops
    }

    /// Every op, printed or hidden, with its line or that of the op that hides it.
    pub fn ops_with_lines(&self) -> impl Iterator<Item = (OpId, u32)> {
        let hidden = self.hidden_ops.iter().map(|op| (op.id, op.line));
        self.ops.iter().map(|op| (op.id, op.line)).chain(hidden)
    }

    /// The ops, printed or hidden, from one line to another.
    pub fn ops_between(&self, first: u32, last: u32) -> impl Iterator<Item = OpId> {
        let printed = &self.ops[self.ops.partition_point(|op| op.line < first)..];
        let hidden = &self.hidden_ops[self.hidden_ops.partition_point(|op| op.line < first)..];
        let printed = printed.iter().take_while(move |op| op.line <= last).map(|op| op.id);
        printed.chain(hidden.iter().take_while(move |op| op.line <= last).map(|op| op.id))
    }

    /// The op that a line belongs to. A block's label belongs to the op around it.
    pub fn op_at(&self, line: u32) -> Option<&PrintedOp> {
        let mut items = self.outline.ancestry(self.outline.owner(line)?);
        items.find_map(|item| self.op_starting_at(self.outline.item(item).line))
    }

    pub fn op_starting_at(&self, line: u32) -> Option<&PrintedOp> {
        self.ops.get(self.ops.partition_point(|op| op.line < line)).filter(|op| op.line == line)
    }

    pub fn line_of(&self, id: OpId) -> Option<u32> {
        self.ops.iter().find(|op| op.id == id).map(|op| op.line)
    }

    /// Finds a diagnostic's op by its position or, in text with no locations, as the only op of its name.
    pub fn line_meant_by(&self, diagnostic: &Diagnostic) -> Option<u32> {
        let is_named = |op: &&PrintedOp| {
            let name =
                self.outline.owner(op.line).map(|item| self.outline.name(item)).unwrap_or_default();
            diagnostic
                .op
                .as_ref()
                .is_some_and(|wanted| Head { op: name, symbol: b"" }.is_named(wanted.as_bytes()))
        };
        let there: Vec<&PrintedOp> =
            diagnostic.position().iter().flat_map(|position| self.ops_from(position)).collect();
        let mut named = self.ops.iter().filter(is_named);
        let only = named.next().filter(|_| named.next().is_none());
        there.iter().copied().find(is_named).or(there.first().copied()).or(only).map(|op| op.line)
    }

    pub fn source_of(&self, op: &PrintedOp) -> Option<Position> {
        self.texts.position(op.origin)
    }

    /// The name that the model gave the op on this line.
    pub fn layer_at(&self, line: u32) -> Option<&str> {
        Some(&self.texts[self.op_starting_at(line)?.origin.layer?])
    }

    /// The ops whose locations lead back to this place in a source file.
    pub fn ops_from(&self, source: &Position) -> impl Iterator<Item = &PrintedOp> {
        let wanted = self.texts.find(&source.file).map(|file| (file, source.line, source.column));
        self.ops.iter().filter(move |op| wanted.is_some() && op.origin.source == wanted)
    }

    pub fn byte_size(&self) -> usize {
        self.outline.byte_size() + self.ops.len() * size_of::<PrintedOp>()
    }
}

impl Comparison {
    pub fn new(before: Arc<Snapshot>, after: Arc<Snapshot>) -> Self {
        let compare = if before.language == after.language { Diff::new } else { Diff::unpaired };
        let diff = compare(before.outline.clone(), after.outline.clone());
        Self { snapshots: Sides([before, after]), diff }
    }

    pub fn has_snapshots_of(&self, other: &Self) -> bool {
        Side::BOTH.iter().all(|&side| Arc::ptr_eq(&self.snapshots[side], &other.snapshots[side]))
    }

    pub fn changes_language(&self) -> bool {
        self.snapshots[Side::Before].language != self.snapshots[Side::After].language
    }

    /// Leaves out the snapshot before, which the previous comparison already counts.
    pub fn byte_size(&self) -> usize {
        self.snapshots[Side::After].byte_size()
            + self.diff.rows.len() * (size_of::<crate::diff::Row>() + 16)
    }
}
