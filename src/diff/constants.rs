//! Finds the runs of constants that a reader can do without.

use std::ops::Range;

use bstr::ByteSlice;

use super::Side::{After, Before};
use super::{Diff, Mark, Row, Side, is_constant};

/// A shorter run takes little more room than the line that says it is folded.
pub const SHORTEST_FOLD: usize = 4;

/// The runs of rows that have only constants whose values stayed, unless constants are all that changed.
pub fn find_runs(diff: &Diff) -> Vec<Range<usize>> {
    let is_plain_constant = |row: &Row| {
        let is_plain = |side: Side| {
            row[side].is_none_or(|cell| {
                let outline = &diff.outlines[side];
                let keeps_value = |line| {
                    dense_literal(diff.outlines[side.other()].line(line))
                        == dense_literal(outline.line(cell.line))
                };
                cell.mark != Mark::Changed
                    && outline.owner(cell.line).is_some_and(|item| is_constant(outline, item))
                    && cell.compared_line().is_none_or(keeps_value)
            })
        };
        is_plain(Before) && is_plain(After)
    };
    let are_constants: Vec<bool> = diff.rows.iter().map(is_plain_constant).collect();
    let has_other_change = diff
        .rows
        .iter()
        .zip(&are_constants)
        .any(|(row, is_constant)| !is_constant && row.is_change());
    let (mut runs, mut start) = (Vec::new(), 0);
    for run in are_constants.chunk_by(|a, b| a == b).filter(|_| has_other_change || diff.is_empty())
    {
        runs.extend((run[0] && run.len() >= SHORTEST_FOLD).then_some(start..start + run.len()));
        start += run.len();
    }
    runs
}

/// Dialects spell their constants in different ways, but all of them write a tensor's values like this.
fn dense_literal(line: &[u8]) -> Option<&[u8]> {
    let literal = &line[line.find("dense")?..];
    Some(&literal[..literal.find_byte(b'>')?])
}
