//! The build that the steps run with, and what is kept of each run for when that is replaced.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Callback, Document, TaskHandle, Tasks, Verdicts};
use crate::debug::last_build::KeptRun;
use crate::engine::protocol::ViewStyle;
use crate::timeline::{Build, Dependency, Key, Route, Snapshot};

const MOST_KEPT_BYTES: usize = 256 << 20;

/// One build may link several files. If no key is pressed, changes this close together count as one.
const ONE_BUILD: Duration = Duration::from_secs(10);

/// How much is read again. Each includes those before it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reload {
    /// Tools, plug-ins, and the files that options name.
    #[default]
    Build,
    /// The input, the recipe and the samples.
    Input,
    /// Every step runs again, whether or not a file has changed.
    Everything,
}

#[derive(Clone, Copy, Default)]
pub struct Reloading {
    pub reload: Reload,
    pub has_new_build: bool,
}

#[derive(Default)]
pub struct Rebuilds {
    pub build: Build,
    /// The real paths of the build's files that are open for writing.
    pub being_written: Vec<PathBuf>,
    /// When the build was last replaced, unless a key has been pressed since.
    pub unseen_since: Option<Instant>,
    /// What the last reload should have read, if it failed.
    pub failed_reload: Reload,
    /// Opens the view that a reload closed, once the steps have run.
    pub reopening: Option<Callback>,
    pub last_run: Option<Arc<KeptRun>>,
    /// Whether that run is from other files, and not just from before everything was run again.
    is_of_other_files: bool,
    snapshots: FxHashMap<Key, Arc<Snapshot>>,
    /// Its subject is the route's last key, and the style of the snapshots.
    keeping: Option<TaskHandle<(Key, ViewStyle)>>,
}

impl Document {
    /// Whether what is shown may no longer be what the files on disk give.
    pub fn is_stale(&self) -> bool {
        let is_replacing = self.reloading.as_ref().is_some_and(|task| task.subject.has_new_build);
        self.stale.is_some() || self.run.route.awaited().is_some() || is_replacing
    }

    /// Must come just before a route of a new build is followed.
    pub fn leave_build(&mut self, has_other_files: bool) {
        let (run, rebuilds) = (&self.run, &mut self.rebuilds);
        let was_seen = rebuilds.unseen_since.is_none_or(|since| since.elapsed() > ONE_BUILD);
        let is_better = rebuilds.last_run.is_none()
            || !rebuilds.is_of_other_files
            || (was_seen && has_other_files);
        let has_loaded = run.outcome(0).is_some_and(|loaded| loaded.succeeded());
        if let Some(keeping) = rebuilds.keeping.take().filter(|_| is_better && has_loaded) {
            let states = || 0..=run.route.last_state();
            let snapshot =
                |state| rebuilds.snapshots.get(&run.route.keys[run.earliest_alike(state)]);
            rebuilds.last_run = Some(Arc::new(KeptRun {
                route: run.route.clone(),
                style: keeping.subject.1,
                outcomes: states().map(|state| run.outcome(state).cloned()).collect(),
                snapshots: states().map(|state| snapshot(state).cloned()).collect(),
            }));
            rebuilds.is_of_other_files = has_other_files;
        }
        rebuilds.unseen_since = Some(Instant::now());
        self.verdicts = Verdicts::default();
        self.steps.asked_engines.clear();
    }

    /// Shows whether a file is awaited, and leaves the run alone otherwise.
    pub fn refresh_awaited(&mut self) {
        let route = &self.run.route;
        let source = route.source.clone().with_build(&self.rebuilds.build);
        if Route::new(source, route.plan.clone()).awaited() != route.awaited() {
            self.follow(route.plan.clone());
        }
    }

    /// Keeps the cursor and what is followed, though the ops that the steps make may get other IDs.
    pub fn keep_place_from(&mut self, old: &Route, old_state: usize) {
        let new = &self.run.route;
        if old.source.input_key != new.source.input_key {
            return;
        }
        if old.keys.get(old_state) != new.keys.get(self.state) {
            self.code.anchor_by_text();
        }
        self.follower.iter_mut().for_each(|follower| follower.carry_over(old.keys[0], new.keys[0]));
    }

    /// A tool must be watched even while no step can be made for it.
    pub fn depend_on_engines(&self) {
        let named = self.project.recipe.stages.iter().filter_map(|stage| stage.engine);
        let tools = named.chain(self.project.chosen).flat_map(Dependency::of_engine);
        tools.for_each(|tool| _ = self.rebuilds.build.version(tool));
    }

    /// A build is gone by the time that its successor is noticed, so each run is printed while it lasts.
    pub(super) fn keep_run(&mut self, tasks: &mut Tasks) {
        let (run, style, rebuilds) = (&self.run, self.style, &mut self.rebuilds);
        let subject = (run.route.keys[run.route.last_state()], style);
        let old_subject = rebuilds.keeping.as_ref().map(|task| task.subject);
        if !run.progress.is_settled || self.code.is_waiting || old_subject == Some(subject) {
            return;
        }
        if !run.route.has_files() {
            return rebuilds.keeping = None;
        }
        let is_restyled = old_subject.is_none_or(|(_, old)| old != style);
        rebuilds.snapshots.retain(|key, _| !is_restyled && run.route.keys.contains(key));
        let mut bytes: usize = rebuilds.snapshots.values().map(|kept| kept.byte_size()).sum();
        let selected = run.has_module(self.state).then(|| run.earliest_alike(self.state));
        let is_own = |&state: &usize| run.has_module(state) && run.earliest_alike(state) == state;
        let others = (0..=run.route.last_state()).filter(|&state| Some(state) != selected);
        let mut states = Vec::from_iter(selected.into_iter().chain(others.filter(is_own)));
        states.retain(|&state| !rebuilds.snapshots.contains_key(&run.route.keys[state]));
        let route = run.route.clone();
        rebuilds.keeping = Some(tasks.start_owned(subject, move |live, task| {
            for state in states.into_iter().take_while(|_| !task.cancel_token.is_cancelled()) {
                let Ok(snapshot) = live.snapshot(&route, state, style) else { continue };
                bytes += snapshot.byte_size();
                // Printing may have run steps again, and so with files that are no longer the build's.
                if bytes > MOST_KEPT_BYTES || !route.is_current() {
                    break;
                }
                let key = route.keys[state];
                task.post(move |app| _ = app.doc.rebuilds.snapshots.insert(key, snapshot));
            }
            Ok(())
        }));
    }
}
