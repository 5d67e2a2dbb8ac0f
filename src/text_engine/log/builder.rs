//! Takes a log's dumps one by one, and hands the passes that are complete to the assembler.

use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;
use rustc_hash::FxHashSet;

use super::assembler::StepAssembler;
use super::dump::{Dump, Text};
use super::ending::Ending;
use super::header::{Pass, When};
use super::notes::{MAY_HAVE_ENDED, ONE_OF_SEVERAL};
use super::order::{Nest, Sweep, UNLOGGED};
use super::scan::{Name, Summary};
use super::{Recording, diagnostics};
use crate::engine::protocol::{Diagnostic, Severity};

const HELD_BACK: &str =
    "if the compiler used threads, these may be from any of the passes on functions just before";

#[derive(Clone, Default)]
pub struct Builder {
    assembler: StepAssembler,
    /// All since the last dump of the whole module.
    nest: Nest,
    /// The functions that are in inner modules, by which a dump of one is told from a dump of the whole.
    nested: FxHashSet<Name>,
    has_inner_module: bool,
    /// The name of the last module that was taken for the whole, if it has one.
    module_name: Vec<u8>,
    /// What was written since the last dump.
    diagnostics: Vec<Diagnostic>,
    ending: Ending,
    /// Whether a pass has failed since the last dump of the whole module.
    has_just_failed: bool,
    /// The pass of this run's first dump.
    first_pass: Option<Pass>,
    /// Whether any dump is from after a pass that went well.
    shows_ends: bool,
    /// Whether the caller ran the program, and so knows better than its log how it ended.
    is_end_known: bool,
}

impl Builder {
    pub fn of_own_run() -> Self {
        Self { is_end_known: true, ..Self::default() }
    }

    /// Sets the input, where it is known apart from the log.
    pub fn start_from(&mut self, input: Arc<Text>) -> Result<()> {
        self.note_modules(&input, true);
        self.assembler.add(unlogged(input), false)
    }

    /// Takes the lines of the log that are not IR.
    pub fn hear(&mut self, text: &[u8]) {
        if text.is_empty() {
            return;
        }
        self.diagnostics.extend(diagnostics::parse(text));
        if !self.is_end_known {
            self.ending.hear(text);
        }
    }

    /// The dumps that follow owe nothing to those before.
    pub fn begin_run(&mut self) -> Result<()> {
        self.end_run()?;
        self.assembler.begin_run();
        *self = Self { assembler: std::mem::take(&mut self.assembler), ..Self::default() };
        Ok(())
    }

    /// The dumps that follow are of another pass manager, so they do not show how a pass before ended.
    pub fn end_passes(&mut self) -> Result<()> {
        self.attach_late(self.nest.order.last().copied());
        self.close_nest()
    }

    pub fn begin_group(&mut self, name: &str, notes: Vec<Diagnostic>) -> Result<()> {
        self.end_passes()?;
        self.assembler.begin_group(name, notes);
        Ok(())
    }

    pub fn add(&mut self, dump: Dump) -> Result<()> {
        if !self.ending.is_empty() {
            self.go_past_ending(&dump)?;
        } else if self.follows_failed_run(&dump) || self.is_other_module(&dump) {
            self.begin_run()?;
        }
        self.first_pass.get_or_insert_with(|| dump.header.pass.clone());
        self.has_just_failed = match dump.header.when {
            When::Failed => true,
            _ => self.has_just_failed && dump.module().is_none_or(|text| !self.is_whole(text)),
        };
        self.shows_ends |= dump.header.when == When::After;
        let Dump { header, text, surroundings, rest, .. } = dump;
        let (when, pass) = (header.when, &header.pass);
        if let (When::Before, Some(text), [open]) = (when, &text, &self.nest.sweeps[..])
            && open.anchor.is_empty()
        {
            self.nest.sweeps[0].may_be_running = open.pass.may_run(pass, self.is_whole(text));
        }
        match text {
            // That is MLIR's name for a nest of passes, which some writers take for a pass.
            Some(text) if pass.name.ends_with("OpToOpPassAdaptor") => {
                if self.is_whole(&text) {
                    self.note_modules(&text, true);
                    self.see_whole(text)?;
                }
            }
            Some(text) if self.is_whole(&text) => {
                self.note_modules(&text, true);
                self.add_whole(when, pass, text)?;
            }
            Some(text) => {
                self.note_modules(&text, false);
                let is_first = self.nest.unit_counts.is_empty();
                match surroundings.filter(|_| is_first) {
                    Some(whole) if when == When::Before => self.see_whole(whole)?,
                    Some(whole) => self.assembler.suppose(whole),
                    None => {}
                }
                let (sweep, earlier) = self.nest.add(when, pass, &text);
                self.attach(if when == When::Before { earlier } else { Some(sweep) });
            }
            None if when != When::Before
                && let Some(&begun) = self
                    .nest
                    .order
                    .iter()
                    .rev()
                    .find(|&&at| self.nest.sweeps[at].pass == *pass) =>
            {
                let sweep = &mut self.nest.sweeps[begun];
                (sweep.is_cut, sweep.has_failed) = (true, sweep.has_failed || when == When::Failed);
                self.attach(Some(begun));
            }
            None => {
                self.close_nest()?;
                let mut sweep = Sweep {
                    pass: pass.clone(),
                    is_cut: true,
                    has_failed: when == When::Failed,
                    ..Sweep::default()
                };
                sweep.diagnostics = std::mem::take(&mut self.diagnostics);
                self.assembler.add(sweep, false)?;
            }
        }
        self.hear(&rest);
        Ok(())
    }

