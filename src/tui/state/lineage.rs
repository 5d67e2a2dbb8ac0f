//! The history of every op, traced in the background, and the story of the one under the cursor.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use rustc_hash::FxHashMap;

use super::App;
use super::app::Callback;
use super::job::Job;
use crate::debug::lineage::{History, StepLineage, blame};
use crate::debug::op_history::OpHistory;
use crate::engine::protocol::OpId;
use crate::timeline::{Key, Outcome};

/// Tracing runs every pass twice more, so a longer pipeline is traced only on request.
const TRACED_UNASKED: Duration = Duration::from_secs(1);

const TEXT_OPS_TRACED_UNASKED: usize = 200_000;

#[derive(Default)]
pub struct Lineage {
    pub story: Option<OpHistory>,
    /// As far as it is known.
    pub history: History,
    /// How many states the whole history has.
    pub length: usize,
    /// Of each state that has run.
    last_ids: Vec<OpId>,
    has_text: bool,
    pub is_wanted: bool,
    /// What to do once the history is whole.
    pub when_traced: Option<Callback>,
    /// Each belongs to the outcome beside it, which a run may replace.
    chapters: FxHashMap<Key, (Arc<Outcome>, Arc<StepLineage>)>,
    /// With the last outcome that it traces.
    job: Option<(Arc<Outcome>, Job)>,
}

impl Lineage {
    pub fn is_whole(&self) -> bool {
        self.length > 0 && self.history.0.len() == self.length
    }
}

impl App {
    pub fn cursor_op(&self) -> Option<OpId> {
        let snapshot = &self.code.comparison.as_ref()?.snapshots[self.code.cursor.side];
        Some(snapshot.op_at(self.code.cursor_line()?)?.id).filter(|_| !self.is_aside())
    }

    /// The state whose step made an op. Of a text, that is known only once it is traced.
    pub fn maker_of(&self, op: OpId) -> Option<usize> {
        if self.lineage.has_text {
            self.lineage.history.birth_of(op)
        } else {
            Some(blame(&self.lineage.last_ids, op))
        }
    }

    pub(super) fn update_history(&mut self) {
        let is_reading = self.is_reading_log();
        self.lineage.has_text = self.route.has_text();
        let outcomes: Vec<Arc<Outcome>> = (0..=self.route.last_state())
            .map_while(|state| {
                self.progress.outcomes.get(state)?.clone().filter(|_| self.is_reached(state))
            })
            .collect();
        let (lineage, keys) = (&mut self.lineage, &self.route.keys);
        let highest = |highest: &mut OpId, outcome: &Arc<Outcome>| {
            *highest = outcome.report.last_id.max(*highest);
            Some(*highest)
        };
        lineage.last_ids = outcomes.iter().scan(0, highest).collect();
        let chapter =
            |(state, outcome): (usize, &Arc<Outcome>)| match lineage.chapters.get(&keys[state]) {
                _ if state > 0 && keys[state] == keys[state - 1] => Some(Arc::default()),
                known => known
                    .filter(|known| Arc::ptr_eq(&known.0, outcome))
                    .map(|known| known.1.clone()),
            };
        let history = History(outcomes.iter().enumerate().map_while(chapter).collect());
        let is_alike = |(a, b): (&Arc<StepLineage>, &Arc<StepLineage>)| {
            Arc::ptr_eq(a, b) || (a.is_empty() && b.is_empty())
        };
        if history.0.len() != lineage.history.0.len()
            || !history.0.iter().zip(&lineage.history.0).all(is_alike)
        {
            (lineage.history, lineage.story) = (history, None);
            if lineage.has_text && lineage.history.0.len() == outcomes.len() {
                let labels = (0..outcomes.len())
                    .filter_map(|state| Some((keys[state], lineage.history.labels(state)?)));
                self.live.label(labels.collect());
            }
        }
        lineage.length = outcomes.len();

        let time: Duration = outcomes.iter().map(|outcome| outcome.report.time).sum();
        let changed = outcomes.iter().filter(|outcome| outcome.report.changed && lineage.has_text);
        let is_small = time < TRACED_UNASKED
            && changed.filter_map(|outcome| outcome.report.op_count).sum::<usize>()
                < TEXT_OPS_TRACED_UNASKED;
        let is_due = self.progress.is_settled && (lineage.is_wanted || (is_small && !is_reading));
        let last = outcomes.last().filter(|_| is_due && !lineage.is_whole());
        lineage.job.take_if(|job| last.is_none_or(|last| !Arc::ptr_eq(last, &job.0)));
        if let Some(last) = last.filter(|_| lineage.job.is_none()).cloned() {
            lineage.chapters.retain(|key, _| keys.contains(key));
            self.lineage.job = Some((last, self.trace(outcomes)));
        }
    }

    pub(super) fn update_story(&mut self) {
        let op = self.cursor_op();
        if self.lineage.story.as_ref().map(|story| story.op) != op {
            self.lineage.story = op.and_then(|op| OpHistory::of(&self.lineage.history, op));
        }
        if let Some(story) = &self.lineage.story {
            self.code.note_heirs(story.op, &story.stand_ins());
        }
    }

    fn trace(&mut self, outcomes: Vec<Arc<Outcome>>) -> Job {
        let (route, is_wanted, has_text) =
            (self.route.clone(), self.lineage.is_wanted, self.lineage.has_text);
        // The ops of a text are known only by tracing them from the start.
        let first = if has_text { 0 } else { self.lineage.history.0.len() };
        self.start_job(move |live, line| {
            let file = |state: usize, chapter: StepLineage| {
                let (key, entry) =
                    (route.keys[state], (outcomes[state].clone(), Arc::new(chapter)));
                line.post(move |app| _ = app.lineage.chapters.insert(key, entry));
            };
            let follow = || {
                let mut walk = live.reach(&route, first.saturating_sub(1), &line.cancel_token)?;
                let start = StepLineage::of_start(&mut walk)?;
                if first == 0 {
                    file(0, start);
                }
                for state in
                    (first.max(1)..outcomes.len()).filter(|&state| route.action(state).is_some())
                {
                    let (again, chapter) = StepLineage::of_step(&mut walk, &route, state)?;
                    let is_same = again
                        .is_none_or(|again| again.report.last_id == outcomes[state].report.last_id);
                    ensure!(
                        is_same || has_text,
                        "{} gives another result each time, so its ops cannot be traced",
                        route.label(state)
                    );
                    file(state, chapter);
                }
                Ok(())
            };
            // Nobody needs to hear that something they did not ask for cannot be had.
            follow().or_else(|error| if is_wanted { Err(error) } else { Ok(()) })
        })
    }

    /// Has a history that could not be traced unasked tried again.
    pub fn want_history(&mut self) {
        if !std::mem::replace(&mut self.lineage.is_wanted, true) && self.jobs == 0 {
            self.lineage.job = None;
        }
    }
}
