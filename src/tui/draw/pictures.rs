//! The chart of ops by dialect, and the graph of a function.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::Widget;
use syntect::highlighting::Color;

use super::{ends, row, span, title};
use crate::diff::Mark;
use crate::present::chart::bars;
use crate::present::graph::Aspect;
use crate::present::line::sign;
use crate::text::short_duration;
use crate::tui::look::Colours;
use crate::tui::state::{App, Columns, Picture};

/// The colour-blind can tell these colours apart too. Without colour, the glyphs tell dialects apart.
const PALETTE: [(u32, &str); 9] = [
    (0x56b4e9, "█"),
    (0xe69f00, "▒"),
    (0x009e73, "#"),
    (0xcc79a7, "░"),
    (0xd9cd3a, "o"),
    (0x0072b2, "▓"),
    (0xd55e00, "="),
    (0x8f7ee7, "x"),
    (0x999999, ":"),
];

struct Dialect<'a> {
    name: &'a str,
    /// The most ops that it has in any charted step.
    most_ops: usize,
}

pub fn draw(app: &App, screen: &mut Buffer) {
    match app.doc.picture {
        Some(Picture::Chart) => chart(app, screen),
        Some(Picture::Graph(aspect)) => graph(app, aspect, screen),
        None => {}
    }
}

fn chart(app: &App, screen: &mut Buffer) {
    let (theme, columns) = (&app.theme, Columns::new(&app.doc, &app.layout));
    let time_of = |state: usize| {
        app.doc
            .run
            .outcome(state)
            .filter(|_| state > 0 && app.doc.run.route.action(state).is_some())
            .map(|outcome| outcome.report.time)
            .unwrap_or_default()
    };
    title(
        app,
        app.layout.picture,
        "Ops by dialect",
        &format!("step {}: {}", app.doc.state, short_duration(time_of(app.doc.state))),
        false,
        screen,
    );
    let counts: Vec<_> = columns
        .states
        .iter()
        .copied()
        .map(|state| {
            app.doc
                .op_counts
                .inventory(&app.doc.run, state)
                .map(|inventory| inventory.by_dialect())
                .unwrap_or_default()
        })
        .collect();
    // Dialects get their colours in the order that they appear. If there are too many, the smallest share the last one.
    let mut dialects: Vec<Dialect> = Vec::new();
    for (&name, &count) in counts.iter().flatten() {
        match dialects.iter_mut().find(|dialect| dialect.name == name) {
            Some(dialect) => dialect.most_ops = dialect.most_ops.max(count),
            None => dialects.push(Dialect { name, most_ops: count }),
        }
    }
    while dialects.len() >= PALETTE.len() {
        dialects.remove((0..dialects.len()).min_by_key(|&at| dialects[at].most_ops).unwrap_or(0));
    }
    let slot = |name: &str| {
        dialects.iter().position(|dialect| dialect.name == name).unwrap_or(PALETTE.len() - 1)
    };
    let look = |slot: usize| {
        let (colour, glyph) = PALETTE[slot];
        let [_, r, g, b] = colour.to_be_bytes();
        (
            if theme.colours == Colours::None { glyph } else { "█" },
            Style::new().fg(theme.colours.convert(Color { r, g, b, a: 255 })),
        )
    };

    let area = app.layout.picture_area();
    let Some(height) = usize::from(area.height).checked_sub(3).filter(|&height| height > 0) else {
        return;
    };
    let most = counts
        .iter()
        .map(|by_dialect| by_dialect.values().sum::<usize>())
        .max()
        .unwrap_or(0)
        .max(1);
    let slowest = columns.states.iter().copied().map(time_of).max().unwrap_or_default();
    for (at, label) in [(0, most.to_string()), (height, "time".into()), (height + 1, "step".into())]
    {
        span(format!("{label:>7}"), theme.dim).render(row(area, at), screen);
    }
    let thickness = usize::from(columns.width - u16::from(columns.width > 1));
    let digits = app.doc.run.route.last_state().max(1).ilog10() as usize + 2;
    let every = [1, 2, 5, 10]
        .into_iter()
        .find(|every| every * usize::from(columns.width) >= digits)
        .unwrap_or(10);
    for ((state, by_dialect), x) in columns
        .states
        .iter()
        .copied()
        .zip(&counts)
        .zip((columns.area.x..).step_by(columns.width.into()))
    {
        let mut put = |y: usize, text: String, style: Style| {
            span(text, style).render(
                Rect { x, width: columns.area.right().saturating_sub(x), ..row(area, y) },
                screen,
            )
        };
        let mut stack: Vec<(usize, usize)> =
            by_dialect.iter().map(|(name, &count)| (slot(name), count)).collect();
        stack.sort_unstable();
        let total: usize = by_dialect.values().sum();
        let cells = (total * height).div_ceil(most);
        for cell in 0..cells {
            // A cell shows the dialect of the op that is in its middle.
            let mut left = (2 * cell + 1) * total / (2 * cells);
            let (glyph, style) = look(
                stack
                    .iter()
                    .find(|&&(_, count)| left.checked_sub(count).map(|rest| left = rest).is_none())
                    .map_or(0, |&(slot, _)| slot),
            );
            put(height - 1 - cell, glyph.repeat(thickness), style);
        }
        let share = time_of(state).as_secs_f64() / slowest.as_secs_f64().max(1e-9);
        put(
            height,
            bars(&vec![share; thickness], 1).concat(),
            if state == app.doc.state { theme.accent } else { theme.dim },
        );
        if state == app.doc.state {
            put(
                height + 1,
                format!("▲{}", if every == 1 { state.to_string() } else { String::new() }),
                theme.accent,
            );
        } else if state % every == 0 {
            put(height + 1, state.to_string(), theme.dim);
        }
    }
    let selected = counts.get(columns.states.partition_point(|&state| state < app.doc.state));
    let count_of = |wanted: usize| {
        selected
            .into_iter()
            .flatten()
            .filter(|(name, _)| slot(name) == wanted)
            .map(|(_, count)| count)
            .sum::<usize>()
    };
    let mut keys: Vec<_> = dialects
        .iter()
        .map(|dialect| dialect.name)
        .zip(0..)
        .chain([("others", PALETTE.len() - 1)])
        .collect();
    keys.retain(|&(name, slot)| name != "others" || count_of(slot) > 0);
    keys.sort_by_key(|&(_, slot)| count_of(slot) == 0);
    let legend = keys.into_iter().flat_map(|(name, slot)| {
        let ((glyph, style), count) = (look(slot), count_of(slot));
        [
            span(format!(" {glyph}"), style),
            if count > 0 {
                span(format!(" {name} {count}"), Style::new())
            } else {
                span(format!(" {name}"), theme.dim)
            },
        ]
    });
    ends(row(area, height + 2), legend.collect(), Line::default(), screen);
}

fn graph(app: &App, aspect: Aspect, screen: &mut Buffer) {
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
        put(0, y, &String::from_iter(edges), theme.dim);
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
