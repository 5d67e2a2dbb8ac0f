//! What follows each event, in three phases: take in what has happened, derive what is to be drawn,
//! and start the work that is now needed.

use super::pictures::GraphView;
use super::{App, Effect, Layout, TaskKind, default_options, starting_place, tally, tour, visit};
use crate::tui::views::View;

/// Leaves the state ready to be drawn.
pub fn settle(app: &mut App) {
    advance(app);
    derive(app);
    if starting_place::place_cursor(app) {
        derive(app);
    }
    // This callback looks up the op under the cursor, so the traced IR has to be on screen first.
    let is_traced = app.doc.lineage.is_whole() && !app.doc.code.is_waiting && app.is_screen_free();
    if let Some(callback) = app.doc.lineage.when_traced.take_if(|_| is_traced) {
        callback(app);
        derive(app);
    }
    schedule(app);
}

/// Takes in the timeline's results, and does what was waiting for them.
fn advance(app: &mut App) {
    app.doc.run.progress = app.doc.live.progress();
    while app.is_screen_free()
        && let Some(result) = app.tasks.take_waiting_result()
    {
        result(app);
    }
    app.doc.resolve_conditions();
    visit::advance(app);
    starting_place::advance(app);
    tour::advance(app);
    let is_due = app.doc.run.progress.is_settled && app.is_screen_free();
    if let Some(callback) = app.doc.when_settled.take_if(|_| is_due) {
        callback(app);
    }
    if let Some(callback) = app.doc.rebuilds.reopening.take_if(|_| is_due) {
        callback(app);
    }
    app.doc.lineage.advance(&app.doc.run, &app.doc.live);
    if let Some(name) = app.doc.advance_following() {
        app.say(format!("no longer following {name}, since the input has changed"));
    }
    tally::advance(app);
    if app.view.is_stale(&app.doc) {
        app.close_view();
    }
    // The start screen is only its list. Closing that without a choice ends the program.
    if matches!(app.view, View::Start(_))
        && app.popup.is_none()
        && !app.tasks.is_pending(TaskKind::Lookup)
    {
        app.close_view();
        app.effects.extend(app.notice.is_none().then_some(Effect::Quit));
    }
}

/// Works out what is on screen. Nothing here starts a task, writes a file or runs a callback.
fn derive(app: &mut App) {
    lay_out(app);
    if app.view.move_cursor(&mut app.doc) {
        lay_out(app);
    }
    // The cursor's place is known only at the end, and what was decoded at its old place took room.
    if app.doc.decoded.follow_cursor(&app.doc.code) {
        lay_out(app);
    }
    let op = app.cursor_op();
    app.doc.lineage.follow_cursor(op, &mut app.doc.code);
    app.view.derive(&mut app.doc, &app.layout);
    app.doc.graph = GraphView::derive(app.doc.graph.take(), app.doc.picture, &app.doc.code);
    if let Some(popup) = &mut app.popup {
        popup.fit(app.screen);
    }
}

fn lay_out(app: &mut App) {
    app.doc.steps.listed = app.doc.listed_states();
    let comparison = app.view.comparison(&mut app.doc);
    let outcome = app.doc.reported().filter(|_| app.view.shows_one_run()).cloned();
    let width = Layout::new(app, 0).diagnostics.width;
    let findings = match app.view {
        View::Steps(_) => app.doc.verdict_lines(usize::from(width).saturating_sub(2)).into(),
        _ => app.view.findings(),
    };
    app.doc.diagnostics.show(
        outcome.as_ref(),
        &app.doc.decoded.sections,
        &findings,
        &app.doc.run.route.source.input,
        width,
    );
    app.layout = Layout::new(app, app.doc.diagnostics.lines.len());

    let App { doc, view, layout, .. } = app;
    doc.diagnostics.scroll_within(layout.diagnostics.height.saturating_sub(1));
    doc.steps.show(&doc.run.route, doc.state, layout);
    if let Some(list) = view.list_mut() {
        list.scroll(layout);
    }
    doc.code.is_text = doc.run.route.has_text_at(doc.state);
    doc.code.shows_last_good = !doc.run.has_module(doc.state) && view.shows_step();
    let outcome = outcome.filter(|_| view.shows_step());
    let follower = doc.follower.as_ref().filter(|_| view.shows_step());
    let following = follower.and_then(|follower| follower.following.as_ref());
    doc.code.show(comparison, doc.run.route.source.input_key, outcome.as_ref(), following, layout);
}

/// Starts the tasks that the state now calls for, and stops those that it no longer does.
fn schedule(app: &mut App) {
    let App { doc, view, tasks, layout, .. } = app;
    if view.shows_step() {
        doc.request_comparisons();
        doc.schedule_lineage_layout(tasks);
    }
    view.schedule(doc, tasks);
    doc.schedule(layout, tasks);
    default_options::schedule(app);
}
