//! The pipeline that is being edited, with undo.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::App;
use crate::passes::Flags;
use crate::pipeline::{Plan, Recipe, meets};
use crate::project::{PassChoice, Project};
use crate::teach::samples;
use crate::timeline::{Key, Route};

#[derive(Default)]
pub struct PipelineEditor {
    /// Every stage of the recipe, also those that this module does not need.
    recipe: Plan,
    /// The input that the recipe's conditions were last tested on.
    resolved_for: Option<Key>,
    /// Whether the plan is still the recipe's.
    follows_recipe: bool,
    pub has_unsaved_edits: bool,
    undo: Vec<Version>,
    redo: Vec<Version>,
}

struct Version {
    plan: Plan,
    state: usize,
    follows_recipe: bool,
    has_unsaved_edits: bool,
}

impl PipelineEditor {
    pub fn can_undo(&self) -> bool {
        !self.undo.is_empty()
    }
}

impl App {
    /// Makes a recipe's steps the pipeline.
    pub fn adopt_recipe(&mut self, recipe: Plan) {
        // Which stages apply is known only once the input is parsed.
        let plan = if recipe.has_conditions() { self.route.plan.clone() } else { recipe.clone() };
        let editor = &mut self.pipeline;
        (editor.recipe, editor.resolved_for) = (recipe, None);
        (editor.follows_recipe, editor.has_unsaved_edits) = (true, false);
        self.follow(plan);
    }

    /// An edit by the user, after which `state` is selected.
    pub fn edit(&mut self, plan: Plan, state: usize) {
        self.remember();
        (self.pipeline.follows_recipe, self.pipeline.has_unsaved_edits) = (false, true);
        (self.state, self.base) = (state, None);
        self.follow(plan);
    }

    /// Lets the next change of the plan be undone.
    pub fn remember(&mut self) {
        let version = self.version();
        self.pipeline.undo.push(version);
        self.pipeline.redo.clear();
    }

    pub fn undo(&mut self) -> bool {
        let Some(earlier) = self.pipeline.undo.pop() else { return false };
        let current = self.version();
        self.pipeline.redo.push(current);
        self.restore(earlier);
        true
    }

    pub fn redo(&mut self) -> bool {
        let Some(later) = self.pipeline.redo.pop() else { return false };
        let current = self.version();
        self.pipeline.undo.push(current);
        self.restore(later);
        true
    }

    pub fn mark_saved(&mut self) {
        let editor = &mut self.pipeline;
        editor.has_unsaved_edits = false;
        editor
            .undo
            .iter_mut()
            .chain(&mut editor.redo)
            .for_each(|version| version.has_unsaved_edits = true);
    }

    /// Runs a plan on the current case.
    pub fn follow(&mut self, plan: Plan) {
        // The same source keeps its import.
        let source =
            Some(self.project.source(self.case)).filter(|new| new.key != self.route.source.key);
        let source = source.unwrap_or_else(|| self.route.source.clone());
        self.route = Arc::new(Route::new(source.with_samples(self.project.samples.clone()), plan));
        self.live.follow(self.route.clone());
        self.progress = self.live.progress();
    }

    /// The pipeline as a recipe. Stages that this module does not need keep their places.
    pub fn as_recipe(&self) -> Recipe {
        let mut stages = self.route.plan.stages();
        let module = self.outcome(0).and_then(|loaded| loaded.report.inventory.as_deref());

        let mut place = 0;
        for stage in self.project.recipe.stages.iter().cloned() {
            match stages
                .iter()
                .rposition(|kept| (&kept.name, &kept.when) == (&stage.name, &stage.when))
            {
                Some(at) => place = at + 1,
                None if !stage.when.is_empty()
                    && !module.is_some_and(|module| meets(module, &stage.when)) =>
                {
                    stages.insert(place, stage);
                    place += 1;
                }
                None => {}
            }
        }
        let mut flags = self.project.recipe.flags.clone();
        let settings = Flags::words_for(self.project.settings).into_iter().map(str::to_owned);
        flags.extend(settings.filter(|flag| !self.project.recipe.flags.contains(flag)));
        Recipe { stages, flags, ..self.project.recipe.clone() }
    }

