//! Follows the RUN lines of one test, and gives each finding to the case that it is about.

mod filecheck_stage;
mod opt_stage;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::opt::OptCall;
use super::stage::{self, Place, Program, Stage};
use super::{CaseResult, Checker, Finding, Verdict, conditions};
use crate::engine::protocol::Expectations;
use crate::input::{Case, Input, lit, shell};
use crate::passes::Flags;

pub struct TestRun {
    pub results: Vec<CaseResult>,
    pub checked: Vec<Checked>,
}

/// What one call of FileCheck was given.
pub struct Checked {
    pub run_line: usize,
    pub prefixes: Vec<String>,
    /// One for each case, or one for all.
    pub outputs: Vec<Vec<u8>>,
}

struct Runner<'a> {
    checker: &'a Checker,
    input: &'a Arc<Input>,
    /// What `%s` stands for.
    path: PathBuf,
    cases: Vec<Case>,
    results: Vec<CaseResult>,
    checked: Vec<Checked>,
    temporary_files: FxHashMap<String, Text>,
    run_line: usize,
}

/// What goes through a pipe or into a file.
#[derive(Clone, Default)]
struct Text {
    bytes: Vec<u8>,
    is_test: bool,
    /// One call that would make it from the test, if there is such a call.
    made_by: Option<OptCall>,
}

pub fn run(checker: &Checker, input: &Arc<Input>) -> TestRun {
    let cases = input.cases(input.embedded().and_then(|own| own.flags.case_marker).as_deref());
    let results = (1..).zip(&cases).map(|(number, case)| CaseResult {
        file: input.name.clone(),
        case: number,
        title: case.title(&input.bytes),
        line: case.first_line + 1,
        status: Verdict::Pass,
        findings: Vec::new(),
        allows_failure: false,
    });
    let mut runner = Runner {
        checker,
        input,
        path: std::path::absolute(&input.name).unwrap_or_else(|_| input.name.clone().into()),
        results: results.collect(),
        cases,
        checked: Vec::new(),
        temporary_files: FxHashMap::default(),
        run_line: 1,
    };
    match conditions::read(&input.bytes) {
        Ok(expected_failure) => {
            runner.follow_all();
            expected_failure.into_iter().for_each(|line| runner.expect_failure(line));
        }
        Err(finding) => runner.add(runner.all(), *finding),
    }
    TestRun { results: runner.results, checked: runner.checked }
}

