//! Reads a log or a folder a little at a time, so that its start can be shown while the rest is read or written.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec};

use super::builder::Builder;
use super::dump::{Dump, Place};
use super::header::{Header, Pass, When, headers};
use super::prefix::Prefix;
use super::scan::scan;
use super::stream::{Pipe, Stream};
use super::{RecordedStep, Recording, folder};
use crate::sync::lock;

pub struct Log(Box<Mutex<Reader>>);

struct Reader {
    builder: Builder,
    source: Source,
}

enum Source {
    Text(Stream),
    /// A folder's files, and how many of them have been read.
    Folder(Vec<folder::Entry>, usize),
}

impl Log {
    pub fn of_folder(folder: &Path) -> Result<Self> {
        Ok(Self::new(Source::Folder(folder::list(folder)?, 0)))
    }

    /// For what a tool wrote while it ran passes on the module in `input`. Also returns what follows the last dump.
    pub fn of_run(input: &Path, dumps: File) -> Result<(Recording, Vec<u8>)> {
        let log = Self::of_file(dumps, None);
        lock(&log.0).builder = Self::starting_from(input)?;
        let recording = log.read_all()?;
        let Source::Text(text) = &lock(&log.0).source else { return Ok((recording, Vec::new())) };
        Ok((
            recording,
            text.last_dumps().pop().map_or_else(|| text.buffer.clone(), |dump| dump.rest),
        ))
    }

    /// The IR of the last dump that a tool wrote.
    pub fn last_dump(written: &[u8]) -> Option<Vec<u8>> {
        let (line, header) = headers(written).last()?;
        let scanned = scan(&written[line.end..], &header.prefix, false);
        (!scanned.is_cut).then(|| scanned.ir.into_owned())
    }

    /// The start of any such run.
    pub fn of_module(input: &Path) -> Result<Arc<RecordedStep>> {
        Ok(Self::starting_from(input)?.recording(true)?.input)
    }

    fn starting_from(input: &Path) -> Result<Builder> {
        let header = Header {
            when: When::Before,
            pass: Pass::default(),
            scope: None,
            prefix: Prefix::default(),
        };
        let (mut builder, first) = (
            Builder::default(),
            Dump::new(header, &std::fs::read(input)?, Place::File(input.into())).text,
        );
        builder.start_from(first.context("the tool printed no module")?)?;
        Ok(builder)
    }

    /// Reads a little more, which from a pipe means waiting for it. Returns whether there was any.
    pub fn advance(&self) -> Result<bool> {
        let Reader { builder, source } = &mut *lock(&self.0);
        match source {
            Source::Text(text) => text.advance(builder),
            Source::Folder(entries, read) => {
                let Some(entry) = entries.get(*read) else { return Ok(false) };
                match entry.read()? {
                    // Files that each hold one stage have no other way to give the input.
                    (Dump { text: Some(text), .. }, false)
                        if *read == 0 && entry.when.is_none() =>
                    {
                        builder.start_from(text)?
                    }
                    (dump, _) => builder.add(dump)?,
                }
                *read += 1;
                Ok(true)
            }
        }
    }

    pub fn read_all(&self) -> Result<Recording> {
        while self.advance()? {}
        self.recording()
    }

    pub fn recording(&self) -> Result<Recording> {
        let Reader { builder, source } = &*lock(&self.0);
        let text = match source {
            Source::Folder(entries, read) => return builder.recording(*read == entries.len()),
            Source::Text(text) => text,
        };
        // The last dump is not followed by a header, so it is taken only for now.
        let mut builder = builder.clone();
        text.last_dumps().into_iter().try_for_each(|dump| builder.add(dump))?;
        if text.header.is_none() {
            builder.hear(&text.buffer);
        }
        builder.recording(text.is_at_end)
    }

    /// Whether it is a pipe that has nothing to read, after waiting a little for something.
    pub fn is_quiet_for(&self, time: Duration) -> bool {
        let Source::Text(Stream { pipe: Some((_, tap)), .. }) = &lock(&self.0).source else {
            return false;
        };
        let time = Timespec::try_from(time).ok();
        rustix::event::poll(&mut [PollFd::new(tap, PollFlags::IN)], time.as_ref()) == Ok(0)
    }

    /// Whether the path still leads to this log, perhaps with more at its end.
    pub fn goes_on_in(&self, path: &Path) -> bool {
        match &lock(&self.0).source {
            Source::Text(text) => text.goes_on_in(path).unwrap_or(false),
            Source::Folder(..) => false,
        }
    }

    /// The end of its text.
    pub fn tail(&self, most: u64) -> Result<Vec<u8>> {
        let Source::Text(Stream { file, .. }) = &lock(&self.0).source else {
            return Ok(Vec::new());
        };
        let length = file.metadata()?.len();
        let mut bytes = vec![0; length.min(most) as usize];
        file.read_exact_at(&mut bytes, length - length.min(most))?;
        Ok(bytes)
    }

    pub fn files(&self) -> Vec<PathBuf> {
        match &lock(&self.0).source {
            Source::Folder(entries, _) => entries.iter().map(|entry| entry.path.clone()).collect(),
            Source::Text(_) => Vec::new(),
        }
    }

    pub(super) fn of_file(file: File, pipe: Option<Pipe>) -> Self {
        Self::new(Source::Text(Stream::new(file, pipe)))
    }

    fn new(source: Source) -> Self {
        Self(Box::new(Mutex::new(Reader { builder: Builder::default(), source })))
    }
}
