//! Notices when the input or the recipe is saved.

use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::state::Event;

/// An editor's save is several events. The file is read once they have stopped for this long.
const QUIET: Duration = Duration::from_millis(40);

/// Watches the folders, since many editors save by renaming a new file over the old one.
pub fn watch(files: &[PathBuf], events: Sender<Event>) -> Result<RecommendedWatcher> {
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
    let watched = files.clone();
    let on_event = move |event: notify::Result<notify::Event>| {
        if event.is_ok_and(|event| {
            event.need_rescan() || event.paths.iter().any(|path| watched.contains(path))
        }) {
            let _ = touched.send(());
        }
    };
    // Not reads, or each reload would cause the next.
    let mut watcher =
        RecommendedWatcher::new(on_event, Config::default().with_event_kinds(EventKindMask::CORE))?;
    for folder in files.iter().filter_map(|file| file.parent()) {
        watcher.watch(folder, RecursiveMode::NonRecursive)?;
    }
    thread::spawn(move || {
        while touches.recv().is_ok() {
            while touches.recv_timeout(QUIET).is_ok() {}
            let _ = events.send(Event::Saved);
        }
    });
    Ok(watcher)
}
