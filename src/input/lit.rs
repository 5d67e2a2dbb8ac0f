//! Reads the RUN lines of a lit test. They are only ever parsed, never run.

use std::path::Path;

use anyhow::{Result, bail};
use bstr::ByteSlice;

use super::shell::{self, Command};
use crate::engine::plugin::take_load_flags;
use crate::engine::protocol::PrintFlags;
use crate::passes::Flags;

/// Definitions can name each other, and so grow without end.
const LONGEST_COMMAND: usize = 1 << 20;

pub struct RunLine {
    /// Counts from 1.
    pub line: usize,
    /// Its continued lines are joined, and what the file defines is put in.
    pub text: String,
}

/// Reads the first RUN line that calls a `*-opt` tool. `None` if the file has no RUN line at all.
pub fn read_run_line(file: &[u8], folder: &Path, flags: &mut Flags) -> Option<Result<()>> {
    file.find("RUN:")?;
    let run_lines = run_lines(file);
    for run_line in &run_lines {
        match read_command_line(&run_line.text, folder, flags) {
            Ok(false) => {}
            read => return Some(read.map(drop)),
        }
    }
    (!run_lines.is_empty()).then_some(Ok(()))
}

/// The plug-ins that the same line would load, as it spells them.
pub fn plugins_named(file: &[u8]) -> Vec<String> {
    let mut lines = run_lines(file).into_iter().filter_map(|line| shell::commands(&line.text).ok());
    let first = lines.find(|commands| commands.iter().any(Command::is_opt));
    let tools = first.into_iter().flatten().filter(Command::is_opt);
    tools.flat_map(|mut command| take_load_flags(&mut command.arguments)).collect()
}

pub fn run_lines(file: &[u8]) -> Vec<RunLine> {
    let mut definitions: Vec<(String, String)> = Vec::new();
    let mut run_lines = Vec::new();
    for (line, keyword, mut text) in directives(file) {
        if keyword != "RUN" {
            if let Some((name, value)) = text.split_once('=') {
                let name = name.trim().to_owned();
                match definitions.iter_mut().find(|known| known.0 == name) {
                    Some(known) => known.1 = value.trim().into(),
                    None => definitions.push((name, value.trim().into())),
                }
            }
            continue;
        }
        // Like lit, the latest definition first: it may use earlier ones.
        for (name, value) in definitions.iter().rev() {
            if text.len() + text.matches(name).count() * value.len() < LONGEST_COMMAND {
                text = text.replace(name, value);
            }
        }
        run_lines.push(RunLine { line, text });
    }
    run_lines
}

/// The lines that lit reads, each with its number. `END.` ends them.
pub fn script_lines(file: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    (1..).zip(file.lines()).take_while(|(_, line)| !line.trim_ascii_end().ends_with(b"END."))
}

/// The keyword of a line that is meant for lit, and the rest of it.
pub fn directive(line: &[u8]) -> Option<(&'static str, &[u8])> {
    let comment =
        line.trim_ascii().strip_prefix(b"//")?.trim_start_with(|c| c == '/' || c.is_whitespace());
    let keywords = ["RUN", "DEFINE", "REDEFINE"];
    keywords.into_iter().find_map(|keyword| {
        Some((keyword, comment.strip_prefix(keyword.as_bytes())?.strip_prefix(b":")?))
    })
}

/// Each `RUN:`, `DEFINE:` and `REDEFINE:` comment, with its continued lines joined.
fn directives(file: &[u8]) -> impl Iterator<Item = (usize, &'static str, String)> {
    let mut lines = script_lines(file).filter_map(|(number, line)| {
        directive(line).map(|(keyword, text)| (number, keyword, text.to_str_lossy()))
    });
    std::iter::from_fn(move || {
        let (number, keyword, first) = lines.next()?;
        let mut text = first.into_owned();
        while text.ends_with('\\') {
            text.pop();
            text.push_str(&lines.next().unwrap_or_default().2);
        }
        Some((number, keyword, text))
    })
}

/// Takes the flags of each `*-opt` in a row of pipes. Returns whether there was one.
fn read_command_line(line: &str, folder: &Path, flags: &mut Flags) -> Result<bool> {
    let commands = shell::commands(line)?;
    let Some(first) = commands.iter().position(Command::is_opt) else { return Ok(false) };
    let folder = folder.to_string_lossy();
    for command in commands[first..].iter().take_while(|command| command.is_opt()) {
        let words = command.arguments.iter();
        let mut words: Vec<String> =
            words.map(|word| word.replace("%S", &folder).replace("%p", &folder)).collect();
        take_load_flags(&mut words);
        // Only the last tool's way of printing shows.
        flags.print = PrintFlags::default();
        flags.add_flags(&words)?;
        if command.separator != Some("|") {
            break;
        }
    }
    let mut feeding = commands[..first].iter().rev().take_while(|from| from.separator == Some("|"));
    let is_copy = |command: &Command| command.program == "cat" && command.arguments == ["%s"];
    if let Some(filter) = feeding.find(|command| !is_copy(command)) {
        bail!(
            "the passes are for what '{}' prints, and passwalk runs no shell command; -p gives passes for the file as it is",
            filter.program
        );
    }
    if commands[first].arguments.iter().any(|word| word.starts_with("%t"))
        && !commands[first].arguments.iter().any(|word| word == "%s")
    {
        bail!("the passes are for a temporary file; -p gives passes for the file as it is");
    }
    Ok(true)
}
