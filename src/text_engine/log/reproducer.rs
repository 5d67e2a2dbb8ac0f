//! Finds a crash reproducer among the other lines of a log.

use bstr::ByteSlice;

use super::prefix::{Prefix, without_colour};
use super::scan::scan;

/// The last one, as a file of its own.
pub fn find_reproducer(log: &[u8]) -> Option<Vec<u8>> {
    let entry = log.rfind("mlir_reproducer")?;
    let opening = log[..entry].rfind("{-#")?;
    let line_start = log[..opening].rfind_byte(b'\n').map_or(0, |end| end + 1);
    let prefix = Prefix::like(&without_colour(&log[line_start..opening]), true);
    let lines: Vec<_> = log.lines().map(|line| prefix.clean(line)).collect();
    let first = log[..line_start].lines().count();
    let last = first + lines[first..].iter().position(|line| line.contains_str("#-}"))?;
    let is_module = |line: &std::borrow::Cow<[u8]>| {
        line.starts_with(b"module ") || line.starts_with(b"\"builtin.module\"")
    };
    // TensorFlow writes it on one line before the IR.
    let (module, end) = match first == last {
        true => (last + lines[last..].iter().position(is_module)?, lines.len()),
        false => (lines[..first].iter().rposition(is_module)?, first),
    };
    let aliases = lines[..module]
        .iter()
        .rev()
        .take_while(|line| matches!(line.first(), Some(b'#' | b'!')))
        .count();
    let text = bstr::join("\n", &lines[module - aliases..end]);
    let scanned = scan(&text, &Prefix::default(), false);
    (!scanned.is_cut)
        .then(|| [&scanned.ir, &b"\n"[..], &bstr::join("\n", &lines[first..=last]), b"\n"].concat())
}
