//! Writes a diff as unified text.

use std::io;
use std::ops::Range;

use anstyle::{AnsiColor, Style};

use super::output::Styled;
use crate::diff::{Diff, Mark, Side};
use crate::present::line::{ShownLine, as_it_is, sign};
use crate::present::listing::{self, Entry};

pub fn write_diff(out: &mut Styled<Vec<u8>>, diff: &Diff, context: usize) -> io::Result<()> {
    let shown = listing::near_changes(diff, context);
    let (mut follows_gap, mut compared) = (false, None);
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
        let Some(cell) = row[side] else { continue };
        let outline = &diff.outlines[side];
        if let Some(text) = as_it_is(outline.line(cell.line)).filter(|_| cell.mark != Mark::Changed)
        {
            write_line(out, text, &[], side, cell.mark)?;
            continue;
        }
        // The words of a changed pair are compared once, when its first line comes.
        let words = match compared.take() {
            Some((pair, words))
                if side == Side::After
                    && pair == (cell.counterpart, Some(cell.line), cell.mark) =>
            {
                words
            }
            _ => diff.words(side, cell),
        };
        let line = ShownLine::of_words(outline, cell.line, &words[side]);
        write_line(out, &line.text, &line.changes, side, cell.mark)?;
        if side == Side::Before && cell.mark == Mark::Changed {
            compared = Some(((Some(cell.line), cell.counterpart, cell.mark), words));
        }
    }
    Ok(())
}

/// Without colour, changed words are marked as in git's word diff.
fn write_line(
    out: &mut Styled<Vec<u8>>,
    text: &str,
    changes: &[Range<usize>],
    side: Side,
    mark: Mark,
) -> io::Result<()> {
    let (style, brackets) = match (mark, side) {
        (Mark::Same, _) => (Style::new(), ["", ""]),
        (Mark::Moved, _) => (AnsiColor::Magenta.on_default(), ["", ""]),
        (_, Side::Before) => (AnsiColor::Red.on_default(), ["[-", "-]"]),
        (_, Side::After) => (AnsiColor::Green.on_default(), ["{+", "+}"]),
    };
    let brackets = if out.has_colour { ["", ""] } else { brackets };
    out.write(style, sign(mark, side, true))?;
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
