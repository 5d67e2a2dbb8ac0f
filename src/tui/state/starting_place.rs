//! Where the workbench goes when it opens, once the run has got that far.

use super::bookmark::Bookmark;
use super::visit::{Place, Restored};
use super::{App, Document, Standing};
use crate::diff::Side;
use crate::input::{Form, SourceLine};
use crate::ir::Outline;
use crate::timeline::{Snapshot, Status};

/// What the command line says about where to open.
#[derive(Clone, Default)]
pub struct Destination {
    /// A step's number or name.
    pub step: Option<String>,
    pub line: Option<SourceLine>,
    pub names_case: bool,
}

/// Choosing a step, editing the pipeline or opening a view gives it up. Some lead on to another.
pub enum StartingPlace {
    FirstChange,
    /// A step's number or name.
    Step(String),
    /// The op from a line of the input, and the step to take it to.
    Line(SourceLine, Option<String>),
    /// The cursor is on that op, and its lineage is being traced.
    Traced,
    Remembered(Box<Place>),
    /// Its step is selected, and its IR is yet to come.
    RememberedOp(Box<Place>),
    Edited(Restored, Box<StartingPlace>),
}

impl Destination {
    /// Whether it leaves room for a place that is remembered.
    pub(super) fn admits(&self, app: &App, place: &Place) -> bool {
        let is_other_case = self.names_case && place.case_in(app) != app.doc.case;
        self.step.is_none() && self.line.is_none() && !is_other_case
    }
}

impl StartingPlace {
    /// A model's pipeline and a recipe start with many steps that may have nothing to do.
    pub fn by_default(doc: &Document) -> Option<Self> {
        let is_model = matches!(doc.project.input.form, Form::Model(_));
        (is_model || doc.choice.recipe.is_some()).then_some(Self::FirstChange)
    }

    pub(super) fn asked_for(destination: &Destination) -> Option<Self> {
        match (destination.line, destination.step.clone()) {
            (Some(line), step) => Some(Self::Line(line, step)),
            (None, step) => step.map(Self::Step),
        }
    }

    /// The view's settings apply at once, so that the first frame has them.
    pub(super) fn remembered(app: &mut App, place: Place) -> Self {
        place.restore_settings(app);
        Self::Remembered(Box::new(place))
    }
}

/// Selects the step, as soon as it is known.
pub(super) fn advance(app: &mut App) {
    let is_overruled = app.doc.tour.is_guided || app.doc.base.is_some();
    app.doc
        .starting_place
        .take_if(|place| is_overruled && matches!(place, StartingPlace::FirstChange));
    // An open popup may be about the selected step.
    if app.is_screen_free()
        && let Some(place) = app.doc.starting_place.take()
    {
        app.doc.starting_place = select_step(app, place);
    }
}

/// Places the cursor once the selected step's IR is laid out. Returns whether that was now.
pub(super) fn place_cursor(app: &mut App) -> bool {
    let is_pending =
        matches!(app.doc.run.standing(app.doc.state), Standing::Running(_) | Standing::Queued);
    if is_pending || app.doc.code.is_waiting || !app.is_screen_free() {
        return false;
    }
    match app.doc.starting_place.take() {
        Some(StartingPlace::RememberedOp(place)) => place.restore_cursor(app),
        Some(StartingPlace::Line(line, step)) if app.doc.state == 0 => go_to_line(app, line, step),
        other => {
            app.doc.starting_place = other;
            return false;
        }
    }
    true
}

