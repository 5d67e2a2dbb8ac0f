//! The header, and the footer with the keys that apply now.

use ratatui::buffer::Buffer;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::{ends, row, span};
use crate::engine::protocol::Severity;
use crate::engine::{Death, MLIR};
use crate::present::listing::Entry;
use crate::text::{plural, short_duration};
use crate::text_engine::module::TEXT;
use crate::timeline::Status;
use crate::tui::state::{App, Focus, Phase, Picture, Popup};

const PROGRESS_WIDTH: usize = 10;

pub fn header(app: &App, screen: &mut Buffer) {
    let theme = &app.theme;
    let (plain, error) = (ratatui::style::Style::new(), theme.severity(Severity::Error));
    screen.set_style(app.layout.header, theme.selected);
    let mut left = vec![span(" passwalk ", theme.accent)];
    left.extend(app.stale.as_ref().map(|_| span("STALE ", error)));
    left.push(span(
        if app.layout.has_sidebar {
            &app.project.input.name
        } else {
            app.project.input.short_name()
        },
        plain.bold(),
    ));
    let cases = app.project.cases.len();
    let engine = app.route.engine(app.state.min(app.route.last_state()));
    let labels = [
        (
            *engine != MLIR,
            if app.route.source.recorded.is_some() && engine == *TEXT {
                "log"
            } else {
                engine.name
            }
            .into(),
        ),
        (cases > 1, format!("case {}/{cases}", app.case + 1)),
        (app.pipeline.has_unsaved_edits || app.tour.has_unsaved_notes(), "edited".into()),
        (app.style.generic, "generic".into()),
        (app.style.locations, "locations".into()),
    ];
    let labels =
        labels.iter().filter(|label| label.0).map(|label| span(format!(" {} ·", label.1), plain));

    let last = app.route.last_state();
    let right = match (app.progress.running, app.first_failure()) {
        _ if let Some(progress) = &app.installation => span(format!(" {progress} "), theme.accent),
        _ if let Some((_, progress)) = &app.reducing => span(format!(" {progress} "), theme.accent),
        _ if let Some((_, state)) = &app.diverging => {
            span(format!(" running the model at step {state}/{last}; Esc stops "), theme.accent)
        }
        _ if app.lineage.when_traced.is_some() && app.progress.is_settled => span(
            format!(" tracing {}/{} ", app.lineage.history.0.len(), app.lineage.length),
            theme.accent,
        ),
        _ if app.is_reading_log() => {
            span(format!(" reading: {} so far ", plural(last, "step")), theme.accent)
        }
        _ if let Some(engine) = app.missing_engine() => {
            span(format!(" {} is not installed ", engine.name), error)
        }
        (Some((0, since)), _) => {
            span(format!(" parsing {} ", short_duration(since.elapsed())), theme.accent)
        }
        _ if let Some((done, total)) = app.progress.samples => {
            span(format!(" calibrating: {done}/{total} samples "), theme.accent)
        }
        (Some((state, since)), _) => {
            let done = (state - 1) * PROGRESS_WIDTH / last;
            let bar = "█".repeat(done) + &"░".repeat(PROGRESS_WIDTH - done);
            span(
                format!(" {bar} running {state}/{last} {} ", short_duration(since.elapsed())),
                theme.accent,
            )
        }
        (None, Some(0)) => span(" the input does not parse ", error),
        _ if let Some(state) = app.first_wrong() => {
            span(format!(" step {state} {} ", fate(app, state)), error)
        }
        (None, _) => {
            let outcomes = (1..=last).filter_map(|state| app.outcome(state));
            let changed = outcomes.filter(|outcome| outcome.report.changed).count();
            span(format!(" {}, {changed} changed the IR ", plural(last, "step")), plain)
        }
    };
    ends(app.layout.header, left.into(), labels.chain([right]).collect(), screen);
}

