//! Breaks a line of IR into the pieces that fit a pane.

use std::ops::{Range, RangeInclusive};

use unicode_width::UnicodeWidthChar;

use crate::present::line::ShownLine;

/// What becomes of a line that is wider than its pane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LongLines {
    /// Only the cursor's line is whole.
    #[default]
    Compact,
    Wrapped,
    Cut,
}

pub struct WrappedLine {
    pub line: ShownLine,
    /// The bytes of the line's text that are on each row of the screen.
    pub pieces: Vec<Range<usize>>,
    /// How far the rows after the first are indented.
    pub hang: usize,
}

impl WrappedLine {
    /// Leaves out the first `skip` characters, and keeps the last column free for an ellipsis.
    /// It takes more than the fewest `rows` only to show a changed word.
    pub fn new(line: ShownLine, width: usize, skip: usize, rows: RangeInclusive<usize>) -> Self {
        let (text, last_change) = (&line.text, line.changes.last().map_or(0, |change| change.end));
        let most_rows =
            |start: usize| if start < last_change { *rows.end() } else { *rows.start() };
        let width = width.saturating_sub(1).max(2);
        let mut start = text.char_indices().nth(skip).map_or(text.len(), |(at, _)| at);
        let indent = text[start..].bytes().take_while(|&byte| byte == b' ').count();
        let hang = (indent + 4).min(width / 3);
        let mut pieces = Vec::new();
        while pieces.is_empty() || (start < text.len() && pieces.len() < most_rows(start)) {
            let mut length = fitting_length(
                &text[start..],
                if pieces.is_empty() { width } else { width - hang },
            );
            if start + length < text.len() && pieces.len() + 1 < most_rows(start + length) {
                let space =
                    text[start..start + length].rfind(' ').filter(|&space| space > length / 2);
                length = space.map_or(length, |space| space + 1);
            }
            pieces.push(start..start + length);
            start += length;
        }
        Self { line, pieces, hang }
    }

    /// The text that did not fit at the end.
    pub fn cut(&self) -> Range<usize> {
        self.pieces.last().map_or(0, |last| last.end)..self.line.text.len()
    }
}

/// How many bytes of the text fit in `width` columns. A control character will take one.
pub fn fitting_length(text: &str, width: usize) -> usize {
    let mut used = 0;
    let overflows = |(_, character): &(usize, char)| {
        used += character.width().unwrap_or(1);
        used > width
    };
    text.char_indices().find(overflows).map_or(text.len(), |(at, _)| at)
}
