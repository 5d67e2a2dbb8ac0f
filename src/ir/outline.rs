//! The tree of ops and values in one text.

use std::ops::Range;

use super::lexer::{Lexer, TokenKind};
use super::{Span, parser};

/// An index into [`Outline::items`], which are in text order.
pub type ItemId = u32;

pub struct Outline {
    pub text: Vec<u8>,
    pub items: Vec<Item>,
    /// Every name in the text, in text order.
    pub mentions: Vec<Mention>,
    line_starts: Vec<u32>,
    line_owners: Vec<Option<ItemId>>,
    /// Indices into `mentions`, grouped by owner, and where each owner's group starts.
    grouped_mentions: Vec<u32>,
    group_starts: Vec<u32>,
}

/// Finds the items of a text in one language, given the offset at which each line starts.
/// It must take any bytes, and every byte that has a meaning must count in some item's shape.
pub type Outliner = fn(text: &[u8], line_starts: &[u32]) -> Parsed;

/// What an outliner finds. Items and mentions are in text order.
pub struct Parsed {
    pub items: Vec<Item>,
    pub mentions: Vec<Mention>,
    /// For each line, the item that its first token belongs to.
    pub line_owners: Vec<Option<ItemId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ItemKind {
    Op,
    /// A block's label and arguments.
    Label,
    /// An alias definition, or one line of the metadata at the end of a file.
    Alias,
    /// One line of a language whose structure passwalk does not read.
    Line,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub kind: ItemKind,
    /// An op's name as printed, without quotes.
    pub name: Span,
    /// The symbol that it defines, or else the first one that it names, without `@` or quotes.
    pub symbol: Span,
    pub line: u32,
    pub last_line: u32,
    pub parent: Option<ItemId>,
    /// Which of the parent's regions holds it.
    pub region: u32,
    pub region_count: u32,
    /// The ID that follows those of all the items inside it.
    pub end: ItemId,
    /// A hash of its own tokens: regions left out, names blanked and aliases expanded.
    pub shape: u64,
}

/// A place where a value, block or alias is named.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub span: Span,
    pub owner: ItemId,
    pub role: Role,
    /// A name that the text never defines has no target.
    pub target: Option<Target>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Definition,
    /// An operand or a successor.
    Use,
    AliasUse,
}

/// What a name stands for, whatever it is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub item: ItemId,
    pub slot: Slot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Slot {
    Result(u32),
    /// An argument of a block, named in its label or in the custom syntax of the op around it.
    Argument(u32),
    /// The block or alias itself.
    Whole,
}

impl Outline {
    /// Outlines MLIR. It never fails: text that is not IR becomes ops with odd names.
    pub fn parse(text: Vec<u8>) -> Self {
        Self::new(text, parser::parse)
    }

    pub fn new(text: Vec<u8>, outliner: Outliner) -> Self {
        assert!(text.len() <= super::MAX_TEXT_BYTES, "callers refuse longer text");
        let mut line_starts = vec![0];
        line_starts.extend(memchr::memchr_iter(b'\n', &text).map(|at| at as u32 + 1));
        let parsed = outliner(&text, &line_starts);
        if text.last().is_some_and(|&last| last != b'\n') {
            line_starts.push(text.len() as u32);
        }

        let mut group_starts = vec![0u32; parsed.items.len() + 1];
        for mention in &parsed.mentions {
            group_starts[mention.owner as usize] += 1;
        }
        let mut total = 0;
        for start in &mut group_starts {
            total += *start;
            *start = total;
        }
        let mut grouped_mentions = vec![0; parsed.mentions.len()];
        for (index, mention) in parsed.mentions.iter().enumerate().rev() {
            let start = &mut group_starts[mention.owner as usize];
            *start -= 1;
            grouped_mentions[*start as usize] = index as u32;
        }

        let Parsed { items, mentions, line_owners } = parsed;
        Self { text, items, mentions, line_starts, line_owners, grouped_mentions, group_starts }
    }

    pub fn item(&self, id: ItemId) -> &Item {
        &self.items[id as usize]
    }

    pub fn ids(&self) -> Range<ItemId> {
        0..self.items.len() as ItemId
    }

