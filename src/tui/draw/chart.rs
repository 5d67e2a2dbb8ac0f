//! The chart of ops by dialect at each step.

use std::cmp::Reverse;
use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::Widget;
use syntect::highlighting::Color;
use unicode_width::UnicodeWidthStr;

use super::{ends, row, span, title};
use crate::present::chart::{self, DialectCounts, Scale};
use crate::text::short_duration;
use crate::tui::look::Colours;
use crate::tui::state::{App, Columns};

/// Each has a hue or a brightness of its own. Without colour, the glyphs tell dialects apart.
const PALETTE: [(u32, &str); 13] = [
    (0x56b4e9, "█"),
    (0xe69f00, "▒"),
    (0x009e73, "#"),
    (0xcc79a7, "░"),
    (0xe8dc3c, "o"),
    (0x2f55d4, "▓"),
    (0xd7301f, "="),
    (0xa98ef5, "x"),
    (0x9be08a, "+"),
    (0x8c5a2b, "%"),
    (0x8e1f8a, "@"),
    (0xf7b9a8, "*"),
    (0x808080, ":"),
];
/// The dialects that have no colour of their own share this one.
const GREY: usize = PALETTE.len() - 1;
/// A pane with fewer rows has one for its legend, and none for the names under the bars.
const ROOMY_FROM: u16 = 11;

struct Chart<'a> {
    app: &'a App,
    columns: Columns,
    counts: Vec<DialectCounts<'a>>,
    coloured: Vec<&'a str>,
}

pub fn draw(app: &App, screen: &mut Buffer) {
    let (chart, area) = (Chart::new(app), app.layout.picture_area());
    let scale = Scale::new(chart.counts.iter().map(|counts| counts.values().sum()));
    let name = if scale.is_logarithmic { "Ops by dialect, log scale" } else { "Ops by dialect" };
    let time = short_duration(chart.time_of(app.doc.state));
    title(app, app.layout.picture, name, &format!("step {}: {time}", app.doc.state), false, screen);

    let is_roomy = area.height >= ROOMY_FROM;
    let legend_rows = 1 + usize::from(is_roomy);
    let below = legend_rows + 2 + usize::from(is_roomy);
    let height @ 1.. = usize::from(area.height).saturating_sub(below) else { return };
    let mut heading = |at: usize, text: &str| {
        span(format!("{text:>7}"), app.theme.dim).render(row(area, at), screen);
    };
    for at in (0..height).step_by(3) {
        heading(at, &scale.count_at((height - at) as f64 / height as f64).to_string());
    }
    let times = height + usize::from(is_roomy);
    heading(height, "most");
    heading(times, "time");
    heading(times + 1, "step");
    chart.draw_bars(&scale, height, screen);
    if is_roomy {
        chart.draw_largest(height, screen);
    }
    chart.draw_times(times, screen);
    chart.draw_numbers(times + 1, screen);
    for (line, area) in chart.legend(legend_rows).into_iter().zip(area.rows().skip(times + 2)) {
        ends(area, line, Line::default(), screen);
    }
}

impl<'a> Chart<'a> {
    fn new(app: &'a App) -> Self {
        let (run, columns) = (&app.doc.run, Columns::new(&app.doc, &app.layout));
        let counts_at = |state: usize| Some(app.doc.op_counts.inventory(run, state)?.by_dialect());
        // The whole run decides the colours, so that they stay as the chart scrolls or hides steps.
        let states = (0..=run.route.last_state()).filter(|&at| at == 0 || run.has_new_module(at));
        let coloured = chart::main_dialects(&Vec::from_iter(states.filter_map(counts_at)), GREY);
        let counts = columns.states.iter().map(|&at| counts_at(at).unwrap_or_default()).collect();
        Self { app, columns, counts, coloured }
    }

    fn time_of(&self, state: usize) -> Duration {
        let run = &self.app.doc.run;
        let outcome = run.outcome(state).filter(|_| run.route.action(state).is_some());
        outcome.map(|outcome| outcome.report.time).unwrap_or_default()
    }

    fn colour_of(&self, dialect: &str) -> usize {
        self.coloured.iter().position(|&name| name == dialect).unwrap_or(GREY)
    }

    fn swatch(&self, colour: usize) -> (&'static str, Style) {
        let ((rgb, glyph), colours) = (PALETTE[colour], self.app.theme.colours);
        let [_, r, g, b] = rgb.to_be_bytes();
        let style = Style::new().fg(colours.convert(Color { r, g, b, a: 255 }));
        (if colours == Colours::None { glyph } else { "█" }, style)
    }

    /// Bars have a gap between them if there is room for one.
    fn thickness(&self) -> usize {
        usize::from(self.columns.width - 1).max(1)
    }

    /// `offset` counts the screen's columns from the first bar.
    fn put(&self, offset: usize, at: usize, text: Span, screen: &mut Buffer) {
        let area = row(self.columns.area, at);
        let offset = offset.min(area.width.into()) as u16;
        text.render(Rect { x: area.x + offset, width: area.width - offset, ..area }, screen);
    }

    fn offsets(&self) -> impl Iterator<Item = usize> {
        (0..).step_by(self.columns.width.into())
    }

