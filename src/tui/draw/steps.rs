//! The steps pane.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::{divider, ends, row, span, title};
use crate::diff::{Mark, Side};
use crate::engine::protocol::Severity;
use crate::present::quant::share;
use crate::text::{byte_size, short_duration};
use crate::timeline::Status;
use crate::tui::state::{App, Focus, Standing, StepLine};

pub fn draw(app: &App, screen: &mut Buffer) {
    let mut area = app.layout.steps;
    if app.layout.has_sidebar {
        divider(app, area, screen);
        area.width = area.width.saturating_sub(1);
    }
    if let Some(inside) = &app.inside {
        return super::rewrites::draw(app, inside, area, screen);
    }
    if let Some(versus) = &app.versus {
        return super::versus::draw(app, versus, area, screen);
    }
    let counts =
        app.progress.outcomes.iter().flatten().filter_map(|outcome| outcome.report.op_count);
    let digits = (counts.max().unwrap_or(0).max(100).ilog10() + 1) as usize;
    let name = format!("Steps {}/{}", app.state, app.route.last_state());
    let counted = if app.tally.is_some() { "found" } else { "ops" };
    let columns = match app.quant.is_open {
        true => "layers constants".into(),
        false => format!("{counted} {:>width$} {:>5}", "±", "time", width = digits + 1),
    };
    title(app, area, &name, &columns, app.focus == Focus::Steps, screen);

    let number_width = app.route.last_state().max(1).ilog10() as usize + 1;
    for (line, area) in app.steps.lines.iter().skip(app.steps.top).zip(area.rows().skip(1)) {
        match line {
            StepLine::Group { depth, name } => {
                let heading = format!("{:indent$}▾ {name}", "", indent = number_width + 2 + depth);
                let heading = span(heading, app.theme.accent.not_bold());
                ends(area, heading.into(), Line::default(), screen);
            }
            StepLine::Step { depth, state } => {
                draw_step(app, *state, *depth, [number_width, digits], row(area, 0), screen)
            }
        }
    }
}

fn draw_step(
    app: &App,
    state: usize,
    depth: usize,
    [number_width, digits]: [usize; 2],
    area: Rect,
    screen: &mut Buffer,
) {
    let (theme, plain) = (&app.theme, Style::new());
    let error = theme.severity(Severity::Error);
    let (sign, sign_style, style) = match app.standing(state) {
        Standing::Done(outcome) => match outcome.status() {
            Status::Failed => ("✗", error, error),
            Status::Crashed => ("!", error, error),
            Status::Unknown => ("?", theme.accent, plain),
            Status::Changed => ("●", theme.ink(Mark::Added, Side::After).sign, plain),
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
    let is_selected = state == app.state;
    if is_selected {
        screen.set_style(area, theme.selected);
    }
    let pointer = if is_selected {
        "▶"
    } else if app.base == Some(state) {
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
    let outcome = app.outcome(state);
    let worst = outcome
        .filter(|outcome| !outcome.went_wrong())
        .and_then(|outcome| outcome.report.diagnostics.iter().map(|said| said.severity).min());
    left.extend(worst.map(|severity| {
        span(format!("{} ", super::code::letter(severity)), theme.severity(severity))
    }));
    let step = app.route.step(state);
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
        if app.quant.is_open {
            let totals = app.quant.survey(state).and_then(|made| Some(made.as_ref().ok()?.totals));
            let text = totals
                .map(|own| format!(" {:>4} {:>9}  ", share(own.layers), byte_size(own.bytes)));
            return vec![span(text.unwrap_or_default(), style)];
        }
        let count = |state: usize| match &app.tally {
            Some(tally) => tally.count(state),
            None => app.outcome(state)?.report.op_count,
        };
        let (ops, before) =
            (count(state), state.checked_sub(1).and_then(|before| count(app.last_good(before))));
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
        let episodes = app
            .lineage
            .story
            .iter()
            .flat_map(|story| &story.events)
            .filter(|episode| episode.state == state);
        let kinship =
            episodes.map(|episode| (episode.is_direct, !episode.is_guess)).max().map(|kinship| {
                match kinship {
                    (true, _) => " ◆",
                    (false, true) => " ◇",
                    (false, false) => " ?",
                }
            });
        vec![
            span(kinship.unwrap_or_default(), theme.accent),
            span(format!(" {ops:>digits$} {change:>width$}", width = digits + 1), style),
            span(format!(" {time:>5}  "), theme.dim),
        ]
    });
    ends(area, left.into(), right.unwrap_or_default().into(), screen);
}
