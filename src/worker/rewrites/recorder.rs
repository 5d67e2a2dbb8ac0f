//! Makes entries of the events in a pass.
//!
//! Each entry runs from the end of the one before, so together they hide nothing. Where only a
//! look at the IR can tell whether anything happened, an entry is made that says so.

use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, Identifier, Location};
use passwalk::engine::protocol::{Ending, Moment, OpId, Rewrite, RewriteKind, Text};

use super::clock::Clock;
use crate::edge::allocations::allocation;
use crate::edge::editing::{Op, previous, walk};
use crate::edge::maps::ByAddress;
use crate::edge::module::{Module, name_bytes};
use crate::edge::ops::address_of;
use crate::edge::tracing::{Event, EventKind, WeakOp};
use crate::ir::describe;
use crate::ir::locations::Origins;

pub struct Recorder<'a> {
    pub clock: Clock<'a>,
    /// For each op's address, the moment at which the pattern that last made or changed it was done.
    pub touched: ByAddress<Moment>,
    /// The ops whose freeing will be noticed, keyed by their allocations.
    known: ByAddress<Known>,
    actions: Vec<Action>,
    attempts: Vec<Attempt>,
    /// How many patterns and folds are running their own code. What that code does is all theirs.
    muted: usize,
    fold: Option<Fold>,
    /// The holder of the op of each of the latest entries, while those are dead ops.
    dead_holders: Vec<Option<usize>>,
    /// The last moment up to which the entries account for everything.
    settled: Moment,
    origins: Origins,
}

#[derive(Clone, Copy)]
struct Known {
    name: Identifier<'static>,
    location: Location<'static>,
    id: Option<OpId>,
    /// The allocation of the op around it.
    holder: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Pass,
    GreedyRound,
    Conversion,
    Other,
}

struct Attempt {
    op: Known,
    pattern: Text,
    reason: Option<Text>,
    /// What came before it, if no driver accounts for that.
    lead_in: Option<Rewrite>,
    /// The allocations of the ops that it made, and the addresses of all that it touched.
    made: Vec<usize>,
    touched: Vec<usize>,
    has_matched: bool,
    is_undone: bool,
}

/// The op that was last offered for folding. A dialect may fold it even if the op itself did not.
struct Fold {
    op: Known,
    allocation: usize,
    /// The op after it.
    next: Option<WeakOp>,
    is_running: bool,
    has_succeeded: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(clock: Clock<'a>) -> Self {
        let mut ids = clock.original.ops.iter().map(|op| op.id);
        let mut known = ByAddress::with_capacity_and_hasher(ids.len(), Default::default());
        clock.session.module.for_each_op(|op| {
            known.insert(allocation(op), Known { id: ids.next(), ..Known::of(op) });
        });
        Self {
            clock,
            touched: ByAddress::default(),
            known,
            actions: Vec::new(),
            attempts: Vec::new(),
            muted: 0,
            fold: None,
            dead_holders: Vec::new(),
            settled: 0,
            origins: Origins::default(),
        }
    }

    pub fn see(&mut self, event: Event) {
        let (kind, op, text) = match event {
            Event::Freed(memory) => return self.freed(memory),
            Event::Reported(kind, op, text) => (kind, op, text),
        };
        let was_muted = self.muted > 0;
        match kind {
            EventKind::AttemptBegan | EventKind::FoldBegan => self.muted += 1,
            EventKind::Matched
            | EventKind::Mismatched
            | EventKind::Folded
            | EventKind::FoldedInPlace
            | EventKind::NotFolded => self.muted -= 1,
            _ => {}
        }
        match (kind, op) {
            (EventKind::Crashed, _) => self.crashed(),
            (EventKind::Inserted | EventKind::Modified, Some(op)) => {
                self.touch(op, kind == EventKind::Inserted)
            }
            (EventKind::Reason, _) if self.muted == 1 => {
                let reason = self.clock.trace.texts.add(&describe::short(text));
                self.attempts
                    .iter_mut()
                    .next_back()
                    .into_iter()
                    .for_each(|last| last.reason = Some(reason));
            }
            _ if was_muted && self.muted > 0 => {}
            (EventKind::ActionBegan, op) => self.begin_action(text, op),
            (EventKind::ActionEnded, _) => self.end_action(),
            (EventKind::AttemptBegan, Some(op)) => self.begin_attempt(text, op),
            (EventKind::Matched | EventKind::Mismatched, _) => {
                self.judge_attempt(kind == EventKind::Matched)
            }
            (EventKind::AttemptEnded, _) => self.end_attempt(),
            // A constant is asked for its value by the same call.
            (EventKind::FoldBegan, Some(op)) if op.operand_count() > 0 => self.begin_fold(op),
            (EventKind::Folded | EventKind::FoldedInPlace | EventKind::NotFolded, _) => {
                self.end_fold(kind)
            }
            _ => {}
        }
    }

