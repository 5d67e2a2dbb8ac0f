//! Where each pane is. Each pane's first row is its title.

use ratatui::layout::{Constraint, Layout as Splitter, Rect};

use super::{App, Focus, Picture};
use crate::diff::{Side, Sides};

/// From this width the steps stand beside the code rather than above it.
const SIDEBAR_FROM: u16 = 110;
const SPLIT_FROM: u16 = 150;
const GRAPH_BESIDE_FROM: u16 = 130;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Panes {
    /// Before and after in one column, or a single module.
    #[default]
    Unified,
    Split,
    /// The last good module, beside the reason that there is nothing after it.
    BeforeAndReason,
}

#[derive(Clone, Copy, Default)]
pub struct Layout {
    pub header: Rect,
    pub steps: Rect,
    pub note: Rect,
    /// The summary is one row, and has no title.
    pub summary: Rect,
    pub code: Rect,
    pub picture: Rect,
    pub diagnostics: Rect,
    pub footer: Rect,
    pub panes: Panes,
    pub has_sidebar: bool,
    pub is_zoomed: bool,
}

impl Layout {
    pub fn new(app: &App, diagnostic_lines: usize) -> Self {
        let screen = app.screen;
        let rows = |count: usize, most: u16| Constraint::Length(count.min(most.into()) as u16 + 1);
        let notice_rows = app.notice.as_ref().map_or(0, |notice| {
            textwrap::wrap(&notice.text, usize::from(screen.width).max(3) - 2).len()
        });
        let [header, body, footer] = Splitter::vertical([
            Constraint::Length(1),
            Constraint::Fill(1),
            rows(notice_rows.saturating_sub(1), 5),
        ])
        .areas(screen);

        let has_sidebar = screen.width >= SIDEBAR_FROM;
        let [steps, rest] = if has_sidebar {
            let width = (screen.width * 27 / 100).clamp(40, 60);
            Splitter::horizontal([Constraint::Length(width), Constraint::Fill(1)]).areas(body)
        } else {
            let is_crowded =
                app.doc.tour.note().is_some() && (app.doc.picture.is_some() || app.view.hides_ir());
            let most = match app.focus {
                Focus::Steps => body.height / 2,
                _ => (body.height / if is_crowded { 20 } else { 7 }).max(1),
            };
            let list = app.view.list();
            let count = list.map_or(app.doc.steps.listed.len(), |list| list.length.max(1));
            Splitter::vertical([rows(count, most), Constraint::Fill(1)]).areas(body)
        };
        let has_note = app.doc.tour.note().is_some()
            || (app.doc.tour.is_guided && !app.doc.tour.notes.is_empty());
        let note = if has_note {
            rows(app.doc.tour.note_lines(rest.width).len(), rest.height / 3)
        } else {
            Constraint::Length(0)
        };
        let has_summary = app.doc.run.route.last_state() > 0
            && !app.view.hides_ir()
            && app.view.shows_step()
            && (app.doc.picture.is_none() || screen.height >= 30);
        let [note, summary, rest] =
            Splitter::vertical([note, Constraint::Length(has_summary.into()), Constraint::Fill(1)])
                .areas(rest);
        let most = if app.focus == Focus::Diagnostics {
            rest.height * 3 / 5
        } else {
            (rest.height / 4).max(1)
        };
        let least = if screen.height >= 40 { 4 } else { 0 };
        let [code, diagnostics] =
            Splitter::vertical([Constraint::Fill(1), rows(diagnostic_lines.max(least), most)])
                .areas(rest);

        let picture = app.doc.picture.filter(|_| !app.view.hides_ir());
        let [code, picture] = match picture {
            None => [code, Rect::default()],
            Some(Picture::Chart) => Splitter::vertical([
                Constraint::Fill(1),
                Constraint::Length((code.height * 2 / 3).min(18)),
            ])
            .areas(code),
            Some(Picture::Graph(_)) if code.width < GRAPH_BESIDE_FROM => Splitter::vertical([
                Constraint::Length((code.height / 4).max(3)),
                Constraint::Fill(1),
            ])
            .areas(code),
            Some(Picture::Graph(_)) => {
                Splitter::horizontal([Constraint::Fill(1); 2]).spacing(1).areas(code)
            }
        };

        let compared = app.doc.compared(app.doc.state);
        let is_wide = screen.width >= SPLIT_FROM && code.width == rest.width;
        let panes = match app.wants_split.unwrap_or(is_wide) {
            true if !app.view.shows_step() || compared[Side::Before] != compared[Side::After] => {
                Panes::Split
            }
            true if app.doc.run.first_failure() == Some(0) => Panes::Unified,
            true if app.doc.state > 0 && !app.doc.run.has_module(app.doc.state) => {
                Panes::BeforeAndReason
            }
            _ => Panes::Unified,
        };
        let layout = Self {
            header,
            steps,
            note,
            summary,
            code,
            picture,
            diagnostics,
            footer,
            panes,
            has_sidebar,
            is_zoomed: false,
        };
        if app.is_zoomed { layout.zoomed(app.focus, body) } else { layout }
    }

    /// Whether the list of steps has room for the headings of its groups.
    pub fn has_headings(&self) -> bool {
        self.has_sidebar || self.is_zoomed
    }

    /// The part of the picture's pane that is below its title.
    pub fn picture_area(&self) -> Rect {
        let area = self.picture;
        Rect { y: area.y.saturating_add(1), height: area.height.saturating_sub(1), ..area }
    }

    /// The area of each side. In one column they are the same.
    pub fn columns(&self) -> Sides<Rect> {
        Sides(match self.panes {
            Panes::Unified => [self.code; 2],
            _ => Splitter::horizontal([Constraint::Fill(1); 2]).spacing(1).areas(self.code),
        })
    }

    /// Gives the whole body to the pane that has the focus. A picture follows the IR's cursor, so
    /// it is zoomed in the IR's place.
    fn zoomed(mut self, focus: Focus, body: Rect) -> Self {
        let has_picture = self.picture != Rect::default();
        // The hidden panes keep a width, since their text is still wrapped to it.
        for pane in [
            &mut self.steps,
            &mut self.note,
            &mut self.summary,
            &mut self.code,
            &mut self.picture,
            &mut self.diagnostics,
        ] {
            *pane = Rect { height: 0, ..body };
        }
        *match focus {
            Focus::Steps => &mut self.steps,
            Focus::Diagnostics => &mut self.diagnostics,
            Focus::Code if has_picture => &mut self.picture,
            Focus::Code => &mut self.code,
        } = body;
        Self { is_zoomed: true, ..self }
    }
}
