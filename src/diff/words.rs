//! Splits a line into words, and marks those that its counterpart does not have.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use similar::{Algorithm, DiffTag};
use xxhash_rust::xxh3::xxh3_64;

use super::Side::{After, Before};
use super::pairs::Pairs;
use super::{Cell, Mark, Side, Sides};
use crate::ir::lexer::{Kind, Lexer};
use crate::ir::{Mention, Outline, Role, Span, literal};

/// The rest of a line with more words than this is one word, so that showing it stays quick.
const MOST_WORDS: usize = 4000;

pub struct Word {
    pub span: Span,
    pub kind: WordKind,
    pub is_changed: bool,
    /// Equal for two words that mean the same, whatever they are called.
    key: u64,
}

pub enum WordKind {
    Plain,
    Name(Mention),
    /// A long literal, with the summary to show in its place.
    Folded(String),
}

pub fn marked(outlines: Sides<&Outline>, pairs: &Pairs, side: Side, cell: Cell) -> Vec<Word> {
    let mut words = split(outlines[side], pairs, side, cell.line);
    if cell.mark == Mark::Changed
        && let Some(counterpart) = cell.counterpart
    {
        let mut keys = Sides([Vec::new(), Vec::new()]);
        keys[side] = keys_of(&words);
        keys[side.other()] =
            keys_of(&split(outlines[side.other()], pairs, side.other(), counterpart));
        for run in similar::capture_diff_slices(Algorithm::Myers, &keys[Before], &keys[After]) {
            let (tag, old, new) = run.as_tag_tuple();
            if tag != DiffTag::Equal {
                words[Sides([old, new])[side].clone()].iter_mut().for_each(|w| w.is_changed = true);
            }
        }
    }
    words
}

pub fn differ(outlines: Sides<&Outline>, pairs: &Pairs, lines: Sides<u32>) -> bool {
    let keys = Sides::from_fn(|side| keys_of(&split(outlines[side], pairs, side, lines[side])));
    keys[Before] != keys[After]
}

fn keys_of(words: &[Word]) -> Vec<u64> {
    words.iter().map(|word| word.key).collect()
}

fn split(outline: &Outline, pairs: &Pairs, side: Side, line: u32) -> Vec<Word> {
    let line = outline.line_span(line);
    let mut mentions = outline.mentions_in(line).iter().peekable();
    let mut lexer = Lexer::within(&outline.text, line);
    let mut words = Vec::new();
    let mut next_foldable = line.start;
    while let Some(token) = lexer.next() {
        let (mut span, mut kind) = (token.span, WordKind::Plain);
        let rest = Span { end: line.end, ..span };
        if words.len() == MOST_WORDS {
            let digest = xxh3_64(outline.slice(rest)) >> 32;
            kind = WordKind::Folded(format!("…{} more bytes #{digest:08x}", rest.range().len()));
            span = rest;
        } else if let Some(mention) = mentions.next_if(|mention| mention.span == span) {
            kind = WordKind::Name(*mention);
        } else if matches!(token.kind, Kind::String | Kind::Punct(b'[' | b'{'))
            && span.start >= next_foldable
        {
            match literal::fold(outline.slice(rest), span.range().len()) {
                Ok(folded) => {
                    span.end = span.start + folded.length as u32;
                    kind = WordKind::Folded(folded.summary);
                }
                Err(length) => next_foldable = span.start + length as u32,
            }
        }
        lexer.seek(span.end);
        let key = match kind {
            WordKind::Name(Mention { role, target: Some(target), .. }) => match role {
                Role::Definition => 0,
                Role::AliasUse => outline.item(target.item).shape,
                Role::Use => match pairs.shared(side, target) {
                    Some(shared) => FxBuildHasher.hash_one(shared),
                    None => 1 + side as u64,
                },
            },
            _ => xxh3_64(outline.slice(span)),
        };
        words.push(Word { span, kind, is_changed: false, key });
    }
    words
}
