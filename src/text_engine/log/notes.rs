//! What a step says about how it ended, and about what its log leaves open.

use super::order::{Sweep, UNLOGGED};
use super::{RecordedStep, Verdict};
use crate::engine::protocol::{Diagnostic, Severity};

pub const AFTER_PARTS: &str = "until now the log showed only parts of the module, so what differs outside them may be older than this pass";
const INSIDE_INLINE: &str =
    "inline runs passes on functions itself, so those just after this step may be part of it";
pub const INFERRED: &str =
    "only some ops have a dump of this pass, so its place among the passes around it is inferred";
pub const PARTS_ONLY: &str = "the log shows only these parts of the module, and not their order";
pub const BY_PARTS: &str = "the log shows only the functions after this pass; its other changes appear with the next dump of the module";

/// What the steps around one say about it.
pub struct Setting {
    pub is_start: bool,
    pub is_doubtful: bool,
    /// In a log with no dumps from before passes.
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
        (sweep.is_cut, "its dump is cut off"),
        (!sweep.is_cut && step.op_count.is_none(), "the log does not show the IR after this pass"),
        (
            is_unfinished && step.op_count.is_some(),
            "the log does not show what this pass left of every op",
        ),
        (is_start && step.op_count.is_some(), "the log does not show the IR before this pass"),
        (
            sweep.pass.name == UNLOGGED,
            "the IR changed between two dumps, in passes that the log leaves out",
        ),
        (sweep.anchor.is_empty() && sweep.inferred > 0 && !step.is_whole, BY_PARTS),
        (is_doubtful, INFERRED),
        (step.name == "inline" && sweep.inferred > 0 && step.is_partial, INSIDE_INLINE),
        (
            step.name == "inline" && sweep.begun == 0 && follows_parts,
            "inline runs passes on functions itself, so those just before this step may be part of it",
        ),
        (is_start && step.op_count.is_some() && step.module.whole.is_none(), PARTS_ONLY),
    ];
    notes.into_iter().filter(|found| found.0).for_each(|(_, text)| note(step, text));
}

pub fn note(step: &mut RecordedStep, text: impl Into<String>) {
    step.diagnostics.push(Diagnostic::new(Severity::Note, text));
}
