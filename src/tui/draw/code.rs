//! The before and after panes.

use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Paragraph, Widget, Wrap};

use super::{bars, divider, row, span, title};
use crate::diff::Side::{After, Before};
use crate::diff::{Cell, Side};
use crate::engine::protocol::Severity;
use crate::ir::{Mention, Role};
use crate::present::line::sign;
use crate::present::listing::Entry;
use crate::text::{plural, printable, shortened};
use crate::timeline::{Comparison, Status};
use crate::tui::state::{App, Focus, Panes, Phase, Standing, WrappedLine};

pub fn draw(app: &App, screen: &mut Buffer) {
    let (layout, code) = (&app.layout, &app.code);
    let columns = layout.columns();
    titles(app, screen);
    if layout.panes != Panes::Unified {
        divider(
            app,
            Rect { width: columns[After].x - columns[Before].x, ..columns[Before] },
            screen,
        );
    }
    if layout.panes == Panes::BeforeAndReason {
        let outcome = app.outcome(app.state);
        let errors = outcome
            .iter()
            .flat_map(|outcome| &outcome.report.diagnostics)
            .map(|error| error.message.clone());
        let is_pass = app.route.step(app.state).is_some_and(|step| step.recorded().is_none());
        let advice = if outcome.is_some() && is_pass {
            "The steps before it are kept. t disables it, o changes its options, and R runs it again."
        } else {
            ""
        };
        let reason = errors.chain([advice.into()]).collect::<Vec<_>>().join("\n\n");
        message(app, &reason, columns[After], screen);
    }
    let Some(comparison) = &code.comparison else {
        return message(
            app,
            code.problem.as_deref().unwrap_or(if app.outcome(0).is_some() {
                "printing…"
            } else {
                "parsing…"
            }),
            columns[Before],
            screen,
        );
    };

    let (cursor, mut y) = (code.cursor_entry(), 1);
    for placed in &code.placed {
        let band = |column: Rect| {
            Rect { y: column.y + y as u16, height: placed.height as u16, ..column }
                .intersection(column)
        };
        match &code.entries[placed.entry] {
            Entry::Gap(rows) => {
                let area =
                    band(if layout.panes == Panes::Split { layout.code } else { columns[Before] });
                draw_gap(app, comparison, rows, placed.entry == cursor, area, screen);
            }
            Entry::Row { row, .. } => {
                for side in Side::BOTH {
                    let Some((line, cell)) =
                        placed.lines[side].as_ref().zip(comparison.diff.rows[*row as usize][side])
                    else {
                        continue;
                    };
                    let area =
                        band(columns[if layout.panes == Panes::Split { side } else { Before }]);
                    CodeLine {
                        app,
                        comparison,
                        side,
                        cell,
                        line,
                        is_cursor: placed.entry == cursor,
                    }
                    .draw(area, screen);
                }
            }
        }
        y += placed.height;
    }
}

pub fn letter(severity: Severity) -> &'static str {
    ["E", "W", "R", "N"][severity as usize]
}

fn message(app: &App, text: &str, pane: Rect, screen: &mut Buffer) {
    let text = Text::styled(printable(text), app.theme.text);
    Paragraph::new(text).wrap(Wrap { trim: false }).render(pane.inner(Margin::new(2, 2)), screen);
}

