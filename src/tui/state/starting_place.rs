//! Where the workbench goes when it opens, once the run has got that far.

use super::{App, Document, Standing};
use crate::input::Form;
use crate::timeline::Status;

/// Choosing a step, editing the pipeline or opening a view gives it up.
pub enum StartingPlace {
    FirstChange,
}

impl StartingPlace {
    /// A model's pipeline and a recipe start with many steps that may have nothing to do.
    pub fn by_default(doc: &Document) -> Option<Self> {
        let is_model = matches!(doc.project.input.form, Form::Model(_));
        (is_model || doc.choice.recipe.is_some()).then_some(Self::FirstChange)
    }
}

pub(super) fn advance(app: &mut App) {
    app.doc.starting_place.take_if(|_| app.doc.tour.is_guided || app.doc.base.is_some());
    // An open popup may be about the selected step.
    if app.doc.starting_place.is_none() || !app.is_screen_free() {
        return;
    }
    if let Some(state) = first_change(&app.doc) {
        app.select_step(state);
    }
}

/// The first step that changed something or failed, or else the selected one. `None` until that is known.
fn first_change(doc: &Document) -> Option<usize> {
    doc.run.outcome(0).filter(|_| !doc.is_reading_log())?;
    for state in 1..=doc.run.route.last_state() {
        match doc.run.standing(state) {
            Standing::Done(outcome) if outcome.status() != Status::Unchanged => return Some(state),
            Standing::Running(_) | Standing::Queued => return None,
            Standing::Done(_) | Standing::Disabled | Standing::Blocked(_) => {}
        }
    }
    Some(doc.state)
}