    /// With colours, a row holds two cells of a bar: one in a half block, and one behind it.
    fn draw_bars(&self, scale: &Scale, height: usize, screen: &mut Buffer) {
        let per_row = if self.app.theme.colours == Colours::None { 1 } else { 2 };
        for (counts, offset) in self.counts.iter().zip(self.offsets()) {
            let mut parts = [0; PALETTE.len()];
            counts.iter().for_each(|(name, count)| parts[self.colour_of(name)] += count);
            let cells = (scale.height(parts.iter().sum()) * (height * per_row) as f64).ceil();
            let colours: Vec<usize> = chart::stack(&parts, cells as usize).collect();
            for (cells, at) in colours.chunks(per_row).zip((0..height).rev()) {
                let (glyph, style) = self.swatch(cells[0]);
                let (glyph, style) = match cells.get(1) {
                    None if per_row == 2 => ("▄", style),
                    Some(&upper) if upper != cells[0] => {
                        ("▄", Style { bg: self.swatch(upper).1.fg, ..style })
                    }
                    _ => (glyph, style),
                };
                self.put(offset, at, span(glyph.repeat(self.thickness()), style), screen);
            }
        }
    }

    /// Names each run of steps that have the same largest dialect, if the name fits under it.
    fn draw_largest(&self, at: usize, screen: &mut Buffer) {
        let largest: Vec<_> = self.counts.iter().map(chart::largest_dialect).collect();
        let mut offset = 0;
        for run in largest.chunk_by(|a, b| a == b) {
            let width = run.len() * usize::from(self.columns.width);
            if let Some(name) = run[0] {
                let style = self.swatch(self.colour_of(name)).1;
                self.put(offset, at, span("─".repeat((width - 1).max(1)), style), screen);
                let is_last = offset + width == largest.len() * usize::from(self.columns.width);
                let room =
                    if is_last { usize::from(self.columns.area.width) - offset } else { width - 1 };
                if name.width() <= room {
                    self.put(offset, at, span(name, self.app.theme.text), screen);
                }
            }
            offset += width;
        }
    }

    fn draw_times(&self, at: usize, screen: &mut Buffer) {
        let (states, theme) = (&self.columns.states, &self.app.theme);
        let slowest = states.iter().map(|&state| self.time_of(state)).max().unwrap_or_default();
        for (&state, offset) in states.iter().zip(self.offsets()) {
            let share = self.time_of(state).as_secs_f64() / slowest.as_secs_f64().max(1e-9);
            let bar = chart::bars(&vec![share; self.thickness()], 1).concat();
            let style = if state == self.app.doc.state { theme.accent } else { theme.dim };
            self.put(offset, at, span(bar, style), screen);
        }
    }

    /// Numbers the selected step, and as many others as have room beside one another.
    fn draw_numbers(&self, at: usize, screen: &mut Buffer) {
        let (states, selected) = (&self.columns.states, self.app.doc.state);
        let (width, room) = (usize::from(self.columns.width), usize::from(self.columns.area.width));
        let pointer = format!("▲{selected}");
        let start = states.partition_point(|&state| state < selected) * width;
        let digits = states.last().map_or(1, |last| last.to_string().len());
        let every = [1, 2, 5].into_iter().find(|every| every * width > digits).unwrap_or(10);
        for (index, state) in states.iter().enumerate() {
            let is_round = if self.app.doc.steps.listed.len() > self.app.doc.run.route.last_state()
            {
                state % every == 0
            } else {
                index % every == 0
            };
            let (number, offset) = (state.to_string(), index * width);
            let is_clear = offset + number.len() < start || offset > start + pointer.width();
            if is_round && is_clear && offset + number.len() <= room {
                self.put(offset, at, span(number, self.app.theme.dim), screen);
            }
        }
        let pointer = if start + pointer.width() <= room { &pointer } else { "▲" };
        self.put(start, at, span(pointer, self.app.theme.accent), screen);
    }

    /// Every dialect of the selected step, the largest first, and then the other colours.
    fn legend(&self, rows: usize) -> Vec<Line<'static>> {
        let selected = self.columns.states.partition_point(|&state| state < self.app.doc.state);
        let mut keys: Vec<(&str, usize)> = self
            .counts
            .get(selected)
            .into_iter()
            .flatten()
            .map(|(&name, &ops)| (name, ops))
            .collect();
        keys.sort_by_key(|key| Reverse(key.1));
        let absent = self.coloured.iter().filter(|&&name| keys.iter().all(|key| key.0 != name));
        keys.extend(Vec::from_iter(absent.map(|&name| (name, 0))));

        let mut lines = vec![Line::default()];
        for (name, ops) in keys {
            let (glyph, style) = self.swatch(self.colour_of(name));
            let words = match ops {
                0 => span(format!(" {name}"), self.app.theme.dim),
                _ => span(format!(" {name} {ops}"), Style::new()),
            };
            let key = [span(" ", Style::new()), span(glyph, style), words];
            let width =
                lines.last().map_or(0, Line::width) + key.iter().map(Span::width).sum::<usize>();
            if width > self.app.layout.picture.width.into() && lines.len() < rows {
                lines.push(Line::default());
            }
            lines.last_mut().into_iter().for_each(|line| line.extend(key.clone()));
        }
        lines
    }
}