fn titles(app: &App, screen: &mut Buffer) {
    let (states, columns) = (app.compared(app.state), app.layout.columns());
    let name = |state: usize| {
        app.route.step(state).map_or("the input".into(), |step| format!("{state} {}", step.name()))
    };
    let has_focus = |side| {
        app.focus == Focus::Code
            && (app.layout.panes == Panes::Unified || app.code.cursor.side == side)
    };
    let entry = app.inside.as_ref().and_then(|inside| inside.entry());
    let summary = entry.map_or_else(
        || summary(app),
        |(rewrites, at)| {
            let diff =
                app.code.comparison.as_ref().filter(|_| rewrites.trace.entries[at].kind.has_diff());
            let facts = diff
                .map(|made| rewrites.summary(at, &made.diff))
                .into_iter()
                .chain(rewrites.verdict(at));
            shortened(
                &facts.collect::<Vec<_>>().join("; "),
                usize::from(columns[After].width) * 2 / 3,
            )
            .into_owned()
        },
    );
    let summary =
        app.versus.as_ref().map_or(summary, |versus| match versus.list.selected < versus.judged {
            true => versus.pairing().likeness.to_string(),
            false => "not compared yet".into(),
        });
    let names = match app.has_module(app.state) || app.state == 0 {
        _ if let Some(versus) = &app.versus => {
            let [own, other] =
                Side::BOTH.map(|side| versus.routes[side].label(versus.pairing().states[side]));
            match app.layout.panes {
                Panes::Unified if own == other => {
                    [String::new(), format!("This run → the other, at {own}")]
                }
                Panes::Unified => [String::new(), format!("{own} → the other's {other}")],
                _ => [format!("This run: {own}"), format!("The other: {other}")],
            }
        }
        _ if let Some((rewrites, at)) = entry => {
            ["Before".into(), format!("{} on {}", rewrites.name(at), rewrites.op(at))]
        }
        true if states[Before] == states[After] => {
            [String::new(), format!("IR: {}", name(app.state))]
        }
        true if app.layout.panes == Panes::Unified && app.base.is_some() => {
            [String::new(), format!("{} → {}", name(states[Before]), name(states[After]))]
        }
        true if app.layout.panes == Panes::Unified => {
            [String::new(), format!("Diff: {}", name(app.state))]
        }
        true => {
            [format!("Before: {}", name(states[Before])), format!("After: {}", name(states[After]))]
        }
        false if app.first_failure() == Some(0) => [0; 2].map(|_| "The input, as written".into()),
        false if app.layout.panes == Panes::Unified => {
            [String::new(), format!("Last good IR: {}", name(states[Before]))]
        }
        false => [
            format!("Last good IR: {}", name(states[Before])),
            format!("After: {}", name(app.state)),
        ],
    };
    if app.layout.panes != Panes::Unified {
        title(app, columns[Before], &names[0], "", has_focus(Before), screen);
    }
    title(app, columns[After], &names[1], &summary, has_focus(After), screen);
}

/// What the step did, or why there is nothing to show.
fn summary(app: &App) -> String {
    let outcome = match app.standing(app.state) {
        Standing::Done(outcome) if outcome.succeeded() && !outcome.has_module() => {
            return "the log does not show this IR".into();
        }
        Standing::Done(outcome) if outcome.has_module() || app.state == 0 => outcome,
        Standing::Done(_) => return format!("step {} {}", app.state, bars::fate(app, app.state)),
        Standing::Running(_) => return format!("step {} is running", app.state),
        Standing::Queued => return format!("step {} has not run yet", app.state),
        Standing::Blocked(0) => return "not run: the input does not parse".into(),
        Standing::Blocked(failed) => {
            return format!("not run: step {failed} {}", bars::fate(app, failed));
        }
        Standing::Disabled => return "disabled".into(),
    };
    let Some(comparison) = &app.code.comparison else { return String::new() };
    let is_own_step = app.base.is_none();
    let counts = match comparison.diff.is_empty() {
        _ if app.state == 0 && is_own_step => return String::new(),
        _ if app.tour.phase == Phase::Asking => return String::new(),
        true if is_own_step && outcome.status() == Status::Unknown => {
            "the IR before it is missing".into()
        }
        true if is_own_step
            && outcome.report.changed
            && outcome.logged.is_none()
            && !app.route.engine(app.state).is_stand_in() =>
        {
            "custom syntax hides the change; P shows it".into()
        }
        true if is_own_step && outcome.report.locations_changed => {
            "only locations changed; L shows them".into()
        }
        true if is_own_step && outcome.product.is_some() => "O shows the result".into(),
        _ => comparison.diff.counts.to_string(),
    };
    match (!outcome.went_wrong(), comparison.snapshots[After].is_invalid) {
        (true, false) => counts,
        (true, true) => format!("invalid IR: {counts}"),
        (false, false) => format!("failed: {counts}"),
        (false, true) => format!("failed and left invalid IR: {counts}"),
    }
}

