//! The notes on the steps, and the learner's place among them.

use regex::bytes::Regex;

use super::{App, Focus, Picture};
use crate::pipeline::{Exhibit, Note, Plan};
use crate::present::graph::Aspect;
use crate::present::quant::Page;
use crate::teach::tours;
use crate::timeline::Key;

#[derive(Default)]
pub struct Tour {
    pub notes: Vec<Note>,
    /// Whether going to a note also puts the recipe's own pipeline back.
    pub is_guided: bool,
    pub at: usize,
    pub phase: Phase,
    /// The notes as their file has them.
    filed: Vec<Note>,
    /// A note to go to once there is a plan.
    wanted: Option<usize>,
    /// The selected state and the last key when the note was chosen.
    place: Option<(usize, Key)>,
    /// What to show once the note's step has run.
    exhibit: Option<Exhibit>,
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
    pub fn note(&self) -> Option<&Note> {
        self.notes.get(self.at).filter(|_| self.phase != Phase::Away)
    }

    pub fn has_unsaved_notes(&self) -> bool {
        self.notes != self.filed
    }

    pub fn mark_saved(&mut self) {
        self.filed = self.notes.clone();
    }

    /// Has the selected step's note looked up again.
    pub fn refresh(&mut self) {
        self.place = None;
    }
}

impl App {
    pub fn start_tour(&mut self) {
        self.tour = Tour { is_guided: true, wanted: Some(0), ..Tour::default() };
    }

    /// `asks` is whether to put its question first.
    pub fn go_to_note(&mut self, at: usize, asks: bool) {
        let note = self.tour.notes[at].clone();
        let own =
            if self.tour.is_guided { self.recipe_plan_now() } else { self.route.plan.clone() };
        self.follow_tour(tours::plan_at(own, &self.tour.notes[..=at]));
        let named = self.route.plan.state_named(&note.step);
        if named.is_none() {
            self.complain(format!("this note is about {}, which is not a step now", note.step));
        }
        let state = named.unwrap_or(self.state);
        let asks = asks && note.ask.is_some() && state > 0;
        self.state = state - usize::from(asks);
        (self.base, self.inside, self.versus, self.focus) =
            (asks.then_some(self.state), None, None, Focus::Code);
        (self.quant.is_open, self.picture) = (false, None);
        let tour = &mut self.tour;
        (tour.at, tour.phase) = (at, if asks { Phase::Asking } else { Phase::Telling });
        tour.exhibit = note.show.filter(|_| !asks);
        tour.place = Some((self.state, self.route.keys[self.route.last_state()]));
        self.code.start_afresh();
        self.code.search = pattern(&note).filter(|_| !asks);
        self.code.aim_at_note();
    }

    pub(super) fn update_tour(&mut self) {
        if self.tour.filed != self.project.recipe.notes
            && !self.tour.has_unsaved_notes()
            && self.recipe_path == self.project.recipe.path
        {
            (self.tour.notes, self.tour.place) = (self.project.recipe.notes.clone(), None);
            self.tour.mark_saved();
        }
        let is_ready = !self.lacks_plan && self.outcome(0).is_some();
        if let Some(at) =
            self.tour.wanted.take_if(|_| is_ready).filter(|&at| at < self.tour.notes.len())
        {
            self.go_to_note(at, true);
        }
        let place = (self.state, self.route.keys[self.route.last_state()]);
        let (tour, plan) = (&mut self.tour, &self.route.plan);
        // A note may ask for an edit, so it stays until the pipeline is the tour's again.
        let is_edited = tour.is_guided && tour.place.is_some_and(|own| own.1 != place.1);
        if tour.place != Some(place) && !is_edited {
            let own = (0..tour.notes.len())
                .filter(|&at| plan.state_named(&tour.notes[at].step) == Some(place.0));
            let nearest = own.min_by_key(|at| at.abs_diff(tour.at));
            self.base.take_if(|_| tour.phase == Phase::Asking);
            if tour.phase == Phase::Telling && tour.is_guided
                || nearest.is_some() && self.code.search.is_none()
            {
                self.code.search =
                    nearest.and_then(|at| pattern(&tour.notes[at])).filter(|_| tour.is_guided);
            }
            (tour.at, tour.phase) =
                nearest.map_or((tour.at, Phase::Away), |at| (at, Phase::Telling));
            (tour.place, tour.exhibit) = (Some(place), None);
        }
        let has_run = self.outcome(self.state).is_some();
        match self.tour.exhibit.take_if(|_| has_run) {
            Some(Exhibit::Rewrites)
                if self.route.step(self.state).is_some_and(|step| step.pass().is_some()) =>
            {
                self.open_step()
            }
            Some(Exhibit::Chart) => self.picture = Some(Picture::Chart),
            Some(Exhibit::Graph) => self.picture = Some(Picture::Graph(Aspect::Data)),
            Some(Exhibit::Blocks) => self.picture = Some(Picture::Graph(Aspect::Blocks)),
            Some(Exhibit::Tensors) => self.quant.open_at(Page::Tensors),
            Some(Exhibit::Weights) => self.quant.open_at(Page::Weights),
            Some(Exhibit::Layers) => self.quant.open_at(Page::Layers),
            Some(Exhibit::Rewrites) | None => {}
        }
    }

    /// Undo brings back whatever the learner had tried.
    fn follow_tour(&mut self, plan: Plan) {
        if plan != self.route.plan {
            let had_edits = self.pipeline.has_unsaved_edits && !self.tour.is_guided;
            self.edit(plan, 0);
            self.pipeline.has_unsaved_edits = had_edits;
        }
    }
}

/// Matches the ops that a note speaks of.
fn pattern(note: &Note) -> Option<Regex> {
    let spelled =
        |op: &str| format!(r"\b{}\b", regex::escape(op).replace(r"func\.call", r"(?:func\.)?call"));
    let names: Vec<String> = note.ops().map(spelled).collect();
    Regex::new(&names.join("|")).ok().filter(|_| !names.is_empty())
}
