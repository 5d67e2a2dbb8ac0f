//! Commands for a module's numbers: the quantization view, its data, and the first divergence.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::debug::diverge::{Search, Tolerance};
use crate::eval::{SampleChoice, Samples};
use crate::files::typed_path;
use crate::present::divergence;
use crate::present::quant::Page;
use crate::quant::edits::{self, Edit};
use crate::timeline::Live;
use crate::tui::state::{App, Callback, Focus, Pager, Prompt, TaskContext, TaskKind};
use crate::tui::views::View;
use crate::tui::views::quant::{BeforeEdit, QuantAreas, QuantView, sheet, surveyed_state};

const DATA_HELP: &str = "Give .npy or .npz files, or folders of them, with spaces between. \
    An array may hold many samples along its first axis.\n\
    Or type `random 100` for that many random samples. Leave it empty for no data.";

pub fn toggle(app: &mut App) {
    let is_open = matches!(app.view, View::Quant(_));
    app.open_view(if is_open { View::default() } else { View::Quant(QuantView::default()) });
    app.focus = Focus::Code;
}

pub fn turn_page(app: &mut App, by: usize) {
    app.doc.quant.show(Page::ALL[(app.doc.quant.page as usize + by) % Page::ALL.len()]);
}

pub fn move_by(app: &mut App, rows: isize) {
    app.doc.quant.select(app.doc.quant.selected.saturating_add_signed(rows));
}

pub fn page(app: &mut App, direction: isize) {
    let table = QuantAreas::new(&app.doc.quant, &app.layout).table;
    move_by(app, direction * (table.height.max(3) - 2) as isize);
}

pub fn go_to_op(app: &mut App) {
    let Some(op) =
        sheet(&app.doc).zip(app.doc.quant.item()).map(|(sheet, item)| sheet.subject(item).1)
    else {
        return;
    };
    toggle(app);
    app.doc.code.seek_op(op);
}

pub fn keep_in_float(app: &mut App) {
    // From here on the selection follows this layer, wherever the edit ranks it.
    move_by(app, 0);
    let Some((sheet, item)) = sheet(&app.doc).zip(app.doc.quant.item()) else {
        return app.complain("select a row first");
    };
    let layer = sheet.subject(item).0;
    let names = sheet.survey.layer_names(layer).with_context(|| {
        format!("only a layer that its location names can be kept in float, and {layer} is not one")
    });
    let edit = names.and_then(|names| edits::toggle_float(&app.doc.run.route.plan, layer, &names));
    apply(app, edit);
}

pub fn switch_per_channel(app: &mut App) {
    let last = app.doc.quant.survey(surveyed_state(&app.doc)).and_then(|shown| shown.as_ref().ok());
    let last = last
        .filter(|survey| !survey.tensors.is_empty())
        .context("go to a step with quantized weights first");
    let is_on =
        last.map(|survey| survey.tensors.iter().any(|tensor| tensor.scheme.scales.len() > 1));
    let plan = app.doc.run.route.plan.clone();
    app.tasks.ask_engine(move |engines| edits::toggle_per_channel(engines, &plan, is_on?), apply);
}

/// Goes to a step that shows the edit, and keeps the old figures on screen.
fn apply(app: &mut App, edit: Result<Edit>) {
    let Edit { plan, effect } = match edit {
        Ok(edit) => edit,
        Err(error) => return app.report(&error),
    };
    let (old, before) = (&app.doc.run.route.plan.steps, sheet(&app.doc).map(|sheet| sheet.brief()));
    let unchanged = old.iter().zip(&plan.steps).take_while(|(old, new)| old == new).count();
    let from_end = old.len() - app.doc.state;
    let state = match app.doc.state > unchanged {
        true => plan.steps.len().saturating_sub(from_end),
        false => plan.steps.len(),
    };
    app.doc.edit(plan, state);
    app.doc.quant.before_edit =
        before.map(|figures| BeforeEdit { key: app.doc.run.route.keys[app.doc.state], figures });
    app.say(format!("{effect}; u undoes that, and x exports"));
}

