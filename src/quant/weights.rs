//! Compares a quantized constant with the float one that it came from.

use rustc_hash::FxHashSet;

use crate::numerics::Errors;
use crate::numerics::numbers::Numbers;
use crate::numerics::scheme::{Grain, Scheme};

const BINS: usize = 192;
/// A histogram takes in the range unless that is this many times wider than the values.
const MOST_ZOOM: f64 = 8.0;
/// How many elements tell whether two constants belong together.
const PROBES: usize = 512;

#[derive(Debug, Default)]
pub struct Weights {
    /// `None` if the float constant is not known.
    pub errors: Option<Errors>,
    /// The share of the float values that are beyond the range.
    pub clipped: f64,
    pub levels_used: usize,
    /// Its index and its errors.
    pub worst_channel: Option<(usize, Errors)>,
    /// Of the float values if they are known, and else of the stored ones.
    pub histogram: Vec<u64>,
    pub span: [f64; 2],
    /// The sum of the squares of the stored values, which moving them about does not change.
    pub(super) energy: f64,
    /// Whether some value is stored as one of the ends of the range.
    pub(super) fills_range: bool,
}

/// At least one of `stored` and `real` is known.
pub struct Subject<'a> {
    pub scheme: &'a Scheme,
    pub shape: &'a [u64],
    /// The channels of a tensor with one scale are along this.
    pub axis: usize,
    pub stored: Option<Numbers<'a>>,
    pub real: Option<Numbers<'a>>,
}

impl Weights {
    /// Whether over half of the values are within a sixteenth of the span from zero, and rounding moved them.
    pub fn is_mostly_near_zero(&self) -> bool {
        let [low, high] = self.span;
        let zero = (-low / (high - low) * BINS as f64) as usize;
        let near =
            self.histogram.iter().enumerate().filter(|(bin, _)| bin.abs_diff(zero) <= BINS / 16);
        let is_rounded = self.errors.is_some_and(|errors| errors.sqnr() < 90.0);
        is_rounded && near.map(|(_, count)| count).sum::<u64>() * 2 > self.histogram.iter().sum()
    }
}

impl Subject<'_> {
    pub fn weigh(&self) -> Weights {
        let (scheme, storage) = (self.scheme, &self.scheme.storage);
        let is_splat = [self.stored, self.real].iter().flatten().all(Numbers::is_splat);
        let slots = [scheme.scales.len().max(1) as u64];
        let (grain, shape) = match &scheme.grain {
            _ if is_splat => (Grain::Axis(0), &slots[..]),
            Grain::Tensor if self.shape.len() > 1 => (Grain::Axis(self.axis), self.shape),
            grain => (grain.clone(), self.shape),
        };
        let slot_of = |channel: usize| if scheme.grain == Grain::Tensor { 0 } else { channel };
        let span = self.span(grain.runs(shape).map(|(run, channel)| (run, slot_of(channel))));
        let bins_per_unit = BINS as f64 / (span[1] - span[0]);

        let mut weights = Weights { histogram: vec![0; BINS], span, ..Weights::default() };
        let (mut channels, mut clipped) = (Vec::<Errors>::new(), 0u64);
        let mut is_used =
            vec![false; if storage.bits > 16 || storage.is_float() { 0 } else { 1 << 16 }];
        let mut others_used = FxHashSet::default();
        for (run, channel) in grain.runs(shape) {
            let slot = slot_of(channel);
            let (scale, zero_point) = scheme.slot(slot);
            let limits = match storage.is_float() {
                true => [-65520.0, 65520.0],
                false => [storage.lowest as f64 - 0.5, storage.highest as f64 + 0.5]
                    .map(|end| (end - zero_point) * scale),
            };
            channels.resize(channels.len().max(channel + 1), Errors::default());
            let mut errors = channels[channel];
            for at in run {
                let real = self.real.map(|real| real.get(at));
                let stored = match self.stored {
                    Some(stored) => stored.get(at),
                    None => scheme.store(real.unwrap_or(0.0), slot).0,
                };
                let stand_in = (stored - zero_point) * scale;
                let real = real.unwrap_or(stand_in);
                errors.add_pair(real, stand_in);
                weights.energy += stand_in * stand_in;
                clipped += u64::from(real < limits[0] || real > limits[1]);
                match is_used.get_mut(stored as i64 as u16 as usize) {
                    Some(is_used) => *is_used = true,
                    None => _ = others_used.insert(stored.to_bits()),
                }
                if real.is_finite() {
                    weights.histogram
                        [(((real - span[0]) * bins_per_unit) as usize).min(BINS - 1)] += 1;
                }
            }
            channels[channel] = errors;
        }
        let ends = [storage.lowest, storage.lowest + 1, storage.highest];
        weights.fills_range =
            ends.iter().any(|&end| is_used.get(end as u16 as usize) == Some(&true));
        weights.levels_used =
            others_used.len() + is_used.iter().filter(|&&is_used| is_used).count();
        if self.real.is_some() {
            let mut all = Errors::default();
            channels.iter().for_each(|channel| all.add(channel));
            weights.clipped = clipped as f64 / (all.count + all.not_finite).max(1) as f64;
            let worst = channels
                .iter()
                .copied()
                .enumerate()
                .min_by(|a, b| a.1.merit().total_cmp(&b.1.merit()));
            (weights.errors, weights.worst_channel) =
                (Some(all), worst.filter(|_| channels.len() > 1));
        }
        weights
    }

    /// The mean error in steps on some of the elements, if nearly all are what rounding would give.
    pub fn misfit(&self) -> Option<f64> {
        let (stored, real) = self.stored.zip(self.real)?;
        let runs = self.scheme.grain.runs(self.shape).take(PROBES);
        let probes =
            runs.flat_map(|(run, slot)| run.take(PROBES).map(move |at| (at, slot))).take(PROBES);
        let error = |(at, slot): (usize, usize)| match self.scheme.storage.is_float() {
            true => (real.get(at) - stored.get(at)).abs() / (real.get(at).abs() / 1024.0 + 1e-7),
            // A scale that went through single precision is off by several steps in 32 bits.
            false => {
                (self.scheme.store(real.get(at), slot).0 - stored.get(at)).abs()
                    / (1.0 + stored.get(at).abs() * 1e-6)
            }
        };
        let errors: Vec<f64> = probes.map(error).filter(|error| !error.is_nan()).collect();
        let fitting = errors.iter().filter(|&&error| error <= 1.0).count();
        (fitting * 20 >= errors.len() * 19)
            .then(|| errors.iter().sum::<f64>() / errors.len().max(1) as f64)
    }

    fn span(&self, runs: impl Iterator<Item = (std::ops::Range<usize>, usize)>) -> [f64; 2] {
        let [mut low, mut high] = [0.0, 0.0];
        for (run, slot) in runs {
            let (scale, zero_point) =
                if self.real.is_some() { (1.0, 0.0) } else { self.scheme.slot(slot) };
            if let Some(numbers) = self.real.or(self.stored) {
                for value in run.clone().map(|at| (numbers.get(at) - zero_point) * scale) {
                    if (value < low || value > high) && value.is_finite() {
                        (low, high) = (value.min(low), value.max(high));
                    }
                }
            }
        }
        match self.scheme.range().filter(|range| range[1] - range[0] <= (high - low) * MOST_ZOOM) {
            Some(range) => [low.min(range[0]), high.max(range[1])],
            None => [low, high],
        }
    }
}
