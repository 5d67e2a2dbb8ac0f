//! The error of each slice of a tensor, along each of its axes.

use std::array::from_fn;

use serde::{Deserialize, Serialize};
use wide::f32x4;

/// The values that have one index along one axis, in all samples.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Slice {
    pub signal: f32,
    pub noise: f32,
    /// The lowest and the highest.
    pub real: [f32; 2],
    pub stand_in: [f32; 2],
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

/// For each axis of `shape`, its slices. A pair with a NaN or an infinity in it is left out.
///
/// Each axis in turn is joined away, so only the outermost needs a pass over all the values.
pub fn slices(real: &[f32], stand_in: &[f32], shape: &[u64]) -> Vec<Vec<Slice>> {
    let Some((&size, inner)) = shape.split_first() else { return Vec::new() };
    if size == 1 && !inner.is_empty() {
        let mut axes = slices(real, stand_in, inner);
        axes.insert(0, vec![joined(axes[0].iter().copied())]);
        return axes;
    }
    let length = real.len() / size as usize;
    let mut columns = vec![FourSlices::EMPTY; length.div_ceil(4)];
    let rows = real.chunks(length).zip(stand_in.chunks(length));
    let outermost = rows.map(|(real, stand_in)| add_row(&mut columns, real, stand_in)).collect();
    let mut axes = vec![outermost];
    let mut rest = Vec::from_iter(columns.iter().map(FourSlices::slices)).into_flattened();
    rest.truncate(length);
    for &size in inner {
        let mut next = vec![Slice::default(); rest.len() / size as usize];
        let rows = rest.chunks(next.len()).map(|row| {
            next.iter_mut().zip(row).for_each(|(all, more)| all.add(more));
            joined(row.iter().copied())
        });
        axes.push(rows.collect());
        rest = next;
    }
    axes
}

fn joined(slices: impl IntoIterator<Item = Slice>) -> Slice {
    let mut all = Slice::default();
    slices.into_iter().for_each(|slice| all.add(&slice));
    all
}

/// Adds each pair to its column, and returns the slice of the whole row.
fn add_row(columns: &mut [FourSlices], real: &[f32], stand_in: &[f32]) -> Slice {
    let ((real, last_real), (stand_in, last_stand_in)) = (real.as_chunks(), stand_in.as_chunks());
    let mut row = FourSlices::EMPTY;
    for (column, (&real, &stand_in)) in columns.iter_mut().zip(real.iter().zip(stand_in)) {
        let more = FourSlices::of(real.into(), stand_in.into());
        column.add(&more);
        row.add(&more);
    }
    if let Some(column) = columns.get_mut(real.len()) {
        let padded =
            |last: &[f32]| f32x4::from_array(from_fn(|at| *last.get(at).unwrap_or(&f32::NAN)));
        let more = FourSlices::of(padded(last_real), padded(last_stand_in));
        column.add(&more);
        row.add(&more);
    }
    joined(row.slices())
}

/// Slices side by side, in the lanes of vector instructions.
#[derive(Clone, Copy)]
struct FourSlices {
    signal: f32x4,
    noise: f32x4,
    real: [f32x4; 2],
    stand_in: [f32x4; 2],
}

impl FourSlices {
    const EMPTY: Self = {
        let empty = [f32x4::INFINITY, f32x4::NEG_INFINITY];
        Self { signal: f32x4::ZERO, noise: f32x4::ZERO, real: empty, stand_in: empty }
    };

    #[inline(always)]
    fn of(real: f32x4, stand_in: f32x4) -> Self {
        let (signal, noise) = (real * real, (real - stand_in) * (real - stand_in));
        let is_finite = noise.simd_lt(f32x4::INFINITY);
        if is_finite.all() {
            return Self { signal, noise, real: [real; 2], stand_in: [stand_in; 2] };
        }
        let ends = |values| Self::EMPTY.real.map(|end| is_finite.select(values, end));
        let (signal, noise) = (signal & is_finite, noise & is_finite);
        Self { signal, noise, real: ends(real), stand_in: ends(stand_in) }
    }

    #[inline(always)]
    fn add(&mut self, other: &Self) {
        let spanning = |[low, high]: [f32x4; 2], more: [f32x4; 2]| {
            [low.fast_min(more[0]), high.fast_max(more[1])]
        };
        self.signal += other.signal;
        self.noise += other.noise;
        self.real = spanning(self.real, other.real);
        self.stand_in = spanning(self.stand_in, other.stand_in);
    }

    #[inline(always)]
    fn slices(&self) -> [Slice; 4] {
        let ends =
            |[low, high]: &[f32x4; 2], lane: usize| [low.as_array()[lane], high.as_array()[lane]];
        from_fn(|lane| Slice {
            signal: self.signal.as_array()[lane],
            noise: self.noise.as_array()[lane],
            real: ends(&self.real, lane),
            stand_in: ends(&self.stand_in, lane),
        })
    }
}
