//! The first step that changes the outputs.

use serde::Serialize;

use super::{SampleCount, StepName};
use crate::debug::diverge::{Search, Trial, Verdict};
use crate::timeline::Route;

#[derive(Serialize)]
pub struct Divergence {
    pub first: Option<DivergingStep>,
    pub steps: Vec<TrialRecord>,
    pub samples: SampleCount,
}

#[derive(Serialize)]
pub struct DivergingStep {
    #[serde(flatten)]
    pub step: StepName,
    pub last_same: usize,
}

#[derive(Serialize)]
pub struct TrialRecord {
    #[serde(flatten)]
    pub step: StepName,
    pub status: TrialStatus,
    pub max_difference: Option<f64>,
    pub reason: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum TrialStatus {
    Reference,
    Same,
    Differs,
    NotRun,
}

impl Divergence {
    pub fn new(search: &Search, route: &Route) -> Self {
        let record = |Trial { state, verdict }: &Trial| {
            let (status, max_difference, reason) = match verdict {
                Verdict::Reference => (TrialStatus::Reference, None, None),
                Verdict::Compared(gap) => {
                    let status =
                        if gap.worst.is_some() { TrialStatus::Differs } else { TrialStatus::Same };
                    (status, Some(gap.largest), gap.worst.clone())
                }
                Verdict::NotRun(reason) => (TrialStatus::NotRun, None, Some(reason.clone())),
            };
            TrialRecord { step: StepName::new(route, *state), status, max_difference, reason }
        };
        Self {
            first: search.first().map(|(state, last_same, _)| DivergingStep {
                step: StepName::new(route, state),
                last_same,
            }),
            steps: search.trials.iter().map(record).collect(),
            samples: SampleCount { count: search.feed.count, random: search.feed.is_random },
        }
    }
}
