//! The ways in which a request to a worker goes unanswered.

use std::fmt;
use std::time::Duration;

use super::messages;

#[derive(Debug)]
pub enum Failure {
    /// The worker said no, and can go on.
    Refused(String),
    /// The worker is gone. This has the last of what it printed.
    Died(Death, String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Death {
    Signal(i32),
    Exit(i32),
    TimedOut(Duration),
    /// Past this many bytes.
    OutOfMemory(usize),
    Interrupted,
}

impl fmt::Display for Death {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Signal(libc::SIGSEGV) => {
                formatter.write_str("crashed with a segmentation fault (SIGSEGV)")
            }
            Self::Signal(libc::SIGABRT) => formatter.write_str("aborted (SIGABRT)"),
            Self::Signal(libc::SIGKILL) => {
                formatter.write_str("was killed (SIGKILL), perhaps for lack of memory")
            }
            Self::Signal(number) => match signal_hook::low_level::signal_name(number) {
                Some(name) => write!(formatter, "crashed ({name})"),
                None => write!(formatter, "crashed (signal {number})"),
            },
            Self::Exit(code) => write!(formatter, "ended the compiler with exit code {code}"),
            Self::TimedOut(limit) => {
                write!(formatter, "timed out after {limit:?}; --timeout sets the limit")
            }
            Self::OutOfMemory(limit) => write!(
                formatter,
                "took more than {} MiB of memory; memory_mib in config.toml sets the limit",
                limit >> 20
            ),
            Self::Interrupted => formatter.write_str("was cancelled"),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused(reason) => formatter.write_str(reason),
            Self::Died(Death::Exit(_), output) if !output.trim().is_empty() => {
                write!(formatter, "the engine stopped: {}", output.trim())
            }
            Self::Died(death, output) => write!(formatter, "the engine {death}\n{}", output.trim()),
        }
    }
}

impl std::error::Error for Failure {}

/// Keeps the frames of LLVM's stack dump that have a name, and drops their addresses.
pub fn tidy_stack(output: &str) -> String {
    let Some((printed, dump)) = output.split_once(messages::RAW_STACK) else {
        return output.into();
    };
    let mut tidy = format!("{printed}{}\n", messages::TIDY_STACK);
    for line in dump.lines().skip(1) {
        let is_frame = line.starts_with(|c: char| c.is_ascii_digit()) && line.contains(" 0x");
        let function =
            line.split_once(" 0x").and_then(|(_, rest)| rest.split_once(' ')).map(|parts| parts.1);
        match function.map(|function| function.rsplit_once(" + ").map_or(function, |parts| parts.0))
        {
            _ if !is_frame => tidy.extend([line, "\n"]),
            Some(function) if !messages::is_crash_handler(function) => {
                tidy.extend(["  ", function, "\n"])
            }
            _ => {}
        }
    }
    tidy
}
