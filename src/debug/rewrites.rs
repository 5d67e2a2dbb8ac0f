//! The rewrites inside one step. Each question runs the pass again, on a copy of the state before it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustc_hash::FxHashMap;

use crate::diff::Diff;
use crate::engine::protocol::{
    Ending, Moment, Rewrite, RewriteKind, Trace, TraceGoal, TraceJob, ViewStyle, request,
};
use crate::engine::{Death, PassStep};
use crate::text::plural;
use crate::timeline::{Comparison, Outcome, Route, Snapshot, Walk};

/// A step that never ended is traced for this long.
const PATIENCE: Duration = Duration::from_secs(3);
/// How many ops one run may verify, over all of its stops.
const MOST_OPS_VERIFIED: usize = 1_000_000;
const FEWEST_STOPS: usize = 16;

pub struct Tracer {
    /// It holds the state before the step.
    walk: Walk,
    pass: PassStep,
    patience: Duration,
    op_count: usize,
}

pub struct Rewrites {
    /// Its entries leave out what proved to change nothing.
    pub trace: Trace,
    /// When each entry began.
    starts: Vec<Moment>,
    /// The entry after which the IR stayed invalid.
    pub culprit: Option<usize>,
}

impl Tracer {
    /// `walk` must be at the state before. `outcome` is the step's, if it has been run.
    pub fn new(
        mut walk: Walk,
        route: &Route,
        state: usize,
        outcome: Option<&Outcome>,
    ) -> Result<Self> {
        let step = route.step(state).context("step 0 is the input, so it has no rewrites")?;
        ensure!(step.is_enabled, "step {state} is disabled");
        ensure!(
            step.recorded().is_none(),
            "a log has only the IR after each pass. To see rewrites, add the pass to the step before, which runs it in an engine"
        );
        let pass = step.pass().context("this step is not a pass, so it has no rewrites")?.clone();
        ensure!(
            PassStep::is_run(&pass.alone),
            "the passes that ran inside this one are the steps before it, and have the rewrites"
        );
        walk.enter(pass.engine)?;
        let op_count = walk.inventory()?.ops.values().sum();
        let patience = match outcome.and_then(|outcome| outcome.death) {
            // A tool must start anew, and logs slowly.
            Some(Death::Signal(_)) if pass.engine.is_tool() => walk.limit.unwrap_or(Duration::MAX),
            Some(_) => PATIENCE,
            _ => walk.limit.unwrap_or(Duration::MAX),
        };
        Ok(Self { walk, pass, patience, op_count })
    }

    pub fn list(&mut self) -> Result<Rewrites> {
        let mut trace = self.run(TraceGoal::List, Vec::new())?;
        let unsure = |entry: &Rewrite| Some([entry.unsure_since?, entry.end]);
        let stops = sorted(trace.entries.iter().filter_map(unsure).flatten());
        let digests: FxHashMap<Moment, Option<u64>> = match stops.is_empty() {
            true => FxHashMap::default(),
            false => {
                stops.clone().into_iter().zip(self.run(TraceGoal::Digest, stops)?.digests).collect()
            }
        };
        trace.entries.retain(|entry| {
            let ends =
                unsure(entry).map(|ends| ends.map(|end| digests.get(&end).copied().flatten()));
            !matches!(ends, Some([Some(before), Some(after)]) if before == after)
        });
        let mut settled = 0;
        let start = |entry: &Rewrite| match entry.kind.has_diff() {
            true => std::mem::replace(&mut settled, entry.end),
            false => settled,
        };
        let starts = trace.entries.iter().map(start).collect();
        let mut rewrites = Rewrites { trace, starts, culprit: None };
        if rewrites.trace.ending == Ending::LeftInvalidIr {
            rewrites.culprit = self.find_culprit(&rewrites)?;
        }
        Ok(rewrites)
    }

    /// How many entries are worth comparing in one run.
    pub fn batch(&self) -> usize {
        // A tool is run once for each.
        let most = if self.pass.engine.is_tool() { 4 } else { 32 };
        (100_000 / self.op_count.max(1)).clamp(1, most)
    }

    pub fn compare(
        &mut self,
        rewrites: &Rewrites,
        entries: &[usize],
        style: ViewStyle,
    ) -> Result<Vec<Comparison>> {
        let generic = style.in_generic_form();
        let mut made = self
            .snapshots(sorted(entries.iter().flat_map(|&at| rewrites.span(at))), style)
            .unwrap_or_default();
        // IR that is half rewritten may print only in generic form, and both sides need one form.
        let is_shown =
            |moment: &Moment| made.get(moment).is_some_and(|snapshot| !snapshot.is_invalid);
        let is_plain: Vec<bool> =
            entries.iter().map(|&at| rewrites.span(at).iter().all(is_shown)).collect();
        let others = entries.iter().zip(&is_plain).filter(|pair| !pair.1);
        let mut in_generic =
            self.snapshots(sorted(others.flat_map(|(&at, _)| rewrites.span(at))), generic)?;
        let compare = |(&at, is_plain): (&usize, bool)| {
            let snapshots = if is_plain { &mut made } else { &mut in_generic };
            let [before, after] = rewrites.span(at).map(|moment| snapshots.get(&moment).cloned());
            let (before, after) =
                before.zip(after).context("the pass took another course when it was run again")?;
            Ok(Comparison::new(before, after))
        };
        entries.iter().zip(is_plain).map(compare).collect()
    }

