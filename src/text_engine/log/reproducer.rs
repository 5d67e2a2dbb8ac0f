//! Finds a crash reproducer among the other lines of a log, and reads what the log says of its run.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::builder::Builder;
use super::dump::{Dump, Place};
use super::ending::Ending;
use super::header::{Header, Pass};
use super::notes::{NO_RESULT, note};
use super::prefix::{Prefix, without_colour};
use super::scan::scan;
use super::{RecordedStep, Recording, Verdict, diagnostics};
use crate::engine::protocol::{Diagnostic, PassCall, Severity};

pub struct Reproducer {
    /// A file of its own, in which each line has the number that it has in the log.
    pub text: Vec<u8>,
    /// The module alone.
    module: Vec<u8>,
    /// The log's other lines.
    rest: Vec<u8>,
}

impl Reproducer {
    /// The last one of a log.
    pub fn find(log: &[u8]) -> Option<Self> {
        let entry = log.rfind("mlir_reproducer")?;
        let opening = log[..entry].rfind("{-#")?;
        let line_start = log[..opening].rfind_byte(b'\n').map_or(0, |end| end + 1);
        let prefix = Prefix::like(&without_colour(&log[line_start..opening]), true);
        let lines: Vec<_> = log.lines().map(|line| prefix.clean(line)).collect();
        let first = log[..line_start].lines().count();
        let last = first + lines[first..].iter().position(|line| line.contains_str("#-}"))?;
        let is_module = |line: &std::borrow::Cow<[u8]>| {
            line.starts_with(b"module ") || line.starts_with(b"\"builtin.module\"")
        };
        // TensorFlow writes it on one line before the IR.
        let (module, end) = match first == last {
            true => (last + lines[last..].iter().position(is_module)?, lines.len()),
            false => (lines[..first].iter().rposition(is_module)?, first),
        };
        let is_alias = |line: &&std::borrow::Cow<[u8]>| matches!(line.first(), Some(b'#' | b'!'));
        let start = module - lines[..module].iter().rev().take_while(is_alias).count();
        let around = bstr::join("\n", &lines[start..end]);
        let scanned = Some(scan(&around, &Prefix::default(), false)).filter(|it| !it.is_cut)?;

        // A log of several runs may have earlier reproducers, each with errors of its own.
        let earlier = lines[..start.min(first)].iter().rposition(|line| line.contains_str("#-}"));
        let (mut text, mut rest, mut ir) = (Vec::new(), Vec::new(), scanned.ir.lines().peekable());
        for (at, line) in lines.iter().enumerate() {
            let is_ir = at >= start && ir.next_if(|next| *next == &line[..]).is_some();
            if is_ir || (first..=last).contains(&at) {
                text.extend_from_slice(line);
            } else if earlier.is_none_or(|earlier| at > earlier) && !line.is_empty() {
                rest.extend([line, &b"\n"[..]].concat());
            }
            text.push(b'\n');
        }
        text.truncate(text.trim_ascii_end().len() + 1);
        Some(Self { text, module: scanned.ir.to_vec(), rest })
    }

    /// The first error in the lines around it.
    pub fn failure(&self) -> Option<Diagnostic> {
        let (said, ending) = self.evidence();
        let crash = (!ending.is_empty()).then(|| ending.error("the compiler"));
        said.into_iter().find(Diagnostic::is_error).or(crash)
    }

    /// The module, then the passes up to the one that failed. `remark` goes on the input.
    pub fn recording(&self, calls: &[PassCall], remark: &str) -> Result<Recording> {
        let mut file = tempfile::tempfile().context("cannot make a scratch file for the log")?;
        file.write_all(&self.module).context("cannot write the log to a scratch file")?;
        let place = Place::Span(Arc::new(file), 0..self.module.len() as u64);
        let mut builder = Builder::default();
        let module = Dump::new(Header::of_input(), &self.module, place).text;
        builder.start_from(module.context("the reproducer has no module")?)?;
        let mut input = Arc::unwrap_or_clone(builder.recording(true)?.input);
        input.diagnostics.push(Diagnostic::new(Severity::Note, remark));

        let (said, ending) = self.evidence();
        let named = diagnostics::failed_pass(&said);
        let is_named = |at: &usize| named.as_ref().is_some_and(|it| it.is_called(&calls[*at].name));
        let mut places = (0..calls.len()).filter(|at| calls.len() == 1 || is_named(at));
        let place = places.next().filter(|_| places.next().is_none());
        let unseen = |name: &str, options: &str, groups: &[String]| RecordedStep {
            name: name.into(),
            options: options.into(),
            groups: groups.into(),
            verdict: Verdict::Unknown,
            module: input.module.clone(),
            ..RecordedStep::default()
        };
        let of_call = |call: &PassCall| unseen(&call.name, &call.options, &call.nesting);
        let mut steps: Vec<RecordedStep> = match place {
            Some(place) => calls[..=place].iter().map(of_call).collect(),
            None => vec![unseen(&named.unwrap_or_else(Pass::unlogged).name, "", &[])],
        };
        if let Some(last) = steps.last_mut().filter(|_| self.failure().is_some()) {
            (last.verdict, last.diagnostics) = (Verdict::Failed, said);
            last.end_with(&ending);
        }
        steps.iter_mut().for_each(|step| note(step, NO_RESULT));
        let steps = steps.into_iter().map(|step| Arc::new(step.sealed())).collect();
        Ok(Recording { input: Arc::new(input.sealed()), steps, is_complete: true })
    }

    fn evidence(&self) -> (Vec<Diagnostic>, Ending) {
        // A test may check for an error in a comment.
        let lines = self.rest.lines().filter(|line| !line.trim_start().starts_with(b"//"));
        let (rest, mut ending) = (bstr::join("\n", lines), Ending::default());
        ending.hear(&rest);
        (diagnostics::parse(&rest), ending)
    }
}
