//! The pipeline that MLIR writes into a crash reproducer.

use anyhow::Result;
use bstr::ByteSlice;

use crate::engine::protocol::{PassCall, Settings};
use crate::ir::Span;
use crate::ir::lexer::{Kind, Lexer};
use crate::pipeline::{Flags, syntax};

/// `None` if the file is not a reproducer.
pub fn read(file: &[u8], flags: &mut Flags) -> Option<Result<()>> {
    if let Some(old_style) = file.lines().next()?.strip_prefix(b"// configuration:") {
        return Some(flags.add_pipeline(&old_style.to_str_lossy()));
    }
    let is_code =
        |&at: &usize| !file[file[..at].rfind_byte(b'\n').unwrap_or(0)..at].contains_str("//");
    let start = file.find_iter("mlir_reproducer").find(is_code)?;
    let mut lexer = Lexer::within(file, Span::new(start, file.len()));
    let mut pipeline = None;
    while let Some(key) = lexer.next().filter(|token| token.kind != Kind::Punct(b'}')) {
        let mut ahead = lexer.clone();
        if ahead.token().kind != Kind::Punct(b':') {
            continue;
        }
        match (lexer.text(key), lexer.text(ahead.token())) {
            (b"pipeline", [b'"', text @ .., b'"']) => pipeline = Some(unescape(text)),
            (b"disable_threading", value) => flags.settings.no_threads = value == b"true",
            (b"verify_each", value) => flags.settings.no_verifier = value == b"false",
            _ => {}
        }
    }
    Some(syntax::parse(&pipeline?).map(|calls| flags.calls = calls))
}

/// What follows the IR in a reproducer.
pub fn reproducer_block(calls: &[PassCall], settings: Settings) -> String {
    let pipeline =
        syntax::format(calls).replace('\\', "\\\\").replace('"', "\\22").replace('\n', "\\0A");
    let (disable_threading, verify_each) = (settings.no_threads, !settings.no_verifier);
    format!(
        "{{-#\n  external_resources: {{\n    mlir_reproducer: {{\n      pipeline: \"{pipeline}\",\n      \
         disable_threading: {disable_threading},\n      verify_each: {verify_each}\n    }}\n  }}\n#-}}\n"
    )
}

fn unescape(mut text: &[u8]) -> String {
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
            [] => return bytes.to_str_lossy().into_owned(),
        };
        bytes.push(byte);
        text = rest;
    }
}
