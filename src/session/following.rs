//! Finds what `--follow` names, which takes a run of all the steps.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Session;
use super::lineage::Lineage;
use crate::debug::following::{FollowRequest, Following, Subject};
use crate::debug::lineage::History;
use crate::engine::protocol::ViewStyle;
use crate::text::plural;
use crate::timeline::stepper::Stepper;
use crate::timeline::{Comparison, Route, Walk};

pub struct Followed {
    pub following: Following,
    pub history: History,
}

impl Session {
    /// Traces every step without telling the observer, and comes back to the input.
    /// The session must follow its ops, and hold the input.
    pub fn follow(&mut self, route: &Route, text: &str) -> Result<Followed> {
        let mut lineage = Lineage::new(route, [], History::default());
        lineage.start_tracing(&mut self.walk)?;
        let mut stepper = Stepper::new(route, 1..=route.last_state());
        while lineage.visit(&mut stepper, &mut self.walk)?.is_some() {}

        let request = FollowRequest::Named(text.into());
        let subject = resolve(request, &self.walk, route, &lineage.history)?;
        self.replay(route, 0)?;
        let history = lineage.history;
        Ok(Followed { following: Following::new(subject, &history), history })
    }

    /// The followed lines of the state that the session holds, with a comment for each run of others.
    pub fn excerpt(&mut self, followed: &Followed, state: usize) -> Result<Vec<u8>> {
        followed.history.label(&mut self.walk, state);
        let snapshot = Arc::new(self.walk.snapshot(self.project.style())?);
        let comparison = Comparison::new(snapshot.clone(), snapshot.clone());
        let shown = followed.following.narrow(&comparison).rows;
        ensure!(
            shown.contains(&true),
            "step {state} has nothing of {}",
            followed.following.subject.name
        );
        let (mut text, mut line) = (Vec::new(), 0);
        for run in shown.chunk_by(|a, b| a == b) {
            let lines = line..line + run.len() as u32;
            line = lines.end;
            match run[0] {
                true => lines
                    .for_each(|line| text.extend([snapshot.outline.line(line), b"\n"].concat())),
                false => writeln!(text, "// ⋯ {}", plural(run.len(), "other line"))?,
            }
        }
        Ok(text)
    }
}

/// A name may have to be looked up in states that `owner` has gone past, so another worker prints those.
pub fn resolve(
    request: FollowRequest,
    owner: &Walk,
    route: &Route,
    history: &History,
) -> Result<Subject> {
    let mut printer: Option<(Walk, usize)> = None;
    request.resolve(history, |state| {
        let (mut walk, held) = match printer.take() {
            Some((walk, held)) => (walk, Some(held)),
            None => (owner.sibling(route.source.engine)?, None),
        };
        walk.replay(route, held, state, true)?;
        history.label(&mut walk, state);
        printer.insert((walk, state)).0.snapshot(ViewStyle::default())
    })
}
