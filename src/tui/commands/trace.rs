//! Commands that follow ops through the steps, and look inside one.

use crate::debug::op_history::OpHistory;
use crate::debug::search::{self, Pattern};
use crate::project::second_run;
use crate::tui::state::{App, Choice, Focus, Manuals, Picker, Popup, Prompt, Tally};

pub fn why(app: &mut App) {
    if app.cursor_op().is_none() {
        return app.say(if app.is_aside() {
            "Esc goes back to the steps, where ops have a history"
        } else {
            "the cursor is on no op"
        });
    }
    app.want_history();
    // Tracing gives the ops of a text their IDs, so the op is looked up only then.
    let tell = move |app: &mut App| match app
        .cursor_op()
        .and_then(|op| OpHistory::of(&app.lineage.history, op))
    {
        Some(story) => show_story(app, story),
        None => app.complain("this op could not be traced"),
    };
    if app.lineage.is_whole() {
        return tell(app);
    }
    app.say("tracing every op through the steps…");
    app.lineage.when_traced = Some(Box::new(tell));
}

fn show_story(app: &mut App, story: OpHistory) {
    app.notice = None;
    let input = &app.project.input;
    let choices = story.events.iter().map(|episode| {
        let step = app.route.step(episode.state).map_or("input".into(), |step| step.name());
        let text = input.without_folder(&episode.to_string());
        let manual = format!("{} {text}", app.route.label(episode.state));
        Choice { manual, ..Choice::new(format!("{} {step}", episode.state), text) }
    });
    let origin = story.origin().map(|origin| format!(", from {origin}")).unwrap_or_default();
    let title = input.without_folder(&format!("{}{origin}", story.name));
    let birth = story.events.iter().position(|episode| episode.is_direct).unwrap_or(0);
    Picker::open(app, &title, choices.collect(), move |app, choice| {
        let episode = &story.events[choice];
        (app.state, app.base, app.focus) =
            (episode.state.min(app.route.last_state()), None, Focus::Code);
        app.code.aim_at(episode.op);
    });
    if let Some(Popup::Picker(picker)) = &mut app.popup {
        picker.selected = birth;
        picker.manuals = Manuals::Short;
    }
}

pub fn blame(app: &mut App) {
    app.code.shows_blame ^= true;
    if app.route.has_text() {
        app.want_history();
    }
}

pub fn find(app: &mut App) {
    let name =
        app.code.comparison.as_ref().zip(app.code.cursor_item()).map(|(comparison, item)| {
            String::from_utf8_lossy(comparison.diff.outlines[app.code.cursor.side].name(item))
                .into_owned()
        });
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
                app.code.search = Some(pattern.regex.clone());
                app.tally = Some(Tally::new(pattern, app.style));
            }
            Err(error) => ask_pattern(app, text, default, format!("{error:#}")),
        }
    });
    Prompt { help, error, ..prompt }.open(app);
}

pub fn open_step(app: &mut App) {
    let is_pass =
        app.route.step(app.state).is_some_and(|step| step.is_enabled && step.export().is_none());
    match app.inside.take() {
        Some(_) => app.code.start_afresh(),
        None if !is_pass => app.complain("only a pass has rewrites"),
        None if app.outcome(app.state).is_none() => app.complain("this step has not run"),
        None => app.open_step(),
    }
}

pub fn versus(app: &mut App) {
    ask_other(app, String::new(), String::new());
}

fn ask_other(app: &mut App, text: String, error: String) {
    let prompt = Prompt::new("Compare this run with", text, |app, text| {
        app.compare_with(vec![text.clone()], |app, error| {
            app.notice = None;
            ask_other(app, text, format!("{error:#}"));
        });
    });
    Prompt { help: second_run::SYNTAX.into(), error, ..prompt }.open(app);
}

pub fn attempts(app: &mut App) {
    match &mut app.inside {
        Some(inside) => {
            inside.fill(!inside.shows_attempts, inside.entry().map_or(0, |entry| entry.1))
        }
        None => app.say("p opens this step; H then shows the patterns that did not match"),
    }
}
