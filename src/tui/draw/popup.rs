//! Pickers, prompts and pagers.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Block, BorderType, Clear, Paragraph, Widget};
use tui_input::Input;
use unicode_width::UnicodeWidthStr;

use super::{ends, row, span};
use crate::diff::{Mark, Side};
use crate::engine::protocol::Severity;
use crate::present::line::sign;
use crate::tui::state::{App, Choice, Completer, Manuals, Picker, PickerAreas, Popup};

/// Returns where the terminal's cursor belongs.
pub fn draw(app: &App, popup: &Popup, screen: &mut Buffer) -> Option<Position> {
    let (title, corner) = match popup {
        Popup::Picker(picker) => {
            let status = if picker.status.is_empty() {
                String::new()
            } else {
                format!(" {} ·", picker.status)
            };
            (&picker.title, format!("{status} {}/{} ", picker.matches.len(), picker.choices.len()))
        }
        Popup::Prompt(prompt) => (&prompt.title, String::new()),
        Popup::Pager(pager) => (&pager.title, format!(" {}% ", pager.percent())),
    };
    Clear.render(popup.area(), screen);
    Block::bordered()
        .border_type(BorderType::Rounded)
        .style(app.theme.text)
        .border_style(app.theme.accent)
        .title(span(format!(" {title} "), app.theme.accent))
        .title_bottom(Line::from(corner).right_aligned())
        .render(popup.area(), screen);

    let inner = popup.area().inner(Margin::new(2, 1));
    match popup {
        Popup::Picker(picker) => {
            draw_choices(app, picker, screen);
            draw_field(app, &picker.query, inner, screen)
        }
        Popup::Prompt(prompt) => {
            let error = wrapped(&prompt.error, inner, app.theme.severity(Severity::Error));
            if let Some(completer) = &prompt.completer {
                let taken =
                    (2 + error.len() + usize::from(!error.is_empty())).min(inner.height.into());
                let below = Rect {
                    y: inner.y + taken as u16,
                    height: inner.height - taken as u16,
                    ..inner
                };
                draw_completions(app, completer, &prompt.answer, below, screen);
            }
            let help = if prompt.completer.is_some() { "" } else { &prompt.help };
            let help = wrapped(help, inner, app.theme.dim).into_iter().skip(prompt.top).collect();
            let paragraphs =
                [error, help].into_iter().filter(|lines: &Vec<Line>| !lines.is_empty());
            let lines = paragraphs.flat_map(|lines| [Line::default()].into_iter().chain(lines));
            lines.zip(inner.rows().skip(1)).for_each(|(line, area)| line.render(area, screen));
            draw_field(app, &prompt.answer, inner, screen)
        }
        Popup::Pager(pager) => {
            pager
                .visible()
                .zip(inner.rows())
                .for_each(|(line, area)| span(line, Style::new()).render(area, screen));
            None
        }
    }
}

fn draw_field(app: &App, field: &Input, inner: Rect, screen: &mut Buffer) -> Option<Position> {
    let area = row(inner, 0);
    let room = area.width.checked_sub(3)?;
    span("› ", app.theme.accent).render(area, screen);
    let scroll = field.visual_scroll(room.into());
    let text = Paragraph::new(span(field.value(), Style::new())).scroll((0, scroll as u16));
    text.render(Rect { x: area.x + 2, width: room + 1, ..area }, screen);
    Some(Position::new(area.x + 2 + field.visual_cursor().saturating_sub(scroll) as u16, area.y))
}

