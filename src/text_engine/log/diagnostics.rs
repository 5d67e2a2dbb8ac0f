//! Reads diagnostics and crashes back from what a tool printed.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::Regex;

use super::header::Pass;
use crate::engine::messages;
use crate::engine::protocol::{Diagnostic, Frame, Position, Severity};
use crate::ir::locations;

/// A build log has the diagnostics of other compilers too.
const OTHER_SOURCES: [&str; 10] =
    [".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hpp", ".inc", ".rs", ".td"];
const LONGEST_STACK: usize = 64 << 10;

pub fn parse(text: &[u8]) -> Vec<Diagnostic> {
    let (mut diagnostics, mut is_ours) = (Vec::<Diagnostic>::new(), false);
    let may_be_one = |line: &&[u8]| {
        ["error: ", "warning: ", "remark: ", "note: "].iter().any(|word| line.contains_str(word))
    };
    for line in text.lines().filter(may_be_one) {
        match (parse_line(&line.to_str_lossy()), diagnostics.last_mut()) {
            (Some(note), Some(last)) if note.severity == Severity::Note && is_ours => {
                last.add_note(note)
            }
            (Some(said), _) if said.severity != Severity::Note => {
                let is_foreign =
                    |at: &Position| OTHER_SOURCES.iter().any(|ending| at.file.ends_with(ending));
                is_ours = !said.position().is_some_and(is_foreign);
                diagnostics.extend(is_ours.then_some(said));
            }
            _ => {}
        }
    }
    diagnostics
}

/// From where the tool began to report its own crash.
pub fn stack_in(text: &[u8]) -> Option<Vec<u8>> {
    let start = messages::crash_start(text)?;
    Some(text[start..].iter().copied().take(LONGEST_STACK).collect())
}

/// The pass that MLIR's note on a reproducer names, if it names only one.
pub(super) fn failed_pass(said: &[Diagnostic]) -> Option<Pass> {
    let mut notes = said.iter().rev().flat_map(|said| &said.notes);
    let mut classes = notes.find_map(|note| messages::endings::running_passes(&note.message))?;
    classes.dedup();
    classes.pop().filter(|_| classes.is_empty()).map(Pass::parse)
}

/// MLIR always says where, if only that it does not know.
fn parse_line(line: &str) -> Option<Diagnostic> {
    static SHAPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let place = r"(?:within split at (?:.*?):(\d+) offset )?(?:(loc\(.*?\))|<unknown>:0|(.*?):(\d+):(\d+))";
        Regex::new(&format!(r"^{place}: (error|warning|remark|note): (?:(loc\(.*?\)): )?(.*)$"))
            .ok()
    });
    // An exception of MLIR's Python bindings has the place after the severity.
    static RAISED: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"^ ?(error|warning|remark|note): "([^"]*)"(:\d+:\d+): "#).ok()
    });
    let line = RAISED.as_ref()?.replace(line, "$2$3: $1: ");
    let parts = SHAPE.as_ref()?.captures(&line)?;
    let severities = [Severity::Error, Severity::Warning, Severity::Remark, Severity::Note];
    let severity = severities.into_iter().find(|severity| severity.to_string() == parts[6])?;
    let number = |at: usize| parts.get(at)?.as_str().parse::<u32>().ok();
    let place = match parts.get(2).or(parts.get(7)) {
        Some(location) => locations::read("", location.as_str().as_bytes()),
        None => {
            let line = number(4).map(|line| line.saturating_add(number(1).unwrap_or(1)) - 1);
            let position = parts.get(3).zip(line).zip(number(5));
            locations::Place {
                name: None,
                position: position
                    .map(|((file, line), column)| (file.as_str().into(), line, column)),
            }
        }
    };
    let mut diagnostic = Diagnostic::new(severity, &parts[8]);
    diagnostic.frames.extend(Frame::of(place));
    diagnostic.op = diagnostic.op_in_message();
    Some(diagnostic)
}
