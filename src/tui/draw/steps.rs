//! The steps pane.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::{ends, row, span, title};
use crate::diff::{Mark, Side};
use crate::engine::protocol::Severity;

use crate::text::short_duration;
use crate::timeline::Status;
use crate::tui::state::{App, Focus, Standing, StepLine};

/// How many digits the columns of numbers have room for.
struct ColumnWidths {
    number: usize,
    op_count: usize,
}

pub fn draw(app: &App, area: Rect, screen: &mut Buffer) {
    let counts = app
        .doc
        .run
        .progress
        .outcomes
        .iter()
        .flatten()
        .filter_map(|outcome| outcome.report.op_count);
    let digits = (counts.max().unwrap_or(0).max(100).ilog10() + 1) as usize;
    let name = format!("Steps {}/{}", app.doc.state, app.doc.run.route.last_state());
    let counted = if app.doc.tally.is_some() { "found" } else { "ops" };
    let columns = match app.view.step_heading() {
        Some(heading) => heading.into(),
        None => format!("{counted} {:>width$} {:>5}", "±", "time", width = digits + 1),
    };
    title(app, area, &name, &columns, app.focus == Focus::Steps, screen);

    let number_width = app.doc.run.route.last_state().max(1).ilog10() as usize + 1;
    for (line, area) in app.doc.steps.lines.iter().skip(app.doc.steps.top).zip(area.rows().skip(1))
    {
        match line {
            StepLine::Group { depth, name } => {
                let heading = format!("{:indent$}▾ {name}", "", indent = number_width + 2 + depth);
                let heading = span(heading, app.theme.accent.not_bold());
                ends(area, heading.into(), Line::default(), screen);
            }
            StepLine::Step { depth, state } => draw_step(
                app,
                *state,
                *depth,
                ColumnWidths { number: number_width, op_count: digits },
                row(area, 0),
                screen,
            ),
        }
    }
}

fn draw_step(
    app: &App,
    state: usize,
    depth: usize,
    ColumnWidths { number: number_width, op_count: digits }: ColumnWidths,
    area: Rect,
    screen: &mut Buffer,
) {
    let (theme, plain) = (&app.theme, Style::new());
    let error = theme.severity(Severity::Error);
    let (sign, sign_style, style) = match app.doc.run.standing(state) {
        Standing::Done(outcome) => match outcome.status() {
            Status::Failed => ("✗", error, error),
            Status::Crashed => ("!", error, error),
            Status::Unknown => ("?", theme.accent, plain),
            Status::Changed => ("●", theme.mark_style(Mark::Added, Side::After).sign, plain),
            _ if state == 0 => (" ", plain, plain),
            _ if outcome.product.is_some() => ("✓", theme.accent, plain),
            _ => ("·", theme.dim, theme.dim),
        },
        Standing::Running(since) => (
            ["◐", "◓", "◑", "◒"][(since.elapsed().as_millis() / 200 % 4) as usize],
            theme.accent,
            theme.accent,
        ),
        Standing::Disabled => ("-", theme.dim, theme.dim.crossed_out()),
        Standing::Queued | Standing::Blocked(_) => (" ", plain, theme.dim),
    };
    let is_selected = state == app.doc.state;
    if is_selected {
        screen.set_style(area, theme.selected);
    }
    let pointer = if is_selected {
        "▶"
    } else if app.doc.base == Some(state) {
        "◆"
    } else {
        " "
    };
    let mut left = vec![
        span(pointer, theme.accent),
        span(format!("{state:>number_width$} "), theme.dim),
        span(sign, sign_style),
        span(" ".repeat(depth + 1), plain),
    ];
    let outcome = app.doc.run.outcome(state);
    let worst = outcome.filter(|outcome| !outcome.went_wrong()).and_then(|outcome| {
        outcome.report.diagnostics.iter().map(|diagnostic| diagnostic.severity).min()
    });
    left.extend(worst.map(|severity| {
        span(format!("{} ", super::code::letter(severity)), theme.severity(severity))
    }));
    let step = app.doc.run.route.step(state);
    left.push(span(
        step.map_or("input".into(), |step| step.name()),
        if is_selected { style.bold() } else { style },
    ));
    if let Some(step) = step {
        let groups = step.groups().join(" › ");
        left.extend(
            (!app.layout.has_sidebar && !groups.is_empty())
                .then(|| span(format!("  in {groups}"), theme.dim.italic())),
        );
        left.extend(
            step.options()
                .filter(|options| !options.is_empty())
                .map(|options| span(format!(" {{{options}}}"), theme.dim)),
        );
    }

    let right = outcome.map(|outcome| {
        if app.view.step_heading().is_some() {
            return vec![span(app.view.step_figures(&app.doc, state).unwrap_or_default(), style)];
        }
        let count = |state: usize| match &app.doc.tally {
            Some(tally) => tally.count(state),
            None => app.doc.run.outcome(state)?.report.op_count,
        };
        let (ops, before) = (
            count(state),
            state.checked_sub(1).and_then(|before| count(app.doc.run.last_good(before))),
        );
        let change = ops
            .zip(before)
            .map(|(now, before)| now as i64 - before as i64)
            .filter(|&change| change != 0);
        let change = change.map(|change| format!("{change:+}")).unwrap_or_default();
        let ops = ops.map(|ops| ops.to_string()).unwrap_or_default();
        let time = if outcome.report.time.is_zero() {
            String::new()
        } else {
            short_duration(outcome.report.time)
        };
        let events = app
            .doc
            .lineage
            .op_history
            .iter()
            .flat_map(|history| &history.events)
            .filter(|event| event.state == state);
        let relation =
            events.map(|event| (event.is_direct, !event.is_guess)).max().map(|relation| {
                match relation {
                    (true, _) => " ◆",
                    (false, true) => " ◇",
                    (false, false) => " ?",
                }
            });
        vec![
            span(relation.unwrap_or_default(), theme.accent),
            span(format!(" {ops:>digits$} {change:>width$}", width = digits + 1), style),
            span(format!(" {time:>5}  "), theme.dim),
        ]
    });
    ends(area, left.into(), right.unwrap_or_default().into(), screen);
}
