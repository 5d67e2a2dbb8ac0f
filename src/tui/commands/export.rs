//! Exports the selected step.

use std::path::Path;

use clap::ValueEnum;

use super::files::confirm_replacing;
use crate::engine::protocol::Target;
use crate::export::{self, Destination, Format, Product};
use crate::files::typed_path;
use crate::pipeline::{Action, Plan, Step};
use crate::present::graph::dot;
use crate::report;
use crate::session::export::{ExportKind, ExportPlan, ExportRequest};
use crate::timeline::Live;
use crate::tui::state::{App, Choice, Picker, Prompt, TaskKind};

pub fn export(app: &mut App) {
    let formats = Format::value_variants();
    let help = |format: &Format| {
        format.to_possible_value().and_then(|value| value.get_help().map(ToString::to_string))
    };
    let mut choices: Vec<Choice> = formats
        .iter()
        .map(|format| Choice::new(format.name(), help(format).unwrap_or_default()))
        .collect();
    let target = describe(&app.target);
    choices.push(Choice::new(
        "target…",
        format!(
            "Choose the triple and CPU; now {}",
            if target.is_empty() { "this machine" } else { &target }
        ),
    ));
    let version = app.target.stablehlo_version.as_deref().unwrap_or("XLA's own choice");
    choices.push(Choice::new("version…", format!("Choose the StableHLO version; now {version}")));
    choices.push(match app.lowers_on_export {
        true => Choice::new("as it is", "Add no lowering, and list the ops that block the export"),
        false => Choice::new("lower first", "Add the lowering that is still missing"),
    });
    Picker::open(app, &format!("Export step {}", app.doc.state), choices, |app, choice| {
        match formats.get(choice) {
            Some(&format) => {
                let name = Path::new(app.doc.project.input.short_name().trim_matches(['<', '>']))
                    .with_extension(format.extension());
                ask_path(app, format, name.to_string_lossy().into_owned(), String::new());
            }
            None if choice == formats.len() => {
                ask_target(app, describe(&app.target), String::new())
            }
            None if choice == formats.len() + 1 => {
                let version = app.target.stablehlo_version.clone().unwrap_or_default();
                let prompt =
                    Prompt::new("StableHLO version, such as 1.8.0", version, |app, text| {
                        app.target.stablehlo_version =
                            Some(text.trim().to_owned()).filter(|text| !text.is_empty());
                        export(app);
                    });
                prompt.open(app);
            }
            None => {
                app.lowers_on_export ^= true;
                export(app);
            }
        }
    });
}

fn describe(target: &Target) -> String {
    target.triple.iter().chain(&target.cpu).cloned().collect::<Vec<_>>().join(" ")
}

fn ask_target(app: &mut App, text: String, error: String) {
    let prompt = Prompt::new("Target triple and CPU", text, |app, text| {
        let mut words = text.split_whitespace().map(str::to_owned).peekable();
        // A CPU can have one dash, as in `cortex-a72`. A triple's second part says which it is.
        let triple = words.next_if(|word| text.trim().contains(' ') || is_triple(word));
        let target = Target { triple, cpu: words.next(), ..app.target.clone() };
        let check = move |engines: &_| export::check_target(engines, &target).map(|_| target);
        app.tasks.ask_engine(check, |app, checked| match checked {
            Ok(target) => {
                app.target = target;
                export(app);
            }
            Err(error) => ask_target(app, text, format!("{error:#}")),
        });
    });
    let help = "Such as `aarch64-linux-gnu cortex-a72`, or `native`. Empty for any CPU of this machine's kind.".into();
    Prompt { help, error, ..prompt }.open(app);
}

fn is_triple(word: &str) -> bool {
    ["-linux", "-unknown", "-none", "-apple", "-pc", "-wasi", "-elf"]
        .iter()
        .any(|part| word.contains(part))
}

fn ask_path(app: &mut App, format: Format, name: String, error: String) {
    let prompt =
        Prompt::new(format!("Export {} to", format.name()), name, move |app, name| match request(
            app, format,
        )
        .destination(&typed_path(&name), None)
        {
            Ok(destination) => confirm_replacing(app, &destination.path.clone(), move |app| {
                start(app, format, destination)
            }),
            Err(error) => ask_path(app, format, name, format!("{error:#}")),
        });
    Prompt { error, ..prompt }.open(app);
}