    fn snapshots(
        &mut self,
        stops: Vec<Moment>,
        style: ViewStyle,
    ) -> Result<FxHashMap<Moment, Arc<Snapshot>>> {
        if stops.is_empty() {
            return Ok(FxHashMap::default());
        }
        let views = self.run(TraceGoal::Print(style), stops.clone())?.views;
        stops
            .into_iter()
            .zip(views)
            .map(|(stop, view)| Ok((stop, Arc::new(Snapshot::new(view)?))))
            .collect()
    }

    /// In the middle of a conversion the IR is never valid, so there the op in the error decides.
    /// Elsewhere the IR is verified after each entry, or in a large module by narrowing down.
    fn find_culprit(&mut self, rewrites: &Rewrites) -> Result<Option<usize>> {
        let entries = &rewrites.trace.entries;
        let mut suspects: Vec<usize> =
            rewrites.listed(false).filter(|&at| entries[at].kind.has_diff()).collect();
        let touched = rewrites.trace.accused.as_ref().and_then(|accused| accused.touched);
        let has_conversion = entries.iter().any(|entry| entry.kind == RewriteKind::Commit);
        if let Some(&at) =
            suspects.iter().find(|&&at| has_conversion && Some(entries[at].end) == touched)
        {
            return Ok(Some(at));
        }
        let most = (MOST_OPS_VERIFIED / self.op_count.max(1)).max(FEWEST_STOPS);
        while suspects.len() > 1 {
            let groups: Vec<&[usize]> = suspects.chunks(suspects.len().div_ceil(most)).collect();
            let stops = groups.iter().map(|group| entries[group[group.len() - 1]].end).collect();
            let validity = self.run(TraceGoal::Verify, stops)?.validity;
            let first_bad =
                validity.iter().rposition(|&is_valid| is_valid).map_or(0, |last| last + 1);
            suspects = groups.get(first_bad).map(|group| group.to_vec()).unwrap_or_default();
        }
        Ok(suspects.first().copied())
    }

    fn run(&mut self, goal: TraceGoal, stops: Vec<Moment>) -> Result<Trace> {
        let (call, part) = match self.pass.engine.is_tool() {
            true => (self.pass.alone.clone(), 0),
            false => (self.pass.call.clone(), self.pass.part),
        };
        let mut copy = self.walk.spare()?;
        // The worker gives up first, and can still answer.
        copy.limit = copy.limit.map(|limit| limit.saturating_add(PATIENCE));
        copy.ask(request::Trace(TraceJob { call, part, goal, stops, patience: self.patience }))
    }
}

impl Rewrites {
    /// The indices of the entries to show.
    pub fn listed(&self, with_attempts: bool) -> impl Iterator<Item = usize> {
        let entries = &self.trace.entries;
        (0..entries.len())
            .filter(move |&at| with_attempts || entries[at].kind != RewriteKind::Attempt)
    }

    /// Counts from 1, and leaves out attempts.
    pub fn number(&self, at: usize) -> usize {
        self.listed(false).take_while(|&other| other <= at).count()
    }

    /// What an entry's diff comes to.
    pub fn summary(&self, at: usize, diff: &Diff) -> String {
        let later = &self.trace.entries[at + 1..];
        let mut ends = later.iter().filter(|entry| {
            matches!(entry.kind, RewriteKind::Commit | RewriteKind::OwnCode | RewriteKind::Regions)
        });
        match diff.is_empty() && ends.next().is_some_and(|end| end.kind == RewriteKind::Commit) {
            true => "takes effect at the end of the conversion".into(),
            false => diff.counts.to_string(),
        }
    }

    pub fn name(&self, at: usize) -> String {
        let entry = &self.trace.entries[at];
        let pattern = entry.pattern.map(|pattern| tidy_name(&self.trace.texts[pattern]));
        match (entry.kind, pattern) {
            (RewriteKind::Undone, Some(pattern)) => format!("undo of {pattern}"),
            (_, Some(pattern)) => pattern,
            (RewriteKind::DeadOp, None) => "dead-op removal".into(),
            (RewriteKind::Regions, None) => "region simplification".into(),
            (RewriteKind::Commit, None) => "end of the conversion".into(),
            (RewriteKind::OwnCode, None) => "the pass's own code".into(),
            (_, None) => "fold".into(),
        }
    }

