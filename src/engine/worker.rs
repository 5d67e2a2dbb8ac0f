//! Whatever holds a module and answers requests: a compiler's process, or a text engine.

use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::process::{Line, Process};
use super::protocol::{PassCall, Request};
use super::sandbox::Sandbox;
use super::tool::Launcher;
use super::{Engine, Failure, TextEngine};

/// Dropping it kills its process.
pub struct Worker {
    pub engine: Engine,
    body: Body,
}

enum Body {
    Process(Process),
    TextEngine(Box<dyn TextEngine>, Launcher),
}

/// Ends a worker's request from another thread.
#[derive(Clone)]
pub struct Interrupter(Grip);

#[derive(Clone)]
enum Grip {
    Line(Weak<Line>),
    Flag(Weak<AtomicBool>),
}

/// What passes printed.
#[derive(Clone, Debug, Default)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    pub fn is_empty(&self) -> bool {
        self.stdout.is_empty() && self.stderr.is_empty()
    }

    pub fn extend(&mut self, later: &Self) {
        self.stdout.extend(&later.stdout);
        self.stderr.extend(&later.stderr);
    }
}

impl Worker {
    pub(super) fn start(engine: Engine, sandbox: Arc<Sandbox>) -> anyhow::Result<Self> {
        let body = match &engine.make_text_engine {
            Some(make) => {
                let mut text = make();
                text.load_plugins(engine);
                Body::TextEngine(text, Launcher::new(sandbox))
            }
            None => Body::Process(Process::spawn(engine, sandbox)?),
        };
        Ok(Self { engine, body })
    }

    /// An exact copy, down to the order of each value's uses.
    /// `None` if the compiler has started threads of its own, which a copy would lack.
    pub fn fork(&mut self) -> Option<Self> {
        let body = match &mut self.body {
            Body::Process(process) => Body::Process(process.fork()?),
            Body::TextEngine(text, launcher) => Body::TextEngine(text.copy(), launcher.copy()),
        };
        Some(Self { engine: self.engine, body })
    }

    pub fn ask<'a, R: Request<'a>>(&mut self, request: R) -> Result<R::Answer, Failure> {
        self.ask_within(request, None)
    }

    pub fn ask_within<'a, R: Request<'a>>(
        &mut self,
        request: R,
        limit: Option<Duration>,
    ) -> Result<R::Answer, Failure> {
        self.engine.require(R::NEEDS)?;
        match &mut self.body {
            Body::Process(process) => process.ask(request, limit),
            Body::TextEngine(text, launcher) => {
                launcher.limit = limit;
                let answer = text
                    .answer(&request.into(), launcher)
                    .and_then(|bytes| Ok(postcard::from_bytes(&bytes)?));
                answer.map_err(|error| {
                    error.downcast().unwrap_or_else(|error| Failure::Refused(format!("{error:#}")))
                })
            }
        }
    }

    /// A request that these descriptors follow.
    pub(super) fn hand_over<'a, R: Request<'a>>(
        &mut self,
        request: R,
        descriptors: [OwnedFd; 3],
    ) -> Result<R::Answer, Failure> {
        match &mut self.body {
            Body::Process(process) => {
                process.ask_with(request, descriptors.each_ref().map(AsFd::as_fd))
            }
            Body::TextEngine(..) => Err(Failure::Refused(R::NEEDS.lack(self.engine.name))),
        }
    }

    /// Tells of passes that are about to be expanded. A tool asks about them all at once.
    pub fn foresee(&mut self, calls: &[PassCall]) -> anyhow::Result<()> {
        self.text_engine().map_or(Ok(()), |(engine, launcher)| engine.foresee(calls, launcher))
    }

    /// `None` for a compiler's process.
    pub fn text_engine(&mut self) -> Option<(&mut dyn TextEngine, &mut Launcher)> {
        let Body::TextEngine(engine, launcher) = &mut self.body else { return None };
        Some((&mut **engine, launcher))
    }

    /// What it has printed since the last call.
    pub fn take_output(&mut self) -> Output {
        match &mut self.body {
            Body::Process(process) => process.take_output(),
            Body::TextEngine(_, launcher) => std::mem::take(&mut launcher.output),
        }
    }

    pub fn is_alive(&self) -> bool {
        match &self.body {
            Body::Process(process) => process.is_alive(),
            Body::TextEngine(_, launcher) => !launcher.is_stopped.load(Ordering::Relaxed),
        }
    }

    /// Has it give way to other workers when the cores are all busy.
    pub fn lower_priority(&self) {
        if let Body::Process(process) = &self.body {
            process.lower_priority();
        }
    }

    pub fn interrupter(&self) -> Interrupter {
        Interrupter(match &self.body {
            Body::Process(process) => Grip::Line(Arc::downgrade(&process.line)),
            Body::TextEngine(_, launcher) => Grip::Flag(Arc::downgrade(&launcher.is_stopped)),
        })
    }

    /// A new folder that is removed however passwalk ends.
    pub fn scratch(&self) -> anyhow::Result<PathBuf> {
        match &self.body {
            Body::Process(process) => process.sandbox.scratch(),
            Body::TextEngine(_, launcher) => Ok(launcher.folder()?.keep()),
        }
    }

    /// The memory that is its own rather than a library's, in bytes.
    pub fn memory(&self) -> usize {
        if let Body::Process(process) = &self.body { process.memory() } else { 0 }
    }
}

impl Interrupter {
    pub fn interrupt(&self) {
        match &self.0 {
            Grip::Line(line) => line.upgrade().iter().for_each(|line| line.cut()),
            Grip::Flag(flag) => {
                flag.upgrade().iter().for_each(|flag| flag.store(true, Ordering::Relaxed))
            }
        }
    }

    pub fn has_worker(&self) -> bool {
        match &self.0 {
            Grip::Line(line) => line.strong_count() > 0,
            Grip::Flag(flag) => flag.strong_count() > 0,
        }
    }
}
