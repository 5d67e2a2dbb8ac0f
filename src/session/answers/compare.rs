//! Two runs side by side, and the first step at which they differ.

use serde::Serialize;

use super::StepName;
use crate::debug::compare::{Likeness, Pairing, first_difference};
use crate::diff::{Counts, Side, Sides};
use crate::timeline::Route;

#[derive(Serialize)]
pub struct RunComparison {
    pub first_difference: Option<PairingRecord>,
    pub steps: Vec<PairingRecord>,
}

#[derive(Serialize)]
pub struct PairingRecord {
    /// The step that the first run took, if it took one.
    pub first: Option<StepName>,
    pub second: Option<StepName>,
    pub status: PairingStatus,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PairingStatus {
    Same,
    SameParts,
    Differs,
    BothFail,
    FirstFails,
    SecondFails,
    Unknown,
}

impl RunComparison {
    pub fn new(pairings: &[Pairing], routes: Sides<&Route>) -> Self {
        let record = |pairing| PairingRecord::new(pairing, routes);
        Self {
            first_difference: first_difference(pairings).map(|at| record(&pairings[at])),
            steps: pairings.iter().map(record).collect(),
        }
    }
}

impl PairingRecord {
    fn new(pairing: &Pairing, routes: Sides<&Route>) -> Self {
        let [first, second] = Side::BOTH.map(|side| {
            pairing.moves[side].then(|| StepName::new(routes[side], pairing.states[side]))
        });
        let status = match pairing.likeness {
            Likeness::Same => PairingStatus::Same,
            Likeness::SameParts => PairingStatus::SameParts,
            Likeness::Differs(_) => PairingStatus::Differs,
            Likeness::Failed(Sides([true, true])) => PairingStatus::BothFail,
            Likeness::Failed(Sides([true, false])) => PairingStatus::FirstFails,
            Likeness::Failed(_) => PairingStatus::SecondFails,
            Likeness::Unknown => PairingStatus::Unknown,
        };
        let counts = if let Likeness::Differs(counts) = pairing.likeness {
            counts
        } else {
            Counts::default()
        };
        Self { first, second, status, counts }
    }
}
