//! How far some values are from those that they stand for.

use serde::{Deserialize, Serialize};

use super::LANES;

/// Short enough that sums in single precision lose nothing that shows.
const RUN: usize = LANES * 64;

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

    /// The root mean square of the true values.
    pub fn rms(&self) -> f64 {
        (self.signal / self.count as f64).sqrt()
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

pub fn compare(real: &[f32], stand_in: &[f32]) -> Errors {
    let mut all = Errors::default();
    for (real, stand_in) in real.chunks(RUN).zip(stand_in.chunks(RUN)) {
        match compare_in_lanes(real, stand_in) {
            Some(errors) => all.add(&errors),
            None => (real.iter().zip(stand_in))
                .for_each(|(&real, &stand_in)| all.add_pair(real.into(), stand_in.into())),
        }
    }
    all
}

/// `None` unless they fill the lanes, and their squares are in the range of single precision.
fn compare_in_lanes(real: &[f32], stand_in: &[f32]) -> Option<Errors> {
    let (chunks, []) = real.as_chunks::<LANES>() else { return None };
    let [mut signal, mut other, mut noise, mut largest] = [[0f32; LANES]; 4];
    for (real, stand_in) in chunks.iter().zip(stand_in.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            let error = (real[lane] - stand_in[lane]).abs();
            signal[lane] += real[lane] * real[lane];
            other[lane] += stand_in[lane] * stand_in[lane];
            noise[lane] += error * error;
            largest[lane] = if error > largest[lane] { error } else { largest[lane] };
        }
    }
    let sums = [signal, other, noise].map(|lanes| lanes.into_iter().map(f64::from).sum::<f64>());
    let ([signal, stand_in, noise], largest) = (sums, largest.into_iter().fold(0.0, f32::max));
    (sums.iter().all(|sum| sum.is_finite()) && (largest == 0.0 || largest > 1e-15)).then(|| {
        Errors {
            count: real.len() as u64,
            signal,
            stand_in,
            noise,
            largest: largest.into(),
            ..Errors::default()
        }
    })
}
