//! Commands that move within the panes, and fold.

use regex::bytes::RegexBuilder;

use super::{inspect, step};
use crate::diff::Side;
use crate::present::listing::{self, Entry};
use crate::tui::state::{App, Focus, LongLines, Panes, Prompt};

pub fn move_by(app: &mut App, lines: isize) {
    match app.focus {
        Focus::Code => app.doc.code.move_to_entry(
            app.doc.code.cursor_entry().saturating_add_signed(lines),
            app.doc.code.cursor.side,
        ),
        pane => scroll_pane(app, pane, lines),
    }
}

pub fn page(app: &mut App, direction: isize) {
    let lines = if app.focus == Focus::Code {
        app.doc.code.placed.len().saturating_sub(2).max(1)
    } else {
        10
    };
    scroll_pane(app, app.focus, direction * lines as isize);
}

pub fn scroll_pane(app: &mut App, pane: Focus, lines: isize) {
    match pane {
        Focus::Code => app.doc.code.scroll(lines),
        Focus::Steps => step::shift(app, lines),
        Focus::Diagnostics => {
            app.doc.diagnostics.cursor = app.doc.diagnostics.cursor.saturating_add_signed(lines)
        }
    }
}

pub fn next_pane(app: &mut App, by: usize) {
    app.focus = [Focus::Code, Focus::Steps, Focus::Diagnostics][(app.focus as usize + by) % 3];
}

/// Goes to the next group or run of changed rows, going round at the end.
pub fn to_change(app: &mut App, forward: bool) {
    let Some(comparison) = app.doc.code.comparison.clone() else { return };
    let rows = &comparison.diff.rows;
    let folds = &app.doc.code.folds;
    let is_stop =
        |&row: &usize| listing::is_stop(&comparison.diff, row, |row| folds.passes_over(row));
    let here = app.doc.code.cursor.row.min(rows.len().saturating_sub(1));
    let found = match forward {
        true => (here + 1..rows.len()).chain(0..rows.len()).find(is_stop),
        false => (0..rows.len()).chain(0..here).rfind(is_stop),
    };
    let Some(row) = found else {
        return app.say("nothing changed here; } goes to the next step that changed something");
    };
    if (row <= here) == forward {
        app.say(format!("went round to the {} change", if forward { "first" } else { "last" }));
    }
    let is_split = app.layout.panes == Panes::Split;
    let side = if !is_split && rows[row][Side::Before].is_some() {
        Side::Before
    } else {
        listing::main_side(&rows[row], None)
    };
    rows[row][side].into_iter().for_each(|cell| app.doc.code.jump_to(side, cell.line));
}

pub fn search(app: &mut App) {
    let prompt = Prompt::new("Search", "", |app, text| {
        app.doc.tally = None;
        let is_exact = text.contains(char::is_uppercase);
        let pattern = RegexBuilder::new(&regex::escape(&text)).case_insensitive(!is_exact).build();
        app.doc.code.search = pattern.ok().filter(|_| !text.is_empty());
        if app.doc.code.search.is_some() {
            to_match(app, true);
        }
    });
    Prompt {
        help: "Plain text, on both sides. Case matters if you type a capital.".into(),
        ..prompt
    }
    .open(app);
}

struct Match {
    row: usize,
    side: Side,
    line: u32,
}

