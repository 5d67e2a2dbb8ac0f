//! Makes a step of each pass: whether it changed anything, and what the log does not say about it.

use std::mem::take;
use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;

use super::change::{self, Change};
use super::dump::Text;
use super::ending::Ending;
use super::header::Pass;
use super::module::{Module, Pieces, are_same_ops};
use super::notes::{
    AFTER_LAST_DUMP, AFTER_PARTS, NEW_RUN, NO_RESULT, PARTS_ONLY, Setting, explain, gap, note,
    note_left_out,
};
use super::order::{Sweep, UNLOGGED};
use super::prefix::Prefix;
use super::scan::scan;
use super::{RecordedStep, Recording, Verdict, diagnostics};
use crate::engine::protocol::{Diagnostic, NoteKind, Severity};
use crate::ir::aliases;

#[derive(Clone, Default)]
pub struct StepAssembler {
    input: RecordedStep,
    steps: Vec<Arc<RecordedStep>>,
    /// `None` until the log shows any IR.
    module: Option<Module>,
    op_count: usize,
    /// The steps that were seen to begin and not to end. One of them may yet prove to have held the later ones.
    unended: Vec<usize>,
    has_befores: bool,
    /// Whether the module is only what dumps of its parts add up to, after a pass on all of it.
    is_in_doubt: bool,
    /// The first step of the latest run of the compiler. A run owes nothing to the one before.
    run_start: usize,
    has_runs: bool,
    /// What the steps from each of these places on are listed under, and what the first must say.
    groups: Vec<(usize, String, Vec<Diagnostic>)>,
}

/// The name of the step that shows the input of a later run.
const NEW_INPUT: &str = "another input";

