//! The ops that a target cannot take, and whether its export works all the same.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;

use super::suggest::SuggestionRecord;
use super::{DiagnosticRecord, StepName};
use crate::debug::blockers;
use crate::debug::export_trial::{ExportFailure, try_export};
use crate::debug::suggest::{Inquiry, Suggestion, Wish};
use crate::engine::protocol::{Blocker, BlockingOp, Frame};
use crate::export::Format;
use crate::session::Reached;

#[derive(Serialize)]
pub struct Blockers {
    pub step: usize,
    pub to: String,
    pub blockers: Vec<BlockerRecord>,
    pub export: ExportTrial,
    /// What takes the format, as in "LLVM".
    #[serde(skip)]
    pub taker: &'static str,
    /// Whether the ops are of kinds that the target lacks. If not, they are those that its export refused.
    #[serde(skip)]
    pub has_foreign_ops: bool,
    #[serde(skip)]
    pub failure: Option<ExportFailure>,
}

/// The blocking ops of one name.
#[derive(Serialize)]
pub struct BlockerRecord {
    pub name: String,
    pub count: usize,
    pub ops: Vec<BlockingOpRecord>,
    /// `None` unless they were asked for.
    pub suggestions: Option<Vec<SuggestionRecord>>,
}

#[derive(Serialize)]
pub struct BlockingOpRecord {
    pub source: Option<String>,
    pub layer: Option<String>,
    pub types: String,
    pub reason: Option<String>,
    pub attributes: BTreeMap<String, String>,
    pub created_by: Option<StepName>,
    pub kept_alive_by: Option<KeeperRecord>,
    #[serde(skip)]
    pub place: Frame,
    #[serde(skip)]
    pub signature: String,
    /// For a cast, this says which step made it and which op keeps it alive.
    #[serde(skip)]
    pub cast_note: Option<String>,
}

#[derive(Serialize)]
pub struct KeeperRecord {
    pub name: String,
    pub source: Option<String>,
}

#[derive(Serialize)]
pub struct ExportTrial {
    pub works: bool,
    pub failed_pass: Option<String>,
    pub errors: Vec<DiagnosticRecord>,
}

impl Reached {
    /// With no target, it takes the one that the module and the passes seem to be going to.
    pub fn blockers(&mut self, target: Option<Format>, suggests: bool) -> Result<Blockers> {
        let walk = &mut self.session.walk;
        let format = target.map_or_else(
            || anyhow::Ok(blockers::likely_target(&self.route, &walk.inventory()?)),
            Ok,
        )?;
        let code = format.code().context("that format takes any op")?;
        let mut all = blockers::list(walk, code)?;
        let mut suggestions = Vec::new();
        if suggests && !all.is_empty() {
            let wish =
                Wish::Remove(all.iter().map(|blocker| (blocker.name.clone(), None)).collect());
            let engine = self.session.project.chosen;
            suggestions =
                self.try_passes(&Inquiry { wish, target: Some(format), engine, preview: None })?;
        }
        let failure = self.export_failure(format)?;
        let has_foreign_ops = !all.is_empty();
        if !has_foreign_ops {
            all = failure.iter().flat_map(ExportFailure::blockers).collect();
        }
        let record = |blocker: &Blocker| BlockerRecord {
            name: blocker.name.clone(),
            count: blocker.count,
            ops: blocker.ops.iter().map(|op| self.blocking_op_record(blocker, op)).collect(),
            suggestions: suggests.then(|| suggestions_for(blocker, &suggestions)),
        };
        Ok(Blockers {
            step: self.state,
            to: format.name(),
            blockers: all.iter().map(record).collect(),
            export: ExportTrial {
                works: failure.is_none(),
                failed_pass: failure.as_ref().map(|failure| failure.step.clone()),
                errors: DiagnosticRecord::list(
                    failure.as_ref().map_or(&[], |failure| &failure.errors),
                ),
            },
            taker: code.taker(),
            has_foreign_ops,
            failure,
        })
    }

    /// Like `export`, it imports the model again if the format needs a fixed batch.
    fn export_failure(&mut self, format: Format) -> Result<Option<ExportFailure>> {
        let session = &mut self.session;
        if !session.project.aim_at(format) {
            return try_export(&mut session.walk, &self.route.source, format);
        }
        let (route, _) = session.load(session.only_case()?)?;
        session.replay(&route, self.state)?;
        try_export(&mut session.walk, &route.source, format)
    }

    fn blocking_op_record(&self, blocker: &Blocker, op: &BlockingOp) -> BlockingOpRecord {
        let source = |frames: &[Frame]| {
            frames.iter().find_map(|frame| frame.position.as_ref()).map(ToString::to_string)
        };
        let made_at = self.lineage.maker_of(op.id).unwrap_or(0);
        let place = op.frames.first().cloned().unwrap_or_default();
        BlockingOpRecord {
            source: source(&op.frames),
            layer: place.name.clone(),
            types: op.types.clone(),
            reason: op.reason.clone(),
            attributes: op.attributes.iter().cloned().collect(),
            created_by: StepName::unless_input(&self.route, made_at),
            kept_alive_by: op.keeper.as_ref().map(|keeper| KeeperRecord {
                name: keeper.name.clone(),
                source: source(&keeper.frames),
            }),
            place,
            signature: op.signature(),
            cast_note: blockers::cast_note(blocker, op, &self.route, made_at),
        }
    }
}

/// A pass that takes every op of the name comes before one that takes some.
fn suggestions_for(blocker: &Blocker, all: &[Suggestion]) -> Vec<SuggestionRecord> {
    let removed = |suggestion: &Suggestion| suggestion.removed.get(&blocker.name).copied();
    let mut useful = Vec::from_iter(all.iter().filter(|suggestion| removed(suggestion).is_some()));
    useful.sort_by_key(|suggestion| {
        (suggestion.rank.trust, removed(suggestion) != Some(blocker.count))
    });
    useful.into_iter().map(SuggestionRecord::new).collect()
}
