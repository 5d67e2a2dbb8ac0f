//! Commands that change the pipeline.

use std::sync::Arc;

use super::suggest;
use crate::debug::suggest::Wish;
use crate::engine::protocol::PassCall;
use crate::passes::{Catalog, Flags};
use crate::pipeline::{self, Plan, Recipe, Step};
use crate::tui::state::{App, Choice, Completer, Picker, Popup, Prompt, Shortcut, TaskKind};

/// Offers every pass. What is typed can also be a pipeline, or a pass with its options.
pub fn add(app: &mut App, after: usize) {
    with_catalog(app, after, move |app, catalog| {
        let choice = |pass: &crate::passes::PassInfo| Choice {
            manual: pass.manual(),
            ..Choice::new(&pass.name, &pass.description)
        };
        let choices = catalog.passes.iter().map(choice).collect();
        Picker::open_free(
            app,
            &format!("Add a pass as step {}", after + 1),
            choices,
            move |app, (choice, typed)| {
                let text = match choice.filter(|_| {
                    !typed.contains(['(', ','])
                        || typed.find('{') < typed.find(['(', ',']) && typed.contains('{')
                }) {
                    Some(choice) => format!(
                        "{}{}",
                        catalog.passes[choice].name,
                        typed.find('{').map_or("", |at| &typed[at..])
                    ),
                    None => typed,
                };
                add_text(app, after, text);
            },
        );
        if let Some(Popup::Picker(picker)) = &mut app.popup {
            let narrow = move |app: &mut App| suggest::offer(app, after, Wish::Change);
            picker.shortcut = Some(Shortcut {
                key: "ctrl-f",
                label: "only passes that change this IR",
                action: Box::new(narrow),
            });
        }
    });
}

fn add_text(app: &mut App, after: usize, text: String) {
    let (pipeline, engine) = (text.clone(), app.doc.engine_for_passes(after));
    let expand = move |engines: &_| {
        let mut flags = Flags::default();
        flags.add_pipeline(&pipeline)?;
        Plan::of_stages(engines, engine, &Recipe::of_flags(&flags).stages)
    };
    app.tasks.ask_engine(expand, move |app, added| match added {
        Ok(added) => splice(app, after..after, added.steps),
        Err(error) => {
            let prompt =
                Prompt::new("Add passes", text, move |app, text| add_text(app, after, text));
            Prompt { error: format!("{error:#}"), ..prompt }.open(app);
        }
    });
}

pub fn add_recipe(app: &mut App) {
    let mut recipes = Recipe::all();
    let choices =
        recipes.iter().map(|listing| Choice::new(&listing.name, listing.summary())).collect();
    Picker::open(app, "Add a recipe", choices, move |app, choice| {
        let (recipe, route, after) =
            (recipes.swap_remove(choice).recipe, app.doc.run.route.clone(), app.doc.state);
        if !app.doc.run.outcome(after).is_some_and(|outcome| outcome.succeeded()) {
            return app.complain("a recipe can follow only a step that succeeded");
        }
        let engine = app.doc.engine_for_passes(after);
        let expand = move |live: &crate::timeline::Live, _: &_| {
            let module = live.inspect(&route, after, |walk| walk.inventory())?;
            Plan::continuing(live.engines(), engine, &recipe?, &module)
        };
        app.tasks.start(TaskKind::Lookup, expand, move |app, added| match added.steps.is_empty() {
            true => app.say(
                "the recipe adds nothing: none of its stages is for the dialects of this step",
            ),
            false => splice(app, after..after, added.steps),
        });
    });
}

pub fn options(app: &mut App) {
    match app.doc.run.route.step(app.doc.state).and_then(Step::call) {
        Some(call) => ask_options(app, call, String::new()),
        None => app.complain("only a pass has options"),
    }
}

