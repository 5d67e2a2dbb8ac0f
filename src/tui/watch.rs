//! Notices when the input is saved, or a tool is built again.
//!
//! A watch belongs to a folder, and ends or moves with it. So every folder on the way to a file is
//! watched, and the watches are set again whenever the way changes.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use notify::event::{ModifyKind, RenameMode};
use notify::{Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};

use super::commands::reload;
use super::state::{App, Document, Event, Reload};
use crate::timeline::is_watchable;

/// An editor's save is several events. The file is read once they have stopped for this long.
const QUIET: Duration = Duration::from_millis(40);

/// After closing its output, a linker only sets its mode.
const AFTER_CLOSING: Duration = Duration::from_millis(2);

/// A log that is being written may never be quiet.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

/// Linux follows no more links than this in one path.
const MOST_LINKS: usize = 40;

/// Dropping it ends the watching.
pub struct Watcher {
    messages: Sender<Message>,
    wanted: Wanted,
}

#[derive(Clone, Default, PartialEq)]
struct Wanted {
    inputs: Vec<PathBuf>,
    build: Vec<Arc<[PathBuf]>>,
}

enum Message {
    Watch(Wanted),
    Changed(notify::Event),
    Stop,
}

/// Real paths, each with what a change there calls for.
#[derive(Default, PartialEq)]
struct Places {
    /// The files, and the folders and links on the way to them.
    entries: BTreeMap<PathBuf, Reload>,
    /// The folders whose contents count.
    contents: BTreeMap<PathBuf, Reload>,
}

struct Watching {
    messages: Sender<Message>,
    events: Sender<Event>,
    wanted: Wanted,
    places: Places,
    watcher: Option<RecommendedWatcher>,
    working_folder: PathBuf,
    being_written: BTreeSet<PathBuf>,
}

/// Changes that have yet to be told.
struct Pending {
    reload: Reload,
    first: Instant,
    due: Instant,
    has_lost_watch: bool,
}

impl Watcher {
    pub fn start(events: Sender<Event>) -> Self {
        let (messages, received) = mpsc::channel();
        let watching = Watching {
            messages: messages.clone(),
            events,
            wanted: Wanted::default(),
            places: Places::default(),
            watcher: None,
            working_folder: PathBuf::new(),
            being_written: BTreeSet::new(),
        };
        thread::spawn(move || watching.run(&received));
        Self { messages, wanted: Wanted::default() }
    }

    /// Watches what the document now depends on.
    pub fn follow(&mut self, doc: &Document) {
        let project = &doc.project;
        let samples = project.samples.iter().flat_map(|samples| samples.files());
        let inputs = [&project.input.path, &project.recipe.path].into_iter().flatten().cloned();
        let mut build = doc.rebuilds.build.paths();
        build.retain(|paths| !paths.is_empty());
        build.sort();
        let wanted = Wanted { inputs: inputs.chain(samples).collect(), build };
        if wanted != self.wanted {
            self.wanted = wanted.clone();
            let _ = self.messages.send(Message::Watch(wanted));
        }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.messages.send(Message::Stop);
    }
}

