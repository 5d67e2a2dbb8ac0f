//! What the panes are called, and the step's outcome beside that.

use ratatui::buffer::Buffer;

use crate::diff::Side::{After, Before};
use crate::diff::Sides;
use crate::engine::Ability;

use crate::timeline::Status;
use crate::tui::draw::{bars, title};
use crate::tui::state::{App, Focus, Panes, Phase, Standing};

pub struct PaneTitles {
    /// A single pane has only the name of the side after.
    pub names: Sides<String>,
    pub summary: String,
}

pub fn draw(app: &App, screen: &mut Buffer) {
    let columns = app.layout.columns();
    let has_focus = |side| {
        app.focus == Focus::Code
            && (app.layout.panes == Panes::Unified || app.doc.code.cursor.side == side)
    };
    let PaneTitles { names, summary } = app
        .view
        .titles(app)
        .unwrap_or_else(|| PaneTitles { names: names(app), summary: summary(app) });
    if app.layout.panes != Panes::Unified {
        title(app, columns[Before], &names[Before], "", has_focus(Before), screen);
    }
    title(app, columns[After], &names[After], &summary, has_focus(After), screen);
}

fn names(app: &App) -> Sides<String> {
    let states = app.doc.compared(app.doc.state);
    let name = |state: usize| {
        app.doc
            .run
            .route
            .step(state)
            .map_or("the input".into(), |step| format!("{state} {}", step.name()))
    };
    Sides(match app.doc.run.has_module(app.doc.state) || app.doc.state == 0 {
        true if states[Before] == states[After] => {
            [String::new(), format!("IR: {}", name(app.doc.state))]
        }
        true if app.layout.panes == Panes::Unified && app.doc.base.is_some() => {
            [String::new(), format!("{} → {}", name(states[Before]), name(states[After]))]
        }
        true if app.layout.panes == Panes::Unified => {
            [String::new(), format!("Diff: {}", name(app.doc.state))]
        }
        true => {
            [format!("Before: {}", name(states[Before])), format!("After: {}", name(states[After]))]
        }
        false if app.doc.run.first_failure() == Some(0) => {
            [0; 2].map(|_| "The input, as written".into())
        }
        false if app.layout.panes == Panes::Unified => {
            [String::new(), format!("Last good IR: {}", name(states[Before]))]
        }
        false => [
            format!("Last good IR: {}", name(states[Before])),
            format!("After: {}", name(app.doc.state)),
        ],
    })
}

/// What the step did, or why there is nothing to show.
fn summary(app: &App) -> String {
    let outcome = match app.doc.run.standing(app.doc.state) {
        Standing::Done(outcome) if outcome.succeeded() && !outcome.has_module() => {
            return "the log does not show this IR".into();
        }
        Standing::Done(outcome) if outcome.has_module() || app.doc.state == 0 => outcome,
        Standing::Done(_) => {
            return format!("step {} {}", app.doc.state, bars::failure_verb(app, app.doc.state));
        }
        Standing::Running(_) => return format!("step {} is running", app.doc.state),
        Standing::Queued => return format!("step {} has not run yet", app.doc.state),
        Standing::Blocked(0) => return format!("not run: {}", app.doc.run.why_not_loaded()),
        Standing::Blocked(failed) => {
            return format!("not run: step {failed} {}", bars::failure_verb(app, failed));
        }
        Standing::Disabled => return "disabled".into(),
    };
    let Some(comparison) = &app.doc.code.comparison else { return String::new() };
    let is_single_step = app.doc.base.is_none();
    let counts = match comparison.diff.is_empty() {
        _ if app.doc.state == 0 && is_single_step => return String::new(),
        _ if app.doc.tour.phase == Phase::Asking => return String::new(),
        true if is_single_step && outcome.status() == Status::Unknown => {
            "the IR before it is missing".into()
        }
        true if is_single_step
            && outcome.report.changed
            && outcome.logged.is_none()
            && app.doc.run.route.engine(app.doc.state).can(Ability::HoldOps) =>
        {
            "custom syntax hides the change; P shows it".into()
        }
        true if is_single_step && outcome.report.locations_changed => {
            "only locations changed; L shows them".into()
        }
        true if is_single_step && outcome.product.is_some() => "O shows the result".into(),
        _ => app.doc.code.counts().unwrap_or_default().to_string(),
    };
    match (!outcome.went_wrong(), comparison.snapshots[After].is_invalid) {
        (true, false) => counts,
        (true, true) => format!("invalid IR: {counts}"),
        (false, false) => format!("failed: {counts}"),
        (false, true) => format!("failed and left invalid IR: {counts}"),
    }
}
