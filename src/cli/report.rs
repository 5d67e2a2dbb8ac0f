//! Writes diagnostics and results for people and for scripts.

use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write};
use std::sync::Mutex;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::{Value, json};

use crate::engine::protocol::{Diagnostic, Severity};
use crate::input::Input;
use crate::present::diagnostics::{call_sites, excerpt, group};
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

    /// For text that may be the user's.
    pub fn line(&mut self, style: Style, text: &str) -> io::Result<()> {
        self.write(style, &printable(text))?;
        self.out.write_all(b"\n")
    }
}

/// Writes bytes exactly, unless a terminal would obey them.
pub fn raw_output(bytes: &[u8]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match out.is_terminal() {
        true => out.write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes())?,
        false => out.write_all(bytes)?,
    }
    out.flush()
}

pub fn json_output(object: &Value) -> io::Result<()> {
    raw_output(format!("{object:#}\n").as_bytes())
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

/// Shows on a terminal how many samples have been run, until all have.
pub fn counter() -> impl Fn(usize, usize) + Send + Sync {
    let shown: Mutex<Option<ProgressBar>> = Mutex::default();
    move |done, total| {
        let mut shown = lock(&shown);
        let new = || ProgressBar::new(total as u64).with_finish(ProgressFinish::AndClear);
        shown.get_or_insert_with(new).set_position(done as u64);
        shown.take_if(|_| done == total);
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

pub fn diagnostics_json(diagnostics: &[Diagnostic]) -> Value {
    let describe = |diagnostic: &Diagnostic| {
        json!({
            "severity": diagnostic.severity,
            "message": diagnostic.message,
            "op": diagnostic.op,
            "source": diagnostic.position().map(ToString::to_string),
            "call_sites": diagnostic.frames.iter().skip(1).map(ToString::to_string).collect::<Vec<_>>(),
            "notes": diagnostics_json(&diagnostic.notes),
        })
    };
    diagnostics.iter().map(describe).collect()
}
