//! Splits IR text into tokens. Any bytes are accepted.

use super::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    Word,
    Number,
    String,
    /// `%name`, with its `#2` if it has one.
    Value,
    /// `^name`
    Label,
    /// `@name`
    Symbol,
    /// `#name` or `!name`: an alias, or a dialect's attribute or type.
    Alias,
    Arrow,
    /// `{-#`
    MetadataOpen,
    /// `#-}`
    MetadataClose,
    /// A `// -----` line between the cases of a test.
    Divider,
    Punct(u8),
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Span,
    pub line: u32,
    pub starts_line: bool,
}

/// Cheap to clone, which is how the parser looks ahead.
#[derive(Clone)]
pub struct Lexer<'a> {
    text: &'a [u8],
    position: usize,
    line: u32,
    at_line_start: bool,
    skips_comments: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self::within(text, Span::new(0, text.len()))
    }

    /// Reads a part of the text. Spans still count from the start of the whole.
    pub fn within(text: &'a [u8], span: Span) -> Self {
        let text = &text[..span.end as usize];
        Self {
            text,
            position: span.start as usize,
            line: 0,
            at_line_start: true,
            skips_comments: true,
        }
    }

    /// Reads on past `//`, which in another language need not start a comment.
    pub fn keep_comments(&mut self) {
        self.skips_comments = false;
    }

    pub fn text(&self, token: Token) -> &'a [u8] {
        self.slice(token.span)
    }

    pub fn slice(&self, span: Span) -> &'a [u8] {
        &self.text[span.range()]
    }

    pub fn peek(&self) -> Token {
        self.clone().token()
    }

    pub fn seek(&mut self, offset: u32) {
        self.position = offset as usize;
    }

    /// The next token, or `TokenKind::End` for ever.
    pub fn token(&mut self) -> Token {
        loop {
            let start = self.position;
            match self.text.get(start) {
                None => return self.finish(TokenKind::End, start),
                Some(b' ' | b'\t' | b'\r') => self.position += 1,
                Some(b'\n') => {
                    self.position += 1;
                    self.line += 1;
                    self.at_line_start = true;
                }
                Some(b'/') if self.at_comment() => {
                    let rest = &self.text[start..];
                    let comment = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
                    self.position += comment.len();
                    if self.at_line_start && comment.trim_ascii_end() == b"// -----" {
                        return self.finish(TokenKind::Divider, start);
                    }
                }
                Some(&first) => {
                    self.position += 1;
                    let kind = self.rest_of_token(first);
                    return self.finish(kind, start);
                }
            }
        }
    }

    fn finish(&mut self, kind: TokenKind, start: usize) -> Token {
        let starts_line = std::mem::take(&mut self.at_line_start);
        Token { kind, span: Span::new(start, self.position), line: self.line, starts_line }
    }

    /// The body of a dialect's attribute is free text, where `://` starts no comment.
    fn at_comment(&self) -> bool {
        let (before, after) = self.text.split_at(self.position);
        let in_address = before.last() == Some(&b':') && after.get(2).is_some_and(|&b| is_word(b));
        self.skips_comments && after.starts_with(b"//") && !in_address
    }

    fn rest_of_token(&mut self, first: u8) -> TokenKind {
        match first {
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => {
                self.skip_while(is_word);
                TokenKind::Word
            }
            b'0'..=b'9' => {
                self.skip_while(is_word);
                let has_exponent = matches!(self.text[self.position - 1], b'e' | b'E');
                if has_exponent && (self.eat(b"+") || self.eat(b"-")) {
                    self.skip_while(is_word);
                }
                TokenKind::Number
            }
            b'"' => {
                self.skip_string();
                TokenKind::String
            }
            b'%' if self.skip_suffix() => {
                if self.eat(b"#") {
                    self.skip_while(|byte| byte.is_ascii_digit());
                }
                TokenKind::Value
            }
            b'^' if self.skip_suffix() => TokenKind::Label,
            b'@' => {
                if self.eat(b"\"") {
                    self.skip_string();
                } else {
                    self.skip_while(is_word);
                }
                TokenKind::Symbol
            }
            b'#' if self.eat(b"-}") => TokenKind::MetadataClose,
            b'#' | b'!' if self.skip_suffix() => TokenKind::Alias,
            b'{' if self.eat(b"-#") => TokenKind::MetadataOpen,
            b'-' if self.eat(b">") => TokenKind::Arrow,
            0x80.. => {
                self.skip_while(|byte| byte >= 0x80);
                TokenKind::Word
            }
            _ => TokenKind::Punct(first),
        }
    }

    /// The name after a sigil is all digits, or starts with something else.
    fn skip_suffix(&mut self) -> bool {
        let start = self.position;
        self.skip_while(|byte| byte.is_ascii_digit());
        if self.position == start {
            self.skip_while(|byte| is_word(byte) || byte == b'-');
        }
        self.position > start
    }

    /// A string that is never closed ends with its line.
    fn skip_string(&mut self) {
        while let Some(offset) = memchr::memchr3(b'"', b'\\', b'\n', &self.text[self.position..]) {
            self.position += offset;
            if self.eat(b"\"") || !self.eat(b"\\") {
                return;
            }
            let _escaped = self.eat(b"\"") || self.eat(b"\\");
        }
        self.position = self.text.len();
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        self.position += self.text[self.position..].iter().take_while(|&&b| wanted(b)).count();
    }

    fn eat(&mut self, expected: &[u8]) -> bool {
        let found = self.text[self.position..].starts_with(expected);
        if found {
            self.position += expected.len();
        }
        found
    }
}

impl Iterator for Lexer<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        Some(self.token()).filter(|token| token.kind != TokenKind::End)
    }
}

/// Most bytes of a text come here, and a table is quicker than the comparisons.
#[inline]
fn is_word(byte: u8) -> bool {
    static IS_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'.');
            byte += 1;
        }
        table
    };
    IS_WORD[usize::from(byte)]
}

/// The bytes of a string token.
pub fn unescape(token: &[u8]) -> Vec<u8> {
    let mut text = token.get(1..token.len().saturating_sub(1)).unwrap_or_default();
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut bytes = Vec::new();
    loop {
        let (byte, rest) = match text {
            [b'\\', high, low, rest @ ..] if digit(high).and(digit(low)).is_some() => {
                (digit(high).zip(digit(low)).map_or(0, |(high, low)| high * 16 + low) as u8, rest)
            }
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', b't', rest @ ..] => (b'\t', rest),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return bytes,
        };
        bytes.push(byte);
        text = rest;
    }
}
