//! What is being followed, and which steps touch it.

use std::sync::Arc;

use anyhow::Result;
use rustc_hash::FxHashMap;

use super::{Document, TaskContext, TaskHandle, Tasks};
use crate::debug::following::{FollowRequest, Following, Subject};
use crate::debug::lineage::History;
use crate::debug::transition::Transition;
use crate::diff::Sides;
use crate::engine::protocol::ViewStyle;
use crate::timeline::{Key, Live, Outcome, Route};

pub struct Follower {
    pub request: FollowRequest,
    /// `None` until every step has been traced.
    pub following: Option<Arc<Following>>,
    /// What to follow once an edit has taken the chosen ops' state away: the input's ops that led to them.
    fallback: Option<FollowRequest>,
    touches: FxHashMap<Key, bool>,
    /// Its subject is the outcome of the last step, which any edit or new run replaces.
    task: Option<TaskHandle<Arc<Outcome>>>,
}

impl Follower {
    pub fn new(request: FollowRequest) -> Self {
        Self { request, following: None, fallback: None, touches: FxHashMap::default(), task: None }
    }

    /// The same input gives its ops the same IDs in any build.
    pub(super) fn carry_over(&mut self, old_input: Key, new_input: Key) {
        for request in [&mut self.request].into_iter().chain(&mut self.fallback) {
            if let FollowRequest::Ops(_, key) = request
                && *key == old_input
            {
                *key = new_input;
            }
        }
    }

    pub fn name(&self) -> &str {
        match &self.request {
            FollowRequest::Named(name) | FollowRequest::Ops(Subject { name, .. }, _) => name,
        }
    }
}

impl Document {
    pub fn follow_named(&mut self, name: String) {
        self.follower = Some(Follower::new(FollowRequest::Named(name)));
    }

    /// The name that the user gave of what is followed. An op that was chosen with the cursor has none.
    pub fn followed_name(&self) -> Option<&str> {
        match &self.follower.as_ref()?.request {
            FollowRequest::Named(name) => Some(name),
            FollowRequest::Ops(..) => None,
        }
    }

    /// Whether it is known that the step does nothing to what is followed.
    pub fn leaves_followed_alone(&self, state: usize) -> bool {
        let Some(follower) = self.follower.as_ref().filter(|follower| follower.following.is_some())
        else {
            return false;
        };
        let touches = follower.touches.get(&self.run.route.keys[state]);
        self.run.outcome(state).is_some_and(|outcome| outcome.product.is_none())
            && (!self.run.has_new_module(state) || touches == Some(&false))
    }

    /// Forgets what was found for another run. Returns the name of what can no longer be followed.
    pub(super) fn advance_following(&mut self) -> Option<String> {
        let (follower, keys) = (self.follower.as_mut()?, &self.run.route.keys);
        let last = self.lineage.last_outcome();
        if follower
            .task
            .take_if(|task| last.is_none_or(|last| !Arc::ptr_eq(last, &task.subject)))
            .is_some()
        {
            follower.following = None;
            follower.touches.clear();
        }
        let is_valid = |request: &FollowRequest| match request {
            FollowRequest::Named(_) => true,
            FollowRequest::Ops(_, key) => keys.contains(key),
        };
        if !is_valid(&follower.request) {
            match follower.fallback.take().filter(is_valid) {
                Some(request) => *follower = Follower::new(request),
                None => return self.follower.take().map(|follower| follower.name().into()),
            }
        }
        None
    }

    pub(super) fn schedule_following(&mut self, tasks: &mut Tasks) {
        let is_ready =
            self.lineage.is_whole() && self.run.progress.is_settled && !self.is_reading_log();
        let Some(follower) = self.follower.as_mut().filter(|follower| follower.task.is_none())
        else {
            return;
        };
        self.lineage.want(tasks);
        let Some(last) = self.lineage.last_outcome().filter(|_| is_ready).cloned() else { return };
        let (route, history) = (self.run.route.clone(), self.lineage.known.history.clone());
        let changed = (0..history.0.len()).filter(|&state| {
            self.run.has_module(state) && (state == 0 || self.run.has_new_module(state))
        });
        let (request, changed) = (follower.request.clone(), changed.collect::<Vec<_>>());
        follower.task = Some(tasks.start_owned(last, move |live, task| {
            if let Err(error) = follow(live, task, &route, &history, request, &changed) {
                task.post(move |app| {
                    app.doc.follower = None;
                    app.report(&error);
                });
            }
            Ok(())
        }));
    }
}

/// `changed` has the states with a module of their own.
fn follow(
    live: &Live,
    task: &TaskContext,
    route: &Route,
    history: &History,
    request: FollowRequest,
    changed: &[usize],
) -> Result<()> {
    let print = |state| live.inspect(route, state, |walk| walk.snapshot(ViewStyle::default()));
    let following = Arc::new(Following::new(request.resolve(history, print)?, history));
    let fallback =
        following.in_input(history).map(|subject| FollowRequest::Ops(subject, route.keys[0]));
    let found = following.clone();
    task.post(move |app| {
        if let Some(follower) = &mut app.doc.follower {
            (follower.following, follower.fallback) = (Some(found), fallback);
        }
    });
    let mut before = None;
    for &state in changed.iter().take_while(|_| !task.cancel_token.is_cancelled()) {
        let after = Arc::new(print(state)?);
        let Some((earlier, snapshot)) = before.replace((state, after.clone())) else { continue };
        let Some(transition) = Transition::of_history(history, route, earlier..=state) else {
            break;
        };
        let comparison = transition.compare(Sides([snapshot, after]));
        // A change that custom syntax hides could be anywhere.
        let touches = comparison.diff.is_empty() || following.narrow(&comparison).is_touched();
        let key = route.keys[state];
        task.post(move |app| {
            app.doc
                .follower
                .iter_mut()
                .for_each(|follower| _ = follower.touches.insert(key, touches))
        });
    }
    Ok(())
}
