//! A terminal for a tool's output. LLVM buffers what it writes to anything else, so a crash would
//! lose the end of it, and it would not be in order with standard error.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result};
use portable_pty::PtySize;

/// A program that the tool left running may keep the terminal open for ever.
const LONGEST_DRAINING: Duration = Duration::from_secs(5);

/// Copies all that is written to a terminal into a file.
pub struct Transcript(Receiver<std::io::Result<()>>);

impl Transcript {
    /// Also returns the terminal, for the tool to write to.
    pub fn start(mut file: File) -> Result<(Self, File)> {
        let pair = portable_pty::native_pty_system().openpty(PtySize::default())?;
        let path = pair.master.tty_name().context("the terminal for the tool has no name")?;
        let terminal = File::options().write(true).custom_flags(libc::O_NOCTTY).open(path)?;
        let mut reader = BufReader::new(pair.master.try_clone_reader()?);
        let mut copy = move || {
            let mut line = Vec::new();
            while reader.read_until(b'\n', &mut line)? > 0 {
                // A terminal puts a carriage return before each line feed.
                if line.ends_with(b"\r\n") {
                    line.remove(line.len() - 2);
                }
                file.write_all(&line)?;
                line.clear();
            }
            Ok(())
        };
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(copy()));
        Ok((Self(receiver), terminal))
    }

    /// Waits until the file is whole. Every copy of the terminal must have been closed.
    pub fn finish(self) -> Result<()> {
        let copied = self.0.recv_timeout(LONGEST_DRAINING).unwrap_or(Ok(()));
        copied.context("cannot keep what the tool prints")
    }
}
