//! Finds text that is nested so deep that a compiler's parser would run out of stack.

use super::lexer::{Lexer, TokenKind};

/// MLIR's parser recurses, and its stack holds a few thousand levels.
pub const MOST_DEPTH: usize = 2000;

/// The line, counted from 1, of the first bracket past the limit.
pub fn too_deep(text: &[u8]) -> Option<u32> {
    let mut open = Vec::new();
    for token in Lexer::new(text) {
        match token.kind {
            TokenKind::Punct(bracket @ (b'{' | b'[' | b'(' | b'<')) => open.push(bracket),
            // These two are also comparisons.
            TokenKind::Punct(b'>') => _ = open.pop_if(|last| *last == b'<'),
            TokenKind::Punct(b'}' | b']' | b')') => while open.pop() == Some(b'<') {},
            TokenKind::Divider => open.clear(),
            // This is not text, and the parser will stop here to say so.
            TokenKind::Punct(1..=31) => return None,
            _ => {}
        }
        if open.len() > MOST_DEPTH {
            return Some(token.line + 1);
        }
    }
    None
}
