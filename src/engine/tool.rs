//! Runs another compiler's tool to its end, confined, and stops it if it hangs.

mod terminal;

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, PidfdFlags, Signal};
use tempfile::TempDir;

use super::sandbox::Sandbox;
use super::{Death, Failure, Output, confine, memory};
use terminal::Transcript;

/// How often a running tool is looked at.
const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };

/// A tool that has begun to answer a question, and is then silent for this long, has finished.
const ANSWERED: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub enum ToolRun {
    /// After it has said what some passes are, a tool goes on to run them, which is not waited for.
    Question,
    /// The limit is for each of so many.
    Passes(usize),
}

/// Where a tool writes.
#[derive(Clone, Copy, PartialEq)]
enum Streams {
    Files,
    Unbuffered,
    Merged,
}

pub struct Launcher {
    /// How long a tool may go without writing anything.
    pub limit: Option<Duration>,
    /// Whether tools may write no file at all.
    pub is_sealed: bool,
    pub output: Output,
    pub(super) is_stopped: Arc<AtomicBool>,
    sandbox: Arc<Sandbox>,
}

/// Its files have no names, and go when they are closed.
pub struct Finished {
    /// `None` if it succeeded.
    pub death: Option<Death>,
    pub stdout: File,
    pub stderr: File,
}

impl Launcher {
    pub(super) fn new(sandbox: Arc<Sandbox>) -> Self {
        Self {
            limit: None,
            is_sealed: false,
            output: Output::default(),
            is_stopped: Arc::default(),
            sandbox,
        }
    }

    pub(super) fn copy(&self) -> Self {
        Self { is_sealed: self.is_sealed, ..Self::new(self.sandbox.clone()) }
    }

    pub fn folder(&self) -> Result<TempDir> {
        self.sandbox.folder()
    }

    /// `scratch` is where it may write.
    pub fn run(&self, command: Command, scratch: &TempDir, errand: ToolRun) -> Result<Finished> {
        self.run_with(command, scratch, errand, Streams::Files)
    }

    /// Like [`Self::run`], and a crash loses nothing of its standard output.
    pub fn run_unbuffered(
        &self,
        command: Command,
        scratch: &TempDir,
        errand: ToolRun,
    ) -> Result<Finished> {
        self.run_with(command, scratch, errand, Streams::Unbuffered)
    }

    /// Like [`Self::run`], with both streams in their true order in the result's standard error. It is slow.
    pub fn run_merged(
        &self,
        command: Command,
        scratch: &TempDir,
        errand: ToolRun,
    ) -> Result<Finished> {
        self.run_with(command, scratch, errand, Streams::Merged)
    }

    fn run_with(
        &self,
        mut command: Command,
        scratch: &TempDir,
        errand: ToolRun,
        streams: Streams,
    ) -> Result<Finished> {
        let [stdout, stderr] =
            [(); 2].map(|()| tempfile::tempfile_in(scratch).context("cannot make a scratch file"));
        let (stdout, stderr) = (stdout?, stderr?);
        self.sandbox
            .enlist(&mut command, scratch.path())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        let mut transcript = None;
        if streams != Streams::Files {
            let is_merged = streams == Streams::Merged;
            let (started, terminal) =
                Transcript::start(if is_merged { &stderr } else { &stdout }.try_clone()?)?;
            if is_merged {
                command.stderr(terminal.try_clone()?);
            }
            // It must use no colours.
            command.stdout(terminal).env("TERM", "dumb").env_remove("COLORTERM");
            transcript = Some(started);
        }
        let writable = (!self.is_sealed).then(|| scratch.path());
        let mut child = confine::spawn_confined(&mut command, writable)?;
        drop(command);
        let stopped = self.watch(&child, &stderr, errand);
        if !matches!(stopped, Ok(None)) {
            kill_with_descendants(Pid::from_child(&child));
        }
        let status = child.wait()?;
        transcript.map(Transcript::finish).transpose()?;
        // A wrapper script reports its tool's signal as a shell would, or as Python does.
        let signal = status.signal().or(status.code().and_then(|code| match code {
            129..=159 => Some(code - 128),
            225..=255 => Some(256 - code),
            _ => None,
        }));
        let death = match stopped? {
            Some(Death::Interrupted) => {
                return Err(Failure::Died(Death::Interrupted, String::new()).into());
            }
            Some(death) => Some(death),
            None => signal
                .map(Death::Signal)
                .or(status.code().filter(|&code| code != 0).map(Death::Exit)),
        };
        Ok(Finished { death, stdout, stderr })
    }

    /// Returns why the tool must be stopped, or `None` once it has ended.
    fn watch(&self, child: &Child, stderr: &File, errand: ToolRun) -> Result<Option<Death>> {
        let end = rustix::process::pidfd_open(Pid::from_child(child), PidfdFlags::empty())?;
        let (mut written, mut since, started) = (0, Instant::now(), Instant::now());
        while rustix::io::retry_on_intr(|| {
            rustix::event::poll(&mut [PollFd::new(&end, PollFlags::IN)], Some(&GLANCE))
        })? == 0
        {
            let length = stderr.metadata()?.len();
            if std::mem::replace(&mut written, length) != length {
                since = Instant::now();
            }
            if self.is_stopped.load(Ordering::Relaxed) {
                return Ok(Some(Death::Interrupted));
            }
            if memory_with_descendants(Pid::from_child(child)) > memory::limit() {
                return Ok(Some(Death::OutOfMemory(memory::limit())));
            }
            let steps = match errand {
                ToolRun::Question if written > 0 && since.elapsed() > ANSWERED => {
                    return Ok(Some(Death::TimedOut(ANSWERED)));
                }
                ToolRun::Question => 1,
                ToolRun::Passes(count) => count.try_into().unwrap_or(u32::MAX),
            };
            // A pass that loops for ever around inner passes is never silent.
            let is_past = |&limit: &Duration| {
                since.elapsed() > limit
                    || started.elapsed() / steps.max(1) > limit
                    || written > MOST_OUTPUT_BYTES
            };
            if let Some(limit) = self.limit.filter(is_past) {
                return Ok(Some(Death::TimedOut(limit)));
            }
        }
        Ok(None)
    }
}

/// The dumps of such a loop would otherwise fill the disk.
const MOST_OUTPUT_BYTES: u64 = 16 << 30;

fn kill_with_descendants(pid: Pid) {
    let _ = rustix::process::kill_process(pid, Signal::STOP);
    let children = children_of(pid);
    let _ = rustix::process::kill_process(pid, Signal::KILL);
    children.into_iter().for_each(kill_with_descendants);
}

fn memory_with_descendants(pid: Pid) -> usize {
    memory::used_by(pid) + children_of(pid).into_iter().map(memory_with_descendants).sum::<usize>()
}

/// Many tools are scripts that start the real one.
fn children_of(pid: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let children: String = threads
        .flat_map(|thread| std::fs::read_to_string(thread.path().join("children")))
        .collect();
    children.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?)).collect()
}
