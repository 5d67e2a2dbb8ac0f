//! Finds out which attempts matched.
//!
//! Patterns are tried on an op until one succeeds, so only the last attempt on each can have. That
//! one did if the pass goes otherwise when it is stopped just before it. Such points are found by halving.

use std::time::Instant;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::actions::{ActionLog, Driver};
use super::stops::Stops;
use crate::engine::Launcher;
use crate::sync::both;
use crate::text_engine::module::{TextModule, TextWorker};

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Missed,
    Matched,
    /// It matched, and the conversion took it back.
    Undone,
    Unsure,
}

pub struct Judge<'a> {
    pub log: &'a ActionLog,
    pub stops: &'a Stops,
    /// It knows the input's name, which the log's locations have been given.
    pub holder: &'a TextWorker,
    pub launcher: &'a Launcher,
    /// For each attempt, the first of those on its op.
    pub firsts: &'a [usize],
    /// The first attempt on the op that a conversion could not legalize.
    pub illegal: Option<usize>,
    pub has_ended: bool,
    /// What is still open by then stays unsure.
    pub deadline: Option<Instant>,
}

/// An attempt that may have matched, and the points on either side of it.
#[derive(Clone, Copy)]
struct Question {
    attempt: usize,
    start: usize,
    end: usize,
}

/// For each attempt, the first of those on its op.
pub fn firsts(log: &ActionLog) -> Vec<usize> {
    let mut firsts = Vec::from_iter(0..log.attempts.len());
    for at in 0..firsts.len() {
        if let Some(next) = log.next_on_op(at, firsts[at]) {
            firsts[next] = firsts[at];
        }
    }
    firsts
}

impl Judge<'_> {
    pub fn verdicts(&self) -> Result<Vec<Verdict>> {
        let attempts = &self.log.attempts;
        let mut verdicts = vec![Verdict::Unsure; attempts.len()];
        let (mut questions, mut start, gone) = (Vec::new(), 0, self.converted()?);
        for (at, attempt) in attempts.iter().enumerate() {
            let Some(end) = attempt.end else { continue };
            let is_conversion = matches!(attempt.driver, Driver::Conversion(_));
            let is_last = self.log.next_on_op(at, self.firsts[at]).is_none();
            if !is_last || Some(self.firsts[at]) == self.illegal {
                let is_undone = is_conversion && end > at + 1;
                verdicts[at] = if is_undone { Verdict::Undone } else { Verdict::Missed };
            } else if gone.contains(&at) {
                verdicts[at] = Verdict::Matched;
            } else if attempt.parent.is_none() {
                let start = if is_conversion { at } else { start };
                questions.push(Question { attempt: at, start, end });
            }
            if attempt.parent.is_none() && (is_last || is_conversion) {
                start = end;
            }
        }
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(8);
        for (question, verdict) in questions.iter().zip(self.answer(&questions, threads)?) {
            verdicts[question.attempt] = verdict;
        }
        // A conversion keeps a pattern only if all that it made could be legalized in turn.
        for (at, attempt) in attempts.iter().enumerate() {
            let parent = attempt.parent.filter(|&it| attempts[it].driver == attempt.driver);
            if let (Some(parent), Driver::Conversion(_)) = (parent, attempt.driver)
                && (verdicts[at], verdicts[parent]) == (Verdict::Unsure, Verdict::Matched)
            {
                verdicts[at] = Verdict::Matched;
            }
        }
        Ok(verdicts)
    }

    /// A conversion mostly fails if it is stopped early, and then takes everything back. But where
    /// its op is neither tried again nor in the result, an attempt has converted it.
    fn converted(&self) -> Result<FxHashSet<usize>> {
        let outermost = self.log.attempts.iter().enumerate().filter(|it| it.1.parent.is_none());
        let is_conversion =
            |at: &usize| matches!(self.log.attempts[*at].driver, Driver::Conversion(_));
        let mut asked = Vec::from_iter(outermost.clone().map(|it| it.0).filter(is_conversion));
        if asked.is_empty() || !self.has_ended {
            return Ok(FxHashSet::default());
        }
        let flags = ["--mlir-print-op-generic", "--mlir-print-local-scope"];
        let result = self.stops.text(self.launcher, Some(self.log.attempts.len()), &flags)?;
        let result = TextModule::new(self.holder.renamed(result));
        let ops = (0..result.ops.len()).map(|at| (result.name(at), result.location(at)));
        let left: FxHashSet<(String, &[u8])> = ops.collect();
        let last_drivers: FxHashMap<u64, Driver> =
            outermost.map(|(_, attempt)| (attempt.likeness, attempt.driver)).collect();
        asked.retain(|&at| {
            let attempt = &self.log.attempts[at];
            last_drivers[&attempt.likeness] == attempt.driver
                && !left.contains(&(attempt.op.clone(), &attempt.location[..]))
        });
        Ok(asked.into_iter().collect())
    }

    fn answer(&self, questions: &[Question], threads: usize) -> Result<Vec<Verdict>> {
        let (Some(first), Some(last)) = (questions.first(), questions.last()) else {
            return Ok(Vec::new());
        };
        let all = |verdict| Ok(vec![verdict; questions.len()]);
        if self.deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return all(Verdict::Unsure);
        }
        let is_conversion = |question: &Question| {
            matches!(self.log.attempts[question.attempt].driver, Driver::Conversion(_))
        };
        let is_one_stretch =
            questions.is_sorted_by(|a, b| a.end == b.start) && !questions.iter().any(is_conversion);
        if is_one_stretch || questions.len() == 1 {
            let stop = |count| self.stops.at(self.launcher, Some(count));
            match (stop(first.start)?, stop(last.end)?, questions) {
                (Some(before), Some(after), _) if before.is_like(&after) => {
                    // A conversion that fails at a later op hides what it did to this one.
                    let is_hidden = is_conversion(first) && after.has_failed;
                    return all(if is_hidden { Verdict::Unsure } else { Verdict::Missed });
                }
                (Some(_), Some(_), [_]) => return all(Verdict::Matched),
                (None, None, _) | (_, _, [_]) => return all(Verdict::Unsure),
                _ => {}
            }
        }
        let (earlier, later) = questions.split_at(questions.len() / 2);
        let half = |questions| self.answer(questions, threads / 2);
        let (earlier, later) = match threads {
            0 | 1 => (half(earlier), half(later)),
            _ => both(|| half(earlier), || half(later)),
        };
        Ok([earlier?, later?].concat())
    }
}
