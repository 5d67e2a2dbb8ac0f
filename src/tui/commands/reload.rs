//! Takes in changed files: the input, the recipe, or a new build of what the steps run with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::trace;
use crate::debug::compare;
use crate::diff::{Side, Sides};
use crate::engine::{Death, Engines, Plugin};
use crate::input::Input;
use crate::pipeline::Plan;
use crate::project::{PassChoice, Project};
use crate::timeline::{Dependency, Renewal, Route};
use crate::tui::state::{App, Callback, Reload, Reloading, log};
use crate::tui::views::{View, ViewBehaviour, rules};

/// What a reload starts from.
struct Reader {
    reload: Reload,
    project: Project,
    choice: PassChoice,
    /// The plan, if it is no longer the recipe's.
    edited: Option<Plan>,
}

struct Reread {
    project: Project,
    plan: Result<Plan>,
    /// The edited plan, as it was and as the new build expands it.
    edited: Option<(Plan, Result<Plan>)>,
}

/// A step that was stopped only goes on from where it was, since the steps before it may be slow too.
pub fn run_again(app: &mut App) {
    let run = &app.doc.run;
    let death = run.first_failure().and_then(|state| run.outcome(state)?.death);
    if matches!(death, Some(Death::Interrupted | Death::TimedOut(_))) && !app.doc.is_stale() {
        app.doc.live.retry();
        return reload(app, Reload::Build);
    }
    reload(app, Reload::Everything);
}

/// The user's edits stay unless the passes on disk changed.
pub fn reload(app: &mut App, reload: Reload) {
    let doc = &mut app.doc;
    // This takes the place of a reload that is under way or has failed, and so must do its work too.
    let earlier = doc.reloading.take().map(|task| task.subject).unwrap_or_default();
    let reload = reload.max(earlier.reload).max(std::mem::take(&mut doc.rebuilds.failed_reload));
    let edited = doc.edited_plan().cloned();
    let reader =
        Reader { reload, project: doc.project.clone(), choice: doc.choice.clone(), edited };
    let (build, being_written) = (doc.rebuilds.build.clone(), doc.rebuilds.being_written.clone());
    doc.reloading =
        Some(app.tasks.start_owned(Reloading { reload, ..earlier }, move |live, task| {
            let mut renewal = build.renewed(&being_written);
            if reload == Reload::Everything {
                renewal.build = renewal.build.repeated();
            }
            let is_new = !renewal.changes.is_empty() || reload == Reload::Everything;
            if is_new {
                task.post(|app| {
                    app.doc.reloading.iter_mut().for_each(|task| task.subject.has_new_build = true)
                });
            }
            let is_due = is_new || reload > Reload::Build || reader.has_older_plugins(&renewal);
            let reread = is_due.then(|| reader.read(live.engines(), &renewal));
            task.post(move |app| {
                app.doc.reloading = None;
                finish(app, reload, renewal, reread);
            });
            Ok(())
        }));
}

impl Reader {
    /// The project reads its plug-ins before the workbench first looks at their files.
    fn has_older_plugins(&self, renewal: &Renewal) -> bool {
        let engine = self.project.engine;
        let is_older =
            |old: &Plugin| Plugin::read(&old.path, old.engine).is_ok_and(|new| new != *old);
        Dependency::of_engine(engine).all(|files| renewal.build.version(files).awaited.is_none())
            && engine.plugins.all().iter().any(is_older)
    }

    fn read(self, engines: &Engines, renewal: &Renewal) -> Result<Reread> {
        let Self { reload, project: old, choice, edited } = self;
        let is_pipe = |path: &Path| path.exists() && !path.is_file() && !path.is_dir();
        let goes_on = |path: &Path| {
            path.is_file() && old.input.log.as_ref().is_some_and(|log| log.goes_on_in(path))
        };
        let path = old.input.path.as_deref().filter(|path| !is_pipe(path));
        let input = match path.filter(|path| reload > Reload::Build && !goes_on(path)) {
            Some(path) => Arc::new(Input::read(path)?),
            None => old.input.clone(),
        };
        let mut project = Project::new(input, &choice)?;
        // A pipe is still being read, and cannot be read again.
        match old.recording.filter(|_| path.is_none()) {
            Some(recording) => project.recording = Some(recording),
            None => project.read_log()?,
        }

        let is_repeat = reload == Reload::Everything;
        let changed = renewal.changes.iter().map(|(dependency, _)| dependency.clone());
        let rebuilt = if is_repeat { renewal.build.dependencies() } else { changed.collect() };
        for dependency in &rebuilt {
            if let Dependency::Tool(tool) = dependency {
                engines.forget_passes(tool);
            }
        }
        if is_repeat {
            engines.drop_blanks();
        }
        let has_new_passes = rebuilt.iter().any(Dependency::has_passes);
        let expanded =
            |plan: Plan| (plan.clone(), plan.expanded_again(engines, project.engine.plugins));
        let edited = edited.filter(|_| has_new_passes).map(expanded);
        Ok(Reread { plan: project.plan(engines), edited, project })
    }
}

