//! Cuts the text of a log into dumps, and holds only the one that is being read.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

use super::builder::Builder;
use super::dump::{Dump, Place};
use super::header::{Header, headers};
use super::prefix::Prefix;
use crate::ir::MAX_TEXT_BYTES;

pub const CHUNK: usize = 1 << 20;
/// Of what comes before the first header, only the end is searched for diagnostics.
const LONGEST_PREAMBLE: usize = 4 << 20;

/// What is still to be copied into the file, and the same again, to ask whether reading would wait.
pub type Pipe = (Box<dyn Read + Send>, File);

pub struct Stream {
    pub file: Arc<File>,
    pub pipe: Option<Pipe>,
    /// The text since the last header, or since the start.
    pub buffer: Vec<u8>,
    /// Where the buffer starts in the file, and how much of it has been searched for headers.
    offset: u64,
    searched: usize,
    pub header: Option<Header>,
    /// A thread that waits while it prints a dump runs other passes, so their dumps come between
    /// its header and its IR. These are such headers.
    waiting: Vec<Header>,
    pub is_at_end: bool,
}

impl Stream {
    pub fn new(file: File, pipe: Option<Pipe>) -> Self {
        Self {
            file: Arc::new(file),
            pipe,
            buffer: Vec::new(),
            offset: 0,
            searched: 0,
            header: None,
            waiting: Vec::new(),
            is_at_end: false,
        }
    }

    pub fn advance(&mut self, builder: &mut Builder) -> Result<bool> {
        let known = self.buffer.len();
        self.buffer.resize(known + CHUNK, 0);
        let at = self.offset + known as u64;
        let mut length =
            self.file.read_at(&mut self.buffer[known..], at).context("cannot read the log")?;
        if let Some((pipe, _)) = self.pipe.as_mut().filter(|_| length == 0) {
            length = pipe.read(&mut self.buffer[known..]).context("cannot read the log")?;
            self.file
                .write_all_at(&self.buffer[known..known + length], at)
                .context("cannot write the log to a scratch file")?;
        }
        self.buffer.truncate(known + length);
        self.is_at_end = length == 0;
        ensure!(
            self.buffer.len() <= MAX_TEXT_BYTES,
            "one of its dumps is larger than the limit of {} GiB",
            MAX_TEXT_BYTES >> 30
        );

        let end =
            self.buffer[known..].rfind_byte(b'\n').map_or(self.searched, |end| known + end + 1);
        let mut start = 0;
        for (line, header) in headers(&self.buffer[self.searched..end]).collect::<Vec<_>>() {
            let body = start..self.searched + line.start;
            match self.header.replace(header.clone()) {
                Some(earlier) => {
                    let mut waiting = std::mem::take(&mut self.waiting);
                    let dumps = self.dumps(earlier, body, &mut waiting);
                    self.waiting = waiting;
                    dumps.into_iter().try_for_each(|dump| builder.add(dump))?
                }
                None => builder.hear(&cleaned(&self.buffer[body], &header.prefix)),
            }
            start = self.searched + line.end;
        }
        if self.header.is_none() {
            start = end.saturating_sub(LONGEST_PREAMBLE);
        }
        self.buffer.drain(..start);
        (self.offset, self.searched) = (self.offset + start as u64, end - start);
        Ok(length > 0)
    }

    fn dump(&self, header: Header, body: Range<usize>) -> Dump {
        let place = Place::Span(
            self.file.clone(),
            self.offset + body.start as u64..self.offset + body.end as u64,
        );
        Dump::new(header, &self.buffer[body], place)
    }

    fn dumps(&self, header: Header, body: Range<usize>, waiting: &mut Vec<Header>) -> Vec<Dump> {
        let dump = self.dump(header.clone(), body.clone());
        if dump.is_blank && dump.rest.is_empty() {
            waiting.push(header);
            return Vec::new();
        }
        let Some((at, earlier)) = dump.next_op.and_then(|at| Some((at, waiting.pop()?))) else {
            return vec![dump];
        };
        let mut dumps = vec![self.dump(header, body.start..body.start + at)];
        dumps.extend(self.dumps(earlier, body.start + at..body.end, waiting));
        dumps
    }

    /// What follows the last header, and at the end also the headers whose IR never came.
    pub fn last_dumps(&self) -> Vec<Dump> {
        let Some(header) = self.header.clone() else { return Vec::new() };
        let (end, mut waiting) =
            (if self.is_at_end { self.buffer.len() } else { self.searched }, self.waiting.clone());
        let mut dumps = self.dumps(header, 0..end, &mut waiting);
        dumps.extend(waiting.into_iter().map(|header| self.dump(header, 0..0)));
        dumps.retain(|dump| self.is_at_end || dump.text.is_some());
        dumps
    }

    pub fn goes_on_in(&self, path: &Path) -> std::io::Result<bool> {
        let (opened, named) = (self.file.metadata()?, std::fs::metadata(path)?);
        let mut again = vec![0; self.buffer.len()];
        self.file.read_exact_at(&mut again, self.offset)?;
        let has_grown = opened.len() > self.offset + again.len() as u64;
        Ok((opened.dev(), opened.ino()) == (named.dev(), named.ino())
            && has_grown
            && again == self.buffer)
    }
}

fn cleaned(text: &[u8], prefix: &Prefix) -> Vec<u8> {
    bstr::join("\n", text.lines().map(|line| prefix.clean(line)))
}
