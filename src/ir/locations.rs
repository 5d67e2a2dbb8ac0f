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
    let (mut lexer, mut found, mut next) = (Lexer::new(line), Vec::new(), 0);
    // Most of a line needs no lexing, and a log has millions of them.
    while let Some(at) = memchr::memchr3(b'"', b'(', b'/', &line[next..]).map(|at| next + at) {
        let is_location = line[..=at].ends_with(b" loc(") && !line[..at].ends_with(b"= loc");
        next = at + 1;
        if line[at] == b'(' && !is_location {
            continue;
        }
        lexer.seek(at as u32);
        let mut depth = 0;
        let last = lexer.find(|token| {
            depth += i32::from(token.kind == TokenKind::Punct(b'('))
                - i32::from(token.kind == TokenKind::Punct(b')'));
            depth == 0
        });
        let Some(last) = last else { break };
        next = last.span.end as usize;
        found.extend(is_location.then(|| at - " loc".len()..next));
    }
    found
}

/// Removes the locations from a text, and leaves every line at its number.
pub fn without(text: &[u8]) -> Vec<u8> {
    take_out(text, |_, _| ())
}

/// Like [`without`], and tells of each location's line and of what stood in its parentheses.
pub fn take_out(text: &[u8], mut note: impl FnMut(u32, Range<usize>)) -> Vec<u8> {
    let (mut out, mut start) = (Vec::with_capacity(text.len()), 0);
    for (number, line) in (0..).zip(text.lines_with_terminator()) {
        let mut copied = 0;
        for location in in_line(line) {
            out.extend_from_slice(&line[copied..location.start]);
            note(number, start + location.start + " loc(".len()..start + location.end - 1);
            copied = location.end;
        }
        out.extend_from_slice(&line[copied..]);
        start += line.len();
    }
    out
}

/// The locations that one is made of: a name's child, a callee and its caller, or those that were fused.
pub fn parts(location: &[u8]) -> Vec<&[u8]> {
    let (mut lexer, mut parts) = (Lexer::new(location), Vec::new());
    let (mut depth, mut start) = (0, 0);
    while let Some(token) = lexer.next() {
        match token.kind {
            TokenKind::Punct(b'<') => skip_metadata(&mut lexer),
            TokenKind::Punct(b'(' | b'[') => depth += 1,
            TokenKind::Punct(b')' | b']') => depth -= 1,
            _ => {}
        }
        match (depth, lexer.text(token)) {
            (1, b"(" | b"[") => start = token.span.end as usize,
            (1, b"," | b"at") | (0, b")" | b"]") => {
                parts.push(location[start..token.span.start as usize].trim_ascii());
                start = token.span.end as usize;
            }
            _ => {}
        }
    }
    parts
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