/// What became of a step that stopped the run.
pub fn fate(app: &App, state: usize) -> &'static str {
    match app.outcome(state).and_then(|outcome| outcome.death) {
        Some(Death::Interrupted) => "was cancelled",
        Some(Death::TimedOut(_)) => "timed out",
        Some(Death::OutOfMemory(_)) => "ran out of memory",
        Some(_) => "crashed",
        None if app.outcome(state).is_some_and(|outcome| outcome.status() == Status::Crashed) => {
            "crashed"
        }
        None => "failed",
    }
}

pub fn footer(app: &App, screen: &mut Buffer) {
    let (area, theme) = (app.layout.footer, &app.theme);
    screen.set_style(area, theme.selected);
    if let Some(notice) = &app.notice {
        let style = if notice.is_error { theme.severity(Severity::Error) } else { theme.accent };
        for (index, line) in
            textwrap::wrap(&notice.text, usize::from(area.width).max(3) - 2).iter().enumerate()
        {
            span(format!(" {line}"), style).render(row(area, index), screen);
        }
        return;
    }
    let hint = |(key, what): (&str, &str)| {
        [
            span(format!(" {key}"), theme.accent),
            span(format!(" {what} "), ratatui::style::Style::new()),
        ]
    };
    let always = if app.popup.is_some() { vec![] } else { vec![("?", "help"), ("q", "quit")] };
    let right = Line::from_iter(always.into_iter().flat_map(hint));
    let mut left = Line::default();
    for next in hints(app).into_iter().map(hint) {
        if left.width() + right.width() + next[0].width() + next[1].width() <= area.width.into() {
            left.extend(next);
        }
    }
    ends(area, left, right, screen);
}

