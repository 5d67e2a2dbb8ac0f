//! The header, and the footer with the keys that apply now.

use ratatui::buffer::Buffer;
use ratatui::text::Line;
use ratatui::widgets::Widget;

use super::{ends, row, span};
use crate::engine::protocol::Severity;
use crate::engine::{Ability, Death, MLIR};
use crate::lit::Verdict;
use crate::present::listing::Entry;
use crate::present::lit;
use crate::text::{plural, short_duration};
use crate::timeline::Status;
use crate::tui::commands;
use crate::tui::state::{App, Focus, Phase, Picture, Popup, TaskKind};

const PROGRESS_WIDTH: usize = 10;
/// With more steps than this, the footer offers to hide those that changed nothing.
const LONG_LIST: usize = 30;

/// Keys, as the footer spells them, and what they do.
#[derive(Clone, Copy)]
pub struct Hint {
    keys: &'static str,
    label: &'static str,
}

impl Hint {
    pub const fn new(keys: &'static str, label: &'static str) -> Self {
        Self { keys, label }
    }
}

pub fn header(app: &App, screen: &mut Buffer) {
    let theme = &app.theme;
    let (plain, error) = (ratatui::style::Style::new(), theme.severity(Severity::Error));
    screen.set_style(app.layout.header, theme.selected);
    let mut left = vec![span(" passwalk ", theme.accent)];
    left.extend(app.doc.is_stale().then(|| span("STALE ", error)));
    left.push(span(
        if app.layout.has_sidebar {
            &app.doc.project.input.name
        } else {
            app.doc.project.input.short_name()
        },
        plain.bold(),
    ));
    let cases = app.doc.project.cases.len();
    let engine = app.doc.run.route.engine(app.doc.state.min(app.doc.run.route.last_state()));
    let labels = [
        (
            *engine != MLIR,
            if app.doc.run.route.source.recorded.is_some() && !engine.can(Ability::RunPasses) {
                "log"
            } else {
                engine.name
            }
            .into(),
        ),
        (cases > 1, format!("case {}/{cases}", app.doc.case + 1)),
        (app.doc.pipeline.has_unsaved_edits || app.doc.tour.has_unsaved_notes(), "edited".into()),
        (app.is_zoomed, "zoomed".into()),
        (app.doc.style.generic, "generic".into()),
        (app.doc.style.locations, "locations".into()),
    ];
    let labels =
        labels.iter().filter(|label| label.0).map(|label| span(format!(" {} ·", label.1), plain));

    let last = app.doc.run.route.last_state();
    let right = match (app.doc.run.progress.running, app.doc.run.first_failure()) {
        _ if let Some(status) = app.tasks.status() => span(format!(" {status} "), theme.accent),
        _ if let Some(name) = app.doc.run.route.awaited().and_then(|path| path.file_name()) => {
            span(format!(" waiting for {} ", name.display()), error)
        }
        _ if app.doc.lineage.when_traced.is_some() && app.doc.run.progress.is_settled => span(
            format!(
                " tracing {}/{} ",
                app.doc.lineage.known.history.0.len(),
                app.doc.lineage.length()
            ),
            theme.accent,
        ),
        _ if app.doc.is_reading_log() => {
            span(format!(" reading: {} so far ", plural(last, "step")), theme.accent)
        }
        _ if let Some(engine) = app.doc.missing_engine() => {
            span(format!(" {} is not installed ", engine.name), error)
        }
        (Some((0, since)), _) => {
            span(format!(" parsing {} ", short_duration(since.elapsed())), theme.accent)
        }
        _ if let Some((done, total)) = app.doc.run.progress.samples => {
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
        _ if app.doc.is_checking() => span(" checking the test ", theme.accent),
        _ if let Some(worst) = app.doc.verdicts().iter().map(|result| result.status).max() => {
            let style = if worst == Verdict::Fail { error } else { plain };
            span(format!(" lit: {} ", lit::tally(app.doc.verdicts())), style)
        }
        (None, Some(0)) => span(format!(" {} ", app.doc.run.why_not_loaded()), error),
        _ if let Some(state) = app.doc.run.first_wrong() => {
            span(format!(" step {state} {} ", failure_verb(app, state)), error)
        }
        (None, _) => {
            let outcomes = (1..=last).filter_map(|state| app.doc.run.outcome(state));
            let changed = outcomes.filter(|outcome| outcome.report.changed).count();
            span(format!(" {}, {changed} changed the IR ", plural(last, "step")), plain)
        }
    };
    ends(app.layout.header, left.into(), labels.chain([right]).collect(), screen);
}

/// What became of a step that stopped the run.
pub fn failure_verb(app: &App, state: usize) -> &'static str {
    match app.doc.run.outcome(state).and_then(|outcome| outcome.death) {
        Some(Death::Interrupted) => "was cancelled",
        Some(Death::TimedOut(_)) => "timed out",
        Some(Death::OutOfMemory(_)) => "ran out of memory",
        Some(_) => "crashed",
        None if app.doc.is_failure_expected(state) => "failed as expected",
        None if app
            .doc
            .run
            .outcome(state)
            .is_some_and(|outcome| outcome.status() == Status::Crashed) =>
        {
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
    let hint = |Hint { keys, label }| {
        [
            span(format!(" {keys}"), theme.accent),
            span(format!(" {label} "), ratatui::style::Style::new()),
        ]
    };
    let always = if app.popup.is_some() {
        vec![]
    } else {
        vec![Hint::new("?", "help"), Hint::new("q", "quit")]
    };
    let right = Line::from_iter(always.into_iter().flat_map(hint));
    let mut left = Line::default();
    for next in hints(app).into_iter().map(hint) {
        if left.width() + right.width() + next[0].width() + next[1].width() <= area.width.into() {
            left.extend(next);
        }
    }
    ends(area, left, right, screen);
}

/// The keys that apply now, the most useful first.
fn hints(app: &App) -> Vec<Hint> {
    if let Some(popup) = &app.popup {
        return popup_hints(popup);
    }
    let mut hints = app.view.hints().map_or_else(|| step_hints(app), <[Hint]>::to_vec);
    // The table spells named keys, such as Enter, in lower case.
    let is_refused = |key: &str| match key.len() {
        1 => commands::is_refused(app, key),
        _ => commands::is_refused(app, &key.to_lowercase()),
    };
    hints.retain(|hint| !hint.keys.split(' ').any(is_refused));
    hints
}

fn popup_hints(popup: &Popup) -> Vec<Hint> {
    let close = Hint::new("Esc", "close");
    match popup {
        Popup::Picker(picker) => {
            let mut hints = vec![Hint::new("Enter", "choose"), close];
            hints.extend(
                picker.shortcut.as_ref().map(|shortcut| Hint::new(shortcut.key, shortcut.label)),
            );
            hints.extend([Hint::new("↑↓", "select"), Hint::new("type", "to filter")]);
            hints
        }
        Popup::Prompt(prompt) if prompt.completer.is_some() => vec![
            Hint::new("Tab", "complete"),
            Hint::new("↑↓", "select"),
            Hint::new("Enter", "accept"),
            Hint::new("Ctrl-U", "clear"),
            close,
        ],
        Popup::Prompt(_) => vec![Hint::new("Enter", "accept"), Hint::new("Ctrl-U", "clear"), close],
        Popup::Pager(_) => vec![Hint::new("↑↓", "scroll"), Hint::new("Space", "page"), close],
    }
}

fn step_hints(app: &App) -> Vec<Hint> {
    let is_reducing = app.tasks.is_pending(TaskKind::Reduce);
    let (code, outcome) = (&app.doc.code, app.doc.run.outcome(app.doc.state));
    let has_steps = app.doc.run.route.last_state() > 0;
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
    let is_stuck = app.doc.run.first_failure().and_then(|state| app.doc.run.outcome(state)?.death);
    let is_pass = app.doc.run.route.step(app.doc.state).is_some_and(|step| step.pass().is_some());
    let has_failed = outcome.is_some_and(|outcome| !outcome.succeeded());
    let is_quantizing = !has_failed
        && app.doc.run.route.plan.steps.iter().any(|step| step.name().contains("quantize"));
    let is_list_long = app.doc.run.route.last_state() > LONG_LIST;
    let on = |pane| app.focus == pane;
    let edits = is_pass && (has_failed || on(Focus::Steps));
    let all = [
        (
            app.doc.missing_engine().is_some() && !app.tasks.is_pending(TaskKind::Install),
            "I",
            "install the engine",
        ),
        (app.doc.tour.is_guided, ".", "go on"),
        (has_steps, "←→", "step"),
        (app.doc.follower.is_some(), "*", "stop following"),
        (app.is_zoomed, "_", "all panes"),
        (app.doc.steps.hides_unchanged, "-", "all steps"),
        (app.doc.tour.is_guided, "Y", "explain"),
        (app.doc.picture == Some(Picture::Chart), "%", "hide the chart"),
        (matches!(app.doc.picture, Some(Picture::Graph(_))), "M", "graph"),
        (
            app.doc.run.progress.running.is_some()
                && code.search.is_none()
                && app.doc.base.is_none()
                && app.doc.follower.is_none()
                && !app.is_zoomed,
            "Esc",
            "cancel",
        ),
        (matches!(is_stuck, Some(Death::Interrupted | Death::TimedOut(_))), "R", "run again"),
        (app.doc.run.first_wrong().is_some_and(|state| state != app.doc.state), "f", "failure"),
        (app.doc.run.first_failure() == Some(0), "e", "edit"),
        (is_reducing, "Esc", "stop reducing"),
        (app.doc.tally.is_some(), "{ }", "count changes"),
        (has_failed && app.doc.run.route.calibrates(app.doc.state), "#", "data"),
        (is_quantizing, "Q", "quantization"),
        (has_failed && app.doc.state > 0, "W", "why"),
        (has_failed && is_pass, "p", "patterns"),
        (has_failed && app.doc.state > 0, "+", "fixes"),
        (has_failed && is_pass && !is_reducing, "m", "reduce"),
        (has_failed && app.doc.state > 0 && !is_pass, "X", "blockers"),
        (app.doc.base.is_some() && app.doc.tour.phase != Phase::Asking, "c", "end comparison"),
        (code.search.is_some() && !app.doc.tour.is_guided, "n N", "match"),
        (on(Focus::Code) && can_open, "Enter", "open"),
        (on(Focus::Diagnostics) && !app.doc.diagnostics.items.is_empty(), "Enter", "go to op"),
        (
            !on(Focus::Diagnostics) && code.flagged.0.iter().any(|lines| !lines.is_empty()),
            "!",
            "diagnostic",
        ),
        (
            !app.doc.diagnostics.lines.is_empty()
                || outcome.is_some_and(|outcome| outcome.product.is_some()),
            "O",
            "details",
        ),
        (app.doc.project.cases.len() > 1, "C", "case"),
        (on(Focus::Code) && has_changes, "[ ]", "change"),
        (has_steps && !edits && app.doc.tally.is_none(), "{ }", "changed step"),
        (is_list_long && !app.doc.steps.hides_unchanged, "-", "hide unchanged"),
        (true, "a", "add pass"),
        (!has_steps, "A", "add recipe"),
        (edits, "o", "options"),
        (
            edits || app.doc.run.route.step(app.doc.state).is_some_and(|step| !step.is_enabled),
            "t",
            "on/off",
        ),
        (edits, "D", "delete"),
        (edits, "J K", "move"),
        (app.doc.pipeline.can_undo(), "u", "undo"),
        (app.doc.pipeline.has_unsaved_edits, "s", "save"),
        (has_steps && !has_failed, "W", "why"),
        (has_changes && app.doc.follower.is_none(), "*", "follow"),
        (has_changes, ";", "rules"),
        (is_pass && !has_failed, "p", "patterns"),
        (!app.doc.tour.is_guided, "Y", "explain"),
        (true, "x", "export"),
        (app.doc.picture.is_none(), "M %", "graph, chart"),
        (!has_failed, "X", "blockers"),
        (true, "/", "search"),
        (has_steps && app.doc.base.is_none(), "c", "compare"),
        (on(Focus::Code), "d r", "definition, uses"),
        (on(Focus::Code), "@", "function"),
        (true, "Tab", "pane"),
        (!app.is_zoomed, "_", "zoom"),
        (true, ":", "commands"),
    ];
    let is_taken = |keys: &str| keys.split(' ').any(|key| app.bindings.contains_key(key));
    all.into_iter()
        .filter(|&(applies, keys, _)| applies && !is_taken(keys))
        .map(|(_, keys, label)| Hint::new(keys, label))
        .collect()
}
