//! Long work in the background that reports as it goes, and stops when nobody wants it any more.

use std::sync::mpsc::Sender;

use anyhow::Result;

use super::{App, Event};
use crate::timeline::{CancelToken, Live};

/// Dropping it stops the work, and nothing more is heard from that.
pub struct Job(CancelToken);

pub struct Line {
    pub cancel_token: CancelToken,
    events: Sender<Event>,
}

impl Line {
    /// Hears how many samples have been run, and of how many.
    pub fn watch(&self, hear: fn(&mut App, (usize, usize))) {
        let events = self.events.clone();
        self.cancel_token.watch(move |done, total| {
            let _ = events.send(Event::Done(Box::new(move |app| hear(app, (done, total)))));
        });
    }

    pub fn post(&self, deed: impl FnOnce(&mut App) + Send + 'static) {
        let cancel_token = self.cancel_token.clone();
        let _ = self.events.send(Event::Done(Box::new(move |app| {
            if !cancel_token.is_cancelled() {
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
        let line = Line { cancel_token: CancelToken::default(), events: self.events.clone() };
        let job = Job(line.cancel_token.clone());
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
        self.0.cancel();
    }
}
