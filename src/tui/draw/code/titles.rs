//! What the panes are called, and the step's outcome beside that.

use ratatui::buffer::Buffer;

use crate::diff::Side;
use crate::diff::Side::{After, Before};
use crate::engine::Ability;
use crate::text::shortened;
use crate::timeline::Status;
use crate::tui::draw::{bars, title};
use crate::tui::state::{App, Focus, Panes, Phase, Standing};

pub fn draw(app: &App, screen: &mut Buffer) {
    let (states, columns) = (app.compared(app.state), app.layout.columns());
    let name = |state: usize| {
        app.route.step(state).map_or("the input".into(), |step| format!("{state} {}", step.name()))
    };
    let has_focus = |side| {
        app.focus == Focus::Code
            && (app.layout.panes == Panes::Unified || app.code.cursor.side == side)
    };
    let entry = app.inside.as_ref().and_then(|inside| inside.entry());
    let summary = entry.map_or_else(
        || summary(app),
        |(rewrites, at)| {
            let diff =
                app.code.comparison.as_ref().filter(|_| rewrites.trace.entries[at].kind.has_diff());
            let facts = diff
                .map(|made| rewrites.summary(at, &made.diff))
                .into_iter()
                .chain(rewrites.verdict(at));
            shortened(
                &facts.collect::<Vec<_>>().join("; "),
                usize::from(columns[After].width) * 2 / 3,
            )
            .into_owned()
        },
    );
    let summary =
        app.versus.as_ref().map_or(summary, |versus| match versus.list.selected < versus.judged {
            true => versus.pairing().likeness.to_string(),
            false => "not compared yet".into(),
        });
    let names = match app.has_module(app.state) || app.state == 0 {
        _ if let Some(versus) = &app.versus => {
            let [own, other] =
                Side::BOTH.map(|side| versus.routes[side].label(versus.pairing().states[side]));
            match app.layout.panes {
                Panes::Unified if own == other => {
                    [String::new(), format!("This run → the other, at {own}")]
                }
                Panes::Unified => [String::new(), format!("{own} → the other's {other}")],
                _ => [format!("This run: {own}"), format!("The other: {other}")],
            }
        }
        _ if let Some((rewrites, at)) = entry => {
            ["Before".into(), format!("{} on {}", rewrites.name(at), rewrites.op(at))]
        }
        true if states[Before] == states[After] => {
            [String::new(), format!("IR: {}", name(app.state))]
        }
        true if app.layout.panes == Panes::Unified && app.base.is_some() => {
            [String::new(), format!("{} → {}", name(states[Before]), name(states[After]))]
        }
        true if app.layout.panes == Panes::Unified => {
            [String::new(), format!("Diff: {}", name(app.state))]
        }
        true => {
            [format!("Before: {}", name(states[Before])), format!("After: {}", name(states[After]))]
        }
        false if app.first_failure() == Some(0) => [0; 2].map(|_| "The input, as written".into()),
        false if app.layout.panes == Panes::Unified => {
            [String::new(), format!("Last good IR: {}", name(states[Before]))]
        }
        false => [
            format!("Last good IR: {}", name(states[Before])),
            format!("After: {}", name(app.state)),
        ],
    };
    if app.layout.panes != Panes::Unified {
        title(app, columns[Before], &names[0], "", has_focus(Before), screen);
    }
    title(app, columns[After], &names[1], &summary, has_focus(After), screen);
}

/// What the step did, or why there is nothing to show.
fn summary(app: &App) -> String {
    let outcome = match app.standing(app.state) {
        Standing::Done(outcome) if outcome.succeeded() && !outcome.has_module() => {
            return "the log does not show this IR".into();
        }
        Standing::Done(outcome) if outcome.has_module() || app.state == 0 => outcome,
        Standing::Done(_) => return format!("step {} {}", app.state, bars::fate(app, app.state)),
        Standing::Running(_) => return format!("step {} is running", app.state),
        Standing::Queued => return format!("step {} has not run yet", app.state),
        Standing::Blocked(0) => return "not run: the input does not parse".into(),
        Standing::Blocked(failed) => {
            return format!("not run: step {failed} {}", bars::fate(app, failed));
        }
        Standing::Disabled => return "disabled".into(),
    };
    let Some(comparison) = &app.code.comparison else { return String::new() };
    let is_own_step = app.base.is_none();
    let counts = match comparison.diff.is_empty() {
        _ if app.state == 0 && is_own_step => return String::new(),
        _ if app.tour.phase == Phase::Asking => return String::new(),
        true if is_own_step && outcome.status() == Status::Unknown => {
            "the IR before it is missing".into()
        }
        true if is_own_step
            && outcome.report.changed
            && outcome.logged.is_none()
            && app.route.engine(app.state).can(Ability::HoldOps) =>
        {
            "custom syntax hides the change; P shows it".into()
        }
        true if is_own_step && outcome.report.locations_changed => {
            "only locations changed; L shows them".into()
        }
        true if is_own_step && outcome.product.is_some() => "O shows the result".into(),
        _ => comparison.diff.counts.to_string(),
    };
    match (!outcome.went_wrong(), comparison.snapshots[After].is_invalid) {
        (true, false) => counts,
        (true, true) => format!("invalid IR: {counts}"),
        (false, false) => format!("failed: {counts}"),
        (false, true) => format!("failed and left invalid IR: {counts}"),
    }
}
