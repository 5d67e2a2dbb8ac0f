//! Where ops, blocks and regions begin.
//!
//! Custom syntax has no grammar that holds for every dialect, so these rules go by the shape of
//! the text. The conformance checks compare them with MLIR's own printer. A wrong guess puts
//! tokens into a neighbouring op; it never drops them.

use super::lexer::{Lexer, Token, TokenKind};

/// Ops that are printed without their dialect and are common enough to know by name.
const BARE_OPS: [&[u8]; 4] = [b"return", b"call", b"module", b"yield"];

/// Words that carry an op on to another line, even when the line is not indented.
const CLAUSES: [&[u8]; 17] = [
    b"case",
    b"default",
    b"else",
    b"do",
    b"cond",
    b"ins",
    b"outs",
    b"attributes",
    b"iter_args",
    b"to",
    b"step",
    b"into",
    b"loc",
    b"init",
    b"combiner",
    b"atomic",
    b"cleanup",
];

/// Whether `token` starts a new op after one whose last token was `previous`.
/// `ahead` stands just after `token`.
pub fn starts_op(token: Token, previous: TokenKind, is_indented: bool, ahead: &Lexer) -> bool {
    if matches!(previous, TokenKind::Punct(b',' | b':' | b'=') | TokenKind::Arrow) {
        return false;
    }
    let text = ahead.text(token);
    match token.kind {
        TokenKind::Value => name_after_results(ahead)
            .is_some_and(|name| token.starts_line || ahead.text(name).contains(&b'.')),
        TokenKind::String => token.starts_line && ahead.peek().kind == TokenKind::Punct(b'('),
        TokenKind::Word if token.starts_line => {
            let is_op = text.contains(&b'.')
                || BARE_OPS.contains(&text)
                || !(is_indented || CLAUSES.contains(&text));
            is_op && ahead.peek().kind != TokenKind::Punct(b'=')
        }
        TokenKind::Word => matches!(text, b"return" | b"func.return") || text.ends_with(b".yield"),
        _ => false,
    }
}

/// The op's name in `%a, %b:2 = name`, given a lexer just after `%a`.
pub fn name_after_results(ahead: &Lexer) -> Option<Token> {
    let mut ahead = ahead.clone();
    loop {
        match ahead.token().kind {
            TokenKind::Punct(b':') if ahead.token().kind == TokenKind::Number => {}
            TokenKind::Punct(b',') if ahead.token().kind == TokenKind::Value => {}
            TokenKind::Punct(b'=') => {
                return Some(ahead.token())
                    .filter(|t| matches!(t.kind, TokenKind::Word | TokenKind::String));
            }
            _ => return None,
        }
    }
}

/// Whether the `^name` just read heads a block, rather than naming a successor.
pub fn heads_block(ahead: &Lexer) -> bool {
    let mut depth = 0;
    for token in ahead.clone() {
        match token.kind {
            TokenKind::Punct(b'(') => depth += 1,
            TokenKind::Punct(b')') if depth > 0 => depth -= 1,
            TokenKind::Label => return false,
            kind if depth == 0 => return kind == TokenKind::Punct(b':'),
            _ => {}
        }
    }
    false
}

/// Whether the `{` just read opens a region, rather than a dictionary or a list.
pub fn opens_region(ahead: &Lexer) -> bool {
    let mut ahead = ahead.clone();
    let first = ahead.token();
    let text = ahead.text(first);
    match first.kind {
        TokenKind::Label => true,
        TokenKind::Punct(b'}') => first.starts_line,
        TokenKind::Value => name_after_results(&ahead).is_some(),
        TokenKind::String => ahead.token().kind == TokenKind::Punct(b'('),
        TokenKind::Word => match ahead.token().kind {
            TokenKind::Punct(b'=' | b',') => false,
            // `{tf.stateful}` is a dictionary and `{ scf.yield }` is a region.
            TokenKind::Punct(b'}') => {
                let endings: [&[u8]; 3] = [b"return", b"yield", b"terminator"];
                first.starts_line || endings.iter().any(|ending| text.ends_with(ending))
            }
            _ => first.starts_line || text.contains(&b'.') || BARE_OPS.contains(&text),
        },
        _ => false,
    }
}
