//! Which values of several programs to compare, and what comes of that.

use serde::{Deserialize, Serialize};

use crate::numerics::{Errors, Slice};

/// Runs the open programs in order on each sample, and compares their values.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trial {
    /// One for each program. The samples are for the first.
    pub runs: Vec<Run>,
    pub probes: Vec<Probe>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub inputs: Vec<Place>,
    /// Whether a large model may leave out most of the samples.
    pub is_spot_check: bool,
}

/// Where a trial has a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    Sample(usize),
    /// The same input, rounded as a program takes it.
    Input {
        program: usize,
        index: usize,
    },
    Result {
        program: usize,
        index: usize,
    },
}

/// Compares two values. Its answer is a [`Tally`].
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Probe {
    pub real: Place,
    pub stand_in: Place,
    pub depth: Depth,
    /// Whether it counts only the samples that a spot check runs.
    pub is_spot_check: bool,
}

/// What a probe finds besides the sums.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Depth {
    Sums,
    /// Each slice, each sample, and the error of the values beyond these limits.
    Layer {
        limits: Option<[f32; 2]>,
    },
    /// Each slice, each sample, and the place of each row's largest value.
    Output,
    /// How many are equal.
    Integers,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub errors: Errors,
    /// For each axis, its slices. An axis whose size varies has none.
    pub axes: Vec<Vec<Slice>>,
    pub whole: Slice,
    /// The part of the noise that is from values beyond the limits.
    pub clipped_noise: f64,
    /// Of an output's rows, those whose largest value is in the same place. Of integers, the equal ones.
    pub agreeing: u64,
    pub choices: u64,
    pub samples: u64,
    /// The samples that keep less than [`crate::numerics::POOR`].
    pub poor_samples: u64,
    /// The samples in which the two have different shapes, which the other figures leave out.
    pub misshapen_samples: u64,
}

impl Tally {
    pub fn is_mostly_poor(&self) -> bool {
        self.poor_samples * 2 > self.samples
    }

    /// Whether most samples are poor and the whole is not, so that the others have most of the signal.
    pub fn hides_poor_samples(&self) -> bool {
        self.is_mostly_poor() && self.errors.sqnr() >= crate::numerics::POOR + 3.0
    }

    pub fn add(&mut self, other: &Self) {
        self.errors.add(&other.errors);
        self.whole.add(&other.whole);
        self.clipped_noise += other.clipped_noise;
        self.agreeing += other.agreeing;
        self.choices += other.choices;
        self.samples += other.samples;
        self.poor_samples += other.poor_samples;
        self.misshapen_samples += other.misshapen_samples;
        if self.axes.is_empty() {
            self.axes.clone_from(&other.axes);
        } else if !other.axes.is_empty() {
            let has_same_rank = self.axes.len() == other.axes.len();
            for (axis, slices) in self.axes.iter_mut().enumerate() {
                match other
                    .axes
                    .get(axis)
                    .filter(|more| has_same_rank && more.len() == slices.len())
                {
                    Some(more) => slices.iter_mut().zip(more).for_each(|(all, more)| all.add(more)),
                    None => slices.clear(),
                }
            }
        }
    }
}
