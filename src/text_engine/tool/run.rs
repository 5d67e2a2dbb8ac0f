//! Has a tool run a list of passes, and says what each of them left.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use rustc_hash::FxHashMap;
use tempfile::TempDir;

use super::{Tool, contents};
use crate::engine::protocol::{Diagnostic, Settings};
use crate::engine::{Death, Finished, Launcher, PassStep, ToolRun};
use crate::passes::{Flags, syntax};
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
    /// How the tool ended, if the last of those took it down.
    pub death: Option<Death>,
}

impl Module {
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
        let command = self.running(module, script, flags)?;
        launcher.run(command, &launcher.folder()?, ToolRun::Passes(script.len()))
    }

    pub fn running(
        &self,
        module: &Module,
        script: &[PassStep],
        flags: &[String],
    ) -> Result<Command> {
        let calls = PassStep::calls(script);
        let mut words: Vec<String> =
            Flags::words_for(module.settings).into_iter().map(Into::into).collect();
        words.extend(
            calls
                .iter()
                .take(1)
                .flat_map(|call| &call.tool_options)
                .map(|(name, value)| format!("--{name}={value}")),
        );
        let pipeline = syntax::format(&calls);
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
            return Ok(Run { steps: whole.steps(&script), script, death: None });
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
        let mut steps = good.steps(&script[..culprit]);
        let before = steps.last().cloned().unwrap_or(good.recording.input.clone());
        let (last, death) = failed.failure(&script[..=culprit], &before, death);
        steps.push(Arc::new(last));
        Ok(Run { script, steps, death })
    }

    fn attempt(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
    ) -> Result<Attempt> {
        let finished = self.run_with_dumps(launcher, module, script)?;
        let (recording, last_words) = Log::of_run(&module.printed(), finished.stderr)?;
        Ok(Attempt { recording, death: finished.death, last_words })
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
        let before = Module { name: module.name.clone(), folder: launcher.folder()?, ..*module };
        std::fs::write(before.input(), self.print(launcher, module, earlier, &flags[..2])?)
            .context("cannot write to the scratch folder")?;
        let finished = self.run_passes(launcher, &before, failed, &flags)?;
        Log::last_dump(&contents(&finished.stderr)?).context("the pass did not fail again")
    }

    /// What it prints on standard output, which must be IR.
    pub fn print(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
        flags: &[String],
    ) -> Result<Vec<u8>> {
        let finished = self.run_passes(launcher, module, script, flags)?;
        match finished.death {
            None => contents(&finished.stdout),
            Some(_) => bail!(
                "the tool cannot print this step: {}",
                contents(&finished.stderr)?.lines().next().unwrap_or_default().as_bstr()
            ),
        }
    }
}

struct Attempt {
    recording: Recording,
    death: Option<Death>,
    /// What it wrote after its last dump.
    last_words: Vec<u8>,
}

impl Attempt {
    fn diagnostics(&self) -> Vec<Diagnostic> {
        diagnostics::parse(&self.last_words)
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
    ) -> (RecordedStep, Option<Death>) {
        let last =
            align(script, &self.recording).pop().flatten().map(|at| &*self.recording.steps[at]);
        if let Some(last) = last.filter(|last| last.verdict == Verdict::Failed) {
            return (RecordedStep::joined(before, &[], Some(last)), None);
        }
        let mut step = RecordedStep::joined(before, &[], None);
        (step.op_count, step.verdict, step.diagnostics) =
            (None, Verdict::Failed, self.diagnostics());
        let has_error = step.diagnostics.iter().any(|said| said.is_error());
        let is_refusal = matches!(death, Death::Exit(_)) && has_error;
        if !is_refusal {
            step.output =
                diagnostics::stack_in(&self.last_words).unwrap_or_else(|| self.last_words.clone());
        }
        (step, (!is_refusal).then_some(death))
    }
}

/// For each pass, its step in the recording.
fn align(script: &[PassStep], recording: &Recording) -> Vec<Option<usize>> {
    let all = &recording.steps;
    // Passes on one kind of op keep their order, but two kinds in one nest need not.
    let (mut floor, mut floors) = (0, FxHashMap::default());
    let mut find = |pass: &PassStep| {
        let Some(anchor) = pass.alone.nesting.last() else {
            let at = (floor..all.len())
                .find(|&at| all[at].is_whole && all[at].name == pass.alone.name)?;
            floor = at + 1;
            return Some(at);
        };
        let is_it = |&at: &usize| {
            let is_on_it =
                |op: &String| anchor == "any" || anchor.ends_with(op) || op.ends_with(anchor);
            all[at].name == pass.alone.name && all[at].groups.last().is_some_and(is_on_it)
        };
        let first =
            floors.get(anchor).map_or(floor, |&anchor_floor: &usize| anchor_floor.max(floor));
        let at = (first..all.len()).take_while(|&at| !all[at].is_whole).find(is_it)?;
        floors.insert(anchor.clone(), at + 1);
        Some(at)
    };
    script.iter().map(&mut find).collect()
}
