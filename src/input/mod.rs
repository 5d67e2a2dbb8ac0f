//! The file that the user opened: its cases, and the passes that it names.

mod cases;
mod form;
pub mod lit;
mod reproducer;
mod saved_model;
pub mod shell;
mod source_line;

use std::borrow::Cow;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use bstr::ByteSlice;

pub use cases::Case;
pub use form::{BYTECODE_MAGIC, Form, dialects};
pub use reproducer::reproducer;
pub use source_line::SourceLine;

use crate::engine::protocol::{Diagnostic, Model, Severity};
use crate::files;
use crate::passes::Flags;
use crate::text_engine::log::{self, Log, Reproducer, Sniffed};

/// The [`Embedded::origin`] of the passes of a lit test.
pub const RUN_LINE: &str = "its RUN line";
const STDIN: &str = "<stdin>";
/// A reproducer is written last, so only the end of a log is searched for one.
const MOST_SEARCHED_FOR_REPRODUCER: u64 = 512 << 20;

pub struct Input {
    /// The file's name in locations.
    pub name: String,
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub bytes: Vec<u8>,
    pub form: Form,
    /// Stands for the values of a SavedModel's variables.
    pub variables: Vec<u8>,
    /// A log is not held in `bytes`, but read as it is needed.
    pub log: Option<Arc<Log>>,
    /// The log with no dumps that `bytes` is the reproducer of.
    pub found_in: Option<Vec<u8>>,
}

/// What a file says about how it is run.
pub struct Embedded {
    pub flags: Flags,
    /// Where the passes were found, such as "its RUN line".
    pub origin: &'static str,
    /// The part that could not be read. It matters only if the passes are wanted.
    pub problem: Option<anyhow::Error>,
}

