//! How a quantized tensor's stored values stand for real ones.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::numbers::{bits_of, is_float, parse_number};

/// real = scale × (stored − zero point)
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scheme {
    pub storage: Storage,
    pub grain: Grain,
    /// Empty if the IR does not give them, as for a bare `qint8`, or there are none, as for float16.
    pub scales: Vec<f64>,
    pub zero_points: Vec<i64>,
    /// What each zero point has beyond its whole number. Empty unless zero falls between two levels.
    pub fractions: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    /// Such as `i8`, `u4` or `f16`.
    pub name: String,
    pub bits: u32,
    pub lowest: i64,
    pub highest: i64,
}

/// Which elements share a scale.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grain {
    Tensor,
    Axis(usize),
    /// Axes, each with the size of a block along it.
    Blocks(Vec<(usize, u64)>),
}

impl Storage {
    /// The storage type of this name, with its whole range.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.replace("ui", "u").replace("si", "i");
        let bits = bits_of(&name.replace('u', "i")).filter(|bits| (1..=32).contains(bits))?;
        let lowest = if name.starts_with('u') { 0 } else { -(1 << (bits - 1)) };
        Some(Self { name, bits, lowest, highest: lowest + (1 << bits) - 1 })
    }

    pub fn is_float(&self) -> bool {
        is_float(&self.name)
    }

    pub fn is_signed(&self) -> bool {
        !self.name.starts_with('u')
    }

    pub fn levels(&self) -> u64 {
        self.highest.abs_diff(self.lowest) + 1
    }

    /// Whether it leaves out some of the values that its bits could hold.
    pub fn is_narrow(&self) -> bool {
        self.levels() < 1 << self.bits
    }
}

impl Scheme {
    pub fn bare(storage: Storage) -> Self {
        Self::new(storage, Grain::Tensor, &[])
    }

    /// Each slot is a scale and a zero point, which need not be a whole number.
    pub fn new(storage: Storage, grain: Grain, slots: &[(f64, f64)]) -> Self {
        let mut fractions = Vec::from_iter(slots.iter().map(|(_, point)| point - point.round()));
        if !fractions.iter().any(|fraction| fraction.abs() > 1e-4) {
            fractions.clear();
        }
        let (scales, zero_points) =
            slots.iter().map(|&(scale, point)| (scale, point.round() as i64)).unzip();
        Self { storage, grain, scales, zero_points, fractions }
    }

    /// An element type of the `quant` dialect, or one of TensorFlow's `qint` types.
    pub fn parse(element: &str) -> Option<Self> {
        if let Some(name) = element.strip_prefix("!tf_type.q") {
            return Storage::named(&name.replace("int", "i")).map(Self::bare);
        }
        let (kind, rest) = element.strip_prefix("!quant.")?.strip_suffix('>')?.split_once('<')?;
        let (name, mut rest) = rest.split_at(rest.find(['<', ':']).unwrap_or(rest.len()));
        let mut scheme = Self::bare(Storage::named(name).filter(|_| kind != "calibrated")?);
        if let Some((range, after)) = rest.strip_prefix('<').and_then(|rest| rest.split_once('>')) {
            let (lowest, highest) = range.split_once(':')?;
            (scheme.storage.lowest, scheme.storage.highest) =
                (lowest.parse().ok()?, highest.parse().ok()?);
            rest = after;
        }
        if kind != "uniform" {
            return Some(scheme);
        }
        let (expressed, parameters) = match rest.split_once("}, {").filter(|_| rest.contains(":{"))
        {
            Some(blocks) => blocks,
            None => rest.split_once(',')?,
        };
        scheme.grain = match expressed.get(1..)?.split_once(':').map(|axes| axes.1) {
            None => Grain::Tensor,
            Some(axes) if let Some(blocks) = axes.strip_prefix('{') => {
                let block = |block: &str| {
                    let (axis, size) = block.split_once(':')?;
                    Some((axis.trim().parse().ok()?, size.trim().parse().ok()?))
                };
                Grain::Blocks(blocks.split(',').filter_map(block).collect())
            }
            Some(axis) => Grain::Axis(axis.parse().ok()?),
        };
        for pair in parameters.split(',').map(|pair| pair.trim_matches([' ', '{', '}'])) {
            let (scale, zero_point) = pair.split_once(':').unwrap_or((pair, "0"));
            scheme.scales.push(parse_number(scale)?);
            scheme.zero_points.push(zero_point.parse().ok()?);
        }
        Some(scheme)
    }

