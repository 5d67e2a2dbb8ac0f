//! Asks a tool which passes it has, and what a call stands for.

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::dumps::TO_FILES;
use super::{Tool, contents};
use crate::engine::protocol::{ExpandedPass, Expansion, PassCall};
use crate::engine::{Launcher, PassStep, ToolRun, messages};
use crate::passes::{Catalog, syntax};
use crate::sync::lock;

const DUMP: &str = "--dump-pass-pipeline";

#[derive(Default)]
pub struct Learnt {
    help: Option<(String, Catalog)>,
    pub can_dump_to_files: bool,
    /// Whether a pass has been seen to write to standard output.
    pub has_passes_that_print: bool,
    /// The passes of a call, each with its nesting and all of its options.
    passes: FxHashMap<PassCall, Vec<PassCall>>,
}

impl Tool {
    /// The part of `--help` that lists passes and pipelines.
    pub fn pass_help(&self, launcher: &Launcher) -> Result<String> {
        if let Some((help, _)) = &lock(&self.learnt).help {
            return Ok(help.clone());
        }
        let help = contents(&self.ask(launcher, &["--help".into()], ToolRun::Passes(1))?.stdout)?
            .to_str_lossy()
            .into_owned();
        lock(&self.learnt).can_dump_to_files = help.contains(TO_FILES);
        let mut section = help.lines().skip_while(|line| line.trim() != "Passes:");
        ensure!(
            section.next().is_some(),
            "{} lists no passes in its --help, so it is not a tool like mlir-opt",
            self.program.display()
        );
        let is_within = |line: &&str| !line.starts_with("  -") && !line.ends_with("Options:");
        let help = section.take_while(is_within).collect::<Vec<_>>().join("\n");
        lock(&self.learnt).help = Some((help.clone(), Catalog::parse(&help)));
        Ok(help)
    }

    /// Learns about many single passes in one run. Any trouble is left for [`Self::expand`] to find.
    pub fn foresee(&self, launcher: &Launcher, calls: &[PassCall]) -> Result<()> {
        self.pass_help(launcher)?;
        let mut calls: Vec<PassCall> =
            calls.iter().filter(|call| self.is_pipeline(call) == Some(false)).cloned().collect();
        calls.retain(|call| {
            call.nesting.is_empty() && !lock(&self.learnt).passes.contains_key(call)
        });
        self.learn_singles(launcher, &calls)
    }

    pub fn expand(&self, launcher: &mut Launcher, call: &PassCall) -> Result<Expansion> {
        self.pass_help(launcher)?;
        let is_pipeline = self.is_pipeline(call).or((!PassStep::is_run(call)).then_some(false));
        let is_pipeline = is_pipeline.context("the tool has no such pass")?;
        let known = lock(&self.learnt).passes.get(call).cloned();
        let passes = match known {
            Some(passes) => passes,
            None if !PassStep::is_run(call) => vec![call.clone()],
            None if !is_pipeline && !call.nesting.is_empty() && self.has_options_of(call) => {
                vec![call.clone()]
            }
            None => self.learn(launcher, call)?,
        };
        let bare = |pass: &PassCall| PassCall { name: pass.name.clone(), ..PassCall::default() };
        let defaults = match is_pipeline {
            true => self.with_defaults(launcher, &passes)?,
            false => lock(&self.learnt).passes.get(&bare(call)).cloned().unwrap_or_default(),
        };
        let text = |pass: &PassCall| format!("{}{{{}}}", pass.name, pass.options);
        let describe = |pass: &PassCall| ExpandedPass {
            nesting: pass.nesting.clone(),
            text: text(pass),
            default_text: defaults
                .iter()
                .find(|listed| listed.name == pass.name)
                .map(text)
                .unwrap_or_default(),
        };
        Ok(Expansion { is_pipeline, passes: passes.iter().map(describe).collect() })
    }

    /// These passes as they are when they are given no options.
    pub fn with_defaults(&self, launcher: &Launcher, passes: &[PassCall]) -> Result<Vec<PassCall>> {
        let named = passes.iter().filter(|pass| self.is_pipeline(pass) == Some(false));
        let bare: Vec<_> =
            named.map(|pass| PassCall { options: String::new(), ..pass.clone() }).collect();
        let flag = format!("--pass-pipeline={}", syntax::format(&bare));
        Ok(self.dump(launcher, vec![flag])?.0.unwrap_or_default())
    }

    /// `None` if it has no such name.
    pub fn is_pipeline(&self, call: &PassCall) -> Option<bool> {
        Some(lock(&self.learnt).help.as_ref()?.1.find(&call.name)?.is_pipeline)
    }

