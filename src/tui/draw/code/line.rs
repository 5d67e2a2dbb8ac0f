//! One line of IR, with its gutter.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;

use super::letter;
use crate::diff::{Cell, Side};
use crate::ir::{Mention, Role};
use crate::present::line::cell_sign;
use crate::text::shortened;
use crate::timeline::Comparison;
use crate::tui::draw::{row, span};
use crate::tui::state::{App, Panes, WrappedLine};

pub struct CodeLine<'a> {
    pub app: &'a App,
    pub comparison: &'a Comparison,
    pub side: Side,
    pub cell: Cell,
    pub line: &'a WrappedLine,
    pub is_cursor: bool,
}

impl CodeLine<'_> {
    pub fn draw(&self, area: Rect, screen: &mut Buffer) {
        let (code, theme) = (&self.app.doc.code, &self.app.theme);
        let mark_style = theme.mark_style(self.cell.mark, self.side);
        let gutter = code.gutter_width();
        screen.set_style(area, mark_style.line);
        if self.is_cursor {
            let is_tinted = self.cell.mark != crate::diff::Mark::Same;
            screen.set_style(
                Rect {
                    width: if is_tinted { area.width.min(gutter as u16 - 3) } else { area.width },
                    ..area
                },
                theme.selected,
            );
        }
        let is_alone = self.app.layout.panes != Panes::Split;
        let has_pointer = self.is_cursor && (is_alone || code.cursor.side == self.side);
        let flag = code.flagged[self.side].get(&self.cell.line);
        let styles = self.styles(mark_style.word);
        let text = &self.line.line.text;

        for (index, piece) in self.line.pieces.iter().enumerate() {
            let mut spans = match index {
                0 => vec![
                    self.blame(),
                    span(if has_pointer { "▶" } else { self.relation_sign() }, theme.accent),
                    span(
                        format!(
                            "{:>width$}",
                            self.cell.line + 1,
                            width = gutter - 5 - code.blame_width
                        ),
                        if has_pointer { theme.accent } else { theme.dim },
                    ),
                    flag.map_or(span(" ", Style::new()), |&severity| {
                        span(letter(severity), theme.severity(severity).reversed())
                    }),
                    span(cell_sign(self.cell, self.side, is_alone), mark_style.sign),
                    span(if code.skip > 0 { "…" } else { " " }, theme.dim),
                ],
                _ => vec![span(" ".repeat(gutter + self.line.hang), Style::new())],
            };
            let mut start = piece.start;
            for run in styles[piece.clone()].chunk_by(|a, b| a == b) {
                spans.push(Span::styled(&text[start..start + run.len()], run[0]));
                start += run.len();
            }
            let cut = self.line.cut();
            if piece.end == cut.start && !cut.is_empty() {
                let hides_change =
                    self.line.line.changes.iter().any(|change| change.end > cut.start);
                spans.push(span("…", if hides_change { mark_style.word } else { theme.dim }));
            }
            Line::from(spans).render(row(area, index), screen);
        }
    }

    fn relation_sign(&self) -> &'static str {
        let op = self.comparison.snapshots[self.side].op_starting_at(self.cell.line);
        match op
            .zip(self.app.doc.lineage.op_history.as_ref())
            .and_then(|(op, history)| history.relatives.get(&op.id))
        {
            Some(true) => "?",
            Some(false) => "◇",
            None => " ",
        }
    }

    /// The step that made the line's op. Ops that an open step has made so far are that step's.
    fn blame(&self) -> Span<'static> {
        let (app, width) = (self.app, self.app.doc.code.blame_width);
        let op = self.comparison.snapshots[self.side].op_at(self.cell.line).filter(|_| width > 0);
        let Some(state) = op
            .filter(|_| app.view.shows_one_run())
            .and_then(|op| app.doc.lineage.known.maker_of(op.id))
        else {
            return span(" ".repeat(width), Style::new());
        };
        let state = if !app.view.shows_step() { state.min(app.doc.state) } else { state };
        let name = app.doc.run.route.step(state).map_or("input".into(), |step| step.name());
        let text = format!("{state:>2} {}", name.strip_prefix("convert-").unwrap_or(&name));
        let style = if state == app.doc.state { app.theme.accent } else { app.theme.dim };
        span(format!("{:width$}", shortened(&text, width - 1)), style)
    }

    /// A style for each byte that is on screen.
    fn styles(&self, changed: Style) -> Vec<Style> {
        let (line, theme) = (&self.line.line, &self.app.theme);
        let mut styles = vec![Style::new(); self.line.cut().start];
        let mut paint = |range: &Range<usize>, style: Style| {
            let end = range.end.min(styles.len());
            styles[range.start.min(end)..end].iter_mut().for_each(|old| *old = old.patch(style));
        };
        self.app
            .highlighter
            .runs(self.comparison.snapshots[self.side].language, &line.text, theme)
            .iter()
            .for_each(|(range, style)| paint(range, *style));
        line.folds.iter().for_each(|(range, _)| paint(range, theme.dim.italic()));
        line.dimmed.iter().for_each(|range| paint(range, theme.dim));
        line.changes.iter().for_each(|range| paint(range, changed));
        if let Some(item) =
            self.app.doc.code.cursor_item().filter(|_| self.app.doc.code.cursor.side == self.side)
        {
            // Where the cursor's operands are defined, and where its results are used.
            let operands: Vec<_> =
                self.comparison.diff.outlines[self.side].uses_of(item).take(64).collect();
            let is_related = |named: &Mention| {
                named.target.is_some_and(|target| {
                    if named.role == Role::Definition {
                        operands.contains(&target)
                    } else {
                        target.item == item
                    }
                })
            };
            line.names
                .iter()
                .filter(|name| is_related(&name.1))
                .for_each(|(range, _)| paint(range, Style::new().underlined()));
        }
        for hit in self
            .app
            .doc
            .code
            .search
            .iter()
            .flat_map(|search| search.find_iter(line.text.as_bytes()))
        {
            paint(&hit.range(), theme.search_match);
        }
        styles
    }
}
