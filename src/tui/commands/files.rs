//! Commands that read and write the user's files, and leave the workbench.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::engine::protocol::Position;
use crate::files::{self, Staged, typed_path};
use crate::input::Input;
use crate::pipeline::{Plan, recipe_text};
use crate::project::{PassChoice, Project};
use crate::timeline::Live;
use crate::tui::look::Theme;
use crate::tui::state::{App, Choice, Effect, Manuals, Pager, Picker, Popup, Prompt};

/// Reads the input and the recipe again. The user's edits stay unless the passes on disk changed.
pub fn reload(app: &mut App) {
    let (input, choice) = (app.project.input.clone(), app.choice.clone());
    let piped = app
        .project
        .recording
        .clone()
        .filter(|_| input.path.as_ref().is_none_or(|path| !path.is_file() && !path.is_dir()));
    app.reloads += 1;
    let reload = app.reloads;
    let read = move |live: &Live| -> Result<(Project, Result<Plan>)> {
        let input = match &input.path {
            Some(path)
                if path.is_file() && input.log.as_ref().is_some_and(|log| log.goes_on_in(path)) =>
            {
                input
            }
            Some(path) if path.is_file() || path.is_dir() || !path.exists() => {
                Arc::new(Input::read(path)?)
            }
            _ => input,
        };
        let mut project = Project::new(input, &choice)?;
        // A pipe is still being read, and cannot be read again.
        match piped {
            Some(recording) => project.recording = Some(recording),
            None => project.read_log()?,
        }
        let plan = project.plan(live.engines());
        Ok((project, plan))
    };
    app.in_background(
        move |live| Ok(read(live)),
        move |app, read| match read {
            _ if reload != app.reloads => {}
            Ok((project, plan)) => adopt(app, project, plan),
            Err(error) => mark_stale(app, &error),
        },
    );
}

/// A tool of the user's gets the input's own passes only with their consent.
pub fn ask_for_trust(app: &mut App) {
    let Some(pipeline) = app.project.withheld.clone() else { return };
    let question = format!("The input names passes. Give them to {}?", app.project.engine.name);
    Picker::confirm(app, &question, &pipeline, |app| {
        (app.choice.trusts_input, app.lacks_plan) = (true, true);
        reload(app);
    });
    if let Some(Popup::Picker(picker)) = &mut app.popup {
        picker.choices.iter_mut().for_each(|choice| choice.manual = pipeline.clone());
        picker.manuals = Manuals::Long;
    }
}

pub fn open_reproducer(app: &mut App) {
    if app.project.input.log.is_none() || app.is_reading_log() {
        return app.say("only a log that has been read to its end can hold a reproducer");
    }
    let (input, choice) = (
        app.project.input.clone(),
        PassChoice { takes_reproducer: true, from: None, ..app.choice.clone() },
    );
    let open = move |live: &Live| {
        let project = Project::new(input, &choice)?;
        Ok((project.plan(live.engines()), project, choice))
    };
    app.in_background(open, |app, (plan, project, choice)| {
        (app.choice, app.state) = (choice, 1);
        adopt(app, project, plan);
        ask_for_trust(app);
    });
}

fn adopt(app: &mut App, project: Project, plan: Result<Plan>) {
    if let Some(recording) = project
        .recording
        .clone()
        .filter(|_| app.project.recording.is_some() && !project.goes_on_from_log())
    {
        (app.stale, app.project.input) = (None, project.input);
        return app.adopt_recording(recording);
    }
    let is_other_kind = project.recording.is_some() != app.project.recording.is_some();
    if is_other_kind || project.recording.is_some() {
        app.project = project.clone();
        app.follow(Plan::default());
        app.lacks_plan = true;
    }
    let is_new_input =
        project.input.bytes != app.project.input.bytes || project.settings != app.project.settings;
    let is_new_recipe = std::mem::replace(&mut app.lacks_plan, plan.is_err())
        && app.route.plan.steps.is_empty()
        || project.recipe.stages != app.project.recipe.stages;
    let is_what_was_saved = project.recipe.stages == app.as_recipe().stages;
    // A case is known by its title, since others may have been added above it.
    let title = app.project.cases[app.case].title(&app.project.input.bytes);
    let namesakes = (0..project.cases.len())
        .filter(|&case| project.cases[case].title(&project.input.bytes) == title);
    app.case = namesakes
        .min_by_key(|case| case.abs_diff(app.case))
        .unwrap_or(app.case.min(project.cases.len() - 1));
    app.project = project;
    if app.stale.take().is_some() || is_new_input {
        app.say(format!("reloaded {}", app.project.input.short_name()));
    }
    app.follow(app.route.plan.clone());
    match plan {
        Ok(plan) if is_new_recipe && !is_what_was_saved => {
            let had_edits = app.pipeline.has_unsaved_edits;
            app.remember();
            app.state = app.state.max(app.route.plan.steps.is_empty().into());
            app.adopt_recipe(plan);
            app.say(if had_edits {
                "reloaded the passes; u brings back your edits"
            } else {
                "reloaded the passes"
            });
        }
        Err(error) if is_new_recipe || app.project.origin.is_none() => mark_stale(app, &error),
        _ => {}
    }
}

