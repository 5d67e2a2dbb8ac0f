//! The start screen: a greeting behind the list of recent files, tours and samples.

use ratatui::buffer::Buffer;
use ratatui::widgets::Widget;

use super::ViewBehaviour;
use crate::tui::draw::span;
use crate::tui::state::App;

const GREETING: &str =
    " passwalk steps MLIR through real compiler passes. passwalk FILE opens your own.";

pub struct StartView;

impl ViewBehaviour for StartView {
    fn draw(&self, app: &App, screen: &mut Buffer) {
        span(GREETING, app.theme.accent).render(app.layout.header, screen);
    }
}
