//! Commands that say what is left to lower, and find the passes that would help.

use std::sync::{Arc, Mutex};

use super::edit;
use crate::debug::blockers::{self, TARGETS};
use crate::debug::export_trial;
use crate::debug::suggest::{self, Inquiry, News, Suggestion, Wish};
use crate::diff::Side;
use crate::engine::protocol::{Blocker, OpId};
use crate::export::Format;
use crate::pipeline::Step;
use crate::present::listing;
use crate::sync::lock;
use crate::text::plural;
use crate::timeline::Live;
use crate::tui::state::{App, Choice, Focus, Manuals, Picker, Popup, TaskContext, TaskKind};

const PREVIEW_LINES: usize = 40;

pub fn blockers(app: &mut App) {
    let (route, state, chosen) =
        (app.doc.run.route.clone(), good_state(app), app.doc.blocker_target);
    if !app.doc.run.has_module(state) {
        return app.complain("there is no IR to look at yet");
    }
    let list = move |live: &Live, task: &TaskContext| {
        let mut walk = live.reach(&route, state, &task.cancel_token)?;
        let format = chosen
            .map_or_else(|| anyhow::Ok(blockers::likely_target(&route, &walk.inventory()?)), Ok)?;
        let all = export_trial::blockers(&mut walk, &route.source, format)?;
        Ok((route.keys[state], format, all))
    };
    app.tasks.start(TaskKind::Lookup, list, move |app, (key, format, all)| {
        if app.doc.run.route.keys.get(state) == Some(&key) {
            show_blockers(app, state, format, &all);
        }
    });
}

fn show_blockers(app: &mut App, state: usize, format: Format, all: &[Blocker]) {
    let (mut choices, mut ops) = (Vec::new(), Vec::new());
    for blocker in all {
        for (index, op) in blocker.ops.iter().enumerate() {
            let place = op.frames.first().cloned().unwrap_or_default().to_string();
            let place = app.doc.project.input.without_folder(&place);
            let tie = app
                .doc
                .lineage
                .known
                .maker_of(op.id)
                .and_then(|state| blockers::cast_note(blocker, op, &app.doc.run.route, state));
            let count = if blocker.count > 1 {
                format!(" {}/{}", index + 1, blocker.count)
            } else {
                String::new()
            };
            let facts = [Some(format!("at {place}")), tie.clone(), Some(op.signature())];
            let manual = facts.into_iter().flatten().collect::<Vec<_>>().join("\n");
            choices.push(Choice {
                manual,
                ..Choice::new(format!("{}{count}", blocker.name), tie.unwrap_or(place))
            });
            ops.push((blocker.name.clone(), op.id));
        }
    }
    let taker = |format: Format| format.code().map_or("", |code| code.taker());
    let others: Vec<_> =
        TARGETS.into_iter().filter(|target| taker(target.1) != taker(format)).collect();
    choices.extend(others.iter().map(|target| {
        Choice::new(format!("{}…", target.0), format!("List what {} cannot take", taker(target.1)))
    }));
    let title = match all.iter().map(|blocker| blocker.count).sum() {
        0 => format!("{} can take every op of step {state}", taker(format)),
        count => format!(
            "{} cannot take {} of step {state}; Enter finds passes",
            taker(format),
            plural(count, "op")
        ),
    };
    Picker::open(app, &title, choices, move |app, choice| match ops.get(choice).cloned() {
        Some((name, op)) => {
            app.select_step(state);
            (app.doc.base, app.focus, app.doc.blocker_target) = (None, Focus::Code, Some(format));
            app.doc.code.seek_op(op);
            offer(app, state, Wish::Remove(vec![(name, Some(op))]));
        }
        None => {
            app.doc.blocker_target = Some(others[choice - ops.len()].1);
            blockers(app);
        }
    });
    if let Some(Popup::Picker(picker)) = &mut app.popup {
        picker.manuals = Manuals::Short;
    }
}