fn mark_stale(app: &mut App, error: &anyhow::Error) {
    app.stale = Some(format!("{error:#}"));
    app.report(error);
}

pub fn pick_case(app: &mut App) {
    if app.project.cases.len() == 1 {
        return app.say("this file has one case");
    }
    let bytes = &app.project.input.bytes;
    let cases = app.project.cases.iter().zip(1..);
    let choices = cases.map(|(case, number)| {
        Choice::new(
            format!("{number} {}", case.title(bytes)),
            format!("line {}", case.first_line + 1),
        )
    });
    Picker::open(app, "Cases", choices.collect(), |app, case| {
        app.case = case.min(app.project.cases.len() - 1);
        app.code.start_afresh();
        app.follow(app.route.plan.clone());
    });
    if let Some(Popup::Picker(picker)) = &mut app.popup {
        picker.selected = app.case;
    }
}

pub fn pick_theme(app: &mut App) {
    let names = Theme::names();
    let choices = names.iter().map(|name| Choice::new(name, "")).collect();
    Picker::open(app, "Themes", choices, move |app, choice| {
        match Theme::load(&names[choice], app.theme.colours) {
            Ok(theme) => {
                app.theme = theme;
                app.highlighter.forget();
            }
            Err(error) => app.complain(format!("{error:#}")),
        }
    });
}

pub fn save_recipe(app: &mut App) {
    let name = app
        .recipe_path
        .as_ref()
        .map_or("recipe.toml".into(), |path| path.to_string_lossy().into_owned());
    let prompt = Prompt::new("Save the recipe as", name, |app, name| {
        let path = typed_path(&name);
        if let Err(error) = files::ensure_distinct(&path, &app.project.input.files()) {
            return app.complain(format!("{error:#}"));
        }
        confirm_replacing(app, &path.clone(), move |app| {
            match Staged::new(&path, recipe_text(&app.as_recipe_at(&path)).as_bytes())
                .and_then(Staged::commit)
            {
                Ok(()) => {
                    let how = if app.tour.notes.is_empty() { "--recipe" } else { "passwalk learn" };
                    app.say(format!("wrote {0}; open it with {how} {0}", path.display()));
                    app.tour.mark_saved();
                    app.recipe_path = Some(path);
                    app.mark_saved();
                }
                Err(error) => app.complain(format!("{error:#}")),
            }
        });
    });
    Prompt {
        help: "A recipe in ~/.config/passwalk/recipes can be used by its name.".into(),
        ..prompt
    }
    .open(app);
}

pub fn copy_command(app: &mut App) {
    match app.project.command(&app.route) {
        Ok(command) => {
            app.effects.push(Effect::Copy(command.clone()));
            Pager::open(app, "Sent to the terminal's clipboard", command);
        }
        Err(error) => app.complain(format!("{error:#}")),
    }
}

/// At the op's own source if that file is here, or else at the nearest op around it whose is.
pub fn edit_source(app: &mut App) {
    let input = &app.project.input;
    let at_line = |line| Position { file: input.name.as_str().into(), line, column: 1 };
    let is_editable = |position: &Position| {
        Path::new(&*position.file).is_file() && (input.is_ir_text() || *position.file != input.name)
    };
    let of_cursor =
        app.code.comparison.as_ref().zip(app.code.cursor_line()).and_then(|(comparison, line)| {
            let snapshot = &comparison.snapshots[app.code.cursor.side];
            if snapshot.printed_ops().is_empty() {
                return Some(at_line(line + 1));
            }
            let lines = snapshot
                .outline
                .ancestry(snapshot.outline.owner(line)?)
                .map(|id| snapshot.outline.item(id).line);
            lines.filter_map(|line| snapshot.source_of(snapshot.op_at(line)?)).find(is_editable)
        });
    let position =
        of_cursor.unwrap_or_else(|| at_line(app.route.source.case.first_line as u32 + 1));
    match is_editable(&position) {
        true => app.effects.push(Effect::Edit(position)),
        false => app.complain("this op has no source file to edit"),
    }
}

pub fn interrupt(app: &mut App) {
    match &app.reducing {
        Some((cancel_token, _)) => cancel_token.cancel(),
        None if app.progress.running.is_some() => app.live.cancel(),
        None => quit(app),
    }
}

pub fn quit(app: &mut App) {
    let leave = |app: &mut App| app.effects.push(Effect::Quit);
    if app.tour.has_unsaved_notes() {
        Picker::confirm(
            app,
            "The notes are not saved. Quit?",
            "lose them (s would save them)",
            leave,
        );
    } else if app.pipeline.has_unsaved_edits {
        Picker::confirm(
            app,
            "The pipeline has edits that are not saved. Quit?",
            "lose them (s would save a recipe)",
            leave,
        );
    } else if app.pending_export.is_some() && app.first_failure().is_none() {
        Picker::confirm(app, "The export is not written yet. Quit?", "give it up", leave);
    } else {
        leave(app);
    }
}

pub fn confirm_replacing(app: &mut App, path: &Path, then: impl FnOnce(&mut App) + 'static) {
    match path.exists() {
        true => Picker::confirm(
            app,
            &format!("{} exists. Replace it?", path.display()),
            "replace all of it",
            then,
        ),
        false => then(app),
    }
}
