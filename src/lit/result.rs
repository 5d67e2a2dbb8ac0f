//! What is known of a case once its test has run.

use bstr::ByteSlice;
use serde::Serialize;

use crate::timeline::{Outcome, Status};

/// How many lines an excerpt has on each side of its marked one.
const CONTEXT_LINES: usize = 3;

/// A case has the greatest of its findings' verdicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Unsupported,
    Fail,
}

#[derive(Clone, Debug, Serialize)]
pub struct CaseResult {
    pub file: String,
    /// Counts from 1, as lines do.
    pub case: usize,
    pub title: String,
    pub line: usize,
    pub status: Verdict,
    pub findings: Vec<Finding>,
    /// Whether the RUN line that gives the steps lets one of them fail, and found nothing wrong.
    #[serde(skip)]
    pub(super) allows_failure: bool,
}

/// A reason why a case does not pass.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub status: Verdict,
    /// The line of the test on which the RUN line or the condition starts.
    pub run_line: usize,
    pub message: String,
    pub notes: Vec<String>,
    /// The line of the test that it is about.
    pub test: Option<Excerpt>,
    /// Where a CHECK line should have matched, or should not have.
    pub output: Option<Excerpt>,
    pub blame: Option<Blame>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Excerpt {
    /// The number of the line that it is about.
    pub line: usize,
    pub first_line: usize,
    pub lines: Vec<String>,
}

/// What the steps have to do with a finding.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Blame {
    /// The step that last made a CHECK line hold. It is 0 if the line held in the input.
    pub held_from: Option<usize>,
    /// The step that broke a CHECK line, or that reports an error.
    pub step: Option<usize>,
    pub message: String,
}

impl CaseResult {
    /// Whether this is a failed step that the test asks for.
    pub fn expects(&self, outcome: &Outcome) -> bool {
        self.allows_failure && outcome.status() == Status::Failed
    }
}

impl Finding {
    pub(super) fn new(status: Verdict, run_line: usize, message: impl Into<String>) -> Self {
        let (message, notes) = (message.into(), Vec::new());
        Self { status, run_line, message, notes, test: None, output: None, blame: None }
    }
}

impl Excerpt {
    /// A line past the end stands for the last one.
    pub(super) fn around(text: &[u8], line: usize) -> Self {
        let line = line.min(text.lines().count()).max(1);
        let first_line = line.saturating_sub(CONTEXT_LINES).max(1);
        let lines = text.lines().take(line + CONTEXT_LINES).skip(first_line - 1);
        Self { line, first_line, lines: lines.map(|line| line.to_str_lossy().into()).collect() }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(["pass", "unsupported", "fail"][*self as usize])
    }
}