/// The most useful first.
fn hints(app: &App) -> Vec<(&'static str, &'static str)> {
    match &app.popup {
        Some(Popup::Picker(picker)) => {
            let mut hints = vec![("Enter", "choose"), ("Esc", "close")];
            hints.extend(picker.shortcut.as_ref().map(|shortcut| (shortcut.0, shortcut.1)));
            return [hints, vec![("↑↓", "select"), ("type", "to filter")]].concat();
        }
        Some(Popup::Prompt(_)) => {
            return vec![("Enter", "accept"), ("Ctrl-U", "clear"), ("Esc", "close")];
        }
        Some(Popup::Pager(_)) => {
            return vec![("↑↓", "scroll"), ("Space", "page"), ("Esc", "close")];
        }
        None if app.quant.is_open => {
            return vec![
                ("←→", "step"),
                ("Tab", "page"),
                ("Enter", "op"),
                ("f", "float"),
                ("c", "per-channel"),
                ("#", "data"),
                ("Esc", "close"),
                ("x", "export"),
                ("u", "undo"),
            ];
        }
        None if app.versus.is_some() => {
            return vec![
                ("←→", "step"),
                ("Esc", "end comparison"),
                ("f", "first difference"),
                ("[ ]", "change"),
                ("Tab", "pane"),
            ];
        }
        None if app.inside.is_some() => {
            return vec![
                ("←→", "rewrite"),
                ("Esc", "back to the steps"),
                ("H", "attempts"),
                ("{ }", "pattern"),
                ("[ ]", "change"),
                ("Tab", "pane"),
            ];
        }
        None => {}
    }
    let (code, outcome) = (&app.code, app.outcome(app.state));
    let has_steps = app.route.last_state() > 0;
    let has_changes = code.comparison.as_ref().is_some_and(|made| !made.diff.is_empty());
    let entry = code.cursor_entry();
    let lines = code
        .placed
        .iter()
        .filter(|placed| placed.entry == entry)
        .flat_map(|placed| placed.lines.0.iter().flatten());
    let can_open = matches!(code.entries.get(entry), Some(Entry::Gap(_)))
        || lines
            .into_iter()
            .any(|wrapped| wrapped.line.text.contains('…') || !wrapped.cut().is_empty());
    let is_stuck = app.first_failure().and_then(|state| app.outcome(state)?.death);
    let is_pass = app.route.step(app.state).is_some_and(|step| step.pass().is_some());
    let has_failed = outcome.is_some_and(|outcome| !outcome.succeeded());
    let is_quantizing =
        !has_failed && app.route.plan.steps.iter().any(|step| step.name().contains("quantize"));
    let on = |pane| app.focus == pane;
    let edits = is_pass && (has_failed || on(Focus::Steps));
    let all = [
        (app.missing_engine().is_some() && app.installation.is_none(), "I", "install the engine"),
        (app.tour.is_guided, ".", "go on"),
        (has_steps, "←→", "step"),
        (app.tour.is_guided, "Y", "explain"),
        (app.picture == Some(Picture::Chart), "%", "hide the chart"),
        (matches!(app.picture, Some(Picture::Graph(_))), "M", "graph"),
        (
            app.progress.running.is_some() && code.search.is_none() && app.base.is_none(),
            "Esc",
            "cancel",
        ),
        (matches!(is_stuck, Some(Death::Interrupted | Death::TimedOut(_))), "R", "run again"),
        (app.first_wrong().is_some_and(|state| state != app.state), "f", "failure"),
        (app.first_failure() == Some(0), "e", "edit"),
        (app.reducing.is_some(), "Esc", "stop reducing"),
        (app.tally.is_some(), "{ }", "count changes"),
        (has_failed && app.route.calibrates(app.state), "#", "data"),
        (is_quantizing, "Q", "quantization"),
        (has_failed && app.state > 0, "W", "why"),
        (has_failed && is_pass, "p", "patterns"),
        (has_failed && app.state > 0, "+", "fixes"),
        (has_failed && is_pass && app.reducing.is_none(), "m", "reduce"),
        (has_failed && app.state > 0 && !is_pass, "X", "blockers"),
        (app.base.is_some() && app.tour.phase != Phase::Asking, "c", "end comparison"),
        (code.search.is_some() && !app.tour.is_guided, "n N", "match"),
        (on(Focus::Code) && can_open, "Enter", "open"),
        (on(Focus::Diagnostics) && !app.diagnostics.items.is_empty(), "Enter", "go to op"),
        (
            !on(Focus::Diagnostics) && code.flagged.0.iter().any(|lines| !lines.is_empty()),
            "!",
            "diagnostic",
        ),
        (
            !app.diagnostics.lines.is_empty()
                || outcome.is_some_and(|outcome| outcome.product.is_some()),
            "O",
            "details",
        ),
        (app.project.cases.len() > 1, "C", "case"),
        (on(Focus::Code) && has_changes, "[ ]", "change"),
        (has_steps && !edits && app.tally.is_none(), "{ }", "changed step"),
        (true, "a", "add pass"),
        (!has_steps, "A", "add recipe"),
        (edits, "o", "options"),
        (edits || app.route.step(app.state).is_some_and(|step| !step.is_enabled), "t", "on/off"),
        (edits, "D", "delete"),
        (edits, "J K", "move"),
        (app.pipeline.can_undo(), "u", "undo"),
        (app.pipeline.has_unsaved_edits, "s", "save"),
        (has_steps && !has_failed, "W", "why"),
        (is_pass && !has_failed, "p", "patterns"),
        (!app.tour.is_guided, "Y", "explain"),
        (true, "x", "export"),
        (app.picture.is_none(), "M %", "graph, chart"),
        (!has_failed, "X", "blockers"),
        (true, "/", "search"),
        (has_steps && app.base.is_none(), "c", "compare"),
        (on(Focus::Code), "d r", "definition, uses"),
        (on(Focus::Code), "@", "function"),
        (true, "Tab", "pane"),
        (true, ":", "commands"),
    ];
    let is_taken = |keys: &str| keys.split(' ').any(|key| app.bindings.contains_key(key));
    all.into_iter()
        .filter(|hint| hint.0 && !is_taken(hint.1))
        .map(|hint| (hint.1, hint.2))
        .collect()
}
