//! The ways in which a request to a worker goes unanswered.

use std::fmt;
use std::time::Duration;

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