pub fn to_match(app: &mut App, forward: bool) {
    let Some(pattern) = app.doc.code.search.clone() else { return to_change(app, forward) };
    let Some(comparison) = app.doc.code.comparison.clone() else { return };
    let diff = &comparison.diff;
    // The side after is searched first, so that it wins a tie.
    let mut found = Vec::new();
    for side in [Side::After, Side::Before] {
        let outline = &diff.outlines[side];
        let mut from = 0;
        while let Some(hit) =
            outline.text.get(from..).and_then(|_| pattern.find_at(&outline.text, from))
        {
            let line = outline.line_at(hit.start() as u32);
            found.extend(diff.row_of(side, line).map(|row| Match { row, side, line }));
            from = hit.end().max(outline.line_span(line).end as usize);
        }
    }
    // A unified listing shows an unchanged row once, with its names as they are after.
    found.retain(|&Match { row, side, .. }| {
        app.layout.panes == Panes::Split
            || diff.rows[row].is_change()
            || side == listing::main_side(&diff.rows[row], None)
    });
    found.sort_by_key(|hit| hit.row);
    found.dedup_by_key(|hit| hit.row);
    if found.is_empty() {
        return app.complain("no match in this step");
    }
    let here = app.doc.code.cursor.row;
    let at = match forward {
        true => found.partition_point(|hit| hit.row <= here) % found.len(),
        false => (found.partition_point(|hit| hit.row < here) + found.len() - 1) % found.len(),
    };
    app.focus = Focus::Code;
    app.doc.code.jump_to(found[at].side, found[at].line);
    app.say(format!("match {} of {}; n and N go on", at + 1, found.len()));
}

pub fn back(app: &mut App) {
    if !app.doc.code.jump_back() {
        app.say("there is no earlier place");
    }
}

/// A moved op is followed to where it went.
pub fn other_side(app: &mut App) {
    let cursor = app.doc.code.cursor;
    let Some(row) =
        app.doc.code.comparison.as_ref().and_then(|shown| shown.diff.rows.get(cursor.row))
    else {
        return;
    };
    let beside = row[cursor.side.other()].map(|cell| cell.line);
    match row[cursor.side].and_then(|cell| cell.counterpart).or(beside) {
        Some(line) => app.doc.code.jump_to(cursor.side.other(), line),
        None => app.say("this line has nothing on the other side"),
    }
}

pub fn open(app: &mut App) {
    match (
        app.focus,
        app.doc.code.entries.get(app.doc.code.cursor_entry()),
        &app.doc.code.comparison,
    ) {
        (Focus::Steps, ..) => app.focus = Focus::Code,
        (Focus::Diagnostics, ..) => inspect::open_diagnostic(app),
        (Focus::Code, Some(Entry::Gap(rows)), Some(comparison)) => {
            app.doc.code.folds.open(comparison, rows.start as usize..rows.end as usize);
            app.doc.code.needs_listing = true;
        }
        (Focus::Code, ..) => inspect::open_line(app),
    }
}

pub fn fold_region(app: &mut App) {
    let (Some(comparison), Some(item)) =
        (app.doc.code.comparison.clone(), app.doc.code.cursor_item())
    else {
        return;
    };
    if let Some(Entry::Gap(_)) = app.doc.code.entries.get(app.doc.code.cursor_entry()) {
        app.focus = Focus::Code;
        return open(app);
    }
    let side = app.doc.code.cursor.side;
    let outline = &comparison.diff.outlines[side];
    if let Some(holder) = outline.ancestry(item).find(|&id| outline.item(id).region_count > 0) {
        app.doc.code.jump_to(side, outline.item(holder).line);
        app.doc.code.folds.toggle(&comparison, side, holder);
    }
}

pub fn fold_functions(app: &mut App) {
    if let Some(comparison) = &app.doc.code.comparison {
        app.doc.code.folds.toggle_functions(comparison);
        app.doc.code.needs_listing = true;
    }
}

pub fn fold_unchanged(app: &mut App) {
    app.doc.code.folds.shows_unchanged ^= true;
    app.doc.code.folds.close_opened();
    app.doc.code.needs_listing = true;
    app.say(if app.doc.code.folds.shows_unchanged {
        "showing every line"
    } else {
        "folding long runs of unchanged lines and of constants"
    });
}

pub fn toggle_split(app: &mut App) {
    app.wants_split = Some(!app.wants_split.unwrap_or(app.layout.panes != Panes::Unified));
}

pub fn cycle_long_lines(app: &mut App) {
    let (next, effect) = match app.doc.code.long_lines {
        LongLines::Compact => (LongLines::Wrapped, "wrapping long lines"),
        LongLines::Wrapped => (LongLines::Cut, "cutting long lines; < and > scroll"),
        LongLines::Cut => (LongLines::Compact, "one op a line, and all of it under the cursor"),
    };
    app.doc.code.long_lines = next;
    app.say(effect);
}
