//! How a step's rows are grouped, folded and stepped through, and the rules that sum them up.

use std::ops::Range;

use serde::Serialize;

use crate::diff::{Counts, Diff, Rule};
use crate::present::listing::{self, Entry};

// A row's flags. `listing.js` has the same.
const IN_GROUP: u8 = 1;
const STARTS_GROUP: u8 = 2;
const STOP: u8 = 4;
/// In a unified listing, its line before comes ahead of the line after in the row above.
const JOINED: u8 = 8;

#[derive(Serialize)]
pub struct Layout {
    counts: Counts,
    /// One hexadecimal digit for each row.
    flags: String,
    constants: Vec<ConstantRun>,
    rules: Vec<RuleData>,
    untouched: Option<String>,
}

#[derive(Serialize)]
struct ConstantRun {
    #[serde(flatten)]
    rows: Range<usize>,
    fates: String,
}

#[derive(Serialize)]
struct RuleData {
    head: String,
    others: Option<String>,
    guess: bool,
    /// The row and the side of each.
    examples: Vec<(usize, u8)>,
}

impl Layout {
    pub fn new(diff: &Diff) -> Self {
        let constants = diff.constant_runs().iter().cloned().map(|rows| ConstantRun {
            fates: listing::fates_of_constants(&diff.rows[rows.clone()]),
            rows,
        });
        let rules = diff.rules.iter().flat_map(|rules| &rules.rules);
        Self {
            counts: diff.counts,
            flags: flags(diff)
                .into_iter()
                .flat_map(|row| char::from_digit(row.into(), 16))
                .collect(),
            constants: constants.collect(),
            rules: rules.map(|rule| RuleData::new(diff, rule)).collect(),
            untouched: diff.rules.as_ref().and_then(|rules| rules.untouched_line()),
        }
    }
}

impl RuleData {
    fn new(diff: &Diff, rule: &Rule) -> Self {
        let examples = rule.examples.iter().filter_map(|&(side, item)| {
            Some((diff.row_of(side, diff.outlines[side].item(item).line)?, side as u8))
        });
        let (head, others, guess) = (rule.head(), rule.others(), rule.is_guess);
        Self { head, others, guess, examples: examples.collect() }
    }
}

fn flags(diff: &Diff) -> Vec<u8> {
    let mut flags = Vec::with_capacity(diff.rows.len());
    for run in diff.rows.chunk_by(|above, below| above.group() == below.group()) {
        // A group in which nothing changed is not worth setting apart.
        let is_group = run[0].group().is_some() && run.iter().any(|row| row.is_change());
        flags.push(if is_group { IN_GROUP | STARTS_GROUP } else { 0 });
        flags.extend(run[1..].iter().map(|_| if is_group { IN_GROUP } else { 0 }));
    }
    for row in (0..flags.len()).filter(|&row| listing::is_stop(diff, row, |_| false)) {
        flags[row] |= STOP;
    }
    let mut furthest = 0;
    for entry in listing::entries(&diff.rows, &vec![true; flags.len()], true) {
        let Entry::Row { row, .. } = entry else { continue };
        let row = row as usize;
        if row < furthest && flags[row + 1] & JOINED == 0 {
            flags[row + 1..=furthest].iter_mut().for_each(|flags| *flags |= JOINED);
        }
        furthest = furthest.max(row);
    }
    flags
}
