//! Takes a failed case through its steps, to tell which of them a finding is due to.

use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;

use super::filecheck::{self, FileCheck};
use super::opt::OptCall;
use super::{Blame, Checker};
use crate::engine::messages;
use crate::engine::protocol::{Diagnostic, ImportChoice};
use crate::input::{Case, Input};
use crate::pipeline::{Plan, Recipe};
use crate::timeline::stepper::{Stepper, Visit};
use crate::timeline::{Route, Source};

/// How often the failing CHECK lines before the one in question are left out, to reach that one.
const MOST_ROUNDS: usize = 12;

pub struct History {
    route: Route,
    /// One for each state that was reached.
    states: Vec<State>,
}

struct State {
    /// What the tool would print if it stopped here. `None` if the step failed.
    output: Option<Vec<u8>>,
    diagnostics: Vec<Diagnostic>,
}

/// A CHECK line that fails, with all that FileCheck was given besides the case's own output.
pub struct FailedCheck<'a> {
    pub filecheck: &'a FileCheck,
    pub checks: &'a [u8],
    pub line: usize,
    pub output_before: &'a [u8],
    pub output_after: &'a [u8],
}

impl History {
    pub fn of(checker: &Checker, input: &Arc<Input>, case: Case, call: &OptCall) -> Result<Self> {
        let (engine, flags) = (call.engine, &call.flags);
        let plan = Plan::of_stages(&checker.engines, engine, &Recipe::of_flags(flags).stages)?;
        let source =
            Source::new(input.clone(), case, engine, flags.settings, ImportChoice::default());
        let mut walk = checker.walk(engine)?;
        let loaded = walk.load(&source, false);
        if loaded.succeeded() {
            walk.prepare(&plan)?;
        }
        let route = Route::new(source, plan);
        let mut stepper = Stepper::from_input(&route, loaded, route.last_state());
        let (mut states, mut printed) = (Vec::new(), Vec::new());
        while let Some(Visit { outcome: Some(outcome), .. }) = stepper.visit(&mut walk) {
            printed.extend(&outcome.output.stdout);
            let module = outcome.succeeded().then(|| walk.print(flags.print)).transpose()?;
            let output = module.map(|module| [&printed[..], &module].concat());
            states.push(State { output, diagnostics: outcome.report.diagnostics });
        }
        Ok(Self { route, states })
    }

    /// The step that reports an error of the tool's, or else the one that crashes it.
    pub fn blame_error(&self, message: Option<&str>) -> Option<Blame> {
        let message = message.map(|text| messages::unexpected_diagnostic(text).unwrap_or(text));
        let step = self.states.iter().position(|state| match message {
            Some(text) => {
                let notes = state.diagnostics.iter().flat_map(|said| &said.notes);
                notes.chain(&state.diagnostics).any(|said| said.message.starts_with(text))
            }
            None => state.output.is_none(),
        })?;
        let message = match step {
            0 => "This comes from reading the input, before any step.".into(),
            _ => format!("This comes from {}.", self.route.label(step)),
        };
        Some(Blame { held_from: None, step: Some(step), message })
    }

    /// `None` unless the steps end in `output`, which is what the case gave in the test.
    pub fn blame_check(
        &self,
        checker: &Checker,
        check: &FailedCheck,
        output: &[u8],
    ) -> Option<Blame> {
        let outputs: Vec<&[u8]> =
            self.states.iter().map(|state| state.output.as_deref()).collect::<Option<_>>()?;
        outputs.last().filter(|last| last.trim() == output.trim())?;
        // These are the states at which a new text first appears, the latest first.
        let mut changes = (0..outputs.len())
            .rev()
            .filter(|&state| state == 0 || outputs[state] != outputs[state - 1]);
        let last_change = changes.next()?;
        let (mut broken_by, mut held_from, mut is_sure) = (last_change, None, true);
        for state in changes {
            match (check.holds(checker, outputs[state]), held_from) {
                (Some(true), _) => held_from = Some(state),
                (_, Some(_)) => break,
                (Some(false), None) => broken_by = state,
                (None, None) => {
                    is_sure = false;
                    break;
                }
            }
        }
        let label = |state| self.route.label(state);
        let message = match held_from {
            Some(0) => format!("It holds in the input, and {} breaks it.", label(broken_by)),
            Some(state) => {
                format!("It holds from {}, and {} breaks it.", label(state), label(broken_by))
            }
            None if last_change == 0 => {
                "No step changes this case, and it does not hold in the input.".into()
            }
            None if is_sure => {
                format!(
                    "It holds at no step. The last to change this case is {}.",
                    label(last_change)
                )
            }
            None => format!("The last to change this case is {}.", label(last_change)),
        };
        Some(Blame { held_from, step: held_from.and(Some(broken_by)), message })
    }
}

impl FailedCheck<'_> {
    /// Whether the line matches if the case gives this output. `None` if FileCheck never gets to it.
    fn holds(&self, checker: &Checker, output: &[u8]) -> Option<bool> {
        let output = [self.output_before, output, self.output_after].concat();
        let (filecheck, mut checks) = (self.filecheck.for_part().verbose(), self.checks.to_vec());
        for _ in 0..MOST_ROUNDS {
            let report = filecheck.run(checker, &checks, &output).ok()?;
            let failed: Vec<usize> =
                report.mismatches.iter().filter_map(|each| each.line).collect();
            if report.held_lines.contains(&self.line) || failed.contains(&self.line) {
                return Some(!failed.contains(&self.line));
            }
            // Without a label above it, the line could match in another function.
            let lacks_label = report.mismatches.iter().any(|mismatch| {
                mismatch.line < Some(self.line) && mismatch.message.contains("-LABEL:")
            });
            if failed.is_empty() || lacks_label {
                return None;
            }
            checks = filecheck::without_lines(&checks, |line| failed.contains(&line));
        }
        None
    }
}
