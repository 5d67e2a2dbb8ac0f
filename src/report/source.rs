//! The input as it was written, for source positions to lead to.
//!
//! It may not parse, and its constants may span lines, so it cannot be folded as printed IR is.

use std::ops::Range;

use anyhow::Result;
use bstr::ByteSlice;
use regex::bytes::Regex;
use serde::Serialize;

use crate::engine::protocol::Position;
use crate::text::printable;
use crate::timeline::Source;

/// A string, with the colon that makes it a file's name, or a long run of numbers and brackets.
const LITERAL: &str = r#"(?-u)"(?:[^"\\\n]|\\.)*(?:":[0-9]|")?|[\[0-9](?:,[ \t]*//.*|[-+0-9a-fA-Fxtrusl.,\[\]()\s]){96,}"#;
const LONGEST_NUMBERS: usize = 96;
const LONGEST_STRING: usize = 400;
const PREVIEW_BYTES: usize = 24;

pub struct SourceText<'a> {
    file: &'a str,
    bytes: &'a [u8],
    /// The number of the first line, which is not 1 in a later case of a test file.
    first_line: u32,
    lines: Vec<Range<usize>>,
    /// The weights and the folders, in order.
    hidden: Vec<Range<usize>>,
}

#[derive(Serialize)]
pub struct SourceData {
    first_line: u32,
    lines: Vec<String>,
}

impl<'a> SourceText<'a> {
    /// It has no lines unless the input is IR as text.
    pub fn new(Source { input, case, .. }: &'a Source) -> Result<Self> {
        let bytes = if input.is_ir_text() { &input.bytes[case.bytes.clone()] } else { &[] };
        let mut start = 0;
        let lines = bytes.lines_with_terminator().map(|line| {
            start += line.len();
            start - line.len()..start
        });
        let hidden = Regex::new(LITERAL)?
            .find_iter(bytes)
            .filter_map(|found| {
                let part = hidden_part(found.as_bytes())?;
                Some(found.start() + part.start..found.start() + part.end)
            })
            .collect();
        let first_line = case.first_line as u32 + 1;
        Ok(Self { file: &input.name, bytes, first_line, lines: lines.collect(), hidden })
    }

    pub fn data(&self) -> SourceData {
        let lines = self.lines.iter().map(|line| self.shown(line.clone()));
        SourceData { first_line: self.first_line, lines: lines.collect() }
    }

    /// `None` for a position in another file. The end of the text counts as its last line.
    pub fn line_of(&self, position: &Position) -> Option<u32> {
        let count = self.lines.len() as u32;
        let index = position.line.checked_sub(self.first_line)?;
        (*position.file == *self.file && count > 0 && index <= count)
            .then(|| self.first_line + index.min(count - 1))
    }

    /// A position's column in the line as it is shown, in the UTF-16 units that JavaScript counts.
    pub fn column_of(&self, position: &Position) -> Option<usize> {
        let line = self.lines.get(position.line.checked_sub(self.first_line)? as usize)?;
        let end = line.end.min(line.start + position.column.checked_sub(1)? as usize);
        Some(self.shown(line.start..end).encode_utf16().count() + 1)
    }

    fn shown(&self, Range { mut start, end }: Range<usize>) -> String {
        let first = self.hidden.partition_point(|hidden| hidden.end <= start);
        let mut text = String::new();
        for hidden in self.hidden[first..].iter().take_while(|hidden| hidden.start < end) {
            text += &self.bytes[start..hidden.start.max(start)].to_str_lossy();
            text.push('…');
            start = hidden.end.min(end);
        }
        text += &self.bytes[start..end].to_str_lossy();
        printable(text.trim_end_matches(['\r', '\n'])).into_owned()
    }
}

fn hidden_part(literal: &[u8]) -> Option<Range<usize>> {
    let is_string = literal.starts_with(b"\"");
    let is_file_name = is_string && matches!(literal, [.., b'"', b':', _]);
    if is_file_name {
        return literal.rfind_byteset(b"/\\").map(|slash| 1..slash);
    }
    let is_text = is_string && !literal.starts_with(b"\"0x");
    let longest = if is_text { LONGEST_STRING } else { LONGEST_NUMBERS };
    let length = literal.iter().filter(|byte| is_string || !byte.is_ascii_whitespace()).count();
    // A run of numbers may have taken the first letters of the next word.
    let end = if is_string { literal.len() - 1 } else { literal.rfind_byteset(b"0123456789])")? };
    (length > longest && end > PREVIEW_BYTES).then_some(PREVIEW_BYTES..end)
}
