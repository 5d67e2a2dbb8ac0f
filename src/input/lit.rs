//! Reads the flags of a lit test's RUN line. The line is only ever parsed, never run.

use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use crate::engine::protocol::PrintFlags;
use crate::passes::Flags;

/// Definitions can name each other, and so grow without end.
const LONGEST_COMMAND: usize = 1 << 20;

/// Reads the first RUN line that calls a `*-opt` tool. `None` if the file has no RUN line at all.
pub fn read_run_line(file: &[u8], folder: &Path, flags: &mut Flags) -> Option<Result<()>> {
    file.find("RUN:")?;
    let mut definitions: Vec<(String, String)> = Vec::new();
    let mut has_run_line = false;
    for (keyword, mut text) in directives(file) {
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
        has_run_line = true;
        // Like lit, the latest definition first: it may use earlier ones.
        for (name, value) in definitions.iter().rev() {
            if text.len() + text.matches(name).count() * value.len() < LONGEST_COMMAND {
                text = text.replace(name, value);
            }
        }
        match read_command_line(&text, folder, flags) {
            Ok(false) => {}
            read => return Some(read.map(drop)),
        }
    }
    has_run_line.then_some(Ok(()))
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
fn directives(file: &[u8]) -> impl Iterator<Item = (&'static str, String)> {
    let mut lines =
        file.lines().filter_map(directive).map(|(keyword, text)| (keyword, text.to_str_lossy()));
    std::iter::from_fn(move || {
        let (keyword, first) = lines.next()?;
        let mut text = first.into_owned();
        while text.ends_with('\\') {
            text.pop();
            text.push_str(&lines.next().unwrap_or_default().1);
        }
        Some((keyword, text))
    })
}

/// Takes the flags of each `*-opt` in a row of pipes. Returns whether there was one.
fn read_command_line(line: &str, folder: &Path, flags: &mut Flags) -> Result<bool> {
    let mut found = false;
    for (command, separator) in commands(line) {
        let words = shlex::split(command).context("it has a quote that is never closed")?;
        let is_wrapper = |word: &&String| {
            matches!(word.as_str(), "not" | "--crash" | "env") || word.contains('=')
        };
        let mut words = words.iter().skip_while(is_wrapper);
        if words.next().is_some_and(|tool| tool.ends_with("-opt") || tool.contains("-opt-")) {
            let folder = folder.to_string_lossy();
            let words: Vec<String> =
                words.map(|word| word.replace("%S", &folder).replace("%p", &folder)).collect();
            // Only the last tool's way of printing shows.
            flags.print = PrintFlags::default();
            flags.add_flags(&words)?;
            found = true;
        } else if found {
            break;
        }
        if found && separator != '|' {
            break;
        }
    }
    Ok(found)
}

/// Splits at the `|`, `;` and `&&` that are outside quotes. Each command comes with what ends it.
fn commands(line: &str) -> impl Iterator<Item = (&str, char)> {
    let mut quote = None;
    let (mut start, mut previous) = (0, ' ');
    line.char_indices().chain([(line.len(), '\n')]).filter_map(move |(at, character)| {
        let is_escaped = std::mem::replace(&mut previous, character) == '\\';
        match character {
            '\'' | '"' if quote.is_none() && !is_escaped => quote = Some(character),
            _ if quote == Some(character) && !is_escaped => quote = None,
            _ => {}
        }
        let is_separator = matches!(character, '|' | ';') || line[at..].starts_with("&&");
        let ends = at == line.len() || (is_separator && quote.is_none());
        ends.then(|| {
            (
                line.get(std::mem::replace(&mut start, at + 1)..at)
                    .unwrap_or("")
                    .trim_start_matches('&'),
                character,
            )
        })
    })
}