    /// Of what has come so far. If more may come, a pass that has only begun is left out.
    pub fn recording(&self, is_complete: bool) -> Result<Recording> {
        let mut last = self.clone();
        match is_complete {
            true => last.end_run()?,
            false => last.close_nest()?,
        }
        Ok(last.assembler.finish(is_complete))
    }

    /// Gives what was written after a run's last dump to the pass that it is most likely from.
    fn end_run(&mut self) -> Result<()> {
        let is_open = |&sweep: &usize| self.nest.sweeps[sweep].is_open();
        let open: Vec<usize> = self.nest.order.iter().copied().filter(is_open).collect();
        let has_error = self.diagnostics.iter().any(Diagnostic::is_error);
        self.attach_late(open.last().copied());
        let mut ending = std::mem::take(&mut self.ending);
        // Other threads go on after a failure, but an exception is about that failure.
        let is_own = !ending.is_empty() && (ending.is_crash() || !self.has_just_failed);
        if let Some(&last) = open.last().filter(|_| is_own) {
            let sweep = &mut self.nest.sweeps[last];
            sweep.ending = std::mem::take(&mut ending);
            if !self.shows_ends && !has_error {
                sweep.diagnostics.push(MAY_HAVE_ENDED.said());
            }
            if open.len() > 1 {
                sweep.diagnostics.push(ONE_OF_SEVERAL.said());
            }
        }
        self.close_nest()?;
        let said = std::mem::take(&mut self.diagnostics);
        match self.is_end_known {
            true => self.assembler.hear_after_all(said),
            false => self.assembler.end_run(said, &ending, self.has_just_failed),
        }
        Ok(())
    }

    /// No pass begins on a module once one has failed on it. A pass may report an error and go on,
    /// so with no dump of its failure the pipeline must be seen to start again.
    fn follows_failed_run(&self, next: &Dump) -> bool {
        let starts_again = || {
            self.diagnostics.iter().any(Diagnostic::is_error)
                && self.first_pass.as_ref() == Some(&next.header.pass)
                && self.nest.sweeps.iter().any(Sweep::is_open)
        };
        next.header.when == When::Before
            && !self.is_end_known
            && (self.has_just_failed || starts_again())
            && next.text.as_ref().is_some_and(|text| self.is_whole(text))
    }

    /// A named module is followed by another program's, by its sibling, or by the module around it.
    fn is_other_module(&self, next: &Dump) -> bool {
        let Some(text) = next.module().filter(|text| self.is_whole(text)) else { return false };
        let Summary { symbol, has_inner_module, .. } = &text.summary;
        !self.is_end_known
            && !self.module_name.is_empty()
            && *symbol != self.module_name
            && (!symbol.is_empty() || (*has_inner_module && !self.has_inner_module))
    }

    /// A log goes on after a crash if it is of several runs, and after an exception that was caught.
    fn go_past_ending(&mut self, next: &Dump) -> Result<()> {
        let has_error = self.has_just_failed || self.diagnostics.iter().any(Diagnostic::is_error);
        if self.assembler.is_empty() && self.nest.sweeps.is_empty()
            || !(self.ending.is_crash() || has_error)
        {
            let said = std::mem::take(&mut self.ending).error("an earlier run");
            self.diagnostics.push(Diagnostic { severity: Severity::Warning, ..said });
            return Ok(());
        }
        // Other threads still dump their functions while one reports its crash.
        let is_same_run = self.ending.is_crash()
            && !self.ending.is_over()
            && next.module().is_none_or(|text| !self.is_whole(text));
        if is_same_run { Ok(()) } else { self.begin_run() }
    }

