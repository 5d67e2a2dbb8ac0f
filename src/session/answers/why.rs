//! Where the ops of a name came from, what changed them and what they became.

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::StepName;
use crate::debug::op_history::{OpEvent, OpEventKind, OpHistory};
use crate::debug::search::Pattern;
use crate::engine::protocol::{Frame, OpId, ViewStyle};
use crate::session::{Reached, chosen_state};
use crate::text::nearest_hint;
use crate::timeline::Snapshot;

#[derive(Serialize)]
pub struct OpHistories {
    pub step: usize,
    /// They are in the order of the text.
    pub ops: Vec<OpRecord>,
    /// How many more ops have the name.
    #[serde(skip)]
    pub unlisted: usize,
    #[serde(skip)]
    pub snapshot: Snapshot,
}

#[derive(Serialize)]
pub struct OpRecord {
    pub name: String,
    /// It counts from 1, and is `None` if custom syntax hides the op.
    pub line: Option<u32>,
    pub created_by: Option<StepName>,
    pub removed_by: Option<StepName>,
    pub source: Option<String>,
    pub layer: Option<String>,
    pub made_from: Vec<Parent>,
    pub history: Vec<EventRecord>,
    #[serde(skip)]
    pub origin: Option<Frame>,
}

#[derive(Serialize)]
pub struct Parent {
    pub name: String,
    pub source: Option<String>,
    pub guess: bool,
}

#[derive(Serialize)]
pub struct EventRecord {
    #[serde(flatten)]
    pub step: StepName,
    pub event: OpEventKind,
    /// Whether it is about the op itself, and not about a relative.
    #[serde(rename = "own")]
    pub is_direct: bool,
    pub guess: bool,
    pub text: String,
    /// The text, marked if it is a guess.
    #[serde(skip)]
    pub sentence: String,
}

impl Reached {
    /// Traces every step from the input on, and tells of at most `most` ops of a name at a step.
    /// With no name, it tells of the op that the failed step complained of. The step is by
    /// default the last good one, unless the failed one made such an op.
    pub fn why(
        &mut self,
        name: Option<&str>,
        step: Option<usize>,
        most: usize,
    ) -> Result<OpHistories> {
        let asked = chosen_state(&self.route, step)?;
        self.lineage.start_tracing(&mut self.session.walk)?;
        self.advance(self.route.last_state())?;
        let history = self.lineage.history.clone();
        let (name, ids) = match name {
            Some(name) => (name.to_owned(), [None; 2]),
            None => self.op_of_error().context("no error names an op, so give one with --op")?,
        };
        let pattern = Pattern::parse(&format!("op:{name}"))?;
        let ops_at = |state: usize, id: Option<OpId>| {
            let ops = history.ops_at(state, |name| pattern.names(name));
            id.filter(|id| ops.contains(id)).map_or(ops, |id| vec![id])
        };
        let failure = self.failure.as_ref().filter(|failure| failure.outcome.has_module());
        let failed = failure.map(|failure| failure.state).filter(|&failed| {
            let made_one = || ops_at(failed, ids[1]).iter().any(|&op| history.0[failed].makes(op));
            step == Some(failed) || (asked >= failed && made_one())
        });
        let state = failed.unwrap_or(asked.min(self.state));
        let mut ops = ops_at(state, ids[usize::from(failed.is_some())]);
        if failed.is_none() && (self.failure.is_some() || state != self.state) {
            self.go_back_to(state)?;
        }
        if ops.is_empty() {
            let names = self.session.walk.inventory()?.ops;
            let hint = match (0..history.0.len())
                .rfind(|&other| !history.ops_at(other, |name| pattern.names(name)).is_empty())
            {
                Some(other) => format!(". Step {other} has: give --step {other}"),
                None => nearest_hint(&name, names.keys().map(String::as_str)),
            };
            self.session.observer.progress(&format!("step {state} has no '{name}'{hint}"));
        }
        let snapshot = self.session.walk.snapshot(ViewStyle::default())?;
        let lines: FxHashMap<OpId, u32> =
            snapshot.printed_ops().iter().map(|op| (op.id, op.line)).collect();
        ops.sort_by_key(|op| lines.get(op).copied().unwrap_or(u32::MAX));
        let histories = ops.iter().filter_map(|&op| OpHistory::of(&history, op));
        let record = |history: OpHistory| self.op_record(lines.get(&history.op).copied(), history);
        Ok(OpHistories {
            step: state,
            ops: histories.take(most).map(record).collect(),
            unlisted: ops.len().saturating_sub(most),
            snapshot,
        })
    }

    /// The name of the op that the failed step complained of, and its IDs before and after that step.
    fn op_of_error(&self) -> Option<(String, [Option<OpId>; 2])> {
        let diagnostics =
            self.failure.iter().flat_map(|failure| &failure.outcome.report.diagnostics);
        let mut errors = diagnostics.filter(|diagnostic| diagnostic.is_error());
        errors.find_map(|error| Some((error.op.clone()?, error.op_ids)))
    }

    fn op_record(&self, line: Option<u32>, op: OpHistory) -> OpRecord {
        let (route, history) = (&self.route, &self.lineage.history);
        let parent = |(&parent, &guess): (&OpId, &bool)| Parent {
            name: history.name_of(parent).into(),
            source: history
                .frame_of(parent)
                .and_then(|frame| frame.position)
                .map(|at| at.to_string()),
            guess,
        };
        let event = |event: &OpEvent| EventRecord {
            step: StepName::new(route, event.state),
            event: event.kind,
            is_direct: event.is_direct,
            guess: event.is_guess,
            text: event.text_with_place(),
            sentence: event.to_string(),
        };
        OpRecord {
            line: line.map(|line| line + 1),
            created_by: StepName::unless_input(route, op.born),
            removed_by: op.gone.and_then(|state| StepName::unless_input(route, state)),
            source: op.source.as_ref().map(ToString::to_string),
            made_from: op.parents.iter().map(parent).collect(),
            history: op.events.iter().map(event).collect(),
            origin: op.origin(),
            name: op.name,
            layer: op.layer,
        }
    }
}