    fn driver(&self) -> Option<Action> {
        let innermost = self.actions.iter().rev().find(|&&action| action != Action::Other);
        innermost.copied().filter(|&action| action != Action::Pass)
    }

    fn begin_action(&mut self, tag: &str, op: Option<Op>) {
        let action = match (tag, op) {
            ("pass-execution", Some(_)) => Action::Pass,
            ("GreedyPatternRewriteIteration", _) => Action::GreedyRound,
            ("apply-conversion", _) => Action::Conversion,
            _ => return self.actions.push(Action::Other),
        };
        self.clock.give_up_if_endless();
        self.account_for(RewriteKind::OwnCode);
        self.actions.push(action);
        match (action, op) {
            (Action::Pass, Some(op)) => {
                self.clock.scopes.push(WeakOp::new(op));
                self.settled = self.clock.tick();
            }
            (Action::GreedyRound, Some(op)) => learn(&mut self.known, op),
            _ => {}
        }
    }

    fn end_action(&mut self) {
        let Some(&action) = self.actions.last() else { return };
        match action {
            Action::Pass => self.account_for(RewriteKind::OwnCode),
            Action::GreedyRound => self.account_for(RewriteKind::Regions),
            Action::Conversion => self.account_for(RewriteKind::Commit),
            Action::Other => {}
        }
        if self.actions.pop() == Some(Action::Pass) {
            self.clock.scopes.pop();
            self.settled = self.clock.tick();
        }
    }

    fn begin_attempt(&mut self, pattern: &str, op: Op) {
        self.close_fold();
        self.clock.give_up_if_endless();
        let lead_in = self.driver().is_none().then(|| self.unsure(RewriteKind::OwnCode)).flatten();
        self.attempts.push(Attempt {
            op: self.recognize(op),
            pattern: self.clock.trace.texts.add(pattern),
            reason: None,
            lead_in,
            made: Vec::new(),
            touched: Vec::new(),
            has_matched: false,
            is_undone: false,
        });
    }

    fn judge_attempt(&mut self, has_matched: bool) {
        let Some(mut attempt) = self.attempts.pop() else { return };
        attempt.has_matched = has_matched;
        let kind = if has_matched { RewriteKind::Pattern } else { RewriteKind::Attempt };
        if let Some(lead_in) = attempt.lead_in.filter(|_| has_matched) {
            self.push(lead_in);
        }
        let entry = self.entry(kind, attempt.op);
        let reason = attempt.reason.filter(|_| !has_matched);
        self.push(Rewrite { pattern: Some(attempt.pattern), reason, ..entry });
        self.touched
            .extend(attempt.touched.iter().filter(|_| has_matched).map(|&op| (op, entry.end)));
        self.attempts.push(attempt);
    }

    /// Taking back a change in place frees nothing, so only the IR can tell.
    fn end_attempt(&mut self) {
        self.close_fold();
        let Some(attempt) = self.attempts.pop() else { return };
        let may_be_undone = attempt.is_undone || attempt.made.is_empty();
        if attempt.has_matched && may_be_undone && self.driver() == Some(Action::Conversion) {
            let unsure_since = (!attempt.is_undone).then_some(self.settled);
            let entry = self.entry(RewriteKind::Undone, attempt.op);
            self.push(Rewrite { pattern: Some(attempt.pattern), unsure_since, ..entry });
        }
    }

    fn touch(&mut self, op: Op, is_new: bool) {
        if is_new {
            learn(&mut self.known, op);
        }
        if let Some(attempt) = self.attempts.last_mut() {
            attempt.touched.push(address_of(op));
            attempt.made.extend(is_new.then(|| allocation(op)));
        }
    }

    fn begin_fold(&mut self, op: Op) {
        self.close_fold();
        self.fold = self.driver().map(|_| Fold {
            op: self.recognize(op),
            allocation: allocation(op),
            next: op.next_in_block().map(WeakOp::new),
            is_running: true,
            has_succeeded: false,
        });
    }

    fn end_fold(&mut self, kind: EventKind) {
        let Some(fold) = self.fold.as_mut().filter(|fold| fold.is_running) else { return };
        (fold.is_running, fold.has_succeeded) = (false, kind == EventKind::Folded);
        if let Some(fold) = self.fold.take_if(|_| kind == EventKind::FoldedInPlace) {
            let entry = self.entry(RewriteKind::Fold, fold.op);
            self.push(entry);
        }
    }

