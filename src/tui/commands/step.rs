//! Commands that choose the step.

use std::ops::Range;

use super::inspect;
use crate::engine::protocol::RewriteKind;
use crate::timeline::Status;
use crate::tui::state::{App, Choice, Inside, Picker};

pub fn select(app: &mut App, state: usize) {
    app.versus = None;
    app.state = state.min(app.route.last_state());
}

/// In a step that is open, this goes through its rewrites, and beside another run through both.
pub fn shift(app: &mut App, by: isize) {
    match app.sublist() {
        Some(list) => list.select(list.selected.saturating_add_signed(by)),
        None => select(app, app.state.saturating_add_signed(by)),
    }
}

/// A failure stops it too, and so does a step that has not run yet.
pub fn to_changed(app: &mut App, forward: bool) {
    if let Some(versus) = &mut app.versus {
        let is_turn =
            |&at: &usize| versus.pairings[at].likeness != versus.pairings[at - 1].likeness;
        return match beyond(versus.list.selected, 1..versus.judged.max(1), forward, is_turn) {
            Some(at) => versus.list.select(at),
            None => app.say("the difference is the same at every step that way"),
        };
    }
    if let Some(inside) = &mut app.inside {
        let is_pattern = |&row: &usize| {
            inside
                .rewrites
                .iter()
                .any(|all| all.trace.entries[inside.rows[row].0].kind == RewriteKind::Pattern)
        };
        return match beyond(inside.list.selected, 0..inside.rows.len(), forward, is_pattern) {
            Some(row) => inside.list.select(row),
            None => app.say("there is no other pattern that way"),
        };
    }
    let is_stop = |&state: &usize| match app.outcome(state) {
        _ if let Some(tally) = &app.tally => tally.turns_at(state),
        Some(outcome) => outcome.status() != Status::Unchanged,
        None => app.progress.running.is_some_and(|running| running.0 == state),
    };
    let (way, what) = (
        if forward { "later" } else { "earlier" },
        if app.tally.is_some() { "the count" } else { "anything" },
    );
    match beyond(app.state, 1..app.route.last_state() + 1, forward, is_stop) {
        Some(state) => {
            select(app, state);
            app.tally.iter().for_each(|_| app.code.aim_at_match());
        }
        None => app.say(format!("no {way} step changed {what}")),
    }
}

fn beyond(
    here: usize,
    all: Range<usize>,
    forward: bool,
    is_stop: impl Fn(&usize) -> bool,
) -> Option<usize> {
    if forward { (here + 1..all.end).find(is_stop) } else { (all.start..here).rfind(is_stop) }
}

pub fn to_failure(app: &mut App) {
    if app.inside.as_mut().is_some_and(Inside::go_to_trouble) {
        return;
    }
    if let Some(versus) = &mut app.versus {
        return match versus.first_difference() {
            Some(first) => versus.list.select(first),
            None => app.say("they have not differed so far"),
        };
    }
    match app.first_wrong() {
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
    (app.inside, app.versus) = (None, None);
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
    app.tally = None;
    if app.code.search.take().is_some() || app.base.take().is_some() {
        return;
    }
    match &app.reducing {
        _ if app.diverging.take().is_some() => {}
        _ if app.inside.is_some() => super::trace::open_step(app),
        _ if app.versus.take().is_some() => app.code.start_afresh(),
        Some((cancel_token, _)) => cancel_token.cancel(),
        None => {
            app.lineage.when_traced = None;
            app.live.cancel();
        }
    }
}

pub fn retry(app: &mut App) {
    app.live.retry();
}
