//! The note on the selected step, and the line on what the step did.

use ratatui::buffer::Buffer;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::{ends, row, span, title};
use crate::text::shortened;
use crate::tui::state::{App, Phase};

pub fn draw(app: &App, screen: &mut Buffer) {
    let (theme, tour, area) = (&app.theme, &app.doc.tour, app.layout.note);
    let summary =
        app.doc.summary().filter(|_| app.view.shows_step() && tour.phase != Phase::Asking);
    let followed = app.doc.follower.as_ref().map(|follower| {
        let state = if follower.following.is_some() { "" } else { " (tracing…)" };
        span(
            format!(
                " following {}{state} ",
                shortened(follower.name(), usize::from(area.width) / 3)
            ),
            theme.accent,
        )
    });
    let summary = span(format!(" {}", summary.unwrap_or_default()), theme.dim.italic());
    ends(app.layout.summary, summary.into(), Line::from_iter(followed), screen);
    let next = match tour.phase {
        Phase::Asking => ". shows it",
        Phase::Away => ". goes back to the tour",
        Phase::Telling if tour.at + 1 < tour.notes.len() => ", back  . next",
        Phase::Telling if tour.is_guided => ", back  . more tours",
        Phase::Telling => ", back",
    };
    let name = if tour.phase == Phase::Asking { "Think first" } else { "Note" };
    title(app, area, &format!("{name} {}/{}", tour.at + 1, tour.notes.len()), next, true, screen);
    let lines = tour.note_lines(area.width);
    let room = usize::from(area.height).saturating_sub(1);
    let mut is_op = false;
    for (at, line) in lines.iter().take(room).enumerate() {
        let pieces = line.split('`').enumerate().map(|(at, piece)| {
            is_op ^= at > 0;
            span(piece, if is_op { theme.search_match } else { Style::new() })
        });
        let line = Line::from_iter([span(" ", Style::new())].into_iter().chain(pieces));
        match at + 1 == room && lines.len() > room {
            true => {
                ends(row(area, at + 1), line, span("… Y shows all ", theme.accent).into(), screen)
            }
            false => line.render(row(area, at + 1), screen),
        }
    }
}