fn finish(app: &mut App, reload: Reload, renewal: Renewal, reread: Option<Result<Reread>>) {
    let was_awaited = app.doc.run.route.awaited().cloned();
    match reread {
        Some(Err(error)) => {
            app.doc.rebuilds.failed_reload = reload.min(Reload::Input);
            return mark_stale(app, &error);
        }
        // The user has edited the pipeline meanwhile.
        Some(Ok(Reread { edited: Some((old, _)), .. })) if old != app.doc.run.route.plan => {
            return self::reload(app, reload);
        }
        Some(Ok(reread)) => adopt_all(app, reload, renewal, reread),
        None => {
            app.doc.rebuilds.build = renewal.build;
            app.doc.depend_on_engines();
            app.doc.refresh_awaited();
        }
    }
    if app.view.is_stale(&app.doc) {
        app.doc.rebuilds.reopening = reopening(&app.view, app.doc.state);
        app.close_view();
    }
    let awaited = app.doc.run.route.awaited();
    if let Some(path) = awaited.filter(|&path| was_awaited.as_ref() != Some(path)) {
        let state = if path.exists() { "is still being written" } else { "is missing" };
        app.say(format!("{} {state}, so these are the last build's results", path.display()));
    }
}

fn adopt_all(app: &mut App, reload: Reload, renewal: Renewal, reread: Reread) {
    let (Renewal { build, changes }, Reread { project, plan, edited }) = (renewal, reread);
    let old = app.doc.run.route.clone();
    let changed = changes.iter().find(|(dependency, _)| old.depends_on(dependency));
    let is_repeat = reload == Reload::Everything;
    if changed.is_some() || is_repeat {
        app.doc.leave_build(changed.is_some());
    }
    let has_new_passes = is_repeat || changes.iter().any(|change| change.0.has_passes());
    if has_new_passes {
        app.catalogs.clear();
    }
    let (selected, base) = (app.doc.state, app.doc.base);
    let is_same_recipe = project.recipe.stages == app.doc.project.recipe.stages;
    let recipe = plan.as_ref().map(Plan::clone).map_err(|error| anyhow::anyhow!("{error:#}"));
    let is_only_log = project.recording.is_some() && !project.goes_on_from_log();

    app.doc.rebuilds.build = build;
    adopt(app, project, plan);
    app.doc.depend_on_engines();
    if let Some((_, path)) = changed.filter(|_| app.doc.stale.is_none()) {
        app.say(news(path, app.doc.rebuilds.last_run.is_some()));
    }
    if has_new_passes && is_same_recipe && !is_only_log && !old.plan.steps.is_empty() {
        let edited = edited.map(|(_, expanded)| expanded).transpose();
        match edited.and_then(|edited| app.doc.adopt_expansion(recipe, edited)) {
            Ok(()) => {
                let moved = |state| state_after_expanding(&old, &app.doc.run.route, state);
                (app.doc.state, app.doc.base) = (moved(selected), base.map(moved));
            }
            // The old steps still run, and the one that the new build lacks fails.
            Err(error) => app.report(&error),
        }
    }
    app.doc.keep_place_from(&old, selected);
    if let View::Compare(view) = &mut app.view {
        view.is_outdated |= !changes.is_empty();
    }
}

