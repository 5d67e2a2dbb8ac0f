//! Tells what the passes printed from the dumps and the diagnostics among which it stands.
//!
//! What was printed before a dump is taken out of the log, where it could pass for IR. A remark with
//! its number takes its place, and reading the log brings that to its step as it does any diagnostic.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use anyhow::Result;
use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use crate::engine::protocol::Diagnostic;
use crate::engine::{Output, messages};
use crate::ir::layout::opens_region;
use crate::text_engine::log::diagnostics;

const HEADERS: [&str; 2] = ["// -----// IR Dump After ", "// -----// IR Dump Before "];
const MARK: &str = "passwalk keeps the print ";

#[derive(Default)]
pub struct Prints {
    before_dumps: Vec<Output>,
    /// What was printed after the last dump.
    pub last: Output,
}

/// How far a dump has come.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Within,
    /// After a line with which it can end.
    Closed,
    /// After an empty line too, where only more of those or its metadata can follow.
    Spaced,
    Over,
}

impl Prints {
    /// For a tool whose dumps went to files.
    pub fn without_dumps(stderr: &[u8]) -> Self {
        Self { last: Streams::default().sort(stderr).1, ..Self::default() }
    }

    /// Copies what a tool wrote to `log`, but for its prints. Where both streams were written
    /// together, `stdout` has what another run wrote to that alone.
    pub fn take_out(mut written: File, stdout: &[u8], log: &File) -> Result<Self> {
        written.rewind()?;
        let (mut reader, mut log) = (BufReader::new(written), BufWriter::new(log));
        let (mut prints, mut streams) = (Self::default(), Streams::new(stdout));
        let (mut stage, mut line, mut between) = (Stage::Over, Vec::new(), Vec::new());
        while reader.read_until(b'\n', &mut line)? > 0 {
            stage = stage.after(&line);
            if let Some(start) = HEADERS.iter().find_map(|header| line.find(header)) {
                between.extend(&line[..start]);
                let (said, printed) = streams.sort(&std::mem::take(&mut between));
                if !printed.is_empty() {
                    writeln!(log, "<unknown>:0: remark: {MARK}{}", prints.before_dumps.len())?;
                    prints.before_dumps.push(printed);
                }
                log.write_all(&[&said, &line[start..]].concat())?;
                stage = Stage::Within;
            } else if stage == Stage::Over {
                between.extend(&line);
            } else {
                log.write_all(&line)?;
            }
            line.clear();
        }
        log.write_all(&between)?;
        log.flush()?;
        Ok(Self { last: streams.sort(&between).1, ..prints })
    }

    /// Takes the remarks that stand for prints out of a step's diagnostics, and returns those prints.
    pub fn claim(&self, diagnostics: &mut Vec<Diagnostic>) -> Output {
        let mut numbers = BTreeSet::new();
        diagnostics.retain(|said| {
            let number =
                said.message.strip_prefix(MARK).and_then(|number| number.parse::<usize>().ok());
            numbers.extend(number);
            number.is_none()
        });
        let mut output = Output::default();
        numbers.iter().filter_map(|&at| self.before_dumps.get(at)).for_each(|it| output.extend(it));
        output
    }
}

impl Stage {
    fn after(self, line: &[u8]) -> Self {
        let line = line.trim_ascii_end();
        match self {
            Self::Over => Self::Over,
            Self::Closed | Self::Spaced if line.is_empty() => Self::Spaced,
            _ if line.starts_with(b"{-#") => Self::Within,
            Self::Spaced => Self::Over,
            _ if line.is_empty() || line.starts_with(b" ") || opens_region(line) => Self::Within,
            _ => Self::Closed,
        }
    }
}

/// Counts the lines of standard output that are still to come.
#[derive(Default)]
struct Streams<'a> {
    stdout: &'a [u8],
    expected: FxHashMap<&'a [u8], usize>,
}

impl<'a> Streams<'a> {
    fn new(stdout: &'a [u8]) -> Self {
        let mut expected = FxHashMap::default();
        stdout.lines_with_terminator().for_each(|line| *expected.entry(line).or_default() += 1);
        Self { stdout, expected }
    }

    /// Returns the diagnostics of a text, and the rest of it.
    fn sort(&mut self, text: &[u8]) -> (Vec<u8>, Output) {
        let (mut said, mut printed) = (Vec::new(), Output::default());
        let lines = Vec::from_iter(text.lines_with_terminator());
        let mut rest = &lines[..];
        while let Some(&line) = rest.first() {
            let length = diagnostic_length(rest, !said.is_empty());
            if length > 0 {
                said.extend(rest[..length].concat());
            } else if self.is_stdout(line) {
                printed.stdout.extend(line);
            } else {
                printed.stderr.extend(line);
            }
            rest = &rest[length.max(1)..];
        }
        (said, printed)
    }

    fn is_stdout(&mut self, line: &[u8]) -> bool {
        let count = self.expected.get_mut(line).filter(|count| **count > 0);
        // Where a pass left its line open, the next pass went on with it.
        count.map(|count| *count -= 1).is_some()
            || (!self.expected.contains_key(line)
                && line.len() > 1
                && self.stdout.contains_str(line))
    }
}

/// How many of these lines a diagnostic at their start takes, with the op and the source that it quotes.
fn diagnostic_length(lines: &[&[u8]], may_be_note: bool) -> usize {
    let note = lines[0].split_once_str(": note: ").filter(|_| may_be_note).map(|parts| parts.1);
    if note.is_none() && diagnostics::parse(lines[0]).is_empty() {
        return 0;
    }
    let mut length = 1;
    if note.is_some_and(|note| messages::quoted_op(&note.to_str_lossy()) == Some("")) {
        let is_last = |line: &&[u8]| line.starts_with(b"}") && !opens_region(line.trim_ascii_end());
        length += lines.iter().position(is_last).unwrap_or(0);
    }
    let is_caret = |line: &&[u8]| line.trim_ascii().trim_with(|mark| mark == '~') == b"^";
    length + if lines.get(length + 1).is_some_and(is_caret) { 2 } else { 0 }
}