    fn has_options_of(&self, call: &PassCall) -> bool {
        lock(&self.learnt).help.as_ref().is_some_and(|help| help.1.misspelling(call).is_none())
    }

    /// A pass that runs on any kind of function spoils the run, and is found by halving.
    fn learn_singles(&self, launcher: &Launcher, calls: &[PassCall]) -> Result<()> {
        if calls.is_empty() {
            return Ok(());
        }
        let (passes, said) = self.dump(launcher, calls.iter().map(flag).collect())?;
        let mut passes = passes.filter(|passes| {
            passes.iter().map(|pass| &pass.name).eq(calls.iter().map(|call| &call.name))
        });
        match (&mut passes, calls.len()) {
            (Some(passes), 1) if messages::is_unschedulable(&said) => {
                passes[0].nesting.push("any".into())
            }
            (Some(_), _) if !messages::is_unschedulable(&said) => {}
            (_, 1) => return Ok(()),
            (_, count) => {
                return [&calls[..count / 2], &calls[count / 2..]]
                    .into_iter()
                    .try_for_each(|half| self.learn_singles(launcher, half));
            }
        }
        lock(&self.learnt)
            .passes
            .extend(calls.iter().cloned().zip(passes.into_iter().flatten().map(|pass| vec![pass])));
        Ok(())
    }

    fn learn(&self, launcher: &mut Launcher, call: &PassCall) -> Result<Vec<PassCall>> {
        let in_pipeline =
            |call: &PassCall| vec![format!("--pass-pipeline={}", syntax::format([call]))];
        // Only a flag is nested for the user, and what a plug-in adds has no flag.
        let as_flag = call.nesting.is_empty().then(|| self.dump(launcher, vec![flag(call)]));
        let (mut passes, mut said) = match as_flag.transpose()? {
            Some(dumped @ (Some(_), _)) => dumped,
            _ => self.dump(launcher, in_pipeline(call))?,
        };
        if let Some(op) = messages::required_anchor(&said).filter(|_| call.nesting.is_empty()) {
            let nested = PassCall { nesting: vec![op.into()], ..call.clone() };
            (passes, said) = self.dump(launcher, in_pipeline(&nested))?;
        }
        let Some(mut passes) = passes else {
            ensure!(
                !said.contains(DUMP),
                "the tool has no {DUMP}, so its passes must be nested by hand, as in func.func(…), and its pipelines cannot be taken apart"
            );
            launcher.output.stderr = said.into();
            bail!("the tool refuses it");
        };
        if let [only] = &mut passes[..]
            && messages::is_unschedulable(&said)
            && only.nesting.is_empty()
        {
            only.nesting.push("any".into());
        }
        lock(&self.learnt).passes.insert(call.clone(), passes.clone());
        Ok(passes)
    }

    /// The pipeline that these flags make, and all that the tool said.
    fn dump(
        &self,
        launcher: &Launcher,
        mut flags: Vec<String>,
    ) -> Result<(Option<Vec<PassCall>>, String)> {
        flags.extend([DUMP, "-o", "/dev/null"].map(Into::into));
        let said = contents(&self.ask(launcher, &flags, ToolRun::Question)?.stderr)?
            .to_str_lossy()
            .into_owned();
        let lines = said.lines().skip_while(|line| !line.starts_with("builtin.module("));
        let mut is_over = false;
        let is_last = |line: &str| line.ends_with(')') && !line.starts_with(' ');
        let lines = lines.take_while(|line| !std::mem::replace(&mut is_over, is_last(line)));
        let text = lines.collect::<Vec<_>>().join("\n");
        Ok((syntax::parse(&unknown_passes_named(&text)).ok().filter(|_| !text.is_empty()), said))
    }
}

fn flag(call: &PassCall) -> String {
    if call.options.is_empty() {
        format!("--{}", call.name)
    } else {
        format!("--{}={}", call.name, call.options)
    }
}

/// A pass that is not registered prints as `unknown<its::Class>`, and its dump is named for the class.
fn unknown_passes_named(text: &str) -> String {
    let name = |line: &str| {
        let (before, rest) = line.split_once("unknown<")?;
        let (class, after) = rest
            .split('{')
            .next()?
            .rsplit_once('>')
            .map(|parts| (parts.0, &rest[parts.0.len() + 1..]))?;
        Some(format!("{before}{}{after}", class.split('<').next()?.rsplit("::").next()?))
    };
    text.lines()
        .map(|line| name(line).unwrap_or_else(|| line.into()))
        .collect::<Vec<_>>()
        .join("\n")
}
