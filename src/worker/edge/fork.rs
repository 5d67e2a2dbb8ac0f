//! Copies the worker. Unlike a clone of the module, the copy is exact and survives a crash.

use std::io::{self, Read, Write};
use std::time::Duration;

use rustix::process::{Pid, WaitOptions};

pub enum Forked {
    /// This is the original process. It has the copy's process ID, if a copy could be made.
    Original(Option<i32>),
    Copy,
}

/// The copy is orphaned at once, so that passwalk adopts it.
pub fn fork_orphan() -> io::Result<Forked> {
    if !is_single_threaded() {
        return Ok(Forked::Original(None));
    }
    let (mut reader, mut writer) = io::pipe()?;
    // SAFETY: there is one thread, so no lock is held and the child may do anything.
    let go_between = unsafe { libc::fork() };
    if go_between == 0 {
        // SAFETY: as above.
        let copy = unsafe { libc::fork() };
        if copy == 0 {
            return Ok(Forked::Copy);
        }
        let _ = writer.write_all(&copy.to_ne_bytes());
        signal_hook::low_level::exit(0);
    }
    drop(writer);
    let Some(go_between) = Pid::from_raw(go_between.max(0)) else {
        return Ok(Forked::Original(None));
    };
    rustix::process::waitpid(Some(go_between), WaitOptions::empty())?;
    let mut copy = [0; 4];
    reader.read_exact(&mut copy)?;
    Ok(Forked::Original(Some(i32::from_ne_bytes(copy)).filter(|&pid| pid > 0)))
}

/// A thread that was just joined is listed for a moment longer.
fn is_single_threaded() -> bool {
    (0..20).any(|attempt| {
        std::thread::sleep(Duration::from_micros(20) * attempt);
        std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1)
    })
}
