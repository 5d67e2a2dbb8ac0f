//! Notices when the input or the recipe is saved.

use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::state::Event;
use crate::project::Project;

/// An editor's save is several events. The file is read once they have stopped for this long.
const QUIET: Duration = Duration::from_millis(40);

/// A log that is being written may never be quiet.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

/// Watches the folders, since many editors save by renaming a new file over the old one.
pub fn watch(project: &Project, events: Sender<Event>) -> Result<RecommendedWatcher> {
    let dumps =
        project.input.path.as_ref().filter(|path| project.input.log.is_some() && path.is_dir());
    let dumps = dumps.and_then(|folder| folder.canonicalize().ok());
    let files =
        if dumps.is_some() { Vec::from_iter(project.recipe.path.clone()) } else { project.files() };
    // A link may be replaced, or the file that it leads to.
    let names = |file: &PathBuf| {
        let in_real_folder = std::path::absolute(file)
            .ok()
            .and_then(|file| Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?)));
        [in_real_folder, file.canonicalize().ok()]
    };
    let is_watchable = |file: &&PathBuf| file.is_file() && !file.starts_with("/dev");
    let files: Vec<PathBuf> = files.iter().filter(is_watchable).flat_map(names).flatten().collect();
    let (touched, touches) = mpsc::channel();
    let (watched, tree) = (files.clone(), dumps.clone());
    let on_event = move |event: notify::Result<notify::Event>| {
        if event.is_ok_and(|event| {
            event.need_rescan()
                || event.paths.iter().any(|path| {
                    watched.contains(path)
                        || tree.as_ref().is_some_and(|tree| path.starts_with(tree))
                })
        }) {
            let _ = touched.send(());
        }
    };
    // Reads are not watched, or each reload would cause the next.
    let mut watcher =
        RecommendedWatcher::new(on_event, Config::default().with_event_kinds(EventKindMask::CORE))?;
    for folder in files.iter().filter_map(|file| file.parent()) {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    dumps.iter().try_for_each(|folder| watcher.watch(folder, RecursiveMode::Recursive))?;
    thread::spawn(move || {
        while touches.recv().is_ok() {
            let first = Instant::now();
            while touches.recv_timeout(QUIET).is_ok() && first.elapsed() < LONGEST_WAIT {}
            let _ = events.send(Event::Saved);
        }
    });
    Ok(watcher)
}