    pub fn slice(&self, span: Span) -> &[u8] {
        &self.text[span.range()]
    }

    pub fn name(&self, id: ItemId) -> &[u8] {
        self.slice(self.item(id).name)
    }

    pub fn symbol(&self, id: ItemId) -> &[u8] {
        self.slice(self.item(id).symbol)
    }

    /// Whether it has a symbol and a body, as a function has.
    pub fn is_function(&self, id: ItemId) -> bool {
        let item = self.item(id);
        !item.symbol.is_empty() && item.region_count > 0
    }

    /// Whether it defines its symbol, as a function or a global does, rather than naming another's.
    pub fn is_declaration(&self, id: ItemId) -> bool {
        let item = self.item(id);
        let is_global = item.parent.is_none_or(|parent| self.name(parent).ends_with(b"module"));
        !item.symbol.is_empty() && (is_global || item.region_count > 0)
    }

    /// Every symbol in an item's own text, without `@` or quotes.
    pub fn symbols_in(&self, id: ItemId) -> impl Iterator<Item = &[u8]> {
        let tokens =
            self.own_lines(id).flat_map(|line| Lexer::within(&self.text, self.line_span(line)));
        tokens.filter(|token| token.kind == TokenKind::Symbol).map(|token| {
            match &self.slice(token.span)[1..] {
                [b'"', name @ .., b'"'] | name => name,
            }
        })
    }

    /// The item itself, then the ops around it from the inside out.
    pub fn ancestry(&self, id: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::successors(Some(id), |&id| self.item(id).parent)
    }

    pub fn function_of(&self, id: ItemId) -> Option<ItemId> {
        self.ancestry(id).find(|&id| self.is_function(id))
    }

    /// The names in an item's own text, leaving out its regions.
    pub fn mentions_of(&self, id: ItemId) -> impl Iterator<Item = &Mention> + Clone {
        let group = self.group_starts[id as usize]..self.group_starts[id as usize + 1];
        group.map(|at| &self.mentions[self.grouped_mentions[at as usize] as usize])
    }

    /// What an item's operands and successors point at.
    pub fn uses_of(&self, id: ItemId) -> impl Iterator<Item = Target> {
        self.mentions_of(id).filter(|mention| mention.role == Role::Use).filter_map(|m| m.target)
    }

    pub fn mentions_in(&self, span: Span) -> &[Mention] {
        let from = self.mentions.partition_point(|mention| mention.span.start < span.start);
        let rest = &self.mentions[from..];
        &rest[..rest.iter().take_while(|mention| mention.span.start < span.end).count()]
    }

    pub fn line_count(&self) -> u32 {
        self.line_starts.len() as u32 - 1
    }

    /// A line without its ending or trailing spaces.
    pub fn line_span(&self, line: u32) -> Span {
        let start = self.line_starts[line as usize] as usize;
        let whole = &self.text[start..self.line_starts[line as usize + 1] as usize];
        Span::new(start, start + whole.trim_ascii_end().len())
    }

    pub fn line(&self, line: u32) -> &[u8] {
        self.slice(self.line_span(line))
    }

    pub fn line_at(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32 - 1
    }

    /// The item that a line's first token belongs to.
    pub fn owner(&self, line: u32) -> Option<ItemId> {
        self.line_owners.get(line as usize).copied().flatten()
    }

    /// The lines of an item's own text, leaving out its regions.
    pub fn own_lines(&self, id: ItemId) -> impl Iterator<Item = u32> {
        let item = self.item(id);
        let mut next = item.line;
        std::iter::from_fn(move || {
            while next <= item.last_line {
                let line = next;
                next += 1;
                match self.owner(line) {
                    Some(owner) if owner > id => next = next.max(self.item(owner).last_line),
                    None => {}
                    Some(_) => return Some(line),
                }
            }
            None
        })
    }

    /// Roughly the memory that it holds.
    pub fn byte_size(&self) -> usize {
        self.text.len()
            + self.items.len() * (size_of::<Item>() + 4)
            + self.mentions.len() * (size_of::<Mention>() + 4)
            + self.line_starts.len() * 12
    }
}
