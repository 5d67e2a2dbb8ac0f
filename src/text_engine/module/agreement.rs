//! Whether an op in generic form says what an op in custom syntax said, as far as text can tell.
//!
//! Both forms write operands, types, numbers, strings and dictionaries alike. A keyword of custom
//! syntax can be anything in generic form, and a default is left out, so those cannot be compared.

use std::ops::Range;

use bstr::ByteSlice;

use super::TextModule;
use super::lineage::Identity;
use crate::diff::Side::{After, Before};
use crate::diff::{Side, Sides};
use crate::ir::lexer::{Lexer, Token, TokenKind};
use crate::ir::{ItemId, ItemKind};

/// Custom syntax mostly leaves out the type of a comparison, a size or a token.
const IMPLIED_TYPES: [&str; 3] = ["i1", "index", "token"];
const NEVER_PRINTED: &[u8] = b"linalg.memoized_indexing_maps";

pub struct Agreement<'a> {
    modules: Sides<&'a TextModule>,
    identity: &'a Identity<'a>,
    /// For each op before, those that use its results.
    users: Vec<Vec<usize>>,
    /// Without properties, an op's own attributes share one dictionary with the others.
    has_properties: bool,
}

/// The tokens of an op after its name.
struct Words<'a> {
    text: &'a [u8],
    tokens: Vec<Token>,
}

impl<'a> Agreement<'a> {
    pub fn new(modules: Sides<&'a TextModule>, identity: &'a Identity<'a>) -> Self {
        let before = identity.graphs[Before];
        let mut users = vec![Vec::new(); before.ops.len()];
        for user in 0..before.ops.len() {
            before.definers(user).for_each(|definer| users[definer].push(user));
        }
        let has_properties = modules[After].outline.text.contains_str(") <{");
        Self { modules, identity, users, has_properties }
    }

    /// Takes the op's position in each text.
    pub fn holds(&self, op: Sides<usize>) -> bool {
        let (identity, Sides([before, after])) = (self.identity, self.identity.graphs);
        let operands = before.operands(op[Before]).iter().map(|&value| identity.value_after(value));
        if self.modules[Before].is_generic(op[Before])
            || !self.modules[After].is_generic(op[After])
            || before.ops[op[Before]].location != after.ops[op[After]].location
            || !operands.eq(after.operands(op[After]).iter().copied().map(Some))
        {
            return false;
        }
        let (custom, generic) = (self.words(Before, op[Before]), self.words(After, op[After]));
        let mut attributes = generic.dictionary_entries().into_iter().filter(|entry| {
            let name = generic.text_of(entry.start..entry.start + 1);
            name != NEVER_PRINTED && (self.has_properties || name.contains(&b'.'))
        });
        let is_known = |result_type: &[u8]| {
            let mut ops = self.users[op[Before]].iter().chain([&op[Before]]);
            let ends = || result_type.trim_end_with(|c| c == '>').split_str(",");
            IMPLIED_TYPES.iter().any(|implied| ends().any(|it| it.ends_with_str(implied)))
                || ops.any(|&at| self.words(Before, at).outer_lines().contains_str(result_type))
        };
        custom.literals().into_iter().all(|literal| generic.has(&custom, literal))
            && custom
                .dictionary_entries()
                .into_iter()
                .all(|entry| generic.has_entry(&custom, entry))
            && attributes.all(|entry| custom.has_entry(&generic, entry))
            && generic.result_types().into_iter().all(|range| is_known(generic.text_of(range)))
    }

    /// In generic form, the arguments that a header would name are in the labels.
    fn words(&self, side: Side, at: usize) -> Words<'a> {
        let (outline, op) = (&*self.modules[side].outline, self.modules[side].ops[at]);
        let is_label = |&id: &ItemId| {
            side == After
                && outline.item(id).kind == ItemKind::Label
                && outline.item(id).parent == Some(op)
        };
        let labels =
            (op + 1..outline.item(op).end).filter(is_label).map(|id| outline.item(id).line);
        let mut lines = Vec::from_iter(outline.own_lines(op).chain(labels));
        lines.sort_unstable();
        let tokens = lines
            .into_iter()
            .flat_map(|line| Lexer::within(&outline.text, outline.line_span(line)));
        let tokens = tokens.filter(|token| token.span.start >= outline.item(op).name.end).collect();
        Words { text: &outline.text, tokens }
    }
}

impl<'a> Words<'a> {
    fn kind(&self, at: usize) -> TokenKind {
        self.tokens.get(at).map_or(TokenKind::End, |token| token.kind)
    }

