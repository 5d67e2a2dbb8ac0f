//! Commands that choose the step.

use super::inspect;
use crate::timeline::Status;
use crate::tui::state::{App, Choice, Picker};

pub fn select(app: &mut App, state: usize) {
    app.state = state.min(app.route.last_state());
}

pub fn shift(app: &mut App, by: isize) {
    select(app, app.state.saturating_add_signed(by));
}

/// A failure stops it too, and so does a step that has not run yet.
pub fn to_changed(app: &mut App, forward: bool) {
    let is_stop = |&state: &usize| match app.outcome(state) {
        Some(outcome) => outcome.status() != Status::Unchanged,
        None => app.progress.running.is_some_and(|running| running.0 == state),
    };
    let found = match forward {
        true => (app.state + 1..=app.route.last_state()).find(is_stop),
        false => (1..app.state).rev().find(is_stop),
    };
    match found {
        Some(state) => select(app, state),
        None => app
            .say(format!("no {} step changed anything", if forward { "later" } else { "earlier" })),
    }
}

pub fn to_failure(app: &mut App) {
    match app.first_failure() {
        Some(state) if state == app.state => inspect::next_diagnostic(app),
        Some(state) => {
            select(app, state);
            app.code.seek_error();
        }
        None if app.progress.running.is_some() => app.say("no step has failed so far"),
        None => app.say("no step failed"),
    }
}

pub fn pick(app: &mut App) {
    let choice = |state: usize| match app.route.step(state) {
        Some(step) => Choice::new(format!("{state} {}", step.name()), step.groups().join(" › ")),
        None => Choice::new("0 input", ""),
    };
    let choices = (0..=app.route.last_state()).map(choice).collect();
    Picker::open(app, "Steps", choices, select);
}

pub fn compare(app: &mut App) {
    if app.base.take().is_some() {
        return;
    }
    if !app.has_module(app.state) {
        return app.complain("this step has no IR to compare with");
    }
    app.base = Some(app.state);
    app.say(format!(
        "go to any other step to compare it with step {}; c or Esc ends this",
        app.state
    ));
}

pub fn escape(app: &mut App) {
    if app.code.search.take().is_none() && app.base.take().is_none() {
        app.live.cancel();
    }
}

pub fn retry(app: &mut App) {
    app.live.retry();
}
