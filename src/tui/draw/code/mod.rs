//! The before and after panes.

mod line;
mod titles;

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Text};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::{divider, span};
use crate::diff::Side;
use crate::diff::Side::{After, Before};
use crate::engine::protocol::Severity;
use crate::present::listing::{self, Entry};
use crate::text::{plural, printable};
use crate::timeline::Comparison;
use crate::tui::state::{App, Panes};
use line::CodeLine;
pub use titles::PaneTitles;

pub fn draw(app: &App, screen: &mut Buffer) {
    let (layout, code) = (&app.layout, &app.doc.code);
    let columns = layout.columns();
    titles::draw(app, screen);
    if layout.panes != Panes::Unified {
        divider(
            app,
            Rect { width: columns[After].x - columns[Before].x, ..columns[Before] },
            screen,
        );
    }
    if layout.panes == Panes::BeforeAndReason {
        let outcome = app.doc.run.outcome(app.doc.state);
        let errors = outcome
            .iter()
            .flat_map(|outcome| &outcome.report.diagnostics)
            .map(|error| error.message.clone());
        let is_pass =
            app.doc.run.route.step(app.doc.state).is_some_and(|step| step.recorded().is_none());
        let advice = if outcome.is_some() && is_pass {
            "The steps before it are kept. t disables it, o changes its options, and R runs it again."
        } else {
            ""
        };
        let reason = errors.chain([advice.into()]).collect::<Vec<_>>().join("\n\n");
        message(app, &reason, columns[After], screen);
    }
    let Some(comparison) = &code.comparison else {
        return message(
            app,
            code.problem.as_deref().unwrap_or(if app.doc.run.outcome(0).is_some() {
                "printing…"
            } else {
                "parsing…"
            }),
            columns[Before],
            screen,
        );
    };

    let (cursor, mut y) = (code.cursor_entry(), 1);
    for placed in &code.placed {
        let band = |column: Rect| {
            Rect { y: column.y + y as u16, height: placed.height as u16, ..column }
                .intersection(column)
        };
        match &code.entries[placed.entry] {
            Entry::Gap(rows) => {
                let area =
                    band(if layout.panes == Panes::Split { layout.code } else { columns[Before] });
                draw_gap(app, comparison, rows, placed.entry == cursor, area, screen);
            }
            Entry::Row { row, .. } => {
                let row_at = |entry: Option<usize>| match code.entries.get(entry?)? {
                    Entry::Row { row, .. } => Some(&comparison.diff.rows[*row as usize]),
                    Entry::Gap(_) => None,
                };
                let neighbours = [placed.entry.checked_sub(1), Some(placed.entry + 1)].map(row_at);
                let bracket = listing::bracket(&comparison.diff.rows[*row as usize], neighbours);
                for side in Side::BOTH {
                    let Some((line, cell)) =
                        placed.lines[side].as_ref().zip(comparison.diff.rows[*row as usize][side])
                    else {
                        continue;
                    };
                    let area =
                        band(columns[if layout.panes == Panes::Split { side } else { Before }]);
                    CodeLine {
                        app,
                        comparison,
                        side,
                        cell,
                        line,
                        is_cursor: placed.entry == cursor,
                    }
                    .draw(area, screen);
                }
                let sides = if layout.panes == Panes::Split { &Side::BOTH[..] } else { &[Before] };
                for (bracket, &side) in bracket.iter().cycle().zip(sides).filter(|_| code.skip == 0)
                {
                    draw_bracket(app, bracket, band(columns[side]), screen);
                }
            }
        }
        y += placed.height;
    }
}

pub fn letter(severity: Severity) -> &'static str {
    ["E", "W", "R", "N"][severity as usize]
}

fn message(app: &App, text: &str, pane: Rect, screen: &mut Buffer) {
    let text = Text::styled(printable(text), app.theme.text);
    Paragraph::new(text).wrap(Wrap { trim: false }).render(pane.inner(Margin::new(2, 2)), screen);
}

/// Draws a row's piece of its group's bracket, in the last column of the gutter.
fn draw_bracket(app: &App, piece: &str, band: Rect, screen: &mut Buffer) {
    let column = band.columns().nth(app.doc.code.gutter_width() - 1).unwrap_or_default();
    for (index, cell) in column.positions().enumerate() {
        let is_end =
            if piece == "╭" { index == 0 } else { index + 1 == usize::from(band.height) };
        screen[cell].set_symbol(if is_end { piece } else { "│" }).set_style(app.theme.accent);
    }
}

fn draw_gap(
    app: &App,
    comparison: &Comparison,
    rows: &Range<u32>,
    is_cursor: bool,
    area: Rect,
    screen: &mut Buffer,
) {
    let (range, folds) = (rows.start as usize..rows.end as usize, &app.doc.code.folds);
    let lines = plural(range.len(), "line");
    // What is not followed is left out of the account, as it is out of the counts.
    let is_followed = |&row: &usize| folds.narrowed.as_ref().is_none_or(|part| part.rows[row]);
    let followed = || range.clone().filter(is_followed);
    let changes = || followed().filter(|&row| comparison.diff.rows[row].is_change());
    let are_constants = |run: &Range<usize>| run.start <= range.start && range.end <= run.end;
    let warning = app.theme.severity(Severity::Warning);
    let (text, style) = match changes().count() {
        0 if followed().count() < range.len() => (plural(range.len(), "other line"), app.theme.dim),
        0 if folds.constants.iter().any(are_constants) => {
            (plural(range.len(), "constant"), app.theme.dim)
        }
        0 => (plural(range.len(), "unchanged line"), app.theme.dim),
        _ if changes().all(|row| folds.passes_over(row)) => {
            let rows = Vec::from_iter(changes().map(|row| comparison.diff.rows[row]));
            (format!("{lines} folded: {}", listing::fates_of_constants(&rows)), warning)
        }
        count => (format!("{lines} folded, {count} with changes"), warning),
    };
    if is_cursor {
        screen.set_style(area, app.theme.selected);
    }
    let blame = app.doc.code.blame_width;
    let pointer =
        span(format!("{:blame$}{}", "", if is_cursor { "▶" } else { " " }), app.theme.accent);
    Line::from(vec![
        pointer,
        span(
            format!("{:indent$}⋯ {text}", "", indent = app.doc.code.gutter_width() - 3 - blame),
            style,
        ),
    ])
    .render(area, screen);
}
