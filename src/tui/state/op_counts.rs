//! The counts of ops behind the chart and each step's summary.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Run, TaskHandle, Tasks};
use crate::engine::protocol::Inventory;
use crate::timeline::Key;

/// A log's steps are counted so many at a time, so that the selected one never waits long.
const COUNTED_AT_ONCE: usize = 16;

#[derive(Default)]
pub struct OpCounts {
    /// The counts of states that are only text, whose steps report none.
    inventories: FxHashMap<Key, Arc<Inventory>>,
    counting: Option<TaskHandle>,
}

impl OpCounts {
    pub fn inventory<'a>(&'a self, run: &'a Run, state: usize) -> Option<&'a Inventory> {
        let counted = run.has_module(state).then(|| last_change(run, state))?;
        let reported = run.outcome(counted)?.report.inventory.as_deref();
        reported.or(self.inventories.get(&run.route.keys[counted]).map(Arc::as_ref))
    }

    /// Counts the ops of the states on screen that have no counts yet.
    pub(super) fn schedule(
        &mut self,
        run: &Run,
        shown: impl Iterator<Item = usize>,
        tasks: &mut Tasks,
    ) {
        if self.counting.is_some() || !run.route.has_text() {
            return;
        }
        let lacking =
            shown.filter(|&state| run.has_module(state) && self.inventory(run, state).is_none());
        let mut states: Vec<usize> =
            lacking.map(|state| last_change(run, state)).take(COUNTED_AT_ONCE).collect();
        states.dedup();
        if states.is_empty() {
            return;
        }
        let route = run.route.clone();
        self.counting = Some(tasks.start_owned((), move |live, task| {
            let count = |state: usize| {
                let inventory = live.inspect(&route, state, |walk| walk.inventory());
                (route.keys[state], Arc::new(inventory.unwrap_or_default()))
            };
            let counted: Vec<_> = states.into_iter().map(count).collect();
            task.post(|app| {
                app.doc.op_counts.inventories.extend(counted);
                app.doc.op_counts.counting = None;
            });
            Ok(())
        }));
    }
}

/// The latest state up to this one whose step changed the module, or else the input.
fn last_change(run: &Run, state: usize) -> usize {
    (1..=state).rfind(|&state| run.has_new_module(state)).unwrap_or(0)
}