fn draw_gap(
    app: &App,
    comparison: &Comparison,
    rows: &Range<u32>,
    is_cursor: bool,
    area: Rect,
    screen: &mut Buffer,
) {
    let rows = &comparison.diff.rows[rows.start as usize..rows.end as usize];
    let (text, style) = match rows.iter().filter(|row| row.is_change()).count() {
        0 => (plural(rows.len(), "unchanged line"), app.theme.dim),
        changes => (
            format!("{} folded, {changes} with changes", plural(rows.len(), "line")),
            app.theme.severity(Severity::Warning),
        ),
    };
    if is_cursor {
        screen.set_style(area, app.theme.selected);
    }
    let blame = app.code.blame_width;
    let pointer =
        span(format!("{:blame$}{}", "", if is_cursor { "▶" } else { " " }), app.theme.accent);
    Line::from(vec![
        pointer,
        span(
            format!("{:indent$}⋯ {text}", "", indent = app.code.gutter_width() - 3 - blame),
            style,
        ),
    ])
    .render(area, screen);
}

struct CodeLine<'a> {
    app: &'a App,
    comparison: &'a Comparison,
    side: Side,
    cell: Cell,
    line: &'a WrappedLine,
    is_cursor: bool,
}

impl CodeLine<'_> {
    fn draw(&self, area: Rect, screen: &mut Buffer) {
        let (code, theme) = (&self.app.code, &self.app.theme);
        let ink = theme.ink(self.cell.mark, self.side);
        let gutter = code.gutter_width();
        screen.set_style(area, ink.line);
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
        let styles = self.styles(ink.word);
        let text = &self.line.line.text;

        for (index, piece) in self.line.pieces.iter().enumerate() {
            let mut spans = match index {
                0 => vec![
                    self.blame(),
                    span(if has_pointer { "▶" } else { self.kinship() }, theme.accent),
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
                    span(sign(self.cell.mark, self.side, is_alone), ink.sign),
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
                spans.push(span("…", if hides_change { ink.word } else { theme.dim }));
            }
            Line::from(spans).render(row(area, index), screen);
        }
    }

    fn kinship(&self) -> &'static str {
        let op = self.comparison.snapshots[self.side].op_starting_at(self.cell.line);
        match op
            .zip(self.app.lineage.story.as_ref())
            .and_then(|(op, story)| story.relatives.get(&op.id))
        {
            Some(true) => "?",
            Some(false) => "◇",
            None => " ",
        }
    }

    /// The step that made the line's op. Ops that an open step has made so far are that step's.
    fn blame(&self) -> Span<'static> {
        let (app, width) = (self.app, self.app.code.blame_width);
        let op = self.comparison.snapshots[self.side].op_at(self.cell.line).filter(|_| width > 0);
        let Some(state) = op.filter(|_| app.versus.is_none()).and_then(|op| app.maker_of(op.id))
        else {
            return span(" ".repeat(width), Style::new());
        };
        let state = if app.is_aside() { state.min(app.state) } else { state };
        let name = app.route.step(state).map_or("input".into(), |step| step.name());
        let text = format!("{state:>2} {}", name.strip_prefix("convert-").unwrap_or(&name));
        let style = if state == app.state { app.theme.accent } else { app.theme.dim };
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
            .runs(&line.text, theme)
            .iter()
            .for_each(|(range, style)| paint(range, *style));
        line.folds.iter().for_each(|(range, _)| paint(range, theme.dim.italic()));
        line.changes.iter().for_each(|range| paint(range, changed));
        if let Some(item) =
            self.app.code.cursor_item().filter(|_| self.app.code.cursor.side == self.side)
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
        for hit in
            self.app.code.search.iter().flat_map(|search| search.find_iter(line.text.as_bytes()))
        {
            paint(&hit.range(), theme.search_match);
        }
        styles
    }
}
