//! Sets lines side by side only where they belong to one group. Both texts keep their order.

use rustc_hash::FxHashMap;

use super::{GroupId, Groups, is_constant};
use crate::diff::Side::{After, Before};
use crate::diff::pairs::Pairs;
use crate::diff::rows::{Cells, rows_of_lines};
use crate::diff::{Cell, Mark, Row, Side, Sides};
use crate::ir::Outline;

pub fn lay_out(
    outlines: Sides<&Outline>,
    pairs: &Pairs,
    groups: &Groups,
    mut cells: Cells,
) -> Vec<Row> {
    for side in Side::BOTH {
        for cell in &mut cells.lines[side] {
            let Some(item) = outlines[side].owner(cell.line) else { continue };
            // A function is too large to be read as one change.
            let is_part = cell.line == outlines[side].item(item).line || cell.mark != Mark::Same;
            cell.group = groups.of(side, item).filter(|_| is_part);
            cell.is_guess = groups.is_guess(side, item) && cell.mark != Mark::Same;
        }
    }
    let rows = cells.interleave(fill_gap);
    with_repeats(rows, outlines, pairs, groups)
}

/// The lines of the groups on either side of the gap stay with those. All others get a row each.
fn fill_gap(rows: &mut Vec<Row>, mut gap: Sides<&[Cell]>, next: Option<Row>) {
    let is_in = |cell: &Cell, group: Option<GroupId>| group.is_some() && cell.group == group;
    let (above, below) = (rows.last().and_then(Row::group), next.and_then(|row| row.group()));
    let head = Sides::from_fn(|side| {
        let length = gap[side].iter().take_while(|cell| is_in(cell, above)).count();
        gap[side].split_off(..length).unwrap_or_default()
    });
    let tail = Sides::from_fn(|side| {
        let length = gap[side].iter().rev().take_while(|cell| is_in(cell, below)).count();
        let start = gap[side].len() - length;
        gap[side].split_off(start..).unwrap_or_default()
    });
    for at in 0..head[Before].len().max(head[After].len()) {
        rows.push(Sides::from_fn(|side| head[side].get(at).copied()));
    }
    rows.extend(gap[Before].iter().map(|&cell| Sides([Some(cell), None])));
    rows.extend(gap[After].iter().map(|&cell| Sides([None, Some(cell)])));
    for above_end in (0..tail[Before].len().max(tail[After].len())).rev() {
        rows.push(Sides::from_fn(|side| tail[side].iter().nth_back(above_end).copied()));
    }
}

/// Where the order of the texts keeps an op from its heir, one of the two is repeated beside the other.
fn with_repeats(
    rows: Vec<Row>,
    outlines: Sides<&Outline>,
    pairs: &Pairs,
    groups: &Groups,
) -> Vec<Row> {
    let rows_of_lines = rows_of_lines(&rows);
    let mut runs = Vec::with_capacity(rows.len());
    for (number, run) in rows.chunk_by(|a, b| a.group() == b.group()).enumerate() {
        runs.extend(std::iter::repeat_n(number, run.len()));
    }
    let mut repeats: FxHashMap<usize, Vec<(Side, Cell)>> = FxHashMap::default();
    for ids in &groups.successions {
        let at = Sides::from_fn(|side| {
            rows_of_lines[side][outlines[side].item(ids[side]).line as usize] as usize
        });
        let [Some(old), Some(new)] = Side::BOTH.map(|side| rows[at[side]][side]) else { continue };
        let is_merged = groups.of(After, ids[After]) != old.group;
        let is_evident = match is_merged {
            true => {
                is_constant(outlines[Before], ids[Before]) || at[Before].abs_diff(at[After]) == 1
            }
            false => old.mark == Mark::Moved,
        };
        if runs[at[Before]] == runs[at[After]] || is_evident {
            continue;
        }
        let (side, cell) = if is_merged { (After, new) } else { (Before, old) };
        let is_paired = pairs.partner(Before, ids[Before]) == Some(ids[After]);
        let counterpart = cell.counterpart.filter(|_| is_paired);
        let repeat = Cell { mark: Mark::Repeated, counterpart, group: old.group, ..cell };
        let here = repeats.entry(at[side.other()]).or_default();
        // The last one shares the heir's row.
        here.insert(if is_paired { here.len() } else { 0 }, (side, repeat));
    }
    if repeats.is_empty() {
        return rows;
    }
    let mut all = Vec::with_capacity(rows.len() + repeats.len());
    for (at, mut row) in rows.into_iter().enumerate() {
        let mut here = repeats.remove(&at).unwrap_or_default();
        if let Some((side, cell)) = here.pop_if(|(side, _)| row[*side].is_none()) {
            row[side] = Some(cell);
        }
        here.sort_by_key(|(_, cell)| cell.line);
        let alone = |(side, cell)| Sides::from_fn(|of| (of == side).then_some(cell));
        all.extend(here.into_iter().map(alone));
        all.push(row);
    }
    all
}
