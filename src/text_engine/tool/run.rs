//! Has a tool run a list of passes, and says what each of them left.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use rustc_hash::FxHashMap;
use tempfile::TempDir;

use super::dumps::Dumped;
use super::prints::Prints;
use super::{Tool, contents};
use crate::engine::protocol::{Diagnostic, PassCall, Settings};
use crate::engine::{Death, Finished, Launcher, Output, PassStep, ToolRun};
use crate::passes::{Flags, syntax};
use crate::sync::lock;
use crate::text_engine::log::{Log, RecordedStep, Recording, Verdict, diagnostics};

/// The tool reads the module from standard input, and calls it this.
pub const STDIN: &str = "<stdin>";

/// A module that a tool has accepted.
pub struct Module {
    pub name: String,
    pub settings: Settings,
    pub folder: TempDir,
}

pub struct Run {
    pub script: Vec<PassStep>,
    /// There is a step for each pass, up to the one that failed.
    pub steps: Vec<Arc<RecordedStep>>,
    /// What each of those printed.
    pub outputs: Vec<Output>,
    /// How the tool ended, if the last of those took it down.
    pub death: Option<Death>,
}

impl Module {
    /// Another text, which the tool is to read in the same way.
    pub fn with_text(&self, launcher: &Launcher, text: &[u8]) -> Result<Self> {
        let other = Self { name: self.name.clone(), folder: launcher.folder()?, ..*self };
        std::fs::write(other.input(), text).context("cannot write to the scratch folder")?;
        Ok(other)
    }

    pub fn input(&self) -> PathBuf {
        self.folder.path().join("input.mlir")
    }

    /// The input as the tool prints it.
    pub fn printed(&self) -> PathBuf {
        self.folder.path().join("printed.mlir")
    }

    pub fn rename(&self, diagnostic: &mut Diagnostic) {
        let positions = diagnostic.frames.iter_mut().filter_map(|frame| frame.position.as_mut());
        positions
            .filter(|at| &*at.file == STDIN)
            .for_each(|at| at.file = self.name.as_str().into());
        // It may quote an op with its location.
        let [old, new] = [STDIN, &self.name].map(|file| format!("\"{file}\":"));
        diagnostic.message = diagnostic.message.replace(&old, &new);
        diagnostic.notes.iter_mut().for_each(|note| self.rename(note));
    }
}

impl Tool {
    pub fn run_passes(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
        flags: &[String],
    ) -> Result<Finished> {
        let command = self.running(module, &PassStep::calls(script), flags)?;
        launcher.run(command, &launcher.folder()?, ToolRun::Passes(script.len()))
    }

    /// Also returns the module that it wrote. The calls stand for `length` passes.
    pub fn result_of(
        &self,
        launcher: &Launcher,
        module: &Module,
        calls: &[PassCall],
        flags: &[String],
        length: usize,
    ) -> Result<(Finished, Vec<u8>)> {
        let (mut command, scratch) = (self.running(module, calls, flags)?, launcher.folder()?);
        // What a pass prints would be taken for a part of the module.
        let file = (lock(&self.learnt).has_passes_that_print && !launcher.is_sealed)
            .then(|| scratch.path().join("result"));
        command.args(file.iter().map(|file| format!("-o={}", file.display())));
        let finished = launcher.run(command, &scratch, ToolRun::Passes(length))?;
        let result = match file.filter(|_| finished.death.is_none()) {
            Some(file) => std::fs::read(file).context("the tool wrote no module")?,
            None => contents(&finished.stdout)?,
        };
        Ok((finished, result))
    }

    pub fn running(
        &self,
        module: &Module,
        calls: &[PassCall],
        flags: &[String],
    ) -> Result<Command> {
        let mut words: Vec<String> =
            Flags::words_for(module.settings).into_iter().map(Into::into).collect();
        let options = Flags::opt_options(calls);
        words.extend(options.iter().map(|(name, value)| format!("--{name}={value}")));
        let pipeline = syntax::format(calls);
        let pipeline = if module.settings.no_implicit_module {
            pipeline.replacen("builtin.module", "any", 1)
        } else {
            pipeline
        };
        words.retain(|word| !flags.contains(word));
        words.extend((!calls.is_empty()).then(|| format!("--pass-pipeline={pipeline}")));
        let mut command = self.command(&[&words, flags].concat());
        command.stdin(File::open(module.input())?);
        Ok(command)
    }

