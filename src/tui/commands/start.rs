//! The list of recent files, tours and samples, and opening one of them.

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::files::{ask_for_trust, fate_of_edits};
use crate::input::Input;
use crate::project::{PassChoice, Project};
use crate::teach::samples::{self, SAMPLES};
use crate::teach::tours;
use crate::timeline::Live;
use crate::tui::state::visit::{self, PastVisit};
use crate::tui::state::{App, Choice, Destination, Picker, Popup, Shortcut, TaskKind, Tour};

const MOST_RECENT: usize = 8;

#[derive(Clone)]
enum Openable {
    Recent(Arc<PastVisit>),
    Tour(String),
    Sample(&'static str),
}

pub fn start_screen(app: &mut App) {
    let mut rows: Vec<(Choice, Openable)> = Vec::new();
    for stored in app.store.iter().flat_map(|store| store.recent(MOST_RECENT)) {
        let choice = recent_choice(&stored.content, &stored.when());
        rows.push((choice, Openable::Recent(Arc::new(stored.content))));
    }
    let title = match rows.is_empty() {
        true => "Take a tour, or open a sample",
        false => "Go back to a file, take a tour, or open a sample",
    };
    for (tour, number) in tours::all().into_iter().zip(1..) {
        let choice = Choice::new(format!("tour {number}: {}", tour.name), tour.summary());
        rows.push((choice, Openable::Tour(tour.name)));
    }
    rows.extend(SAMPLES.iter().map(|&(name, text)| {
        (Choice::new(name, samples::description(text)), Openable::Sample(name))
    }));
    let (choices, openables): (Vec<Choice>, Vec<Openable>) = rows.into_iter().unzip();

    let current = app.doc.choice.recipe.as_ref().filter(|_| app.doc.tour.is_guided);
    let next = openables.array_windows().position(
        |pair| matches!(pair, [Openable::Tour(name), Openable::Tour(_)] if Some(name) == current),
    );
    let openables = Rc::new(openables);
    let choose = move |app: &mut App, choice: usize| {
        let chosen = openables[choice].clone();
        let has_edits = app.doc.pipeline.has_unsaved_edits && !app.doc.tour.is_guided;
        let fate = match app.doc.tour.has_unsaved_notes() {
            true => "lose them",
            false if has_edits => fate_of_edits(app),
            false => return open(app, chosen),
        };
        Picker::confirm(app, "There are edits that are not saved. Go on?", fate, |app| {
            open(app, chosen)
        });
    };
    Picker::open(app, title, choices, choose.clone());
    if let Some((Popup::Picker(picker), next)) = app.popup.as_mut().zip(next.map(|at| at + 1)) {
        picker.selected = next;
        picker.shortcut = Some(Shortcut {
            key: ".",
            label: "next tour",
            action: Box::new(move |app| choose(app, next)),
        });
    }
}

/// The row names the engine and the passes that choosing it will run.
fn recent_choice(visit: &PastVisit, when: &str) -> Choice {
    let (path, choice) = (Path::new(&visit.path), &visit.choice);
    let flagged = |flag: &str, values: &[String]| {
        Vec::from_iter(values.iter().map(|value| format!("{flag} {value}")))
    };
    let words = [
        flagged("--engine", choice.engine.as_slice()),
        flagged("--recipe", choice.recipe.as_slice()),
        flagged("-p", &choice.pipelines),
        flagged("--converter-option", &choice.converter_options),
        flagged("--keep-float", &choice.keep_float),
        flagged("--signature", choice.import.signature.as_slice()),
        choice.flags.clone(),
    ];
    let folder = path.parent().unwrap_or(path);
    let folder = match std::env::home_dir().and_then(|home| folder.strip_prefix(home).ok()) {
        Some(inside) => format!("~/{}", inside.display()),
        None => folder.display().to_string(),
    };
    let mut details = vec![words.concat().join(" "), when.into(), folder];
    details.retain(|detail| !detail.is_empty());
    Choice::new(path.file_name().unwrap_or_default().to_string_lossy(), details.join(" · "))
}

fn open(app: &mut App, chosen: Openable) {
    let read = move |live: &Live, _: &_| {
        let (project, choice) = chosen.read()?;
        Ok((project.plan(live.engines()), project, choice, chosen))
    };
    app.say("opening…");
    app.tasks.start(TaskKind::Lookup, read, |app, (plan, project, choice, chosen)| {
        let ended = visit::end(app);
        app.replace_document(project, choice, plan);
        match chosen {
            Openable::Recent(_) => {
                ask_for_trust(app);
                visit::begin(app, Destination::default());
            }
            Openable::Tour(_) => app.doc.tour = Tour::guided(),
            Openable::Sample(_) => {}
        }
        if let Err(error) = ended {
            app.report(&error);
        }
    });
}

impl Openable {
    fn read(&self) -> Result<(Project, PassChoice)> {
        let (input, choice) = match self {
            Self::Tour(name) => return tours::open(name),
            Self::Sample(name) => {
                (samples::open(name).context("there is no such sample")??, PassChoice::default())
            }
            Self::Recent(visit) => (Input::read(visit.path.as_ref())?, visit.choice.clone()),
        };
        let mut project = Project::new(Arc::new(input), &choice)?;
        if project.goes_on_from_log() {
            project.read_log()?;
        }
        Ok((project, choice))
    }
}
