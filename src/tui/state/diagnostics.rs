//! The selected step's diagnostics and output, as lines to show and items to select.

use std::sync::Arc;

use bstr::ByteSlice;

use super::decoded::Sections;
use crate::engine::protocol::{Diagnostic, Severity};
use crate::input::Input;
use crate::present::diagnostics::{call_sites, excerpt, group};
use crate::text::printable;
use crate::timeline::Outcome;

/// The pane lists no more than this. The details of the step have everything.
const MOST_GROUPS: usize = 200;
const MOST_LINES_EACH: usize = 12;
const MOST_DECODED_LINES: usize = 4;
const MOST_OUTPUT_LINES: usize = 200;

#[derive(Default)]
pub struct DiagnosticList {
    pub lines: Vec<DiagnosticLine>,
    /// Each item holds a diagnostic and its repeats.
    pub items: Vec<Vec<Diagnostic>>,
    /// The line that the cursor is on.
    pub cursor: usize,
    pub top: usize,
    /// The diagnostic that was last gone to.
    pub visited: Option<Occurrence>,
    outcome: Option<Arc<Outcome>>,
    decoded: Sections,
    findings: Arc<Vec<String>>,
    width: u16,
}

/// One repeat of one item of the list.
#[derive(Clone, Copy)]
pub struct Occurrence {
    pub item: usize,
    pub repeat: usize,
}

pub struct DiagnosticLine {
    pub item: Option<usize>,
    pub parts: Vec<(Tone, String)>,
}

#[derive(Clone, Copy)]
pub enum Tone {
    Plain,
    Dim,
    Severity(Severity),
}

impl DiagnosticList {
    pub fn show(
        &mut self,
        outcome: Option<&Arc<Outcome>>,
        decoded: &Sections,
        findings: &Arc<Vec<String>>,
        input: &Input,
        width: u16,
    ) {
        let is_same = self.outcome.as_ref().map(Arc::as_ptr) == outcome.map(Arc::as_ptr);
        if is_same && self.width == width && self.decoded == *decoded && self.findings == *findings
        {
            return;
        }
        let visited = self.visited.filter(|_| is_same);
        *self = Self {
            outcome: outcome.cloned(),
            decoded: decoded.clone(),
            findings: findings.clone(),
            width,
            visited,
            ..Self::default()
        };
        for finding in findings.iter().take(MOST_GROUPS) {
            let wrapping =
                textwrap::Options::new(usize::from(width).max(30) - 2).subsequent_indent("    ");
            let line = |line: &std::borrow::Cow<str>| DiagnosticLine {
                item: None,
                parts: vec![(Tone::Plain, line.to_string())],
            };
            self.lines.extend(textwrap::wrap(&printable(finding), wrapping).iter().map(line));
        }
        let Some(outcome) = outcome else { return };
        let mut groups = group(&outcome.report.diagnostics);
        groups.sort_by_key(|repeats| repeats[0].severity);
        for repeats in groups.iter().take(MOST_GROUPS) {
            self.add(repeats, input, width);
            for notes in group(&repeats[0].notes) {
                self.add(&notes, input, width);
            }
        }
        decoded.iter().for_each(|section| self.add_decoded(&section.name, &section.text));
        let output = outcome.output.stdout.lines().chain(outcome.output.stderr.lines());
        for line in output.clone().take(MOST_OUTPUT_LINES) {
            let line: String = line.chars().take(width.into()).collect();
            self.lines.push(DiagnosticLine {
                item: None,
                parts: vec![(Tone::Dim, printable(&line).into())],
            });
        }
        if groups.len() > MOST_GROUPS || output.clone().nth(MOST_OUTPUT_LINES).is_some() {
            self.lines.push(DiagnosticLine {
                item: None,
                parts: vec![(Tone::Plain, "… O shows the rest".into())],
            });
        }
    }

    pub fn scroll_within(&mut self, height: u16) {
        self.cursor = self.cursor.min(self.lines.len().saturating_sub(1));
        self.top =
            self.top.min(self.cursor).max((self.cursor + 1).saturating_sub(height.max(1).into()));
        self.top = self.top.min(self.lines.len().saturating_sub(height.into()));
    }

    /// The words are run together, so that several attributes fit in the pane.
    fn add_decoded(&mut self, name: &str, text: &str) {
        let words = text.split_whitespace().take(usize::from(self.width) * MOST_DECODED_LINES);
        let text = format!("{name}: {}", words.collect::<Vec<_>>().join(" "));
        let lines = textwrap::wrap(
            &text,
            textwrap::Options::new(usize::from(self.width).max(30) - 2).subsequent_indent("  "),
        );
        for (index, line) in lines.iter().enumerate().take(MOST_DECODED_LINES + 1) {
            let parts = match line.strip_prefix(name).filter(|_| index == 0) {
                Some(rest) => vec![
                    (Tone::Severity(Severity::Remark), name.into()),
                    (Tone::Plain, rest.into()),
                ],
                None if index == MOST_DECODED_LINES => {
                    vec![(Tone::Dim, "  … Enter on the op shows all of it".into())]
                }
                None => vec![(Tone::Plain, line.to_string())],
            };
            self.lines.push(DiagnosticLine { item: None, parts });
        }
    }

    fn add(&mut self, repeats: &[&Diagnostic], input: &Input, width: u16) {
        let (first, item) = (repeats[0], Some(self.items.len()));
        self.items.push(repeats.iter().map(|&repeat| repeat.clone()).collect());
        let count = if repeats.len() > 1 { format!(" ×{}", repeats.len()) } else { String::new() };
        let label = format!(
            "{}{}{count}: ",
            if first.severity == Severity::Note { "  " } else { "" },
            first.severity
        );
        let op = first.op.as_ref().filter(|op| !first.message.contains(*op));
        let message: String =
            first.message.chars().take(usize::from(width) * MOST_LINES_EACH).collect();
        let message =
            format!("{label}{}{message}", op.map(|op| format!("[{op}] ")).unwrap_or_default());
        let wrapping =
            textwrap::Options::new(usize::from(width).max(30) - 2).subsequent_indent("  ");
        for line in textwrap::wrap(&printable(&message), wrapping).iter().take(MOST_LINES_EACH) {
            let parts = match line.strip_prefix(label.trim_end()) {
                Some(rest) => vec![
                    (Tone::Severity(first.severity), label.trim_end().into()),
                    (Tone::Plain, rest.into()),
                ],
                None => vec![(Tone::Plain, line.to_string())],
            };
            self.lines.push(DiagnosticLine { item, parts });
        }
        if let Some(frame) = first.frames.first() {
            let source = first
                .position()
                .and_then(|position| excerpt(input, position))
                .unwrap_or_default()
                .0;
            // The folder is in the header, and would crowd out the line.
            let place = input.without_folder(&frame.to_string());
            let parts =
                vec![(Tone::Dim, format!("  at {}  ", printable(&place))), (Tone::Plain, source)];
            self.lines.push(DiagnosticLine { item, parts });
        }
        if let Some(calls) = call_sites(first) {
            self.lines.push(DiagnosticLine {
                item,
                parts: vec![(Tone::Dim, format!("  {}", printable(&calls)))],
            });
        }
    }
}
