//! Makes a trace's entries of the attempts and their verdicts.

use anyhow::Result;

use super::actions::{ActionLog, Driver};
use super::stops::{Point, Stops};
use super::verdicts::Verdict;
use super::{moment_of, op_id};
use crate::engine::Launcher;
use crate::engine::protocol::{Frame, Origin, Rewrite, RewriteKind, Trace};
use crate::ir::locations;

pub struct Lister<'a> {
    pub log: &'a ActionLog,
    pub verdicts: &'a [Verdict],
    pub firsts: &'a [usize],
    pub stops: &'a Stops,
    pub launcher: &'a Launcher,
    /// The attempt in which the pass crashed.
    pub crash: Option<usize>,
    /// The conversion that failed.
    pub failed: Option<Driver>,
    pub trace: Trace,
    /// The point up to which the entries so far show every change.
    pub settled: Point,
}

impl Lister<'_> {
    pub fn list(mut self, has_ended: bool) -> Result<Trace> {
        let (attempts, verdicts) = (&self.log.attempts, self.verdicts);
        let outermost = Vec::from_iter((0..attempts.len()).filter(|&at| attempts[at].depth == 0));
        let end_of = |at: usize| attempts[at].end.unwrap_or(attempts.len());
        let conversion = |at: usize| {
            Some(attempts[at].driver).filter(|driver| matches!(driver, Driver::Conversion(_)))
        };
        let mut has_doubts = false;
        for run in outermost.chunk_by(|&a, &b| conversion(a) == conversion(b)) {
            let driver = conversion(run[0]);
            if driver.is_none() {
                self.add_rest(run[0], std::mem::take(&mut has_doubts))?;
            }
            for &at in run {
                if driver.is_none() && verdicts[at] == Verdict::Matched {
                    if std::mem::take(&mut has_doubts) {
                        self.add_rest(at, true)?;
                    }
                    self.settled = Some(end_of(at));
                }
                has_doubts |= driver.is_none() && verdicts[at] == Verdict::Unsure;
                self.add_attempts(at, end_of(at));
            }
            let has_converted = run.iter().any(|&at| verdicts[at] == Verdict::Matched);
            if driver.is_some() && driver != self.failed && has_converted {
                let end = end_of(run[run.len() - 1]);
                if self.stops.at(self.launcher, Some(end))?.is_some() {
                    self.settled = Some(end);
                    self.add_work(RewriteKind::Commit, None);
                }
            }
        }
        if has_ended {
            self.add_rest(attempts.len(), has_doubts)?;
            self.trace.last_moment = moment_of(Some(attempts.len()));
        }
        Ok(self.trace)
    }

    /// Adds an entry for what has changed by then and belongs to no pattern that is known.
    fn add_rest(&mut self, count: usize, has_doubts: bool) -> Result<()> {
        let digest = |point| anyhow::Ok(self.stops.at(self.launcher, point)?.map(|it| it.digest));
        let (before, after) = (digest(self.settled)?, digest(Some(count))?);
        if after.is_some() && before != after {
            let name = match (has_doubts, self.log.has_greedy_driver) {
                (true, _) => Some("some of the patterns above"),
                (_, true) => Some("folds, dead ops and the pass's own code"),
                _ => None,
            };
            self.settled = Some(count);
            self.add_work(RewriteKind::OwnCode, name);
        }
        Ok(())
    }

    fn add_work(&mut self, kind: RewriteKind, name: Option<&str>) {
        let texts = &mut self.trace.texts;
        let anchor = self.stops.call.nesting.last().filter(|anchor| *anchor != "any");
        self.trace.entries.push(Rewrite {
            kind,
            pattern: name.map(|name| texts.add(name)),
            op: texts.add(anchor.map_or("builtin.module", String::as_str)),
            op_id: None,
            origin: Origin::default(),
            reason: None,
            depth: 0,
            end: moment_of(self.settled),
            unsure_since: None,
        });
    }

    /// Adds an attempt, and those that were made inside it.
    fn add_attempts(&mut self, at: usize, end: usize) {
        let (attempts, texts) = (&self.log.attempts, &mut self.trace.texts);
        let (attempt, verdict) = (&attempts[at], self.verdicts[at]);
        let entry = Rewrite {
            kind: match verdict {
                _ if self.crash == Some(at) => RewriteKind::Crash,
                Verdict::Missed => RewriteKind::Attempt,
                Verdict::Matched | Verdict::Undone => RewriteKind::Pattern,
                Verdict::Unsure => RewriteKind::Unsure,
            },
            pattern: Some(texts.add(&attempt.pattern)),
            op: texts.add(&attempt.op),
            op_id: Some(op_id(self.firsts[at])),
            origin: texts.add_origin(Frame::of(locations::read(&attempt.op, &attempt.location))),
            reason: None,
            depth: attempt.depth,
            end: moment_of(self.settled),
            unsure_since: None,
        };
        self.trace.entries.push(entry);
        let mut next = at + 1;
        while next < end {
            let inner_end = attempts[next].end.unwrap_or(end);
            self.add_attempts(next, inner_end);
            next = inner_end;
        }
        if verdict == Verdict::Undone {
            self.trace.entries.push(Rewrite { kind: RewriteKind::Undone, ..entry });
        }
    }
}
