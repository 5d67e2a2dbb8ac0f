//! Cancels work from another thread, whichever workers it has by then, and tells how far it is.

use std::sync::{Arc, Mutex};

use crate::engine::{Interrupter, Worker};
use crate::sync::lock;

#[derive(Clone, Default)]
pub struct CancelToken(Arc<Mutex<Held>>);

#[derive(Default)]
struct Held {
    workers: Vec<Interrupter>,
    is_cancelled: bool,
    count: (usize, usize),
    watcher: Option<Arc<dyn Fn(usize, usize) + Send + Sync>>,
}

impl CancelToken {
    pub fn cancel(&self) {
        let mut held = lock(&self.0);
        held.is_cancelled = true;
        held.workers.iter().for_each(Interrupter::interrupt);
    }

    pub fn is_cancelled(&self) -> bool {
        lock(&self.0).is_cancelled
    }

    /// The watcher gets how many samples have been run, and of how many.
    pub fn watch(&self, watcher: impl Fn(usize, usize) + Send + Sync + 'static) {
        lock(&self.0).watcher = Some(Arc::new(watcher));
    }

    /// How many samples have been run, and of how many, while that goes on.
    pub fn counted(&self) -> Option<(usize, usize)> {
        Some(lock(&self.0).count).filter(|(done, total)| done < total)
    }

    pub(super) fn count(&self, done: usize, total: usize) {
        let mut held = lock(&self.0);
        held.count = (done, total);
        let watcher = held.watcher.clone();
        drop(held);
        watcher.iter().for_each(|watcher| watcher(done, total));
    }

    pub(super) fn register(&self, worker: &Worker) {
        let mut held = lock(&self.0);
        if held.is_cancelled {
            worker.interrupter().interrupt();
        }
        held.workers.retain(Interrupter::has_worker);
        held.workers.push(worker.interrupter());
    }
}
