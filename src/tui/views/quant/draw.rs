//! Draws the quantization view.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::results::{activations, sheet, surveyed_state};
use super::{QuantAreas, QuantView};
use crate::diff::{Mark, Side};
use crate::engine::protocol::Severity;
use crate::present::quant::{Page, Sheet};
use crate::tui::draw::{ends, row, span, title, wrapped};
use crate::tui::state::App;

pub fn draw(app: &App, view: &QuantView, screen: &mut Buffer) {
    let QuantAreas { summary, table, details } = QuantAreas::new(&app.doc.quant, &app.layout);
    let theme = &app.theme;
    let (sheet, inner) = (sheet(&app.doc), |area: Rect| area.inner(Margin::new(1, 0)));
    draw_tabs(app, sheet.as_ref(), row(summary, 0), screen);
    let Some(sheet) = sheet else {
        let (text, style) = absence(app);
        let area = inner(summary.union(details));
        return wrapped(&text, area, style)
            .into_iter()
            .zip(area.rows().skip(2))
            .for_each(|(line, area)| line.render(area, screen));
    };
    let before =
        app.doc.quant.before_edit.as_ref().map(|before| &before.figures).map(
            |before| match *before == sheet.brief() {
                true => (
                    "The edit changed nothing in these figures".into(),
                    theme.severity(Severity::Warning),
                ),
                false => (format!("Before the edit: {before}"), theme.dim),
            },
        );
    for ((text, style), area) in [(sheet.headline(), Style::new()), status(app, view, &sheet)]
        .into_iter()
        .chain(before)
        .zip(inner(summary).rows().skip(1))
    {
        ends(area, span(text, style).into(), Line::default(), screen);
    }
    let Some(item) = app.doc.quant.item() else {
        let (area, (text, style)) = (inner(table), emptiness(app, view, &sheet));
        return wrapped(&text, area, style)
            .into_iter()
            .zip(area.rows().skip(1))
            .for_each(|(line, area)| line.render(area, screen));
    };

    span(format!("  {}", app.doc.quant.lines[0]), theme.dim.bold()).render(row(table, 0), screen);
    for (at, area) in (app.doc.quant.top..app.doc.quant.items.len()).zip(table.rows().skip(1)) {
        let (item, is_selected) = (app.doc.quant.items[at], at == app.doc.quant.selected);
        if is_selected {
            screen.set_style(area, theme.selected);
        }
        let (sign, style) = match (sheet.is_poor(item), sheet.is_new(item)) {
            (true, _) => ("!", theme.severity(Severity::Warning)),
            (false, true) => ("+", theme.mark_style(Mark::Added, Side::After).sign),
            (false, false) => (" ", Style::new()),
        };
        let text = span(
            &app.doc.quant.lines[at + 1],
            if sheet.is_poor(item) { style } else { Style::new() },
        );
        Line::from(vec![
            span(if is_selected { "▶" } else { " " }, theme.accent),
            span(sign, style),
            text,
        ])
        .render(area, screen);
    }

    let place = format!("{}/{}", app.doc.quant.selected + 1, app.doc.quant.items.len());
    title(app, details, sheet.name(item), &place, false, screen);
    let area = inner(details);
    let mut lines = wrapped(&sheet.details(item).join(" "), area, Style::new());
    let room = usize::from(area.height).saturating_sub(1);
    // The first sentences matter most, and on a small screen the rest give way to the chart.
    let rows = room.saturating_sub(lines.len()).clamp(5, 11).min(room.saturating_sub(2));
    let chart = sheet.chart(item, area.width.into(), rows);
    lines.truncate(room - chart.len());
    lines.extend(chart.into_iter().map(|line| span(line, theme.accent).into()));
    lines.into_iter().zip(area.rows().skip(1)).for_each(|(line, area)| line.render(area, screen));
}

fn draw_tabs(app: &App, sheet: Option<&Sheet>, area: Rect, screen: &mut Buffer) {
    span("━".repeat(area.width.into()), app.theme.accent).render(area, screen);
    let tab = |page: Page| {
        let count = sheet.map_or(0, |sheet| sheet.length(page));
        let text = format!(
            " {}{} ",
            page.name(),
            if count > 0 { format!(" {count}") } else { String::new() }
        );
        [
            span("━", app.theme.accent),
            span(
                text,
                if page == app.doc.quant.page {
                    app.theme.accent.reversed()
                } else {
                    app.theme.text.not_bold()
                },
            ),
        ]
    };
    Line::from_iter(Page::ALL.into_iter().flat_map(tab)).render(area, screen);
}

/// Why the selected step has no survey.
fn absence(app: &App) -> (String, Style) {
    let error = app.theme.severity(Severity::Error);
    let failure = app.doc.run.first_failure().filter(|&state| state <= surveyed_state(&app.doc));
    let diagnostic = failure.and_then(|state| {
        Some((
            state,
            app.doc
                .run
                .outcome(state)?
                .report
                .diagnostics
                .iter()
                .find(|diagnostic| diagnostic.is_error())?,
        ))
    });
    match (app.doc.quant.survey(surveyed_state(&app.doc)), diagnostic) {
        (_, Some((state, diagnostic))) => {
            (format!("At {}: {}", app.doc.run.route.label(state), diagnostic.message), error)
        }
        (Some(Err(reason)), _) => (reason.clone(), error),
        _ => ("working…".into(), app.theme.dim),
    }
}

/// How far the measuring has got, or what it found.
fn status(app: &App, view: &QuantView, sheet: &Sheet) -> (String, Style) {
    let progress = view.measuring.as_ref().map(|_| (view.samples_done, view.samples_total));
    match (activations(&app.doc), progress) {
        (Some(Ok(measured)), _) => {
            let style = if measured.is_random || !measured.findings.is_empty() {
                app.theme.severity(Severity::Warning)
            } else {
                Style::new().bold()
            };
            (sheet.verdict().unwrap_or_default(), style)
        }
        (Some(Err(reason)), _) => {
            (format!("Not measured: {reason}"), app.theme.severity(Severity::Error))
        }
        (None, Some((_, 0))) => ("Measuring the layers; Esc stops".into(), app.theme.accent),
        (None, Some((done, total))) => {
            (format!("Measuring the layers: {done}/{total} samples; Esc stops"), app.theme.accent)
        }
        (None, None) if sheet.survey.tensors.is_empty() => (String::new(), app.theme.dim),
        (None, None) => ("# chooses data, to measure each layer's error".into(), app.theme.dim),
    }
}

fn emptiness(app: &App, view: &QuantView, sheet: &Sheet) -> (String, Style) {
    let text = match app.doc.quant.page {
        _ if sheet.survey.tensors.is_empty() => {
            "Nothing is quantized at this step. → goes on, and A adds a recipe such as tflite-int8."
        }
        Page::Layers | Page::Outputs if !matches!(activations(&app.doc), Some(Ok(_))) => {
            return status(app, view, sheet);
        }
        Page::Layers => return (sheet.notes().join(" "), app.theme.dim),
        Page::Outputs => "The entry function returns nothing.",
        Page::Findings => {
            "No layer is left in float beside quantized ones, and no scale is wrong on its face."
        }
        _ => "No constant is quantized at this step.",
    };
    (text.into(), app.theme.dim)
}
