//! Writes a diff as unified text.

use std::io;

use anstyle::{AnsiColor, Style};

use super::report::StyledOutput;
use crate::diff::{Cell, Diff, Mark, Side};
use crate::present::line::{ShownLine, sign};
use crate::present::listing::{self, Entry};

pub fn write_diff(out: &mut StyledOutput, diff: &Diff, context: usize) -> io::Result<()> {
    let shown = listing::near_changes(diff, context);
    let mut follows_gap = false;
    for entry in listing::entries(&diff.rows, &shown, true) {
        let Entry::Row { row, only } = entry else {
            follows_gap = true;
            continue;
        };
        let row = &diff.rows[row as usize];
        if std::mem::take(&mut follows_gap) {
            let [old, new] =
                row.0.map(|cell| cell.map(|cell| (cell.line + 1).to_string()).unwrap_or_default());
            out.line(AnsiColor::Cyan.on_default(), &format!("@@ -{old} +{new} @@"))?;
        }
        let side = listing::main_side(row, only);
        row[side].into_iter().try_for_each(|cell| write_line(out, diff, side, cell))?;
    }
    Ok(())
}

/// Without colour, changed words are marked as in git's word diff.
fn write_line(out: &mut StyledOutput, diff: &Diff, side: Side, cell: Cell) -> io::Result<()> {
    let (style, brackets) = match (cell.mark, side) {
        (Mark::Same, _) => (Style::new(), ["", ""]),
        (Mark::Moved, _) => (AnsiColor::Magenta.on_default(), ["", ""]),
        (_, Side::Before) => (AnsiColor::Red.on_default(), ["[-", "-]"]),
        (_, Side::After) => (AnsiColor::Green.on_default(), ["{+", "+}"]),
    };
    let brackets = if out.has_colour { ["", ""] } else { brackets };
    let line = ShownLine::new(diff, side, cell);
    out.write(style, sign(cell.mark, side, true))?;
    let mut written = 0;
    for change in &line.changes {
        out.write(style, &line.text[written..change.start])?;
        for part in [brackets[0], &line.text[change.clone()], brackets[1]] {
            out.write(style.invert(), part)?;
        }
        written = change.end;
    }
    out.write(style, &line.text[written..])?;
    out.write(Style::new(), "\n")
}
