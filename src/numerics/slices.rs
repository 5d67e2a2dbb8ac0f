//! The error of each slice of a tensor, along each of its axes.

use serde::{Deserialize, Serialize};

use super::LANES;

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
pub fn slices(real: &[f32], stand_in: &[f32], shape: &[u64]) -> Vec<Vec<Slice>> {
    let pair = [real, stand_in];
    let sums = |values: Vec<f32>| along_axes(&values, shape, 0.0, |sum, value| sum + value);
    // A comparison with a NaN is false, so these pass over it.
    let ends =
        |values: Vec<f32>| {
            [
                along_axes(
                    &values,
                    shape,
                    f32::INFINITY,
                    |low, value| if value < low { value } else { low },
                ),
                along_axes(&values, shape, f32::NEG_INFINITY, |high, value| {
                    if value > high { value } else { high }
                }),
            ]
        };
    let signal = sums(of_finite(pair, |real, _| real * real, 0.0));
    let noise = sums(of_finite(pair, |real, stand_in| (real - stand_in) * (real - stand_in), 0.0));
    let real = ends(of_finite(pair, |real, _| real, f32::NAN));
    let stand_in = ends(of_finite(pair, |_, stand_in| stand_in, f32::NAN));
    let slice = |axis: usize, at: usize| Slice {
        signal: signal[axis][at],
        noise: noise[axis][at],
        real: real.each_ref().map(|end| end[axis][at]),
        stand_in: stand_in.each_ref().map(|end| end[axis][at]),
    };
    (0..shape.len())
        .map(|axis| (0..shape[axis] as usize).map(|at| slice(axis, at)).collect())
        .collect()
}

fn of_finite(
    [real, stand_in]: [&[f32]; 2],
    value: impl Fn(f32, f32) -> f32,
    otherwise: f32,
) -> Vec<f32> {
    let masked = |(&real, &stand_in): (&f32, &f32)| {
        let is_finite = (real - stand_in) * (real - stand_in) < f32::INFINITY;
        if is_finite { value(real, stand_in) } else { otherwise }
    };
    real.iter().zip(stand_in).map(masked).collect()
}

/// Joins the values of each slice. Each axis in turn is joined away, so only long runs are read,
/// and the compiler can use vector instructions.
fn along_axes(
    values: &[f32],
    shape: &[u64],
    start: f32,
    join: impl Fn(f32, f32) -> f32 + Copy,
) -> Vec<Vec<f32>> {
    let Some((&size, inner)) = shape.split_first() else { return Vec::new() };
    if size == 1 && !inner.is_empty() {
        let mut axes = along_axes(values, inner, start, join);
        axes.insert(0, vec![axes[0].iter().copied().fold(start, join)]);
        return axes;
    }
    let mut rest = vec![start; values.len() / size as usize];
    let mut slices = Vec::with_capacity(size as usize);
    for slice in values.chunks(rest.len()) {
        rest.iter_mut().zip(slice).for_each(|(all, &value)| *all = join(*all, value));
        let ((chunks, last), mut lanes) = (slice.as_chunks::<LANES>(), [start; LANES]);
        for chunk in chunks {
            lanes = std::array::from_fn(|lane| join(lanes[lane], chunk[lane]));
        }
        let lanes = if chunks.is_empty() { &[][..] } else { &lanes };
        slices.push(lanes.iter().chain(last).copied().fold(start, join));
    }
    let mut axes = along_axes(&rest, inner, start, join);
    axes.insert(0, slices);
    axes
}
