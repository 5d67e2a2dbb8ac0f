//! Makes a step of each pass: whether it changed anything, and what the log does not say about it.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;

use super::change::{self, Change};
use super::dump::Text;
use super::module::{Module, Pieces, are_same_ops};
use super::notes::{AFTER_PARTS, PARTS_ONLY, Setting, explain, gap, note, note_left_out};
use super::order::{Sweep, UNLOGGED};
use super::prefix::Prefix;
use super::scan::scan;
use super::{RecordedStep, Recording, Verdict};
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
}

impl StepAssembler {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.module.is_none()
    }

    pub fn hear_before_all(&mut self, diagnostics: &mut Vec<Diagnostic>) {
        self.input.diagnostics.append(diagnostics);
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
            diagnostics: std::mem::take(&mut sweep.diagnostics),
            output: std::mem::take(&mut sweep.output),
            is_whole: sweep.whole.is_some(),
            verdict: Verdict::Unknown,
            ..RecordedStep::default()
        };
        if sweep.begun == 0 && sweep.ended > 0 && self.has_befores {
            self.adopt_inner_steps(&step);
        }
        let is_start = self.steps.is_empty() && self.input.op_count.is_none();
        let is_known =
            self.steps.last().map_or(self.input.op_count, |last| last.op_count).is_some();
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
                true if sweep.may_be_running => {}
                true => step.verdict = Verdict::Unchanged,
                false if is_start => {}
                false => note(
                    &mut step,
                    gap(
                        "the IR before this pass is missing, so the diff is from the last that the log shows",
                    ),
                ),
            }
        }
        step.module = self.module.clone().unwrap_or_default();
        if sweep.pass.name == UNLOGGED {
            if is_start
                || (self.steps.is_empty() && self.input.module.whole.is_none() && !step.is_whole)
            {
                self.input = RecordedStep {
                    diagnostics: std::mem::take(&mut self.input.diagnostics),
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
        self.unended.extend((sweep.begun > sweep.ended).then_some(self.steps.len()));
        self.steps.push(Arc::new(sealed(step)));
        Ok(())
    }

    /// The rest is what was written after the last dump.
    pub fn finish(
        mut self,
        is_complete: bool,
        diagnostics: Vec<Diagnostic>,
        stack: Vec<u8>,
    ) -> Recording {
        if !is_complete {
            while self.steps.pop_if(|last| last.op_count.is_none()).is_some() {}
        } else if !stack.is_empty() && self.steps.last().is_none_or(|last| last.output.is_empty()) {
            let module = self.module.clone().unwrap_or_default();
            let mut step = RecordedStep {
                name: UNLOGGED.into(),
                verdict: Verdict::Crashed,
                diagnostics,
                output: stack,
                module,
                ..RecordedStep::default()
            };
            step.diagnostics
                .push(Diagnostic::new(Severity::Error, "the compiler crashed after its last dump"));
            self.steps.push(Arc::new(sealed(step)));
        } else if let Some(last) = self.steps.last_mut().filter(|_| !diagnostics.is_empty()) {
            let mut step = RecordedStep::clone(last);
            step.diagnostics.extend(diagnostics);
            note(
                &mut step,
                gap(
                    "the last diagnostics come after the last dump, and may be from something later",
                ),
            );
            *last = Arc::new(sealed(step));
        }
        match (self.input.op_count, &self.input.module.whole) {
            (None, _) => {
                note(&mut self.input, gap("the log does not show the IR before its first pass"))
            }
            (Some(_), None) => note(&mut self.input, PARTS_ONLY),
            _ => {}
        }
        Recording { input: Arc::new(sealed(self.input)), steps: self.steps, is_complete }
    }

    fn apply(&mut self, sweep: &mut Sweep, step: &mut RecordedStep) -> Result<Change> {
        let Some(whole) = sweep.whole.take() else {
            let mut pieces = std::mem::take(&mut sweep.results);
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
            *step = sealed(std::mem::take(step));
        };
        surround(&mut self.input);
        self.steps.iter_mut().for_each(|step| surround(Arc::make_mut(step)));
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
            Arc::new(sealed(step))
        }));
    }
}

fn sealed(step: RecordedStep) -> RecordedStep {
    let texts =
        step.module.whole.iter().chain(step.module.patches.iter().flat_map(|pieces| pieces.iter()));
    let mut hasher = xxhash_rust::xxh3::Xxh3Builder::new().build_hasher();
    texts.for_each(|text| text.hash.hash(&mut hasher));
    step.diagnostics.iter().for_each(|said| said.message.hash(&mut hasher));
    (&step.name, &step.options, &step.groups, step.verdict, step.op_count, &step.output)
        .hash(&mut hasher);
    [step.is_whole, step.is_partial, step.is_inner, step.moves_locations].hash(&mut hasher);
    RecordedStep { identity: hasher.digest(), ..step }
}
