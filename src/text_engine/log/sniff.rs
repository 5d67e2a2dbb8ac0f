//! Tells a log from a file of IR.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::ending::Ending;
use super::header::headers;
use super::stream::CHUNK;
use super::{Log, diagnostics};
use crate::ir::MAX_TEXT_BYTES;
use crate::ir::layout::Head;

/// What a stream turned out to be.
pub enum Sniffed {
    Log(Log),
    Other(Vec<u8>),
}

impl Log {
    /// A file is read in place, unless it is not UTF-8.
    pub fn sniff_file(path: &Path) -> Result<Option<Self>> {
        let file = File::open(path)?;
        let mut mark = [0; 2];
        let is_wide =
            file.read_exact_at(&mut mark, 0).is_ok() && matches!(mark, [0xff, 0xfe] | [0xfe, 0xff]);
        if is_wide {
            return Ok(if let Sniffed::Log(log) = Self::sniff(file)? { Some(log) } else { None });
        }
        let (mut sniffer, mut window) = (Sniffer::default(), Vec::new());
        loop {
            let kept = window.len();
            let is_last = (&file).take(CHUNK as u64).read_to_end(&mut window)? == 0;
            let end =
                if is_last { kept } else { window.rfind_byte(b'\n').map_or(0, |end| end + 1) };
            if sniffer.is_log(&window[..end]) {
                return Ok(Some(Self::of_file(file, None)));
            }
            // A header is never that long.
            window.drain(..if window.len() > 2 * CHUNK { window.len() } else { end });
            if is_last {
                return Ok(None);
            }
        }
    }

    /// Reads until it is plain that the stream is a log, or else to its end.
    pub fn sniff(stream: File) -> Result<Sniffed> {
        let tap = stream.try_clone()?;
        let mut stream =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(stream);
        let (mut sniffer, mut bytes, mut seen, mut chunk) =
            (Sniffer::default(), Vec::new(), 0, vec![0; CHUNK]);
        loop {
            let length = stream.read(&mut chunk)?;
            bytes.extend_from_slice(&chunk[..length]);
            ensure!(
                bytes.len() <= MAX_TEXT_BYTES,
                "it is larger than the limit of {} GiB",
                MAX_TEXT_BYTES >> 30
            );
            let lines_end =
                chunk[..length].rfind_byte(b'\n').map(|end| bytes.len() - length + end + 1);
            let end = if length == 0 { bytes.len() } else { lines_end.unwrap_or(seen) };
            if sniffer.is_log(&bytes[std::mem::replace(&mut seen, end)..end]) {
                let mut file =
                    tempfile::tempfile().context("cannot make a scratch file for the log")?;
                file.write_all(&bytes).context("cannot write the log to a scratch file")?;
                return Ok(Sniffed::Log(Self::of_file(file, Some((Box::new(stream), tap)))));
            }
            if length == 0 {
                return Ok(Sniffed::Other(bytes));
            }
        }
    }
}

/// A file of IR may start with the header of the dump that it was taken from.
#[derive(Default)]
struct Sniffer {
    has_started: bool,
    has_header: bool,
    /// Whether the op below the header has ended, and no `// -----` has begun another case.
    is_past_dump: bool,
}

impl Sniffer {
    /// Takes the next whole lines.
    fn is_log(&mut self, lines: &[u8]) -> bool {
        let is_code =
            |line: &[u8]| !line.trim().is_empty() && !line.trim_start().starts_with(b"//");
        let is_log = headers(lines).any(|(line, _)| {
            let has_started = std::mem::replace(&mut self.has_started, true);
            self.has_header = true;
            has_started || lines[..line.end].lines().any(is_code)
        });
        self.has_started |= lines.lines().any(is_code);
        is_log || (self.has_header && lines.lines().any(|line| self.is_result(line)))
    }

    /// With `2>&1`, the tool's result follows the only dump of a single pass. So may its failure.
    fn is_result(&mut self, line: &[u8]) -> bool {
        let starts_module = !line.starts_with(b" ") && Head::of(line).is_module();
        let is_result = self.is_past_dump && (starts_module || tells_of_failure(line));
        self.is_past_dump =
            (self.is_past_dump || line.starts_with(b"}")) && !line.starts_with(b"// -----");
        is_result
    }
}

fn tells_of_failure(line: &[u8]) -> bool {
    if matches!(line, [] | [b' ' | b'#' | b'/', ..]) {
        return false;
    }
    let mut ending = Ending::default();
    ending.hear(line);
    !ending.is_empty() || diagnostics::parse(line).iter().any(|said| said.is_error())
}
