//! The locations in printed IR whose aliases have been inlined.

use std::ops::Range;

use bstr::ByteSlice;

use super::lexer::{Lexer, TokenKind, unescape};

/// The first source position and the first name that a location holds.
#[derive(Default)]
pub struct Place {
    pub name: Option<String>,
    pub position: Option<(String, u32, u32)>,
}

pub fn has_any(text: &[u8]) -> bool {
    text.contains_str(" loc(")
}

/// Finds each ` loc(…)` of a line that is not an attribute's value. The op's location comes last.
pub fn in_line(line: &[u8]) -> Vec<Range<usize>> {
    let (mut lexer, mut found) = (Lexer::new(line), Vec::new());
    while let Some(token) = lexer.next() {
        let start = token.span.start as usize;
        let is_keyword = token.kind == TokenKind::Word && line[start..].starts_with(b"loc(");
        if is_keyword && line[..start].ends_with(b" ") && !line[..start].ends_with(b"= ") {
            let mut depth = 0;
            let mut closes = |kind: TokenKind| {
                depth += i32::from(kind == TokenKind::Punct(b'('))
                    - i32::from(kind == TokenKind::Punct(b')'));
                depth == 0
            };
            found.extend(
                lexer.find(|token| closes(token.kind)).map(|end| start - 1..end.span.end as usize),
            );
        }
    }
    found
}

/// Removes the locations from a text, and leaves every line at its number.
pub fn without(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    for line in text.lines_with_terminator() {
        let mut copied = 0;
        for location in in_line(line) {
            out.extend_from_slice(&line[copied..location.start]);
            copied = location.end;
        }
        out.extend_from_slice(&line[copied..]);
    }
    out
}

pub fn read(location: &[u8]) -> Place {
    let (mut lexer, mut place) = (Lexer::new(location), Place::default());
    while let Some(token) = lexer.find(|token| token.kind == TokenKind::String) {
        let text = unescape(lexer.text(token)).to_str_lossy().into_owned();
        let mut ahead = lexer.clone();
        let mut number = || {
            ahead.next().filter(|colon| colon.kind == TokenKind::Punct(b':'))?;
            let digits = ahead.next()?;
            ahead.text(digits).to_str().ok()?.parse().ok()
        };
        if let Some(line) = number() {
            return Place { position: Some((text, line, number().unwrap_or(1))), ..place };
        }
        // TensorFlow puts the op's type, as `Conv2D:`, before its layer.
        place.name =
            place.name.or(Some(text).filter(|name| !name.is_empty() && !name.ends_with(':')));
    }
    place
}
