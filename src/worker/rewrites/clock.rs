//! Counts the moments of a pass, and does at each stop what was asked for.

use std::time::Instant;

use melior::ir::operation::OperationLike;
use passwalk::engine::protocol::{Ending, Moment, OpId, Trace, TraceGoal, TraceJob};

use crate::edge::allocations::Watch;
use crate::edge::tracing::WeakOp;
use crate::session::census::{self, Census};
use crate::session::{Session, view};

/// Digests stop after visiting this many ops, which takes about a second.
const MOST_OPS_DIGESTED: usize = 6_000_000;
const MOST_ENTRIES: usize = 2_000_000;

pub struct Clock<'a> {
    pub session: &'a mut Session,
    pub trace: Trace,
    pub now: Moment,
    /// The ops that passes are running on, outermost first.
    pub scopes: Vec<WeakOp>,
    /// The module before the pass, and which of its ops have been freed.
    pub original: Census,
    watch: Watch,
    job: &'a TraceJob,
    stops: &'a [Moment],
    answer: &'a dyn Fn(Trace),
    started: Instant,
    ops_digested: usize,
}

impl<'a> Clock<'a> {
    pub fn start(session: &'a mut Session, job: &'a TraceJob, answer: &'a dyn Fn(Trace)) -> Self {
        // The first stop may come before the trace starts, and must not use threads either.
        session.module.context.enable_multi_threading(false);
        let original = std::mem::take(&mut session.census);
        let mut clock = Self {
            session,
            trace: Trace::default(),
            now: 0,
            scopes: Vec::new(),
            watch: original.watch(),
            original,
            job,
            stops: &job.stops,
            answer,
            started: Instant::now(),
            ops_digested: 0,
        };
        clock.stop_if_asked();
        clock
    }

    pub fn tick(&mut self) -> Moment {
        self.now += 1;
        self.stop_if_asked();
        self.now
    }

    pub fn give_up_if_endless(&mut self) {
        let is_listing = self.job.goal == TraceGoal::List;
        if is_listing
            && (self.trace.entries.len() > MOST_ENTRIES
                || self.started.elapsed() > self.job.patience)
        {
            self.end(Ending::GivenUp);
        }
    }

    pub fn end(&mut self, ending: Ending) {
        let mut trace = Trace { ending, ..std::mem::take(&mut self.trace) };
        if self.job.goal != TraceGoal::List {
            trace.entries.clear();
        }
        (self.answer)(trace);
    }

    /// Takes a census of the module as it is now. Returns the last ID that an op had before the pass.
    pub fn take_census(&mut self) -> OpId {
        self.session.census = Census::take(&self.session.module, &self.original, Some(&self.watch));
        self.original.next_id
    }

    fn stop_if_asked(&mut self) {
        if self.stops.first() != Some(&self.now) {
            return;
        }
        self.stops = &self.stops[1..];
        match self.job.goal {
            TraceGoal::List => {}
            TraceGoal::Digest => {
                let scope = self.scopes.last().filter(|_| self.ops_digested < MOST_OPS_DIGESTED);
                let digest =
                    scope.and_then(|scope| scope.upgrade(&self.session.module)).map(census::digest);
                self.ops_digested += digest.as_ref().map_or(0, |digest| digest.op_count);
                self.trace.digests.push(digest.map(|digest| digest.hash));
            }
            TraceGoal::Verify => self.trace.validity.push(self.session.module.root.verify()),
            TraceGoal::Print(style) => {
                self.take_census();
                // The verifier can crash on a module that is half rewritten, and generic form needs none.
                self.session.is_verified = style.generic;
                self.trace.views.push(view::view(self.session, style));
            }
        }
        if self.stops.is_empty() {
            self.end(Ending::Succeeded);
        }
    }
}
