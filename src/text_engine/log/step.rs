//! The steps of a recording.

use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use anyhow::Result;

use super::ending::Ending;
use super::module::{self, Module};
use super::order::UNLOGGED;
use crate::engine::protocol::{Diagnostic, NoteKind, Report, Severity};
use crate::engine::{Dump, TextOutcome, Verdict};

/// All that a log has shown so far.
#[derive(Clone, Default)]
pub struct Recording {
    /// State 0.
    pub input: Arc<RecordedStep>,
    pub steps: Vec<Arc<RecordedStep>>,
    pub is_complete: bool,
}

#[derive(Clone, Default)]
pub struct RecordedStep {
    pub name: String,
    pub options: String,
    /// The pass that it ran inside, and the ops that it ran on.
    pub groups: Vec<String>,
    pub verdict: Verdict,
    /// `None` if the log does not show the module after it.
    pub op_count: Option<usize>,
    /// The log's own, then notes on what it does not say.
    pub diagnostics: Vec<Diagnostic>,
    /// What the program wrote when it crashed or raised an exception.
    pub output: Vec<u8>,
    /// The last that is known.
    pub(super) module: Module,
    /// The module before it, if only the failure of this step made its dump generic.
    pub(super) custom_before: Option<Module>,
    /// Whether the module is from one dump of the whole module.
    pub is_whole: bool,
    /// Whether only the ops in this step's own dumps are sure.
    pub is_partial: bool,
    /// Whether it ran inside another pass.
    pub is_inner: bool,
    pub moves_locations: bool,
    /// Stands for all of the above.
    pub(super) identity: u64,
}

impl RecordedStep {
    /// The module after this step, for a text engine to hold.
    pub fn dump(self: &Arc<Self>) -> Dump {
        let step = self.clone();
        Dump {
            text: Arc::new(move || step.text()),
            custom_before: (self.custom_before.clone())
                .map(|before| Arc::new(move || before.text()) as _),
            moves_locations: self.moves_locations,
            is_missing: self.op_count.is_none(),
            is_unchanged: self.verdict == Verdict::Unchanged,
        }
    }

    pub fn outcome(&self) -> TextOutcome {
        let report = Report {
            succeeded: !matches!(self.verdict, Verdict::Failed | Verdict::Crashed),
            changed: self.verdict != Verdict::Unchanged && self.op_count.is_some(),
            locations_changed: self.moves_locations,
            op_count: self.op_count,
            diagnostics: self.diagnostics.clone(),
            ..Report::default()
        };
        TextOutcome { report, verdict: self.verdict, stack: self.output.clone(), death: None }
    }

    /// The module after it, or else the last that is known. Empty if none is.
    pub fn text(&self) -> Result<Vec<u8>> {
        match self.module.whole.is_none() && self.module.patches.is_empty() {
            true => Ok(Vec::new()),
            false => self.module.text(),
        }
    }

    pub fn is_generic(&self) -> bool {
        let first = self.module.patches.last().and_then(|pieces| pieces.first());
        first.or(self.module.whole.as_ref()).is_some_and(|text| text.summary.is_generic)
    }

    /// Of any module, only the ops that this step's own dumps are of.
    pub fn same_parts_of(&self, text: &[u8]) -> Vec<u8> {
        module::only(text, self.module.patches.last().map_or(&[], |pieces| pieces))
    }

    /// Makes a crash or an exception this step's error.
    pub(super) fn end_with(&mut self, ending: &Ending) {
        if ending.is_empty() {
            return;
        }
        let culprit = match &self.name[..] {
            UNLOGGED => "the compiler".into(),
            name => format!("'{name}'"),
        };
        let notes = self.diagnostics.iter().position(|said| said.severity == Severity::Note);
        self.diagnostics.insert(notes.unwrap_or(self.diagnostics.len()), ending.error(&culprit));
        self.output = ending.text();
        self.verdict = if ending.is_crash() { Verdict::Crashed } else { Verdict::Failed };
    }

    /// With an identity that stands for all it holds now.
    pub(super) fn sealed(self) -> Self {
        let Module { whole, patches } = &self.module;
        let texts = whole.iter().chain(patches.iter().flat_map(|pieces| pieces.iter()));
        let mut hasher = xxhash_rust::xxh3::Xxh3Builder::new().build_hasher();
        texts.for_each(|text| text.hash.hash(&mut hasher));
        self.diagnostics.iter().for_each(|said| said.message.hash(&mut hasher));
        (&self.name, &self.options, &self.groups, self.verdict, self.op_count, &self.output)
            .hash(&mut hasher);
        [self.is_whole, self.is_partial, self.is_inner, self.moves_locations].hash(&mut hasher);
        Self { identity: hasher.digest(), ..self }
    }

    /// To be taken with its own module, and not as a change to another's.
    pub fn into_whole(self) -> Self {
        Self { is_whole: true, ..self }
    }

    /// A pass together with those that it ran inside itself, right after another step.
    /// With no step of its own, it found nothing to run on.
    pub fn joined(before: &Self, inner: &[Arc<Self>], outer: Option<&Self>) -> Self {
        let Some(outer) = outer else {
            return Self {
                module: before.module.clone(),
                op_count: before.op_count,
                ..Self::default()
            };
        };
        let module = match outer.module.patches.last().filter(|_| !outer.is_whole) {
            Some(pieces) => before.module.patched(pieces.clone()),
            None => outer.module.clone(),
        };
        let has_changed = outer.verdict == Verdict::Unchanged
            && inner.iter().any(|step| step.verdict == Verdict::Changed);
        let said = inner.iter().flat_map(|step| &step.diagnostics).chain(&outer.diagnostics);
        let diagnostics = said
            .filter(|said| {
                said.severity != Severity::Note || said.kind == Some(NoteKind::DumpLeftOut)
            })
            .cloned()
            .collect();
        Self {
            module,
            custom_before: outer.custom_before.as_ref().map(|_| before.module.clone()),
            diagnostics,
            verdict: if has_changed { Verdict::Changed } else { outer.verdict },
            moves_locations: outer.moves_locations || inner.iter().any(|step| step.moves_locations),
            ..outer.clone()
        }
    }
}

impl PartialEq for RecordedStep {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl Eq for RecordedStep {}

impl Hash for RecordedStep {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity.hash(hasher);
    }
}

impl fmt::Debug for RecordedStep {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.name)
    }
}
