//! The outliner for a language whose structure passwalk does not read: each line is an item.

use xxhash_rust::xxh3::xxh3_64;

use crate::ir::{Item, ItemId, ItemKind, Parsed, Span};

/// Every byte of a line is in its shape, since nothing here knows which bytes have no meaning.
pub fn outline(text: &[u8], _line_starts: &[u32]) -> Parsed {
    let item = |(line, bytes): (u32, &[u8])| Item {
        kind: ItemKind::Line,
        name: Span::default(),
        symbol: Span::default(),
        line,
        last_line: line,
        parent: None,
        region: 0,
        region_count: 0,
        end: line + 1,
        shape: xxh3_64(bytes),
    };
    let items: Vec<Item> =
        (0..).zip(text.split_inclusive(|&byte| byte == b'\n')).map(item).collect();
    let line_owners = (0..items.len() as ItemId).map(Some).collect();
    Parsed { items, mentions: Vec::new(), line_owners }
}
