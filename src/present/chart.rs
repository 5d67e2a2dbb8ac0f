//! Bar charts made of block characters.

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
