//! The wording of other programs' messages. It is matched only here, since it changes with their versions.

pub mod endings;

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use memchr::memmem::Finder;

/// MLIR adds this note, with the whole op, to whatever an op reports.
const CURRENT_OP: &str = "see current operation: ";
const CRASH_STARTS: [&str; 3] =
    ["PLEASE submit a bug report", "Please report issues to", "Stack dump:"];

/// The line after which LLVM lists a stack's frames, when it has no symbolizer.
pub const RAW_STACK: &str = "Stack dump without symbol names";

/// The line after which passwalk lists those frames by name.
pub const TIDY_STACK: &str = "Stack, innermost first:";

/// The op in "'scf.for' op expects…" or in "failed to legalize operation 'scf.for'".
pub fn named_op(message: &str) -> Option<&str> {
    let name = match message.split_once("' op ") {
        Some((before, _)) => before.rsplit_once('\'')?.1,
        None => message.split_once("operation '")?.1.split_once('\'')?.0,
    };
    Some(name).filter(|name| name.contains('.'))
}

/// The first line of the op that a note quotes.
pub fn quoted_op(note: &str) -> Option<&str> {
    Some(note.strip_prefix(CURRENT_OP)?.trim_start().lines().next().unwrap_or_default())
}

pub fn is_call_site(note: &str) -> bool {
    note == "called from"
}

pub fn is_from_verifier(message: &str) -> bool {
    message.contains("' op ")
}

pub fn is_illegal_op(message: &str) -> bool {
    message.starts_with("failed to legalize operation")
}

pub fn is_unknown_dialect(message: &str) -> bool {
    message.starts_with("Dialect `")
}

/// Whether a tool's error is about a dialect or a pass that the tool lacks.
pub fn is_about_lack(message: &str) -> bool {
    ["Dialect `", "does not refer to a registered pass", "unregistered dialect"]
        .iter()
        .any(|words| message.contains(words))
}

/// The rest of what MLIR's verifier of `expected-error` and its kin says of a diagnostic that nothing expects.
pub fn unexpected_diagnostic(message: &str) -> Option<&str> {
    Some(message.strip_prefix("unexpected ")?.split_once(": ")?.1)
}

/// FileCheck's notes that point into its input, the best guess at the intended place first.
pub const FILECHECK_PLACES: [&str; 5] = [
    "possible intended match here",
    "non-matching line after previous match is here",
    "match was here",
    "found here",
    "scanning from here",
];

/// FileCheck adds such a note for each variable that a failed line uses.
pub fn is_variable_value(note: &str) -> bool {
    note.starts_with("with \"")
}

pub fn is_undefined_variable(message: &str) -> bool {
    message.contains("undefined variable")
}

pub fn has_no_checks(message: &str) -> bool {
    message.starts_with("no check strings found")
}

/// A tool says this of a pass that runs on an interface, and not on modules.
pub fn is_unschedulable(output: &str) -> bool {
    output.contains("unable to schedule pass")
}

/// The op that a tool says a pass must be nested under.
pub fn required_anchor(output: &str) -> Option<&str> {
    Some(output.split_once("' restricted to '")?.1.split_once('\'')?.0)
}

/// Where a tool began to report its own crash. A failed assertion is on the line before.
pub fn crash_start(output: &[u8]) -> Option<usize> {
    let start = CRASH_STARTS.iter().filter_map(|words| output.find(words)).min()?;
    let before = output[..start].trim_end();
    let line_start = before.rfind_byte(b'\n').map_or(0, |end| end + 1);
    Some(if before[line_start..].contains_str("Assertion") { line_start } else { start })
}

/// A line of LLVM's report of a crash, if another thread had begun a line of IR before it.
pub fn crash_inside_line(output: &[u8]) -> Option<Range<usize>> {
    static FINDERS: LazyLock<[Finder; 2]> =
        LazyLock::new(|| [CRASH_STARTS[0], "Stack dump"].map(Finder::new));
    let mut starts = FINDERS.iter().filter_map(|finder| finder.find(output));
    let start = starts.find(|&start| start > 0 && output[start - 1] != b'\n')?;
    let line = &output[start..=start + output[start..].find_byte(b'\n')?];
    // Such words may also be in a string.
    (!line.contains(&b'"')).then_some(start..start + line.len())
}

/// Whether a line of a stack is LLVM's crash handler or its heading, and says nothing of the crash.
pub fn is_crash_handler(line: &str) -> bool {
    line.contains("llvm::sys::") || line.contains("Program arguments")
}

/// TFLite's quantizer warns of each such range.
pub fn is_range_too_wide(message: &str) -> bool {
    message.starts_with("Tensor range is too wide")
}

/// LiteRT's integer kernel for a division stops with this if a divisor is stored as 0.
pub fn is_division_by_zero(message: &str) -> bool {
    message.contains("div.cc") && message.contains("!= zero_point")
}

/// XLA's refinement says this where sizes depend on more than the shapes of the inputs.
pub fn has_dynamic_shapes(message: &str) -> bool {
    message.contains("has dynamic shapes")
}

/// LiteRT says this of a model whose ops need code that an application adds.
pub fn needs_more_ops(message: &str) -> bool {
    ["unresolved custom op", "Select TensorFlow op"].iter().any(|words| message.contains(words))
}

/// XLA's statuses hold whole diagnostics, each with a line of source and a dump of its op.
/// This gives the first error, without the status code and the quotations. Other text is kept.
pub fn first_xla_error(status: &str) -> String {
    let Some(line) = status.lines().find(|line| line.contains(": error: ")) else {
        return status.into();
    };
    line.replacen(": error: ", ": ", 1).replace("UNKNOWN: ", "").replace("INVALID_ARGUMENT: ", "")
}

/// Where TensorFlow starts to advise setting Python attributes to convert a tensor list.
pub fn tensor_list_advice_start(message: &str) -> Option<usize> {
    message.find(
        "Please consider using Select TF ops and disabling `_experimental_lower_tensor_list_ops`",
    )
}
