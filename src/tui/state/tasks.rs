//! The registry of all work that leaves the screen's thread, and the way back for its results.

use std::sync::mpsc::Sender;

use anyhow::Result;

use super::{App, Callback, Event};
use crate::engine::Engines;
use crate::timeline::{CancelToken, Live};

/// Decides what waits for a task and what stops it. The header shows the status of the earliest kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaskKind {
    /// Leaving does not wait for it, since an installation that is cut off leaves nothing behind.
    Install,
    /// When it is cancelled, it still writes and shows its best result.
    Reduce,
    /// The search for the first step that changes the outputs.
    Diverge,
    /// A question that runs no pass. Keys wait for its answer, so typing ahead is safe.
    Question,
    /// Something that the user asked to see. Esc stops it.
    Lookup,
    /// Writes a file, so leaving waits for it.
    Write,
    /// Work that lasts as long as its [`TaskHandle`].
    Owned,
}

pub struct Tasks {
    live: Live,
    events: Sender<Event>,
    entries: Vec<Entry>,
    next_id: u64,
}

/// Dropping it stops the task, and nothing more is heard from that.
pub struct TaskHandle<Subject = ()> {
    /// What the task is working on, by which its owner tells whether it is still wanted.
    pub subject: Subject,
    id: u64,
    cancel_token: CancelToken,
}

/// What a task has on its own thread.
#[derive(Clone)]
pub struct TaskContext {
    pub cancel_token: CancelToken,
    id: u64,
    events: Sender<Event>,
}

struct Entry {
    id: u64,
    kind: TaskKind,
    cancel_token: CancelToken,
    status: Option<String>,
    /// The result of a task that has ended, while it waits for the screen to be free.
    result: Option<Callback>,
}

impl TaskKind {
    /// Whether its result may open a popup or move the selection, and so must not come while the user is typing.
    fn takes_the_screen(self) -> bool {
        matches!(self, Self::Reduce | Self::Diverge | Self::Lookup)
    }
}

impl Tasks {
    pub fn new(live: Live, events: Sender<Event>) -> Self {
        Self { live, events, entries: Vec::new(), next_id: 0 }
    }