    /// One run, unless a pass fails.
    pub fn record(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: Vec<PassStep>,
    ) -> Result<Run> {
        let whole = self.attempt(launcher, module, &script)?;
        let Some(death) = whole.death else {
            let (steps, mut outputs) = whole.steps_with_outputs(&script);
            outputs.last_mut().into_iter().for_each(|last| last.extend(&whole.prints.last));
            return Ok(Run { script, steps, outputs, death: None });
        };
        let found = align(&script, &whole.recording);
        let has_failed = |at: &usize| {
            found[*at].is_some_and(|step| whole.recording.steps[step].verdict == Verdict::Failed)
        };
        // A nest takes each function through all of its passes, so when one of those fails, the
        // passes before it have not reached every function.
        let first = (0..script.len())
            .rfind(|&at| {
                script[at].alone.nesting.is_empty() && found[at].is_some() && !has_failed(&at)
            })
            .map_or(0, |at| at + 1);
        let mut culprit = (0..script.len()).find(has_failed);
        let (mut good, mut failed, mut death) = (None, None, death);
        let nest_end = (first..script.len())
            .find(|&at| script[at].alone.nesting.is_empty())
            .unwrap_or(script.len() - 1);
        for end in culprit.map_or(first + 1..=nest_end, |at| at.max(first + 1)..=at) {
            let shorter = self.attempt(launcher, module, &script[..end])?;
            match shorter.death {
                // A part of a pipeline may not be one that the tool can be told to run.
                Some(Death::Exit(_))
                    if shorter.recording.steps.is_empty() && shorter.diagnostics().is_empty() =>
                {
                    break;
                }
                Some(shorter_death) => {
                    let failed_at =
                        align(&script[..end], &shorter.recording).iter().position(|step| {
                            step.is_some_and(|step| {
                                shorter.recording.steps[step].verdict == Verdict::Failed
                            })
                        });
                    (culprit, death, failed) =
                        (failed_at.or(Some(end - 1)), shorter_death, Some(shorter));
                    break;
                }
                None => good = Some((shorter, end)),
            }
        }
        let culprit =
            culprit.or(good.as_ref().map(|good| good.1)).unwrap_or(first).min(script.len() - 1);
        let (good, failed) =
            (good.as_ref().map_or(&whole, |good| &good.0), failed.as_ref().unwrap_or(&whole));
        let (mut steps, mut outputs) = good.steps_with_outputs(&script[..culprit]);
        let before = steps.last().cloned().unwrap_or(good.recording.input.clone());
        let (last, output, death) = failed.failure(&script[..=culprit], &before, death);
        steps.push(Arc::new(last));
        outputs.push(output);
        Ok(Run { script, steps, outputs, death })
    }

    /// Every pass that leaves a dump, whether or not the script names it.
    pub fn recording(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
    ) -> Result<Recording> {
        Ok(self.attempt(launcher, module, script)?.recording)
    }

    fn attempt(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
    ) -> Result<Attempt> {
        let Dumped { log, prints, death } = self.run_with_dumps(launcher, module, script)?;
        let (recording, last_words) = Log::of_run(&module.printed(), log)?;
        Ok(Attempt { recording, prints, death, last_words })
    }

    /// The whole module as the last pass left it when it failed, in generic form.
    pub fn print_failure(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
    ) -> Result<Vec<u8>> {
        const FLAGS: [&str; 5] = [
            "--mlir-print-debuginfo",
            "--mlir-print-op-generic",
            "--mlir-print-ir-after-failure",
            "--mlir-print-ir-module-scope",
            "--mlir-disable-threading",
        ];
        let flags = FLAGS.map(String::from);
        // The pass runs alone, so that the passes before it have reached every function.
        let (earlier, failed) = script.split_at(script.len().saturating_sub(1));
        let before =
            module.with_text(launcher, &self.print(launcher, module, earlier, &flags[..2])?)?;
        let finished = self.run_passes(launcher, &before, failed, &flags)?;
        Log::last_dump(&contents(&finished.stderr)?).context("the pass did not fail again")
    }

    /// The module after these passes.
    pub fn print(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
        flags: &[String],
    ) -> Result<Vec<u8>> {
        let calls = PassStep::calls(script);
        let (finished, result) = self.result_of(launcher, module, &calls, flags, script.len())?;
        match finished.death {
            None => Ok(result),
            Some(_) => bail!(
                "the tool cannot print this step: {}",
                contents(&finished.stderr)?.lines().next().unwrap_or_default().as_bstr()
            ),
        }
    }
}

struct Attempt {
    recording: Recording,
    prints: Prints,
    death: Option<Death>,
    /// What it wrote after its last dump.
    last_words: Vec<u8>,
}

