//! What a compiler says, and where.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::OpId;
use crate::engine::messages;
use crate::ir::{Outline, locations};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Remark,
    Note,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    /// Set for those of passwalk's own notes that later code must find again.
    pub kind: Option<NoteKind>,
    /// Where it happened, then each call site that led there.
    pub frames: Vec<Frame>,
    /// The name of the op that it is about.
    pub op: Option<String>,
    /// That op before the step, and after it.
    pub op_ids: [Option<OpId>; 2],
    pub notes: Vec<Diagnostic>,
}

/// What a note says about the gaps in a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoteKind {
    /// The log has only some parts of the module so far.
    PartsOnly,
    /// The pass ran on the module, and only its functions were dumped.
    DumpedByParts,
    /// The pass's place among the others is inferred.
    InferredOrder,
    /// A dump is left out, so the module is not what the compiler had.
    DumpLeftOut,
    /// Any other gap.
    Gap,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frame {
    pub name: Option<String>,
    pub position: Option<Position>,
}

/// Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub file: Arc<str>,
    pub line: u32,
    pub column: u32,
}

impl Diagnostic {
    pub fn new(severity: Severity, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            severity,
            message,
            kind: None,
            frames: Vec::new(),
            op: None,
            op_ids: [None; 2],
            notes: Vec::new(),
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn op_in_message(&self) -> Option<String> {
        messages::named_op(&self.message).map(Into::into)
    }

    /// If this is the note that quotes the op, that op's name.
    pub fn quoted_op(&self) -> Option<Option<String>> {
        let outline = Outline::parse(messages::quoted_op(&self.message)?.into());
        Some(
            outline
                .ids()
                .next()
                .map(|first| String::from_utf8_lossy(outline.name(first)).into_owned()),
        )
    }

    /// For a note as a tool prints it, where call sites and the op are notes too.
    pub fn add_note(&mut self, note: Self) {
        match note.quoted_op() {
            Some(op) => self.op = op.or(self.op.take()),
            None if messages::is_call_site(&note.message) => self.frames.extend(note.frames),
            None => self.notes.push(note),
        }
    }

    pub fn position(&self) -> Option<&Position> {
        self.frames.iter().find_map(|frame| frame.position.as_ref())
    }
}

impl Frame {
    /// `None` if the location says nothing.
    pub fn of(place: locations::Place) -> Option<Self> {
        let position =
            place.position.map(|(file, line, column)| Position { file: file.into(), line, column });
        Some(Self { name: place.name, position }).filter(|frame| *frame != Self::default())
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(["error", "warning", "remark", "note"][*self as usize])
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.name, &self.position) {
            (Some(name), Some(position)) => write!(formatter, "{position} ({name})"),
            (Some(name), None) => formatter.write_str(name),
            (None, Some(position)) => position.fmt(formatter),
            (None, None) => formatter.write_str("an unknown location"),
        }
    }
}
