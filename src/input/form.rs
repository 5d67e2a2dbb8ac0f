//! Tells what kind of file an input is, and which dialects it has.

use std::path::Path;

use anyhow::{Result, bail};
use bstr::ByteSlice;

use crate::engine::protocol::Model;
use crate::ir::layout::Head;
use crate::ir::lexer::{Lexer, TokenKind};

pub const BYTECODE_MAGIC: &[u8] = b"ML\xefR";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Text,
    Bytecode,
    Model(Model),
    /// A log or a folder of dumps.
    Log,
}

/// Files that are sure to be no use are refused here, each with what to do instead.
pub fn form_of(path: &Path, bytes: &[u8]) -> Result<Form> {
    let (name, extension) =
        (path.display(), path.extension().unwrap_or_default().to_string_lossy().to_lowercase());
    let head = &bytes[..bytes.len().min(4096)];
    let is_keras_archive = head.starts_with(b"PK\x03\x04")
        && (extension == "keras" || head.contains_str("config.json"));
    // An ONNX model starts with its version as a number, where a GraphDef starts with a node.
    let is_onnx =
        extension == "onnx" || matches!(head, [0x08, 1..=20, 0x12 | 0x3a, ..]) && extension != "pb";
    Ok(match extension.as_str() {
        _ if head.starts_with(b"version https://git-lfs") => {
            bail!(
                "{name} is a Git LFS pointer, not the model itself: run `git lfs pull` in its repository"
            )
        }
        _ if is_keras_archive || head.starts_with(b"\x89HDF") => {
            bail!(
                "{name} is a Keras model: load it in Keras, call model.export(\"folder\"), and open that folder"
            )
        }
        _ if is_onnx => bail!(
            "{name} is an ONNX model: convert it to MLIR with iree-import-onnx, and open the result"
        ),
        _ if head.starts_with(BYTECODE_MAGIC)
            && head[..head.len().min(32)].contains_str("StableHLO_v") =>
        {
            Form::Model(Model::Portable)
        }
        _ if head.starts_with(BYTECODE_MAGIC) => Form::Bytecode,
        _ if head.get(4..8) == Some(b"TFL3") => Form::Model(Model::Tflite),
        "tflite" => {
            bail!("{name} is not a TFLite model: it lacks the mark TFL3. Copy or convert it again")
        }
        "pbtxt" | "prototxt" => Form::Model(Model::GraphText),
        "pb" | "graphdef" => {
            Form::Model(if is_graph_text(head) { Model::GraphText } else { Model::Graph })
        }
        _ if is_graph_text(head) => Form::Model(Model::GraphText),
        _ => Form::Text,
    })
}

/// A log starts with anything else.
pub fn starts_as_ir(text: &[u8]) -> bool {
    let first =
        text.lines().map(<[u8]>::trim_ascii).find(|line| !line.is_empty()).unwrap_or_default();
    let head = Head::of(first);
    let is_op =
        head.is_module() || (head.op.contains(&b'.') && first.get(head.op.len()) == Some(&b' '));
    is_op
        || matches!(first, [] | [b'"' | b'%' | b'{' | b'!', ..] | [b'/', b'/', ..] | [b'#', b'a'..=b'z' | b'A'..=b'Z' | b'_', ..])
}

fn is_graph_text(head: &[u8]) -> bool {
    let first = head
        .lines()
        .map(<[u8]>::trim_ascii)
        .find(|line| !line.is_empty() && !line.starts_with(b"#"));
    first
        .and_then(|line| line.strip_prefix(b"node"))
        .is_some_and(|rest| matches!(rest.trim_ascii(), [b'{', ..] | [b':', ..]))
}

/// The dialects of its ops and types. Attribute names do not count: `tf.versions` can be anywhere.
pub fn dialects(form: Form, bytes: &[u8]) -> Vec<String> {
    let mut names: Vec<&[u8]> = match form {
        Form::Text => in_text(bytes),
        Form::Bytecode => in_bytecode(bytes).unwrap_or_default(),
        Form::Log => Vec::new(),
        Form::Model(Model::Tflite) => vec![b"tfl"],
        Form::Model(Model::Portable) => vec![b"stablehlo"],
        Form::Model(_) => vec![b"tf", b"tf_executor"],
    };
    names.sort_unstable();
    names.dedup();
    names.into_iter().map(|name| name.to_str_lossy().into_owned()).collect()
}

fn in_text(text: &[u8]) -> Vec<&[u8]> {
    let (mut lexer, mut names) = (Lexer::new(text), Vec::new());
    let mut follows_results = false;
    while let Some(token) = lexer.next() {
        let word = lexer.text(token);
        let may_be_op = token.starts_line || follows_results;
        let name = match token.kind {
            TokenKind::Word
                if may_be_op && !matches!(lexer.peek().kind, TokenKind::Punct(b'=' | b',')) =>
            {
                word
            }
            TokenKind::String if may_be_op && lexer.peek().kind == TokenKind::Punct(b'(') => {
                &word[1..]
            }
            TokenKind::Alias => &word[1..],
            _ => b"",
        };
        let dialect = name.split_once_str(".").map(|parts| parts.0);
        names.extend(
            dialect.filter(|dialect| !names.iter().rev().take(64).any(|known| known == dialect)),
        );
        follows_results = token.kind == TokenKind::Punct(b'=');
    }
    names
}

/// The dialect section lists indices into the string section.
fn in_bytecode(file: &[u8]) -> Option<Vec<&[u8]>> {
    let mut rest = &file[BYTECODE_MAGIC.len()..];
    let version = number(&mut rest)?;
    rest = rest.split_once_str(b"\0")?.1;
    let (mut strings, mut dialects) = (None, None);
    while let Some(&id) = rest.split_off_first() {
        let length = number(&mut rest)?;
        if id & 0x80 != 0 {
            let alignment = number(&mut rest)?.max(1);
            rest = file.get((file.len() - rest.len()).checked_next_multiple_of(alignment)?..)?;
        }
        let section = rest.split_off(..length);
        match id & 0x7f {
            0 => strings = section,
            1 => dialects = section,
            _ => _ = section?,
        }
    }
    let (mut strings, mut dialects) = (strings?, dialects?);
    let lengths: Vec<usize> =
        (0..number(&mut strings)?).map(|_| number(&mut strings)).collect::<Option<_>>()?;
    let strings: Vec<&[u8]> = lengths
        .into_iter()
        .rev()
        .map(|length| strings.split_off(..length)?.strip_suffix(b"\0"))
        .collect::<Option<_>>()?;
    let mut names = Vec::new();
    for _ in 0..number(&mut dialects)? {
        let entry = number(&mut dialects)?;
        let (index, has_version) =
            if version == 0 { (entry, false) } else { (entry >> 1, entry & 1 == 1) };
        names.push(*strings.get(index)?);
        if has_version {
            dialects.split_off_first()?;
            let length = number(&mut dialects)?;
            dialects.split_off(..length)?;
        }
    }
    Some(names)
}

/// The trailing zeros of the first byte say how many more there are.
fn number(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.first()?.trailing_zeros() as usize + 1;
    let value = bytes
        .split_off(..length)?
        .iter()
        .rev()
        .fold(0u128, |value, &byte| value << 8 | u128::from(byte));
    usize::try_from(value >> length.min(8)).ok()
}
