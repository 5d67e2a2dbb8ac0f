//! Has the built-in engine run LLVM's FileCheck, and reads what it says.

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::located::{self, Message};
use super::{Checker, opt};
use crate::engine::protocol::{FileCheckFlags, FileCheckJob, request};
use crate::engine::{MLIR, messages};
use crate::sync::lock;

/// The test's name in FileCheck's messages.
const CHECKS: &str = "checks";

#[derive(Clone)]
pub struct FileCheck {
    flags: FileCheckFlags,
}

pub struct Report {
    pub mismatches: Vec<Mismatch>,
    /// The lines that FileCheck reached and found to hold, if it was asked for them.
    pub held_lines: Vec<usize>,
}

pub struct Mismatch {
    /// `None` if it is about a flag, or about the test as a whole.
    pub line: Option<usize>,
    pub output_line: Option<usize>,
    pub message: String,
    pub notes: Vec<String>,
}

impl FileCheck {
    /// `options` is `FILECHECK_OPTS`, if the RUN line sets that. Also returns its `--input-file`.
    pub fn new(options: Option<String>, arguments: &[String]) -> Result<(Self, Option<String>)> {
        let options = options.or_else(|| std::env::var("FILECHECK_OPTS").ok()).unwrap_or_default();
        let options = shlex::split(&options).context("FILECHECK_OPTS has an open quote")?;
        let (mut flags, mut files, mut input_file) = (FileCheckFlags::default(), Vec::new(), None);
        let list = |text: &str| Vec::from_iter(text.split(',').map(String::from));
        let mut words = options.iter().chain(arguments);
        while let Some(word) = words.next() {
            let flag = word.trim_start_matches('-');
            let (name, attached) =
                flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let mut value = || {
                let value = attached.or_else(|| Some(words.next()?));
                value.with_context(|| format!("FileCheck's --{name} has no value"))
            };
            match name {
                _ if flag.len() == word.len() => files.push(word.as_str()),
                "input-file" => input_file = Some(value()?.into()),
                // These only choose how FileCheck reports.
                "v" | "vv" | "color" => {}
                "dump-input" | "dump-input-context" | "dump-input-filter" => _ = value()?,
                _ if name.starts_with('D') => {
                    let definition = if flag == "D" { value()? } else { &flag[1..] };
                    flags.definitions.push(definition.into())
                }
                "check-prefix" => flags.check_prefixes.push(value()?.into()),
                "check-prefixes" => flags.check_prefixes.extend(list(value()?)),
                "comment-prefixes" => flags.comment_prefixes.extend(list(value()?)),
                "implicit-check-not" => flags.implicit_check_not.push(value()?.into()),
                _ => {
                    *switch(&mut flags, name)? = match attached {
                        None | Some("" | "1" | "true" | "True" | "TRUE") => true,
                        Some("0" | "false" | "False" | "FALSE") => false,
                        Some(other) => bail!("FileCheck's --{name} cannot be '{other}'"),
                    }
                }
            }
        }
        ensure!(files == ["%s"], "its CHECK lines are not those of this file");
        Ok((Self { flags }, input_file))
    }

    pub fn prefixes(&self) -> Vec<String> {
        let prefixes = self.flags.check_prefixes.clone();
        if prefixes.is_empty() { vec!["CHECK".into()] } else { prefixes }
    }

    /// For a test with some of its lines left out, which may leave a prefix unused.
    pub fn for_part(&self) -> Self {
        let mut flags = self.flags.clone();
        (flags.switches.allow_unused_prefixes, flags.switches.allow_empty) = (true, true);
        Self { flags }
    }

    /// It also reports the lines that hold.
    pub fn verbose(&self) -> Self {
        let mut flags = self.flags.clone();
        flags.switches.verbose = true;
        Self { flags }
    }

    pub fn run(&self, checker: &Checker, checks: &[u8], output: &[u8]) -> Result<Report> {
        let job = FileCheckJob {
            names: [CHECKS, opt::STDIN].map(Into::into),
            checks: checks.to_vec().into(),
            output: output.to_vec().into(),
            flags: self.flags.clone(),
        };
        // FileCheck keeps nothing from one run to the next, and a new process costs more than most runs.
        let idle = lock(&checker.filecheckers).pop();
        let mut walk = idle.map_or_else(|| checker.walk(&MLIR), Ok)?;
        let holds: bool = walk.ask(request::FileCheck(job)).context("FileCheck did not finish")?;
        let printed = walk.worker.take_output().stderr;
        lock(&checker.filecheckers).push(walk);
        let (errors, remarks): (Vec<_>, Vec<_>) =
            located::messages(&printed).into_iter().partition(|message| message.is_error);
        let mut mismatches: Vec<Mismatch> = errors.iter().map(Mismatch::of).collect();
        if !holds && mismatches.is_empty() {
            let message = printed.lines().next().unwrap_or_default().to_str_lossy().into();
            mismatches.push(Mismatch { line: None, output_line: None, message, notes: Vec::new() });
        }
        let mut held_lines: Vec<usize> =
            remarks.iter().filter_map(|remark| remark.line_in(CHECKS)).collect();
        held_lines.retain(|&line| mismatches.iter().all(|mismatch| mismatch.line != Some(line)));
        Ok(Report { mismatches, held_lines })
    }
}

impl Mismatch {
    fn of(error: &Message) -> Self {
        let note_with = |words: &&str| error.notes.iter().find(|note| note.text.ends_with(words));
        let place = messages::FILECHECK_PLACES.iter().find_map(note_with);
        let notes = error.notes.iter().map(|note| note.text.clone());
        Self {
            line: error.line_in(CHECKS),
            output_line: place.and_then(|note| note.line_in(opt::STDIN)),
            message: error.text.clone(),
            notes: notes.filter(|note| messages::is_variable_value(note)).collect(),
        }
    }
}

/// The text with these lines emptied, so that the others keep their numbers.
pub fn without_lines(text: &[u8], is_left_out: impl Fn(usize) -> bool) -> Vec<u8> {
    let lines = (1..).zip(text.lines_with_terminator());
    bstr::concat(lines.map(|(number, line)| if is_left_out(number) { b"\n" } else { line }))
}

fn switch<'a>(flags: &'a mut FileCheckFlags, name: &str) -> Result<&'a mut bool> {
    let switches = &mut flags.switches;
    Ok(match name {
        "allow-deprecated-dag-overlap" => &mut switches.allow_deprecated_dag_overlap,
        "allow-empty" => &mut switches.allow_empty,
        "allow-unused-prefixes" => &mut switches.allow_unused_prefixes,
        "enable-var-scope" => &mut switches.enable_var_scope,
        "ignore-case" => &mut switches.ignore_case,
        "match-full-lines" => &mut switches.match_full_lines,
        "strict-whitespace" => &mut switches.strict_whitespace,
        _ => bail!("passwalk does not know FileCheck's flag --{name}"),
    })
}
