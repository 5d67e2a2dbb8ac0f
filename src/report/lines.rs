//! Writes each step's text as what is different from the step before.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::diff::{Cell, Mark, Side};
use crate::engine::protocol::OpId;
use crate::present::line::{ShownLine, as_it_is};
use crate::timeline::Comparison;

/// The names that are renumbered when ops come and go. `timeline.js` has the same pattern.
static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[%^][0-9A-Za-z_]+").ok());

/// The text of the last step, as the page will have it, with the op that starts on each line.
#[derive(Default)]
pub struct Lines(Vec<(String, OpId)>);

impl Lines {
    /// A row is one of these. At the first step every line is new.
    /// - A number: so many lines are as they were.
    /// - A string: the line is as it was, but for these names.
    /// - A list: the marks before and after, the text and the op after, and the changed spans of both.
    pub fn advance(&mut self, comparison: &Comparison) -> Value {
        let (earlier, mut rows, mut kept) = (std::mem::take(&mut self.0), Vec::new(), 0);
        for row in &comparison.diff.rows {
            let before =
                row[Side::Before].and_then(|cell| Some((cell, earlier.get(cell.line as usize)?)));
            let after = row[Side::After].map(|cell| (cell, shown(comparison, Side::After, cell)));
            let id = after
                .as_ref()
                .and_then(|own| comparison.snapshots[Side::After].op_starting_at(own.0.line))
                .map_or(0, |op| op.id);
            let alike = before
                .zip(after.as_ref())
                .filter(|(before, _)| !row.is_change() && before.1.1 == id);
            let entry = match alike.map(|(before, after)| (&before.1.0, &after.1.text)) {
                Some((old, new)) if old == new => None,
                Some((old, new)) if let Some(names) = renaming(old, new) => Some(json!(names)),
                _ => {
                    let changed = before.filter(|own| own.0.mark == Mark::Changed);
                    let old = changed.map(|own| spans(&shown(comparison, Side::Before, own.0)));
                    let marks = [before.map(|own| own.0), after.as_ref().map(|own| own.0)]
                        .map(|cell| cell.map(|cell| cell.mark as u8));
                    let new = after.as_ref().map(|own| &own.1);
                    Some(json!([
                        marks[0],
                        marks[1],
                        new.map(|own| &own.text),
                        id,
                        old,
                        new.map(spans)
                    ]))
                }
            };
            match entry {
                Some(entry) => rows.extend(
                    (kept > 0).then(|| json!(std::mem::take(&mut kept))).into_iter().chain([entry]),
                ),
                None => kept += 1,
            }
            self.0.extend(after.map(|own| (own.1.text, id)));
        }
        rows.into_iter().chain((kept > 0).then(|| json!(kept))).collect()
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
        .then(|| Vec::from_iter(name.find_iter(new).map(|own| own.as_str())).join(" "))
}

/// Starts and ends in turn, counted as JavaScript does.
fn spans(line: &ShownLine) -> Vec<usize> {
    let place =
        |at: usize| if line.text.is_ascii() { at } else { line.text[..at].encode_utf16().count() };
    line.changes.iter().flat_map(|&Range { start, end }| [place(start), place(end)]).collect()
}
