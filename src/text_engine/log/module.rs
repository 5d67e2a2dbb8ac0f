//! Puts a module together from its last whole dump and the dumps of single ops since.

use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::dump::Text;
use super::prefix::Prefix;
use super::scan::scan;
use super::spelling::Spelling;
use crate::ir::aliases;
use crate::ir::layout::{Head, indentation, opens_region};
use crate::text_engine::abbreviation::abbreviated;

/// The ops that one pass left.
pub type Pieces = Arc<[Arc<Text>]>;

#[derive(Clone, Default)]
pub struct Module {
    /// `None` if the log has so far shown only parts of it.
    pub whole: Option<Arc<Text>>,
    pub patches: Vec<Pieces>,
}

pub struct Assembled {
    pub text: Vec<u8>,
    /// The ops that could stand in several places, and so were left out.
    pub unplaced: Vec<String>,
}

/// An op in a text.
struct Found<'a> {
    head: Head<'a>,
    depth: usize,
    bytes: Range<usize>,
}

impl Found<'_> {
    /// The op's text without its indentation, as a dump of it alone would have it.
    fn at_margin(&self, text: &[u8]) -> Vec<u8> {
        let lines = text[self.bytes.clone()].lines_with_terminator();
        lines.map(|line| &line[indentation(line).min(self.depth)..]).collect::<Vec<_>>().concat()
    }
}

impl Module {
    pub fn patched(&self, pieces: Pieces) -> Self {
        let mut patches = self.patches.clone();
        patches.pop_if(|last| are_same_ops(last, &pieces));
        patches.push(pieces);
        Self { whole: self.whole.clone(), patches }
    }

    /// Whether any of its latest dumps is in generic form.
    pub fn has_generic_dump(&self) -> bool {
        let latest = self.patches.last().map_or(self.whole.as_slice(), |pieces| pieces);
        latest.iter().any(|text| text.summary.is_generic)
    }

    /// The module as a compiler would print it whole, with its aliases.
    pub fn text(&self) -> Result<Vec<u8>> {
        let whole = self.whole_text()?;
        if self.patches.is_empty() {
            return Ok(whole);
        }
        Ok(abbreviated(&self.patch_all(whole.clone())?.text, &whole))
    }

    /// The module with its aliases inlined.
    pub fn assemble(&self) -> Result<Assembled> {
        self.patch_all(self.whole_text()?)
    }

    fn whole_text(&self) -> Result<Vec<u8>> {
        self.whole.as_ref().map_or(Ok(b"module {\n}\n".to_vec()), |whole| whole.read())
    }

    fn patch_all(&self, whole: Vec<u8>) -> Result<Assembled> {
        let spelling = if self.patches.is_empty() { None } else { Spelling::of(&whole) };
        let mut text = aliases::inlined(whole);
        let mut unplaced = Vec::new();
        for pieces in &self.patches {
            text = patch(&text, pieces, &mut unplaced)?;
        }
        if let Some(spelling) = spelling {
            text = spelling.applied(&text);
        }
        Ok(Assembled { text, unplaced })
    }
}

/// Both are in the order of their symbols.
pub fn are_same_ops(some: &[Arc<Text>], others: &[Arc<Text>]) -> bool {
    some.len() == others.len() && some.iter().zip(others).all(|(a, b)| a.is_same_op(b))
}

/// The only op of this name and symbol inside a module, at the margin.
pub fn extract(text: &[u8], (op, symbol): &(String, String)) -> Option<Vec<u8>> {
    let [found] =
        &find(text, |head| head.symbol == symbol.as_bytes() && head.is_named(op.as_bytes()))[..]
    else {
        return None;
    };
    Some(found.at_margin(text))
}

/// The ops of a module that have the symbols of these, in the order of those.
pub fn only(text: &[u8], pieces: &[Arc<Text>]) -> Vec<u8> {
    let is_shown = |head: &Head| {
        let found = pieces.binary_search_by(|piece| piece.summary.symbol[..].cmp(head.symbol));
        found.is_ok_and(|at| head.is_function() || head.is_named(&pieces[at].summary.op))
    };
    let mut found = find(text, is_shown);
    found.sort_by_key(|found| found.head.symbol);
    found.iter().flat_map(|found| found.at_margin(text)).collect()
}

