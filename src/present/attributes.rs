//! Finds the attributes of an op that hold something unreadable.

use bstr::ByteSlice;

use crate::engine::protocol::Proto;
use crate::ir::lexer::{Lexer, TokenKind, unescape};
use crate::text::plural;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Content {
    Text(String),
    /// A message that the tensorflow engine can decode.
    Proto(Proto, Vec<u8>),
    /// A portable artifact, which it can decode too.
    Module(Vec<u8>),
}

/// Each with its name. A list gives one for each of its strings.
pub fn packed_attributes(line: &[u8]) -> Vec<(String, Content)> {
    let (mut lexer, mut found) = (Lexer::new(line), Vec::new());
    while let Some(token) = lexer.next() {
        if token.kind != TokenKind::Word || lexer.peek().kind != TokenKind::Punct(b'=') {
            continue;
        }
        let name = lexer.text(token).to_str_lossy();
        let proto = match &*name {
            "_XlaSharding"
            | "_XlaShardingV2"
            | "sharding"
            | "mhlo.sharding"
            | "tf._XlaSharding"
            | "input_sharding_configuration"
            | "output_sharding_configuration" => Some(Proto::Sharding),
            "metadata" if line.contains_str("TPUCompile") => Some(Proto::CompileMetadata),
            "topology" => Some(Proto::Topology),
            "module" | "mlir_module" | "tf.devices" | "tf.entry_function" => None,
            _ => continue,
        };
        let value = value(&mut lexer);
        let strings =
            value.iter().filter(|part| part.starts_with(b"\"")).map(|string| unescape(string));
        match (&*name, proto) {
            ("tf.devices", _) => found.push((name.into(), Content::Text(devices(strings)))),
            ("tf.entry_function", _) => {
                found.push((name.into(), Content::Text(entry_function(&value))))
            }
            // MHLO also writes shardings as text.
            (_, Some(proto)) => {
                let is_list = value.first() == Some(&&b"["[..]);
                let label = |at| if is_list { format!("{name}[{at}]") } else { name.to_string() };
                let messages = strings
                    .enumerate()
                    .filter(|(_, bytes)| !bytes.is_empty() && !bytes.starts_with(b"{"));
                found.extend(messages.map(|(at, bytes)| (label(at), Content::Proto(proto, bytes))));
            }
            (_, None) => found.extend(strings.filter(|bytes| !bytes.is_empty()).map(|bytes| {
                match bytes.starts_with(crate::input::BYTECODE_MAGIC) {
                    true => (name.to_string(), Content::Module(bytes)),
                    false => (name.to_string(), Content::Text(bytes.to_str_lossy().into())),
                }
            })),
        }
    }
    found
}

/// The tokens of the value after an `=`.
fn value<'a>(lexer: &mut Lexer<'a>) -> Vec<&'a [u8]> {
    let (mut tokens, mut depth) = (Vec::new(), 0);
    lexer.next();
    while let Some(token) = lexer.next() {
        tokens.push(lexer.text(token));
        depth += match token.kind {
            TokenKind::Punct(b'[' | b'{') => 1,
            TokenKind::Punct(b']' | b'}') => -1,
            _ => 0,
        };
        if depth <= 0 {
            break;
        }
    }
    tokens
}

/// How many devices of each type each task has.
fn devices(names: impl Iterator<Item = Vec<u8>>) -> String {
    let mut tasks: std::collections::BTreeMap<String, std::collections::BTreeMap<String, usize>> =
        Default::default();
    for name in names {
        let name = name.to_str_lossy();
        let (task, device) = name.rsplit_once("/device:").unwrap_or(("", &name));
        *tasks
            .entry(task.into())
            .or_default()
            .entry(device.split(':').next().unwrap_or_default().into())
            .or_default() += 1;
    }
    let line = |(task, kinds): (&String, &std::collections::BTreeMap<String, usize>)| {
        let kinds: Vec<String> =
            kinds.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        format!("{} on {task}", kinds.join(", "))
    };
    tasks.iter().map(line).collect::<Vec<_>>().join(";\n")
}

fn entry_function(tokens: &[&[u8]]) -> String {
    let line = |field: &[&[u8]]| {
        let [key, b"=", list] = field else { return None };
        let list = unescape(list).to_str_lossy().into_owned();
        let names: Vec<&str> = list.split(',').filter(|name| !name.is_empty()).collect();
        let kind = key.to_str_lossy().replace('_', " ");
        (!names.is_empty()).then(|| {
            format!("{}: {}", plural(names.len(), kind.trim_end_matches('s')), names.join(", "))
        })
    };
    tokens.windows(3).filter_map(line).collect::<Vec<_>>().join(";\n")
}
