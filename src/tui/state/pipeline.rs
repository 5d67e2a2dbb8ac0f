//! The pipeline that is being edited, with undo.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::Document;
use crate::passes::Flags;
use crate::pipeline::{Action, Plan, Recipe, meets};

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

impl Document {
    /// Makes a recipe's steps the pipeline.
    pub fn adopt_recipe(&mut self, recipe: Plan) {
        // Which stages apply is known only once the input is parsed.
        let plan =
            if recipe.has_conditions() { self.run.route.plan.clone() } else { recipe.clone() };
        let editor = &mut self.pipeline;
        (editor.recipe, editor.resolved_for) = (recipe, None);
        (editor.follows_recipe, editor.has_unsaved_edits) = (true, false);
        self.follow(plan);
    }

    /// The plan, unless it is still the recipe's.
    pub fn edited_plan(&self) -> Option<&Plan> {
        (!self.pipeline.follows_recipe).then_some(&self.run.route.plan)
    }

    /// Takes the steps that a new build makes of the same passes. A named pipeline may have others now.
    pub fn adopt_expansion(&mut self, recipe: Result<Plan>, edited: Option<Plan>) -> Result<()> {
        if self.pipeline.follows_recipe {
            let has_unsaved_edits = self.pipeline.has_unsaved_edits;
            self.adopt_recipe(recipe?);
            self.pipeline.has_unsaved_edits = has_unsaved_edits;
            return Ok(());
        }
        recipe.into_iter().for_each(|recipe| self.pipeline.recipe = recipe);
        if let Some(plan) = edited.filter(|plan| *plan != self.run.route.plan) {
            // Earlier versions have steps that no longer exist.
            self.pipeline.undo.clear();
            self.pipeline.redo.clear();
            self.follow(plan);
        }
        Ok(())
    }

    /// Makes an edit that can be undone, and selects `state`.
    pub fn edit(&mut self, plan: Plan, state: usize) {
        self.remember();
        (self.pipeline.follows_recipe, self.pipeline.has_unsaved_edits) = (false, true);
        (self.state, self.base, self.starting_place) = (state, None, None);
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
    pub fn follow(&mut self, mut plan: Plan) {
        // A step may have been made before the plug-ins were last built.
        for step in &mut plan.steps {
            if let Action::Pass(pass) = &mut step.action {
                pass.engine = pass.engine.with_plugins(self.project.engine.plugins);
            }
        }
        let source = self.project.source(self.case).with_build(&self.rebuilds.build);
        self.run.route = Arc::new(Route::new(source.with_work_of(&self.run.route.source), plan));
        self.live.follow(self.run.route.clone());
        self.run.progress = self.live.progress();
    }

    /// Which steps a recipe has is known only once the input is parsed.
    pub(super) fn has_plan(&self) -> bool {
        !self.lacks_plan && self.run.outcome(0).is_some_and(|loaded| loaded.succeeded())
    }

    pub fn select_case(&mut self, case: usize) {
        self.case = case.min(self.project.cases.len() - 1);
        self.code.forget_place();
        self.follow(self.run.route.plan.clone());
    }

    /// The pipeline as a recipe. Stages that this module does not need keep their places.
    pub fn as_recipe(&self) -> Recipe {
        let mut stages = self.run.route.plan.stages();
        let module = self.run.outcome(0).and_then(|loaded| loaded.report.inventory.as_deref());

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

    /// The recipe to save at a path. If it has notes, it is a tour, and also names its input and data.
    pub fn as_recipe_at(&self, path: &Path) -> Recipe {
        let recipe = Recipe { notes: self.tour.notes.clone(), ..self.as_recipe() };
        if recipe.notes.is_empty() {
            return recipe;
        }
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or(path.into());
        let relative_to_recipe = |file: &PathBuf| {
            let (file, recipe_file) = (absolute(file), absolute(path));
            recipe_file
                .parent()
                .and_then(|folder| file.strip_prefix(folder).ok())
                .unwrap_or(&file)
                .to_owned()
        };
        let input = self
            .project
            .input
            .path
            .as_ref()
            .map(|file| relative_to_recipe(file).to_string_lossy().into_owned());
        Recipe {
            input: input.or(samples::name_of(&self.project.input).map(Into::into)),
            data: self.choice.samples.paths.iter().map(relative_to_recipe).collect(),
            random: self.choice.samples.random,
            ..recipe
        }
    }

    pub(super) fn resolve_conditions(&mut self) {
        let editor = &self.pipeline;
        let input = self.run.route.source.key;
        if editor.follows_recipe
            && editor.recipe.has_conditions()
            && editor.resolved_for != Some(input)
        {
            // Until then it is not known whether the selected step exists.
            let Some(loaded) = self.run.outcome(0) else { return };
            let plan = match &loaded.report.inventory {
                Some(module) => editor.recipe.for_module(module),
                None => self.run.route.plan.clone(),
            };
            self.pipeline.resolved_for = Some(input);
            self.follow(plan);
        }
        let last = self.run.route.last_state();
        self.state = self.state.min(last);
        self.base = self.base.filter(|&base| base <= last);
    }

    fn version(&self) -> Version {
        let PipelineEditor { follows_recipe, has_unsaved_edits, .. } = self.pipeline;
        Version {
            plan: self.run.route.plan.clone(),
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
        let module = self.run.outcome(0).and_then(|loaded| loaded.report.inventory.as_deref());
        module.map_or_else(
            || self.pipeline.recipe.clone(),
            |module| self.pipeline.recipe.for_module(module),
        )
    }
}
