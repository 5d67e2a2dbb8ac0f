//! Writes diagnostics and results for people and for scripts.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish};
use serde::Serialize;

use super::Passed;
use super::args::Subject;
use crate::engine::protocol::{Diagnostic, Severity};
use crate::input::Input;
use crate::present::diagnostics::{call_sites, excerpt, group};
use crate::session::Observer;
use crate::sync::lock;
use crate::text::{plural, printable};
use crate::timeline::{Outcome, Route};

/// How many other places of a repeated diagnostic are listed.
const MOST_PLACES: usize = 3;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

/// Text on its way to standard output. Styles are dropped unless that is a terminal that wants them.
pub struct Styled<Out> {
    pub has_colour: bool,
    pub out: Out,
}

impl<Out: Write> Styled<Out> {
    pub fn new(out: Out) -> Self {
        Self {
            has_colour: anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
            out,
        }
    }

    pub fn write(&mut self, style: Style, text: &str) -> io::Result<()> {
        match self.has_colour && style != Style::new() {
            true => write!(self.out, "{style}{text}{style:#}"),
            false => self.out.write_all(text.as_bytes()),
        }
    }

    /// Writes a line of text that may be the user's, so control characters are escaped.
    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.write(style, &printable(text))?;
        self.out.write_all(b"\n")
    }
}

/// Writes bytes exactly, unless a terminal would obey them.
pub fn raw(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.is_terminal() {
        true => out.write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes())?,
        false => out.write_all(bytes)?,
    }
    out.flush()
}

/// Prints an answer as one JSON object. Going through a `Value` sorts its keys.
pub fn json(answer: &impl Serialize) -> io::Result<()> {
    raw(format!("{:#}\n", serde_json::to_value(answer)?).as_bytes())
}

/// Ends a command that has nothing to ask about. Its JSON still has the list that scripts read.
pub fn unanswered(subject: &Subject, list: &str) -> anyhow::Result<Passed> {
    if subject.json {
        json(&BTreeMap::from([(list, [(); 0])]))?;
    }
    Ok(false)
}

/// Prints names and their descriptions in two columns.
pub fn table(rows: Vec<(&str, String)>) -> io::Result<()> {
    let mut table = Styled::new(io::stdout());
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    for (name, description) in rows {
        table.write(BOLD, &printable(&format!("{name:width$}  ")))?;
        table.line(Style::new(), &description)?;
    }
    table.out.flush()
}

pub fn severity_style(severity: Severity) -> Style {
    let colour =
        [AnsiColor::Red, AnsiColor::Yellow, AnsiColor::Blue, AnsiColor::Cyan][severity as usize];
    colour.on_default().bold()
}

/// Puts a step's diagnostics, and what it wrote to standard error, on standard error.
pub fn diagnostics(route: &Route, state: usize, outcome: &Outcome) {
    if outcome.report.diagnostics.is_empty() && outcome.output.stderr.is_empty() {
        return;
    }
    let mut text = String::new();
    if let Some(step) = route.step(state) {
        let verdict =
            if outcome.went_wrong() { format!(" {}", outcome.status()) } else { String::new() };
        let _ =
            writeln!(text, "{BOLD}step {state} ({}){verdict}:{BOLD:#}", printable(&step.name()));
    }
    for repeats in group(&outcome.report.diagnostics) {
        let _ = write_diagnostic(&mut text, &route.source.input, repeats[0]);
        if repeats.len() > 1 {
            let places = repeats[1..].iter().filter_map(|other| other.position()).take(MOST_PLACES);
            let places: String =
                places.map(|place| format!(", {}", printable(&place.to_string()))).collect();
            let more =
                if repeats.len() > MOST_PLACES + 1 && !places.is_empty() { ", …" } else { "" };
            let _ = writeln!(
                text,
                "  {DIM}repeated {}{places}{more}{DIM:#}",
                plural(repeats.len() - 1, "more time")
            );
        }
    }
    text.push_str(&printable(&String::from_utf8_lossy(&outcome.output.stderr)));
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn progress(message: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(message));
}

/// Shows on a terminal that work goes on, and is gone when it is dropped.
pub fn spinner() -> ProgressBar {
    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(std::time::Duration::from_millis(100));
    bar
}

/// Tells on standard error what a session does.
#[derive(Default)]
pub struct Console {
    /// It is there while samples are being run.
    samples_bar: Mutex<Option<ProgressBar>>,
}

impl Observer for Console {
    fn diagnostics(&self, route: &Route, state: usize, outcome: &Outcome) {
        diagnostics(route, state, outcome);
    }

    fn progress(&self, message: &str) {
        progress(message);
    }

    fn activity(&self) -> Box<dyn Fn(String) + Sync> {
        let bar = spinner();
        Box::new(move |message| bar.set_message(message))
    }

    fn samples_run(&self, done: usize, total: usize) {
        let mut bar = lock(&self.samples_bar);
        let new = || ProgressBar::new(total as u64).with_finish(ProgressFinish::AndClear);
        bar.get_or_insert_with(new).set_position(done as u64);
        bar.take_if(|_| done == total);
    }
}

fn write_diagnostic(out: &mut String, input: &Input, diagnostic: &Diagnostic) -> std::fmt::Result {
    if let Some(frame) = diagnostic.frames.first() {
        write!(out, "{BOLD}{}:{BOLD:#} ", printable(&frame.to_string()))?;
    }
    let style = severity_style(diagnostic.severity);
    write!(out, "{style}{}:{style:#} {}", diagnostic.severity, printable(&diagnostic.message))?;
    match &diagnostic.op {
        Some(op) if !diagnostic.message.contains(op) => {
            writeln!(out, " {DIM}[{}]{DIM:#}", printable(op))?
        }
        _ => writeln!(out)?,
    }
    if let Some((line, column)) =
        diagnostic.position().and_then(|position| excerpt(input, position))
    {
        writeln!(out, "  {line}\n  {:column$}{style}^{style:#}", "")?;
    }
    if let Some(calls) = call_sites(diagnostic) {
        writeln!(out, "  {DIM}{}{DIM:#}", printable(&calls))?;
    }
    diagnostic.notes.iter().try_for_each(|note| write_diagnostic(out, input, note))
}