fn ask_options(app: &mut App, call: PassCall, error: String) {
    with_catalog(app, app.doc.state, move |app, catalog| {
        let help = catalog.find(&call.name).map(|pass| pass.manual()).unwrap_or_default();
        let completer = Completer::new(catalog, &call.name);
        let prompt = Prompt::new(
            format!("Options of {}, as name=value", call.name),
            call.options.clone(),
            move |app, typed| {
                let typed = typed.trim();
                let options = typed
                    .strip_prefix('{')
                    .and_then(|inner| inner.strip_suffix('}'))
                    .unwrap_or(typed);
                let call = PassCall { options: options.trim().into(), ..call };
                let (asked, state) = (call.clone(), app.doc.state);
                let engine = app.doc.engine_for_passes(state);
                app.tasks.ask_engine(
                    move |engines| {
                        engines.with_blank(engine, |worker| pipeline::expand(worker, &asked))
                    },
                    move |app, steps| match steps {
                        Ok(steps) => splice(app, state - 1..state, steps),
                        Err(error) => ask_options(app, call, format!("{error:#}")),
                    },
                );
            },
        );
        Prompt { help, completer, error, ..prompt }.open(app);
    });
}

pub fn toggle(app: &mut App) {
    change(app, |steps, at| {
        steps[at].is_enabled ^= true;
        Some(at)
    });
}

pub fn delete(app: &mut App) {
    change(app, |steps, at| Some(steps.remove(at)).map(|_| at));
}

pub fn shift(app: &mut App, by: isize) {
    change(app, |steps, at| {
        let to = at.checked_add_signed(by).filter(|&to| to < steps.len())?;
        (steps[at].stage, steps[at].when) = (steps[to].stage.clone(), steps[to].when.clone());
        steps.swap(at, to);
        Some(to)
    });
}

pub fn undo(app: &mut App) {
    if !app.doc.undo() {
        app.say("there is nothing to undo");
    }
}

pub fn redo(app: &mut App) {
    if !app.doc.redo() {
        app.say("there is nothing to redo");
    }
}

/// `edit` gets the index of the selected step, and returns the one to select.
fn change(app: &mut App, edit: impl FnOnce(&mut Vec<Step>, usize) -> Option<usize>) {
    let Some(at) = app.doc.state.checked_sub(1).filter(|&at| at < app.doc.run.route.last_state())
    else {
        return app.complain("the input is not a step; a adds a pass");
    };
    let mut plan = app.doc.run.route.plan.clone();
    if let Some(selected) = edit(&mut plan.steps, at) {
        let is_recorded =
            |steps: &[Step], at: usize| steps.get(at).is_some_and(|step| step.recorded().is_some());
        if is_recorded(&app.doc.run.route.plan.steps, at)
            || is_recorded(&app.doc.run.route.plan.steps, selected)
        {
            return app
                .complain("the steps of a log are what happened; a adds a pass to any of them");
        }
        app.doc.edit(plan, selected + 1);
    }
}

/// New steps join the stage that they land in.
pub fn splice(app: &mut App, old: std::ops::Range<usize>, mut steps: Vec<Step>) {
    let mut plan = app.doc.run.route.plan.clone();
    if steps.is_empty() || old.end > plan.steps.len() {
        return;
    }
    if let Some(neighbour) = plan.steps.get(old.end.saturating_sub(1)) {
        for step in steps.iter_mut().filter(|step| step.stage.is_none()) {
            (step.stage, step.when) = (neighbour.stage.clone(), neighbour.when.clone());
            step.is_enabled &= old.is_empty() || neighbour.is_enabled;
        }
    }
    let later = plan.steps[old.end..].iter().filter(|step| step.recorded().is_some()).count();
    if later > 0 {
        plan.steps.truncate(old.end);
        app.say(format!(
            "going on live from step {}; u brings back the log's later steps",
            old.start
        ));
    }
    plan.steps.splice(old.clone(), steps);
    app.doc.edit(plan, old.start + 1);
}

pub fn with_catalog(
    app: &mut App,
    state: usize,
    then: impl FnOnce(&mut App, Arc<Catalog>) + Send + 'static,
) {
    let engine = app.doc.engine_for_passes(state);
    if let Some(catalog) = app.catalogs.get(engine).cloned() {
        return then(app, catalog);
    }
    app.tasks.ask_engine(
        move |engines| engines.with_blank(engine, Catalog::read),
        move |app, catalog| match catalog {
            Ok(catalog) => {
                let catalog = app.catalogs.entry(engine).or_insert(Arc::new(catalog)).clone();
                then(app, catalog);
            }
            Err(error) => app.report(&error),
        },
    );
}