    pub fn op(&self, at: usize) -> &str {
        &self.trace.texts[self.trace.entries[at].op]
    }

    pub fn reason(&self, at: usize) -> Option<&str> {
        Some(&self.trace.texts[self.trace.entries[at].reason?])
    }

    /// What came of an entry, if that is not simply a change.
    pub fn verdict(&self, at: usize) -> Option<String> {
        Some(match (self.trace.entries[at].kind, self.reason(at)) {
            _ if self.culprit == Some(at) => "from here on the IR is invalid".into(),
            (RewriteKind::Attempt, Some(reason)) => format!("did not match: {reason}"),
            (RewriteKind::Attempt, None) => "did not match".into(),
            (RewriteKind::Unsure, _) => "the tool does not show whether it matched".into(),
            (RewriteKind::Crash, _) => "crashed".into(),
            (RewriteKind::Undone, _) => "what it made could not be legalized".into(),
            _ => return None,
        })
    }

    /// The attempts on the op that a conversion could not legalize, and on the ops that those made.
    pub fn tried_on_illegal(&self) -> Vec<usize> {
        let (entries, mut is_within) = (&self.trace.entries, false);
        let Some(illegal) = self.trace.accused.as_ref().filter(|accused| accused.is_illegal) else {
            return Vec::new();
        };
        let is_about_it = |&at: &usize| {
            if entries[at].depth == 0 {
                is_within = entries[at].op_id == illegal.id && self.op(at) == illegal.name;
            }
            is_within && entries[at].pattern.is_some()
        };
        (0..entries.len()).filter(is_about_it).collect()
    }

    /// The entry at which the pass went wrong.
    pub fn trouble(&self) -> Option<usize> {
        let last = self
            .listed(false)
            .last()
            .filter(|_| matches!(self.trace.ending, Ending::Crashed | Ending::GivenUp));
        self.culprit.or(self.tried_on_illegal().first().copied()).or(last)
    }

    /// How the pass ended, if not well: a sentence, then any lines that belong to it.
    pub fn findings(&self) -> Vec<String> {
        let entries = &self.trace.entries;
        let on = |at: usize| format!("{} on '{}'", self.name(at), self.op(at));
        let last = entries.len().checked_sub(1);
        let mut lines = Vec::from_iter(match (self.trace.ending, self.culprit) {
            (_, Some(at)) => Some(format!("The IR is invalid from rewrite {} on: {}", self.number(at), on(at))),
            (Ending::Crashed, _) => Some(match last.filter(|&at| entries[at].kind == RewriteKind::Crash) {
                Some(at) => format!("The pass crashed in {}", on(at)),
                None => "The pass crashed outside any pattern".into(),
            }),
            (Ending::GivenUp, _) => Some("The pass was still at work when it was stopped; its last entries may undo each other".into()),
            _ => None,
        });
        if let Some(illegal) = self.trace.accused.as_ref().filter(|accused| accused.is_illegal) {
            let tried = self.tried_on_illegal();
            let direct = tried
                .iter()
                .filter(|&&at| entries[at].depth == 0 && entries[at].kind != RewriteKind::Undone);
            lines.push(format!(
                "'{}' is illegal: ({}) -> ({}). {}",
                illegal.name,
                illegal.operands.join(", "),
                illegal.results.join(", "),
                match direct.count() {
                    0 => "This pass has no pattern for it".into(),
                    count => format!("It was offered to {}:", plural(count, "pattern")),
                }
            ));
            for at in tried {
                let (depth, verdict) = (usize::from(entries[at].depth), self.verdict(at));
                let name = if depth == 0 { self.name(at) } else { on(at) };
                lines.push(format!(
                    "{}{name}: {}",
                    "  ".repeat(depth + 1),
                    verdict.as_deref().unwrap_or("matched")
                ));
            }
        }
        lines.extend_from_slice(&self.trace.caveats);
        lines
    }

    fn span(&self, at: usize) -> [Moment; 2] {
        let (entry, start) = (&self.trace.entries[at], self.starts[at]);
        let is_last = || self.trace.entries[at + 1..].iter().all(|later| !later.kind.has_diff());
        match entry.kind.has_diff() {
            true if is_last() => [start, entry.end.max(self.trace.last_moment)],
            true => [start, entry.end],
            false => [start; 2],
        }
    }
}

/// A pattern is named after its C++ class. One that is made from a function has no name.
fn tidy_name(class: &str) -> String {
    let noise = ["(anonymous namespace)::", "{anonymous}::", "mlir::"];
    let name = noise.iter().fold(class.to_owned(), |name, noise| name.replace(noise, ""));
    if name.is_empty() { "unnamed pattern".into() } else { name }
}

fn sorted(moments: impl Iterator<Item = Moment>) -> Vec<Moment> {
    moments.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