    /// Does `work` on another thread, then `finish` on this one. An error becomes a notice.
    pub fn start<T: Send + 'static>(
        &mut self,
        kind: TaskKind,
        work: impl FnOnce(&Live, &TaskContext) -> Result<T> + Send + 'static,
        finish: impl FnOnce(&mut App, T) + Send + 'static,
    ) {
        self.spawn(kind, work, finish);
    }

    /// Starts work that hands over its results with [`TaskContext::post`]. An error becomes a notice.
    pub fn start_owned<Subject>(
        &mut self,
        subject: Subject,
        work: impl FnOnce(&Live, &TaskContext) -> Result<()> + Send + 'static,
    ) -> TaskHandle<Subject> {
        let TaskContext { id, cancel_token, .. } = self.spawn(TaskKind::Owned, work, |_, ()| {});
        TaskHandle { subject, id, cancel_token }
    }

    /// Starts a [`TaskKind::Question`].
    pub fn ask_engine<T: Send + 'static>(
        &mut self,
        ask: impl FnOnce(&Engines) -> Result<T> + Send + 'static,
        finish: impl FnOnce(&mut App, Result<T>) + Send + 'static,
    ) {
        self.start(
            TaskKind::Question,
            |live, _| Ok(ask(live.engines())),
            |app, answer| {
                // The keys that were typed ahead were meant for what would have followed.
                if answer.is_err() {
                    app.typed_ahead.clear();
                }
                finish(app, answer);
            },
        );
    }

    /// Returns whether there was a task of this kind to stop.
    pub fn cancel(&mut self, kind: TaskKind) -> bool {
        let was_pending = self.is_pending(kind);
        self.entries
            .iter()
            .filter(|entry| entry.kind == kind)
            .for_each(|entry| entry.cancel_token.cancel());
        was_pending
    }

    /// Stops the tasks whose results mean nothing for another document.
    pub fn cancel_for_document(&mut self) {
        for kind in [TaskKind::Diverge, TaskKind::Question, TaskKind::Lookup] {
            self.cancel(kind);
        }
    }

    /// Whether a result of this kind is still to come.
    pub fn is_pending(&self, kind: TaskKind) -> bool {
        self.entries.iter().any(|entry| entry.kind == kind && entry.is_wanted())
    }

    pub fn has_ended<Subject>(&self, handle: &TaskHandle<Subject>) -> bool {
        self.entries.iter().all(|entry| entry.id != handle.id)
    }

    pub fn holds_keys(&self) -> bool {
        self.is_pending(TaskKind::Question)
    }

    pub fn is_writing(&self) -> bool {
        self.working().any(|entry| matches!(entry.kind, TaskKind::Write | TaskKind::Reduce))
    }

    /// Whether every thread has ended, also those of cancelled tasks.
    pub fn is_idle(&self) -> bool {
        self.working().next().is_none()
    }

    /// How far the most important task has got.
    pub fn status(&self) -> Option<&str> {
        let reporting = self.working().filter(|entry| entry.is_wanted() && entry.status.is_some());
        reporting.min_by_key(|entry| entry.kind)?.status.as_deref()
    }

    /// The oldest result that has been waiting for the screen.
    pub(super) fn take_waiting_result(&mut self) -> Option<Callback> {
        self.entries.retain(|entry| entry.result.is_none() || entry.is_wanted());
        let index = self.entries.iter().position(|entry| entry.result.is_some())?;
        self.entries.remove(index).result
    }

    fn working(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.result.is_none())
    }

    fn spawn<T: Send + 'static>(
        &mut self,
        kind: TaskKind,
        work: impl FnOnce(&Live, &TaskContext) -> Result<T> + Send + 'static,
        finish: impl FnOnce(&mut App, T) + Send + 'static,
    ) -> TaskContext {
        let (id, cancel_token) = (self.next_id, CancelToken::default());
        self.next_id += 1;
        self.entries.push(Entry {
            id,
            kind,
            cancel_token: cancel_token.clone(),
            status: None,
            result: None,
        });
        let context = TaskContext { cancel_token, id, events: self.events.clone() };
        let (live, task) = (self.live.clone(), context.clone());
        std::thread::spawn(move || {
            let outcome = work(&live, &task);
            drop(live);
            let result: Callback = Box::new(|app| match outcome {
                Ok(value) => finish(app, value),
                Err(error) => app.report(&error),
            });
            task.send(move |app| {
                if let Some(result) = app.tasks.end(id, result) {
                    result(app);
                }
            });
        });
        context
    }

    /// Returns the result if it is to be applied at once.
    fn end(&mut self, id: u64, result: Callback) -> Option<Callback> {
        let index = self.entries.iter().position(|entry| entry.id == id)?;
        if self.entries[index].kind.takes_the_screen() {
            self.entries[index].result = Some(result);
            return None;
        }
        self.entries.remove(index).is_wanted().then_some(result)
    }
}

impl Entry {
    fn is_wanted(&self) -> bool {
        self.kind == TaskKind::Reduce || !self.cancel_token.is_cancelled()
    }
}

impl TaskContext {
    /// Changes the state on the screen's thread, unless the task has been cancelled by then.
    /// This does not wait for the user, so `change` must open no popup.
    pub fn post(&self, change: impl FnOnce(&mut App) + Send + 'static) {
        let cancel_token = self.cancel_token.clone();
        self.send(move |app| {
            if !cancel_token.is_cancelled() {
                change(app);
            }
        });
    }

    /// Says in the header how far the task has got.
    pub fn set_status(&self, status: String) {
        let id = self.id;
        self.send(move |app| {
            if let Some(entry) = app.tasks.entries.iter_mut().find(|entry| entry.id == id) {
                entry.status = Some(status);
            }
        });
    }

    /// `listener` gets how many samples have been run, and of how many.
    pub fn watch_samples(&self, listener: fn(&mut App, usize, usize)) {
        // The token keeps this closure, so the closure must not keep the token.
        let events = self.events.clone();
        self.cancel_token.watch(move |done, total| {
            let _ = events.send(Event::Done(Box::new(move |app| listener(app, done, total))));
        });
    }

    fn send(&self, callback: impl FnOnce(&mut App) + Send + 'static) {
        let _ = self.events.send(Event::Done(Box::new(callback)));
    }
}

impl<Subject> Drop for TaskHandle<Subject> {
    fn drop(&mut self) {
        self.cancel_token.cancel();
    }
}
