//! Work that leaves the screen's thread, and how its result comes back.

use anyhow::Result;

use super::app::{App, Event};
use crate::engine::Engines;
use crate::timeline::Live;

impl App {
    /// Does `work` on another thread, then `finish` on this one. An error becomes a notice.
    pub fn in_background<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Live) -> Result<T> + Send + 'static,
        finish: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.slow_tasks += 1;
        self.spawn(work, |app, result| {
            app.slow_tasks -= 1;
            match result {
                Ok(value) => finish(app, value),
                Err(error) => app.report(&error),
            }
        });
    }

    /// For a question that runs no pass. Keys wait for its answer, so typing ahead is safe.
    pub fn ask_engine<T: Send + 'static>(
        &mut self,
        ask: impl FnOnce(&Engines) -> Result<T> + Send + 'static,
        finish: impl FnOnce(&mut Self, Result<T>) + Send + 'static,
    ) {
        self.quick_tasks += 1;
        self.spawn(
            |live| ask(live.engines()),
            |app, result| {
                app.quick_tasks -= 1;
                // They were meant for what would have followed.
                if result.is_err() {
                    app.typed_ahead.clear();
                }
                finish(app, result);
            },
        );
    }

    pub(super) fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Live) -> Result<T> + Send + 'static,
        finish: impl FnOnce(&mut Self, Result<T>) + Send + 'static,
    ) {
        let (live, events) = (self.live.clone(), self.events.clone());
        std::thread::spawn(move || {
            let result = work(&live);
            drop(live);
            let _ = events.send(Event::Done(Box::new(|app| finish(app, result))));
        });
    }

    pub(super) fn write_pending_export(&mut self) {
        let is_export =
            |&state: &usize| self.route.step(state).is_some_and(|step| step.export().is_some());
        let Some(state) = (1..=self.route.last_state()).find(is_export) else {
            self.pending_export = None;
            return;
        };
        let outcome = self
            .outcome(state)
            .filter(|outcome| self.progress.is_settled && outcome.product.is_some());
        if let Some(outcome) = outcome.cloned()
            && let Some(destination) = self.pending_export.take()
        {
            let write = move |_: &Live| {
                outcome
                    .product
                    .iter()
                    .try_for_each(|product| destination.write(product))
                    .map(|()| destination)
            };
            self.in_background(write, |app, destination| app.say(format!("wrote {destination}")));
        }
    }
}
