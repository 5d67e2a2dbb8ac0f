//! A constant's histogram under its range, and the error along the model.

use super::{Item, Sheet};
use crate::numerics::Errors;
use crate::present::chart::{bars, columns};
use crate::quant::{Layer, Quantized, Weights, figure_range};
use crate::text::figure;

/// A full bar. Eight bits give no more.
const MOST_DECIBELS: f64 = 50.0;
const WIDEST: usize = 96;
const MARGIN: usize = 13;

impl Sheet<'_> {
    /// Draws a chart in at most `rows` lines. There are none if the item has no chart, or there is no room.
    pub fn chart(&self, item: Item, width: usize, rows: usize) -> Vec<String> {
        let layers = self.activations.map_or(&[][..], |measured| &measured.layers);
        match item {
            _ if width < 2 * MARGIN || rows < 3 => Vec::new(),
            Item::Layer(at) => along(layers, at, width, rows),
            Item::Tensor(at) => {
                let tensor = &self.survey.tensors[at];
                let layer = layers.iter().position(|layer| layer.tensor == Some(at));
                let of_weights = tensor
                    .weights
                    .as_deref()
                    .map(|weights| histogram(tensor, weights, width.min(WIDEST), rows));
                of_weights.or(layer.map(|at| along(layers, at, width, rows))).unwrap_or_default()
            }
            _ => Vec::new(),
        }
    }
}

/// Counts are on a log scale, so that one outlier shows.
fn histogram(tensor: &Quantized, weights: &Weights, most: usize, rows: usize) -> Vec<String> {
    // Each column has as many bins, or the bars would ripple.
    let bins = weights.histogram.len();
    let width = (1..=most).rfind(|&width| bins.is_multiple_of(width)).unwrap_or(1);
    let counts: Vec<f64> = columns(bins, width)
        .map(|bins| (weights.histogram[bins].iter().sum::<u64>() as f64).ln_1p())
        .collect();
    let (tallest, [low, high]) =
        (counts.iter().copied().fold(f64::MIN_POSITIVE, f64::max), weights.span);
    let over = tensor.scheme.range().map(|range| {
        let [start, end] = range.map(|end| ((end - low) / (high - low) * width as f64).floor());
        let sign = |column: usize| match column as f64 {
            at if at == start => '├',
            at if at == end || (column + 1 == width && range[1] == high) => '┤',
            at if (start..end).contains(&at) => '─',
            _ => ' ',
        };
        let mut line: Vec<char> = (0..width).map(sign).collect();
        let label: Vec<char> = format!(" range {} ", figure_range(range)).chars().collect();
        let [start, end] = [start, end].map(|at| (at as usize).min(width));
        let places = [(start + end).saturating_sub(label.len()) / 2, end + 1, 0];
        let fits = [end > start + label.len() + 2, end + label.len() < width, start >= label.len()];
        if let Some(place) = fits.iter().position(|&fits| fits) {
            line[places[place]..][..label.len()].copy_from_slice(&label);
        }
        String::from_iter(line)
    });
    let heights: Vec<f64> = counts.iter().map(|count| count / tallest).collect();
    let (low, high) = (figure(low), figure(high));
    let middle = width.saturating_sub(low.len() + high.len());
    let axis =
        format!("{low}{:^middle$}{high}", if middle > 20 { "count, log scale" } else { " " });
    over.into_iter().chain(bars(&heights, rows - 2)).chain([axis]).collect()
}

/// Where several layers share a column, it shows the worst.
fn along(layers: &[Layer], marked: usize, width: usize, rows: usize) -> Vec<String> {
    let room = width - MARGIN;
    let each = (room / layers.len()).clamp(1, 3);
    let spans: Vec<_> = columns(layers.len(), room.min(layers.len())).collect();
    let chart = |name: &str, errors: fn(&Layer) -> &Errors| {
        let heights = spans.iter().flat_map(|span| {
            let worst = layers[span.clone()]
                .iter()
                .map(|layer| errors(layer).merit())
                .fold(MOST_DECIBELS, f64::min);
            (0..each).map(move |at| if at == 2 { 0.0 } else { worst / MOST_DECIBELS })
        });
        let lines = bars(&Vec::from_iter(heights), (rows - 1) / 2);
        let last = lines.len() - 1;
        let label = |row: usize| match row {
            0 => format!("{name:<6} {MOST_DECIBELS} dB"),
            _ if row == last => "0 dB".into(),
            _ => String::new(),
        };
        Vec::from_iter(
            lines.iter().enumerate().map(|(row, line)| format!("{:>12}│{line}", label(row))),
        )
    };
    let column = spans.iter().position(|span| span.contains(&marked)).unwrap_or(0) * each;
    let pointer = format!("{:>12} {:column$}▲", "model order", "");
    [
        chart("alone", |layer| &layer.alone.errors),
        chart("so far", |layer| &layer.accumulated),
        vec![pointer],
    ]
    .concat()
}