/// Returns what is left to do.
fn select_step(app: &mut App, place: StartingPlace) -> Option<StartingPlace> {
    let doc = &app.doc;
    let has_plan = doc.has_plan();
    let (plan, is_whole) = (&doc.run.route.plan, !doc.is_reading_log());
    match place {
        StartingPlace::FirstChange if let Some(change) = first_change(doc) => {
            let is_idle = change.is_none() && has_plan && doc.choice.recipe.is_some();
            let warning = is_idle.then(|| doc.run.route.why_unchanged());
            app.select_step(change.unwrap_or(doc.state));
            warning.into_iter().for_each(|warning| app.say(warning));
        }
        StartingPlace::Line(..) => {
            app.doc.state = 0;
            return Some(place);
        }
        StartingPlace::Step(ref step) if has_plan => match plan.state_meant_by(step) {
            Ok(state) => app.select_step(state),
            Err(error) if is_whole => app.report(&error),
            Err(_) => return Some(place),
        },
        StartingPlace::Remembered(place) if has_plan => match plan.state_named(&place.step) {
            Some(state) => {
                let base = place.base.as_ref().and_then(|base| plan.state_named(base));
                app.select_step(state);
                app.doc.base = base;
                return Some(StartingPlace::RememberedOp(place));
            }
            None if is_whole => {
                app.say(format!("you were last at {}, which is not a step now", place.step));
                return select_step(app, StartingPlace::by_default(&app.doc)?);
            }
            None => return Some(StartingPlace::Remembered(place)),
        },
        StartingPlace::Edited(edits, then) if has_plan && is_whole => {
            match edits.apply(&mut app.doc) {
                Ok(()) => {
                    app.say("the edits are back; u undoes them, and s saves them");
                    return select_step(app, *then);
                }
                Err(error) => app.report(&error),
            }
        }
        waiting => return Some(waiting),
    }
    None
}

/// The first step that changed something or failed, if any did. `None` until that is known.
fn first_change(doc: &Document) -> Option<Option<usize>> {
    doc.run.outcome(0).filter(|_| !doc.is_reading_log())?;
    for state in 1..=doc.run.route.last_state() {
        match doc.run.standing(state) {
            Standing::Done(outcome) if outcome.status() != Status::Unchanged => {
                return Some(Some(state));
            }
            Standing::Running(_) | Standing::Queued => return None,
            Standing::Done(_) | Standing::Disabled | Standing::Blocked(_) => {}
        }
    }
    Some(None)
}

/// Only lineage knows for sure where an op is at a later step, so going there waits for it.
fn go_to_line(app: &mut App, line: SourceLine, step: Option<String>) {
    let shown = app.doc.code.comparison.clone();
    match shown.and_then(|shown| printed_line(&app.doc, &shown.snapshots[Side::After], line)) {
        Some(printed) => app.doc.code.jump_to(Side::After, printed),
        None => app.say(format!("no op was found for line {}", line.line)),
    }
    let Some(step) = step.filter(|_| app.doc.run.first_failure() != Some(0)) else { return };
    let state = match app.doc.run.route.plan.state_meant_by(&step) {
        Ok(0) => return,
        Ok(state) => state,
        Err(error) => return app.report(&error),
    };
    app.doc.starting_place = Some(StartingPlace::Traced);
    app.doc.lineage.want(&app.tasks);
    app.doc.lineage.when_traced = Some(Box::new(move |app| {
        if !matches!(app.doc.starting_place, Some(StartingPlace::Traced)) {
            return;
        }
        let history = app.doc.lineage.op_history.as_ref();
        if let Some(gone) = history.and_then(|history| history.gone).filter(|&gone| gone <= state) {
            let step = app.doc.run.route.label(gone);
            app.say(format!("{step} replaced or removed the op from line {}", line.line));
        }
        app.select_step(state);
    }));
}

/// Where the input's snapshot has the op from a line of the file. If custom syntax hides that op,
/// this is the op around it.
fn printed_line(doc: &Document, snapshot: &Snapshot, line: SourceLine) -> Option<u32> {
    if snapshot.is_as_written() {
        return Some((line.line - 1).min(snapshot.outline.line_count().checked_sub(1)?));
    }
    let input = &doc.project.input;
    let written = Outline::parse(input.case_bytes(&doc.project.cases[doc.case]).into_owned());
    written.ancestry(line.op_in(&written)?).find_map(|item| {
        let name = written.item(item).name.start;
        let name_line = written.line_at(name);
        let name_column = name - written.line_span(name_line).start;
        let by_location = snapshot.printed_ops().iter().find(|op| {
            // A location counts from 1, and in generic form it is that of the quote before the name.
            snapshot.source_of(op).is_some_and(|at| {
                (at.line, &*at.file) == (name_line + 1, &input.name)
                    && (name_column..=name_column + 1).contains(&at.column)
            })
        });
        // An op that has a location of its own says nothing of the line that it is written on.
        let by_order = || Bookmark::new(&written, item).find_reprinted(&snapshot.outline);
        by_location.map(|op| op.line).or_else(|| Some(snapshot.outline.item(by_order()?).line))
    })
}