/// Looks for passes that let a failed pass succeed, or else for those that remove the op under the cursor.
pub fn suggest(app: &mut App) {
    let state = good_state(app);
    let failed =
        app.doc.run.route.step(app.doc.state).filter(|step| {
            app.doc.run.first_failure() == Some(app.doc.state) && step.pass().is_some()
        });
    if let Some(failed) = failed.cloned() {
        return offer(app, app.doc.state - 1, Wish::Repair(failed.into()));
    }
    let exists = |&op: &OpId| {
        app.doc
            .code
            .comparison
            .iter()
            .any(|shown| shown.snapshots[Side::After].line_of(op).is_some())
    };
    let Some(op) = app.cursor_op().filter(exists).filter(|_| app.doc.base.is_none()) else {
        return app.complain("put the cursor on an op that this step still has");
    };
    let (route, key) = (app.doc.run.route.clone(), app.doc.run.route.keys[state]);
    app.tasks.start(
        TaskKind::Lookup,
        move |live, _| live.inspect(&route, state, |walk| walk.name_of(op)),
        move |app, name| {
            if app.doc.run.route.keys.get(state) == Some(&key) {
                offer(app, state, Wish::Remove(vec![(name, Some(op))]));
            }
        },
    );
}

/// Opens a list that fills as the passes are tried on a state.
pub fn offer(app: &mut App, state: usize, wish: Wish) {
    if !app.doc.run.has_module(state) || app.doc.run.first_failure() == Some(state) {
        return app.complain("passes can be tried only after a step that succeeded");
    }
    let (title, op) = match &wish {
        Wish::Change => (format!("Passes that change the IR of step {state}"), None),
        Wish::Remove(ops) => (format!("Passes that remove {}", ops[0].0), ops[0].1),
        Wish::Repair(failed) => (format!("Ways to let {} succeed", failed.name()), None),
    };
    let found: Arc<Mutex<Vec<Suggestion>>> = Arc::default();
    let (route, chosen, style, shown) =
        (app.doc.run.route.clone(), app.doc.blocker_target, app.doc.style, found.clone());
    let engine = app.doc.project.chosen;
    let task = app.tasks.start_owned((), move |live, task| {
        let mut walk = live.reach(&route, state, &task.cancel_token)?;
        let module = walk.inventory()?;
        let target = matches!(wish, Wish::Remove(_))
            .then(|| chosen.unwrap_or_else(|| blockers::likely_target(&route, &module)));
        let tell = |news| match news {
            News::Found(mut suggestion) => {
                let manual = suggestion.comparison.take().map(|made| {
                    let line = op.and_then(|op| made.snapshots[Side::Before].line_of(op));
                    listing::preview(&made.diff, line, PREVIEW_LINES)
                });
                let choice = Choice {
                    manual: manual.unwrap_or_default(),
                    ..Choice::new(suggestion.pipeline(), suggestion.effect())
                };
                let shown = shown.clone();
                task.post(move |app| {
                    let mut shown = lock(&shown);
                    let at = shown.partition_point(|other| other.order() <= suggestion.order());
                    shown.insert(at, *suggestion);
                    with_picker(app, |picker| picker.insert(at, choice));
                });
            }
            News::Tried(tried, total) => task.post(move |app| {
                with_picker(app, |picker| {
                    picker.status = format!("tried {tried} of {total} passes")
                })
            }),
        };
        suggest::suggest(
            walk,
            &route,
            state,
            &Inquiry { wish, target, engine, preview: Some(style) },
            &tell,
        )?;
        task.post(|app| {
            with_picker(app, |picker| {
                picker.status =
                    if picker.choices.is_empty() { "no pass does" } else { "tried every pass" }
                        .into()
            })
        });
        Ok(())
    });
    let key = app.doc.run.route.keys[state];
    Picker::open(app, &title, Vec::new(), move |app, choice| {
        let suggestion = lock(&found).swap_remove(choice);
        if app.doc.run.route.keys.get(state) == Some(&key) {
            take(app, state, suggestion.steps, suggestion.replaces);
        }
    });
    with_picker(app, |picker| {
        (picker.task, picker.manuals, picker.status) =
            (Some(task), Manuals::Diffs, "starting".into())
    });
}

fn take(app: &mut App, state: usize, steps: Vec<Step>, replaces: bool) {
    let last = state + steps.len();
    edit::splice(app, state..state + usize::from(replaces), steps);
    app.doc.state = last;
}

fn with_picker(app: &mut App, change: impl FnOnce(&mut Picker)) {
    if let Some(Popup::Picker(picker)) = &mut app.popup {
        change(picker);
    }
}

/// The selected state, or the last before it that a pass reached with success.
fn good_state(app: &App) -> usize {
    let is_pass =
        |&state: &usize| app.doc.run.route.step(state).is_none_or(|step| step.export().is_none());
    (0..=app.doc.run.last_good(app.doc.state)).rev().find(is_pass).unwrap_or(0)
}