impl Watching {
    fn run(mut self, messages: &Receiver<Message>) {
        let mut pending: Option<Pending> = None;
        loop {
            if let Some(changes) = pending.take_if(|changes| changes.due <= Instant::now()) {
                self.tell(changes.reload, changes.has_lost_watch);
            }
            let wait = pending.as_ref().map(|changes| changes.due - Instant::now());
            match messages.recv_timeout(wait.unwrap_or(Duration::MAX)) {
                Ok(Message::Changed(event)) => self.note(&event, &mut pending),
                Ok(Message::Watch(wanted)) => {
                    let has_new_files =
                        !wanted.build.iter().all(|new| self.wanted.build.contains(new));
                    self.wanted = wanted;
                    self.set_watches(false);
                    // They may have changed before they were watched.
                    if has_new_files && pending.is_none() {
                        self.tell(Reload::Build, false);
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Ok(Message::Stop) | Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn note(&mut self, event: &notify::Event, pending: &mut Option<Pending>) {
        let path = event.paths.last().cloned().unwrap_or_default();
        let reload =
            self.places.reload_for(&path).max(event.need_rescan().then_some(Reload::Input));
        let Some(reload) = reload else { return };
        let now = Instant::now();
        let changes = pending.get_or_insert(Pending {
            reload,
            first: now,
            due: now + QUIET,
            has_lost_watch: false,
        });
        changes.reload = changes.reload.max(reload);
        changes.has_lost_watch |= event.need_rescan() || self.places.is_folder(&path);
        let is_finished = match event.kind {
            EventKind::Modify(ModifyKind::Metadata(_)) => return,
            EventKind::Modify(ModifyKind::Data(_)) => {
                if reload == Reload::Build && self.places.entries.contains_key(&path) {
                    self.being_written.insert(path);
                }
                false
            }
            kind => {
                self.being_written.remove(&path);
                let arrivals = [RenameMode::To, RenameMode::Both].map(ModifyKind::Name);
                kind.is_access() || arrivals.map(EventKind::Modify).contains(&kind)
            }
        };
        let wait = match changes.reload {
            Reload::Build if !self.being_written.is_empty() => LONGEST_WAIT,
            Reload::Build if is_finished => AFTER_CLOSING,
            _ => QUIET,
        };
        changes.due = (now + wait).min(changes.first + LONGEST_WAIT);
    }

    /// The watches are set first, so that whatever the reload misses is told again.
    fn tell(&mut self, mut wanted: Reload, has_lost_watch: bool) {
        if has_lost_watch {
            self.being_written.clear();
        }
        // A build folder that passwalk was started in may have been removed and made again.
        if env::current_dir().is_err() && env::set_current_dir(&self.working_folder).is_ok() {
            wanted = Reload::Everything;
        }
        self.set_watches(has_lost_watch);
        let being_written = Vec::from_iter(self.being_written.iter().cloned());
        self.post(move |app| {
            app.doc.rebuilds.being_written = being_written;
            reload(app, wanted);
        });
    }

    /// A folder may be made while the one above it is not yet watched, so this looks until nothing is new.
    fn set_watches(&mut self, mut has_lost_watch: bool) {
        loop {
            self.working_folder = env::current_dir().unwrap_or(self.working_folder.clone());
            let places = Places::of(&self.wanted, &self.working_folder);
            if places == self.places && !std::mem::take(&mut has_lost_watch) {
                return;
            }
            match places.watch(self.messages.clone()) {
                Ok(watcher) => self.watcher = Some(watcher),
                Err(error) => self.post(move |app| {
                    app.complain(format!(
                        "changed files will not be noticed, but R reads them again: {error}"
                    ))
                }),
            }
            (self.places, has_lost_watch) = (places, false);
        }
    }

    fn post(&self, change: impl FnOnce(&mut App) + Send + 'static) {
        let _ = self.events.send(Event::Done(Box::new(change)));
    }
}

impl Places {
    fn of(wanted: &Wanted, working_folder: &Path) -> Self {
        let mut places = Self::default();
        let build = wanted.build.iter().flat_map(|paths| paths.iter());
        // The inputs come last, since what they call for includes the rest.
        let inputs = wanted.inputs.iter().filter(|path| is_watchable(path));
        let all = build.map(|path| (path, Reload::Build));
        for (path, reload) in all.chain(inputs.map(|path| (path, Reload::Input))) {
            let mut links_left = MOST_LINKS;
            let real = places.add_way(&working_folder.join(path), reload, &mut links_left);
            places.contents.extend(real.filter(|real| real.is_dir()).map(|real| (real, reload)));
        }
        places
    }

    /// Follows a path as the kernel would, as far as it exists. Returns where it leads.
    fn add_way(&mut self, path: &Path, reload: Reload, links_left: &mut usize) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => _ = real.pop(),
                Component::Normal(name) => {
                    let entry = Some(&real).filter(|real| real.is_dir())?.join(name);
                    self.entries.insert(entry.clone(), reload);
                    real = match entry.read_link() {
                        Ok(target) => {
                            *links_left = links_left.checked_sub(1)?;
                            self.add_way(&real.join(target), reload, links_left)?
                        }
                        Err(_) => entry,
                    };
                }
                root => real.push(root),
            }
        }
        Some(real)
    }

    fn reload_for(&self, path: &Path) -> Option<Reload> {
        let around = self.contents.iter().filter(|&(folder, &reload)| match reload {
            Reload::Build => path.parent() == Some(folder),
            _ => path.starts_with(folder),
        });
        around.map(|(_, reload)| reload).chain(self.entries.get(path)).copied().max()
    }

    fn is_folder(&self, path: &Path) -> bool {
        self.contents.contains_key(path)
            || self.entries.keys().any(|entry| entry.parent() == Some(path))
    }

    /// Folders are watched, and not files, since a file is often replaced by a new one.
    fn watch(&self, messages: Sender<Message>) -> notify::Result<RecommendedWatcher> {
        let pass_on = move |event: notify::Result<notify::Event>| {
            let _ = event.map(|event| messages.send(Message::Changed(event)));
        };
        // Reads are not watched, or each reload would cause the next.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let mut watcher =
            RecommendedWatcher::new(pass_on, Config::default().with_event_kinds(kinds))?;
        let parents = self.entries.keys().filter_map(|entry| entry.parent());
        let mut folders = BTreeMap::from_iter(parents.map(|folder| (folder, Reload::Build)));
        folders.extend(self.contents.iter().map(|(folder, &reload)| (folder.as_path(), reload)));
        for (folder, reload) in folders {
            let depth = match reload {
                Reload::Build => RecursiveMode::NonRecursive,
                _ => RecursiveMode::Recursive,
            };
            // A folder that has just gone, or that may not be listed, is no reason to give up the others.
            if let Err(error) = watcher.watch(folder, depth)
                && matches!(error.kind, notify::ErrorKind::MaxFilesWatch)
            {
                return Err(error);
            }
        }
        Ok(watcher)
    }
}
