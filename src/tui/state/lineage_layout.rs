//! Lays out by lineage the comparisons that are already on screen, or next to it, as text.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Document, TaskHandle, Tasks};
use crate::debug::transition::Transition;
use crate::diff::Side::{After, Before};
use crate::session::lineage::trace_between;
use crate::sync::lower_priority;
use crate::timeline::{Comparison, Identity, Wanted};

/// Without the whole history, each layout runs a pass twice, so only the nearest steps get one in advance.
const TRACED_AHEAD: usize = 2;

#[derive(Default)]
pub struct LineageLayout {
    task: Option<TaskHandle<Identity>>,
    /// The comparisons that lineage cannot lay out, and which stay as text.
    given_up: FxHashSet<Identity>,
}

impl Document {
    pub(super) fn schedule_lineage_layout(&mut self, tasks: &mut Tasks) {
        let is_known = self.lineage.is_whole();
        let reach = match self.run.progress.is_settled && !self.is_reading_log() {
            true if is_known => usize::MAX,
            true => TRACED_AHEAD,
            false => 0,
        };
        let neighbours = self.neighbours().filter(|&state| self.run.has_new_module(state));
        let next = [self.state].into_iter().chain(neighbours.take(reach)).find_map(|state| {
            let wanted = self.wanted(state);
            let comparison = self.live.comparison(&wanted)?.ok()?;
            let is_due = comparison.diff.rules.is_none()
                && !comparison.diff.is_empty()
                && !comparison.changes_language()
                && !self.lineage_layout.given_up.contains(&wanted.identity());
            is_due.then_some((state, wanted, comparison))
        });
        let Some((state, wanted, comparison)) = next else { return };
        // Work for a neighbour gives way to the selected step.
        let is_outranked = |task: &mut TaskHandle<Identity>| {
            state == self.state && task.subject != wanted.identity()
        };
        self.lineage_layout.task.take_if(is_outranked);
        if self.lineage_layout.task.is_none() {
            self.lineage_layout.task = Some(self.lay_out(wanted, comparison, tasks));
        }
    }

    fn lay_out(
        &self,
        wanted: Wanted,
        by_text: Arc<Comparison>,
        tasks: &mut Tasks,
    ) -> TaskHandle<Identity> {
        let (route, last) = (wanted.route.clone(), wanted.states[After]);
        let changed =
            (wanted.states[Before] + 1..=last).find(|&state| self.run.has_new_module(state));
        let states = changed.map_or(last, |state| state - 1)..=last;
        let known = Transition::of_history(&self.lineage.known.history, &route, states.clone());
        let outcome = self.run.outcome(last).cloned();
        tasks.start_owned(wanted.identity(), move |live, task| {
            // A diff is already on screen, so keys and passes come first.
            lower_priority(None);
            let transition = known.or_else(|| {
                let mut walk = live.reach(&route, *states.start(), &task.cancel_token).ok()?;
                walk.worker.lower_priority();
                trace_between(&mut walk, &route, states, &*outcome?).ok()
            });
            let laid_out =
                transition.map(|transition| transition.compare(by_text.snapshots.clone()));
            let laid_out = laid_out.filter(|comparison| comparison.diff.rules.is_some());
            let has_failed = laid_out.is_none();
            laid_out.into_iter().for_each(|comparison| live.replace(&wanted, &by_text, comparison));
            task.post(move |app| {
                let layout = &mut app.doc.lineage_layout;
                layout.task = None;
                layout.given_up.extend(has_failed.then(|| wanted.identity()));
            });
            Ok(())
        })
    }
}
