//! Builds the items of an outline in one pass, without recursion.

use std::ops::Range;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::aliases::LONGEST;
use super::lexer::{Lexer, Token, TokenKind};
use super::names::{Names, decimal};
use super::{Item, ItemId, ItemKind, Mention, Parsed, Role, Slot, Span, Target, boundary};

pub fn parse(text: &[u8], line_starts: &[u32]) -> Parsed {
    let mut parser = Parser {
        lexer: Lexer::new(text),
        line_starts,
        names: Names::new(text),
        items: Vec::with_capacity(line_starts.len()),
        line_owners: vec![None; line_starts.len()],
        current: None,
        enclosing: Vec::new(),
        shape: Vec::new(),
        in_metadata: false,
        alias_tokens: FxHashMap::default(),
        hashed_uses: Vec::new(),
    };
    while let Some(token) = parser.lexer.next() {
        parser.take(token);
    }
    parser.finish_item();
    while let Some(unclosed) = parser.enclosing.pop() {
        parser.items[unclosed.id as usize].last_line = line_starts.len().saturating_sub(2) as u32;
        parser.current = Some(unclosed);
        parser.finish_item();
    }
    let Parser { mut items, names, line_owners, hashed_uses, .. } = parser;
    let mentions = names.finish();
    expand_aliases(text, &mut items, &mentions, &hashed_uses);
    Parsed { items, mentions, line_owners }
}

struct Parser<'a> {
    lexer: Lexer<'a>,
    line_starts: &'a [u32],
    names: Names<'a>,
    items: Vec<Item>,
    line_owners: Vec<Option<ItemId>>,
    current: Option<Open>,
    /// The ops whose regions are open, outermost first.
    enclosing: Vec<Open>,
    /// The normalized tokens of every open item, outermost first.
    shape: Vec<u8>,
    in_metadata: bool,
    /// The normalized tokens of each short alias. They go into a shape in place of its name, so that
    /// an op has one shape whether it uses the alias or spells it out.
    alias_tokens: FxHashMap<&'a [u8], Vec<u8>>,
    /// The mentions of all other aliases, in order.
    hashed_uses: Vec<u32>,
}

/// An item whose end has not been seen.
struct Open {
    id: ItemId,
    kind: ItemKind,
    column: u32,
    shape_start: usize,
    /// The names that it defines, which become visible when it ends.
    declared: Range<u32>,
    /// The first mention since its last region.
    header_start: u32,
    argument_count: u32,
    open_brackets: u32,
    open_braces: u32,
    previous: TokenKind,
    /// The name of the alias that it defines.
    alias: Option<Span>,
}

