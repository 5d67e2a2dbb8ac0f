//! Tells whether two failures are the same one.

use std::sync::LazyLock;

use regex::Regex;

use crate::engine::{Death, messages};
use crate::timeline::Outcome;

/// How many of the innermost functions of a crash must agree.
const FRAMES: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Symptom {
    /// The first error without its numbers and types, which change as the module shrinks, and its op.
    Error(String, Option<String>),
    Death(Death, Vec<String>),
}

impl Symptom {
    pub fn of(outcome: &Outcome) -> Option<Self> {
        static PARTICULARS: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r#"(?s)(\n|: "|: %|: \w+\.\w+ ).*|<.*>|\d+"#).ok());
        match outcome.death {
            _ if outcome.succeeded() || outcome.is_refusal => None,
            Some(Death::Interrupted) => None,
            // Where a pass is when it meets a limit is chance.
            Some(death @ (Death::TimedOut(_) | Death::OutOfMemory(_))) => {
                Some(Self::Death(death, Vec::new()))
            }
            Some(death) => Some(Self::Death(death, frames(outcome).take(FRAMES).collect())),
            None => {
                let error =
                    outcome.report.diagnostics.iter().find(|diagnostic| diagnostic.is_error())?;
                let gist = PARTICULARS.as_ref()?.replace_all(&error.message, "");
                Some(Self::Error(gist.into_owned(), error.op.clone()))
            }
        }
    }
}

/// The compiler's own functions on the stack of a crash, innermost first.
pub fn frames(outcome: &Outcome) -> impl Iterator<Item = String> {
    let output = String::from_utf8_lossy(&outcome.output.stderr);
    let is_start =
        |line: &&str| line.starts_with("Stack, innermost") || line.starts_with("Stack dump");
    // A tool's own report has a number and an address before each name, and frames of its handler.
    let stack = output
        .lines()
        .skip_while(|line| !is_start(line))
        .filter(|line| !messages::is_crash_handler(line));
    let stack = stack.map(|line| {
        line.split_once(" 0x")
            .and_then(|parts| parts.1.split_once(' '))
            .map_or(line, |parts| parts.1)
    });
    let frames: Vec<String> =
        stack.filter(|line| line.contains("::")).map(|line| line.trim().into()).collect();
    frames.into_iter()
}
