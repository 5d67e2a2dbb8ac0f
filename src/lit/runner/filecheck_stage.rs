//! Runs a FileCheck command, and tells which cases it failed for.

use std::ops::Range;

use anyhow::Result;
use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::{Checked, Runner, Text, joined};
use crate::engine::{MLIR, messages};
use crate::input::Input;
use crate::lit::blame::{FailedCheck, History};
use crate::lit::filecheck::{self, FileCheck, Mismatch};
use crate::lit::opt::STDIN;
use crate::lit::{Excerpt, Finding, Verdict};
use crate::passes::Flags;

/// Blame takes a run of FileCheck for each step, so only a case's first findings get it.
const MOST_BLAMED: usize = 5;

impl Runner<'_> {
    /// FileCheck stops at a failure, so it runs again without the failed cases until the rest hold.
    pub(super) fn run_filecheck(&mut self, filecheck: &FileCheck, text: &Text) -> Result<()> {
        let mut outputs = parts(&text.bytes);
        if outputs.len() != self.cases.len() {
            outputs = vec![&text.bytes];
        }
        self.checked.push(Checked {
            run_line: self.run_line,
            prefixes: filecheck.prefixes(),
            outputs: outputs.iter().map(|output| output.to_vec()).collect(),
        });
        loop {
            let left_out: Vec<bool> = self.all().map(|case| self.has_finding(case)).collect();
            if !left_out.contains(&false) {
                return Ok(());
            }
            let is_part = left_out.contains(&true);
            let filecheck = if is_part { filecheck.for_part() } else { filecheck.clone() };
            let checks = filecheck::without_lines(&self.input.bytes, |line| {
                left_out[self.case_at(line).start]
            });
            // A case that is left out keeps its lines, so that the others' have their true numbers.
            let emptied = |(case, output): (usize, &&[u8])| {
                filecheck::without_lines(output, |_| outputs.len() > 1 && left_out[case])
            };
            let kept: Vec<Vec<u8>> = outputs.iter().enumerate().map(emptied).collect();
            let mut mismatches = filecheck.run(self.checker, &checks, &joined(&kept))?.mismatches;
            mismatches.retain(|mismatch| !is_part || !messages::has_no_checks(&mismatch.message));
            if mismatches.is_empty() {
                return Ok(());
            }

            let mut histories = FxHashMap::default();
            for mismatch in mismatches {
                let (mut cases, mut finding) = self.finding_of(mismatch, &text.bytes, &outputs);
                let call = text.made_by.as_ref();
                if is_part && messages::is_undefined_variable(&finding.message) {
                    finding.status = Verdict::Unsupported;
                    finding
                        .notes
                        .push("a case that does not pass may be the one to define it".into());
                } else if let Some(call) = call.filter(|call| *call.engine == MLIR)
                    && self.uses_test_dialect(cases.clone())
                {
                    self.doubt(&mut finding, call);
                } else if let Some((call, test)) = call.zip(finding.test.as_ref())
                    && self.results[cases.start].findings.len() < MOST_BLAMED
                {
                    let part = cases.start.min(outputs.len() - 1);
                    let history = histories.entry(part).or_insert_with(|| {
                        let case =
                            if outputs.len() > 1 { self.cases[part].clone() } else { self.whole() };
                        History::of(self.checker, self.input, case, call).ok()
                    });
                    let with_gap = |parts: &[Vec<u8>], gap: usize| {
                        let mut parts = parts.to_vec();
                        parts.insert(gap, Vec::new());
                        joined(&parts)
                    };
                    let check = FailedCheck {
                        filecheck: &filecheck,
                        checks: &checks,
                        line: test.line,
                        output_before: &with_gap(&kept[..part], part),
                        output_after: &with_gap(&kept[part + 1..], 0),
                    };
                    finding.blame = (history.as_ref()).and_then(|history| {
                        history.blame_check(self.checker, &check, outputs[part])
                    });
                }
                // Each round must leave out another case, or it would never end.
                if cases.clone().all(|case| left_out[case]) {
                    (cases, finding.status) = (self.all(), Verdict::Unsupported);
                }
                self.add(cases, finding);
            }
        }
    }

    /// A mismatch belongs to the case that has its CHECK line, or else to the one with its output.
    fn finding_of(
        &self,
        mismatch: Mismatch,
        whole: &[u8],
        outputs: &[&[u8]],
    ) -> (Range<usize>, Finding) {
        let Mismatch { line, output_line, message, notes } = mismatch;
        let cases = match (line, output_line) {
            (Some(line), _) => self.case_at(line),
            (None, Some(line)) if outputs.len() > 1 => {
                let case = whole.lines().take(line).filter(|line| is_marker(line)).count();
                case..case + 1
            }
            (None, _) => self.all(),
        };
        let test = line.map(|line| Excerpt::around(&self.input.bytes, line));
        let output = output_line.map(|line| Excerpt::around(whole, line));
        (cases, Finding { notes, test, output, ..self.finding(Verdict::Fail, message) })
    }
}

fn is_marker(line: &[u8]) -> bool {
    line == Flags::CASE_MARKER.as_bytes()
}

/// A tool's output for each case.
fn parts(output: &[u8]) -> Vec<&[u8]> {
    let input = Input::of_text(STDIN, output.to_vec());
    input.cases(Some(Flags::CASE_MARKER)).into_iter().map(|case| &output[case.bytes]).collect()
}