impl Parser<'_> {
    fn take(&mut self, token: Token) {
        let depth = |open: &Open| open.open_brackets + open.open_braces;
        match token.kind {
            TokenKind::Divider if self.enclosing.is_empty() => {
                self.finish_item();
                self.names.forget_all();
                self.alias_tokens.clear();
            }
            TokenKind::Divider => {}
            TokenKind::MetadataOpen => {
                self.in_metadata = true;
                self.take_metadata(token);
            }
            _ if self.in_metadata => self.take_metadata(token),
            TokenKind::Punct(b'}')
                if !self.enclosing.is_empty()
                    && self.current.as_ref().is_none_or(|open| open.open_braces == 0) =>
            {
                self.finish_item();
                self.names.close_scope();
                self.current = self.enclosing.pop();
                let header_start = self.names.count();
                if let Some(open) = &mut self.current {
                    open.header_start = header_start;
                }
                self.record(token, b"}");
            }
            _ if self.current.as_ref().is_some_and(|open| depth(open) > 0) => self.extend(token),
            _ => self.take_between_brackets(token),
        }
    }

    /// Outside all brackets, a token may start the next item.
    fn take_between_brackets(&mut self, token: Token) {
        let may_start = token.starts_line || self.current.is_none();
        if token.kind == TokenKind::Label && may_start && boundary::heads_block(&self.lexer) {
            self.start_definition(ItemKind::Label, token);
        } else if token.kind == TokenKind::Alias
            && self.enclosing.is_empty()
            && self.lexer.peek().kind == TokenKind::Punct(b'=')
        {
            self.start_definition(ItemKind::Alias, token);
            self.current.iter_mut().for_each(|open| open.alias = Some(token.span));
        } else if self.current.as_ref().is_none_or(|open| {
            let is_indented = self.column(token) > open.column;
            boundary::starts_op(token, open.previous, is_indented, &self.lexer)
        }) {
            self.start_op(token);
        } else {
            self.extend(token);
        }
    }

    /// Each line is an item. A resource is an alias for its bytes, so a change reaches its users.
    fn take_metadata(&mut self, token: Token) {
        if token.starts_line || token.kind == TokenKind::MetadataOpen {
            let mut ahead = self.lexer.clone();
            let is_entry = ahead.token().kind == TokenKind::Punct(b':');
            let value = ahead.token();
            if is_entry && ahead.text(value).starts_with(b"\"0x") {
                return self.start_definition(ItemKind::Alias, token);
            }
            self.start_item(ItemKind::Alias, token);
        }
        if token.kind != TokenKind::Punct(b',') {
            self.record(token, self.lexer.text(token));
        }
        if token.kind == TokenKind::MetadataClose {
            self.in_metadata = false;
            self.finish_item();
        }
    }

    fn start_item(&mut self, kind: ItemKind, token: Token) -> ItemId {
        self.finish_item();
        let id = self.items.len() as ItemId;
        let parent = self.enclosing.last().map(|open| open.id);
        self.items.push(Item {
            kind,
            name: Span::default(),
            symbol: Span::default(),
            line: token.line,
            last_line: token.line,
            parent,
            region: parent.map_or(0, |parent| self.items[parent as usize].region_count - 1),
            region_count: 0,
            end: id + 1,
            shape: 0,
        });
        let mention_count = self.names.count();
        self.current = Some(Open {
            id,
            kind,
            column: self.column(token),
            shape_start: self.shape.len(),
            declared: mention_count..mention_count,
            header_start: mention_count,
            argument_count: 0,
            open_brackets: 0,
            open_braces: 0,
            previous: TokenKind::End,
            alias: None,
        });
        self.shape.push(kind as u8);
        id
    }

    fn start_definition(&mut self, kind: ItemKind, token: Token) {
        let item = self.start_item(kind, token);
        self.declare(token, item, Slot::Whole);
        self.record(token, b"");
    }

    fn start_op(&mut self, mut token: Token) {
        let id = self.start_item(ItemKind::Op, token);
        if token.kind == TokenKind::Value && boundary::name_after_results(&self.lexer).is_some() {
            // Only their number counts, so that `%a, %b` and `%0:2` have one shape.
            let mut result_count = 0u32;
            while !matches!(token.kind, TokenKind::Word | TokenKind::String) {
                self.note_line(token, id);
                if token.kind == TokenKind::Value {
                    self.declare(token, id, Slot::Result(result_count));
                    result_count = result_count.saturating_add(1);
                } else if token.kind == TokenKind::Number {
                    result_count =
                        (result_count - 1).saturating_add(decimal(self.lexer.text(token)));
                    result_count = result_count.max(1);
                }
                token = self.lexer.token();
            }
            self.shape.extend(result_count.to_le_bytes());
        }
        self.items[id as usize].name = self.unquoted(token.span);
        self.extend(token);
    }

    /// Adds a token to the current item.
    fn extend(&mut self, token: Token) {
        let Some(open) = &mut self.current else { return };
        let (id, kind) = (open.id, open.kind);
        let mut text = self.lexer.text(token);
        match token.kind {
            TokenKind::Punct(b'(' | b'[') => open.open_brackets += 1,
            TokenKind::Punct(b')' | b']') => {
                open.open_brackets = open.open_brackets.saturating_sub(1)
            }
            TokenKind::Punct(b'{')
                if kind == ItemKind::Op && boundary::opens_region(&self.lexer) =>
            {
                return self.open_region(token);
            }
            TokenKind::Punct(b'{') => open.open_braces += 1,
            TokenKind::Punct(b'}') => open.open_braces = open.open_braces.saturating_sub(1),
            TokenKind::Punct(b':') if kind == ItemKind::Label && open.open_brackets == 0 => {
                self.record(token, text);
                return self.finish_item();
            }
            TokenKind::Value if kind == ItemKind::Label => {
                let slot = Slot::Argument(open.argument_count);
                open.argument_count += 1;
                self.declare(token, id, slot);
                text = &text[..1];
            }
            TokenKind::Value | TokenKind::Label => {
                self.names.refer(token.span, id, Role::Use);
                text = &text[..1];
            }
            TokenKind::Alias
                if !text.contains(&b'.') && self.lexer.peek().kind != TokenKind::Punct(b'<') =>
            {
                self.names.refer(token.span, id, Role::AliasUse);
                if let Some(tokens) = self.alias_tokens.get(text) {
                    open.previous = token.kind;
                    self.shape.extend_from_slice(tokens);
                    return self.note_line(token, id);
                }
                self.hashed_uses.push(self.names.count() - 1);
                text = &text[..1];
            }
            TokenKind::Symbol if open.open_brackets + open.open_braces == 0 => {
                let defines_value = !open.declared.is_empty();
                if !defines_value && self.items[id as usize].symbol.is_empty() {
                    let name = Span { start: token.span.start + 1, ..token.span };
                    self.items[id as usize].symbol = self.unquoted(name);
                }
            }
            TokenKind::Word | TokenKind::String if self.shape.ends_with(b"dense_resource <") => {
                self.names.refer(token.span, id, Role::AliasUse);
                self.hashed_uses.push(self.names.count() - 1);
                text = b"#";
            }
            TokenKind::String if self.shape.ends_with(b"sym_name =") => {
                self.items[id as usize].symbol = self.unquoted(token.span);
            }
            _ => {}
        }
        self.record(token, text);
    }

    fn open_region(&mut self, brace: Token) {
        self.record(brace, b"{");
        let Some(mut open) = self.current.take() else { return };
        let item = &mut self.items[open.id as usize];
        // Arguments named in the header are visible in all of the op's regions.
        if item.region_count == 0 {
            self.names.open_scope(false);
        }
        item.region_count += 1;
        let is_function = !item.symbol.is_empty();
        self.names.claim_arguments(open.header_start, is_function, &mut open.argument_count);
        self.names.open_scope(true);
        self.enclosing.push(open);
    }

    fn finish_item(&mut self) {
        let Some(open) = self.current.take() else { return };
        if let Some(name) = open.alias {
            self.keep_alias_tokens(name, &open);
        }
        let end = self.items.len() as ItemId;
        let item = &mut self.items[open.id as usize];
        item.end = end;
        item.shape = xxh3_64(&self.shape[open.shape_start..]);
        self.shape.truncate(open.shape_start);
        if item.region_count > 0 {
            self.names.close_scope();
        }
        open.declared.for_each(|mention| self.names.bind(mention));
    }

    fn keep_alias_tokens(&mut self, name: Span, open: &Open) {
        let name = self.lexer.slice(name);
        let is_whole = self.hashed_uses.last().is_none_or(|&last| last < open.declared.start);
        // A location's alias may be defined before its uses in one text, and after them in the next.
        let tokens = self.shape[open.shape_start + 1..]
            .strip_prefix(b"  =")
            .filter(|tokens| is_whole && tokens.len() <= LONGEST && !tokens.starts_with(b" loc ("));
        match tokens {
            Some(tokens) => self.alias_tokens.insert(name, tokens.into()),
            None => self.alias_tokens.remove(name),
        };
    }

    fn declare(&mut self, token: Token, item: ItemId, slot: Slot) {
        let mention = self.names.declare(token.span, Target { item, slot });
        match &mut self.current {
            Some(open) if open.declared.end == mention => open.declared.end += 1,
            // A label's arguments can have aliases between them.
            _ => self.names.bind(mention),
        }
    }

    /// Puts `text` into the current item's shape in place of the token.
    fn record(&mut self, token: Token, text: &[u8]) {
        let Some(open) = &mut self.current else { return };
        open.previous = token.kind;
        let id = open.id;
        self.shape.push(b' ');
        self.shape.extend_from_slice(text);
        self.note_line(token, id);
    }

    fn note_line(&mut self, token: Token, id: ItemId) {
        if token.starts_line {
            self.line_owners[token.line as usize] = Some(id);
        }
        self.items[id as usize].last_line = token.line;
    }

    fn column(&self, token: Token) -> u32 {
        token.span.start - self.line_starts[token.line as usize]
    }

    fn unquoted(&self, span: Span) -> Span {
        match self.lexer.slice(span) {
            [b'"', .., b'"'] => Span { start: span.start + 1, end: span.end - 1 },
            _ => span,
        }
    }
}

/// Mixes into each shape what its hashed aliases stand for, and the names that nothing defines.
fn expand_aliases(text: &[u8], items: &mut [Item], mentions: &[Mention], hashed_uses: &[u32]) {
    // Definitions go first, since locations are defined after the ops that use them.
    for definitions in [true, false] {
        for (index, mention) in (0..).zip(mentions) {
            let owner = mention.owner as usize;
            if (items[owner].kind == ItemKind::Alias) != definitions {
                continue;
            }
            let seed = items[owner].shape;
            items[owner].shape = match (mention.role, mention.target) {
                (_, None) => xxh3_64_with_seed(&text[mention.span.range()], seed),
                (Role::AliasUse, Some(alias)) if hashed_uses.binary_search(&index).is_ok() => {
                    xxh3_64_with_seed(&items[alias.item as usize].shape.to_le_bytes(), seed)
                }
                _ => continue,
            };
        }
    }
}
