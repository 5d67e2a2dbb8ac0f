//! The patterns that one step applied, each with its diff.

use anyhow::{Result, bail};
use serde::Serialize;

use crate::debug::rewrites::{Rewrites, Tracer};
use crate::diff::{Counts, Diff};
use crate::engine::protocol::{Ending, RewriteKind, ViewStyle};
use crate::session::{Reached, chosen_state};

/// Each diff prints the whole module, so they are made unasked only up to this many ops in all.
const MOST_OPS_PRINTED: usize = 300_000;

#[derive(Serialize)]
pub struct RewriteList {
    pub step: usize,
    pub ending: Ending,
    pub invalid_from: Option<usize>,
    pub illegal: Option<IllegalOpRecord>,
    pub rewrites: Vec<RewriteRecord>,
    pub caveats: Vec<String>,
}

#[derive(Serialize)]
pub struct IllegalOpRecord {
    pub op: String,
    pub operand_types: Vec<String>,
    pub result_types: Vec<String>,
    pub tried: Vec<RewriteRecord>,
}

#[derive(Serialize)]
pub struct RewriteRecord {
    /// It counts from 1. An attempt has none.
    pub index: Option<usize>,
    pub kind: RewriteKind,
    pub pattern: String,
    pub op: String,
    pub source: Option<String>,
    pub depth: u16,
    pub reason: Option<String>,
    #[serde(flatten)]
    pub counts: Option<Counts>,
}

/// A step whose rewrites have been listed. Their diffs are made in batches, by running it again.
pub struct TracedStep {
    pub state: usize,
    pub rewrites: Rewrites,
    tracer: Tracer,
    op_count: usize,
}

/// One entry of a traced step.
pub struct RewriteRow {
    /// Its place among the entries of the trace.
    pub at: usize,
    /// It counts from 1. An attempt has none.
    pub number: Option<usize>,
    pub diff: Option<Diff>,
}

impl Reached {
    /// Goes from the input to a step, by default the one that fails or else the last, and traces it.
    /// `None` if an earlier step fails, which the observer has then been told.
    pub fn trace_step(&mut self, step: Option<usize>) -> Result<Option<TracedStep>> {
        let asked = chosen_state(&self.route, step)?;
        self.advance(asked.saturating_sub(1))?;
        self.step_back()?;
        let observer = &self.session.observer;
        let state = match self.failure.as_ref().map(|failure| failure.state) {
            Some(failed) if step.is_some() => {
                observer.progress(&format!(
                    "step {asked} is not reached; --step {failed} opens the step that failed"
                ));
                return Ok(None);
            }
            Some(failed) => failed,
            None if asked == 0 && step.is_none() => {
                bail!("there are no passes: give -p or --recipe")
            }
            None => asked,
        };
        let (walk, route) = (&mut self.session.walk, &self.route);
        let op_count = walk.inventory()?.ops.values().sum();
        let outcome = self.failure.as_ref().map(|failure| &failure.outcome);
        let mut tracer = Tracer::new(walk.spare()?, route, state, outcome)?;
        let rewrites = tracer.list()?;
        // A trace has no diagnostics, so a step that fails in it is run for them.
        if outcome.is_none()
            && rewrites.trace.ending.is_failure()
            && let Some(outcome) = walk.run(route, state)
        {
            observer.diagnostics(route, state, &outcome);
        }
        Ok(Some(TracedStep { state, rewrites, tracer, op_count }))
    }
}

impl TracedStep {
    /// Whether the diffs are cheap enough to make unasked.
    pub fn is_small(&self) -> bool {
        self.rewrites.listed(false).count() * self.op_count <= MOST_OPS_PRINTED
    }

    /// Gives `show` the entries in order, a batch at a time. They have diffs if a style is given.
    pub fn for_each_batch(
        &mut self,
        with_attempts: bool,
        diff_style: Option<ViewStyle>,
        mut show: impl FnMut(&Rewrites, Vec<RewriteRow>) -> Result<()>,
    ) -> Result<()> {
        let (rewrites, mut number) = (&self.rewrites, 0);
        let kind = |at: usize| rewrites.trace.entries[at].kind;
        for batch in Vec::from_iter(rewrites.listed(with_attempts)).chunks(self.tracer.batch()) {
            let compared = Vec::from_iter(
                batch.iter().copied().filter(|&at| diff_style.is_some() && kind(at).has_diff()),
            );
            let comparisons =
                self.tracer.compare(rewrites, &compared, diff_style.unwrap_or_default())?;
            let mut comparisons = compared.into_iter().zip(comparisons).peekable();
            let row = |&at: &usize| {
                let diff = comparisons
                    .next_if(|(entry, _)| *entry == at)
                    .map(|(_, comparison)| comparison.diff);
                let is_attempt = kind(at) == RewriteKind::Attempt;
                number += usize::from(!is_attempt);
                RewriteRow { at, number: (!is_attempt).then_some(number), diff }
            };
            show(rewrites, batch.iter().map(row).collect())?;
        }
        Ok(())
    }

    pub fn list(
        &mut self,
        with_attempts: bool,
        diff_style: Option<ViewStyle>,
    ) -> Result<RewriteList> {
        let mut records = Vec::new();
        self.for_each_batch(with_attempts, diff_style, |rewrites, rows| {
            records.extend(rows.into_iter().map(|row| RewriteRecord::new(rewrites, row)));
            Ok(())
        })?;
        let (rewrites, trace) = (&self.rewrites, &self.rewrites.trace);
        let attempt =
            |at| RewriteRecord::new(rewrites, RewriteRow { at, number: None, diff: None });
        let illegal = trace.accused.as_ref().filter(|op| op.is_illegal).map(|op| IllegalOpRecord {
            op: op.name.clone(),
            operand_types: op.operands.clone(),
            result_types: op.results.clone(),
            tried: rewrites.tried_on_illegal().into_iter().map(attempt).collect(),
        });
        Ok(RewriteList {
            step: self.state,
            ending: trace.ending,
            invalid_from: rewrites.culprit.map(|at| rewrites.number(at)),
            illegal,
            rewrites: records,
            caveats: trace.caveats.clone(),
        })
    }
}

impl RewriteRecord {
    fn new(rewrites: &Rewrites, RewriteRow { at, number, diff }: RewriteRow) -> Self {
        let entry = &rewrites.trace.entries[at];
        Self {
            index: number,
            kind: entry.kind,
            pattern: rewrites.name(at),
            op: rewrites.op(at).into(),
            source: rewrites
                .trace
                .texts
                .position(entry.origin)
                .map(|position| position.to_string()),
            depth: entry.depth,
            reason: rewrites.reason(at).map(Into::into),
            counts: diff.map(|diff| diff.counts),
        }
    }
}
