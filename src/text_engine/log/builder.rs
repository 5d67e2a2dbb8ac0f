//! Takes a log's dumps one by one, and hands the passes that are complete to the assembler.

use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;
use rustc_hash::FxHashSet;

use super::assembler::StepAssembler;
use super::dump::{Dump, Text};
use super::header::{Pass, When};
use super::order::{Nest, Sweep, UNLOGGED};
use super::scan::Name;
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
    /// What was written since the last dump.
    diagnostics: Vec<Diagnostic>,
    stack: Vec<u8>,
}

impl Builder {
    /// Sets the input, where it is known apart from the log.
    pub fn start_from(&mut self, input: Arc<Text>) -> Result<()> {
        self.note_modules(&input, true);
        self.assembler.add(unlogged(input), false)
    }

    /// Takes the lines of the log that are not IR.
    pub fn hear(&mut self, text: &[u8]) {
        self.diagnostics.extend(diagnostics::parse(text));
        self.stack.extend(diagnostics::stack_in(text).unwrap_or_default());
    }

    pub fn add(&mut self, dump: Dump) -> Result<()> {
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
        let mut ending = self.clone();
        let open = ending.nest.order.iter().rev().copied().find(|&sweep| {
            let sweep = &ending.nest.sweeps[sweep];
            sweep.begun > sweep.ended + sweep.inferred
        });
        if is_complete {
            ending.attach_late(open);
        }
        ending.close_nest()?;
        Ok(ending.assembler.finish(is_complete, ending.diagnostics, ending.stack))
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
            Some(sweep) => {
                let sweep = &mut self.nest.sweeps[sweep];
                sweep.diagnostics.append(&mut self.diagnostics);
                sweep.output.append(&mut self.stack);
            }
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
    Sweep {
        pass: Pass { name: UNLOGGED.into(), options: String::new() },
        whole: Some(text),
        ..Sweep::default()
    }
}
