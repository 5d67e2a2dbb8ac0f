//! The graph of a function.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::widgets::Widget;

use super::{row, span, title};
use crate::diff::Mark;
use crate::present::graph::Aspect;
use crate::present::line::sign;
use crate::tui::state::App;

pub fn draw(app: &App, aspect: Aspect, screen: &mut Buffer) {
    let (theme, area) = (&app.theme, app.layout.picture_area());
    let name = if aspect == Aspect::Data { "Dataflow" } else { "Blocks" };
    let Some(view) = app.doc.graph.as_ref().filter(|view| view.graph.length() > 0) else {
        title(app, app.layout.picture, name, "", false, screen);
        let text =
            if aspect == Aspect::Data { " no values here" } else { " this function has one block" };
        return span(if app.doc.code.is_waiting { "" } else { text }, theme.dim)
            .render(row(area, 0), screen);
    };
    let (side, drawn, all) = (view.graph.side, view.drawing.boxes.len(), view.graph.length());
    let symbol =
        String::from_utf8_lossy(view.comparison.diff.outlines[side].symbol(view.graph.scope));
    let when = if side == crate::diff::Side::Before && app.doc.summary().is_some() {
        ", before"
    } else {
        ""
    };
    let of = if symbol.is_empty() { String::new() } else { format!(" of @{symbol}") };
    title(
        app,
        app.layout.picture,
        &format!("{name}{of}{when}"),
        &if drawn < all { format!("{drawn} of {all}") } else { String::new() },
        false,
        screen,
    );

    let corner = view.corner(area);
    let mut put = |x: usize, y: usize, text: &str, style: Style| {
        let (x, Ok(y)) = (x as isize - corner[0], usize::try_from(y as isize - corner[1])) else {
            return;
        };
        let (place, skipped) = (row(area, y), x.min(0).unsigned_abs());
        let x = x.clamp(0, place.width as isize) as u16;
        span(String::from_iter(text.chars().skip(skipped)), style)
            .render(Rect { x: place.x + x, width: place.width - x, ..place }, screen);
    };
    for (y, edges) in view.drawing.rows.iter().enumerate() {
        // The blanks are left out, or the nodes that stand there would be dim too.
        for (x, edge) in edges.iter().enumerate().filter(|edge| *edge.1 != ' ') {
            put(x, y, &edge.to_string(), theme.dim);
        }
    }
    for drawn_node in &view.drawing.boxes {
        let (mark, is_centre) = (drawn_node.label.mark, drawn_node.node == view.centre);
        let back =
            if mark == Mark::Same { theme.selected } else { theme.mark_style(mark, side).line };
        for (at, line) in drawn_node.label.lines.iter().enumerate() {
            let (start, style) = match at {
                0 if is_centre => {
                    (&sign(mark, side, false)[..1], back.patch(theme.accent).reversed())
                }
                0 => (&sign(mark, side, false)[..1], back.bold()),
                _ => (" ", back.patch(theme.dim)),
            };
            let end = if at == 0 && drawn_node.hidden > 0 { "…" } else { " " };
            put(
                drawn_node.at[0],
                drawn_node.at[1] + at,
                &format!("{start}{line:^width$}{end}", width = drawn_node.width - 2),
                style,
            );
        }
    }
}