impl StepAssembler {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.module.is_none()
    }

    pub fn hear_before_all(&mut self, diagnostics: &mut Vec<Diagnostic>) {
        self.input.diagnostics.append(diagnostics);
    }

    pub fn begin_run(&mut self) {
        if !self.is_empty() {
            let (input, steps) = (take(&mut self.input), take(&mut self.steps));
            let (run_start, groups) = (steps.len(), take(&mut self.groups));
            *self = Self { input, steps, run_start, groups, has_runs: true, ..Self::default() };
        }
    }

    pub fn begin_group(&mut self, name: &str, notes: Vec<Diagnostic>) {
        self.groups.push((self.steps.len(), name.into(), notes));
    }

    /// Gives the first pieces something to stand in, though it is not the input.
    pub fn suppose(&mut self, whole: Arc<Text>) {
        self.module.get_or_insert(Module { whole: Some(whole), patches: Vec::new() });
    }

    /// `is_doubtful` is for a pass whose place among the others is inferred.
    pub fn add(&mut self, mut sweep: Sweep, is_doubtful: bool) -> Result<()> {
        self.has_befores |= sweep.begun > 0;
        let mut step = RecordedStep {
            name: sweep.pass.name.clone(),
            options: sweep.pass.options.clone(),
            groups: Vec::from_iter(
                (!sweep.anchor.is_empty()).then(|| sweep.anchor.to_str_lossy().into_owned()),
            ),
            diagnostics: take(&mut sweep.diagnostics),
            is_whole: sweep.whole.is_some(),
            verdict: Verdict::Unknown,
            ..RecordedStep::default()
        };
        if sweep.begun == 0 && sweep.ended > 0 && self.has_befores {
            self.adopt_inner_steps(&step);
        }
        let starts_run = self.has_runs && self.steps.len() == self.run_start;
        let is_start = self.steps.is_empty() && self.input.op_count.is_none() && !starts_run;
        let is_known = !starts_run
            && self.steps.last().map_or(self.input.op_count, |last| last.op_count).is_some();
        let has_result = sweep.whole.is_some() || !sweep.results.is_empty();
        if has_result {
            let before =
                self.module.clone().filter(|it| sweep.has_failed && !it.has_generic_dump());
            let change = self.apply(&mut sweep, &mut step)?;
            (step.op_count, step.is_partial) = (Some(self.op_count), self.is_partial());
            step.custom_before =
                before.filter(|_| self.module.as_ref().is_some_and(Module::has_generic_dump));
            step.moves_locations = change == Change::OnlyLocations;
            match is_known {
                true if change == Change::Ir => step.verdict = Verdict::Changed,
                // A pass on the module may have changed what the dumps of functions leave out.
                true if sweep.anchor.is_empty() && !step.is_whole => {}
                true if sweep.may_be_running || (sweep.is_open() && !step.is_whole) => {}
                true => step.verdict = Verdict::Unchanged,
                false if is_start || starts_run => {}
                false => note(
                    &mut step,
                    gap(
                        "the IR before this pass is missing, so the diff is from the last that the log shows",
                    ),
                ),
            }
        }
        step.module = self.module.clone().unwrap_or_default();
        if starts_run {
            note(&mut step, NEW_RUN);
            if step.name == UNLOGGED {
                step.name = NEW_INPUT.into();
            }
        } else if sweep.pass.name == UNLOGGED {
            if is_start
                || (self.steps.is_empty() && self.input.module.whole.is_none() && !step.is_whole)
            {
                self.input = RecordedStep {
                    diagnostics: take(&mut self.input.diagnostics),
                    verdict: Verdict::Unchanged,
                    ..step
                };
                return Ok(());
            }
            if step.verdict == Verdict::Unchanged {
                return Ok(());
            }
        }
        let follows_parts =
            !self.has_befores && self.steps.last().is_some_and(|last| !last.is_whole);
        explain(&mut step, &sweep, Setting { is_start, is_doubtful, follows_parts });
        if step.verdict == Verdict::Failed && !step.diagnostics.iter().any(Diagnostic::is_error) {
            step.diagnostics.splice(..0, self.inner_failure());
        }
        self.unended.extend((sweep.begun > sweep.ended).then_some(self.steps.len()));
        self.steps.push(Arc::new(step.sealed()));
        Ok(())
    }

    /// Takes what was written after a run's last dump, which no pass that had begun accounts for.
    pub fn end_run(&mut self, mut said: Vec<Diagnostic>, ending: &Ending, has_just_failed: bool) {
        let failed = self.steps.iter_mut().rfind(|step| step.verdict == Verdict::Failed);
        if let Some(failed) = failed.filter(|_| has_just_failed) {
            let mut step = RecordedStep::clone(failed);
            step.diagnostics.append(&mut said);
            step.end_with(ending);
            *failed = Arc::new(step.sealed());
        } else if !ending.is_empty() || said.iter().any(Diagnostic::is_error) {
            let pass = diagnostics::failed_pass(&said);
            said.push(if pass.is_some() { NO_RESULT } else { AFTER_LAST_DUMP }.said());
            let mut step = RecordedStep {
                name: pass.unwrap_or_else(Pass::unlogged).name,
                verdict: Verdict::Failed,
                diagnostics: said,
                module: self.module.clone().unwrap_or_default(),
                ..RecordedStep::default()
            };
            step.end_with(ending);
            self.steps.push(Arc::new(step.sealed()));
        } else {
            self.hear_after_all(said);
        }
    }

    pub fn hear_after_all(&mut self, said: Vec<Diagnostic>) {
        if let Some(last) = self.steps.last_mut().filter(|_| !said.is_empty()) {
            let mut step = RecordedStep::clone(last);
            step.diagnostics.extend(said);
            note(
                &mut step,
                gap(
                    "the last diagnostics come after the last dump, and may be from something later",
                ),
            );
            *last = Arc::new(step.sealed());
        }
    }

    pub fn finish(mut self, is_complete: bool) -> Recording {
        if !is_complete {
            let is_pending = |last: &mut Arc<RecordedStep>| {
                last.op_count.is_none() && last.verdict == Verdict::Unknown
            };
            while self.steps.pop_if(is_pending).is_some() {}
        }
        let mut end = self.steps.len();
        for (start, name, mut notes) in take(&mut self.groups).into_iter().rev() {
            let is_touched = !name.is_empty() || !notes.is_empty();
            for step in self.steps[start.min(end)..end].iter_mut().filter(|_| is_touched) {
                let mut grouped = RecordedStep::clone(step);
                grouped.groups.splice(..0, Some(name.clone()).filter(|name| !name.is_empty()));
                grouped.diagnostics.append(&mut notes);
                *step = Arc::new(grouped.sealed());
            }
            end = start.min(end);
        }
        match (self.input.op_count, &self.input.module.whole) {
            (None, _) => {
                note(&mut self.input, gap("the log does not show the IR before its first pass"))
            }
            (Some(_), None) => note(&mut self.input, PARTS_ONLY),
            _ => {}
        }
        Recording { input: Arc::new(self.input.sealed()), steps: self.steps, is_complete }
    }

    /// A pass fails without a word of its own when one that it ran fails.
    fn inner_failure(&self) -> Option<Diagnostic> {
        let inner = self.steps.iter().rev().take_while(|step| step.is_inner);
        let first = inner.filter(|step| step.verdict == Verdict::Failed).last()?;
        Some(Diagnostic::new(Severity::Error, format!("'{}' failed inside this pass", first.name)))
    }

    fn apply(&mut self, sweep: &mut Sweep, step: &mut RecordedStep) -> Result<Change> {
        let Some(whole) = sweep.whole.take() else {
            let mut pieces = take(&mut sweep.results);
            pieces.sort_by(|a, b| {
                (&a.summary.symbol, &a.summary.functions)
                    .cmp(&(&b.summary.symbol, &b.summary.functions))
            });
            self.is_in_doubt |= sweep.anchor.is_empty();
            return self.patch(pieces.into(), step);
        };
        if sweep.ended == 0 && (!sweep.anchor.is_empty() || sweep.pass.name == UNLOGGED) {
            self.surround_parts(&whole, sweep.pass.name == UNLOGGED)?;
        }
        let was_partial = self.is_partial();
        let new = Module { whole: Some(whole.clone()), patches: Vec::new() };
        let old = self.module.replace(new.clone()).unwrap_or_default();
        let old_count = std::mem::replace(&mut self.op_count, whole.summary.op_count);
        let change = match &old.whole {
            _ if old_count != self.op_count => Change::Ir,
            Some(dump) if old.patches.is_empty() => {
                change::between_dumps(std::slice::from_ref(dump), &[whole])?
            }
            _ => change::between_texts(&old.assemble()?.text, &new.assemble()?.text),
        };
        self.is_in_doubt = false;
        if was_partial && change == Change::Ir {
            note(step, AFTER_PARTS);
        }
        Ok(change)
    }

    fn is_partial(&self) -> bool {
        self.is_in_doubt || self.module.as_ref().is_some_and(|module| module.whole.is_none())
    }

    /// A pass on a function can change nothing around it, so the first dump of the module that no
    /// other pass has touched also shows what stood around the functions before.
    fn surround_parts(&mut self, whole: &Arc<Text>, must_agree: bool) -> Result<()> {
        let Some(Module { whole: None, patches }) = &self.module else { return Ok(()) };
        if self.is_in_doubt {
            return Ok(());
        }
        let module = Module { whole: Some(whole.clone()), patches: patches.clone() };
        let text = module.assemble()?.text;
        if must_agree
            && change::between_texts(&text, &aliases::inlined(whole.read()?)) == Change::Ir
        {
            return Ok(());
        }
        let count = scan(&text, &Prefix::default(), true).summary.op_count;
        let gain = count.saturating_sub(std::mem::replace(&mut self.op_count, count));
        let surround = |step: &mut RecordedStep| {
            step.module.whole = step.op_count.map(|_| whole.clone());
            (step.op_count, step.is_partial) = (step.op_count.map(|count| count + gain), false);
            step.diagnostics.retain(|said| said.kind != Some(NoteKind::PartsOnly));
            *step = take(step).sealed();
        };
        if !self.has_runs {
            surround(&mut self.input);
        }
        self.steps[self.run_start..].iter_mut().for_each(|step| surround(Arc::make_mut(step)));
        self.module = Some(module);
        Ok(())
    }

    /// The module is put together only if these are other ops than the last pass ran on.
    fn patch(&mut self, pieces: Pieces, step: &mut RecordedStep) -> Result<Change> {
        let old = self.module.take().unwrap_or_default();
        let new = self.module.insert(old.patched(pieces.clone()));
        let count =
            |pieces: &Pieces| pieces.iter().map(|piece| piece.summary.op_count).sum::<usize>();
        if let Some(last) = old.patches.last().filter(|last| are_same_ops(last, &pieces)) {
            self.op_count = (self.op_count + count(&pieces)).saturating_sub(count(last));
            return change::between_dumps(last, &pieces);
        }
        let (assembled, old_count) = (new.assemble()?, self.op_count);
        self.op_count = scan(&assembled.text, &Prefix::default(), true).summary.op_count;
        if let Some(op) = assembled.unplaced.first() {
            note_left_out(step, op);
        }
        Ok(match old_count == self.op_count {
            true => change::between_texts(&old.assemble()?.text, &assembled.text),
            false => Change::Ir,
        })
    }

    /// A pass that ends long after it began ran the passes between as its own pipeline.
    fn adopt_inner_steps(&mut self, outer: &RecordedStep) {
        let is_start = |&at: &usize| {
            self.steps[at].name == outer.name && self.steps[at].groups.last() == outer.groups.last()
        };
        let Some(found) = self.unended.iter().rposition(is_start) else { return };
        let start = self.unended[found];
        self.unended.truncate(found);
        let mut inner = self.steps.split_off(start);
        inner.drain(..usize::from(inner[0].verdict != Verdict::Changed));
        self.is_in_doubt = false;
        self.steps.extend(inner.iter().map(|step| {
            let mut step = RecordedStep::clone(step);
            step.diagnostics.retain(|said| {
                !matches!(said.kind, Some(NoteKind::DumpedByParts | NoteKind::InferredOrder))
            });
            if step.name == UNLOGGED || step.name == outer.name {
                (step.name, step.groups) = ("its own work".into(), Vec::new());
                step.diagnostics.retain(|said| said.severity != Severity::Note);
            }
            step.groups.insert(0, outer.name.clone());
            step.is_inner = true;
            Arc::new(step.sealed())
        }));
    }
}