pub fn choose_float(app: &mut App) {
    let now = app.doc.choice.float.as_ref().map(|path| path.display().to_string());
    let choose = |app: &mut App, typed: String| {
        let path = Some(typed.trim()).filter(|typed| !typed.is_empty()).map(typed_path);
        if let Some(path) = path.as_ref().filter(|path| !path.exists()) {
            return app.complain(format!("there is no {}", path.display()));
        }
        app.doc.choice.float = path;
        app.doc.quant.forget();
        // Opening the view anew stops the work on the old float model.
        app.open_view(View::Quant(QuantView::default()));
    };
    Prompt::new(
        "The float model that the input was quantized from",
        now.unwrap_or_default(),
        choose,
    )
    .open(app);
}

pub fn choose_data(app: &mut App) {
    ask_for_data(app, None, String::new(), Box::new(|_| {}));
}

fn ask_for_data(app: &mut App, typed: Option<String>, error: String, then: Callback) {
    let SampleChoice { paths, random } = &app.doc.choice.samples;
    let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let now = random
        .map(|count| format!("random {count}"))
        .or(shlex::try_join(paths.iter().map(|path| &**path)).ok());
    let choose = |app: &mut App, typed: String| {
        let choice = sample_choice(&typed);
        let open = move |_: &_| Ok((Samples::open(&choice)?, choice));
        app.tasks.ask_engine(open, |app, opened| match opened {
            Ok((samples, choice)) => {
                (app.doc.project.samples, app.doc.choice.samples) =
                    (samples.map(Into::into), choice);
                app.doc.follow(app.doc.run.route.plan.clone());
                app.doc.project.samples.is_some().then(|| then(app));
            }
            Err(error) => ask_for_data(app, Some(typed), format!("{error:#}"), then),
        });
    };
    let prompt = Prompt::new("Data to run the model on", typed.or(now).unwrap_or_default(), choose);
    Prompt { help: DATA_HELP.into(), error, ..prompt }.open(app);
}

/// One path needs no quotes, whatever spaces it has.
fn sample_choice(typed: &str) -> SampleChoice {
    let random = typed.trim().strip_prefix("random").and_then(|count| count.trim().parse().ok());
    let words =
        shlex::split(typed).filter(|_| !typed_path(typed).exists()).unwrap_or(vec![typed.into()]);
    let paths: Vec<PathBuf> =
        words.iter().filter(|_| random.is_none()).map(|word| typed_path(word)).collect();
    SampleChoice { paths, random }
}

pub fn diverge(app: &mut App) {
    if app.doc.project.samples.is_none() {
        return ask_for_data(app, None, String::new(), Box::new(diverge));
    }
    let (route, keys) = (app.doc.run.route.clone(), app.doc.run.route.keys.clone());
    let search = move |live: &Live, task: &TaskContext| {
        let show_progress = |state: usize| {
            task.set_status(format!(
                "running the model at step {state}/{}; Esc stops",
                route.last_state()
            ))
        };
        show_progress(0);
        let mut walk = live.reach(&route, 0, &task.cancel_token)?;
        let mut search = Search::new(&mut walk, &route, Tolerance::default())?;
        search.run(&mut walk, |state, _| {
            show_progress(state);
            Ok(())
        })?;
        let (lines, conclusion) = divergence::lines(&search, &route);
        Ok((
            search.first().map(|(state, ..)| state),
            format!("{conclusion}\n\n{}", lines.join("\n")),
        ))
    };
    app.tasks.cancel(TaskKind::Diverge);
    app.tasks.start(TaskKind::Diverge, search, move |app, (first, text)| {
        if keys != app.doc.run.route.keys {
            return app.say("the pipeline changed while its steps were run; = runs them again");
        }
        if let Some(state) = first {
            app.select_step(state);
        }
        Pager::open(app, "First divergence", text);
    });
}
