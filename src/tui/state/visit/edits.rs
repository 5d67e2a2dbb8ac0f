//! Edits to the pipeline that were not saved: how they are kept, offered and brought back.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use similar::{Algorithm, ChangeTag};

use super::Place;
use super::store::{self, Stored};
use crate::pipeline::{Action, Plan, Recipe, Step, parse_recipe, recipe_text};
use crate::tui::state::starting_place::StartingPlace;
use crate::tui::state::{App, Choice, Document, Manuals, Picker, Popup};

/// A list of changes that is longer than this is also shown whole, under the choices.
const LONGEST_DETAIL: usize = 40;

#[derive(Serialize, Deserialize)]
pub struct Edits {
    /// The edited pipeline, as the text of a recipe.
    pub recipe: String,
    /// How many steps of a log come before it.
    pub log_steps: usize,
    /// The passes that were added and removed, for the user to know the edits by.
    changes: String,
    place: Place,
}

/// Edits that have been made into steps again, and wait for the input to load.
pub struct Restored {
    file: PathBuf,
    log_steps: usize,
    steps: Vec<Step>,
}

impl Edits {
    /// There are none if the passes are those that the input was opened with, or have been saved.
    pub fn of(app: &App) -> Option<Self> {
        let plan = app.doc.pipeline.has_unsaved_edits.then_some(&app.doc.run.route.plan)?;
        let changes =
            Some(changes(&app.doc.recipe_plan_now(), plan)).filter(|all| !all.is_empty())?;
        // A tool is named by the command line that reopens the file, and never by what is stored.
        let first_pass = plan.steps.iter().find(|step| step.call().is_some());
        let engine = first_pass.map(|step| step.action.engine()).filter(|engine| !engine.is_tool());
        let mut stages = plan.stages();
        stages.iter_mut().for_each(|stage| stage.engine = stage.engine.or(engine));
        Some(Self {
            recipe: recipe_text(&Recipe { stages, ..Recipe::default() }),
            log_steps: plan.steps.iter().filter(|step| step.recorded().is_some()).count(),
            changes,
            place: Place::of(app),
        })
    }
}

impl Restored {
    /// Makes them an edit that can be undone. From then on, their file is this workbench's to replace.
    pub fn apply(self, doc: &mut Document) -> Result<()> {
        let recorded = doc.project.recording.iter().flat_map(|recording| &recording.steps);
        let recorded = recorded.take(self.log_steps).cloned().map(Action::Recorded);
        let mut steps: Vec<Step> = recorded.map(Step::new).collect();
        ensure!(
            steps.len() == self.log_steps,
            "the edits go on from step {}, which the log no longer has",
            self.log_steps
        );
        steps.extend(self.steps);
        let state = doc.state.min(steps.len());
        doc.edit(Plan { steps }, state);
        if let Some(visit) = &mut doc.visit {
            visit.edits_file = Some(self.file);
        }
        Ok(())
    }
}

/// Closing the question keeps the edits for the next time. `asked` is where the command line wants to be.
pub fn offer(app: &mut App, mut offered: Vec<Stored<Edits>>, asked: Option<StartingPlace>) {
    let choice = |stored: &Stored<Edits>| {
        let changes = &stored.content.changes;
        Choice {
            manual: if changes.len() > LONGEST_DETAIL { changes.clone() } else { String::new() },
            ..Choice::new("restore", format!("{}: {changes}", stored.when()))
        }
    };
    let mut choices: Vec<Choice> = offered.iter().map(choice).collect();
    choices.push(Choice::new("not now", "ask again the next time"));
    choices.push(Choice::new("discard", "forget these edits"));
    let title = "You left edits to this pipeline that were not saved";
    Picker::open(app, title, choices, move |app, choice| match choice.checked_sub(offered.len()) {
        None => restore(app, offered.swap_remove(choice), asked),
        Some(0) => {}
        Some(_) => {
            if let Err(error) = offered.iter().try_for_each(|stored| store::remove(&stored.file)) {
                app.report(&error);
            }
        }
    });
    if let Some(Popup::Picker(picker)) = &mut app.popup
        && picker.manuals == Manuals::Long
    {
        picker.manuals = Manuals::Short;
    }
}

fn restore(app: &mut App, stored: Stored<Edits>, asked: Option<StartingPlace>) {
    let (Edits { recipe, log_steps, place, .. }, file) = (stored.content, stored.file);
    let engine = app.doc.project.chosen.unwrap_or(app.doc.project.engine);
    let expand =
        move |engines: &_| Plan::of_stages(engines, engine, &parse_recipe(&recipe)?.stages);
    app.tasks.ask_engine(expand, move |app, plan| match plan {
        Ok(Plan { steps }) => {
            let then = asked.unwrap_or_else(|| StartingPlace::remembered(app, place));
            let edits = Restored { file, log_steps, steps };
            app.doc.starting_place = Some(StartingPlace::Edited(edits, Box::new(then)));
        }
        Err(error) => app.report(&error.context("the edits cannot be restored")),
    });
}

fn changes(before: &Plan, after: &Plan) -> String {
    let titles = |plan: &Plan| {
        let passes = plan.steps.iter().filter(|step| step.call().is_some());
        let title = |step: &Step| step.title() + if step.is_enabled { "" } else { " (disabled)" };
        Vec::from_iter(passes.map(|step| (title(step), step.call().map(|call| call.nesting))))
    };
    let (before, after) = (titles(before), titles(after));
    let mut changes = Vec::new();
    for (tag, passes) in similar::utils::diff_slices(Algorithm::Myers, &before, &after) {
        let changed = passes.iter().filter(|_| tag != ChangeTag::Equal);
        changes.extend(changed.map(|(title, _)| format!("{tag} {title}")));
    }
    changes.join(", ")
}
