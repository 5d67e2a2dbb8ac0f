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
use crate::present::listing::Entry;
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

fn draw_gap(
    app: &App,
    comparison: &Comparison,
    rows: &Range<u32>,
    is_cursor: bool,
    area: Rect,
    screen: &mut Buffer,
) {
    let rows = &comparison.diff.rows[rows.start as usize..rows.end as usize];
    let (text, style) = match rows.iter().filter(|row| row.is_change()).count() {
        0 => (plural(rows.len(), "unchanged line"), app.theme.dim),
        changes => (
            format!("{} folded, {changes} with changes", plural(rows.len(), "line")),
            app.theme.severity(Severity::Warning),
        ),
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