impl Runner<'_> {
    fn follow_all(&mut self) {
        let run_lines = lit::run_lines(&self.input.bytes);
        if run_lines.is_empty() {
            self.add(self.all(), self.finding(Verdict::Unsupported, "the file has no RUN line"));
        }
        let mut gives_steps = true;
        for run_line in run_lines {
            self.run_line = run_line.line;
            let commands = shell::commands(&run_line.text).unwrap_or_default();
            let followed = stage::stages(&run_line.text, &self.path, self.checker)
                .and_then(|stages| self.follow(&stages).map(|()| stages));
            match followed {
                Ok(stages) if gives_steps && stages.iter().any(lets_steps_fail) => {
                    for case in self.all() {
                        self.results[case].allows_failure = !self.has_finding(case);
                    }
                }
                Ok(_) => {}
                Err(reason) => {
                    self.add(self.all(), self.finding(Verdict::Unsupported, format!("{reason:#}")));
                    // What was not run might have changed any of them.
                    self.temporary_files.clear();
                }
            }
            gives_steps &= !commands.iter().any(shell::Command::is_opt);
            // These would change what every later line means.
            if commands.iter().any(|command| matches!(command.name(), "cd" | "export" | "unset")) {
                break;
            }
        }
    }

    fn follow(&mut self, stages: &[Stage]) -> Result<()> {
        let mut piped = Text::default();
        for stage in stages {
            let text = self.read(&stage.input, &mut piped)?;
            let printed = match &stage.program {
                Program::Opt(call) => self.run_opt(stage, call, text)?,
                Program::FileCheck(filecheck) if stage.must_fail => {
                    let report = filecheck.run(self.checker, &self.input.bytes, &text.bytes)?;
                    self.expect(stage, report.mismatches.is_empty(), "FileCheck");
                    Text::default()
                }
                Program::FileCheck(filecheck) => {
                    self.run_filecheck(filecheck, &text)?;
                    Text::default()
                }
                Program::Cat => {
                    self.expect(stage, true, "cat");
                    text
                }
                Program::Diff(other) => {
                    anyhow::ensure!(stage.output == Place::Nowhere, "it reads what diff prints");
                    let is_same = self.read(other, &mut piped)?.bytes == text.bytes;
                    self.expect(stage, is_same, "diff");
                    Text::default()
                }
            };
            piped = Text::default();
            match &stage.output {
                Place::Pipe => piped = printed,
                Place::Temporary(name) => _ = self.temporary_files.insert(name.clone(), printed),
                Place::Test | Place::Nowhere => {}
            }
        }
        Ok(())
    }

    fn read(&self, place: &Place, piped: &mut Text) -> Result<Text> {
        Ok(match place {
            Place::Pipe => std::mem::take(piped),
            Place::Test => Text { bytes: self.input.bytes.clone(), is_test: true, made_by: None },
            Place::Nowhere => Text::default(),
            Place::Temporary(name) => {
                self.temporary_files.get(name).cloned().with_context(|| {
                    format!("it reads {name}, which is not from a command that passwalk followed")
                })?
            }
        })
    }

    /// Holds a command's success against its `not`.
    fn expect(&mut self, stage: &Stage, has_succeeded: bool, program: &str) {
        let message = match (stage.must_fail, has_succeeded) {
            (true, true) => format!("{program} succeeds, and 'not' says that it must fail"),
            (false, false) => format!("{program} fails"),
            _ => return,
        };
        self.add(self.all(), self.finding(Verdict::Fail, message));
    }

    /// Under `XFAIL` it is the file as a whole that must fail.
    fn expect_failure(&mut self, line: usize) {
        match self.results.iter().map(|result| result.status).max() {
            Some(Verdict::Fail) => self.results.iter_mut().for_each(|result| {
                (result.status, result.allows_failure) = (Verdict::Pass, true);
                result.findings.clear();
            }),
            Some(Verdict::Pass) => {
                let message = "the test passes, and XFAIL says that it must fail";
                self.add(self.all(), Finding::new(Verdict::Fail, line, message));
            }
            _ => {}
        }
    }

    /// The real mlir-opt has dialects for MLIR's own tests, which no library has.
    fn uses_test_dialect(&self, cases: Range<usize>) -> bool {
        let lines =
            self.cases[cases].iter().flat_map(|case| self.input.bytes[case.bytes.clone()].lines());
        let code = lines.map(|line| line.split_str("//").next().unwrap_or_default());
        let mut words = code.flat_map(|line| {
            line.split(|byte| !byte.is_ascii_alphanumeric() && !b"_.@%".contains(byte))
        });
        let prefixes = ["test.", "test_dyn.", "transform.test"];
        words.any(|word| prefixes.iter().any(|prefix| word.starts_with_str(prefix)))
    }

    fn doubt(&self, finding: &mut Finding, call: &OptCall) {
        finding.status = Verdict::Unsupported;
        finding.notes.push(format!(
            "the case needs a dialect or a pass that the {} engine lacks; --engine takes the path of the real {}",
            call.engine.name, call.tool
        ));
    }

    fn finding(&self, status: Verdict, message: impl Into<String>) -> Finding {
        Finding::new(status, self.run_line, message)
    }

    fn add(&mut self, cases: Range<usize>, finding: Finding) {
        for result in &mut self.results[cases] {
            result.status = result.status.max(finding.status);
            result.findings.push(finding.clone());
        }
    }

    /// Whether the current RUN line has found anything in this case.
    fn has_finding(&self, case: usize) -> bool {
        self.results[case].findings.iter().any(|finding| finding.run_line == self.run_line)
    }

    fn case_at(&self, line: usize) -> Range<usize> {
        let end = self.cases.partition_point(|case| case.first_line < line).max(1);
        end - 1..end
    }

    fn all(&self) -> Range<usize> {
        0..self.cases.len()
    }

    fn whole(&self) -> Case {
        Case { bytes: 0..self.input.bytes.len(), first_line: 0 }
    }
}

fn lets_steps_fail(stage: &Stage) -> bool {
    matches!(&stage.program, Program::Opt(call) if stage.must_fail || call.expectations != Expectations::None)
}

fn joined(parts: &[Vec<u8>]) -> Vec<u8> {
    bstr::join(format!("{}\n", Flags::CASE_MARKER), parts)
}
