//! The steps pane.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{ends, span, title};
use crate::diff::{Mark, Side};
use crate::engine::protocol::Severity;

use crate::text::short_duration;
use crate::timeline::Status;
use crate::tui::state::{App, Focus, Standing, StepLine};

/// It lines the figures up with their headings in the title.
const MARGIN: &str = "  ";
/// A time from this long is kept beside any name.
const NOTABLE_TIME: Duration = Duration::from_millis(100);
/// Options and groups are left out if they have fewer columns than this.
const SHORTEST_REMARK: usize = 3;

/// How wide each column is. A column of figures that no step fills has no width.
#[derive(Clone, Copy)]
struct ColumnWidths {
    number: usize,
    op_count: usize,
    change: usize,
    time: usize,
}

impl ColumnWidths {
    fn new(app: &App) -> Self {
        let reports =
            || app.doc.run.progress.outcomes.iter().flatten().map(|outcome| &outcome.report);
        let digits = |number: usize| number.max(1).ilog10() as usize + 1;
        let most_ops = reports().filter_map(|report| report.op_count).max().unwrap_or(0);
        Self {
            number: digits(app.doc.run.route.last_state()),
            op_count: digits(most_ops.max(100)) + 1,
            change: digits(most_ops.max(100)) + 2,
            time: if reports().skip(1).any(|report| !report.time.is_zero()) { 6 } else { 0 },
        }
    }

    fn spaced(self, [ops, change, time]: [&str; 3]) -> [String; 3] {
        let pad = |text: &str, width: usize| {
            if width == 0 { String::new() } else { format!("{text:>width$}") }
        };
        [pad(ops, self.op_count), pad(change, self.change), pad(time, self.time)]
    }
}

pub fn draw(app: &App, area: Rect, screen: &mut Buffer) {
    let (widths, last) = (ColumnWidths::new(app), app.doc.run.route.last_state());
    let mut name = format!("Steps {}/{last}", app.doc.state);
    let counted = if app.doc.tally.is_some() { "found" } else { "ops" };
    let mut columns = match app.view.step_heading() {
        Some(heading) => heading.into(),
        None => widths.spaced([counted, "±", "time"]).concat().trim_start().to_owned(),
    };
    if let hidden @ 1.. = (last + 1).saturating_sub(app.doc.steps.listed.len()) {
        name.push_str(&format!(", {hidden} hidden"));
        // The rule and the spaces around the two texts take six columns.
        if name.width() + columns.width() + 6 > area.width.into() {
            columns.clear();
        }
    }
    title(app, area, &name, &columns, app.focus == Focus::Steps, screen);

    for (line, area) in app.doc.steps.lines.iter().skip(app.doc.steps.top).zip(area.rows().skip(1))
    {
        match line {
            StepLine::Group { depth, name } => {
                let heading = format!("{:indent$}▾ {name}", "", indent = widths.number + 2 + depth);
                let heading = span(heading, app.theme.accent.not_bold());
                ends(area, heading.into(), Line::default(), screen);
            }
            StepLine::Step { depth, state } => draw_step(app, *state, *depth, widths, area, screen),
        }
    }
}

fn draw_step(
    app: &App,
    state: usize,
    depth: usize,
    widths: ColumnWidths,
    area: Rect,
    screen: &mut Buffer,
) {
    let (theme, plain) = (&app.theme, Style::new());
    let error = theme.severity(Severity::Error);
    let (sign, sign_style, style) = match app.doc.run.standing(state) {
        Standing::Done(outcome) => match outcome.status() {
            _ if app.doc.is_failure_expected(state) => ("✓", theme.accent, plain),
            Status::Failed => ("✗", error, error),
            Status::Crashed => ("!", error, error),
            Status::Expected => ("✓", theme.accent, plain),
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
        span(format!("{state:>width$} ", width = widths.number), theme.dim),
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
    let room = usize::from(area.width).saturating_sub(left.iter().map(Span::width).sum());
    let right = Line::from(figures(app, state, widths, room, style));
    let mut room = room.saturating_sub(right.width());
    let groups = step.map(|step| step.groups().join(" › ")).filter(|_| !app.layout.has_headings());
    let options = step.map(|step| match app.layout.is_zoomed {
        true => step.options().unwrap_or_default().into_owned(),
        false => app.options_that_differ(step),
    });
    let is_said = |text: &String| !text.is_empty();
    let remarks = [
        options.filter(is_said).map(|options| span(format!(" {{{options}}}"), theme.dim)),
        groups.filter(is_said).map(|groups| span(format!("  in {groups}"), theme.dim.italic())),
    ];
    // The ellipsis of a remark that is cut must not fall on the name.
    for remark in remarks.into_iter().flatten() {
        if room >= SHORTEST_REMARK.min(remark.width()) {
            room = room.saturating_sub(remark.width());
            left.push(remark);
        }
    }
    ends(area, left.into(), right, screen);
}

/// The end of a step's row, for which its name leaves `room`. A longer name takes the columns that
/// are blank and the op count, which the change beside it implies, and then a short time.
fn figures(
    app: &App,
    state: usize,
    widths: ColumnWidths,
    room: usize,
    style: Style,
) -> Vec<Span<'static>> {
    let Some(outcome) = app.doc.run.outcome(state) else { return Vec::new() };
    if app.view.step_heading().is_some() {
        return vec![span(app.view.step_figures(&app.doc, state).unwrap_or_default(), style)];
    }
    let count = |state: usize| match &app.doc.tally {
        Some(tally) => tally.count(state),
        None => app.doc.run.outcome(state)?.report.op_count,
    };
    let before = state.checked_sub(1).and_then(|before| count(app.doc.run.last_good(before)));
    let change = count(state).zip(before).map(|(now, before)| now as i64 - before as i64);
    let change = change.filter(|&change| change != 0).map(|change| format!("{change:+}"));
    let time = Some(outcome.report.time).filter(|time| !time.is_zero()).map(short_duration);
    let texts =
        [count(state).map(|ops| ops.to_string()), change, time].map(Option::unwrap_or_default);
    let [mut ops, mut change, mut time] = widths.spaced(texts.each_ref().map(String::as_str));

    let relation = relation(app, state);
    let unpadded =
        |text: &str| String::from_iter(text.split_whitespace().flat_map(|word| [" ", word]));
    let is_too_wide =
        |texts: [&str; 3]| relation.width() + texts.concat().len() + MARGIN.len() > room;
    if is_too_wide([&ops, &change, &time]) && app.doc.tally.is_none() {
        ops.clear();
        change = unpadded(&change);
        if change.is_empty() {
            time = unpadded(&time);
        }
        if is_too_wide([&ops, &change, &time]) && outcome.report.time < NOTABLE_TIME {
            time.clear();
        }
    }
    vec![
        span(relation, app.theme.accent),
        span(ops + &change, style),
        span(time + MARGIN, app.theme.dim),
    ]
}

/// The sign for what the step did to the cursor's op.
fn relation(app: &App, state: usize) -> &'static str {
    let events = app.doc.lineage.op_history.iter().flat_map(|history| &history.events);
    let events = events.filter(|event| event.state == state);
    match events.map(|event| (event.is_direct, !event.is_guess)).max() {
        Some((true, _)) => " ◆",
        Some((false, true)) => " ◇",
        Some((false, false)) => " ?",
        None => "",
    }
}
