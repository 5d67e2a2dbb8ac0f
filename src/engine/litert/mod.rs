//! LiteRT, whose interpreter, calibrator and 16×8 quantizer are offered only to Python.
//!
//! One confined Python program loads it, and then makes a copy of itself for each worker that asks.

mod python;
mod wheels;

use std::fs::{self, File};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::MemfdFlags;

use super::sandbox::{Sandbox, tunables};
use super::{LITERT, Missing, confine, memory, wire};
pub use python::Python;
pub use wheels::WHEELS;

/// This link in LiteRT's folder points to the Python that its wheels are for.
pub const PYTHON_LINK: &str = "python";

/// Each sample needs the buffers that the last one freed, so they should not go back to the system.
const KEEP_FREED_MEMORY: &str =
    "glibc.malloc.trim_threshold=0x40000000:glibc.malloc.mmap_threshold=0x2000000";

pub struct Server {
    control: UnixStream,
    /// This file collects what the server and its copies print.
    log: File,
}

impl Server {
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        if !LITERT.is_installed() {
            return Err(Missing(&LITERT).into());
        }
        let (folder, scratch) = (LITERT.folder()?, sandbox.scratch()?);
        let (control, far_end) = UnixStream::pair()?;
        let log = File::from(rustix::fs::memfd_create("passwalk-litert", MemfdFlags::CLOEXEC)?);
        let rules = confine::rules_against_programs()?;
        wire::send_descriptors(&control, &Vec::from_iter(rules.iter().map(AsFd::as_fd)))?;
        let mut command = Command::new(fs::read_link(folder.join(PYTHON_LINK))?);
        sandbox
            .enlist(&mut command, &scratch)
            .args(python::ISOLATED)
            .args(["-B", "-c", include_str!("server.py")])
            .args([&folder, &scratch])
            .arg(memory::limit().min(i64::MAX as usize).to_string())
            // A copy would lack NumPy's threads, and nothing here needs them.
            .env("OPENBLAS_NUM_THREADS", "1")
            .env("GLIBC_TUNABLES", tunables(KEEP_FREED_MEMORY))
            .stdin(OwnedFd::from(far_end))
            .stdout(log.try_clone()?)
            .stderr(log.try_clone()?);
        // The sandbox ends and reaps it.
        confine::spawn_confined(&mut command, Some(&scratch))?;
        Ok(Self { control, log })
    }

    /// The server never writes to its socket, so there is something to read only once it has gone.
    pub fn is_alive(&self) -> bool {
        poll(&mut [PollFd::new(&self.control, PollFlags::IN)], Some(&Timespec::default())) == Ok(0)
    }

    /// Returns what a worker needs: a socket to a new copy, a pipe whose closing kills that copy,
    /// and the log.
    pub fn connect(&mut self) -> Result<[OwnedFd; 3]> {
        let ((socket, far_socket), (far_pipe, pipe)) = (UnixStream::pair()?, std::io::pipe()?);
        wire::send_descriptors(&self.control, &[far_socket.as_fd(), far_pipe.as_fd()])
            .context("LiteRT has stopped")?;
        Ok([socket.into(), pipe.into(), self.log.try_clone()?.into()])
    }
}
