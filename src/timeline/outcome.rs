//! What came of one step.

use crate::engine::protocol::{Diagnostic, Report, Severity};
use crate::engine::{Death, Engine, Failure, Missing, Output, TextOutcome, Verdict};
use crate::export::Product;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Changed,
    Unchanged,
    Failed,
    /// It took its worker down: by a crash, by hanging, or by being cancelled.
    Crashed,
    /// It is disabled, or an earlier step stopped the run.
    Skipped,
    /// A log lacks the IR before it or after it.
    Unknown,
    /// It fails, as the lit test that it is from says that it must.
    Expected,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub report: Report,
    pub output: Output,
    pub death: Option<Death>,
    /// What an export step made.
    pub product: Option<Product>,
    /// The engine that it needs and that is not installed.
    pub missing: Option<Engine>,
    /// Whether the engine did not start, as when a plug-in does not load.
    pub lacks_engine: bool,
    /// Whether the engine would not even try, as with the name of a node that does not exist.
    pub is_refusal: bool,
    /// What a log or a lit test says of it, where that is more than the report does. A log goes on after a failure.
    pub logged: Option<Status>,
}

impl Outcome {
    /// `culprit` is the subject of the sentence, such as "'cse'".
    pub fn of_error(culprit: &str, error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(Failure::Died(death, output)) => Self {
                output: Output { stdout: Vec::new(), stderr: output.clone().into_bytes() },
                ..Self::of_death(culprit, *death)
            },
            failure => Self {
                missing: error.downcast_ref().map(|Missing(kind)| *kind),
                is_refusal: failure.is_some() || error.is::<Missing>(),
                ..Self::of_message(format!("{error:#}"))
            },
        }
    }

    pub fn of_death(culprit: &str, death: Death) -> Self {
        Self { death: Some(death), ..Self::of_message(format!("{culprit} {death}")) }
    }

    pub fn of_message(message: String) -> Self {
        let diagnostics = vec![Diagnostic::new(Severity::Error, message)];
        Self { report: Report { diagnostics, ..Report::default() }, ..Self::default() }
    }

    pub fn of_warning(message: String) -> Self {
        let diagnostics = vec![Diagnostic::new(Severity::Warning, message)];
        Self {
            report: Report { diagnostics, succeeded: true, ..Report::default() },
            ..Self::default()
        }
    }

    /// A log goes on after a failure, so that stops the run only if `is_last`.
    pub fn of_text(culprit: &str, said: TextOutcome, is_last: bool) -> Self {
        let TextOutcome { mut report, verdict, stack, death } = said;
        let logged = match verdict {
            Verdict::Changed | Verdict::Unchanged => None,
            Verdict::Unknown => Some(Status::Unknown),
            Verdict::Failed => Some(Status::Failed),
            Verdict::Crashed => Some(Status::Crashed),
        };
        report.succeeded |= !is_last;
        report.diagnostics.extend(
            death.into_iter().flat_map(|death| Self::of_death(culprit, death).report.diagnostics),
        );
        Self {
            report,
            logged,
            death,
            output: Output { stdout: Vec::new(), stderr: stack },
            ..Self::default()
        }
    }

    /// The first error of a step that the user does not see, and so cannot read there.
    pub fn into_error(self) -> anyhow::Error {
        let error = self.report.diagnostics.into_iter().find(Diagnostic::is_error);
        match (self.missing, error) {
            (Some(engine), _) => Missing(engine).into(),
            (None, error) => anyhow::anyhow!(error.map(|error| error.message).unwrap_or_default()),
        }
    }

    pub fn went_wrong(&self) -> bool {
        matches!(self.status(), Status::Failed | Status::Crashed)
    }

    pub fn status(&self) -> Status {
        match (self.death, self.report.succeeded, self.report.changed) {
            (None, ..) if let Some(status) = self.logged => status,
            (Some(_), ..) => Status::Crashed,
            (None, false, _) => Status::Failed,
            (None, true, true) => Status::Changed,
            (None, true, false) => Status::Unchanged,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.report.succeeded
    }

    /// Whether there is a module to look at. A failed pass leaves one; a crashed pass does not.
    pub fn has_module(&self) -> bool {
        self.report.op_count.is_some()
    }
}

impl std::fmt::Display for Status {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.pad(
            ["changed", "unchanged", "failed", "crashed", "skipped", "unknown", "expected"]
                [*self as usize],
        )
    }
}
