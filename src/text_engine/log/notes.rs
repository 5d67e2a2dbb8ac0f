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
    let is_unfinished = sweep.begun > sweep.ended + sweep.inferred && !step.is_whole;
    if sweep.has_failed || (is_unfinished && has_error && step.output.is_empty()) {
        step.verdict = Verdict::Failed;
    } else if is_unfinished && !step.output.is_empty() {
        step.verdict = Verdict::Crashed;
        step.diagnostics.push(Diagnostic::new(Severity::Error, format!("'{}' crashed", step.name)));
    }
    let notes = [
        (sweep.is_cut, gap("its dump is cut off")),
        (
            !sweep.is_cut && step.op_count.is_none(),
            gap("the log does not show the IR after this pass"),
        ),
        (
            is_unfinished && step.op_count.is_some(),
            gap("the log does not show what this pass left of every op"),
        ),
        (is_start && step.op_count.is_some(), gap("the log does not show the IR before this pass")),
        (
            sweep.pass.name == UNLOGGED,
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

pub fn note(step: &mut RecordedStep, Note(kind, text): Note) {
    add_note(step, kind, text.into());
}

pub fn note_left_out(step: &mut RecordedStep, op: &str) {
    let text = format!(
        "the module has several of {op}, and the log does not say which this is, so that dump is left out"
    );
    add_note(step, NoteKind::DumpLeftOut, text);
}

fn add_note(step: &mut RecordedStep, kind: NoteKind, text: String) {
    step.diagnostics.push(Diagnostic { kind: Some(kind), ..Diagnostic::new(Severity::Note, text) });
}
