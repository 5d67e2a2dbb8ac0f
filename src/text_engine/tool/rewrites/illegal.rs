//! Reads the op that a conversion could not legalize from a tool's error.

use bstr::ByteSlice;

use super::actions::{ActionLog, Driver};
use crate::engine::messages;
use crate::engine::protocol::{Frame, IllegalOp};
use crate::ir::locations;
use crate::text_engine::log::diagnostics;
use crate::text_engine::tool::run::Module;

/// Also returns the last attempt on that op, if there was any.
pub fn find(said: &[u8], log: &ActionLog, module: &Module) -> Option<(IllegalOp, Option<usize>)> {
    let mut errors = diagnostics::parse(said).into_iter();
    let mut error = errors.find(|error| messages::is_illegal_op(&error.message))?;
    let report = &said[said.find(&error.message)?..];
    module.rename(&mut error);
    let name = error.op_in_message()?;
    let is_on_it = |&at: &usize| {
        let attempt = &log.attempts[at];
        let frame = || Frame::of(locations::read(&attempt.op, &attempt.location));
        (attempt.parent, &attempt.op) == (None, &name)
            && attempt.driver != Driver::Direct
            && frame().and_then(|frame| frame.position).as_ref() == error.position()
    };
    let attempt = (0..log.attempts.len()).rfind(is_on_it);
    let (operands, results) = signature(report).unwrap_or_default();
    Some((
        IllegalOp { name, id: None, operands, results, is_illegal: true, touched: None },
        attempt,
    ))
}

/// The types of the first op that a note quotes. They end its last line.
fn signature(said: &[u8]) -> Option<(Vec<String>, Vec<String>)> {
    let text = said.to_str_lossy();
    let quotes = |line: &&str| {
        line.split_once("note: ").is_some_and(|note| messages::quoted_op(note.1).is_some())
    };
    let mut lines = text.lines().skip_while(|line| !quotes(line));
    let line = lines.find(|line| {
        !line.starts_with([' ', '^']) && line.contains(") -> ") && !line.ends_with('{')
    })?;
    let line = String::from_utf8(locations::without(line.as_bytes())).ok()?;
    let [operands, results] = split(split(&line, " : ").last()?, " -> ")[..] else { return None };
    let types = |list: &str| {
        let inner = list.strip_prefix('(').and_then(|list| list.strip_suffix(')')).unwrap_or(list);
        split(inner, ", ").into_iter().filter(|it| !it.is_empty()).map(Into::into).collect()
    };
    Some((types(operands), types(results)))
}

/// Splits a text outside its brackets and strings.
fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0_usize, false);
    for (at, letter) in text.char_indices() {
        match letter {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' | '{' | '<' => depth += 1,
            '>' if text[..at].ends_with('-') || text[at..].starts_with(">=") => {}
            ')' | ']' | '}' | '>' => depth = depth.saturating_sub(1),
            _ if depth == 0 && at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    parts
}
