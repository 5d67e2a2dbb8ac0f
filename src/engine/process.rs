//! A worker that is a process, as passwalk sees it.

use std::fs::File;
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{MemfdFlags, OFlags};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitOptions};
use serde::de::DeserializeOwned;

use super::failure::tidy_stack;
use super::protocol::{Request, request};
use super::sandbox::Sandbox;
use super::{Death, Engine, Failure, Output, memory, wire};
use crate::sync::lower_priority;

/// How much of what a step prints is kept.
const MOST_OUTPUT_BYTES: u64 = 256 << 20;
/// How often a busy worker's time and memory are checked.
const LOOK: Duration = Duration::from_millis(50);
/// How long a hung worker gets to print its stack.
const LAST_WORDS: Duration = Duration::from_secs(1);

/// Dropping it kills the process.
pub struct Process {
    /// `None` once it has been reaped.
    pid: Option<Pid>,
    pub line: Arc<Line>,
    /// Its standard output and standard error.
    streams: [File; 2],
    pub sandbox: Arc<Sandbox>,
}

pub struct Line {
    socket: UnixStream,
    interrupted: AtomicBool,
}

impl Process {
    pub fn spawn(engine: Engine, sandbox: Arc<Sandbox>) -> anyhow::Result<Self> {
        let (mut worker, far_end) = Self::unstarted(sandbox)?;
        let child = worker
            .sandbox
            .worker_command(engine)?
            .stdin(OwnedFd::from(far_end))
            .stdout(worker.streams[0].try_clone()?)
            .stderr(worker.streams[1].try_clone()?)
            .spawn()
            .context("cannot start passwalk-worker")?;
        worker.pid = Some(Pid::from_child(&child));
        Ok(worker)
    }

    pub fn fork(&mut self) -> Option<Self> {
        let (mut copy, far_end) = Self::unstarted(self.sandbox.clone()).ok()?;
        let descriptors = [far_end.as_fd(), copy.streams[0].as_fd(), copy.streams[1].as_fd()];
        copy.pid = Some(Pid::from_raw(self.ask_with(request::Fork, descriptors).ok()??)?);
        Some(copy)
    }

    pub fn ask<'a, R: Request<'a>>(
        &mut self,
        request: R,
        limit: Option<Duration>,
    ) -> Result<R::Answer, Failure> {
        let sent = wire::send(&self.line.socket, &request.into());
        self.answer(sent, limit)
    }

    pub fn ask_with<'a, R: Request<'a>>(
        &mut self,
        request: R,
        descriptors: [BorrowedFd; 3],
    ) -> Result<R::Answer, Failure> {
        let socket = &self.line.socket;
        let sent = wire::send(socket, &request.into())
            .and_then(|()| wire::send_descriptors(socket, &descriptors));
        self.answer(sent, None)
    }

    pub fn take_output(&mut self) -> Output {
        let [stdout, stderr] =
            self.streams.each_ref().map(|stream| take_tail(stream).unwrap_or_default());
        Output { stdout, stderr }
    }

    pub fn is_alive(&self) -> bool {
        self.pid.is_some()
    }

    pub fn memory(&self) -> usize {
        self.pid.map_or(0, memory::used_by)
    }

    pub fn lower_priority(&self) {
        if self.pid.is_some() {
            lower_priority(self.pid);
        }
    }

    fn unstarted(sandbox: Arc<Sandbox>) -> io::Result<(Self, UnixStream)> {
        let (socket, far_end) = UnixStream::pair()?;
        let stream = || -> io::Result<File> {
            let file = rustix::fs::memfd_create("passwalk-output", MemfdFlags::CLOEXEC)?;
            rustix::fs::fcntl_setfl(&file, OFlags::APPEND)?;
            Ok(file.into())
        };
        let line = Arc::new(Line { socket, interrupted: AtomicBool::new(false) });
        Ok((Self { pid: None, line, streams: [stream()?, stream()?], sandbox }, far_end))
    }

    fn answer<Answer: DeserializeOwned>(
        &mut self,
        sent: io::Result<()>,
        limit: Option<Duration>,
    ) -> Result<Answer, Failure> {
        let death = match sent.ok().and_then(|()| self.await_answer(limit).ok()) {
            Some(Ok(frame)) => {
                let foreign = |_| Err("passwalk-worker is from another version of passwalk".into());
                let answer = postcard::from_bytes::<Result<Answer, String>>(&frame);
                return answer.unwrap_or_else(foreign).map_err(Failure::Refused);
            }
            Some(Err(death)) => {
                self.abort();
                death
            }
            None if self.line.interrupted.load(Ordering::Relaxed) => {
                self.end();
                Death::Interrupted
            }
            None => self.end(),
        };
        let Output { stdout, stderr } = self.take_output();
        Err(Failure::Died(death, tidy_stack(&String::from_utf8_lossy(&[stdout, stderr].concat()))))
    }

    /// The answer, or the limit that the worker has passed.
    fn await_answer(&self, limit: Option<Duration>) -> io::Result<Result<Vec<u8>, Death>> {
        let (socket, started) = (&self.line.socket, Instant::now());
        let look = Timespec::try_from(limit.map_or(LOOK, |limit| limit.min(LOOK))).ok();
        while retry_on_intr(|| poll(&mut [PollFd::new(socket, PollFlags::IN)], look.as_ref()))? == 0
        {
            if let Some(limit) = limit.filter(|&limit| started.elapsed() >= limit) {
                return Ok(Err(Death::TimedOut(limit)));
            } else if self.memory() > memory::limit() {
                return Ok(Err(Death::OutOfMemory(memory::limit())));
            }
        }
        wire::receive(socket).map(Ok)
    }

    /// An abort makes the compiler print where it was stuck.
    fn abort(&mut self) {
        if let Some(pid) = self.pid {
            let _ = rustix::process::kill_process(pid, Signal::ABORT);
            let _ = self.line.socket.set_read_timeout(Some(LAST_WORDS));
            let _ = wire::receive(&self.line.socket);
        }
        self.end();
    }

    /// A process that is already dying keeps its own cause of death.
    fn end(&mut self) -> Death {
        let status = self.pid.take().and_then(|pid| {
            let _ = rustix::process::kill_process(pid, Signal::KILL);
            retry_on_intr(|| rustix::process::waitpid(Some(pid), WaitOptions::empty())).ok()?
        });
        match status.map(|(_, status)| (status.terminating_signal(), status.exit_status())) {
            Some((Some(signal), _)) => Death::Signal(signal),
            Some((_, Some(code))) => Death::Exit(code),
            _ => Death::Interrupted,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

impl Line {
    pub fn cut(&self) {
        self.interrupted.store(true, Ordering::Relaxed);
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

fn take_tail(stream: &File) -> io::Result<Vec<u8>> {
    let length = stream.metadata()?.len();
    let mut tail = vec![0; length.min(MOST_OUTPUT_BYTES) as usize];
    if length > 0 {
        let skipped = length - tail.len() as u64;
        stream.read_exact_at(&mut tail, skipped)?;
        stream.set_len(0)?;
        if skipped > 0 {
            tail.splice(
                ..0,
                format!("[the first {skipped} bytes of output are left out]\n").bytes(),
            );
        }
    }
    Ok(tail)
}