impl Attempt {
    fn diagnostics(&self) -> Vec<Diagnostic> {
        diagnostics::parse(&self.last_words)
    }

    fn steps_with_outputs(&self, script: &[PassStep]) -> (Vec<Arc<RecordedStep>>, Vec<Output>) {
        let mut steps = self.steps(script);
        let claim = |step| self.prints.claim(&mut Arc::<RecordedStep>::make_mut(step).diagnostics);
        let outputs = steps.iter_mut().map(claim).collect();
        (steps, outputs)
    }

    /// A pass that found no op to run on has no dump. The passes that one ran inside itself are part of it.
    fn steps(&self, script: &[PassStep]) -> Vec<Arc<RecordedStep>> {
        let (all, found) = (&self.recording.steps, align(script, &self.recording));
        let mut steps: Vec<Arc<RecordedStep>> = Vec::new();
        for &position in &found {
            let before = steps.last().unwrap_or(&self.recording.input);
            let inner = position.map_or(&[][..], |position| {
                let earlier = found.iter().flatten().filter(|&&other| other < position).max();
                &all[earlier.map_or(0, |earlier| earlier + 1)..position]
            });
            steps.push(Arc::new(RecordedStep::joined(before, inner, position.map(|at| &*all[at]))));
        }
        // Whatever no pass's name matched is still part of the result.
        let unmatched = &all[found.iter().flatten().max().map_or(0, |last| last + 1)..];
        if let (None, Some(last), Some(end)) = (self.death, steps.last_mut(), unmatched.last()) {
            let end = RecordedStep::clone(end).into_whole();
            *last = Arc::new(RecordedStep::joined(
                last,
                &[std::slice::from_ref(last), unmatched].concat(),
                Some(&end),
            ));
        }
        steps
    }

    /// A tool that ends with an exit code has only failed, and has not been taken down.
    fn failure(
        &self,
        script: &[PassStep],
        before: &RecordedStep,
        death: Death,
    ) -> (RecordedStep, Output, Option<Death>) {
        let (all, mut found) = (&self.recording.steps, align(script, &self.recording));
        let last = found.pop().flatten();
        // They are those of the passes inside it, and its own on the ops that it got through.
        let own = &all[found
            .iter()
            .flatten()
            .max()
            .map_or(0, |earlier| earlier + 1)
            .min(last.unwrap_or(usize::MAX))..];
        let mut output =
            self.prints.claim(&mut own.iter().flat_map(|step| step.diagnostics.clone()).collect());
        output.extend(&self.prints.last);
        if let Some(last) = last.map(|at| &*all[at]).filter(|last| last.verdict == Verdict::Failed)
        {
            let mut step = RecordedStep::joined(before, &[], Some(last));
            self.prints.claim(&mut step.diagnostics);
            return (step, output, None);
        }
        let mut step = RecordedStep::joined(before, &[], None);
        (step.op_count, step.verdict, step.diagnostics) =
            (None, Verdict::Failed, self.diagnostics());
        let has_error = step.diagnostics.iter().any(|said| said.is_error());
        let is_refusal = matches!(death, Death::Exit(_)) && has_error;
        if self.prints.last.is_empty() && !is_refusal {
            // It died in the middle of a dump.
            output.stderr.extend(diagnostics::stack_in(&self.last_words).unwrap_or_default());
        }
        (step, output, (!is_refusal).then_some(death))
    }
}

/// For each pass, its step in the recording.
pub fn align(script: &[PassStep], recording: &Recording) -> Vec<Option<usize>> {
    let all = &recording.steps;
    // Passes on one kind of op keep their order, but two kinds in one nest need not.
    let (mut floor, mut floors) = (0, FxHashMap::default());
    let mut find = |pass: &PassStep| {
        let Some(anchor) = pass.alone.nesting.last() else {
            let at = (floor..all.len())
                .find(|&at| all[at].is_whole && all[at].name == pass.dump_name())?;
            floor = at + 1;
            return Some(at);
        };
        let is_it = |&at: &usize| {
            let is_on_it =
                |op: &String| anchor == "any" || anchor.ends_with(op) || op.ends_with(anchor);
            all[at].name == pass.dump_name() && all[at].groups.last().is_some_and(is_on_it)
        };
        let first =
            floors.get(anchor).map_or(floor, |&anchor_floor: &usize| anchor_floor.max(floor));
        let at = (first..all.len()).take_while(|&at| !all[at].is_whole).find(is_it)?;
        floors.insert(anchor.clone(), at + 1);
        Some(at)
    };
    script.iter().map(&mut find).collect()
}
