//! The chart of ops by dialect, with the workbench's choice of dialects and of scale.

use serde::Serialize;

use super::data::StepData;
use crate::present::chart::{DialectCounts, Scale, main_dialects};

/// `panels.js` has this many colours, and grey for the other dialects.
const COLOURS: usize = 9;

#[derive(Serialize)]
pub struct Chart {
    dialects: Vec<String>,
    is_logarithmic: bool,
    /// For each step, the height of its bar from 0 to 1.
    heights: Vec<f32>,
}

impl Chart {
    pub fn new(steps: &[StepData]) -> Self {
        let states = steps.iter().flat_map(|step| &step.dialects).map(|counts| {
            DialectCounts::from_iter(counts.iter().map(|(name, &count)| (name.as_str(), count)))
        });
        let dialects = main_dialects(&Vec::from_iter(states), COLOURS);
        let counts = steps.iter().map(|step| step.ops.unwrap_or(0));
        let scale = Scale::new(counts.clone());
        Self {
            dialects: dialects.into_iter().map(Into::into).collect(),
            is_logarithmic: scale.is_logarithmic,
            heights: counts.map(|count| scale.height(count) as f32).collect(),
        }
    }
}
