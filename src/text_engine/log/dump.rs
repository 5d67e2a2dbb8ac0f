//! One dump: where its text is, and all that ordering it needs.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

use super::header::Header;
use super::module;
use super::prefix::Prefix;
use super::scan::{Summary, scan};
use crate::files;
use crate::ir::aliases;

#[derive(Clone)]
pub enum Place {
    /// A part of a log. The file stays open in case it is renamed.
    Span(Arc<File>, Range<u64>),
    File(PathBuf),
    /// One of the dumps in a file of a folder.
    Part(PathBuf, Range<usize>),
}

#[derive(Clone)]
pub struct Dump {
    pub header: Header,
    /// `None` if it is cut off.
    pub text: Option<Arc<Text>>,
    /// Under module scope, the whole module around that.
    pub surroundings: Option<Arc<Text>>,
    /// What else was written, up to the next header.
    pub rest: Vec<u8>,
    /// Where in that text an op with no header starts.
    pub next_op: Option<usize>,
    /// Whether no IR at all follows the header.
    pub is_blank: bool,
}

/// An op's text, which is read again whenever it is needed.
pub struct Text {
    pub summary: Summary,
    pub hash: u64,
    place: Place,
    prefix: Prefix,
    /// The op to take out of it, and its symbol.
    part: Option<(String, String)>,
}

impl Dump {
    /// `bytes` is what stands at `place`.
    pub fn new(header: Header, bytes: &[u8], place: Place) -> Self {
        let scanned = scan(bytes, &header.prefix, matches!(place, Place::File(_)));
        let text = |ir: &[u8], summary, part| {
            Arc::new(Text {
                summary,
                hash: xxh3_64(ir),
                place: place.clone(),
                prefix: header.prefix.clone(),
                part,
            })
        };
        let whole = (!scanned.is_cut).then(|| text(&scanned.ir, scanned.summary.clone(), None));
        let scope = header
            .scope
            .as_ref()
            .filter(|scope| !scanned.is_cut && scanned.summary.is_module && !scope.1.is_empty());
        let part = scope.and_then(|scope| {
            let ir = module::extract(&aliases::inlined(scanned.ir.to_vec()), scope)?;
            Some(text(&ir, scan(&ir, &Prefix::default(), false).summary, Some(scope.clone())))
        });
        let (text, surroundings) = if part.is_some() { (part, whole) } else { (whole, None) };
        let (is_blank, next_op) = (scanned.ir.is_empty(), scanned.next_op);
        Self { header, text, surroundings, rest: scanned.rest, next_op, is_blank }
    }

    /// The whole module, if the dump has that.
    pub fn module(&self) -> Option<&Arc<Text>> {
        self.surroundings.as_ref().or(self.text.as_ref().filter(|text| text.summary.is_module))
    }
}

impl Text {
    pub fn read(&self) -> Result<Vec<u8>> {
        let bytes = match &self.place {
            Place::File(path) => files::read(path)?,
            Place::Part(path, range) => {
                files::read(path)?.get(range.clone()).unwrap_or_default().to_vec()
            }
            Place::Span(file, range) => {
                let mut bytes = vec![0; (range.end - range.start) as usize];
                file.read_exact_at(&mut bytes, range.start)
                    .context("the log is shorter than it was")?;
                bytes
            }
        };
        let mut ir =
            scan(&bytes, &self.prefix, matches!(self.place, Place::File(_))).ir.into_owned();
        if let Some(part) = &self.part {
            ir = module::extract(&aliases::inlined(ir), part).unwrap_or_default();
        }
        ensure!(xxh3_64(&ir) == self.hash, "the dump has changed since it was opened");
        Ok(ir)
    }

    /// Whether two dumps can be of one op. Ops that hold functions are known by those.
    pub fn is_same_op(&self, other: &Self) -> bool {
        let (this, other) = (&self.summary, &other.summary);
        let shares = this.functions.iter().any(|function| other.functions.contains(function));
        this.symbol == other.symbol
            && (this.op == other.op || this.is_generic != other.is_generic)
            && (shares || this.functions.is_empty() || other.functions.is_empty())
    }
}
