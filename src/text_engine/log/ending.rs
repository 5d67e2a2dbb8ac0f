//! What a program wrote when it crashed or raised an exception.

use bstr::ByteSlice;

use crate::engine::messages::endings;
use crate::engine::protocol::{Diagnostic, Severity};

/// This much of the start is kept, and as much of the end.
const MOST_KEPT: usize = 32 << 10;

/// The lines of a log from the first sign of either.
#[derive(Clone, Default)]
pub struct Ending {
    text: Vec<u8>,
    /// Set if the program crashed, with the line that says why if there is one.
    crash: Option<Option<String>>,
    /// The last one that was raised.
    exception: Option<String>,
}

impl Ending {
    /// Takes the next lines that are not IR.
    pub fn hear(&mut self, text: &[u8]) {
        let (crash, exception) = (endings::crash(text), endings::exception(text));
        let starts = crash.iter().map(|crash| crash.0).chain(exception.iter().map(|it| it.0));
        let Some(start) = (!self.text.is_empty()).then_some(0).or(starts.min()) else { return };
        self.text.extend_from_slice(&text[start..]);
        if self.text.len() > 2 * MOST_KEPT {
            let middle = MOST_KEPT..self.text.len() - MOST_KEPT;
            self.text.splice(middle, "\n[…]\n".bytes());
        }
        if let Some((_, cause)) = crash {
            self.crash = Some(self.crash.take().flatten().or(cause));
        }
        self.exception = exception.map(|found| found.1).or(self.exception.take());
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn is_crash(&self) -> bool {
        self.crash.is_some()
    }

    /// Whether a shell or Python has seen the program end.
    pub fn is_over(&self) -> bool {
        self.exception.is_some() || endings::tells_of_signal(&self.text)
    }

    /// `culprit` is the subject of the sentence about a crash.
    pub fn error(&self, culprit: &str) -> Diagnostic {
        let message = match &self.crash {
            Some(Some(cause)) => format!("{culprit} crashed: {cause}"),
            Some(None) => format!("{culprit} crashed"),
            None => self.exception.clone().unwrap_or_default(),
        };
        Diagnostic::new(Severity::Error, message)
    }

    pub fn text(&self) -> Vec<u8> {
        [self.text.trim_end(), b"\n"].concat()
    }
}