fn request(app: &App, format: Format) -> ExportRequest {
    let doc = &app.doc;
    let mut request =
        ExportRequest::new(format, &doc.project, doc.style, doc.choice.float.as_deref());
    (request.target, request.lowers) = (app.target.clone(), app.lowers_on_export);
    request.follow = doc.follower.as_ref().map(|follower| follower.request.clone());
    request
}

fn start(app: &mut App, format: Format, destination: Destination) {
    if app.doc.run.has_module(app.doc.state) && app.doc.project.aim_at(format) {
        // The model is imported again, and the export goes on once the selected step is back.
        app.doc.choice.import = app.doc.project.import.clone();
        app.doc.follow(app.doc.run.route.plan.clone());
        app.doc.when_settled = Some(Box::new(move |app| start(app, format, destination)));
        return app.say("importing again as this format needs it…");
    }
    let (mut request, route) = (request(app, format), app.doc.run.route.clone());
    request.folder = destination.path.parent().map(Into::into);
    // An earlier export step has the module of the step before it.
    let is_on_export = route.step(app.doc.state).is_some_and(|step| step.export().is_some());
    let state = app.doc.state - usize::from(is_on_export);
    let is_good =
        |state: usize| app.doc.run.has_module(state) && app.doc.run.first_failure() != Some(state);
    match request.kind() {
        ExportKind::Report => {
            let notes = app.doc.tour.notes.clone();
            app.say("writing the report…");
            write(app, destination, move |live| {
                report::export(live.blank(&route)?, &route, &notes, &request)
            });
        }
        ExportKind::Graph => match app.doc.code.comparison.clone() {
            Some(shown) => write(app, destination, move |_| Ok(dot(&shown).into())),
            None => app.complain("there is no IR to draw yet"),
        },
        kind if !is_good(if kind == ExportKind::Reproducer { 0 } else { state }) => app.complain(
            format!("step {state} has no IR to export; a reproducer needs only the input"),
        ),
        ExportKind::Module | ExportKind::Reproducer => {
            app.say("exporting…");
            write(app, destination, move |live| request.save_in(live, &route, state));
        }
        ExportKind::Compiled => {
            app.say("exporting…");
            let asked_on = route.keys[state];
            let plan = move |live: &Live, _: &_| request.plan_in(live, &route, state);
            app.tasks.start(TaskKind::Lookup, plan, move |app, plan| {
                if app.doc.run.route.keys.get(state) == Some(&asked_on) {
                    add_steps(app, state, plan, destination);
                } else {
                    app.complain("the pipeline changed, so nothing was exported");
                }
            });
        }
    }
}

/// Makes the product and writes it, in the background.
fn write(
    app: &mut App,
    destination: Destination,
    make: impl FnOnce(&Live) -> anyhow::Result<Product> + Send + 'static,
) {
    let work = move |live: &Live, _: &_| destination.write(&make(live)?).map(|()| destination);
    app.tasks
        .start(TaskKind::Write, work, |app, destination| app.say(format!("wrote {destination}")));
}

/// The lowering and the export become steps, so that they can be read and repaired like any other.
fn add_steps(app: &mut App, state: usize, plan: ExportPlan, destination: Destination) {
    let ExportPlan { earlier, lowering, export } = plan;
    let (mut steps, mut later) = (earlier.steps, app.doc.run.route.plan.steps[state..].to_vec());
    steps.retain(|step| step.export().is_none());
    later.retain(|step| step.call().is_some());
    let note = match (lowering.steps.len(), later.len()) {
        (0, _) => "the export is now a step; its file is written as soon as it succeeds".into(),
        (count, 0) => format!("added {count} steps of lowering; u removes them"),
        (count, _) => {
            format!("added {count} steps of lowering and disabled the later steps; u undoes this")
        }
    };
    // They were meant for the module as it was before the lowering.
    later.iter_mut().for_each(|step| step.is_enabled &= lowering.steps.is_empty());
    steps.extend(lowering.steps);
    steps.push(Step::new(Action::Export(export)));
    let export_state = steps.len();
    steps.extend(later);

    let had_unsaved_edits = app.doc.pipeline.has_unsaved_edits;
    app.doc.edit(Plan { steps }, export_state);
    app.doc.pipeline.has_unsaved_edits = had_unsaved_edits;
    app.doc.pending_export = Some(destination);
    app.say(note);
}
