//! Exports the selected step.

use std::path::Path;

use clap::ValueEnum;

use super::files::confirm_replacing;
use crate::engine::protocol::{PrintFlags, Target};
use crate::export::{self, Destination, ExportStep, Format};
use crate::files::typed_path;
use crate::pipeline::{Action, Plan, Step};
use crate::present::graph::dot;
use crate::quant::FloatModel;
use crate::report::{self, Subject};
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
    let prompt = Prompt::new(format!("Export {} to", format.name()), name, move |app, name| {
        match Destination::new(format, &typed_path(&name), None, &app.doc.project.files()) {
            Ok(destination) => confirm_replacing(app, &destination.path.clone(), move |app| {
                start(app, format, destination)
            }),
            Err(error) => ask_path(app, format, name, format!("{error:#}")),
        }
    });
    Prompt { error, ..prompt }.open(app);
}

fn start(app: &mut App, format: Format, destination: Destination) {
    if app.doc.run.has_module(app.doc.state) && app.doc.project.aim_at(format) {
        // The model is imported again, and the export goes on once the selected step is back.
        app.doc.choice.import = app.doc.project.import.clone();
        app.doc.follow(app.doc.run.route.plan.clone());
        app.doc.when_settled = Some(Box::new(move |app| start(app, format, destination)));
        return app.say("importing again as this format needs it…");
    }
    match (format, app.doc.code.comparison.clone()) {
        (Format::Html, _) => return write_report(app, destination),
        (Format::Dot, Some(shown)) => {
            let write =
                move |_: &Live, _: &_| destination.write(&dot(&shown).into()).map(|()| destination);
            return app.tasks.start(TaskKind::Write, write, |app, destination| {
                app.say(format!("wrote {destination}"))
            });
        }
        (Format::Dot, None) => return app.complain("there is no IR to draw yet"),
        _ => {}
    }
    let (route, mut state) = (app.doc.run.route.clone(), app.doc.state);
    // An earlier export step has the module of the step before it.
    if route.step(state).is_some_and(|step| step.export().is_some()) {
        state -= 1;
    }
    let is_good =
        |state: usize| app.doc.run.has_module(state) && app.doc.run.first_failure() != Some(state);
    if !is_good(if format == Format::Reproducer { 0 } else { state }) {
        return app.complain(format!(
            "step {state} has no IR to export; a reproducer needs only the input"
        ));
    }
    app.say("exporting…");
    if format.code().is_some() {
        let export = ExportStep { format, target: app.target.clone() };
        let (wanted, lowers) = (export.clone(), app.lowers_on_export);
        let lower = move |live: &Live, _: &_| {
            let mut earlier = Plan { steps: route.plan.steps[..state].to_vec() };
            if format.is_for_llvm() {
                earlier = earlier.for_target(live.engines(), &wanted.target)?;
            }
            if !lowers {
                return Ok((earlier, Plan::default()));
            }
            let module = live.inspect(&route, state, |walk| walk.inventory())?;
            Ok((earlier, Plan::lowering_for(live.engines(), &wanted, &module)?))
        };
        let asked_on = app.doc.run.route.keys[state];
        return app.tasks.start(TaskKind::Lookup, lower, move |app, (earlier, lowering)| {
            if app.doc.run.route.keys.get(state) == Some(&asked_on) {
                add_steps(app, state, earlier, lowering, export, destination);
            } else {
                app.complain("the pipeline changed, so nothing was exported");
            }
        });
    }
    let flags = PrintFlags {
        generic: app.doc.style.generic,
        locations: app.doc.style.locations,
        ..PrintFlags::default()
    };
    let write = move |live: &Live, _: &_| {
        destination.write(&match format {
            Format::Reproducer => live.blank(&route)?.reproducer(&route, state)?,
            _ => live.inspect(&route, state, |walk| walk.save(format, flags))?,
        })?;
        Ok(destination)
    };
    app.tasks
        .start(TaskKind::Write, write, |app, destination| app.say(format!("wrote {destination}")));
}

/// Of all the steps, whichever is selected.
fn write_report(app: &mut App, destination: Destination) {
    let (route, notes, float) = (
        app.doc.run.route.clone(),
        app.doc.tour.notes.clone(),
        app.doc.choice.float.as_deref().map(FloatModel::new),
    );
    let write = move |live: &Live, _: &_| {
        let subject = Subject {
            route: &route,
            last: route.last_state(),
            notes: &notes,
            float: float.as_ref(),
        };
        let mut walk = live.blank(&route)?;
        let loaded = walk.load(&route.source, true);
        destination.write(&report::html(&mut walk, loaded, &subject, |_, _| Ok(()))?.into())?;
        Ok(destination)
    };
    app.say("writing the report…");
    app.tasks
        .start(TaskKind::Write, write, |app, destination| app.say(format!("wrote {destination}")));
}

/// The lowering and the export become steps, so that they can be read and repaired like any other.
/// `earlier` takes the place of the steps up to `state`.
fn add_steps(
    app: &mut App,
    state: usize,
    earlier: Plan,
    lowering: Plan,
    export: ExportStep,
    destination: Destination,
) {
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
