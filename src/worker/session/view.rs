//! Prints the module for reading, without paying for its weights.
//!
//! The printer is told to elide large constants and to give each an alias that holds a digest of
//! its data. Each use of such an alias is then replaced by a summary.

use anyhow::{Context, Result};
use bstr::ByteSlice;
use melior::ir::AttributeLike;
use melior::ir::operation::OperationLike;
use passwalk::engine::protocol::{Bytes, HiddenOp, PrintFlags, PrintedOp, Texts, View, ViewStyle};
use passwalk::ir::literal;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::edge::constant::Constant;
use crate::edge::maps::ByAddress;
use crate::edge::module::PrintObserver;
use crate::edge::ops::address_of;
use crate::ir::locations::Origins;
use crate::session::Session;

/// MLIR prints constants with more elements than this in hexadecimal, which nobody reads.
const MOST_ELEMENTS_SHOWN: i64 = 100;
const ALIAS: &[u8] = b"#passwalk_constant_";

/// The constants that views and flows have withheld. Their data never changes, so each is hashed once.
#[derive(Default)]
pub struct Constants {
    digests: FxHashMap<usize, u64>,
    by_digest: FxHashMap<u64, Withheld>,
}

struct Withheld {
    constant: Constant,
    summary: String,
}

pub fn view(session: &mut Session, style: ViewStyle) -> View {
    let is_invalid = !session.is_verified && !session.module.root.verify();
    // The step has already said why it is invalid.
    session.diagnostics.discard();
    let flags = PrintFlags {
        generic: style.generic || is_invalid,
        locations: style.locations,
        elide_elements_above: Some(MOST_ELEMENTS_SHOWN),
        elide_resources_above: Some(0),
        ..PrintFlags::default()
    };
    let op_count = if session.follows_ops { session.census.ops.len() } else { 0 };
    let lines = ByAddress::with_capacity_and_hasher(op_count, Default::default());
    let mut observer = Observer { constants: &mut session.constants, lines, op_count };
    let printed = session.module.print(flags, true, Some(&mut observer));
    let lines = observer.lines;
    let (text, lines_removed) = session.constants.summarize(printed);

    let (mut texts, mut origins) = (Texts::default(), Origins::default());
    let mut ops = Vec::with_capacity(lines.len());
    for op in &session.census.ops {
        let Some(line) = lines.get(&op.address) else { continue };
        let origin = origins.of(op.name, op.location, &mut texts);
        ops.push(PrintedOp { id: op.id, line: line.saturating_sub(lines_removed), origin });
    }
    ops.sort_by_key(|op| op.line);
    let has_hidden = ops.len() < op_count;
    let hidden_ops =
        if has_hidden { hidden_ops(session, &lines, lines_removed) } else { Vec::new() };
    View { text: Bytes::from(text), ops, hidden_ops, texts, is_invalid }
}

fn hidden_ops(session: &Session, lines: &ByAddress<u32>, lines_removed: u32) -> Vec<HiddenOp> {
    let (mut records, mut hidden) = (session.census.ops.iter(), Vec::new());
    session.module.for_each_op(|op| {
        let Some(record) = records.next().filter(|op| !lines.contains_key(&op.address)) else {
            return;
        };
        let mut holders = std::iter::successors(op.parent_operation(), |op| op.parent_operation());
        let line = holders.find_map(|holder| lines.get(&address_of(holder)));
        hidden.extend(
            line.map(|line| HiddenOp { id: record.id, line: line.saturating_sub(lines_removed) }),
        );
    });
    hidden
}

/// The whole of a withheld constant, as numbers where MLIR can print them.
pub fn constant(session: &mut Session, digest: u64) -> Result<Bytes> {
    if !session.constants.by_digest.contains_key(&digest) {
        view(session, ViewStyle { generic: true, locations: false });
    }
    Ok(Bytes::from(session.constants.find(digest)?.text()))
}

struct Observer<'a> {
    constants: &'a mut Constants,
    lines: ByAddress<u32>,
    op_count: usize,
}

impl PrintObserver for Observer<'_> {
    fn name_constant(&mut self, constant: Constant) -> Option<u64> {
        let is_withheld = if constant.is_resource() {
            constant.has_bytes()
        } else {
            constant.length() > MOST_ELEMENTS_SHOWN
        };
        is_withheld.then(|| self.constants.remember(constant))
    }

    fn op_count(&self) -> usize {
        self.op_count
    }

    fn place_op(&mut self, address: usize, line: u32) {
        self.lines.insert(address, line);
    }
}

impl Constants {
    /// Returns the digest by which it can be found again, even once no op has it.
    pub fn remember(&mut self, constant: Constant) -> u64 {
        let address = constant.attribute().to_raw().ptr.addr();
        if let Some(&digest) = self.digests.get(&address) {
            return digest;
        }
        let is_resource = constant.is_resource();
        let data = if constant.has_bytes() { constant.bytes() } else { constant.text().into() };
        let shaped_type = constant.attribute().r#type().to_string();
        let digest = xxh3_64_with_seed(&data, xxh3_64(shaped_type.as_bytes()));
        let keyword = if is_resource { "dense_resource" } else { "dense" };
        let summary =
            format!("{keyword}<{}> : {shaped_type}", literal::withheld(data.len(), digest));
        // A pass can give a resource new data.
        if !is_resource {
            self.digests.insert(address, digest);
        }
        self.by_digest.insert(digest, Withheld { constant, summary });
        digest
    }

    pub fn find(&self, digest: u64) -> Result<Constant> {
        Ok(self.by_digest.get(&digest).context("this step has no such constant")?.constant)
    }

    /// Replaces our aliases with summaries, and says how many lines of definitions that removed.
    fn summarize(&self, printed: Vec<u8>) -> (Vec<u8>, u32) {
        if self.by_digest.is_empty() {
            return (printed, 0);
        }
        let mut text = Vec::with_capacity(printed.len());
        let (mut copied, mut lines_removed) = (0, 0);
        for at in printed.find_iter(ALIAS) {
            let name = &printed[at + ALIAS.len()..];
            let digits = name.iter().take_while(|byte| byte.is_ascii_digit()).count();
            let digest = name[..digits].to_str().ok().and_then(|digits| digits.parse().ok());
            let Some(withheld) =
                digest.and_then(|digest| self.by_digest.get(&digest)).filter(|_| at >= copied)
            else {
                continue;
            };
            text.extend_from_slice(&printed[copied..at]);
            // Equal constants with two aliases get a number after the name.
            let length =
                name.iter().take_while(|&&byte| byte == b'_' || byte.is_ascii_digit()).count();
            copied = at + ALIAS.len() + length;
            if (at == 0 || printed[at - 1] == b'\n') && printed[copied..].starts_with(b" = ") {
                copied += printed[copied..].find_byte(b'\n').map_or(0, |end| end + 1);
                lines_removed += 1;
            } else {
                text.extend_from_slice(withheld.summary.as_bytes());
            }
        }
        text.extend_from_slice(&printed[copied..]);
        (text, lines_removed)
    }
}
