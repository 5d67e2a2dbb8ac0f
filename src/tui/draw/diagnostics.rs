//! The diagnostics pane.

use ratatui::buffer::Buffer;
use ratatui::style::Style;
use ratatui::text::Line;

use super::{ends, span, title};
use crate::engine::protocol::Severity;
use crate::text::plural;
use crate::tui::state::{App, DiagnosticLine, Focus, Tone};

pub fn draw(app: &App, screen: &mut Buffer) {
    let (area, list, theme) = (app.layout.diagnostics, &app.doc.diagnostics, &app.theme);
    let has_focus = app.focus == Focus::Diagnostics;
    let diagnostics = app.doc.reported().map_or(&[][..], |outcome| &outcome.report.diagnostics);
    let count = |severity: Severity| {
        let count = diagnostics.iter().filter(|diagnostic| diagnostic.severity == severity).count();
        (count > 0).then(|| plural(count, &severity.to_string()))
    };
    let mut summary: Vec<String> = [Severity::Error, Severity::Warning, Severity::Remark]
        .into_iter()
        .filter_map(count)
        .collect();
    let hidden =
        list.lines.len().saturating_sub(list.top + usize::from(area.height.saturating_sub(1)));
    summary.extend((hidden > 0).then(|| format!("↓ {}", plural(hidden, "more line"))));
    summary.extend(list.lines.is_empty().then(|| "none".into()));
    title(app, area, "Diagnostics", &summary.join(", "), has_focus, screen);

    for ((index, DiagnosticLine { parts, .. }), area) in
        list.lines.iter().enumerate().skip(list.top).zip(area.rows().skip(1))
    {
        let is_selected = has_focus && index == list.cursor;
        if is_selected {
            screen.set_style(area, theme.selected);
        }
        let mut line = Line::from(span(if is_selected { "▶" } else { " " }, theme.accent));
        line.extend(parts.iter().map(|(tone, text)| match tone {
            Tone::Plain => span(text, Style::new()),
            Tone::Dim => span(text, theme.dim),
            Tone::Severity(severity) => span(text, theme.severity(*severity)),
        }));
        ends(area, line, Line::default(), screen);
    }
}
