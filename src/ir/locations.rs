//! The locations in printed IR whose aliases have been inlined.

use std::ops::Range;

use bstr::ByteSlice;

use super::layer_names::LayerNames;
use super::lexer::{Lexer, TokenKind, unescape};

/// The layer that a location names, and the source position of that.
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

/// Takes the name of the op that has the location, or nothing if that is unknown.
pub fn read(op: &str, location: &[u8]) -> Place {
    let (mut lexer, mut depth) = (Lexer::new(location), 0);
    let (mut names, mut positions) = (Vec::<String>::new(), Vec::new());
    // The depths at which the callers and the name that the lexer is in began.
    let (mut callers, mut named) = (None, None);
    while let Some(token) = lexer.next() {
        match token.kind {
            TokenKind::Punct(b'(' | b'[') => depth += 1,
            TokenKind::Punct(b')' | b']') => {
                depth -= 1;
                callers.take_if(|start| depth < *start);
                named.take_if(|start| depth <= *start);
            }
            TokenKind::Punct(b'<') => skip_metadata(&mut lexer),
            TokenKind::Word if lexer.text(token) == b"at" => callers = callers.or(Some(depth)),
            TokenKind::String => {
                let text = unescape(lexer.text(token)).to_str_lossy().into_owned();
                if let Some(line) = next_number(&mut lexer) {
                    let owner =
                        named.map(|_| names.iter().filter(|name| !name.ends_with(':')).count());
                    positions.push((owner, (text, line, next_number(&mut lexer).unwrap_or(1))));
                } else if callers.or(named).is_none() && !text.is_empty() {
                    let has_child = lexer.peek().kind == TokenKind::Punct(b'(');
                    named = (has_child && !text.ends_with(':')).then_some(depth);
                    names.push(text);
                }
            }
            _ => {}
        }
    }
    let layer = LayerNames::new(op, names.iter().map(String::as_str));
    let owner = layer.as_ref().map(|layer| layer.position() + 1);
    let own = positions.iter().position(|position| position.0 == owner).unwrap_or(0);
    Place {
        name: layer.map(|layer| layer.name().into()),
        position: positions.into_iter().nth(own).map(|position| position.1),
    }
}

/// Reads the `:12` that may come next.
fn next_number(lexer: &mut Lexer) -> Option<u32> {
    let mut ahead = lexer.clone();
    ahead.next().filter(|colon| colon.kind == TokenKind::Punct(b':'))?;
    let digits = ahead.next()?;
    let number = ahead.text(digits).to_str().ok()?.parse().ok()?;
    *lexer = ahead;
    Some(number)
}

/// A fused location can have an attribute in angle brackets, whose strings are not names.
fn skip_metadata(lexer: &mut Lexer) {
    let mut depth = 1;
    lexer.find(|token| {
        depth += i32::from(token.kind == TokenKind::Punct(b'<'))
            - i32::from(token.kind == TokenKind::Punct(b'>'));
        depth == 0
    });
}
