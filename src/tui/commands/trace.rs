//! Commands that follow ops through the steps, and look inside one.

use crate::debug::op_history::OpHistory;
use crate::debug::search::{self, Pattern};
use crate::project::second_run;
use crate::tui::state::{App, Choice, Focus, Manuals, Picker, Popup, Prompt, Tally};
use crate::tui::views::{View, compare, rewrites};

pub fn why(app: &mut App) {
    if app.cursor_op().is_none() {
        return app.say(if !app.view.shows_step() {
            "Esc goes back to the steps, where ops have a history"
        } else {
            "the cursor is on no op"
        });
    }
    app.doc.lineage.want(&app.tasks);
    // Tracing gives the ops of a text their IDs, so the op is looked up only then.
    let tell = move |app: &mut App| match app
        .cursor_op()
        .and_then(|op| OpHistory::of(&app.doc.lineage.known.history, op))
    {
        Some(history) => show_history(app, history),
        None => app.complain("this op could not be traced"),
    };
    if app.doc.lineage.is_whole() {
        return tell(app);
    }
    app.say("tracing every op through the steps…");
    app.doc.lineage.when_traced = Some(Box::new(tell));
}

fn show_history(app: &mut App, history: OpHistory) {
    app.notice = None;
    let input = &app.doc.project.input;
    let choices = history.events.iter().map(|event| {
        let step = app.doc.run.route.step(event.state).map_or("input".into(), |step| step.name());
        let text = input.without_folder(&event.to_string());
        let manual = format!("{} {text}", app.doc.run.route.label(event.state));
        Choice { manual, ..Choice::new(format!("{} {step}", event.state), text) }
    });
    let origin = history.origin().map(|origin| format!(", from {origin}")).unwrap_or_default();
    let title = input.without_folder(&format!("{}{origin}", history.name));
    let birth = history.events.iter().position(|event| event.is_direct).unwrap_or(0);
    Picker::open(app, &title, choices.collect(), move |app, choice| {
        let event = &history.events[choice];
        (app.doc.state, app.doc.base, app.focus) =
            (event.state.min(app.doc.run.route.last_state()), None, Focus::Code);
        app.doc.code.seek_op(event.op);
    });
    if let Some(Popup::Picker(picker)) = &mut app.popup {
        picker.selected = birth;
        picker.manuals = Manuals::Short;
    }
}

pub fn blame(app: &mut App) {
    app.doc.code.shows_blame ^= true;
    if app.doc.run.route.has_text() {
        app.doc.lineage.want(&app.tasks);
    }
}

pub fn find(app: &mut App) {
    let name = app.doc.code.comparison.as_ref().zip(app.doc.code.cursor_item()).map(
        |(comparison, item)| {
            String::from_utf8_lossy(comparison.diff.outlines[app.doc.code.cursor.side].name(item))
                .into_owned()
        },
    );
    ask_pattern(app, String::new(), name.filter(|name| !name.is_empty()), String::new());
}

fn ask_pattern(app: &mut App, text: String, default: Option<String>, error: String) {
    let help = format!(
        "{}{}",
        search::SYNTAX,
        default
            .as_ref()
            .map(|name| format!("\n\nEnter alone looks for {name}."))
            .unwrap_or_default()
    );
    let prompt = Prompt::new("Find in every step", text, move |app, text| {
        let typed = default
            .as_ref()
            .filter(|_| text.trim().is_empty())
            .map_or(text.clone(), |name| format!("op:{name}"));
        match Pattern::parse(&typed) {
            Ok(pattern) => {
                app.doc.code.search = Some(pattern.regex.clone());
                app.doc.tally = Some(Tally::new(pattern, app.doc.style));
            }
            Err(error) => ask_pattern(app, text, default, format!("{error:#}")),
        }
    });
    Prompt { help, error, ..prompt }.open(app);
}

pub fn open_step(app: &mut App) {
    let is_pass = app
        .doc
        .run
        .route
        .step(app.doc.state)
        .is_some_and(|step| step.is_enabled && step.export().is_none());
    match app.view {
        View::Rewrites(_) => {
            app.close_view();
            app.doc.code.forget_place();
        }
        _ if !is_pass => app.complain("only a pass has rewrites"),
        _ if app.doc.run.outcome(app.doc.state).is_none() => app.complain("this step has not run"),
        _ => rewrites::open(app),
    }
}

pub fn compare_runs(app: &mut App) {
    ask_other(app, String::new(), String::new());
}

fn ask_other(app: &mut App, text: String, error: String) {
    let prompt = Prompt::new("Compare this run with", text, |app, text| {
        compare::open(app, vec![text.clone()], |app, error| {
            app.notice = None;
            ask_other(app, text, format!("{error:#}"));
        });
    });
    Prompt { help: second_run::SYNTAX.into(), error, ..prompt }.open(app);
}

pub fn attempts(app: &mut App) {
    match &mut app.view {
        View::Rewrites(view) => view.toggle_attempts(),
        _ => app.say("p opens this step; H then shows the patterns that did not match"),
    }
}
