//! Commands for a module's numbers: the quantization view, its data, and the first divergence.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::debug::diverge::{Search, Tolerance};
use crate::eval::{SampleChoice, Samples};
use crate::files::typed_path;
use crate::present::divergence;
use crate::present::quant::Page;
use crate::quant::edits::{self, Edit};
use crate::tui::state::{App, Callback, Focus, Pager, Prompt};

const DATA_HELP: &str = "Give .npy or .npz files, or folders of them, with spaces between. \
    An array may hold many samples along its first axis.\n\
    Or type `random 100` for that many random samples. Leave it empty for no data.";

pub fn toggle(app: &mut App) {
    app.quant.is_open ^= true;
    (app.inside, app.versus, app.base, app.focus) = (None, None, None, Focus::Code);
}

pub fn turn(app: &mut App, by: usize) {
    app.quant.show(Page::ALL[(app.quant.page as usize + by) % Page::ALL.len()]);
}

pub fn move_by(app: &mut App, rows: isize) {
    app.quant.select(app.quant.selected.saturating_add_signed(rows));
}

pub fn page(app: &mut App, direction: isize) {
    move_by(app, direction * (app.quant_areas()[1].height.max(3) - 2) as isize);
}

pub fn go_to_op(app: &mut App) {
    let Some(op) = app.sheet().zip(app.quant.item()).map(|(sheet, item)| sheet.subject(item).1)
    else {
        return;
    };
    toggle(app);
    match app.route.has_text_at(app.state) {
        true => {
            app.say("this step is only text, so its ops cannot be found from here; / searches it")
        }
        false => app.code.aim_at(op),
    }
}

pub fn keep_in_float(app: &mut App) {
    // From here on the selection follows this layer, wherever the edit ranks it.
    move_by(app, 0);
    let Some((sheet, item)) = app.sheet().zip(app.quant.item()) else {
        return app.complain("select a row first");
    };
    let layer = sheet.subject(item).0;
    let named = sheet.survey.names_layer(layer).then_some(layer);
    let named = named.with_context(|| {
        format!("only a layer that its location names can be kept in float, and {layer} is not one")
    });
    let edit = named.and_then(|layer| edits::toggle_float(&app.route.plan, layer));
    apply(app, edit);
}

pub fn switch_per_channel(app: &mut App) {
    let last = app.quant.survey(app.quant_state()).and_then(|made| made.as_ref().ok());
    let last = last
        .filter(|survey| !survey.tensors.is_empty())
        .context("go to a step with quantized weights first");
    let is_on =
        last.map(|survey| survey.tensors.iter().any(|tensor| tensor.scheme.scales.len() > 1));
    let plan = app.route.plan.clone();
    app.ask_engine(move |engines| edits::toggle_per_channel(engines, &plan, is_on?), apply);
}

/// Goes to a step that shows the edit, and keeps the old figures on screen.
fn apply(app: &mut App, edit: Result<Edit>) {
    let Edit { plan, effect } = match edit {
        Ok(edit) => edit,
        Err(error) => return app.report(&error),
    };
    let (old, before) = (&app.route.plan.steps, app.sheet().map(|sheet| sheet.brief()));
    let unchanged = old.iter().zip(&plan.steps).take_while(|(old, new)| old == new).count();
    let from_end = old.len() - app.state;
    let state = match app.state > unchanged {
        true => plan.steps.len().saturating_sub(from_end),
        false => plan.steps.len(),
    };
    app.edit(plan, state);
    app.quant.before = before.map(|before| (app.route.keys[app.state], before));
    app.say(format!("{effect}; u undoes that, and x exports"));
}

pub fn choose_float(app: &mut App) {
    let now = app.choice.float.as_ref().map(|path| path.display().to_string());
    let choose = |app: &mut App, typed: String| {
        let path = Some(typed.trim()).filter(|typed| !typed.is_empty()).map(typed_path);
        if let Some(path) = path.as_ref().filter(|path| !path.exists()) {
            return app.complain(format!("there is no {}", path.display()));
        }
        app.choice.float = path;
        app.quant.forget();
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
    let SampleChoice { paths, random } = &app.choice.samples;
    let paths: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    let now = random
        .map(|count| format!("random {count}"))
        .or(shlex::try_join(paths.iter().map(|path| &**path)).ok());
    let choose = |app: &mut App, typed: String| {
        let choice = sample_choice(&typed);
        let open = move |_: &_| Ok((Samples::open(&choice)?, choice));
        app.ask_engine(open, |app, opened| match opened {
            Ok((samples, choice)) => {
                (app.project.samples, app.choice.samples) = (samples.map(Into::into), choice);
                app.follow(app.route.plan.clone());
                app.project.samples.is_some().then(|| then(app));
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
    if app.project.samples.is_none() {
        return ask_for_data(app, None, String::new(), Box::new(diverge));
    }
    let route = app.route.clone();
    let job = app.start_job(move |live, line| {
        let search = || {
            let mut walk = live.reach(&route, 0, &line.cancel_token)?;
            let mut search = Search::new(&mut walk, &route, Tolerance::default())?;
            search.run(&mut walk, |state, _| {
                line.post(move |app| app.diverging.iter_mut().for_each(|own| own.1 = state));
                Ok(())
            })?;
            anyhow::Ok((search.first().map(|first| first.0), divergence::lines(&search, &route)))
        };
        let (found, keys) = (search(), route.keys.clone());
        line.post(move |app| {
            app.diverging = None;
            match found {
                Ok(_) if keys != app.route.keys => {
                    app.say("the pipeline changed while its steps were run; = runs them again")
                }
                Ok((first, (lines, conclusion))) => {
                    first.into_iter().for_each(|state| super::select(app, state));
                    Pager::open(
                        app,
                        "First divergence",
                        format!("{conclusion}\n\n{}", lines.join("\n")),
                    );
                }
                Err(error) => app.report(&error),
            }
        });
        Ok(())
    });
    app.diverging = Some((job, 0));
}
