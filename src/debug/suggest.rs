//! Tries an engine's passes on copies of a state, to find those that really do what is wished.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::candidates::{self, Candidate, Trust};
use crate::engine::Engine;
use crate::engine::protocol::{Blocker, CAST, Inventory, OpId, PassCall, ViewStyle, request};
use crate::export::Format;
use crate::passes::{Catalog, syntax};
use crate::pipeline::{self, Plan, Step};
use crate::sync::lock;
use crate::timeline::{Comparison, Route, Snapshot, Walk};

/// A candidate gets this long, and a little more for each op.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);
const PATIENCE_PER_OP: Duration = Duration::from_micros(500);
/// How many of the pipeline's last passes are run again after a candidate.
const MOST_FOLLOW_UPS: usize = 6;

#[derive(Clone)]
pub enum Wish {
    /// That the IR changes at all.
    Change,
    /// That any of these ops goes. With an ID, that very op must be among those that go.
    Remove(Vec<(String, Option<OpId>)>),
    /// That this step, which comes next and fails, succeeds.
    Repair(Box<Step>),
}

pub struct Inquiry {
    pub wish: Wish,
    pub target: Option<Format>,
    /// The engine that the user chose to run passes on the text of a log.
    pub engine: Option<Engine>,
    /// The form in which to compare each result with the state, if at all.
    pub preview: Option<ViewStyle>,
}

pub struct Suggestion {
    pub steps: Vec<Step>,
    /// Whether they take the place of the step that failed, and do not go before it.
    pub replaces: bool,
    /// How many ops went, for each name in the wish that lost any.
    pub removed: BTreeMap<String, usize>,
    /// How many ops the target then still cannot take.
    pub blockers_left: Option<usize>,
    pub op_count: usize,
    pub comparison: Option<Comparison>,
    pub rank: Rank,
}

/// The lowest is the best, and an earlier field outweighs a later one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub trust: Trust,
    blockers_left: usize,
    step_count: usize,
    /// How far the counts of all op names moved.
    ops_changed: usize,
    /// Whether the pass is not named for the dialect of an op that should go.
    is_unrelated: bool,
}

pub enum News {
    Found(Box<Suggestion>),
    /// How many candidates have been tried, and how many there are.
    Tried(usize, usize),
}

struct Trials<'a> {
    base: Mutex<Walk>,
    route: &'a Route,
    inquiry: &'a Inquiry,
    before: Inventory,
    snapshot: Option<std::sync::Arc<Snapshot>>,
    tell: &'a (dyn Fn(News) + Sync),
}

/// A copy after a candidate and the passes that were run again after it.
struct FollowedUp {
    copy: Walk,
    steps: Vec<Step>,
    blockers_left: Option<usize>,
}

/// `walk` is at `state`. This ends early if its token is cancelled.
pub fn suggest(
    mut walk: Walk,
    route: &Route,
    state: usize,
    inquiry: &Inquiry,
    tell: &(dyn Fn(News) + Sync),
) -> Result<()> {
    if let Wish::Repair(failed) = &inquiry.wish {
        ensure!(
            failed.pass().is_some(),
            "the failed step is only in the log: add its pass, to run it in an engine"
        );
        walk.enter(failed.action.engine())?;
    }
    walk.go_live(inquiry.engine)?;
    let (engine, cancel_token, before) =
        (walk.worker.engine, walk.cancel_token(), walk.inventory()?);
    let catalog = Catalog::read(&mut walk.worker)?;
    let snapshot = inquiry.preview.map(|style| walk.snapshot(style)).transpose()?.map(Into::into);
    walk.seal()?;
    let names: Vec<&str> = inquiry.wish.ops().iter().map(|op| op.0.as_str()).collect();
    let mut queue = Vec::new();
    if let Wish::Repair(failed) = &inquiry.wish {
        queue.extend(
            candidates::other_options(&catalog, failed).into_iter().map(|other| (other, true)),
        );
    }
    queue.extend(
        candidates::all(&catalog, engine, inquiry.target, &names)
            .into_iter()
            .map(|new| (new, false)),
    );

    let singles: Vec<PassCall> = queue.iter().map(|entry| entry.0.call.clone()).collect();
    walk.worker.foresee(&singles)?;
    let trials = Trials { base: Mutex::new(walk), route, inquiry, before, snapshot, tell };
    let follow_ups = trials.follow_ups(state, engine);

    let (total, queue) = (queue.len(), Mutex::new(queue.into_iter().enumerate()));
    let next = || lock(&queue).next().filter(|_| !cancel_token.is_cancelled());
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some((at, (candidate, replaces))) = next() {
                    trials.try_out(&candidate, replaces, &follow_ups);
                    tell(News::Tried(at + 1, total));
                }
            });
        }
    });
    Ok(())
}

