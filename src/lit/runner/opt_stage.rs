//! Runs a `*-opt` command, and tells which cases it failed for.

use std::ops::Range;

use anyhow::Result;
use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::{Runner, Text, joined};
use crate::engine::{MLIR, messages};
use crate::lit::blame::History;
use crate::lit::opt::{OptCall, OptRun, STDIN};
use crate::lit::stage::{Place, Stage};
use crate::lit::{Excerpt, Finding, Verdict, located};

/// How much is kept of what a tool printed, when that has no error to point to.
const MOST_NOTES: usize = 12;

impl Runner<'_> {
    pub(super) fn run_opt(&mut self, stage: &Stage, call: &OptCall, text: Text) -> Result<Text> {
        let name = match &stage.input {
            Place::Test if stage.names_input => self.path.display().to_string(),
            Place::Temporary(name) if stage.names_input => name.clone(),
            _ => STDIN.into(),
        };
        let mut run = call.run(self.checker, &name, &text.bytes)?;
        if stage.must_fail && !run.has_crashed() {
            self.expect(stage, run.death.is_none(), &call.tool);
        } else if run.death.is_some() {
            let is_divided = text.is_test && call.flags.case_marker.is_some();
            let mut found = self.errors_of(call, &run, text.is_test);
            if is_divided && found.iter().any(|(cases, _)| cases.len() > 1) {
                // A crash, or an error with no line, is from a case that also fails alone.
                let (mut alone, mut outputs) = (Vec::new(), Vec::new());
                for (index, case) in self.cases.iter().enumerate() {
                    let run = call.run(self.checker, &name, &self.input.case_bytes(case))?;
                    let errors = self.errors_of(call, &run, true).into_iter();
                    alone.extend(errors.map(|(_, finding)| (index..index + 1, finding)));
                    outputs.push(run.stdout);
                }
                if !alone.is_empty() {
                    (found, run.stdout) = (alone, joined(&outputs));
                }
            }
            let mut histories = FxHashMap::default();
            for (cases, mut finding) in found {
                if text.is_test && cases.len() == 1 && finding.status == Verdict::Fail {
                    let history = histories.entry(cases.start).or_insert_with(|| {
                        let case =
                            if is_divided { self.cases[cases.start].clone() } else { self.whole() };
                        History::of(self.checker, self.input, case, call).ok()
                    });
                    let error = finding.notes.is_empty().then_some(finding.message.as_str());
                    finding.blame = history.as_ref().and_then(|history| history.blame_error(error));
                }
                self.add(cases, finding);
            }
        }
        let made_by = match text.made_by {
            _ if call.merges_streams => None,
            Some(mut earlier) if earlier.engine == call.engine => {
                earlier.flags.calls.extend_from_slice(&call.flags.calls);
                earlier.flags.print = call.flags.print;
                Some(earlier)
            }
            _ => text.is_test.then(|| call.clone()),
        };
        Ok(Text { bytes: run.stdout, is_test: false, made_by })
    }

    /// Why a tool failed, and for which cases.
    fn errors_of(
        &self,
        call: &OptCall,
        run: &OptRun,
        is_test: bool,
    ) -> Vec<(Range<usize>, Finding)> {
        let Some(death) = run.death else { return Vec::new() };
        let printed = if call.merges_streams { &run.stdout } else { &run.stderr };
        let mut errors = located::messages(printed);
        errors.retain(|message| message.is_error && !run.has_crashed());
        let mut found = Vec::new();
        for error in errors {
            let line = error.line_in(&run.name).filter(|_| is_test);
            let mut finding = self.finding(Verdict::Fail, error.text);
            finding.test = line.map(|line| Excerpt::around(&self.input.bytes, line));
            found.push((line.map_or(self.all(), |line| self.case_at(line)), finding));
        }
        if found.is_empty() {
            let mut finding = self.finding(Verdict::Fail, format!("{} {death}", call.tool));
            let start = printed.find(messages::TIDY_STACK).unwrap_or(0);
            let lines = printed[start..].lines().take(MOST_NOTES);
            finding.notes = lines.map(|line| line.to_str_lossy().into()).collect();
            found.push((self.all(), finding));
        }
        // One thing that the engine lacks puts all of a case's errors in doubt.
        let lacking = found.iter().filter(|(cases, finding)| match call.engine {
            engine if *engine == MLIR => self.uses_test_dialect(cases.clone()),
            engine => !engine.is_tool() && messages::is_about_lack(&finding.message),
        });
        let lacking: Vec<Range<usize>> = lacking.map(|(cases, _)| cases.clone()).collect();
        for (_, finding) in found.iter_mut().filter(|(cases, _)| lacking.contains(cases)) {
            self.doubt(finding, call);
        }
        found
    }
}
