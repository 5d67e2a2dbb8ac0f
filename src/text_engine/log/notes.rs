//! What a step says about how it ended, and about what its log leaves open.

use super::order::{Sweep, UNLOGGED};
use super::{RecordedStep, Verdict};
use crate::engine::protocol::{Diagnostic, NoteKind, Severity};

pub struct Note(pub NoteKind, pub &'static str);

pub const AFTER_PARTS: Note = gap(
    "until now the log showed only parts of the module, so what differs outside them may be older than this pass",
);
const RUNS_PASSES: Note = gap(
    "this pass runs others itself and the log does not show its end, so the steps just after it may be part of it and show its changes",
);
const INFERRED: Note = Note(
    NoteKind::InferredOrder,
    "only some ops have a dump of this pass, so its place among the passes around it is inferred",
);
pub const PARTS_ONLY: Note =
    Note(NoteKind::PartsOnly, "the log shows only these parts of the module, and not their order");
const BY_PARTS: Note = Note(
    NoteKind::DumpedByParts,
    "the log shows only the functions after this pass; its other changes appear with the next dump of the module",
);

const RESTATED: Note = gap(
    "its dump is in generic form, so each op with the same operands, types and numbers as before is shown as it was written then; keywords and what custom syntax leaves out cannot be compared, and P or --generic shows the dump itself",
);

pub const NO_RESULT: Note = gap("the log does not show the IR after this pass");
pub const AFTER_LAST_DUMP: Note =
    gap("the error comes after the last dump, and the log does not say from which pass, if any");
pub const MAY_HAVE_ENDED: Note = gap(
    "this pass was the last to begin, and the log does not show when passes end, so the error may be from something after it",
);
pub const ONE_OF_SEVERAL: Note =
    gap("other passes were running on other threads, and the error may be from one of those");
pub const NEW_RUN: Note =
    gap("another run starts here, so the diff is from IR that may have nothing to do with it");
pub const BY_TIME: Note = gap(
    "only the times of the files put these dumps after those before, and copying changes those",
);

pub const fn gap(text: &'static str) -> Note {
    Note(NoteKind::Gap, text)
}

/// What the steps around one say about it.
pub struct Setting {
    pub is_start: bool,
    pub is_doubtful: bool,
    /// Whether the last step dumped only parts of the module, in a log with no dumps from before passes.
    pub follows_parts: bool,
}

pub fn explain(step: &mut RecordedStep, sweep: &Sweep, setting: Setting) {
    let Setting { is_start, is_doubtful, follows_parts } = setting;
    let has_error = step.diagnostics.iter().any(|said| said.is_error());
    let is_unfinished = sweep.is_open() && !step.is_whole;
    if sweep.has_failed || (is_unfinished && has_error) {
        step.verdict = Verdict::Failed;
    }
    step.end_with(&sweep.ending);
    let notes = [
        (sweep.is_cut, gap("its dump is cut off")),
        (!sweep.is_cut && step.op_count.is_none(), NO_RESULT),
        (
            is_unfinished && step.op_count.is_some(),
            gap("the log does not show what this pass left of every op"),
        ),
        (is_start && step.op_count.is_some(), gap("the log does not show the IR before this pass")),
        (
            step.name == UNLOGGED,
            gap("the IR changed between two dumps, in passes that the log leaves out"),
        ),
        (sweep.anchor.is_empty() && sweep.inferred > 0 && !step.is_whole, BY_PARTS),
        (is_doubtful, INFERRED),
        (step.custom_before.is_some(), RESTATED),
        (sweep.may_be_running, RUNS_PASSES),
        (
            step.name == "inline" && sweep.begun == 0 && follows_parts,
            gap(
                "inline runs passes on functions itself, so those just before this step may be part of it",
            ),
        ),
        (is_start && step.op_count.is_some() && step.module.whole.is_none(), PARTS_ONLY),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).for_each(|(_, found)| note(step, found));
}

impl Note {
    pub fn said(self) -> Diagnostic {
        Diagnostic { kind: Some(self.0), ..Diagnostic::new(Severity::Note, self.1) }
    }
}

pub fn note(step: &mut RecordedStep, note: Note) {
    step.diagnostics.push(note.said());
}

pub fn note_left_out(step: &mut RecordedStep, op: &str) {
    let text = format!(
        "the module has several of {op}, and the log does not say which this is, so that dump is left out"
    );
    let kind = Some(NoteKind::DumpLeftOut);
    step.diagnostics.push(Diagnostic { kind, ..Diagnostic::new(Severity::Note, text) });
}
