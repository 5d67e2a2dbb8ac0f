//! What the selected step has to show, and which comparisons to have ready.

use std::sync::Arc;

use super::Document;
use crate::diff::{Side, Sides};
use crate::session::generic_form::Fallback;
use crate::teach::summary;
use crate::timeline::{Comparison, ExportedText, Outcome, Wanted};

/// A comparison, or why it could not be made.
pub type ComparisonResult = Result<Arc<Comparison>, String>;

/// How many listed steps on each side of the selected one are compared in advance.
const LOOK_AHEAD: usize = 40;

impl Document {
    /// The outcome whose diagnostics are shown. A parse error is shown whichever step is selected.
    pub fn reported(&self) -> Option<&Arc<Outcome>> {
        self.run.outcome(if self.run.first_failure() == Some(0) { 0 } else { self.state })
    }

    /// The two states that are on screen when this one is selected.
    pub fn compared(&self, state: usize) -> Sides<usize> {
        if !self.run.has_module(state) {
            return Sides([self.run.last_good(state); 2]);
        }
        let base = self.base.filter(|&base| self.run.has_module(base));
        let base = base
            .or((0..state).rev().find(|&earlier| self.run.has_module(earlier)))
            .unwrap_or(state);
        Sides([base.min(state), base.max(state)])
    }

    /// What the diff on screen amounts to: its rules, or until those are known its counts of ops.
    pub fn summary(&self) -> Option<String> {
        let [before, after] = self.compared(self.state).0;
        let inventory = |state| self.op_counts.inventory(&self.run, state);
        let has_changed = (before + 1..=after).any(|state| self.run.has_new_module(state));
        match self.code.rules() {
            Some(rules) => rules.headline(),
            None if self.follower.is_some() || !has_changed => None,
            None => Some(summary(inventory(before)?, inventory(after)?)),
        }
    }

    /// The selected step's comparison, if it is ready.
    pub fn comparison(&mut self) -> Option<ComparisonResult> {
        self.run.outcome(0)?;
        let mut wanted = self.wanted(self.state);
        let mut comparison = self.live.comparison(&wanted);
        if !wanted.style.generic
            && comparison.iter().flatten().any(|shown| Fallback::of(shown, false).is_some())
        {
            self.invalid.push(self.run.route.keys[wanted.states[Side::After]]);
            wanted = self.wanted(self.state);
            comparison = self.live.comparison(&wanted);
        }
        comparison
    }

    /// Asks for the selected comparison, and then for its neighbours.
    pub(super) fn request_comparisons(&self) {
        if self.run.outcome(0).is_none() {
            return;
        }
        let states = [self.state].into_iter().chain(self.neighbours());
        self.live.want(states.map(|state| self.wanted(state)).collect());
    }

    /// The listed states around the selected one that have a module, the nearest first.
    pub(super) fn neighbours(&self) -> impl Iterator<Item = usize> {
        let listed = &self.steps.listed;
        let here = listed.partition_point(|&state| state < self.state);
        (1..=LOOK_AHEAD)
            .flat_map(move |distance| [Some(here + distance), here.checked_sub(distance)])
            .filter_map(|at| listed.get(at?).copied())
            .filter(|&state| self.run.has_module(state))
    }

    pub(super) fn wanted(&self, state: usize) -> Wanted {
        let compared = self.compared(state);
        let mut states = Sides(compared.0.map(|state| self.run.earliest_alike(state)));
        // An export's text is only ever the side after, since later steps go on from the MLIR.
        let after = compared[Side::After];
        let exported = self
            .run
            .outcome(after)
            .and_then(|outcome| ExportedText::of(&self.run.route, after, outcome));
        if exported.is_some() && self.run.has_module(state) {
            states[Side::After] = after;
        }
        let is_invalid = self.invalid.contains(&self.run.route.keys[states[Side::After]]);
        Wanted {
            route: self.run.route.clone(),
            states,
            style: if is_invalid { self.style.in_generic_form() } else { self.style },
        }
    }
}
