//! Finds the passes inside an adaptor, which is a pass that holds others and does not name them.
//!
//! Only a run shows them, so they are those that this input meets.

use std::sync::Arc;

use anyhow::Result;

use super::Tool;
use super::run::{Module, align};
use crate::engine::protocol::PassCall;
use crate::engine::{Launcher, PassStep};
use crate::passes::syntax;
use crate::text_engine::log::{RecordedStep, Recording, Verdict};
use crate::text_engine::module::have_same_ops;

impl Tool {
    /// Whether it is a pass of a named pipeline that the tool has no name for, or holds such a pass.
    pub fn may_be_adaptor(&self, pass: &PassStep, script: &[PassStep]) -> bool {
        let is_unnamed = |other: &&PassStep| self.is_pipeline(&other.alone).is_none();
        let is_or_holds = |unnamed: &PassStep| {
            unnamed.alone.name == pass.alone.name
                || pass.alone.options.contains(&unnamed.alone.name)
        };
        pass.pipeline_length.is_some()
            && pass.alone.nesting.is_empty()
            && script.iter().filter(is_unnamed).any(is_or_holds)
    }

    /// For each pass, the steps that stand for it. `None` unless those, when they are run one by one,
    /// make the same module.
    pub fn open_adaptors(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
    ) -> Result<Option<Vec<Vec<PassCall>>>> {
        let recording = self.recording(launcher, module, script)?;
        let inner = inner_steps(script, &recording);
        let holds_passes = |name: &str| {
            let mut all = script.iter().zip(&inner);
            all.any(|(pass, inner)| pass.alone.name == name && inner.is_some_and(|it| it.len() > 1))
        };
        let call_of = |step: &RecordedStep| {
            let call = PassCall {
                nesting: step
                    .groups
                    .last()
                    .filter(|_| !step.is_whole)
                    .cloned()
                    .into_iter()
                    .collect(),
                name: step.name.clone(),
                options: step.options.clone(),
                tool_options: Vec::new(),
            };
            let is_adaptor =
                step.is_whole && self.is_pipeline(&call).is_none() && holds_passes(&call.name);
            if is_adaptor { PassStep::end_of(&call) } else { call }
        };
        let open = |(pass, inner): (&PassStep, &Option<&[_]>)| match *inner {
            Some([inner @ .., _])
                if self.may_be_adaptor(pass, script) && holds_passes(&pass.alone.name) =>
            {
                let calls = inner.iter().map(|step: &Arc<RecordedStep>| call_of(step));
                let calls = self.without_defaults(launcher, calls.collect())?;
                Ok([calls, vec![PassStep::end_of(&pass.alone)]].concat())
            }
            _ => anyhow::Ok(vec![pass.alone.clone()]),
        };
        let opened: Vec<Vec<PassCall>> =
            script.iter().zip(&inner).map(open).collect::<Result<_>>()?;
        if opened.iter().all(|calls| calls.len() == 1) {
            return Ok(None);
        }
        // They can be compared only up to a failure, or to a pass that the tool has no name for.
        let has_name =
            |call: &PassCall| !PassStep::is_run(call) || self.is_pipeline(call).is_some();
        let named = opened.iter().take_while(|calls| calls.iter().all(has_name)).count();
        let ends = inner[..named]
            .iter()
            .enumerate()
            .filter_map(|(at, steps)| Some((at, (*steps)?.last()?)));
        let mut ends = ends.filter(|(_, end)| end.is_whole && end.verdict != Verdict::Failed);
        let Some((last, expected)) = ends.next_back() else { return Ok(Some(opened)) };
        let calls = Vec::from_iter(opened[..=last].concat().into_iter().filter(PassStep::is_run));
        let (result, expected) = (self.rerun(launcher, module, &calls)?, expected.text()?);
        Ok(result.is_some_and(|result| have_same_ops([result, expected])).then_some(opened))
    }

    fn without_defaults(&self, launcher: &Launcher, calls: Vec<PassCall>) -> Result<Vec<PassCall>> {
        let defaults = self.with_defaults(launcher, &calls)?;
        let shortened = |call: PassCall| {
            let bare = defaults.iter().find(|bare| bare.name == call.name);
            let options = bare.map_or("", |bare| &bare.options);
            PassCall { options: syntax::options_beside(&call.options, options), ..call }
        };
        Ok(calls.into_iter().map(shortened).collect())
    }
}

/// For each pass that left a dump, the steps that ran inside it and then its own.
fn inner_steps<'a>(
    script: &[PassStep],
    recording: &'a Recording,
) -> Vec<Option<&'a [Arc<RecordedStep>]>> {
    let found = align(script, recording);
    let steps = |end: usize| {
        let earlier = found.iter().flatten().filter(|&&other| other < end).max();
        &recording.steps[earlier.map_or(0, |earlier| earlier + 1)..=end]
    };
    found.iter().map(|end| end.map(steps)).collect()
}
