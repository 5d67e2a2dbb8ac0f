//! Reads IR by the way that MLIR's printer lays it out, which is many times quicker than an outline.

use bstr::ByteSlice;

/// The start of an op that has no results.
#[derive(Clone, Copy, Default)]
pub struct Head<'a> {
    pub op: &'a [u8],
    /// The op's symbol, without `@` or quotes. It is empty if the op has none.
    pub symbol: &'a [u8],
}

impl<'a> Head<'a> {
    /// Takes a line without its indentation.
    pub fn of(line: &'a [u8]) -> Self {
        let quoted = |text: &'a [u8]| {
            text.strip_prefix(b"\"").and_then(|rest| rest.split_once_str("\"")).map(|parts| parts.0)
        };
        let word = |text: &'a [u8]| {
            let is_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_.$-".contains(byte);
            &text[..text.iter().take_while(is_part).count()]
        };
        if let Some(op) = quoted(line) {
            return Self {
                op,
                symbol: line
                    .split_once_str("sym_name = ")
                    .and_then(|parts| quoted(parts.1))
                    .unwrap_or_default(),
            };
        }
        let first =
            line.find_byteset(b"@({").filter(|&at| line[at] == b'@').map(|at| &line[at + 1..]);
        Self {
            op: word(line),
            symbol: first
                .map(|rest| quoted(rest).unwrap_or_else(|| word(rest)))
                .unwrap_or_default(),
        }
    }

    pub fn is_module(&self) -> bool {
        matches!(self.op, b"module" | b"builtin.module")
    }

    pub fn is_function(&self) -> bool {
        self.op.ends_with(b"func") && !self.symbol.is_empty()
    }

    /// Custom syntax leaves out the builtin dialect, and a dialect's name inside its own ops.
    pub fn is_named(&self, op: &[u8]) -> bool {
        let has_tail = |long: &[u8], short: &[u8]| {
            long.strip_suffix(short).is_some_and(|rest| rest.ends_with(b"."))
        };
        self.op == op || has_tail(op, self.op) || has_tail(self.op, op)
    }
}

pub fn indentation(line: &[u8]) -> usize {
    line.iter().take_while(|&&byte| byte == b' ').count()
}

/// Takes a line without its indentation.
pub fn starts_op(line: &[u8]) -> bool {
    !matches!(line, [] | [b'}' | b'^' | b']' | b')' | b'/' | b'0'..=b'9' | b'-', ..])
}

pub fn opens_region(line: &[u8]) -> bool {
    line.ends_with(b"{")
}
