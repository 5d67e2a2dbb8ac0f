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
use super::folder::{Entry, Writer};
use super::header::{Header, When, headers};
use super::notes::BY_TIME;
use super::scan::scan;
use super::stream::{CHUNK, Pipe, Stream};
use super::{RecordedStep, Recording, folder};
use crate::sync::lock;

pub struct Log(Box<Mutex<Reader>>);

struct Reader {
    builder: Builder,
    source: Source,
}

enum Source {
    Text(Stream),
    Folder(Folder),
    /// A log with a reproducer and no dumps, and what it says of that.
    Reproducer(Vec<u8>, Recording),
}

struct Folder {
    entries: Vec<Entry>,
    /// How many of them have been read.
    read: usize,
    /// The hash of the module in the last dump, if that was from before a pass.
    last_before: Option<u64>,
}

impl Folder {
    fn advance(&mut self, builder: &mut Builder) -> Result<bool> {
        let Some(entry) = self.entries.get(self.read) else { return Ok(false) };
        let before = self.read.checked_sub(1).map(|at| &self.entries[at]);
        let (dumps, has_header) = entry.read()?;
        if before.is_some_and(|before| entry.starts_anew(before)) {
            builder.begin_run()?;
        }
        let is_new = |before: &Entry| before.run != entry.run || before.group != entry.group;
        if before.is_none_or(is_new) {
            let is_timed = entry.is_placed_by_time && before.is_some_and(|it| it.run != entry.run);
            builder.begin_group(&entry.group, Vec::from_iter(is_timed.then(|| BY_TIME.said())))?;
        }
        for dump in dumps {
            let module = dump.module().filter(|_| dump.header.when == When::Before);
            let module = module.map(|text| text.hash);
            let last = std::mem::replace(&mut self.last_before, module);
            // TensorFlow dumps each change that a pass makes, so another module is another's work.
            if matches!(entry.run.writer, Writer::Bridge | Writer::DataDumper)
                && last.zip(module).is_some_and(|(last, module)| last != module)
            {
                builder.end_passes()?;
            }
            match dump {
                // Files that each hold one stage have no other way to give the input.
                Dump { text: Some(text), .. }
                    if !has_header && self.read == 0 && entry.when.is_none() =>
                {
                    builder.start_from(text)?
                }
                dump => builder.add(dump)?,
            }
        }
        self.read += 1;
        Ok(true)
    }
}

impl Log {
    pub fn of_folder(folder: &Path) -> Result<Self> {
        let entries = folder::list(folder)?;
        Ok(Self::new(Source::Folder(Folder { entries, read: 0, last_before: None })))
    }

    /// `recording` is what the log says of the reproducer that it holds.
    pub fn of_reproducer(log: Vec<u8>, recording: Recording) -> Self {
        Self::new(Source::Reproducer(log, recording))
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
        let mut builder = Builder::of_own_run();
        let place = Place::File(input.into());
        let first = Dump::new(Header::of_input(), &std::fs::read(input)?, place).text;
        builder.start_from(first.context("the tool printed no module")?)?;
        Ok(builder)
    }

    /// Reads a little more, which from a pipe means waiting for it. Returns whether there was any.
    pub fn advance(&self) -> Result<bool> {
        let Reader { builder, source } = &mut *lock(&self.0);
        match source {
            Source::Text(text) => text.advance(builder),
            Source::Folder(folder) => folder.advance(builder),
            Source::Reproducer(..) => Ok(false),
        }
    }

    pub fn read_all(&self) -> Result<Recording> {
        while self.advance()? {}
        self.recording()
    }

    pub fn recording(&self) -> Result<Recording> {
        let Reader { builder, source } = &*lock(&self.0);
        let text = match source {
            Source::Folder(folder) => {
                return builder.recording(folder.read == folder.entries.len());
            }
            Source::Reproducer(_, recording) => return Ok(recording.clone()),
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
            Source::Folder(..) | Source::Reproducer(..) => false,
        }
    }

    /// The end of its text, after an empty line for each line before that.
    pub fn tail(&self, most: u64) -> Result<Vec<u8>> {
        let file = match &lock(&self.0).source {
            Source::Text(text) => text.file.clone(),
            Source::Reproducer(log, _) => return Ok(log.clone()),
            Source::Folder(_) => return Ok(Vec::new()),
        };
        let length = file.metadata()?.len();
        let (start, mut bytes, mut chunk) =
            (length.saturating_sub(most), Vec::new(), vec![0; CHUNK]);
        for at in (0..length).step_by(CHUNK) {
            let chunk = &mut chunk[..CHUNK.min((length - at) as usize)];
            file.read_exact_at(chunk, at)?;
            match at + CHUNK as u64 <= start {
                true => bytes.extend(chunk.iter().filter(|&&byte| byte == b'\n')),
                false => bytes.extend_from_slice(chunk),
            }
        }
        Ok(bytes)
    }

    pub fn files(&self) -> Vec<PathBuf> {
        match &lock(&self.0).source {
            Source::Folder(folder) => folder.entries.iter().flat_map(Entry::files).collect(),
            Source::Text(_) | Source::Reproducer(..) => Vec::new(),
        }
    }

    pub(super) fn of_file(file: File, pipe: Option<Pipe>) -> Self {
        Self::new(Source::Text(Stream::new(file, pipe)))
    }

    fn new(source: Source) -> Self {
        Self(Box::new(Mutex::new(Reader { builder: Builder::default(), source })))
    }
}