    /// A conversion keeps the folded op until its end, so the next event ends the fold.
    fn close_fold(&mut self) {
        let is_converting = self.driver() == Some(Action::Conversion);
        if let Some(fold) = self.fold.take().filter(|fold| fold.has_succeeded && is_converting) {
            let entry = self.entry(RewriteKind::Fold, fold.op);
            self.push(entry);
        }
    }

    fn freed(&mut self, memory: usize) {
        let Some(op) = self.known.remove(&memory) else { return };
        if self.muted > 0 {
            return;
        }
        if let Some(attempt) = self.attempts.last_mut() {
            attempt.is_undone |= attempt.made.contains(&memory);
        }
        if self.driver() != Some(Action::GreedyRound) {
            return;
        }
        // The ops inside an op go first, and are part of its entry.
        while self.dead_holders.pop_if(|holder| *holder == Some(memory)).is_some() {
            self.clock.trace.entries.pop();
        }
        let holders = std::iter::successors(op.holder, |holder| self.known.get(holder)?.holder);
        let is_inside_fold = self
            .fold
            .as_ref()
            .is_some_and(|fold| holders.take(64).any(|holder| holder == fold.allocation));
        let fold = self.fold.take_if(|_| !is_inside_fold).filter(|fold| fold.allocation == memory);
        let dead_holders = std::mem::take(&mut self.dead_holders);
        let entry =
            self.entry(if fold.is_some() { RewriteKind::Fold } else { RewriteKind::DeadOp }, op);
        self.push(entry);
        match fold {
            Some(fold) => self.learn_constants_before(fold.next),
            None => {
                self.dead_holders = dead_holders;
                self.dead_holders.push(op.holder);
            }
        }
    }

    fn crashed(&mut self) {
        let attempt = self
            .attempts
            .pop_if(|attempt| !attempt.has_matched)
            .map(|attempt| (attempt.op, Some(attempt.pattern)));
        let fold = self.fold.as_ref().filter(|fold| fold.is_running).map(|fold| (fold.op, None));
        if let Some((op, pattern)) = attempt.or(fold) {
            let entry = self.entry(RewriteKind::Crash, op);
            self.push(Rewrite { pattern, ..entry });
        }
        self.clock.end(Ending::Crashed);
    }

    fn account_for(&mut self, kind: RewriteKind) {
        self.close_fold();
        if let Some(entry) = self.unsure(kind) {
            self.push(entry);
        }
    }

    /// Makes an entry for what may have happened since the last one. There is none outside a pass.
    fn unsure(&mut self, kind: RewriteKind) -> Option<Rewrite> {
        let scope = self.recognize(self.clock.scopes.last()?.upgrade(&self.clock.session.module)?);
        Some(Rewrite { unsure_since: Some(self.settled), ..self.entry(kind, scope) })
    }

    fn entry(&mut self, kind: RewriteKind, op: Known) -> Rewrite {
        let end = if kind.has_diff() { self.clock.tick() } else { self.clock.now };
        let texts = &mut self.clock.trace.texts;
        Rewrite {
            kind,
            pattern: None,
            op: texts.add(&String::from_utf8_lossy(name_bytes(op.name))),
            op_id: op.id,
            origin: self.origins.of(op.name, op.location, texts),
            reason: None,
            depth: self.attempts.len() as u16,
            end,
            unsure_since: None,
        }
    }

    fn push(&mut self, entry: Rewrite) {
        if entry.kind.has_diff() {
            self.settled = entry.end;
        }
        self.dead_holders.clear();
        self.clock.trace.entries.push(entry);
    }

    fn recognize(&self, op: Op) -> Known {
        recognize(&self.known, op)
    }

    /// The driver puts a fold's constants where the folded op stood.
    fn learn_constants_before(&mut self, next: Option<WeakOp>) {
        let next = next.and_then(|next| next.upgrade(&self.clock.session.module));
        let earlier = std::iter::successors(next, |&op| previous(op));
        let new: Vec<Op> =
            earlier.skip(1).take_while(|&op| !self.known.contains_key(&allocation(op))).collect();
        new.into_iter().for_each(|op| learn(&mut self.known, op));
    }
}

impl AsMut<Module> for Recorder<'_> {
    fn as_mut(&mut self) -> &mut Module {
        &mut self.clock.session.module
    }
}

fn recognize(known: &ByAddress<Known>, op: Op) -> Known {
    Known { id: known.get(&allocation(op)).and_then(|known| known.id), ..Known::of(op) }
}

fn learn(known: &mut ByAddress<Known>, root: Op) {
    walk(root, |op| _ = known.insert(allocation(op), recognize(known, op)));
}

impl Known {
    fn of(op: Op) -> Self {
        let holder = op.block().and_then(|block| block.parent_operation()).map(allocation);
        Self { name: op.name(), location: op.location(), id: None, holder }
    }
}
