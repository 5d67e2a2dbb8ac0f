//! Diagnostics as people want to read them: repeats grouped, and call sites folded.

use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use crate::engine::protocol::{Diagnostic, Position};
use crate::input::Input;
use crate::text::{plural, printable};

/// A source line is cut to this many characters on each side of the column.
const EXCERPT_REACH: usize = 100;

/// Diagnostics that say the same thing, in the order of each one's first.
pub fn group(diagnostics: &[Diagnostic]) -> Vec<Vec<&Diagnostic>> {
    let mut groups: Vec<Vec<&Diagnostic>> = Vec::new();
    let mut places = FxHashMap::default();
    for diagnostic in diagnostics {
        let at = *places.entry((diagnostic.severity, &diagnostic.message)).or_insert(groups.len());
        if at == groups.len() {
            groups.push(Vec::new());
        }
        groups[at].push(diagnostic);
    }
    groups
}

/// The chain of calls that led to a diagnostic, on one line.
pub fn call_sites(diagnostic: &Diagnostic) -> Option<String> {
    match diagnostic.frames.get(1..)? {
        [] => None,
        [only] => Some(format!("called from {only}")),
        [inner @ .., outermost] => {
            Some(format!("called from {outermost}, through {}", plural(inner.len(), "more call")))
        }
    }
}

/// The line of the input at a position, and how far into it the column is.
/// Other files are not opened: a location can name any file on the machine.
pub fn excerpt(input: &Input, position: &Position) -> Option<(String, usize)> {
    let line = input.line(position.line).filter(|_| *position.file == input.name)?;
    let (before, after) =
        line.split_at((position.column as usize).saturating_sub(1).min(line.len()));
    let mut before: Vec<char> =
        before.trim_ascii_start().chars().rev().take(EXCERPT_REACH).collect();
    before.reverse();
    let before = printable(&String::from_iter(before)).into_owned();
    let after: String = after.chars().take(EXCERPT_REACH).collect();
    Some((
        format!("{before}{}", printable(&after)),
        unicode_width::UnicodeWidthStr::width(before.as_str()),
    ))
}
