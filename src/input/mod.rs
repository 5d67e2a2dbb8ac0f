//! The file that the user opened: its cases, and the passes that it names.

mod cases;
mod lit;
mod reproducer;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

pub use cases::Case;
pub use reproducer::reproducer;

use crate::files;
use crate::pipeline::Flags;

const BYTECODE_MAGIC: &[u8] = b"ML\xefR";

pub struct Input {
    /// The file's name in locations.
    pub name: String,
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub bytes: Vec<u8>,
}

/// What a file says about how it is run.
pub struct Embedded {
    pub flags: Flags,
    /// Such as "its RUN line".
    pub origin: &'static str,
    /// The part that could not be read. It matters only if the passes are wanted.
    pub problem: Option<anyhow::Error>,
}

impl Input {
    /// `-` is standard input.
    pub fn read(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            let bytes =
                files::read_from(std::io::stdin(), 0).context("cannot read standard input")?;
            return Ok(Self { name: "<stdin>".into(), path: None, bytes });
        }
        ensure!(
            !path.is_dir(),
            "{} is a folder; give a file of MLIR text or bytecode",
            path.display()
        );
        Ok(Self {
            name: path.display().to_string(),
            path: Some(path.into()),
            bytes: files::read(path)?,
        })
    }

    /// Its name without its folder.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('/').next().unwrap_or(&self.name)
    }

    pub fn is_bytecode(&self) -> bool {
        self.bytes.starts_with(BYTECODE_MAGIC)
    }

    /// The flags of its first RUN line, or of the reproducer that it is.
    pub fn embedded(&self) -> Option<Embedded> {
        if self.is_bytecode() {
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
                    None => ("its RUN line", Ok(())),
                }
            }
            Some(read) => ("its RUN line", read),
            None => {
                flags.case_marker = Some(Flags::CASE_MARKER.into());
                ("its reproducer", reproducer::read(&self.bytes, &mut flags)?)
            }
        };
        Some(Embedded { flags, origin, problem: read.err() })
    }

    /// At least one. With no marker, the whole file.
    pub fn cases(&self, marker: Option<&str>) -> Vec<Case> {
        cases::split(&self.bytes, marker.filter(|_| !self.is_bytecode()))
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
        self.bytes.lines().nth(line.checked_sub(1)? as usize).filter(|_| !self.is_bytecode())
    }
}
