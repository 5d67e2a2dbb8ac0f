//! Follows a log as it is read and as it grows.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::{Document, Tasks};
use crate::pipeline::{Action, Plan, Step};
use crate::text_engine::log::Recording;

/// While more keeps coming, what has been read is shown this often, or less as that gets slower.
const SHOWING: Duration = Duration::from_millis(100);
const FIRST_SHOWING: Duration = Duration::from_millis(20);
/// A pipe that is quiet for this long has said what it has to say for now.
const PAUSE: Duration = Duration::from_millis(30);

/// Reads on from wherever the document's log has got to, unless that is its end.
pub fn start_reading(doc: &mut Document, tasks: &mut Tasks) {
    let Some(log) = doc.project.input.log.clone().filter(|_| doc.is_reading_log()) else { return };
    doc.reading_log = Some(tasks.start_owned((), move |_, task| {
        let (mut shown, mut wait) = (Instant::now(), FIRST_SHOWING);
        while !task.cancel_token.is_cancelled() {
            let has_more = log.advance()?;
            if !has_more || shown.elapsed() > wait || log.is_quiet_for(PAUSE) {
                let started = Instant::now();
                let (recording, (taken, is_taken)) = (log.recording()?, mpsc::channel::<()>());
                task.post(move |app| {
                    adopt_recording(&mut app.doc, recording);
                    drop(taken);
                });
                // Waiting until it is taken keeps a long log from flooding the screen's thread.
                while is_taken.recv_timeout(SHOWING) == Err(RecvTimeoutError::Timeout)
                    && !task.cancel_token.is_cancelled()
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

/// Shows the steps that have been read. The user's own passes stay, on the snapshot that they were added to.
pub fn adopt_recording(doc: &mut Document, recording: Recording) {
    let steps = recording.steps.iter().map(|step| Step::new(Action::Recorded(Arc::clone(step))));
    let (plan, was_empty) = (Plan { steps: steps.collect() }, doc.run.route.plan.steps.is_empty());
    let is_only_log = doc.run.route.plan.steps.iter().all(|step| step.recorded().is_some())
        && !doc.project.goes_on_from_log();
    if is_only_log {
        doc.project.recording = Some(recording);
        doc.state = doc.state.max(was_empty.into());
        doc.adopt_recipe(plan);
    } else {
        doc.project.recording.iter_mut().for_each(|kept| kept.is_complete = recording.is_complete);
    }
}
