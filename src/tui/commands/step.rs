//! Commands that choose the step.

use super::inspect;
use crate::timeline::Status;
use crate::tui::state::{App, Choice, Picker, TaskKind, find_beyond};
use crate::tui::views::{Jump, View};

/// In a view that has its own list, this goes through that list's rows.
pub fn shift(app: &mut App, by: isize) {
    match app.view.list_mut() {
        Some(list) => list.select(list.selected.saturating_add_signed(by)),
        None => app.select_step(app.doc.listed_state_at(by)),
    }
}

/// Goes to the nearest listed step that changed something, failed or is still running.
pub fn to_changed(app: &mut App, forward: bool) {
    match app.view.go_to_change(forward) {
        Jump::Done => return,
        Jump::Nowhere(reason) => return app.say(reason),
        Jump::AmongSteps => {}
    }
    let is_stop = |&state: &usize| match app.doc.run.outcome(state) {
        _ if let Some(tally) = &app.doc.tally => tally.changes_at(state),
        _ if !app.doc.is_listed(state) => false,
        Some(outcome) => outcome.status() != Status::Unchanged,
        None => app.doc.run.progress.running.is_some_and(|running| running.0 == state),
    };
    let (way, what) = (
        if forward { "later" } else { "earlier" },
        if app.doc.tally.is_some() { "the count" } else { "anything" },
    );
    let is_any_left_out = || {
        (1..=app.doc.run.route.last_state())
            .any(|state| app.doc.run.has_new_module(state) && !app.doc.is_listed(state))
    };
    match find_beyond(app.doc.state, 1..app.doc.run.route.last_state() + 1, forward, is_stop) {
        Some(state) => {
            app.select_step(state);
            app.doc.tally.iter().for_each(|_| app.doc.code.seek_match());
        }
        None if is_any_left_out() => app.say(format!("no {way} step in the list changed {what}")),
        None => app.say(format!("no {way} step changed {what}")),
    }
}

pub fn toggle_unchanged(app: &mut App) {
    app.doc.steps.hides_unchanged ^= true;
    app.say(match app.doc.steps.hides_unchanged {
        true => "hiding the steps that changed nothing and have no diagnostics",
        false => "showing the steps that changed nothing",
    });
}

pub fn to_failure(app: &mut App) {
    match app.view.go_to_failure() {
        Jump::Done => return,
        Jump::Nowhere(reason) => return app.say(reason),
        Jump::AmongSteps => {}
    }
    match app.doc.run.first_wrong() {
        Some(state) if state == app.doc.state => inspect::next_diagnostic(app),
        Some(state) => {
            app.select_step(state);
            app.doc.code.seek_error();
        }
        None if app.doc.run.progress.running.is_some() => app.say("no step has failed so far"),
        None => app.say("no step failed"),
    }
}

pub fn pick(app: &mut App) {
    let choice = |state: usize| match app.doc.run.route.step(state) {
        Some(step) => Choice::new(format!("{state} {}", step.name()), step.groups().join(" › ")),
        None => Choice::new("0 input", ""),
    };
    let choices = (0..=app.doc.run.route.last_state()).map(choice).collect();
    Picker::open(app, "Steps", choices, App::select_step);
}

pub fn compare(app: &mut App) {
    app.close_view();
    if app.doc.base.take().is_some() {
        return;
    }
    if !app.doc.run.has_module(app.doc.state) {
        return app.complain("this step has no IR to compare with");
    }
    app.doc.base = Some(app.doc.state);
    app.say(format!(
        "go to any other step to compare it with step {}; c or Esc ends this",
        app.doc.state
    ));
}

/// Ends one thing at a time, starting with what the user is waiting for.
pub fn escape(app: &mut App) {
    if app.tasks.cancel(TaskKind::Lookup) {
        // A notice would keep the start screen from quitting.
        if !matches!(app.view, View::Start(_)) {
            app.say("stopped");
        }
        return;
    }
    app.doc.tally = None;
    if app.doc.code.search.take().is_some()
        || app.doc.base.take().is_some()
        || std::mem::take(&mut app.is_zoomed)
        || app.tasks.cancel(TaskKind::Diverge)
    {
        return;
    }
    if app.view.list().is_some() {
        app.close_view();
        app.doc.code.forget_place();
    } else if app.doc.follower.take().is_none() && !app.tasks.cancel(TaskKind::Reduce) {
        app.doc.lineage.when_traced = None;
        app.doc.live.cancel();
    }
}
