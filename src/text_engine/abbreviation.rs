//! Gives aliases back to a module that was put together from dumps that have none.

use aho_corasick::AhoCorasick;
use bstr::ByteSlice;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::lexer::{Lexer, Token, TokenKind};
use crate::ir::{Span, aliases};

/// How the values start that MLIR always gives an alias, and what it calls those.
const BUILT_IN: [(&[u8], &[u8]); 2] = [(b"affine_map", b"#map"), (b"affine_set", b"#set")];

/// The text has its aliases inlined. Each value gets the name that it has in `whole`, the last dump of
/// the module, and a new value is named like the others of its kind.
pub fn abbreviated(text: &[u8], whole: &[u8]) -> Vec<u8> {
    let mut table = Table::of(whole);
    let mut body = Vec::with_capacity(text.len());
    let heads = AhoCorasick::new(table.stems.keys());
    for line in text.lines_with_terminator() {
        match heads.as_ref().is_ok_and(|heads| heads.is_match(line)) {
            true => table.abbreviate(line, 0, &mut body),
            false => body.extend_from_slice(line),
        }
    }
    [table.used_definitions(), body].concat()
}

struct Table<'a> {
    /// Each alias comes after those that it uses.
    aliases: Vec<Alias>,
    by_value: FxHashMap<Vec<u8>, usize>,
    /// The first token of each value, and what to call a new value that starts so.
    stems: FxHashMap<Vec<u8>, Option<&'a [u8]>>,
    names: FxHashSet<Vec<u8>>,
    last_numbers: FxHashMap<&'a [u8], usize>,
}

struct Alias {
    name: Vec<u8>,
    value: Vec<u8>,
    is_used: bool,
}

impl<'a> Table<'a> {
    fn of(whole: &'a [u8]) -> Self {
        let mut table = Self {
            aliases: Vec::new(),
            by_value: FxHashMap::default(),
            stems: BUILT_IN.iter().map(|&(head, stem)| (head.into(), Some(stem))).collect(),
            names: FxHashSet::default(),
            last_numbers: FxHashMap::default(),
        };
        let mut values = aliases::values(whole);
        let definitions = whole.lines().filter(aliases::is_definition);
        for (name, written) in definitions.filter_map(|line| line.split_once_str(" = ")) {
            table.names.insert(name.into());
            let Some(value) = values.remove(name).filter(|_| !written.starts_with(b"loc(")) else {
                continue;
            };
            let head = Lexer::new(&value).token();
            if value_at(&value, head).is_none_or(|span| span.end as usize != value.len()) {
                continue;
            }
            let head = &value[head.span.range()];
            // A stem such as `#executable_target_x86` says something of one value only.
            let stem = Some(name.trim_end_with(|c| c.is_ascii_digit()));
            let stem = stem.filter(|stem| stem.len() > 1 && head.contains_str(&stem[1..]));
            table.stems.entry(head.into()).or_insert(stem);
            table.add(name.into(), value);
        }
        table
    }

    fn add(&mut self, name: Vec<u8>, value: Vec<u8>) -> usize {
        self.by_value.entry(value.clone()).or_insert(self.aliases.len());
        self.aliases.push(Alias { name, value, is_used: false });
        self.aliases.len() - 1
    }

    /// Copies a text, with an alias for each value that starts at `first` or after it.
    fn abbreviate(&mut self, text: &[u8], first: u32, out: &mut Vec<u8>) {
        let (mut lexer, mut copied) = (Lexer::new(text), 0);
        while let Some(token) = lexer.next() {
            if !matches!(token.kind, TokenKind::Word | TokenKind::Alias) || token.span.start < first
            {
                continue;
            }
            let Some(&stem) = self.stems.get(lexer.text(token)) else { continue };
            let Some(span) = value_at(text, token) else { continue };
            let value = &text[span.range()];
            // Only the ops get new aliases, so that a definition never needs a later one.
            let stem = stem.filter(|_| first == 0 && span != token.span);
            let known = self.by_value.get(value).copied();
            let Some(at) = known.or_else(|| Some(self.add_new(stem?, value))) else { continue };
            self.aliases[at].is_used = true;
            out.extend_from_slice(&text[copied..span.start as usize]);
            out.extend_from_slice(&self.aliases[at].name);
            copied = span.end as usize;
            lexer.seek(span.end);
        }
        out.extend_from_slice(&text[copied..]);
    }

    fn add_new(&mut self, stem: &'a [u8], value: &[u8]) -> usize {
        let number = self.last_numbers.entry(stem).or_default();
        let mut name = stem.to_vec();
        while !self.names.insert(name.clone()) {
            *number += 1;
            name = [stem, number.to_string().as_bytes()].concat();
        }
        self.add(name, value.into())
    }

    fn used_definitions(mut self) -> Vec<u8> {
        let mut lines = Vec::new();
        while let Some(Alias { name, value, is_used }) = self.aliases.pop() {
            self.by_value.remove(&value);
            if is_used {
                let mut line = [&name[..], b" = "].concat();
                self.abbreviate(&value, 1, &mut line);
                line.push(b'\n');
                lines.push(line);
            }
        }
        lines.into_iter().rev().flatten().collect()
    }
}

/// The attribute or type that starts with a token, if it ends on the same line.
fn value_at(text: &[u8], head: Token) -> Option<Span> {
    let mut rest = Lexer::new(text);
    rest.seek(head.span.end);
    if text.get(head.span.end as usize) != Some(&b'<') {
        return Some(head.span);
    }
    let mut depth = 0;
    let end = rest.take_while(|token| token.line == 0).find(|token| {
        // An integer set compares with `>=`.
        let compares = text.get(token.span.end as usize) == Some(&b'=');
        depth += i32::from(token.kind == TokenKind::Punct(b'<') && !compares)
            - i32::from(token.kind == TokenKind::Punct(b'>') && !compares);
        depth == 0
    })?;
    Some(Span { end: end.span.end, ..head.span })
}
