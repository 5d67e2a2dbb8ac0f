//! The steps pane while two runs are compared.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::{ends, span, title};
use crate::debug::compare::Likeness;
use crate::diff::{Mark, Side};
use crate::engine::protocol::Severity;
use crate::tui::state::{App, CompareView, Focus};

pub fn draw(app: &App, versus: &CompareView, area: Rect, screen: &mut Buffer) {
    let (theme, count, first) = (&app.theme, versus.pairings.len(), versus.first_difference());
    let progress = if versus.judged < count {
        format!("comparing {}/{count}", versus.judged)
    } else {
        String::new()
    };
    title(
        app,
        area,
        &format!("Against {}", versus.others.join(" ")),
        &progress,
        app.focus == Focus::Steps,
        screen,
    );
    let width = count.max(1).ilog10() as usize + 1;
    for ((at, pairing), area) in
        versus.pairings.iter().enumerate().skip(versus.list.top).zip(area.rows().skip(1))
    {
        let (sign, sign_style, style) = match pairing.likeness {
            _ if at >= versus.judged => (" ", theme.dim, theme.dim),
            Likeness::Same | Likeness::SameParts => ("=", theme.dim, theme.dim),
            Likeness::Differs(_) => ("≠", theme.ink(Mark::Changed, Side::After).sign, Style::new()),
            Likeness::Failed(_) => ("✗", theme.severity(Severity::Error), Style::new()),
            Likeness::Unknown => ("?", theme.dim, theme.dim),
        };
        let is_selected = at == versus.list.selected;
        if is_selected {
            screen.set_style(area, theme.selected);
        }
        let [own, other] = Side::BOTH.map(|side| {
            if pairing.moves[side] { pairing.states[side].to_string() } else { "-".into() }
        });
        let mut names: Vec<String> = Side::BOTH
            .into_iter()
            .filter_map(|side| pairing.step(&versus.routes[side], side))
            .collect();
        names.dedup();
        let left = vec![
            span(if is_selected { "▶" } else { " " }, theme.accent),
            span(format!("{own:>width$} {other:>width$} "), theme.dim),
            span(sign, sign_style),
            span(format!(" {}", names.join(" / ")), if is_selected { style.bold() } else { style }),
        ];
        ends(
            area,
            left.into(),
            span(if first == Some(at) { " first " } else { "" }, theme.accent).into(),
            screen,
        );
    }
}
