//! Splits a line into words, and marks those that its counterpart does not have.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;
use similar::{Algorithm, DiffTag};
use xxhash_rust::xxh3::xxh3_64;

use super::Side::{After, Before};
use super::lineage::Groups;
use super::pairs::Pairs;
use super::{Cell, Mark, Side, Sides};
use crate::ir::lexer::{Lexer, TokenKind};
use crate::ir::parts::{Part, PartKind, parts};
use crate::ir::{ItemId, ItemKind, Mention, Outline, Role, Span, literal};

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

impl Word {
    fn role(&self) -> Option<Role> {
        match self.kind {
            WordKind::Name(mention) => Some(mention.role),
            _ => None,
        }
    }
}

pub fn marked(
    outlines: Sides<&Outline>,
    pairs: &Pairs,
    groups: Option<&Groups>,
    side: Side,
    cell: Cell,
) -> Sides<Vec<Word>> {
    let counterpart = cell.compared_line();
    let name = |of: Side, line| Some(outlines[of].name(outlines[of].owner(line)?));
    // A replaced op is marked as a whole, so its words need only show what is worth a look.
    let groups = groups.filter(|_| {
        cell.mark != Mark::Changed
            && counterpart.is_some_and(|line| name(side.other(), line) != name(side, cell.line))
    });
    let mut words = Sides::from_fn(|of| {
        let line = if of == side { Some(cell.line) } else { counterpart };
        line.map(|line| split(outlines[of], pairs, groups, of, line)).unwrap_or_default()
    });
    if counterpart.is_some() {
        for run in differing_runs(&Sides::from_fn(|side| keys_of(&words[side]))) {
            for side in Side::BOTH {
                words[side][run[side].clone()].iter_mut().for_each(|word| word.is_changed = true);
            }
        }
    }
    if groups.is_some() {
        unmark_incomparable(outlines, &mut words);
    }
    words
}

/// Two kinds of op differ in syntax and in which operands, results and attributes they have, and that is no news.
/// Only what both have is compared. The types of operands are marked where those are defined.
fn unmark_incomparable(outlines: Sides<&Outline>, words: &mut Sides<Vec<Word>>) {
    let texts = Sides::from_fn(|side| texts_of(outlines[side], &words[side]));
    let parts = Sides::from_fn(|side| parts(&texts[side]));
    let [have_same_operands, have_same_results] = [Role::Use, Role::Definition].map(|role| {
        let count =
            |side: Side| words[side].iter().filter(|word| word.role() == Some(role)).count();
        count(Before) == count(After)
    });
    for side in Side::BOTH {
        let other = side.other();
        for part in &parts[side] {
            let has_name = |theirs: &Part| {
                theirs.kind == PartKind::Attribute
                    && texts[other][theirs.words.start] == texts[side][part.words.start]
            };
            let is_comparable = match part.kind {
                PartKind::Head | PartKind::Location => true,
                PartKind::ArgumentType | PartKind::ResultTypes => have_same_results,
                PartKind::Attribute => parts[other].iter().any(has_name),
                PartKind::OperandTypes | PartKind::Separator | PartKind::Opening => false,
            };
            for at in part.words.clone() {
                words[side][at].is_changed &= is_comparable
                    && match words[side][at].role() {
                        Some(Role::Definition) => false,
                        Some(Role::Use) => have_same_operands,
                        _ => !texts[side][at].iter().all(u8::is_ascii_punctuation),
                    };
            }
        }
    }
}

/// What an op's own words mean, apart from the names of values.
#[derive(Default)]
pub struct Meaning {
    pub types: Vec<u64>,
    pub rest: Vec<u64>,
}

pub fn meaning(outline: &Outline, pairs: &Pairs, side: Side, item: ItemId) -> Meaning {
    let mut meaning = Meaning::default();
    for line in outline.own_lines(item) {
        let words = split(outline, pairs, None, side, line);
        let texts = texts_of(outline, &words);
        for part in parts(&texts) {
            let is_type = matches!(
                part.kind,
                PartKind::ArgumentType | PartKind::OperandTypes | PartKind::ResultTypes
            );
            let has_meaning = |&at: &usize| {
                !matches!(words[at].role(), Some(Role::Use | Role::Definition))
                    && words[at].span != outline.item(item).name
                    && !texts[at].iter().all(|byte| b"()[]{},=:".contains(byte))
            };
            let keys = part.words.filter(has_meaning).map(|at| words[at].key);
            if is_type { &mut meaning.types } else { &mut meaning.rest }.extend(keys);
        }
    }
    meaning
}

/// The text of each word. That of a folded literal is all that it stands for.
pub fn texts_of<'a>(outline: &'a Outline, words: &[Word]) -> Vec<&'a [u8]> {
    words.iter().map(|word| outline.slice(word.span)).collect()
}

fn differing_runs(keys: &Sides<Vec<u64>>) -> Vec<Sides<Range<usize>>> {
    let Sides([old, new]) = keys;
    // Most changes put one word in the place of another, and need no search.
    let replaced: Vec<usize> =
        (0..old.len().min(new.len())).filter(|&at| old[at] != new[at]).collect();
    if old.len() == new.len() && replaced.windows(2).all(|pair| pair[1] > pair[0] + 1) {
        return replaced.into_iter().map(|at| Sides::from_fn(|_| at..at + 1)).collect();
    }
    let runs = similar::capture_diff_slices(Algorithm::Myers, old, new);
    let runs = runs.iter().filter(|run| run.tag() != DiffTag::Equal);
    runs.map(|run| Sides([run.old_range(), run.new_range()])).collect()
}

pub fn differ(outlines: Sides<&Outline>, pairs: &Pairs, lines: Sides<u32>) -> bool {
    let keys =
        Sides::from_fn(|side| keys_of(&split(outlines[side], pairs, None, side, lines[side])));
    keys[Before] != keys[After]
}

fn keys_of(words: &[Word]) -> Vec<u64> {
    words.iter().map(|word| word.key).collect()
}

/// With `groups`, all the values of one group count as the same.
fn split(
    outline: &Outline,
    pairs: &Pairs,
    groups: Option<&Groups>,
    side: Side,
    line: u32,
) -> Vec<Word> {
    let is_plain = outline.owner(line).is_some_and(|id| outline.item(id).kind == ItemKind::Line);
    let line = outline.line_span(line);
    let mut mentions = outline.mentions_in(line).iter().peekable();
    let mut lexer = Lexer::within(&outline.text, line);
    if is_plain {
        lexer.keep_comments();
    }
    let mut words = Vec::with_capacity(64);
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
        } else if matches!(token.kind, TokenKind::String | TokenKind::Punct(b'[' | b'{'))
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
                Role::Use
                    if let Some(group) = groups.and_then(|groups| groups.of(side, target.item)) =>
                {
                    FxBuildHasher.hash_one(group)
                }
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
