//! The pipeline that MLIR writes into a crash reproducer.

use anyhow::Result;
use bstr::ByteSlice;

use super::lit;
use crate::engine;
use crate::engine::protocol::{PassCall, Settings};
use crate::ir::Span;
use crate::ir::lexer::{Lexer, TokenKind, unescape};
use crate::passes::{Flags, syntax};

const OLD_STYLE: &[u8] = b"// configuration:";

/// `None` if the file is not a reproducer.
pub fn read(file: &[u8], flags: &mut Flags) -> Option<Result<()>> {
    if let Some(old_style) = file.lines().next()?.strip_prefix(OLD_STYLE) {
        return Some(flags.add_pipeline(&old_style.to_str_lossy()));
    }
    let mut lexer = Lexer::within(file, find_entry(file)?);
    let mut pipeline = None;
    while let Some(key) = lexer.next() {
        let mut ahead = lexer.clone();
        if ahead.token().kind != TokenKind::Punct(b':') {
            continue;
        }
        match (lexer.text(key), lexer.text(ahead.token())) {
            (b"pipeline", text) => pipeline = Some(unescape(text).to_str_lossy().into_owned()),
            (b"disable_threading", value) => flags.settings.no_threads = value == b"true",
            (b"verify_each", value) => flags.settings.no_verifier = value == b"false",
            _ => {}
        }
    }
    Some(syntax::parse(&pipeline?).map(|calls| {
        let tool_options = std::mem::take(&mut flags.spare_options);
        let with_options = |call| PassCall { tool_options: tool_options.clone(), ..call };
        flags.calls = calls.into_iter().map(with_options).collect();
    }))
}

/// Makes IR text a reproducer of these passes, in place of any that it named before.
/// Its lines stay where they are.
pub fn reproducer(
    text: &[u8],
    calls: &[PassCall],
    settings: Settings,
    engine: engine::Engine,
) -> Vec<u8> {
    let is_instruction =
        |line: &[u8]| line.starts_with(OLD_STYLE) || lit::directive(line).is_some();
    let lines =
        text.lines_with_terminator().map(|line| if is_instruction(line) { b"\n" } else { line });
    let mut text = lines.collect::<Vec<_>>().concat();

    let pipeline =
        syntax::format(calls).replace('\\', "\\\\").replace('"', "\\22").replace('\n', "\\0A");
    let (disable_threading, verify_each) = (settings.no_threads, !settings.no_verifier);
    let entry = format!(
        "mlir_reproducer: {{\n      pipeline: \"{pipeline}\",\n      \
         disable_threading: {disable_threading},\n      verify_each: {verify_each}\n    }}"
    );
    match find_entry(&text) {
        Some(old) => drop(text.splice(old.range(), entry.bytes())),
        None => text
            .extend(format!("\n{{-#\n  external_resources: {{\n    {entry}\n  }}\n#-}}\n").bytes()),
    }
    // The entry has no room for the flags that parsing and the passes need.
    let options = Flags::quoted(&Flags::opt_options(calls)).unwrap_or_default().replace('\n', " ");
    let options = options + &engine::plugin::load_flags_for_lit(engine, None);
    let flags =
        ["--run-reproducer"].into_iter().chain(Flags::words_for(settings)).collect::<Vec<_>>();
    text.extend(
        format!(
            "\n// RUN: {} %s {}{options}\n",
            if engine.is_tool() { "mlir-opt" } else { engine.opt_tool },
            flags.join(" ")
        )
        .bytes(),
    );
    text
}

/// `mlir_reproducer: { … }`
fn find_entry(file: &[u8]) -> Option<Span> {
    file.find_iter("mlir_reproducer").find_map(|start| {
        let line_start = file[..start].rfind_byte(b'\n').unwrap_or(0);
        let mut tokens = Lexer::within(file, Span::new(start, file.len())).skip(1);
        let is_entry = tokens.next()?.kind == TokenKind::Punct(b':')
            && !file[line_start..start].contains_str("//");
        let end = is_entry.then(|| tokens.find(|token| token.kind == TokenKind::Punct(b'}')))??;
        Some(Span::new(start, end.span.end as usize))
    })
}
