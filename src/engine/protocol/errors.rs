//! How far some values are from those that they stand for.

use serde::{Deserialize, Serialize};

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
    /// Each slice, and the error of the values beyond these limits.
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
    /// The samples that keep less than [`POOR`].
    pub poor_samples: u64,
    /// The samples in which the two have different shapes, which the other figures leave out.
    pub misshapen_samples: u64,
}

/// The values that have one index along one axis, in all samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub signal: f32,
    pub noise: f32,
    /// The lowest and the highest.
    pub real: [f32; 2],
    pub stand_in: [f32; 2],
}

/// Below this many decibels, a tenth of a value is error.
pub const POOR: f64 = 20.0;

/// Running sums, so that memory does not grow with the number of values.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Errors {
    pub count: u64,
    /// Pairs with a NaN or an infinity in them, which the other figures leave out.
    pub not_finite: u64,
    /// The sums of the squares of the true values, of the others, and of their differences.
    pub signal: f64,
    pub stand_in: f64,
    pub noise: f64,
    pub largest: f64,
}

impl Errors {
    #[inline]
    pub fn add_pair(&mut self, real: f64, stand_in: f64) {
        let error = (real - stand_in).abs();
        if !error.is_finite() {
            // A mask of infinities that comes through as it was is no error.
            self.not_finite += u64::from(real != stand_in);
            return;
        }
        self.count += 1;
        self.signal += real * real;
        self.stand_in += stand_in * stand_in;
        self.noise += error * error;
        self.largest = if error > self.largest { error } else { self.largest };
    }

    pub fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.not_finite += other.not_finite;
        self.signal += other.signal;
        self.stand_in += other.stand_in;
        self.noise += other.noise;
        self.largest = self.largest.max(other.largest);
    }

    /// Signal to quantization noise, in decibels. Infinite if there is no error, and NaN if there
    /// is nothing to compare.
    pub fn sqnr(&self) -> f64 {
        match self.count > 0 && self.noise == 0.0 {
            true => f64::INFINITY,
            false => 10.0 * (self.signal / self.noise).log10(),
        }
    }

    pub fn cosine(&self) -> f64 {
        match (self.signal * self.stand_in).sqrt() {
            _ if self.count > 0 && self.noise == 0.0 => 1.0,
            0.0 if self.count > 0 => 0.0,
            lengths => (self.signal + self.stand_in - self.noise) / (2.0 * lengths),
        }
    }

    pub fn rmse(&self) -> f64 {
        (self.noise / self.count as f64).sqrt()
    }

    /// Lower is worse. A NaN or an infinity is worse than any error.
    pub fn merit(&self) -> f64 {
        if self.not_finite > 0 { f64::NEG_INFINITY } else { self.sqnr().min(f64::MAX) }
    }
}

impl Tally {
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

impl Default for Slice {
    fn default() -> Self {
        let empty = [f32::INFINITY, f32::NEG_INFINITY];
        Self { signal: 0.0, noise: 0.0, real: empty, stand_in: empty }
    }
}

impl Slice {
    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        self.signal += other.signal;
        self.noise += other.noise;
        self.real = spanning(self.real, other.real);
        self.stand_in = spanning(self.stand_in, other.stand_in);
    }

    pub fn sqnr(&self) -> f64 {
        10.0 * (f64::from(self.signal) / f64::from(self.noise)).log10()
    }

    /// The largest size of a real value. It is negative if there are none.
    pub fn reach(&self) -> f64 {
        (-self.real[0]).max(self.real[1]).into()
    }

    /// From the lowest real value to the highest.
    pub fn spread(&self) -> f64 {
        f64::from(self.real[1]) - f64::from(self.real[0])
    }
}

/// Plain comparisons become single instructions, which `min` and `max` do not.
#[inline(always)]
fn spanning(first: [f32; 2], second: [f32; 2]) -> [f32; 2] {
    [
        if second[0] < first[0] { second[0] } else { first[0] },
        if second[1] > first[1] { second[1] } else { first[1] },
    ]
}
