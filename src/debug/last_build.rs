//! Compares a run with the one that an earlier build made. That build is gone, so only what was kept of its run is used.

use std::sync::Arc;

use anyhow::Result;

use super::compare::{self, Likeness, Pairing};
use crate::diff::{Side, Sides};
use crate::engine::protocol::ViewStyle;
use crate::timeline::{Outcome, Route, Snapshot};

pub struct KeptRun {
    pub route: Arc<Route>,
    pub style: ViewStyle,
    /// For each state. One that was not reached has no outcome.
    pub outcomes: Vec<Option<Arc<Outcome>>>,
    pub snapshots: Vec<Option<Arc<Snapshot>>>,
}

/// Judges each pairing in turn. `Before` is the kept run, and `print` prints a state of the new one.
pub fn judge(
    kept: &KeptRun,
    (route, outcomes): (&Route, &[Option<Arc<Outcome>>]),
    print: impl Fn(usize) -> Result<Arc<Snapshot>>,
    mut tell: impl FnMut(Pairing) -> Result<()>,
) -> Result<()> {
    let routes = Sides([&*kept.route, route]);
    let mut last = Likeness::Unknown;
    for mut pairing in compare::align(routes) {
        let [old, new] = pairing.states.0;
        let reached = Sides([kept.outcomes[old].as_deref(), outcomes[new].as_deref()]);
        let has = |side: Side, is_so: fn(&Outcome) -> bool| reached[side].is_some_and(is_so);
        let went_wrong =
            Sides::from_fn(|side| pairing.moves[side] && has(side, Outcome::went_wrong));
        let are_both = |is_so| Side::BOTH.into_iter().all(|side| has(side, is_so));
        let is_as_before =
            |outcome: &Outcome| !outcome.report.changed && !outcome.report.locations_changed;
        pairing.likeness = match &kept.snapshots[old] {
            _ if went_wrong.0.contains(&true) => Likeness::Failed(went_wrong),
            Some(_) if !are_both(|outcome| outcome.succeeded() && outcome.has_module()) => {
                Likeness::Unknown
            }
            Some(_)
                if are_both(is_as_before)
                    && matches!(last, Likeness::Same | Likeness::Differs(_)) =>
            {
                last
            }
            Some(snapshot) => {
                let diff = pairing.compare(routes, Sides([snapshot.clone(), print(new)?]))?.diff;
                if diff.is_empty() { Likeness::Same } else { Likeness::Differs(diff.counts) }
            }
            None => Likeness::Unknown,
        };
        last = pairing.likeness;
        tell(pairing)?;
    }
    Ok(())
}
