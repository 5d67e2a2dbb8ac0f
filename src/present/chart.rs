//! Bar charts made of block characters.

use std::collections::BTreeMap;

const EIGHTHS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Rows from the top, for heights from 0 to 1. Anything above 0 shows.
pub fn bars(heights: &[f64], rows: usize) -> Vec<String> {
    let eighths = |height: f64| (height.clamp(0.0, 1.0) * (rows * 8) as f64).ceil() as usize;
    let row = |row: usize| {
        heights
            .iter()
            .map(|&height| EIGHTHS[eighths(height).saturating_sub(row * 8).min(8)])
            .collect()
    };
    (0..rows).rev().map(row).collect()
}

/// Which of so many values each of so many columns stands for.
pub fn columns(values: usize, width: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..width).map(move |column| {
        let start = column * values / width;
        start..((column + 1) * values / width).max(start + 1).min(values)
    })
}

/// How many ops each dialect has in one state.
pub type DialectCounts<'a> = BTreeMap<&'a str, usize>;

/// The dialects that most deserve a colour, in the order that they appear in.
///
/// A dialect counts by its share of a state, so the few ops of a model count as much as the many
/// that it is lowered to. The largest dialect of any state comes before all others.
pub fn main_dialects<'a>(states: &[DialectCounts<'a>], most: usize) -> Vec<&'a str> {
    let mut ranks: Vec<(&str, (bool, usize))> = Vec::new();
    for counts in states {
        let (total, largest) = (counts.values().sum::<usize>().max(1), largest_dialect(counts));
        for (&name, &count) in counts {
            let rank = (Some(name) == largest, count * 1_000_000 / total);
            match ranks.iter_mut().find(|known| known.0 == name) {
                Some(known) => known.1 = known.1.max(rank),
                None => ranks.push((name, rank)),
            }
        }
    }
    while ranks.len() > most {
        ranks.remove((0..ranks.len()).min_by_key(|&at| ranks[at].1).unwrap_or(0));
    }
    ranks.into_iter().map(|(name, _)| name).collect()
}

pub fn largest_dialect<'a>(counts: &DialectCounts<'a>) -> Option<&'a str> {
    counts.iter().max_by_key(|&(_, count)| count).map(|(&name, _)| name)
}

/// Turns counts into heights from 0 to 1.
pub struct Scale {
    pub most: usize,
    pub is_logarithmic: bool,
}

impl Scale {
    /// It is logarithmic if some count would otherwise get less than a fifth of the height.
    pub fn new(counts: impl Iterator<Item = usize> + Clone) -> Self {
        let most = counts.clone().max().unwrap_or(0).max(1);
        Self { most, is_logarithmic: counts.into_iter().any(|count| count > 0 && count * 5 < most) }
    }

    pub fn height(&self, count: usize) -> f64 {
        match self.is_logarithmic {
            true => (count as f64).ln_1p() / (self.most as f64).ln_1p(),
            false => count as f64 / self.most as f64,
        }
    }

    pub fn count_at(&self, height: f64) -> usize {
        let most = self.most as f64;
        let count =
            if self.is_logarithmic { (most.ln_1p() * height).exp_m1() } else { most * height };
        count.round() as usize
    }
}

/// Which part each cell of a stacked bar shows: the one whose item is in the middle of the cell.
pub fn stack(parts: &[usize], cells: usize) -> impl Iterator<Item = usize> {
    let total: usize = parts.iter().sum();
    (0..cells).filter_map(move |cell| {
        let mut before = (2 * cell + 1) * total / (2 * cells);
        parts.iter().position(|&part| before.checked_sub(part).map(|rest| before = rest).is_none())
    })
}
