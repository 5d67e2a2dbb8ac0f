//! Rows of cells, set in columns that fit a width.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text::printable;

const GAP: usize = 2;
const LEAST_NAME: usize = 20;

/// The first column is a name, which is cut to fit. Then the last columns are left out.
pub struct Table {
    /// A title that starts with `>` has its cells aligned to the right.
    pub titles: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
}

impl Table {
    /// The titles, then each row.
    pub fn lines(&self, width: usize) -> Vec<String> {
        let titles: Vec<String> =
            self.titles.iter().map(|title| title.trim_start_matches('>').into()).collect();
        let safe = |row: &Vec<String>| {
            Vec::from_iter(row.iter().map(|cell| printable(cell).replace('\n', " ")))
        };
        let rows: Vec<Vec<String>> = [&titles].into_iter().chain(&self.rows).map(safe).collect();
        let widest = |column: usize| match rows[1..].iter().all(|row| row[column].is_empty())
            && column > 0
        {
            true => 0,
            false => rows.iter().map(|row| row[column].width()).max().unwrap_or(0),
        };
        let mut widths: Vec<usize> = (0..titles.len()).map(widest).collect();
        let others = |widths: &[usize]| {
            widths[1..].iter().filter(|&&width| width > 0).map(|width| width + GAP).sum::<usize>()
        };
        let least = widths[0].min(LEAST_NAME.max(width / 4));
        while let Some(excess @ 1..) =
            (least + others(&widths)).checked_sub(width).filter(|_| widths.len() > 1)
        {
            // Words can be cut, and figures cannot.
            let (last, is_text) =
                (widths.pop().unwrap_or(0), !self.titles[widths.len()].starts_with('>'));
            widths.extend(last.checked_sub(excess).filter(|&left| is_text && left >= LEAST_NAME));
        }
        widths[0] = widths[0].min(width.saturating_sub(others(&widths)));
        let line = |row: &Vec<String>| {
            let columns =
                row.iter().zip(&widths).zip(self.titles).filter(|((_, width), _)| **width > 0);
            let cells =
                columns.map(|((cell, &width), title)| fitted(cell, width, title.starts_with('>')));
            Vec::from_iter(cells).join(&" ".repeat(GAP)).trim_end().to_owned()
        };
        rows.iter().map(line).collect()
    }
}

fn fitted(text: &str, width: usize, is_right: bool) -> String {
    let mut text = text.to_owned();
    if text.width() > width {
        let mut used = 1;
        text = text
            .chars()
            .take_while(|character| {
                used += character.width().unwrap_or(0);
                used <= width
            })
            .chain(['…'])
            .collect();
    }
    let padding = " ".repeat(width.saturating_sub(text.width()));
    if is_right { padding + &text } else { text + &padding }
}
