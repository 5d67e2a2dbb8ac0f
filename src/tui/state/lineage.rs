//! The history of every op, traced in the background, and that of the one under the cursor.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::{Callback, CodeView, Run, TaskHandle, Tasks};
use crate::debug::lineage::{History, StepLineage};
use crate::debug::op_history::OpHistory;
use crate::engine::protocol::OpId;
use crate::session::lineage::{Lineage, retrace};
use crate::timeline::{Key, Live, Outcome};

/// Tracing runs every pass twice more, so a longer pipeline is traced only on request.
const TRACED_UNASKED: Duration = Duration::from_secs(1);

const TEXT_OPS_TRACED_UNASKED: usize = 200_000;

#[derive(Default)]
pub struct LineageTracker {
    /// The history of the op under the cursor.
    pub op_history: Option<OpHistory>,
    /// The lineage of all ops, as far as it is known.
    pub known: Lineage,
    /// What to do once the history is whole.
    pub when_traced: Option<Callback>,
    /// The outcome of each state that the run has reached.
    outcomes: Vec<Arc<Outcome>>,
    is_wanted: bool,
    traced: FxHashMap<Key, TracedStep>,
    /// Its subject is the last outcome that it traces.
    tracing: Option<TaskHandle<Arc<Outcome>>>,
}

/// A step's lineage holds only for the outcome that it was traced for, which a run may replace.
struct TracedStep {
    outcome: Arc<Outcome>,
    lineage: Arc<StepLineage>,
}

impl LineageTracker {
    /// How many states the whole history has.
    pub fn length(&self) -> usize {
        self.outcomes.len()
    }

    pub fn last_outcome(&self) -> Option<&Arc<Outcome>> {
        self.outcomes.last()
    }

    pub fn is_whole(&self) -> bool {
        self.length() > 0 && self.known.history.0.len() == self.length()
    }

    /// Has the history traced however long that takes. If it could not be traced unasked, it is tried again.
    pub fn want(&mut self, tasks: &Tasks) {
        if !std::mem::replace(&mut self.is_wanted, true) {
            self.tracing.take_if(|task| tasks.has_ended(task));
        }
    }

    /// Takes in the steps that have been traced. Once all of a text's are, its ops get their IDs.
    pub(super) fn advance(&mut self, run: &Run, live: &Live) {
        let keys = &run.route.keys;

        self.outcomes = (0..=run.route.last_state())
            .map_while(|state| {
                run.progress.outcomes.get(state)?.clone().filter(|_| run.is_reached(state))
            })
            .collect();
        let step_lineage =
            |(state, outcome): (usize, &Arc<Outcome>)| match self.traced.get(&keys[state]) {
                _ if state > 0 && keys[state] == keys[state - 1] => Some(Arc::default()),
                traced => traced
                    .filter(|traced| Arc::ptr_eq(&traced.outcome, outcome))
                    .map(|traced| traced.lineage.clone()),
            };
        let history = History(self.outcomes.iter().enumerate().map_while(step_lineage).collect());
        let is_alike = |(a, b): (&Arc<StepLineage>, &Arc<StepLineage>)| {
            Arc::ptr_eq(a, b) || (a.is_empty() && b.is_empty())
        };
        let old = &self.known.history;
        let is_new = history.0.len() != old.0.len() || !history.0.iter().zip(&old.0).all(is_alike);
        self.known = Lineage::new(&run.route, self.outcomes.iter().map(Arc::as_ref), history);
        if is_new {
            self.op_history = None;
            if run.route.has_text() && self.known.history.0.len() == self.length() {
                let labels = (0..self.length())
                    .filter_map(|state| Some((keys[state], self.known.history.labels(state)?)));
                live.label(labels.collect());
            }
        }
    }

    pub(super) fn follow_cursor(&mut self, op: Option<OpId>, code: &mut CodeView) {
        if self.op_history.as_ref().map(|history| history.op) != op {
            self.op_history = op.and_then(|op| OpHistory::of(&self.known.history, op));
        }
        if let Some(history) = &self.op_history {
            code.note_replacements(history.op, &history.stand_ins());
        }
    }

    pub(super) fn schedule(&mut self, run: &Run, is_reading_log: bool, tasks: &mut Tasks) {
        let time: Duration = self.outcomes.iter().map(|outcome| outcome.report.time).sum();
        let has_text = run.route.has_text();
        let changed = self.outcomes.iter().filter(|outcome| outcome.report.changed && has_text);
        let is_small = time < TRACED_UNASKED
            && changed.filter_map(|outcome| outcome.report.op_count).sum::<usize>()
                < TEXT_OPS_TRACED_UNASKED;
        let is_due = run.progress.is_settled && (self.is_wanted || (is_small && !is_reading_log));
        let last = self.outcomes.last().filter(|_| is_due && !self.is_whole());
        self.tracing.take_if(|task| last.is_none_or(|last| !Arc::ptr_eq(last, &task.subject)));
        if let Some(last) = last.filter(|_| self.tracing.is_none()).cloned() {
            self.traced.retain(|key, _| run.route.keys.contains(key));
            self.tracing = Some(self.trace(run, last, tasks));
        }
    }

    fn trace(&self, run: &Run, last: Arc<Outcome>, tasks: &mut Tasks) -> TaskHandle<Arc<Outcome>> {
        let (route, outcomes) = (run.route.clone(), self.outcomes.clone());
        let (is_wanted, first_untraced) = (self.is_wanted, self.known.history.0.len());
        tasks.start_owned(last, move |live, task| {
            let post = |state: usize, lineage: StepLineage| {
                let key = route.keys[state];
                let traced =
                    TracedStep { outcome: outcomes[state].clone(), lineage: Arc::new(lineage) };
                task.post(move |app| _ = app.doc.lineage.traced.insert(key, traced));
            };
            let reach = |state| live.reach(&route, state, &task.cancel_token);
            let traced = retrace(&route, &outcomes, first_untraced, reach, post);
            // Nobody needs to hear that something they did not ask for cannot be had.
            traced.or_else(|error| if is_wanted { Err(error) } else { Ok(()) })
        })
    }
}
