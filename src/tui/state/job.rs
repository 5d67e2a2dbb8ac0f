//! Long work in the background that reports as it goes, and stops when nobody wants it any more.

use std::sync::mpsc::Sender;

use anyhow::Result;

use super::{App, Event};
use crate::timeline::{Leash, Live};

/// Dropping it stops the work, and nothing more is heard from that.
pub struct Job(Leash);

pub struct Line {
    pub leash: Leash,
    events: Sender<Event>,
}

impl Line {
    /// Hears how many samples have been run, and of how many.
    pub fn watch(&self, hear: fn(&mut App, (usize, usize))) {
        let events = self.events.clone();
        self.leash.watch(move |done, total| {
            let _ = events.send(Event::Done(Box::new(move |app| hear(app, (done, total)))));
        });
    }

    pub fn post(&self, deed: impl FnOnce(&mut App) + Send + 'static) {
        let leash = self.leash.clone();
        let _ = self.events.send(Event::Done(Box::new(move |app| {
            if !leash.is_pulled() {
                deed(app);
            }
        })));
    }
}

impl App {
    /// An error becomes a notice.
    pub fn start_job(
        &mut self,
        work: impl FnOnce(&Live, &Line) -> Result<()> + Send + 'static,
    ) -> Job {
        let line = Line { leash: Leash::default(), events: self.events.clone() };
        let job = Job(line.leash.clone());
        self.jobs += 1;
        let work = move |live: &Live| {
            if let Err(error) = work(live, &line) {
                line.post(move |app| app.report(&error));
            }
            Ok(())
        };
        self.spawn(work, |app, _| app.jobs -= 1);
        job
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.0.interrupt();
    }
}
