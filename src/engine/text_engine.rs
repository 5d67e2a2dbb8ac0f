//! What an engine offers that knows its module only as text, and works inside passwalk's own process.

use std::sync::Arc;

use anyhow::{Result, bail};

use super::protocol::{Identities, LoadJob, Message, OpId, PassCall, Report};
use super::{Ability, Death, Engine, Launcher, PassStep};

pub trait TextEngine: Send {
    /// Returns what [`Request::encode`](super::protocol::Request::encode) makes of the answer.
    fn answer(&mut self, message: &Message, launcher: &mut Launcher) -> Result<Vec<u8>>;

    fn copy(&self) -> Box<dyn TextEngine>;

    fn module(&mut self) -> &mut dyn ModuleText;

    /// It is called once, before any request.
    fn load_plugins(&mut self, _engine: Engine) {}

    /// Forgets what a tool has said about its passes, in all of its workers.
    fn forget_passes(&self) {}

    /// A tool asks about all of these passes at once, which saves a process for each.
    fn foresee(&mut self, _calls: &[PassCall], _launcher: &mut Launcher) -> Result<()> {
        Ok(())
    }

    /// For each of these passes, the steps that stand for it on this input: itself, or those inside it.
    /// `None` if none holds others.
    fn open_adaptors(
        &mut self,
        _input: &LoadJob,
        _passes: &[PassStep],
        _launcher: &mut Launcher,
    ) -> Result<Option<Vec<Vec<PassCall>>>> {
        Ok(None)
    }

    /// Takes the first of these passes. A tool runs them all, so that the rest are ready.
    fn run_pass(&mut self, _ahead: &[PassStep], _launcher: &mut Launcher) -> Result<TextOutcome> {
        bail!(Ability::RunPasses.lack("text"))
    }
}

/// The text that such an engine holds.
pub trait ModuleText {
    /// Forgets the module and its lineage.
    fn reset(&mut self, identities: &Identities);

    fn hold(&mut self, dump: Dump);

    /// Gives each op, in the order of the text, the ID that lineage found for it.
    fn label(&mut self, ids: Option<Arc<[OpId]>>);

    fn labels(&self) -> Option<Arc<[OpId]>>;

    fn print(&self, with_locations: bool, inlines_aliases: bool) -> Result<Vec<u8>>;
}

pub type LazyText = Arc<dyn Fn() -> Result<Vec<u8>> + Send + Sync>;

/// The module after one step of a log. It is read only when it is needed.
#[derive(Clone)]
pub struct Dump {
    pub text: LazyText,
    /// If the step left invalid IR, which is dumped in generic form: the module before it, in custom form.
    pub custom_before: Option<LazyText>,
    /// Whether the log lacks it, so that the text is the last that is known.
    pub is_missing: bool,
    pub is_unchanged: bool,
    pub moves_locations: bool,
}

/// What a log says of one step.
pub struct TextOutcome {
    pub report: Report,
    pub verdict: Verdict,
    /// What the compiler printed as it crashed.
    pub stack: Vec<u8>,
    /// How a tool ended, if it did so in this step.
    pub death: Option<Death>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Verdict {
    Changed,
    #[default]
    Unchanged,
    /// The IR before it or after it is missing.
    Unknown,
    Failed,
    Crashed,
}
