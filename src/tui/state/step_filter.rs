//! Decides which steps are listed. The list, the chart and the keys that change the step all go by it.

use super::{Document, Standing};
use crate::timeline::{Outcome, Status};

impl Document {
    /// The states that are listed, in order. The input and the selected state are always among them.
    pub fn listed_states(&self) -> Vec<usize> {
        (0..=self.run.route.last_state()).filter(|&state| self.is_listed(state)).collect()
    }

    pub fn is_listed(&self, state: usize) -> bool {
        let is_in_use = state == 0 || state == self.state || self.base == Some(state);
        is_in_use
            || !self.is_filtered_out(state)
            || self.run.outcome(state).is_some_and(|outcome| needs_attention(outcome))
    }

    /// The state that is so many listed states from the selected one, or else the first or the last.
    pub fn listed_state_at(&self, distance: isize) -> usize {
        let listed = self.listed_states();
        let here = listed.partition_point(|&state| state < self.state);
        listed[here.saturating_add_signed(distance).min(listed.len() - 1)]
    }

    /// Each way to narrow the list is one condition here.
    fn is_filtered_out(&self, state: usize) -> bool {
        (self.steps.hides_unchanged && self.is_known_unchanged(state))
            || self.leaves_followed_alone(state)
    }

    /// A step that is disabled or has not run may yet change something, and an export has a result of its own.
    fn is_known_unchanged(&self, state: usize) -> bool {
        matches!(self.run.standing(state), Standing::Done(outcome)
            if outcome.status() == Status::Unchanged && outcome.product.is_none())
    }
}

/// No filter hides a step that failed, has diagnostics or printed something.
fn needs_attention(outcome: &Outcome) -> bool {
    outcome.went_wrong()
        || !outcome.report.diagnostics.is_empty()
        || !outcome.output.stdout.is_empty()
        || !outcome.output.stderr.is_empty()
}
