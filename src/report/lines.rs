//! Writes each step's text as what is different from the step before.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::diff::{Cell, Mark, Row, Side, Sides};
use crate::engine::protocol::PrintedOp;
use crate::ir::ItemKind;
use crate::present::compact::compact;
use crate::present::line::{ShownLine, as_it_is};
use crate::timeline::{Comparison, Snapshot};

/// A changed line that is longer than this also has a compact form.
const LONG_LINE: usize = 120;
const COMPACT_WIDTH: usize = 80;

/// The names that are renumbered when ops come and go. `timeline.js` has the same pattern.
static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[%^][0-9A-Za-z_]+").ok());

/// The text of the last step, as the page will have it.
#[derive(Default)]
pub struct Lines(Vec<Line>);

#[derive(Clone)]
struct Line {
    text: String,
    facts: LineFacts,
}

#[derive(Clone, Default, PartialEq)]
struct LineFacts {
    /// The op that it belongs to, or 0. It is negative unless the op starts on this line.
    op: i64,
    /// Twice the number of ops around it. A block's label has one less than the block's ops.
    level: usize,
    /// The name of the op's layer, if the text has only the start of it.
    long_name: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum StoredRow {
    /// This many lines are as they were.
    Kept(usize),
    /// The line is as it was, but for its names, which are these.
    Renamed(String),
    Changed(Box<ChangedRow>),
}

pub struct ChangedRow {
    cells: Sides<Option<StoredCell>>,
    /// The line after, unless that is repeated from elsewhere.
    line: Option<Line>,
}

struct StoredCell {
    mark: Mark,
    details: CellDetails,
}

#[derive(Default, Serialize)]
struct CellDetails {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    spans: Vec<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    guess: bool,
    /// The index of the line that it repeats.
    #[serde(skip_serializing_if = "Option::is_none")]
    repeats: Option<u32>,
    /// The compact form, with its own spans.
    #[serde(skip_serializing_if = "Option::is_none")]
    compact: Option<(String, Vec<usize>)>,
}

/// It is stored as a list, since field names would make up much of the page's data.
impl Serialize for ChangedRow {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let cells = self.cells.0.each_ref().map(Option::as_ref);
        let [mark_before, mark_after] = cells.map(|cell| Some(cell?.mark as u8));
        let [before, after] = cells.map(|cell| Some(&cell?.details));
        let line = self.line.as_ref();
        let line = line.map(|Line { text, facts }| (text, facts.op, facts.level, &facts.long_name));
        (mark_before, mark_after, before, after, line).serialize(serializer)
    }
}

impl Lines {
    /// Goes on to the text after a comparison. At the first step every line is new.
    pub fn advance(&mut self, comparison: &Comparison) -> Vec<StoredRow> {
        let (earlier, mut rows) = (std::mem::take(&mut self.0), Vec::new());
        for &Sides([before, after]) in &comparison.diff.rows {
            let old = before.and_then(|cell| earlier.get(cell.line as usize));
            let row: Row = Sides([old.and(before), after]);
            let new = after.filter(|cell| cell.mark != Mark::Repeated).map(|cell| {
                let text = plain_text(comparison, cell);
                let facts = LineFacts::new(&comparison.snapshots[Side::After], cell.line, &text);
                Line { text, facts }
            });
            let alike = old
                .zip(new.as_ref())
                .filter(|(old, new)| !row.is_change() && old.facts == new.facts);
            match alike.map(|(old, new)| (&old.text, &new.text)) {
                Some((old, new)) if old == new => match rows.last_mut() {
                    Some(StoredRow::Kept(count)) => *count += 1,
                    _ => rows.push(StoredRow::Kept(1)),
                },
                Some((old, new)) if let Some(names) = renaming(old, new) => {
                    rows.push(StoredRow::Renamed(names))
                }
                _ => rows.push(StoredRow::Changed(Box::new(ChangedRow {
                    cells: Sides::from_fn(|side| {
                        Some(StoredCell::new(comparison, side, row[side]?))
                    }),
                    line: new.clone(),
                }))),
            }
            self.0.extend(new);
        }
        rows
    }
}

impl LineFacts {
    fn new(snapshot: &Snapshot, line: u32, text: &str) -> Self {
        let outline = &snapshot.outline;
        let Some(item) = outline.owner(line) else { return Self::default() };
        let depth = outline.ancestry(item).count() - 1;
        let is_label = outline.item(item).kind == ItemKind::Label;
        let id = |op: &PrintedOp| if op.line == line { op.id as i64 } else { -(op.id as i64) };
        Self {
            op: snapshot.op_at(line).map_or(0, id),
            level: (2 * depth).saturating_sub(is_label.into()),
            long_name: snapshot.layer_at(line).filter(|name| !text.ends_with(name)).map(Into::into),
        }
    }
}

impl StoredCell {
    fn new(comparison: &Comparison, side: Side, cell: Cell) -> Self {
        let (snapshot, mark) = (&comparison.snapshots[side], cell.mark);
        let repeats = (mark == Mark::Repeated).then_some(cell.line);
        let mut details = CellDetails { guess: cell.is_guess, repeats, ..CellDetails::default() };
        let (outline, line) = (&snapshot.outline, cell.line);
        let may_be_long = mark != Mark::Same && outline.line(line).len() > LONG_LINE;
        if may_be_long || cell.compared_line().is_some() {
            let words = &comparison.diff.words(side, cell)[side];
            let whole = ShownLine::of_words(outline, line, words);
            details.spans = spans(&whole);
            let short = (whole.text.len() > LONG_LINE)
                .then(|| compact(outline, line, words, None, COMPACT_WIDTH));
            details.compact = short
                .filter(|short| short.text.len() < whole.text.len() * 3 / 4)
                .map(|short| with_layer(short, snapshot, line))
                .map(|short| (short.text.clone(), spans(&short)));
        }
        Self { mark, details }
    }
}

/// A line after, with long literals folded, which leaves the weights out.
fn plain_text(comparison: &Comparison, cell: Cell) -> String {
    let snapshot = &comparison.snapshots[Side::After];
    let line = match as_it_is(snapshot.outline.line(cell.line)) {
        Some(text) => ShownLine { text: text.into(), ..ShownLine::default() },
        None => ShownLine::new(&comparison.diff, Side::After, Cell { counterpart: None, ..cell }),
    };
    with_layer(line, snapshot, cell.line).text
}

fn with_layer(mut shown: ShownLine, snapshot: &Snapshot, line: u32) -> ShownLine {
    snapshot.layer_at(line).into_iter().for_each(|layer| shown.add_layer(layer));
    shown
}

fn renaming(old: &str, new: &str) -> Option<String> {
    let name = NAME.as_ref()?;
    name.split(old)
        .eq(name.split(new))
        .then(|| Vec::from_iter(name.find_iter(new).map(|found| found.as_str())).join(" "))
}

/// The start and the end of each change in turn, in the UTF-16 units that JavaScript counts.
fn spans(line: &ShownLine) -> Vec<usize> {
    let place =
        |at: usize| if line.text.is_ascii() { at } else { line.text[..at].encode_utf16().count() };
    line.changes.iter().flat_map(|&Range { start, end }| [place(start), place(end)]).collect()
}
