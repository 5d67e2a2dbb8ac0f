//! Writes each step's text as what is different from the step before.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

use crate::diff::{Cell, Mark, Side, Sides};
use crate::engine::protocol::OpId;
use crate::present::line::{ShownLine, as_it_is};
use crate::timeline::Comparison;

/// The names that are renumbered when ops come and go. `timeline.js` has the same pattern.
static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[%^][0-9A-Za-z_]+").ok());

/// The text of the last step, as the page will have it.
#[derive(Default)]
pub struct Lines(Vec<Line>);

struct Line {
    text: String,
    /// The op that starts on it, or 0.
    op: OpId,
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
    Changed(ChangedRow),
}

pub struct ChangedRow {
    marks: Sides<Option<Mark>>,
    text: Option<String>,
    op: OpId,
    spans: Sides<Option<Vec<usize>>>,
    long_name: Option<String>,
}

/// It is stored as a list, since field names would make up much of the page's data.
impl Serialize for ChangedRow {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [mark_before, mark_after] = self.marks.0.map(|mark| mark.map(|mark| mark as u8));
        let [spans_before, spans_after] = &self.spans.0;
        (mark_before, mark_after, &self.text, self.op, spans_before, spans_after, &self.long_name)
            .serialize(serializer)
    }
}

impl Lines {
    /// Goes on to the text after a comparison. At the first step every line is new.
    pub fn advance(&mut self, comparison: &Comparison) -> Vec<StoredRow> {
        let (earlier, mut rows) = (std::mem::take(&mut self.0), Vec::new());
        for row in &comparison.diff.rows {
            let old = row[Side::Before].and_then(|cell| earlier.get(cell.line as usize));
            let (before, after) = (old.and(row[Side::Before]), row[Side::After]);
            let new = after.map(|cell| shown(comparison, Side::After, cell));
            let op = after
                .and_then(|cell| comparison.snapshots[Side::After].op_starting_at(cell.line))
                .map_or(0, |op| op.id);
            let long_name = after.zip(new.as_ref()).and_then(|(cell, line)| {
                let name = comparison.snapshots[Side::After].layer_at(cell.line)?;
                (!line.text.ends_with(name)).then(|| name.to_owned())
            });
            let alike = old
                .zip(new.as_ref())
                .filter(|(old, _)| !row.is_change() && old.op == op && old.long_name == long_name);
            match alike.map(|(old, new)| (&old.text, &new.text)) {
                Some((old, new)) if old == new => match rows.last_mut() {
                    Some(StoredRow::Kept(count)) => *count += 1,
                    _ => rows.push(StoredRow::Kept(1)),
                },
                Some((old, new)) if let Some(names) = renaming(old, new) => {
                    rows.push(StoredRow::Renamed(names))
                }
                _ => {
                    let changed = before.filter(|cell| cell.mark == Mark::Changed);
                    let old_spans =
                        changed.map(|cell| spans(&shown(comparison, Side::Before, cell)));
                    rows.push(StoredRow::Changed(ChangedRow {
                        marks: Sides([before, after].map(|cell| cell.map(|cell| cell.mark))),
                        text: new.as_ref().map(|line| line.text.clone()),
                        op,
                        spans: Sides([old_spans, new.as_ref().map(spans)]),
                        long_name: long_name.clone(),
                    }));
                }
            }
            self.0.extend(new.map(|line| Line { text: line.text, op, long_name }));
        }
        rows
    }
}

/// Long literals are folded, which leaves the weights out.
fn shown(comparison: &Comparison, side: Side, cell: Cell) -> ShownLine {
    let snapshot = &comparison.snapshots[side];
    let mut line =
        match as_it_is(snapshot.outline.line(cell.line)).filter(|_| cell.mark != Mark::Changed) {
            Some(text) => ShownLine { text: text.into(), ..ShownLine::default() },
            None => ShownLine::new(&comparison.diff, side, cell),
        };
    snapshot.layer_at(cell.line).into_iter().for_each(|layer| line.add_layer(layer));
    line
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
