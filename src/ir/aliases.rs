//! Puts what each alias stands for in its place.
//!
//! MLIR prints a module with aliases and a function of it without, so only then can one go into the other.

use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::Span;
use super::lexer::{Lexer, TokenKind};

/// Aliases of debug information share their parts, and could unfold without end. A longer one is kept.
pub(super) const LONGEST: usize = 4096;

pub fn inlined(text: Vec<u8>) -> Vec<u8> {
    inline(text, is_definition)
}

/// What each alias stands for, with the aliases in that inlined.
pub fn values(text: &[u8]) -> FxHashMap<&[u8], Vec<u8>> {
    values_of(text, is_definition)
}

pub fn is_definition(line: &&[u8]) -> bool {
    matches!(line, [b'#' | b'!', second, ..] if *second != b'-')
}

pub fn locations_inlined(text: Vec<u8>) -> Vec<u8> {
    inline(text, |line| line.starts_with(b"#loc") && line.contains_str(" = loc("))
}

fn values_of(text: &[u8], is_alias: fn(&&[u8]) -> bool) -> FxHashMap<&[u8], Vec<u8>> {
    let mut values: FxHashMap<&[u8], Vec<u8>> = FxHashMap::default();
    for (name, value) in text.lines().filter(is_alias).filter_map(|line| line.split_once_str(" = "))
    {
        // Where a location is used, its `loc(…)` is there already.
        let inner = value.strip_prefix(b"loc(").and_then(|inner| inner.strip_suffix(b")"));
        let mut expanded = Vec::new();
        expand(inner.unwrap_or(value), &values, &mut expanded);
        values.extend((expanded.len() <= LONGEST).then_some((name, expanded)));
    }
    values
}

fn inline(text: Vec<u8>, is_alias: fn(&&[u8]) -> bool) -> Vec<u8> {
    let values = values_of(&text, is_alias);
    if values.is_empty() {
        return text;
    }
    let mut out = Vec::with_capacity(text.len() * 5 / 4);
    for line in text.lines_with_terminator() {
        let name = Some(line).filter(is_alias).and_then(|line| line.split_once_str(" = "));
        if !name.is_some_and(|(name, _)| values.contains_key(name)) {
            expand(line, &values, &mut out);
        }
    }
    out
}

fn expand(line: &[u8], values: &FxHashMap<&[u8], Vec<u8>>, out: &mut Vec<u8>) {
    let mut copied = 0;
    if memchr::memchr2(b'#', b'!', line).is_some() {
        let mut lexer = Lexer::within(line, Span::new(0, line.len()));
        while let Some(token) = lexer.next() {
            let range = token.span.range();
            let is_use = token.kind == TokenKind::Alias && line.get(range.end) != Some(&b'<');
            if let Some(value) = values.get(lexer.text(token)).filter(|_| is_use) {
                // A location can also be an attribute, and then needs its keyword back.
                let is_bare = line[range.clone()].starts_with(b"#loc")
                    && line[..range.start].ends_with(b"= ");
                let (open, close): (&[u8], &[u8]) =
                    if is_bare { (b"loc(", b")") } else { (b"", b"") };
                [&line[copied..range.start], open, value, close]
                    .iter()
                    .for_each(|part| out.extend_from_slice(part));
                copied = range.end;
            }
        }
    }
    out.extend_from_slice(&line[copied..]);
}