fn draw_completions(
    app: &App,
    completer: &Completer,
    field: &Input,
    area: Rect,
    screen: &mut Buffer,
) {
    let Some(found) = completer.completions(field) else { return };
    let list = Rect { height: area.height.min(completer.rows() as u16), ..area };
    let top = (completer.selected + 1).saturating_sub(list.height.into());
    let candidates = found.candidates.iter().skip(top);
    let choices = Vec::from_iter(candidates.map(|next| Choice::new(&next.text, &next.description)));
    draw_list(app, choices.iter(), completer.selected.wrapping_sub(top), list, screen);
    if let hidden @ 1.. = found.candidates.len().saturating_sub(list.height.into()) {
        let more = span(format!("{hidden} more"), app.theme.dim);
        ends(row(area, list.height.into()), Line::default(), more.into(), screen);
    }
    let selected = found.candidates.get(completer.selected).map(|candidate| candidate.option);
    let manual = selected.or(found.option).map(|option| option.manual()).unwrap_or_default();
    let rows = area.rows().skip(usize::from(list.height) + 1);
    wrapped(&manual, area, Style::new())
        .into_iter()
        .zip(rows)
        .for_each(|(line, area)| line.render(area, screen));
}

/// `selected` counts from the first of these choices.
fn draw_list<'a>(
    app: &App,
    choices: impl Iterator<Item = &'a Choice> + Clone,
    selected: usize,
    list: Rect,
    screen: &mut Buffer,
) {
    let shown = choices.take(list.height.into());
    let label_width = shown
        .clone()
        .map(|choice| choice.label.width())
        .filter(|&width| width <= usize::from(list.width) * 2 / 3)
        .max()
        .unwrap_or(0);
    for ((index, choice), area) in shown.enumerate().zip(list.rows()) {
        let is_selected = index == selected;
        if is_selected {
            screen.set_style(area, app.theme.selected);
        }
        let gap = label_width.saturating_sub(choice.label.width()) + 2;
        let line = vec![
            span(if is_selected { "▶ " } else { "  " }, app.theme.accent),
            span(&choice.label, if is_selected { app.theme.accent } else { Style::new() }),
            span(format!("{:gap$}{}", "", choice.detail), app.theme.dim),
        ];
        ends(area, line.into(), Line::default(), screen);
    }
}

fn draw_choices(app: &App, picker: &Picker, screen: &mut Buffer) {
    let PickerAreas { list, manual } = picker.areas();
    let shown = picker.matches.iter().skip(picker.top).map(|&choice| &picker.choices[choice]);
    draw_list(app, shown, picker.selected.wrapping_sub(picker.top), list, screen);
    let text =
        picker.matches.get(picker.selected).map_or("", |&choice| &picker.choices[choice].manual);
    if picker.manuals == Manuals::Diffs {
        return draw_preview(app, text, manual, screen);
    }
    let lines = wrapped(text, manual, Style::new());
    let is_cut = lines.len() > manual.height.into();
    let lines = lines.into_iter().filter(|line| !is_cut || line.width() > 0);
    lines.zip(manual.rows()).for_each(|(line, area)| line.render(area, screen));
}

fn draw_preview(app: &App, text: &str, area: Rect, screen: &mut Buffer) {
    let marks = [Mark::Added, Mark::Removed, Mark::Changed, Mark::Moved];
    for (line, area) in text.lines().zip(area.rows()) {
        let mut signs =
            marks.into_iter().flat_map(|mark| [Side::After, Side::Before].map(|side| (mark, side)));
        let found = signs.find(|&(mark, side)| line.starts_with(sign(mark, side, true)));
        let style =
            found.map_or(app.theme.dim, |(mark, side)| app.theme.mark_style(mark, side).line);
        screen.set_style(area, style);
        ends(area, span(line, style).into(), Line::default(), screen);
    }
}

/// Each line keeps its indentation as it wraps.
pub fn wrapped(text: &str, area: Rect, style: Style) -> Vec<Line<'static>> {
    let wrap = |line: &str| -> Vec<Line> {
        let indent = &line[..line.len() - line.trim_start().len()];
        let options = textwrap::Options::new(usize::from(area.width).max(1))
            .subsequent_indent(indent)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        textwrap::wrap(line, options).iter().map(|piece| span(piece, style).into()).collect()
    };
    text.lines().flat_map(wrap).collect()
}