/// The state of the same step, now that there may be more or fewer before it.
fn state_after_expanding(old: &Route, new: &Route, state: usize) -> usize {
    if old.plan == new.plan || state > old.last_state() {
        return state;
    }
    let pairings = compare::align(Sides([old, new]));
    let own =
        pairings.iter().find(|pair| pair.states[Side::Before] == state && pair.moves[Side::Before]);
    // A step that is disabled, or an export, is not aligned.
    let by_name = || new.plan.state_named(&old.plan.anchor_of(state));
    own.map(|pair| pair.states[Side::After]).or_else(by_name).unwrap_or(state)
}

fn news(path: &Path, has_last_run: bool) -> String {
    let name = PathBuf::from_iter(path.file_name());
    let hint = if has_last_run { "; & compares with the last build" } else { "" };
    format!("{} has changed, so the steps run again{hint}", name.display())
}

/// Opens a view again, on the new run of the step that it was about.
fn reopening(view: &View, state: usize) -> Option<Callback> {
    match view {
        View::Rewrites(rewrites) => {
            let row = rewrites.list().map_or(0, |list| list.selected);
            Some(once_run(state, move |app| {
                trace::open_step(app);
                select_rewrite(app, row);
            }))
        }
        View::Rules(_) => Some(once_run(state, rules::toggle)),
        View::Compare(view) => Some(view.reopening()),
        _ => None,
    }
}

/// It waits through a build that does not reach the step, for as long as the user stays there.
fn once_run(state: usize, open: impl FnOnce(&mut App) + Send + 'static) -> Callback {
    Box::new(move |app| match app.doc.run.outcome(state) {
        _ if app.doc.state != state || !matches!(app.view, View::Steps(_)) => {}
        Some(outcome) if outcome.death.is_none() => open(app),
        _ => app.doc.rebuilds.reopening = Some(once_run(state, open)),
    })
}

/// The list is empty until the pass has been traced.
fn select_rewrite(app: &mut App, row: usize) {
    let View::Rewrites(view) = &mut app.view else { return };
    match view.list_mut().filter(|list| list.length > 0) {
        Some(list) if list.selected == 0 => list.select(row),
        Some(_) => {}
        None => app.doc.rebuilds.reopening = Some(Box::new(move |app| select_rewrite(app, row))),
    }
}

pub(super) fn adopt(app: &mut App, project: Project, plan: Result<Plan>) {
    if let Some(recording) = project
        .recording
        .clone()
        .filter(|_| app.doc.project.recording.is_some() && !project.goes_on_from_log())
    {
        (app.doc.stale, app.doc.project.input) = (None, project.input);
        return log::adopt_recording(&mut app.doc, recording);
    }
    let is_other_kind = project.recording.is_some() != app.doc.project.recording.is_some();
    if is_other_kind || project.recording.is_some() {
        app.doc.project = project.clone();
        app.doc.follow(Plan::default());
        app.doc.lacks_plan = true;
    }
    let is_new_input = project.input.bytes != app.doc.project.input.bytes
        || project.settings != app.doc.project.settings;
    let is_new_recipe = std::mem::replace(&mut app.doc.lacks_plan, plan.is_err())
        && app.doc.run.route.plan.steps.is_empty()
        || project.recipe.stages != app.doc.project.recipe.stages;
    let is_what_was_saved = project.recipe.stages == app.doc.as_recipe().stages;
    let title = app.doc.project.cases[app.doc.case].title(&app.doc.project.input.bytes);
    app.doc.case = project.case_titled(&title, app.doc.case);
    app.doc.project = project;
    if app.doc.stale.take().is_some() || is_new_input {
        app.say(format!("reloaded {}", app.doc.project.input.short_name()));
    }
    app.doc.follow(app.doc.run.route.plan.clone());
    match plan {
        Ok(plan) if is_new_recipe && !is_what_was_saved => {
            let had_edits = app.doc.pipeline.has_unsaved_edits;
            app.doc.remember();
            app.doc.state = app.doc.state.max(app.doc.run.route.plan.steps.is_empty().into());
            app.doc.adopt_recipe(plan);
            app.say(if had_edits {
                "reloaded the passes; u brings back your edits"
            } else {
                "reloaded the passes"
            });
        }
        Err(error) if is_new_recipe || app.doc.project.origin.is_none() => mark_stale(app, &error),
        _ => {}
    }
}

fn mark_stale(app: &mut App, error: &anyhow::Error) {
    app.doc.stale = Some(format!("{error:#}"));
    app.report(error);
}
