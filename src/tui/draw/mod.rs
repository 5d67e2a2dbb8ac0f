//! Draws the state. Nothing here changes it.

mod bars;
mod chart;
mod code;
mod diagnostics;
mod graph;
mod notes;
mod popup;
mod steps;

use ratatui::Frame;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::state::{App, Picture};
use crate::text::printable;
pub use bars::Hint;
pub use code::PaneTitles;
pub use popup::wrapped;
pub use steps::draw as steps;

pub fn draw(app: &App, frame: &mut Frame) {
    // The terminal may have shrunk since the state was laid out; its resize event is on the way.
    if frame.area().union(app.screen) != frame.area() {
        return;
    }
    let screen = frame.buffer_mut();
    screen.set_style(app.screen, app.theme.text);
    app.view.draw(app, screen);
    bars::footer(app, screen);
    if let Some(cursor) = app.popup.as_ref().and_then(|shown| popup::draw(app, shown, screen)) {
        frame.set_cursor_position(cursor);
    }
}

/// Draws the header, the list and the note, around the view's body.
pub fn panes(app: &App, screen: &mut Buffer) {
    bars::header(app, screen);
    let mut list = app.layout.steps;
    if app.layout.has_sidebar && !app.layout.is_zoomed {
        divider(app, list, screen);
        list.width = list.width.saturating_sub(1);
    }
    app.view.draw_list(app, list, screen);
    notes::draw(app, screen);
    app.view.draw_body(app, screen);
}

/// Draws the IR, with its picture and its diagnostics.
pub fn ir(app: &App, screen: &mut Buffer) {
    code::draw(app, screen);
    match app.doc.picture {
        Some(Picture::Chart) => chart::draw(app, screen),
        Some(Picture::Graph(aspect)) => graph::draw(app, aspect, screen),
        None => {}
    }
    diagnostics::draw(app, screen);
}

/// Makes text that may be the user's safe to show, on one line.
pub fn span(text: impl AsRef<str>, style: Style) -> Span<'static> {
    Span::styled(printable(text.as_ref()).replace('\n', " "), style)
}

/// One row of an area. Empty if the area has no such row.
pub fn row(area: Rect, index: usize) -> Rect {
    area.rows().nth(index).unwrap_or_default()
}

/// Draws text at each end of a row. The left gives way if they do not both fit.
pub fn ends(area: Rect, left: Line, right: Line, screen: &mut Buffer) {
    let right_width = (right.width() as u16).min(area.width);
    let room = area.width - right_width;
    let is_cut = left.width() > room.into();
    left.render(Rect { width: room, ..area }, screen);
    if is_cut && room > 0 && area.height > 0 {
        screen[(area.x + room - 1, area.y)].set_symbol("…");
    }
    right.render(Rect { x: area.x + room, width: right_width, ..area }, screen);
}

/// Draws a pane's first row: a rule, with its name and a summary on it.
pub fn title(
    app: &App,
    area: Rect,
    name: &str,
    summary: &str,
    has_focus: bool,
    screen: &mut Buffer,
) {
    let (rule, style) = if has_focus { ("━", app.theme.accent) } else { ("─", app.theme.dim) };
    let area = row(area, 0);
    span(rule.repeat(area.width.into()), style).render(area, screen);
    let name = vec![
        span(rule, style),
        span(format!(" {name} "), if has_focus { style } else { app.theme.text }),
    ];
    let summary = if summary.is_empty() {
        vec![]
    } else {
        vec![span(format!(" {summary} "), app.theme.text), span(rule, style)]
    };
    ends(area, name.into(), summary.into(), screen);
}

/// Draws a line down the last column of an area.
fn divider(app: &App, area: Rect, screen: &mut Buffer) {
    for cell in area.columns().next_back().into_iter().flat_map(Rect::positions) {
        screen[cell].set_symbol("│").set_style(app.theme.text.patch(app.theme.dim));
    }
}
