//! What the page's script is given. `timeline.js` declares the same types.

use std::collections::BTreeMap;

use serde::Serialize;

use super::chart::Chart;
use super::following::FollowTable;
use super::layout::Layout;
use super::lineage::LineageTable;
use super::lines::{Lines, StoredRow};
use super::quant::QuantTables;
use super::source::{SourceData, SourceText};
use super::{Scope, without_folders};
use crate::diff::Side;
use crate::engine::protocol::{Diagnostic, OpId, Severity};
use crate::pipeline::Note;
use crate::text::shortened;
use crate::timeline::{Comparison, Outcome, Status};

/// A message may quote a constant, and weights are left out.
const LONGEST_MESSAGE: usize = 600;
const MOST_DIAGNOSTICS: usize = 200;
const LONGEST_OUTPUT: usize = 8000;

#[derive(Serialize)]
pub struct PageData<'a> {
    pub title: &'a str,
    pub version: &'static str,
    pub source: SourceData,
    pub chart: Chart,
    pub steps: Vec<StepData>,
    pub lineage: LineageTable,
    pub following: FollowTable,
    pub quant: Option<QuantTables>,
}

#[derive(Serialize)]
pub struct StepData {
    name: String,
    options: Option<String>,
    groups: Option<String>,
    status: Status,
    pub ops: Option<usize>,
    ms: Option<f32>,
    notes: Vec<String>,
    diagnostics: Vec<DiagnosticData>,
    /// How many more diagnostics there are.
    unlisted: usize,
    stack: Option<String>,
    /// A step has these and the fields below only if it changed the module.
    pub rows: Option<Vec<StoredRow>>,
    pub layout: Option<Layout>,
    pub generic: Option<GenericRows>,
    pub dialects: Option<BTreeMap<String, usize>>,
    pub summary: Option<String>,
}

/// A step's diff in generic form, which cannot be stored as a change to the text before it.
#[derive(Serialize)]
pub struct GenericRows {
    before: Vec<StoredRow>,
    diff: Vec<StoredRow>,
}

#[derive(Serialize)]
struct DiagnosticData {
    severity: Severity,
    message: String,
    place: Option<String>,
    /// Where that is in the report's copy of the input.
    line: Option<u32>,
    column: Option<usize>,
    /// The op that it is about, before the step and after it.
    ops: [Option<OpId>; 2],
}

impl StepData {
    /// `outcome` is `None` for a step that did not run.
    pub(super) fn new(scope: &Scope, state: usize, outcome: Option<&Outcome>) -> Self {
        let (route, step) = (scope.route, scope.route.step(state));
        let notes =
            scope.notes.iter().filter(|note| route.plan.state_named(&note.step) == Some(state));
        let note_text = |note: &Note| {
            note.ask.iter().chain([&note.text]).cloned().collect::<Vec<_>>().join(" ")
        };
        let mut diagnostics =
            Vec::from_iter(outcome.iter().flat_map(|outcome| &outcome.report.diagnostics));
        diagnostics.sort_by_key(|diagnostic| diagnostic.severity);
        // Only a crash's stack is wanted: a pass may print the whole module.
        let stack = outcome
            .filter(|outcome| outcome.death.is_some())
            .map(|outcome| String::from_utf8_lossy(&outcome.output.stderr));
        let groups = step
            .map(|step| Vec::from_iter(step.groups().into_iter().filter(|&group| group != "any")));
        Self {
            name: step.map_or("input".into(), |step| step.name()),
            options: step.and_then(|step| step.options()).map(Into::into),
            groups: groups.map(|groups| groups.join(" › ")),
            status: outcome.map_or(Status::Skipped, Outcome::status),
            ops: outcome.and_then(|outcome| outcome.report.op_count),
            ms: outcome.map(|outcome| outcome.report.time.as_secs_f32() * 1e3),
            notes: notes.map(note_text).collect(),
            unlisted: diagnostics.len().saturating_sub(MOST_DIAGNOSTICS),
            diagnostics: diagnostics
                .into_iter()
                .take(MOST_DIAGNOSTICS)
                .map(|diagnostic| DiagnosticData::new(diagnostic, &scope.source))
                .collect(),
            stack: stack.map(|stack| shortened(&stack, LONGEST_OUTPUT).into_owned()),
            rows: None,
            layout: None,
            generic: None,
            dialects: None,
            summary: None,
        }
    }
}

impl GenericRows {
    pub fn new(comparison: &Comparison) -> Self {
        let (mut lines, first) = (Lines::default(), &comparison.snapshots[Side::Before]);
        let before = lines.advance(&Comparison::new(first.clone(), first.clone()));
        Self { before, diff: lines.advance(comparison) }
    }
}

impl DiagnosticData {
    fn new(diagnostic: &Diagnostic, source: &SourceText) -> Self {
        let position = diagnostic.frames.first().and_then(|frame| frame.position.as_ref());
        let line = position.and_then(|position| source.line_of(position));
        Self {
            severity: diagnostic.severity,
            message: shortened(&diagnostic.message, LONGEST_MESSAGE).into_owned(),
            place: diagnostic
                .frames
                .first()
                .map(|frame| without_folders(frame.clone()).to_string()),
            line,
            column: line.and(position).and_then(|position| source.column_of(position)),
            ops: diagnostic.op_ids,
        }
    }
}
