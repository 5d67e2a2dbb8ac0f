//! The questions that a session answers, one to a file, with the values that it answers with.
//!
//! The fields that are serialized are the command line's JSON, which `docs/json.md` describes.
//! A field that is skipped is only for the text that people read.

pub mod blockers;
pub mod compare;
pub mod diff;
pub mod diverge;
pub mod find;
pub mod quant;
pub mod rewrites;
pub mod steps;
pub mod suggest;
pub mod why;

use serde::Serialize;

use crate::engine::protocol::{Diagnostic, Severity};
use crate::timeline::Route;

/// A state, and the pass that leads to it.
#[derive(Clone, Serialize)]
pub struct StepName {
    pub index: usize,
    /// The input has none.
    pub pass: Option<String>,
}

#[derive(Serialize)]
pub struct DiagnosticRecord {
    pub severity: Severity,
    pub message: String,
    pub op: Option<String>,
    pub source: Option<String>,
    pub call_sites: Vec<String>,
    pub notes: Vec<Self>,
}

#[derive(Serialize)]
pub struct SampleCount {
    pub count: usize,
    pub random: bool,
}

impl StepName {
    pub fn new(route: &Route, state: usize) -> Self {
        Self { index: state, pass: route.step(state).map(|step| step.name()) }
    }

    pub fn unless_input(route: &Route, state: usize) -> Option<Self> {
        Some(Self::new(route, state)).filter(|name| name.pass.is_some())
    }
}

impl DiagnosticRecord {
    pub fn list(diagnostics: &[Diagnostic]) -> Vec<Self> {
        let record = |diagnostic: &Diagnostic| Self {
            severity: diagnostic.severity,
            message: diagnostic.message.clone(),
            op: diagnostic.op.clone(),
            source: diagnostic.position().map(ToString::to_string),
            call_sites: diagnostic.frames.iter().skip(1).map(ToString::to_string).collect(),
            notes: Self::list(&diagnostic.notes),
        };
        diagnostics.iter().map(record).collect()
    }
}
