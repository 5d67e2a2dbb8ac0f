//! Follows a log as it is read and as it grows.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::App;
use crate::pipeline::{Action, Plan, Step};
use crate::text_engine::log::Recording;

/// While more keeps coming, what has been read is shown this often, or less as that gets slower.
const SHOWING: Duration = Duration::from_millis(100);
const FIRST_SHOWING: Duration = Duration::from_millis(20);
/// A pipe that is quiet for this long has said what it has to say for now.
const PAUSE: Duration = Duration::from_millis(30);

impl App {
    pub fn is_reading_log(&self) -> bool {
        self.project.recording.as_ref().is_some_and(|recording| !recording.is_complete)
    }

    /// Reads on from wherever it has got to.
    pub fn read_log(&mut self) {
        let Some(log) = self.project.input.log.clone() else { return };
        self.reading = Some(self.start_job(move |_, line| {
            let (mut shown, mut wait) = (Instant::now(), FIRST_SHOWING);
            while !line.cancel_token.is_cancelled() {
                let has_more = log.advance()?;
                if !has_more || shown.elapsed() > wait || log.is_quiet_for(PAUSE) {
                    let started = Instant::now();
                    let (recording, (taken, is_taken)) = (log.recording()?, mpsc::channel::<()>());
                    line.post(move |app| {
                        app.adopt_recording(recording);
                        drop(taken);
                    });
                    // So that a long log does not keep the screen's thread busy.
                    while is_taken.recv_timeout(SHOWING) == Err(RecvTimeoutError::Timeout)
                        && !line.cancel_token.is_cancelled()
                    {}
                    (shown, wait) = (Instant::now(), SHOWING.max(started.elapsed() * 8));
                }
                if !has_more {
                    break;
                }
            }
            Ok(())
        }));
    }

    /// The user's own passes stay, on the snapshot that they were added to.
    pub fn adopt_recording(&mut self, recording: Recording) {
        let steps =
            recording.steps.iter().map(|step| Step::new(Action::Recorded(Arc::clone(step))));
        let (plan, was_empty) = (Plan { steps: steps.collect() }, self.route.plan.steps.is_empty());
        let is_own = self.route.plan.steps.iter().all(|step| step.recorded().is_some())
            && !self.project.goes_on_from_log();
        if is_own {
            self.project.recording = Some(recording);
            self.state = self.state.max(was_empty.into());
            self.adopt_recipe(plan);
        } else {
            self.project
                .recording
                .iter_mut()
                .for_each(|own| own.is_complete = recording.is_complete);
        }
    }
}
