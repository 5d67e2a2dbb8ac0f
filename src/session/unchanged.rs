//! Warns of a recipe that changed nothing.
//!
//! Each command has its own way through the steps, but all of them tell the observer, so this is one too.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Observer;
use crate::timeline::{Outcome, Route};

pub struct UnchangedWarning {
    observer: Arc<dyn Observer>,
    /// The state of the recipe's last enabled step. An export may add steps after it.
    recipe_end: usize,
    is_due: AtomicBool,
}

impl UnchangedWarning {
    /// An observer for one run of this route. A route with nothing to run gets its warning at once.
    pub fn around(observer: Arc<dyn Observer>, route: &Route) -> Arc<dyn Observer> {
        let last = (1..=route.last_state()).rfind(|&state| route.action(state).is_some());
        let warning = Self { observer, recipe_end: last.unwrap_or(0), is_due: true.into() };
        if last.is_none() {
            warning.warn_if_due(route);
        }
        Arc::new(warning)
    }

    fn warn_if_due(&self, route: &Route) {
        if self.is_due.swap(false, Ordering::Relaxed) {
            self.observer.diagnostics(route, 0, &Outcome::of_warning(route.why_unchanged()));
        }
    }
}

impl Observer for UnchangedWarning {
    fn diagnostics(&self, route: &Route, state: usize, outcome: &Outcome) {
        self.observer.diagnostics(route, state, outcome);
        if state > 0 && (outcome.report.changed || !outcome.succeeded()) {
            self.is_due.store(false, Ordering::Relaxed);
        } else if state == self.recipe_end {
            self.warn_if_due(route);
        }
    }

    fn progress(&self, message: &str) {
        self.observer.progress(message);
    }

    fn activity(&self) -> Box<dyn Fn(String) + Sync> {
        self.observer.activity()
    }

    fn samples_run(&self, done: usize, total: usize) {
        self.observer.samples_run(done, total);
    }
}