    /// The scale and the zero point in a slot. Without any, stored values are the real ones.
    #[inline]
    pub fn slot(&self, slot: usize) -> (f64, f64) {
        let scale = self.scales.get(slot).copied().unwrap_or(1.0);
        let whole = self.zero_points.get(slot).map_or(0.0, |&zero_point| zero_point as f64);
        (scale, whole + self.fraction(slot))
    }

    /// The one scale of the whole tensor, if it has one.
    pub fn step(&self) -> Option<f64> {
        self.scales.first().copied().filter(|_| self.scales.len() == 1)
    }

    #[inline]
    fn fraction(&self, slot: usize) -> f64 {
        self.fractions.get(slot).copied().unwrap_or(0.0)
    }

    /// The lowest and the highest real value that each slot can hold.
    pub fn ranges(&self) -> impl Iterator<Item = [f64; 2]> {
        (0..self.scales.len()).map(|slot| {
            let (scale, zero_point) = self.slot(slot);
            [self.storage.lowest, self.storage.highest].map(|end| (end as f64 - zero_point) * scale)
        })
    }

    /// Over all slots.
    pub fn range(&self) -> Option<[f64; 2]> {
        self.ranges().reduce(|all, range| [all[0].min(range[0]), all[1].max(range[1])])
    }

    /// What a real value is stored as, and whether it was beyond the range.
    #[inline]
    pub fn store(&self, real: f64, slot: usize) -> (f64, bool) {
        let (scale, zero_point) = self.slot(slot);
        let ideal =
            (real / scale + self.fraction(slot)).round() + (zero_point - self.fraction(slot));
        let stored = ideal.max(self.storage.lowest as f64).min(self.storage.highest as f64);
        (stored, stored != ideal)
    }

    /// Whether both give the same real values, though perhaps from other integers.
    pub fn has_scales_of(&self, other: &Self) -> bool {
        self.scales.len() == other.scales.len()
            && self.scales.iter().zip(&other.scales).all(|(&scale, &other)| is_near(scale, other))
    }
}

/// Scales pass through single precision on their way to a file.
pub fn is_near(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-5 * a.abs().max(b.abs())
}

impl Grain {
    /// Runs of elements in row-major order, each with the slot that it has.
    pub fn runs(&self, shape: &[u64]) -> impl Iterator<Item = (Range<usize>, usize)> {
        let blocks = match self {
            Self::Tensor => Vec::new(),
            Self::Axis(axis) => vec![(*axis, 1)],
            Self::Blocks(blocks) => blocks.clone(),
        };
        let after = |axis: usize| shape.iter().skip(axis).product::<u64>().max(1);
        let run = after(blocks.iter().map(|block| block.0 + 1).max().unwrap_or(0));
        // For each axis: how many runs one block of it spans, and how many blocks it has.
        let mut axes: Vec<(u64, u64)> = (blocks.iter())
            .filter_map(|&(axis, size)| {
                let size = size.max(1);
                Some((after(axis + 1) / run * size, (shape.get(axis)? / size).max(1)))
            })
            .collect();
        axes.sort_by_key(|axis| std::cmp::Reverse(axis.0));
        (0..shape.iter().product::<u64>() / run).map(move |index| {
            let slot =
                axes.iter().fold(0, |slot, (span, count)| slot * count + index / span % count);
            ((index * run) as usize..((index + 1) * run) as usize, slot as usize)
        })
    }
}

impl fmt::Display for Grain {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tensor => formatter.write_str("per-tensor"),
            Self::Axis(axis) => write!(formatter, "per-axis {axis}"),
            Self::Blocks(_) => formatter.write_str("per-block"),
        }
    }
}
