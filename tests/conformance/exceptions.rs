//! Holds what a check finds wrong against the list of its known exceptions.
//!
//! A list is a file in `exceptions/`. Each line excuses the findings that start with its words, and
//! the `#` comment above it gives the reason. Any other finding fails the check.

use std::fmt::Display;
use std::path::Path;

use bstr::ByteSlice;
use passwalk::timeline::Route;

use crate::corpus;

/// Every check that steps through the lit cases meets these.
const FAILING_STEPS: &str = include_str!("exceptions/failing-steps.txt");

#[derive(Default)]
pub struct Findings {
    found: Vec<String>,
    /// How many cases stopped at an error that their own `expected-error` lines ask for.
    expected_failures: usize,
}

impl Findings {
    pub fn of_file(&mut self, file: &Path, what: impl Display) {
        let name = file.strip_prefix(corpus()).unwrap_or(file);
        self.found.push(format!("{} {what}", name.display()));
    }

    /// Names the case by the line on which it starts.
    pub fn of_step(&mut self, route: &Route, state: usize, what: impl Display) {
        let (file, line) = (Path::new(&route.source.input.name), route.source.case.first_line + 1);
        self.of_file(file, format!("line {line} step {state}: {what}"));
    }

    /// Notes that the check cannot go on, which is a finding unless the case asks for an error.
    pub fn step_failed(&mut self, route: &Route, state: usize) {
        match route.source.input.case_bytes(&route.source.case).contains_str("expected-error") {
            true => self.expected_failures += 1,
            false => self.of_step(route, state, "fails"),
        }
    }

    #[track_caller]
    pub fn expect_only(self, list: &str) {
        let is_excused = |finding: &&String| {
            entries(list).chain(entries(FAILING_STEPS)).any(|entry| excuses(entry, finding))
        };
        let (excused, unlisted): (Vec<&String>, Vec<&String>) =
            self.found.iter().partition(is_excused);
        println!(
            "{} listed exceptions; {} cases end in an error that they expect",
            excused.len(),
            self.expected_failures
        );
        // This is no failure, since some cases differ from run to run.
        for entry in
            entries(list).filter(|entry| !excused.iter().any(|found| excuses(entry, found)))
        {
            println!("listed, but not found in this run: {entry}");
        }
        let unlisted = String::from_iter(unlisted.iter().map(|finding| format!("\n{finding}")));
        assert!(
            unlisted.is_empty(),
            "tests/conformance/exceptions/ does not list these:{unlisted}"
        );
    }
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn excuses(entry: &str, finding: &str) -> bool {
    finding.strip_prefix(entry).is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', ':']))
}
