//! Runs LLVM's FileCheck, confined, and reads what it says.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::located::{self, Message};
use super::{Checker, opt};
use crate::engine::{Death, ToolRun, messages};
use crate::text_engine::tool::is_program;

/// The name of the test's copy, and so of the file in FileCheck's messages.
const CHECKS: &str = "checks";

/// Only listed flags reach FileCheck, since others would have it read files.
const SWITCHES: [&str; 7] = [
    "allow-deprecated-dag-overlap",
    "allow-empty",
    "allow-unused-prefixes",
    "enable-var-scope",
    "ignore-case",
    "match-full-lines",
    "strict-whitespace",
];
const OPTIONS: [&str; 4] =
    ["check-prefix", "check-prefixes", "comment-prefixes", "implicit-check-not"];

#[derive(Clone)]
pub struct FileCheck {
    flags: Vec<String>,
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
        let (mut flags, mut files, mut input_file) = (Vec::new(), Vec::new(), None);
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
                "D" => flags.push(format!("-D{}", value()?)),
                _ if OPTIONS.contains(&name) => flags.push(format!("--{name}={}", value()?)),
                _ if SWITCHES.contains(&name) || word.starts_with("-D") => flags.push(word.clone()),
                _ => bail!("passwalk does not know FileCheck's flag --{name}"),
            }
        }
        ensure!(files == ["%s"], "its CHECK lines are not those of this file");
        Ok((Self { flags }, input_file))
    }

    pub fn prefixes(&self) -> Vec<String> {
        let lists = self
            .flags
            .iter()
            .filter_map(|flag| flag.strip_prefix("--check-prefix")?.split_once('='));
        let prefixes: Vec<String> =
            lists.flat_map(|list| list.1.split(',')).map(Into::into).collect();
        if prefixes.is_empty() { vec!["CHECK".into()] } else { prefixes }
    }

    /// For a test with some of its lines left out, which may leave a prefix unused.
    pub fn for_part(&self) -> Self {
        self.with(&["--allow-unused-prefixes", "--allow-empty"])
    }

    /// It also reports the lines that hold.
    pub fn verbose(&self) -> Self {
        self.with(&["-vv"])
    }

    pub fn run(&self, checker: &Checker, checks: &[u8], output: &[u8]) -> Result<Report> {
        let mut command = Command::new(program()?);
        let (death, _, printed) = checker.with_launcher(|launcher| {
            let scratch = launcher.folder()?;
            std::fs::write(scratch.path().join(CHECKS), checks)?;
            std::fs::write(scratch.path().join("output"), output)?;
            command
                .args([CHECKS, "--dump-input=never"])
                .args(&self.flags)
                .env_remove("FILECHECK_OPTS")
                .current_dir(&scratch)
                .stdin(File::open(scratch.path().join("output"))?);
            opt::streams(launcher.run(command, &scratch, ToolRun::Passes(1))?)
        })?;
        if let Some(death) = death.filter(|death| !matches!(death, Death::Exit(1 | 2))) {
            bail!("FileCheck {death}");
        }
        let (errors, remarks): (Vec<_>, Vec<_>) =
            located::messages(&printed).into_iter().partition(|message| message.is_error);
        let mut mismatches: Vec<Mismatch> = errors.iter().map(Mismatch::of).collect();
        if death.is_some() && mismatches.is_empty() {
            let message = printed.lines().next().unwrap_or_default().to_str_lossy().into();
            mismatches.push(Mismatch { line: None, output_line: None, message, notes: Vec::new() });
        }
        let mut held_lines: Vec<usize> =
            remarks.iter().filter_map(|remark| remark.line_in(CHECKS)).collect();
        held_lines.retain(|&line| mismatches.iter().all(|mismatch| mismatch.line != Some(line)));
        Ok(Report { mismatches, held_lines })
    }

    fn with(&self, more: &[&str]) -> Self {
        Self {
            flags: self.flags.iter().cloned().chain(more.iter().map(|&flag| flag.into())).collect(),
        }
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

/// The FileCheck of the LLVM that passwalk is built on, or else one on the path.
fn program() -> Result<PathBuf> {
    let own = Path::new(env!("MLIR_SYS_220_PREFIX")).join("bin");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = [own].into_iter().chain(std::env::split_paths(&path));
    let mut programs = folders
        .filter(|folder| folder.is_absolute())
        .flat_map(|folder| ["FileCheck-22", "FileCheck"].map(|name| folder.join(name)));
    programs
        .find(|program| is_program(program))
        .context("FileCheck is not installed; Debian has it in llvm-22-tools")
}
