//! The notes on the steps, and the learner's place among them.

use regex::bytes::Regex;

use super::{App, Focus, Picture};
use crate::pipeline::{Exhibit, Note, Plan};
use crate::present::graph::Aspect;
use crate::present::quant::Page;
use crate::teach::tours;
use crate::timeline::Key;
use crate::tui::views::{quant, rewrites};

#[derive(Default)]
pub struct Tour {
    pub notes: Vec<Note>,
    /// Whether going to a note also puts the recipe's on_step pipeline back.
    pub is_guided: bool,
    pub at: usize,
    pub phase: Phase,
    /// The notes as their file has them.
    saved: Vec<Note>,
    /// A note to go to once there is a plan.
    wanted: Option<usize>,
    /// Where the user was when the note was chosen.
    place: Option<Place>,
    /// What to show once the note's step has run.
    exhibit: Option<Exhibit>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Place {
    state: usize,
    /// The key of the last state, which any edit of the pipeline changes.
    last_key: Key,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    /// The selected step has no note.
    #[default]
    Away,
    /// The step before is on screen, with the question.
    Asking,
    Telling,
}

impl Tour {
    /// A tour that goes to its first note as soon as there is a plan.
    pub fn guided() -> Self {
        Self { is_guided: true, wanted: Some(0), ..Self::default() }
    }

    /// The note or its question, for a pane of this width.
    pub fn note_lines(&self, width: u16) -> Vec<String> {
        let text = self.note().map(|note| {
            note.ask.as_ref().filter(|_| self.phase == Phase::Asking).unwrap_or(&note.text)
        });
        let options = textwrap::Options::new(usize::from(width).clamp(3, 122) - 2)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        text.iter().flat_map(|text| textwrap::wrap(text, &options)).map(Into::into).collect()
    }

    pub fn note(&self) -> Option<&Note> {
        self.notes.get(self.at).filter(|_| self.phase != Phase::Away)
    }

    pub fn has_unsaved_notes(&self) -> bool {
        self.notes != self.saved
    }

    pub fn mark_saved(&mut self) {
        self.saved = self.notes.clone();
    }

    /// Has the selected step's note looked up again.
    pub fn refresh(&mut self) {
        self.place = None;
    }
}

/// Goes to a note's step. If `asks`, the note's question comes first, at the step before.
pub fn go_to_note(app: &mut App, at: usize, asks: bool) {
    let note = app.doc.tour.notes[at].clone();
    let plan = if app.doc.tour.is_guided {
        app.doc.recipe_plan_now()
    } else {
        app.doc.run.route.plan.clone()
    };
    follow_tour(app, tours::plan_at(plan, &app.doc.tour.notes[..=at]));
    let named = app.doc.run.route.plan.state_named(&note.step);
    if named.is_none() {
        app.complain(format!("this note is about {}, which is not a step now", note.step));
    }
    let state = named.unwrap_or(app.doc.state);
    let asks = asks && note.ask.is_some() && state > 0;
    app.doc.state = state - usize::from(asks);
    app.close_view();
    (app.doc.base, app.doc.picture, app.focus) = (asks.then_some(app.doc.state), None, Focus::Code);
    let tour = &mut app.doc.tour;
    (tour.at, tour.phase) = (at, if asks { Phase::Asking } else { Phase::Telling });
    tour.exhibit = note.show.filter(|_| !asks);
    tour.place = Some(Place {
        state: app.doc.state,
        last_key: app.doc.run.route.keys[app.doc.run.route.last_state()],
    });
    app.doc.code.forget_place();
    app.doc.code.search = pattern(&note).filter(|_| !asks);
    app.doc.code.seek_note();
}

/// Keeps the note on screen in step with the selection and the recipe.
pub(super) fn advance(app: &mut App) {
    if app.doc.tour.saved != app.doc.project.recipe.notes
        && !app.doc.tour.has_unsaved_notes()
        && app.doc.recipe_path == app.doc.project.recipe.path
    {
        (app.doc.tour.notes, app.doc.tour.place) = (app.doc.project.recipe.notes.clone(), None);
        app.doc.tour.mark_saved();
    }
    let is_ready = !app.doc.lacks_plan && app.doc.run.outcome(0).is_some();
    if let Some(at) =
        app.doc.tour.wanted.take_if(|_| is_ready).filter(|&at| at < app.doc.tour.notes.len())
    {
        go_to_note(app, at, true);
    }
    let place = Place {
        state: app.doc.state,
        last_key: app.doc.run.route.keys[app.doc.run.route.last_state()],
    };
    let (tour, plan) = (&mut app.doc.tour, &app.doc.run.route.plan);
    // A note may ask for an edit, so it stays until the pipeline is the tour's again.
    let is_edited = tour.is_guided && tour.place.is_some_and(|old| old.last_key != place.last_key);
    if tour.place != Some(place) && !is_edited {
        let on_step = (0..tour.notes.len())
            .filter(|&at| plan.state_named(&tour.notes[at].step) == Some(place.state));
        let nearest = on_step.min_by_key(|at| at.abs_diff(tour.at));
        app.doc.base.take_if(|_| tour.phase == Phase::Asking);
        if tour.phase == Phase::Telling && tour.is_guided
            || nearest.is_some() && app.doc.code.search.is_none()
        {
            app.doc.code.search =
                nearest.and_then(|at| pattern(&tour.notes[at])).filter(|_| tour.is_guided);
        }
        (tour.at, tour.phase) = nearest.map_or((tour.at, Phase::Away), |at| (at, Phase::Telling));
        (tour.place, tour.exhibit) = (Some(place), None);
    }
    let has_run = app.doc.run.outcome(app.doc.state).is_some();
    match app.doc.tour.exhibit.take_if(|_| has_run) {
        Some(Exhibit::Rewrites)
            if app.doc.run.route.step(app.doc.state).is_some_and(|step| step.pass().is_some()) =>
        {
            rewrites::open(app)
        }
        Some(Exhibit::Chart) => app.doc.picture = Some(Picture::Chart),
        Some(Exhibit::Graph) => app.doc.picture = Some(Picture::Graph(Aspect::Data)),
        Some(Exhibit::Blocks) => app.doc.picture = Some(Picture::Graph(Aspect::Blocks)),
        Some(Exhibit::Tensors) => quant::open_at(app, Page::Tensors),
        Some(Exhibit::Weights) => quant::open_at(app, Page::Weights),
        Some(Exhibit::Layers) => quant::open_at(app, Page::Layers),
        Some(Exhibit::Rewrites) | None => {}
    }
}

/// Undo brings back whatever the learner had tried.
fn follow_tour(app: &mut App, plan: Plan) {
    if plan != app.doc.run.route.plan {
        let had_edits = app.doc.pipeline.has_unsaved_edits && !app.doc.tour.is_guided;
        app.doc.edit(plan, 0);
        app.doc.pipeline.has_unsaved_edits = had_edits;
    }
}

/// Matches the ops that a note speaks of.
fn pattern(note: &Note) -> Option<Regex> {
    let spelled =
        |op: &str| format!(r"\b{}\b", regex::escape(op).replace(r"func\.call", r"(?:func\.)?call"));
    let names: Vec<String> = note.ops().map(spelled).collect();
    Regex::new(&names.join("|")).ok().filter(|_| !names.is_empty())
}