    fn add_whole(&mut self, when: When, pass: &Pass, text: Arc<Text>) -> Result<()> {
        if when == When::Before {
            self.see_whole(text)?;
            self.nest = Nest::under(Sweep { pass: pass.clone(), begun: 1, ..Sweep::default() });
            return Ok(());
        }
        let begun =
            matches!(&self.nest.sweeps[..], [only] if only.anchor.is_empty() && only.pass == *pass);
        if begun {
            self.nest = Nest::default();
        }
        self.attach_late(None);
        self.close_nest()?;
        let sweep = Sweep {
            pass: pass.clone(),
            whole: Some(text),
            begun: begun.into(),
            ended: 1,
            has_failed: when == When::Failed,
            diagnostics: std::mem::take(&mut self.diagnostics),
            ..Sweep::default()
        };
        self.assembler.add(sweep, false)
    }

    /// The module as it is before a pass is what the last one left, or else what the log left out.
    fn see_whole(&mut self, text: Arc<Text>) -> Result<()> {
        self.attach_late(self.nest.order.last().copied());
        let Some(open) = self.nest.open_end() else {
            self.close_nest()?;
            return self.assembler.add(unlogged(text), false);
        };
        open.whole = Some(text);
        self.close_nest()
    }

    fn close_nest(&mut self) -> Result<()> {
        let Nest { mut sweeps, order, unit_counts, .. } = std::mem::take(&mut self.nest);
        let is_partial = |sweep: &Sweep| {
            unit_counts.get(&sweep.anchor).is_some_and(|&all| sweep.begun.max(sweep.ended) < all)
                && sweep.pass.name != UNLOGGED
        };
        // A failure or the end of the log stops some ops early, which leaves no doubt about the order.
        let is_whole_run = !sweeps.iter().any(|sweep| sweep.has_failed);
        let is_uncertain = is_whole_run && order.len() > 1 && sweeps.iter().any(is_partial);
        order.into_iter().try_for_each(|at| {
            let is_doubtful = is_uncertain && is_partial(&sweeps[at]);
            self.assembler.add(std::mem::take(&mut sweeps[at]), is_doubtful)
        })
    }

    /// With threads, MLIR holds back the diagnostics of a nest until all of it has run.
    fn attach_late(&mut self, sweep: Option<usize>) {
        let has_error = |said: &[Diagnostic]| said.iter().any(|diagnostic| diagnostic.is_error());
        let Nest { sweeps, unit_counts, .. } = &self.nest;
        let failed =
            sweeps.iter().position(|sweep| sweep.has_failed && !has_error(&sweep.diagnostics));
        let failed = failed.filter(|_| has_error(&self.diagnostics));
        let could_be_any =
            unit_counts.values().sum::<usize>() > 1 && (sweeps.len() > 1 || sweep.is_none());
        if failed.is_none() && could_be_any && !self.diagnostics.is_empty() {
            self.diagnostics.push(Diagnostic::new(Severity::Note, HELD_BACK));
        }
        self.attach(failed.or(sweep));
    }

    /// Gives the waiting diagnostics to a sweep. With none, they go on waiting.
    fn attach(&mut self, sweep: Option<usize>) {
        match sweep {
            Some(sweep) => self.nest.sweeps[sweep].diagnostics.append(&mut self.diagnostics),
            None if self.assembler.is_empty() => {
                self.assembler.hear_before_all(&mut self.diagnostics)
            }
            None => {}
        }
    }

    fn is_whole(&self, text: &Text) -> bool {
        let summary = &text.summary;
        let is_inner =
            |function| self.nested.contains(function) && !summary.nested.contains(function);
        let is_inside = self.has_inner_module && summary.functions.iter().any(is_inner);
        let is_empty_one =
            self.has_inner_module && summary.op_count == 1 && !summary.op.ends_with_str("func");
        summary.is_module && !is_inside && !is_empty_one
    }

    fn note_modules(&mut self, text: &Text, is_whole: bool) {
        if is_whole {
            self.nested.clear();
            self.has_inner_module = false;
            self.module_name.clone_from(&text.summary.symbol);
        }
        let summary = &text.summary;
        self.nested.extend(if summary.is_module && !is_whole {
            &summary.functions
        } else {
            &summary.nested
        });
        self.has_inner_module |= summary.has_inner_module;
    }
}

fn unlogged(text: Arc<Text>) -> Sweep {
    Sweep { pass: Pass::unlogged(), whole: Some(text), ..Sweep::default() }
}
