//! Remembers where the user left a file and what they had not saved, and brings both back.

mod edits;
mod place;
mod store;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use edits::Edits;
pub(super) use edits::Restored;
pub(super) use place::Place;
pub use store::{PastVisit, Store};
use store::{Stored, VisitId};

use super::starting_place::{Destination, StartingPlace};
use super::{App, Document};
use crate::project::PassChoice;
use crate::timeline::Route;

/// A document has one if it is a file of the user's, and there is a store.
pub struct Visit {
    store: Store,
    path: PathBuf,
    /// Edits of earlier visits, until the user can be asked about them.
    unoffered: Vec<Stored<Edits>>,
    destination: Destination,
    /// The file that holds this workbench's edits.
    edits_file: Option<PathBuf>,
    /// The route that was last looked at for edits, and whether it had any.
    checked: Option<(Arc<Route>, bool)>,
}

impl Visit {
    /// Whether the edits would be offered again if the user left now.
    pub fn keeps_edits(&self) -> bool {
        self.edits_file.is_some()
    }

    fn id(&self, doc: &Document) -> VisitId {
        VisitId::new(&self.path, &from_any_folder(doc))
    }
}

/// Heads for where the command line wants to be, or else for where the last visit ended.
pub fn begin(app: &mut App, destination: Destination) {
    let asked = StartingPlace::asked_for(&destination);
    let path = app.doc.project.input.path.as_ref().and_then(|path| path.canonicalize().ok());
    let path = path.filter(|path| path.is_file() || path.is_dir());
    if let Some((store, path)) = app.store.clone().zip(path) {
        let mut visit = Visit {
            store,
            path,
            unoffered: Vec::new(),
            destination,
            edits_file: None,
            checked: None,
        };
        let id = visit.id(&app.doc);
        match visit.store.visit(id) {
            Ok(Some(PastVisit { place: Some(place), .. }))
                if visit.destination.admits(app, &place) =>
            {
                app.doc.starting_place = Some(StartingPlace::remembered(app, place));
            }
            Ok(_) => {}
            Err(error) => warn(app, error.context("your last place here is lost")),
        }
        for stored in visit.store.edits(id) {
            match stored {
                Ok(stored) => visit.unoffered.push(stored),
                Err(error) => warn(app, error.context("edits that were not saved are unreadable")),
            }
        }
        app.doc.visit = Some(visit);
    }
    if asked.is_some() {
        app.doc.starting_place = asked;
    }
}

/// Offers earlier edits, and writes down new ones at once, so that they outlast a crash.
pub(super) fn advance(app: &mut App) {
    let can_ask = app.is_screen_free() && !app.doc.lacks_plan;
    let now = (app.doc.run.route.clone(), app.doc.pipeline.has_unsaved_edits);
    let Some(visit) = &mut app.doc.visit else { return };
    let before = visit.checked.replace(now.clone());
    if can_ask && !visit.unoffered.is_empty() {
        let asked = StartingPlace::asked_for(&visit.destination);
        let offered = std::mem::take(&mut visit.unoffered);
        edits::offer(app, offered, asked);
    }
    let is_new = before.is_none_or(|before| !Arc::ptr_eq(&before.0, &now.0) || before.1 != now.1);
    if is_new && let Err(error) = keep_edits(app) {
        warn(app, error);
    }
}

/// Writes down the place and the edits, for the next visit.
pub fn end(app: &mut App) -> Result<()> {
    keep_edits(app)?;
    let Some(visit) = app.doc.visit.take() else { return Ok(()) };
    // A place that the run never got to is still where the user was last.
    let place = match &app.doc.starting_place {
        Some(StartingPlace::Remembered(place) | StartingPlace::RememberedOp(place)) => {
            Some((**place).clone())
        }
        Some(_) => None,
        None => app.doc.has_plan().then(|| Place::of(app)),
    };
    let past =
        PastVisit { path: visit.path.clone().into(), choice: from_any_folder(&app.doc), place };
    visit.store.write_visit(visit.id(&app.doc), &past).context("your place is not remembered")
}

fn keep_edits(app: &mut App) -> Result<()> {
    let Some(visit) = &app.doc.visit else { return Ok(()) };
    let written = Edits::of(app).map(|edits| visit.store.write_edits(visit.id(&app.doc), &edits));
    let Some(visit) = &mut app.doc.visit else { return Ok(()) };
    let earlier = visit.edits_file.take();
    visit.edits_file =
        written.transpose().context("edits are lost on leaving unless s saves them")?;
    let outdated = earlier.filter(|earlier| Some(earlier) != visit.edits_file.as_ref());
    outdated.map_or(Ok(()), |file| store::remove(&file))
}

/// Trouble with the store never hides a notice about the user's own work.
fn warn(app: &mut App, error: anyhow::Error) {
    if app.notice.is_none() {
        app.report(&error);
    }
}

/// The document's choice of passes and data, with no path that depends on the current folder.
fn from_any_folder(doc: &Document) -> PassChoice {
    let absolute =
        |path: &Path| path.canonicalize().or(std::path::absolute(path)).unwrap_or(path.into());
    let spelled = |path: &str| absolute(path.as_ref()).to_string_lossy().into_owned();
    let mut choice = doc.choice.clone();
    let is_file = |name: &&mut String| doc.project.recipe.path.as_deref() == Some(name.as_ref());
    choice.recipe.iter_mut().filter(is_file).for_each(|name| *name = spelled(name));
    // A tool may be a link whose own name matters.
    for name in choice.engine.iter_mut().filter(|name| name.contains('/')) {
        *name = std::path::absolute(&name).map_or(name.clone(), |path| path.display().to_string());
    }
    // A link may lead to another build the next time.
    for path in &mut choice.plugins {
        *path = std::path::absolute(&path).unwrap_or(path.clone());
    }
    for path in choice.samples.paths.iter_mut().chain(&mut choice.float) {
        *path = match path.to_str().filter(|_| !path.exists()).and_then(|word| word.split_once('='))
        {
            Some((input, file)) => format!("{input}={}", spelled(file)).into(),
            None => absolute(path),
        };
    }
    choice
}
