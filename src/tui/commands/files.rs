//! Commands that read and write the user's files, and leave the workbench.

use std::path::Path;

use super::reload::{adopt, reload};
use crate::engine::protocol::Position;
use crate::files::{self, Staged, typed_path};
use crate::pipeline::{Recipe, recipe_text};
use crate::project::{PassChoice, Project};
use crate::timeline::Live;
use crate::tui::look::Theme;
use crate::tui::state::{
    App, Choice, Effect, Manuals, Pager, Picker, Popup, Prompt, Reload, TaskKind,
};

/// A tool of the user's gets the input's own passes only with their consent.
pub fn ask_for_trust(app: &mut App) {
    let Some(pipeline) = app.doc.project.withheld.clone() else { return };
    let question = format!("The input names passes. Give them to {}?", app.doc.project.engine.name);
    Picker::confirm(app, &question, &pipeline, |app| {
        (app.doc.choice.trusts_input, app.doc.lacks_plan) = (true, true);
        reload(app, Reload::Input);
    });
    if let Some(Popup::Picker(picker)) = &mut app.popup {
        picker.choices.iter_mut().for_each(|choice| choice.manual = pipeline.clone());
        picker.manuals = Manuals::Long;
    }
}

pub fn open_reproducer(app: &mut App) {
    if app.doc.project.input.log.is_none() || app.doc.is_reading_log() {
        return app.say("only a log that has been read to its end can hold a reproducer");
    }
    let (input, choice) = (
        app.doc.project.input.clone(),
        PassChoice { takes_reproducer: true, from: None, ..app.doc.choice.clone() },
    );
    let open = move |live: &Live, _: &_| {
        let project = Project::new(input, &choice)?;
        Ok((project.plan(live.engines()), project, choice))
    };
    app.tasks.start(TaskKind::Lookup, open, |app, (plan, project, choice)| {
        (app.doc.choice, app.doc.state) = (choice, 1);
        adopt(app, project, plan);
        ask_for_trust(app);
    });
}

pub fn pick_case(app: &mut App) {
    if app.doc.project.cases.len() == 1 {
        return app.say("this file has one case");
    }
    let bytes = &app.doc.project.input.bytes;
    let cases = app.doc.project.cases.iter().zip(1_usize..);
    let choices = cases.map(|(case, number)| {
        let verdict =
            app.doc.verdicts().get(number - 1).map(|result| format!("{}, ", result.status));
        Choice::new(
            format!("{number} {}", case.title(bytes)),
            format!("{}line {}", verdict.unwrap_or_default(), case.first_line + 1),
        )
    });
    Picker::open(app, "Cases", choices.collect(), |app, case| {
        app.doc.starting_place = None;
        app.doc.select_case(case);
    });
    if let Some(Popup::Picker(picker)) = &mut app.popup {
        picker.selected = app.doc.case;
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
        .doc
        .recipe_path
        .as_ref()
        .map_or("recipe.toml".into(), |path| path.to_string_lossy().into_owned());
    let prompt = Prompt::new("Save the recipe as", name, |app, name| {
        let path = typed_path(&name);
        if let Err(error) = files::ensure_distinct(&path, &app.doc.project.input.files()) {
            return app.complain(format!("{error:#}"));
        }
        confirm_replacing(app, &path.clone(), move |app| {
            let tool = app.doc.project.chosen.filter(|engine| engine.is_tool());
            let tool = tool.map(|tool| tool.name.to_owned());
            let flag = tool.iter().flat_map(|name| shlex::try_quote(name));
            let flag = String::from_iter(flag.map(|name| format!(" --engine {name}")));
            let recipe = Recipe { tool, ..app.doc.as_recipe_at(&path) };
            match Staged::new(&path, recipe_text(&recipe).as_bytes()).and_then(Staged::commit) {
                Ok(()) => {
                    let how =
                        if app.doc.tour.notes.is_empty() { "--recipe" } else { "passwalk learn" };
                    app.say(format!("wrote {0}; open it with {how} {0}{flag}", path.display()));
                    app.doc.tour.mark_saved();
                    app.doc.recipe_path = Some(path);
                    app.doc.mark_saved();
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
    match app.doc.project.command(&app.doc.run.route) {
        Ok(command) => {
            app.effects.push(Effect::Copy(command.clone()));
            Pager::open(app, "Sent to the terminal's clipboard", command);
        }
        Err(error) => app.complain(format!("{error:#}")),
    }
}

/// Opens the editor at the op's source. If that file is not here, the nearest op around it serves.
pub fn edit_source(app: &mut App) {
    let input = &app.doc.project.input;
    let at_line = |line| Position { file: input.name.as_str().into(), line, column: 1 };
    let is_editable = |position: &Position| {
        Path::new(&*position.file).is_file() && (input.is_ir_text() || *position.file != input.name)
    };
    let of_cursor = app.doc.code.comparison.as_ref().zip(app.doc.code.cursor_line()).and_then(
        |(comparison, line)| {
            let snapshot = &comparison.snapshots[app.doc.code.cursor.side];
            if snapshot.is_as_written() {
                return Some(at_line(line + 1));
            }
            let lines = snapshot
                .outline
                .ancestry(snapshot.outline.owner(line)?)
                .map(|id| snapshot.outline.item(id).line);
            lines.filter_map(|line| snapshot.source_of(snapshot.op_at(line)?)).find(is_editable)
        },
    );
    let position =
        of_cursor.unwrap_or_else(|| at_line(app.doc.run.route.source.case.first_line as u32 + 1));
    match is_editable(&position) {
        true => app.effects.push(Effect::Edit(position)),
        false => app.complain("this op has no source file to edit"),
    }
}

pub fn interrupt(app: &mut App) {
    if app.tasks.cancel(TaskKind::Reduce) {
        return;
    }
    if app.doc.run.progress.running.is_some() { app.doc.live.cancel() } else { quit(app) }
}

pub fn quit(app: &mut App) {
    let leave = |app: &mut App| app.effects.push(Effect::Quit);
    if app.doc.tour.has_unsaved_notes() {
        Picker::confirm(
            app,
            "The notes are not saved. Quit?",
            "lose them (s would save them)",
            leave,
        );
    } else if app.doc.pipeline.has_unsaved_edits {
        Picker::confirm(
            app,
            "The pipeline has edits that are not saved. Quit?",
            &format!("{} (s would save a recipe)", fate_of_edits(app)),
            leave,
        );
    } else if app.doc.pending_export.is_some() && app.doc.run.first_failure().is_none() {
        Picker::confirm(app, "The export is not written yet. Quit?", "give it up", leave);
    } else {
        leave(app);
    }
}

/// What leaving does with edits to the pipeline that are not saved.
pub fn fate_of_edits(app: &App) -> &'static str {
    match app.doc.visit.as_ref().is_some_and(|visit| visit.keeps_edits()) {
        true => "they are offered next time",
        false => "lose them",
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