/// The ops below the margin that are wanted, outer ones first.
fn find<'a>(text: &'a [u8], is_wanted: impl Fn(&Head) -> bool) -> Vec<Found<'a>> {
    let (mut found, mut open, mut start) = (Vec::<Found>::new(), Vec::new(), 0);
    let has_wrapper = !text
        .lines()
        .filter(|line| matches!(line.first(), Some(b'a'..=b'z' | b'"')))
        .any(|line| !Head::of(line).is_module());
    for line in text.lines_with_terminator() {
        let (depth, end) = (indentation(line), start + line.len());
        let code = line[depth..].trim_ascii_end();
        match code.first() {
            Some(b'}') if !opens_region(code) => {
                if let Some(at) = open.pop_if(|&mut at: &mut usize| found[at].depth == depth) {
                    found[at].bytes.end = end;
                }
            }
            Some(b'a'..=b'z' | b'A'..=b'Z' | b'"') if depth > 0 || !has_wrapper => {
                let head = Head::of(code);
                if is_wanted(&head) {
                    open.extend(opens_region(code).then_some(found.len()));
                    found.push(Found { head, depth, bytes: start..end });
                }
            }
            _ => {}
        }
        start = end;
    }
    found
}

/// An op that the module lacks goes at its end.
fn patch(text: &[u8], pieces: &[Arc<Text>], unplaced: &mut Vec<String>) -> Result<Vec<u8>> {
    let mut places: FxHashMap<&[u8], Vec<Found>> =
        pieces.iter().map(|piece| (&piece.summary.symbol[..], Vec::new())).collect();
    let mut names: Vec<&[u8]> = pieces.iter().map(|piece| &piece.summary.op[..]).collect();
    names.dedup();
    let is_wanted = |head: &Head| {
        places.contains_key(head.symbol)
            && (head.is_function() || names.iter().any(|name| head.is_named(name)))
    };
    for found in find(text, is_wanted) {
        places
            .entry(places.get_key_value(found.head.symbol).map_or(&[][..], |entry| entry.0))
            .or_default()
            .push(found);
    }
    let end =
        text.rfind("\n}").filter(|_| text.contains_str("module")).map_or(text.len(), |at| at + 1);
    let mut changes = Vec::new();
    for piece in pieces {
        let summary = &piece.summary;
        let mut fitting: Vec<&Found> = places[&summary.symbol[..]].iter().collect();
        // A pass that the log leaves out may have given a function another dialect.
        if fitting.iter().any(|found| found.head.is_named(&summary.op))
            || !summary.op.ends_with(b"func")
        {
            fitting.retain(|found| found.head.is_named(&summary.op));
        }
        if fitting.len() > 1 {
            fitting.retain(|found| holds_any(&found.at_margin(text), piece));
        }
        let (bytes, depth, dialect) = match fitting[..] {
            // A dump of its own says `module`, where inside most ops it must be `builtin.module`.
            [found] => {
                let dialect = found.head.op.strip_suffix(&summary.op[..]).unwrap_or_default();
                (
                    found.bytes.clone(),
                    found.depth,
                    if dialect.ends_with(b".") { dialect } else { &[] },
                )
            }
            [] if places[&summary.symbol[..]].len() < 2 => {
                (end..end, if end < text.len() { 2 } else { 0 }, &[][..])
            }
            _ => {
                unplaced.push(format!("{} @{}", summary.op.as_bstr(), summary.symbol.as_bstr()));
                continue;
            }
        };
        changes.push((bytes, depth, dialect, piece));
    }
    changes.sort_by_key(|change| change.0.start);
    let (mut out, mut copied) = (Vec::with_capacity(text.len() * 9 / 8), 0);
    for (bytes, depth, mut dialect, piece) in changes {
        let Some(between) = text.get(copied..bytes.start) else { continue };
        out.extend_from_slice(between);
        for line in aliases::inlined(piece.read()?).lines_with_terminator() {
            out.resize(out.len() + depth, b' ');
            if line.starts_with(&piece.summary.op) {
                out.extend_from_slice(std::mem::take(&mut dialect));
            }
            out.extend_from_slice(line);
        }
        copied = bytes.end;
    }
    out.extend_from_slice(&text[copied..]);
    Ok(out)
}

fn holds_any(op: &[u8], piece: &Text) -> bool {
    let functions = scan(op, &Prefix::default(), false).summary.functions;
    piece.summary.functions.iter().any(|function| functions.contains(function))
}
