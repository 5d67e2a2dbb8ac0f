//! How far some values are from those that they stand for.

use serde::{Deserialize, Serialize};

/// Compares the first three programs: a quantized model, its float model, and that model cut
/// between its layers. Each index counts a program's inputs, then its results.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trial {
    /// The quantized model's value, and the float models' one.
    pub pairs: Vec<(usize, usize)>,
    /// The quantized model's values that the cut model takes after its own inputs.
    pub fed: Vec<usize>,
    /// From this pair on, they are the model's outputs.
    pub first_output: usize,
}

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
    /// For a model's output: how many rows have their largest value in the same place, and of how many.
    pub same_choices: [u64; 2],
}

impl Errors {
    #[inline]
    pub fn add_pair(&mut self, real: f64, stand_in: f64) {
        let error = (real - stand_in).abs();
        if !error.is_finite() {
            self.not_finite += 1;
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
        self.same_choices = [0, 1].map(|at| self.same_choices[at] + other.same_choices[at]);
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
