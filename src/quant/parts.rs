//! Finds the slices of a tensor that fare much worse than the whole, or that dwarf the others.

use std::fmt;

use crate::engine::protocol::Tally;
use crate::numerics::{POOR, Slice};

/// With fewer values, a sound slice may be at one level by chance.
const FEWEST_VALUES: u64 = 8;
/// Values that differ by less than this share of their size are as good as constant.
const CONSTANT: f64 = 1e-3;
/// A slice that spans no more steps than this is left three bits.
const FEW_STEPS: f64 = 8.0;
/// A slice that spans a few steps is coarse under this many decibels.
const COARSE: f64 = 15.0;
/// This share of a tensor's slices is more than its fringe.
pub const NOTICED_SHARE: f64 = 0.1;
/// An outlier is this many times as large as a quarter of the slices, or else as the smallest.
const OUTLYING: f64 = 8.0;
const MASKING: f64 = 256.0;
const MOST_RUNS: usize = 4;

/// Some slices along one axis.
#[derive(Clone, Debug)]
pub struct Part {
    pub axis: usize,
    pub indices: Vec<usize>,
    /// How many slices the axis has.
    pub size: usize,
    /// All of them together.
    pub values: Slice,
}

pub struct Outlier {
    pub large: Part,
    /// The smallest of the slices that are not always zero.
    pub small: Part,
}

/// The slices that vary in float, and have one level each once they are quantized.
pub fn collapsed(tally: &Tally) -> Option<Part> {
    let is_flat = |slice: &Slice| {
        slice.stand_in[0] == slice.stand_in[1] && slice.spread() > slice.reach() * CONSTANT
    };
    if tally.errors.count >= FEWEST_VALUES && is_flat(&tally.whole) {
        return Some(Part { axis: 0, indices: vec![0], size: 1, values: tally.whole });
    }
    largest(tally, is_flat)
}

/// The slices that are poor because they span only a few steps.
pub fn coarse(tally: &Tally, step: f64) -> Option<Part> {
    largest(tally, |slice| {
        slice.sqnr() < COARSE && slice.reach() > 0.0 && slice.spread() <= FEW_STEPS * step
    })
    .filter(|part| part.share() >= NOTICED_SHARE)
}

/// Along the axis whose slices differ most in size.
pub fn outlier(tally: &Tally) -> Option<Outlier> {
    let along = |(axis, slices): (usize, &Vec<Slice>)| {
        let mut reaches =
            Vec::from_iter(slices.iter().map(Slice::reach).filter(|&reach| reach > 0.0));
        reaches.sort_by(f64::total_cmp);
        let (largest, quartile) = (*reaches.last()?, reaches[(reaches.len() - 1) / 4]);
        // An additive mask reaches all but a few slices.
        let is_mask = quartile * OUTLYING > largest && reaches[0] * MASKING < largest;
        let small = if is_mask { reaches[0] } else { quartile };
        let least = (small * OUTLYING).max(largest / 4.0);
        let is_small = |slice: &Slice| slice.reach() > 0.0 && slice.reach() <= small;
        Some(Outlier {
            large: Part::of(axis, slices, |slice| slice.reach() >= least)?,
            small: Part::of(axis, slices, is_small)?,
        })
    };
    well_sampled(tally).filter_map(along).max_by(|a, b| a.ratio().total_cmp(&b.ratio()))
}

/// Along the axis where such slices are the largest share.
fn largest(tally: &Tally, is_wanted: impl Fn(&Slice) -> bool) -> Option<Part> {
    let parts = well_sampled(tally).filter_map(|(axis, slices)| Part::of(axis, slices, &is_wanted));
    parts.max_by(|a, b| a.share().total_cmp(&b.share()))
}

fn well_sampled(tally: &Tally) -> impl Iterator<Item = (usize, &Vec<Slice>)> {
    tally.axes.iter().enumerate().filter(|(_, slices)| {
        slices.len() > 1 && tally.errors.count >= FEWEST_VALUES * slices.len() as u64
    })
}

impl Part {
    /// `None` if no slice is wanted.
    fn of(axis: usize, slices: &[Slice], is_wanted: impl Fn(&Slice) -> bool) -> Option<Self> {
        let indices = Vec::from_iter((0..slices.len()).filter(|&index| is_wanted(&slices[index])));
        let mut values = Slice::default();
        indices.iter().for_each(|&index| values.add(&slices[index]));
        (!indices.is_empty()).then_some(Self { axis, indices, size: slices.len(), values })
    }

    pub fn share(&self) -> f64 {
        self.indices.len() as f64 / self.size as f64
    }

    pub fn is_whole(&self) -> bool {
        self.size == 1
    }

    /// Whether the tensor is poor, and these slices have most of its error.
    pub fn spoils(&self, tally: &Tally) -> bool {
        tally.errors.sqnr() < POOR && f64::from(self.values.noise) > tally.errors.noise / 2.0
    }

    /// The widest spread of any one of its slices.
    pub fn widest_spread(&self, tally: &Tally) -> f64 {
        if self.is_whole() {
            return self.values.spread();
        }
        self.indices.iter().map(|&index| tally.axes[self.axis][index].spread()).fold(0.0, f64::max)
    }
}

impl Outlier {
    pub fn ratio(&self) -> f64 {
        self.large.values.reach() / self.small.values.reach()
    }
}

/// Always singular, so that one verb fits: "the part at 4–6 of axis 1".
impl fmt::Display for Part {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.is_whole() {
            return formatter.write_str("the whole tensor");
        }
        let runs = self.indices.chunk_by(|index, next| index + 1 == *next);
        let mut texts = Vec::from_iter(runs.map(|run| match run {
            [first, .., last] => format!("{first}–{last}"),
            _ => run[0].to_string(),
        }));
        if texts.len() > MOST_RUNS {
            texts.truncate(MOST_RUNS);
            texts.push(format!("… ({} of {})", self.indices.len(), self.size));
        }
        let noun = if self.indices.len() == 1 { "index" } else { "the part at" };
        write!(formatter, "{noun} {} of axis {}", texts.join(", "), self.axis)
    }
}