    fn text_of(&self, range: Range<usize>) -> &'a [u8] {
        match &self.tokens[range] {
            [] => b"",
            [first, .., last] | [first @ last] => {
                &self.text[first.span.start as usize..last.span.end as usize]
            }
        }
    }

    /// Its first line and its last, and so not its regions.
    fn outer_lines(&self) -> Vec<u8> {
        let text = self.text_of(0..self.tokens.len());
        [text.lines().next(), text.lines().next_back()].map(Option::unwrap_or_default).concat()
    }

    /// A symbol is a string in generic form, and custom syntax may leave out an attribute's dialect.
    fn key(&self, at: usize) -> &'a [u8] {
        let text = self.text_of(at..at + 1);
        match self.kind(at) {
            TokenKind::Alias => text.rsplit_str(".").next().unwrap_or(text),
            _ => text.trim_with(|c| c == '@' || c == '"'),
        }
    }

    fn has(&self, other: &Words, run: Range<usize>) -> bool {
        let mut starts = 0..(self.tokens.len() + 1).saturating_sub(run.len());
        starts.any(|start| {
            run.clone().zip(start..).all(|(theirs, ours)| other.key(theirs) == self.key(ours))
        })
    }

    /// Custom syntax may write `"parallel"` for `#linalg.iterator_type<parallel>`.
    fn has_entry(&self, other: &Words, entry: Range<usize>) -> bool {
        let (ours, theirs) = (self.bare_keys(0..self.tokens.len()), other.bare_keys(entry));
        theirs.is_empty() || ours.windows(theirs.len()).any(|run| run == theirs)
    }

    /// Without angle brackets, and without the names of the attributes that they belong to.
    fn bare_keys(&self, range: Range<usize>) -> Vec<&'a [u8]> {
        let is_bare = |&at: &usize| match self.kind(at) {
            TokenKind::Alias => self.kind(at + 1) != TokenKind::Punct(b'<'),
            kind => !matches!(kind, TokenKind::Punct(b'<' | b'>')),
        };
        range.filter(is_bare).map(|at| self.key(at)).collect()
    }

    /// The token after the brackets that open at a token, or else after that token.
    fn skip(&self, start: usize) -> usize {
        let mut depth = 0;
        let closes = |&at: &usize| {
            match self.kind(at) {
                TokenKind::Punct(b'(' | b'[' | b'{' | b'<') => depth += 1,
                // An integer set compares with `>=`.
                TokenKind::Punct(b'>') if self.kind(at + 1) == TokenKind::Punct(b'=') => {}
                TokenKind::Punct(b')' | b']' | b'}' | b'>') => depth -= 1,
                _ => {}
            }
            depth <= 0
        };
        (start..self.tokens.len()).find(closes).map_or(self.tokens.len(), |last| last + 1)
    }

    /// Splits a range at the commas that are outside all brackets.
    fn items(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let (mut items, mut start, mut at) = (Vec::new(), range.start, range.start);
        while at < range.end {
            if self.kind(at) == TokenKind::Punct(b',') {
                items.push(start..at);
                start = at + 1;
            }
            at = self.skip(at);
        }
        items.extend((start < range.end).then_some(start..range.end));
        items
    }

    /// The types, strings, symbols and lists of numbers.
    fn literals(&self) -> Vec<Range<usize>> {
        let (mut literals, mut at) = (Vec::new(), 0);
        while at < self.tokens.len() {
            let mut end = at + 1;
            let is_literal = match self.kind(at) {
                TokenKind::Word | TokenKind::Alias if self.kind(end) == TokenKind::Punct(b'<') => {
                    end = self.skip(end);
                    true
                }
                TokenKind::Number => {
                    while [self.kind(end), self.kind(end + 1)]
                        == [TokenKind::Punct(b','), TokenKind::Number]
                    {
                        end += 2;
                    }
                    true
                }
                TokenKind::Word => match self.key(at) {
                    b"true" | b"false" | b"index" => true,
                    [b'b' | b's' | b'u', b'f' | b'i', digit, ..] | [b'f' | b'i', digit, ..] => {
                        digit.is_ascii_digit()
                    }
                    _ => false,
                },
                kind => matches!(kind, TokenKind::String | TokenKind::Symbol | TokenKind::Alias),
            };
            literals.extend(is_literal.then_some(at..end));
            at = end;
        }
        literals
    }

    /// The entries of the dictionaries that are not the value of something else.
    fn dictionary_entries(&self) -> Vec<Range<usize>> {
        let (mut entries, mut at) = (Vec::new(), 0);
        while at < self.tokens.len() {
            let opens_region = self.tokens.get(at + 1).is_none_or(|next| next.starts_line);
            at = match self.kind(at) {
                TokenKind::Punct(b'<') => self.skip(at),
                TokenKind::Punct(b'=') if self.kind(at + 1) == TokenKind::Punct(b'{') => {
                    self.skip(at + 1)
                }
                TokenKind::Punct(b'{') if !opens_region => {
                    entries.extend(self.items(at + 1..self.skip(at) - 1));
                    self.skip(at)
                }
                _ => at + 1,
            };
        }
        entries
    }

    /// In generic form they follow the last arrow that is outside all brackets.
    fn result_types(&self) -> Vec<Range<usize>> {
        let (count, mut at, mut start) = (self.tokens.len(), 0, self.tokens.len());
        while at < count {
            start = if self.kind(at) == TokenKind::Arrow { at + 1 } else { start };
            at = self.skip(at);
        }
        match self.kind(start) {
            TokenKind::Punct(b'(') => self.items(start + 1..count - 1),
            _ => self.items(start..count),
        }
    }
}