    /// With the notes, and if there are any, with what a tour in this file would run on.
    pub fn as_recipe_at(&self, path: &Path) -> Recipe {
        let recipe = Recipe { notes: self.tour.notes.clone(), ..self.as_recipe() };
        if recipe.notes.is_empty() {
            return recipe;
        }
        let whole = |path: &Path| std::path::absolute(path).unwrap_or(path.into());
        let from_there = |own: &PathBuf| {
            let (own, there) = (whole(own), whole(path));
            there
                .parent()
                .and_then(|folder| own.strip_prefix(folder).ok())
                .unwrap_or(&own)
                .to_owned()
        };
        let input = self
            .project
            .input
            .path
            .as_ref()
            .map(|own| from_there(own).to_string_lossy().into_owned());
        Recipe {
            input: input.or(samples::name_of(&self.project.input).map(Into::into)),
            data: self.choice.samples.paths.iter().map(from_there).collect(),
            random: self.choice.samples.random,
            ..recipe
        }
    }

    /// Leaves this input for another.
    pub fn switch_to(&mut self, project: Project, choice: PassChoice, plan: anyhow::Result<Plan>) {
        (self.recipe_path, self.style, self.lacks_plan) =
            (project.recipe.path.clone(), project.style(), plan.is_err());
        (self.project, self.choice, self.case, self.state) = (project, choice, 0, 1);
        (self.pipeline, self.tour, self.quant, self.code) = Default::default();
        (self.base, self.inside, self.versus, self.tally, self.picture) = Default::default();
        (self.stale, self.notice, self.missing, self.reading, self.is_starting) =
            Default::default();
        self.reloads += 1;
        self.follow(Plan::default());
        self.adopt_plan(plan);
    }

    /// An error is shown, and the input opens without passes.
    pub(super) fn adopt_plan(&mut self, plan: anyhow::Result<Plan>) {
        let plan = plan.unwrap_or_else(|error| {
            self.report(&error);
            Plan::default()
        });
        self.adopt_recipe(plan);
    }

    pub(super) fn resolve_conditions(&mut self) {
        let editor = &self.pipeline;
        let input = self.route.source.key;
        if editor.follows_recipe
            && editor.recipe.has_conditions()
            && editor.resolved_for != Some(input)
        {
            // Until then it is not known whether the selected step exists.
            let Some(loaded) = self.outcome(0) else { return };
            let plan = match &loaded.report.inventory {
                Some(module) => editor.recipe.for_module(module),
                None => self.route.plan.clone(),
            };
            self.pipeline.resolved_for = Some(input);
            self.follow(plan);
        }
        let last = self.route.last_state();
        self.state = self.state.min(last);
        self.base = self.base.filter(|&base| base <= last);
    }

    fn version(&self) -> Version {
        let PipelineEditor { follows_recipe, has_unsaved_edits, .. } = self.pipeline;
        Version {
            plan: self.route.plan.clone(),
            state: self.state,
            follows_recipe,
            has_unsaved_edits,
        }
    }

    fn restore(&mut self, version: Version) {
        self.pipeline.follows_recipe =
            version.follows_recipe && version.plan == self.recipe_plan_now();
        self.pipeline.has_unsaved_edits = version.has_unsaved_edits;
        (self.state, self.base) = (version.state, None);
        self.follow(version.plan);
    }

    pub(super) fn recipe_plan_now(&self) -> Plan {
        let module = self.outcome(0).and_then(|loaded| loaded.report.inventory.as_deref());
        module.map_or_else(
            || self.pipeline.recipe.clone(),
            |module| self.pipeline.recipe.for_module(module),
        )
    }
}