impl Input {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let name = if is_stdin { STDIN.into() } else { path.display().to_string() };
        let input =
            Self { path: (!is_stdin).then(|| path.into()), ..Self::of_text(&name, Vec::new()) };
        let unreadable =
            || format!("cannot read {}", if is_stdin { "standard input" } else { &name });
        let found = match saved_model::folder_of(path) {
            _ if is_stdin => Log::sniff(std::io::stdin().as_fd().try_clone_to_owned()?.into())
                .with_context(unreadable)?,
            Some(folder) if !saved_model::is_in(&folder) && log::has_dumps(&folder) => {
                Sniffed::Log(Log::of_folder(&folder)?)
            }
            Some(folder) => {
                let (bytes, variables) = saved_model::read(&folder)?;
                let (name, form) = (folder.display().to_string(), Form::Model(Model::SavedModel));
                return Ok(Self { name, path: Some(folder), bytes, form, variables, ..input });
            }
            None if !path.is_file() => {
                Log::sniff(std::fs::File::open(path).with_context(unreadable)?)
                    .with_context(unreadable)?
            }
            None => match Log::sniff_file(path).with_context(unreadable)? {
                Some(log) => Sniffed::Log(log),
                None => Sniffed::Other(files::read(path)?),
            },
        };
        match found {
            Sniffed::Log(log) => Ok(Self { form: Form::Log, log: Some(Arc::new(log)), ..input }),
            Sniffed::Other(bytes) => {
                let form = form::form_of(Path::new(&name), &bytes)?;
                let found = (form == Form::Text).then(|| Reproducer::find(&bytes)).flatten();
                // A log may start with its reproducer, and tell of the failure after that.
                Ok(
                    match found
                        .filter(|found| !form::starts_as_ir(&bytes) || found.failure().is_some())
                    {
                        Some(found) => Self { bytes: found.text, found_in: Some(bytes), ..input },
                        None => Self { bytes, form, ..input },
                    },
                )
            }
        }
    }

    /// The reproducer that a log holds, as an input of its own.
    pub fn reproducer_inside(&self) -> Result<Option<Self>> {
        let text =
            self.log.as_ref().map(|log| log.tail(MOST_SEARCHED_FOR_REPRODUCER)).transpose()?;
        let found = text.and_then(|text| Reproducer::find(&text));
        Ok(found.map(|it| Self { path: self.path.clone(), ..Self::of_text(&self.name, it.text) }))
    }

    /// A reproducer may not fail here as it did in its log, so this note says how that run ended.
    pub fn logged_failure(&self) -> Option<Diagnostic> {
        let failure = Reproducer::find(self.found_in.as_ref()?)?.failure()?;
        let message = format!("the run in the log ended with this error: {}", failure.message);
        Some(Diagnostic { severity: Severity::Note, message, ..failure })
    }

    /// What the log that this reproducer was found in says of its run, as an input of its own.
    pub fn log_around(&self, remark: &str) -> Result<Option<Self>> {
        let Some(text) = &self.found_in else { return Ok(None) };
        let Some(found) = Reproducer::find(text) else { return Ok(None) };
        let calls = self.embedded().map(|embedded| embedded.flags.calls).unwrap_or_default();
        let log = Log::of_reproducer(text.clone(), found.recording(&calls, remark)?);
        let input = Self { path: self.path.clone(), ..Self::of_text(&self.name, Vec::new()) };
        Ok(Some(Self { form: Form::Log, log: Some(Arc::new(log)), ..input }))
    }

    /// IR or a model, by its name and its content.
    pub fn of_bytes(name: &str, bytes: Vec<u8>) -> Result<Self> {
        Ok(Self { form: form::form_of(Path::new(name), &bytes)?, ..Self::of_text(name, bytes) })
    }

    pub fn of_text(name: &str, bytes: Vec<u8>) -> Self {
        Self {
            name: name.into(),
            path: None,
            bytes,
            form: Form::Text,
            variables: Vec::new(),
            log: None,
            found_in: None,
        }
    }

    pub fn dialects(&self) -> Vec<String> {
        form::dialects(self.form, &self.bytes)
    }

    /// The files that it was read from.
    pub fn files(&self) -> Vec<PathBuf> {
        match (&self.path, self.form) {
            (Some(folder), Form::Model(Model::SavedModel)) => {
                let inside = [folder.clone(), folder.join("variables")].map(std::fs::read_dir);
                let all =
                    inside.into_iter().flatten().flatten().flatten().map(|entry| entry.path());
                let is_own =
                    |name: &str| name.starts_with("saved_model.") || name.starts_with("variables.");
                all.filter(|file| {
                    file.file_name().is_some_and(|name| is_own(&name.to_string_lossy()))
                })
                .collect()
            }
            (Some(folder), Form::Log) if folder.is_dir() => {
                self.log.iter().flat_map(|log| log.files()).collect()
            }
            (path, _) => vec![path.clone().unwrap_or_else(|| "/dev/stdin".into())],
        }
    }

    /// Its name without its folder.
    pub fn short_name(&self) -> &str {
        self.name.trim_end_matches('/').rsplit('/').next().unwrap_or(&self.name)
    }

    /// Shortens its name wherever a text has it.
    pub fn without_folder(&self, text: &str) -> String {
        text.replace(&self.name, self.short_name())
    }

    pub fn is_ir_text(&self) -> bool {
        self.form == Form::Text
    }

    /// The flags of its first RUN line, or of the reproducer that it is.
    pub fn embedded(&self) -> Option<Embedded> {
        if !self.is_ir_text() {
            return None;
        }
        let folder =
            self.path.as_deref().and_then(Path::parent).filter(|folder| *folder != Path::new(""));
        let mut flags = Flags::default();
        let run_line =
            lit::read_run_line(&self.bytes, folder.unwrap_or(Path::new(".")), &mut flags);
        let (origin, read) = match run_line {
            Some(Ok(())) if flags.calls.is_empty() => {
                match reproducer::read(&self.bytes, &mut flags) {
                    Some(read) => ("its reproducer", read),
                    None => (RUN_LINE, Ok(())),
                }
            }
            Some(read) => (RUN_LINE, read),
            None => {
                flags.case_marker = Some(Flags::CASE_MARKER.into());
                ("its reproducer", reproducer::read(&self.bytes, &mut flags)?)
            }
        };
        Some(Embedded { flags, origin, problem: read.err() })
    }

    /// There is at least one case. With no marker, it is the whole file.
    pub fn cases(&self, marker: Option<&str>) -> Vec<Case> {
        cases::split(&self.bytes, marker.filter(|_| self.is_ir_text()))
    }

    /// A case, moved down to its own lines so that locations are those of the file.
    pub fn case_bytes(&self, case: &Case) -> Cow<'_, [u8]> {
        let bytes = &self.bytes[case.bytes.clone()];
        if case.first_line == 0 {
            bytes.into()
        } else {
            [&b"\n".repeat(case.first_line), bytes].concat().into()
        }
    }

    /// Lines count from 1.
    pub fn line(&self, line: u32) -> Option<&[u8]> {
        self.bytes.lines().nth(line.checked_sub(1)? as usize).filter(|_| self.is_ir_text())
    }
}