impl Trials<'_> {
    /// `None` if it is no use, for whatever reason.
    fn try_out(
        &self,
        candidate: &Candidate,
        replaces: bool,
        follow_ups: &[PassCall],
    ) -> Option<()> {
        let mut copy = self.copy().ok()?;
        let steps = self.apply(&mut copy, &candidate.call)?;
        let offer = |copy: &mut Walk, steps| self.offer(copy, steps, candidate, replaces).ok();
        match &self.inquiry.wish {
            Wish::Change => offer(&mut copy, steps),
            Wish::Repair(_) if replaces => offer(&mut copy, steps),
            Wish::Repair(failed) => {
                self.run(&mut copy.spare().ok()?, std::slice::from_ref(&**failed))?;
                offer(&mut copy, steps)
            }
            Wish::Remove(ops) => {
                let alone = self.removed(&mut copy).ok()?.len();
                if alone > 0 {
                    offer(&mut copy, steps.clone());
                }
                let mut follow = |calls: &[PassCall]| {
                    let mut copy = copy.spare().ok()?;
                    let more = self.apply_all(&mut copy, calls)?;
                    let left = self.blockers_left(&mut copy).ok()?;
                    (self.removed(&mut copy).ok()?.len() > alone).then_some(FollowedUp {
                        copy,
                        steps: more,
                        blockers_left: left,
                    })
                };
                let mut calls = Some(follow_ups.to_vec())
                    .filter(|calls| alone < ops.len() && !calls.is_empty())?;
                let mut best = follow(&calls)?;
                // From the front, so that the pass that is meant for casts stays.
                for from_end in (1..=calls.len()).rev() {
                    let at = calls.len() - from_end;
                    let fewer = [&calls[..at], &calls[at + 1..]].concat();
                    if let Some(result) =
                        follow(&fewer).filter(|result| result.blockers_left <= best.blockers_left)
                    {
                        (calls, best) = (fewer, result);
                    }
                }
                offer(&mut best.copy, [steps, best.steps].concat())
            }
        }
    }

    /// A candidate may only put an op into a form that the pipeline's own last passes would have
    /// taken, so those are run again after it. Any that need no candidate for that are left out.
    fn follow_ups(&self, state: usize, engine: Engine) -> Vec<PassCall> {
        let ops = self.inquiry.wish.ops();
        let steps =
            self.route.plan.steps[..state].iter().filter(|step| step.is_enabled && !ops.is_empty());
        let passes = steps.filter_map(Step::pass).filter(|pass| pass.engine == engine);
        let mut calls: Vec<PassCall> =
            passes.rev().take(MOST_FOLLOW_UPS).map(|pass| pass.alone.clone()).collect();
        calls.reverse();
        if ops.iter().any(|op| op.0 == CAST) {
            calls.push(PassCall {
                name: "reconcile-unrealized-casts".into(),
                ..PassCall::default()
            });
        }
        let mut kept = Vec::new();
        for call in calls {
            kept.push(call);
            let removed = self.copy().ok().and_then(|mut copy| {
                self.apply_all(&mut copy, &kept)?;
                self.removed(&mut copy).ok()
            });
            kept.pop_if(|_| removed.is_none_or(|removed| !removed.is_empty()));
        }
        kept
    }

    fn copy(&self) -> Result<Walk> {
        let mut copy = lock(&self.base).spare()?;
        copy.limit =
            Some(LEAST_PATIENCE + PATIENCE_PER_OP * self.before.ops.values().sum::<usize>() as u32);
        Ok(copy)
    }

    /// The call's steps, if they succeed and change the IR.
    fn apply(&self, copy: &mut Walk, call: &PassCall) -> Option<Vec<Step>> {
        let steps = pipeline::expand_quietly(&mut copy.worker, call).ok()?;
        // Calibrating runs the whole model, and mends nothing.
        steps.iter().try_for_each(|step| step.pass().map(drop))?;
        self.run(copy, &steps)?.then_some(steps)
    }

    fn apply_all(&self, copy: &mut Walk, calls: &[PassCall]) -> Option<Vec<Step>> {
        let steps = calls.iter().map(|call| pipeline::expand_quietly(&mut copy.worker, call).ok());
        let steps = steps.collect::<Option<Vec<_>>>()?.concat();
        self.run(copy, &steps).map(|_| steps)
    }

    /// Whether they changed the IR. `None` if one failed.
    fn run(&self, copy: &mut Walk, steps: &[Step]) -> Option<bool> {
        let route = Route::new(self.route.source.clone(), Plan { steps: steps.to_vec() });
        copy.prepare(&route.plan).ok()?;
        Some(copy.advance(&route, 1..=steps.len()).ok()?.has_changed)
    }

    fn removed(&self, copy: &mut Walk) -> Result<BTreeMap<String, usize>> {
        let after = copy.inventory()?;
        let count = |module: &Inventory, name: &str| module.ops.get(name).copied().unwrap_or(0);
        let mut removed = BTreeMap::new();
        for (name, id) in self.inquiry.wish.ops() {
            let fewer = count(&self.before, name).saturating_sub(count(&after, name));
            let mut is_left = |id| anyhow::Ok(copy.ask(request::Ids)?.ids.contains(id));
            if fewer > 0 && !id.as_ref().map_or(Ok(false), &mut is_left)? {
                removed.insert(name.clone(), fewer);
            }
        }
        Ok(removed)
    }

    fn blockers_left(&self, copy: &mut Walk) -> Result<Option<usize>> {
        let Some(code) = self.inquiry.target.and_then(Format::code) else { return Ok(None) };
        let blockers: Vec<Blocker> = copy.ask(request::Blockers(code, 0))?;
        Ok(Some(blockers.iter().map(|blocker| blocker.count).sum()))
    }

    fn offer(
        &self,
        copy: &mut Walk,
        steps: Vec<Step>,
        candidate: &Candidate,
        replaces: bool,
    ) -> Result<()> {
        let after = copy.inventory()?;
        let op_count: usize = after.ops.values().sum();
        // Nothing is left to object to in an empty module.
        if op_count == 1 && !matches!(self.inquiry.wish, Wish::Change) {
            return Ok(());
        }
        let blockers_left = self.blockers_left(copy)?;
        let names: BTreeSet<&String> = self.before.ops.keys().chain(after.ops.keys()).collect();
        let difference = |name: &String| {
            self.before.ops.get(name).unwrap_or(&0).abs_diff(*after.ops.get(name).unwrap_or(&0))
        };
        let ops_changed = names.into_iter().map(difference).sum();
        let comparison = self.snapshot.clone().zip(self.inquiry.preview).map(|(before, style)| {
            anyhow::Ok(Comparison::new(before, copy.snapshot(style)?.into()))
        });
        (self.tell)(News::Found(Box::new(Suggestion {
            rank: Rank {
                trust: candidate.trust,
                blockers_left: blockers_left.unwrap_or(0),
                step_count: steps.len(),
                ops_changed,
                is_unrelated: !candidate.is_apt,
            },
            comparison: comparison.transpose()?,
            removed: self.removed(copy)?,
            steps,
            replaces,
            blockers_left,
            op_count,
        })));
        Ok(())
    }
}

impl Wish {
    fn ops(&self) -> &[(String, Option<OpId>)] {
        if let Self::Remove(ops) = self { ops } else { &[] }
    }
}

impl Suggestion {
    /// The lowest is the best.
    pub fn order(&self) -> (Rank, String) {
        (self.rank, self.pipeline())
    }

    /// Its passes, spelled as `-p` takes them.
    pub fn pipeline(&self) -> String {
        let calls = Plan { steps: self.steps.clone() }.calls(0..self.steps.len());
        // Left out, the nesting is found again.
        calls.iter().map(syntax::with_options).collect::<Vec<_>>().join(",")
    }

    /// Says in words what it achieves.
    pub fn effect(&self) -> String {
        let mut parts = Vec::from_iter(self.replaces.then(|| "in place of the step".to_owned()));
        parts.push(match self.blockers_left {
            Some(0) => "nothing blocks then".into(),
            Some(count) => format!("{} left to lower", crate::text::plural(count, "op")),
            None => format!("leaves {}", crate::text::plural(self.op_count, "op")),
        });
        parts.extend(
            (self.rank.trust == Trust::ForAnotherTarget).then(|| "meant for another target".into()),
        );
        parts.join("; ")
    }
}
