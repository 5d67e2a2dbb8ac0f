//! Writes a diff as unified text.

use std::io;
use std::ops::Range;

use anstyle::{AnsiColor, Style};
use rustc_hash::FxHashMap;

use super::output::{DIM, Styled};
use crate::diff::{Cell, Diff, Mark, Row, Rules, Side, Word};
use crate::present::line::{ShownLine, as_it_is, cell_sign};
use crate::present::listing::{self, Entry};

pub fn write_diff(out: &mut Styled<Vec<u8>>, diff: &Diff, context: usize) -> io::Result<()> {
    write_rows(out, diff, &listing::near_changes(diff, context))
}

pub fn write_rules(out: &mut Styled<Vec<u8>>, rules: &Rules) -> io::Result<()> {
    let mut lines = rules.rules.iter().map(ToString::to_string).chain(rules.untouched_line());
    lines.try_for_each(|line| out.line(DIM, &format!("# {line}")))
}

pub fn write_rows(out: &mut Styled<Vec<u8>>, diff: &Diff, shown: &[bool]) -> io::Result<()> {
    let (mut follows_gap, mut previous) = (false, None::<&Row>);
    // Two lines are compared once, when the first comes, and the words of the second wait here.
    let mut waiting: FxHashMap<u32, Vec<Word>> = FxHashMap::default();
    for entry in listing::entries(&diff.rows, shown, true) {
        let Entry::Row { row, only } = entry else {
            follows_gap = true;
            continue;
        };
        let row = &diff.rows[row as usize];
        let above = previous.replace(row);
        if std::mem::take(&mut follows_gap) {
            let [old, new] =
                row.0.map(|cell| cell.map(|cell| (cell.line + 1).to_string()).unwrap_or_default());
            out.line(AnsiColor::Cyan.on_default(), &format!("@@ -{old} +{new} @@"))?;
        } else if above.is_some_and(|above| listing::divides_groups(above, row)) {
            out.write(Style::new(), "\n")?;
        }
        let side = listing::main_side(row, only);
        let Some(cell) = row[side] else { continue };
        let (outline, compared) = (&diff.outlines[side], cell.compared_line());
        if let Some(text) = as_it_is(outline.line(cell.line)).filter(|_| compared.is_none()) {
            write_line(out, text, &[], side, cell)?;
            continue;
        }
        let known = (side == Side::After).then(|| waiting.remove(&cell.line)).flatten();
        let words = known.unwrap_or_else(|| {
            let [old, new] = diff.words(side, cell).0;
            if side == Side::After {
                return new;
            }
            let is_mutual = |&line: &u32| {
                diff.cell(Side::After, line).and_then(|after| after.compared_line())
                    == Some(cell.line)
            };
            waiting.extend(compared.filter(is_mutual).map(|line| (line, new)));
            old
        });
        let line = ShownLine::of_words(outline, cell.line, &words);
        write_line(out, &line.text, &line.changes, side, cell)?;
    }
    Ok(())
}

/// Without colour, changed words are marked as in git's word diff.
fn write_line(
    out: &mut Styled<Vec<u8>>,
    text: &str,
    changes: &[Range<usize>],
    side: Side,
    cell: Cell,
) -> io::Result<()> {
    let style = match (cell.mark, side) {
        (Mark::Same, _) => Style::new(),
        (Mark::Repeated, _) => DIM,
        (Mark::Moved, _) => AnsiColor::Magenta.on_default(),
        (_, Side::Before) => AnsiColor::Red.on_default(),
        (_, Side::After) => AnsiColor::Green.on_default(),
    };
    let brackets = match side {
        _ if out.has_colour => ["", ""],
        Side::Before => ["[-", "-]"],
        Side::After => ["{+", "+}"],
    };
    out.write(style, cell_sign(cell, side, true))?;
    let mut written = 0;
    for change in changes {
        out.write(style, &text[written..change.start])?;
        for part in [brackets[0], &text[change.clone()], brackets[1]] {
            out.write(style.invert(), part)?;
        }
        written = change.end;
    }
    out.write(style, &text[written..])?;
    out.write(Style::new(), "\n")
}
