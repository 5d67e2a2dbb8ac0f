//! Which rows of a diff are listed, and in what order.

use std::ops::Range;

use super::line::{ShownLine, cell_sign};
use crate::diff::Side::{After, Before};
use crate::diff::{Diff, Mark, Row, Side};
use crate::text::plural;

/// Unchanged rows that stay around each change.
pub const CONTEXT: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    /// One side of a row, or both if `only` is `None`.
    Row { row: u32, only: Option<Side> },
    /// Rows that are left out.
    Gap(Range<u32>),
}

/// Marks the rows within `context` of a change, and the first line of its function.
pub fn near_changes(diff: &Diff, context: usize) -> Vec<bool> {
    let mut shown = vec![false; diff.rows.len()];
    let mut marked_until = 0;
    for at in (0..diff.rows.len()).filter(|&at| diff.rows[at].is_change()) {
        let (from, to) =
            (at.saturating_sub(context), (at + 1).saturating_add(context).min(shown.len()));
        if from > marked_until {
            show_function(diff, at, &mut shown);
        }
        shown[from.max(marked_until)..to].fill(true);
        marked_until = to;
    }
    shown
}

/// Shows the first line of the function that a row is in.
pub fn show_function(diff: &Diff, row: usize, shown: &mut [bool]) {
    let function = Side::BOTH.into_iter().find_map(|side| {
        let outline = &diff.outlines[side];
        let function = outline.function_of(outline.owner(diff.rows[row][side]?.line)?)?;
        diff.row_of(side, outline.item(function).line)
    });
    if let Some(function) = function {
        shown[function] = true;
    }
}

/// In a unified listing, what went comes before what took its place.
pub fn entries(rows: &[Row], shown: &[bool], is_unified: bool) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(rows.len());
    let mut arrivals = Vec::new();
    for (at, row) in rows.iter().enumerate() {
        let entry = |only| Entry::Row { row: at as u32, only };
        let is_split = shown[at] && is_unified && row.is_change();
        let group = row.group();
        let is_pair = group.is_none()
            && row[Before]
                .zip(row[After])
                .is_some_and(|(old, new)| old.counterpart == Some(new.line));
        if !is_split || is_pair || (at > 0 && rows[at - 1].group() != group) {
            entries.append(&mut arrivals);
        }
        match entries.last_mut() {
            _ if is_split => {
                entries.extend(row[Before].map(|_| entry(Some(Before))));
                if is_pair { &mut entries } else { &mut arrivals }
                    .extend(row[After].map(|_| entry(Some(After))));
            }
            // An alias that only changed its place would be listed twice, under two names.
            _ if shown[at] && is_unified && row[After].is_none() => {}
            _ if shown[at] => entries.push(entry(None)),
            Some(Entry::Gap(gap)) => gap.end = at as u32 + 1,
            _ => entries.push(Entry::Gap(at as u32..at as u32 + 1)),
        }
    }
    entries.append(&mut arrivals);
    entries
}

/// Whether two changed rows that follow each other would be taken for one change if nothing set them apart.
pub fn divides_groups(above: &Row, below: &Row) -> bool {
    above.group() != below.group() && above.is_change() && below.is_change()
}

/// Whether moving by group stops at a row: at each group's main op, and at each run of other changes.
pub fn is_stop(diff: &Diff, row: usize, is_left_out: impl Fn(usize) -> bool) -> bool {
    let rows = &diff.rows;
    let has_change = |run: &mut dyn Iterator<Item = &Row>| {
        run.take_while(|other| other.group() == rows[row].group()).any(Row::is_change)
    };
    let continues_run = |above: usize| {
        rows[above].is_change() && rows[above].group().is_none() && !is_left_out(above)
    };
    let starts_change = match rows[row].group() {
        Some(_) => {
            diff.leads_group(row)
                && (has_change(&mut rows[row..].iter())
                    || has_change(&mut rows[..row].iter().rev()))
        }
        None => rows[row].is_change() && !row.checked_sub(1).is_some_and(continues_run),
    };
    starts_change && !is_left_out(row)
}

/// What happened in rows whose only changes are to constants, as in "18 constants replaced".
pub fn fates_of_constants(rows: &[Row]) -> String {
    let fate = |row: &Row| match row
        .0
        .map(|cell| cell.map(|cell| (cell.mark, cell.counterpart.is_some())))
    {
        [Some((Mark::Removed, false)), _] => "removed",
        [_, Some((Mark::Added, false))] => "added",
        [_, Some((Mark::Added, true))] => "replaced",
        [_, Some((Mark::Moved, _))] => "moved here",
        [Some((Mark::Moved | Mark::Removed, _)), None] => "moved away",
        _ => "",
    };
    let counts = ["replaced", "removed", "added", "moved here", "moved away"]
        .into_iter()
        .filter_map(|wanted| {
            let count = rows.iter().filter(|row| fate(row) == wanted).count();
            (count > 0).then(|| format!("{} {wanted}", plural(count, "constant")))
        });
    counts.collect::<Vec<_>>().join(", ")
}

/// The start of a diff as plain lines with their signs, from near a line of the side before.
pub fn preview(diff: &Diff, near: Option<u32>, most_lines: usize) -> String {
    let first = near
        .and_then(|line| diff.row_of(Before, line))
        .map_or(0, |row| row.saturating_sub(CONTEXT));
    let mut shown = near_changes(diff, 1);
    shown[..first].fill(false);
    let line = |entry: &Entry| {
        let &Entry::Row { row, only } = entry else { return Some("  ⋯".to_owned()) };
        let row = &diff.rows[row as usize];
        let side = main_side(row, only);
        let cell = row[side]?;
        Some(format!(
            "{}{}",
            cell_sign(cell, side, true),
            ShownLine::new(diff, side, cell).text.trim_start()
        ))
    };
    let entries = entries(&diff.rows, &shown, true);
    let entries = entries.iter().skip_while(|entry| matches!(entry, Entry::Gap(_)));
    let lines = [diff.counts.to_string()].into_iter().chain(entries.filter_map(line));
    lines.take(most_lines).collect::<Vec<_>>().join("\n")
}

/// The side of a row to show where there is room for one.
pub fn main_side(row: &Row, only: Option<Side>) -> Side {
    only.unwrap_or(if row[After].is_some() { After } else { Before })
}

/// The piece of a bracket that stands at a row, if its group has more than one. `neighbours` are the rows listed around it.
pub fn bracket(row: &Row, neighbours: [Option<&Row>; 2]) -> Option<&'static str> {
    let group = row.group()?;
    match neighbours.map(|other| other.and_then(Row::group) == Some(group)) {
        [false, false] => None,
        [false, true] => Some("╭"),
        [true, true] => Some("│"),
        [true, false] => Some("╰"),
    }
}
