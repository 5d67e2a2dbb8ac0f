//! Gathers diagnostics, and finds the op that each is about.

use std::fmt::Write;
use std::sync::{Arc, Mutex};

use melior::Context;
use melior::diagnostic::DiagnosticSeverity;
use passwalk::engine::protocol::{Diagnostic, Severity};
use passwalk::sync::lock;
use rustc_hash::FxHashMap;

use crate::edge::ops::text_of;
use crate::ir::locations;
use crate::session::census::{Census, Record};

/// More than this in one step are counted but not kept. Errors are always kept.
const MOST_DIAGNOSTICS: usize = 20_000;

/// MLIR calls the handler from any of its threads.
pub struct Collector(Arc<Mutex<Gathered>>);

#[derive(Default)]
struct Gathered {
    diagnostics: Vec<Located>,
    dropped: usize,
}

struct Located {
    diagnostic: Diagnostic,
    /// The address of its location, which is all that ties it to an op.
    location: usize,
    notes: Vec<Located>,
}

impl Collector {
    pub fn attach(context: &Context) -> Self {
        let gathered = Arc::new(Mutex::new(Gathered::default()));
        let shared = gathered.clone();
        context.attach_diagnostic_handler(move |diagnostic| {
            let mut gathered = lock(&shared);
            let is_error = matches!(diagnostic.severity(), DiagnosticSeverity::Error);
            if is_error || gathered.diagnostics.len() < MOST_DIAGNOSTICS {
                gathered.diagnostics.push(read(&diagnostic));
            } else {
                gathered.dropped += 1;
            }
            true
        });
        Self(gathered)
    }

    pub fn discard(&self) {
        *lock(&self.0) = Gathered::default();
    }

    /// What was reported since the last call, tied to ops of the module before and after.
    pub fn take(&self, censuses: [&Census; 2]) -> Vec<Diagnostic> {
        let gathered = std::mem::take(&mut *lock(&self.0));
        if gathered.diagnostics.is_empty() {
            return Vec::new();
        }
        let indexes = censuses.map(|census| {
            let mut index = OpsByLocation::default();
            census
                .ops
                .iter()
                .for_each(|op| index.entry(op.location.to_raw().ptr.addr()).or_default().push(op));
            index
        });
        let mut diagnostics: Vec<Diagnostic> =
            gathered.diagnostics.into_iter().map(|located| tie(located, &indexes)).collect();
        if gathered.dropped > 0 {
            let message = format!("{} more warnings and remarks are left out", gathered.dropped);
            diagnostics.push(Diagnostic::new(Severity::Warning, message));
        }
        diagnostics
    }
}

type OpsByLocation<'a> = FxHashMap<usize, Vec<&'a Record>>;

fn read(reported: &melior::diagnostic::Diagnostic) -> Located {
    let severity = match reported.severity() {
        DiagnosticSeverity::Error => Severity::Error,
        DiagnosticSeverity::Warning => Severity::Warning,
        DiagnosticSeverity::Remark => Severity::Remark,
        DiagnosticSeverity::Note => Severity::Note,
    };
    let mut diagnostic = Diagnostic::new(severity, "");
    if write!(diagnostic.message, "{reported}").is_err() {
        diagnostic.message.push_str("… (the rest is not UTF-8)");
    }
    crate::tflite::reword(&mut diagnostic.message);
    diagnostic.frames =
        locations::frames(&diagnostic.op_in_message().unwrap_or_default(), reported.location())
            .collect();
    let mut notes: Vec<Located> = (0..reported.note_count())
        .filter_map(|index| Some(read(&reported.note(index).ok()?)))
        .collect();
    let quoted =
        notes.iter().enumerate().find_map(|(at, note)| Some((at, note.diagnostic.quoted_op()?)));
    quoted.iter().for_each(|&(at, _)| _ = notes.remove(at));
    diagnostic.op = quoted.map_or_else(|| diagnostic.op_in_message(), |quoted| quoted.1);
    Located { diagnostic, location: reported.location().to_raw().ptr.addr(), notes }
}

fn tie(located: Located, indexes: &[OpsByLocation; 2]) -> Diagnostic {
    let Located { mut diagnostic, location, notes } = located;
    diagnostic.notes = notes.into_iter().map(|note| tie(note, indexes)).collect();
    let has_name = |op: &&&Record| {
        let name = text_of(op.name);
        // Custom syntax may leave out the dialect.
        let bare = name.split_once('.').map(|parts| parts.1);
        diagnostic.op.as_deref().is_some_and(|wanted| wanted == name || Some(wanted) == bare)
    };
    let found = indexes.each_ref().map(|index| {
        let ops = index.get(&location)?;
        let mut named = ops.iter().filter(has_name);
        // An unknown location says nothing, so there the name must settle it.
        match (named.next(), diagnostic.frames.is_empty()) {
            (Some(op), is_unknown) => {
                (!is_unknown || named.next().is_none()).then_some((*op, true))
            }
            (None, false) => Some((ops[0], diagnostic.op.is_none())),
            (None, true) => None,
        }
    });
    diagnostic.op_ids = found.map(|found| found.map(|(op, _)| op.id));
    if let Some((op, _)) = found.iter().flatten().find(|(_, is_that_op)| *is_that_op) {
        diagnostic.op = Some(text_of(op.name));
    }
    diagnostic
}
