//! One line of IR as it is shown: long literals folded, and nothing that a terminal would obey.

use std::ops::Range;

use crate::diff::{Cell, Diff, Mark, Side, Word, WordKind};
use crate::ir::{Mention, Outline, Span, literal};
use crate::text::{is_plain, printable, shortened};

/// Comments and indentation are cut to this many bytes. Everything else is folded, not cut.
const LONGEST_FILLER: usize = 1000;
const LONGEST_LAYER: usize = 80;
const LONGEST_GIST: usize = 200;

#[derive(Default)]
pub struct ShownLine {
    pub text: String,
    /// Runs of changed words.
    pub changes: Vec<Range<usize>>,
    pub names: Vec<(Range<usize>, Mention)>,
    /// Each summary, and the span of the outline that it stands for.
    pub folds: Vec<(Range<usize>, Span)>,
    /// What the compact form keeps only because there is room for it.
    pub dimmed: Vec<Range<usize>>,
}

impl ShownLine {
    pub fn new(diff: &Diff, side: Side, cell: Cell) -> Self {
        Self::of_words(&diff.outlines[side], cell.line, &diff.words(side, cell)[side])
    }

    pub fn of_words(outline: &Outline, line: u32, words: &[Word]) -> Self {
        let span = outline.line_span(line);
        let mut line = Self::default();
        line.text.reserve(span.range().len().min(LONGEST_FILLER));
        let mut copied = span.start;
        for word in words {
            line.push_filler(outline.slice(Span { start: copied, end: word.span.start }));
            line.push_word(outline, word);
            copied = word.span.end;
        }
        line.push_filler(outline.slice(Span { start: copied, end: span.end }));
        line
    }

    pub(super) fn push_word(&mut self, outline: &Outline, word: &Word) {
        let start = self.text.len();
        match &word.kind {
            WordKind::Folded(summary) => self.push(summary.as_bytes()),
            _ => self.push(outline.slice(word.span)),
        }
        let range = start..self.text.len();
        match self.changes.last_mut() {
            Some(run) if word.is_changed && run.end == self.text[..start].trim_end().len() => {
                run.end = range.end
            }
            _ if word.is_changed => self.changes.push(range.clone()),
            _ => {}
        }
        match word.kind {
            WordKind::Name(mention) => self.names.push((range, mention)),
            WordKind::Folded(_) => self.folds.push((range, word.span)),
            WordKind::Plain => {}
        }
    }

    /// Adds a layer's name as a comment. Fused layers have long names, of which the start says most.
    pub fn add_layer(&mut self, name: &str) {
        let shown: String = name.chars().take(LONGEST_LAYER).collect();
        let rest = if shown.len() < name.len() { "…" } else { "" };
        self.push(format!("  // {shown}{rest}").replace('\n', " ").as_bytes());
    }

    fn push(&mut self, bytes: &[u8]) {
        if bytes.iter().all(is_plain) {
            return self.text.extend(bytes.iter().map(|&byte| char::from(byte)));
        }
        // Bytes that are not UTF-8 are spelled out, so that two different ones look different.
        for chunk in bytes.utf8_chunks() {
            self.text.push_str(&printable(chunk.valid()));
            self.text.extend(chunk.invalid().iter().map(|byte| format!("\\{byte:02X}")));
        }
    }

    fn push_filler(&mut self, bytes: &[u8]) {
        let bytes = &bytes[..bytes.len().min(LONGEST_FILLER)];
        for (index, piece) in bytes.split(|&byte| byte == b'\t').enumerate() {
            self.text.push_str(if index > 0 { "    " } else { "" });
            self.push(piece);
        }
    }
}

/// The start of a line, to name its op by.
pub fn gist(outline: &Outline, line: u32) -> String {
    let line = outline.line(line).trim_ascii();
    shortened(&String::from_utf8_lossy(&line[..line.len().min(4 * LONGEST_GIST)]), LONGEST_GIST)
        .into_owned()
}

/// The text of a line that has nothing to fold or to replace, as most have.
pub fn as_it_is(line: &[u8]) -> Option<&str> {
    let is_simple =
        line.len() <= LONGEST_FILLER && line.iter().all(is_plain) && !literal::may_fold(line);
    str::from_utf8(line).ok().filter(|_| is_simple)
}

/// Tells changes apart without colour. `is_alone` is for a line with no other side beside it.
pub fn sign(mark: Mark, side: Side, is_alone: bool) -> &'static str {
    match (mark, side) {
        (Mark::Same, _) => "  ",
        (Mark::Repeated, _) => "= ",
        (Mark::Added, _) => "+ ",
        (Mark::Removed, _) => "- ",
        (Mark::Moved, Side::Before) => "< ",
        (Mark::Moved, Side::After) => "> ",
        (Mark::Changed, _) if !is_alone => "~ ",
        (Mark::Changed, Side::Before) => "~-",
        (Mark::Changed, Side::After) => "~+",
    }
}

/// The sign of a line, with a `?` in it if only a guess puts the line where it is.
pub fn cell_sign(cell: Cell, side: Side, is_alone: bool) -> &'static str {
    match (cell.mark, side) {
        (Mark::Added, _) if cell.is_guess => "+?",
        (Mark::Removed, _) if cell.is_guess => "-?",
        (Mark::Changed, Side::Before) if cell.is_guess => "?-",
        (Mark::Changed, Side::After) if cell.is_guess => "?+",
        (mark, _) => sign(mark, side, is_alone),
    }
}
