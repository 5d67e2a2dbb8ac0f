//! Makes IR text smaller and leaves the rest as it was written. Some failures need their very
//! spelling, and do not survive being printed.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{ItemId, ItemKind, Outline, Role};

/// A constant with a shorter text than this is not a weight.
const SHORTEST_WEIGHT: usize = 80;

/// The functions, globals and aliases.
pub fn top_level(outline: &Outline) -> Vec<ItemId> {
    let is_module = |id| outline.name(id).ends_with(b"module");
    let is_top = |&id: &ItemId| !is_module(id) && outline.item(id).parent.is_none_or(is_module);
    let is_metadata = |&id: &ItemId| {
        outline.item(id).kind == ItemKind::Alias && outline.mentions_of(id).next().is_none()
    };
    outline.ids().filter(|id| is_top(id) && !is_metadata(id)).collect()
}

/// The ops inside functions.
pub fn inner(outline: &Outline) -> Vec<ItemId> {
    let is_inside = |id| {
        outline.item(id).parent.is_some_and(|parent| !outline.name(parent).ends_with(b"module"))
    };
    outline.ids().filter(|&id| outline.item(id).kind == ItemKind::Op && is_inside(id)).collect()
}

/// Without these items, except those that the rest still needs.
pub fn without(outline: &Outline, items: &[ItemId]) -> Vec<u8> {
    let mut goes = vec![false; outline.items.len()];
    items.iter().for_each(|&id| goes[id as usize..outline.item(id).end as usize].fill(true));
    let symbols: FxHashMap<&[u8], ItemId> = items
        .iter()
        .filter(|&&id| outline.is_declaration(id))
        .map(|&id| (outline.symbol(id), id))
        .collect();
    let mut staying: Vec<ItemId> = outline.ids().filter(|&id| !goes[id as usize]).collect();
    while let Some(id) = staying.pop() {
        let used = outline.mentions_of(id).filter(|used| used.role != Role::Definition);
        let named = (!symbols.is_empty()).then(|| outline.symbols_in(id)).into_iter().flatten();
        let needed = used
            .filter_map(|used| Some(used.target?.item))
            .chain(named.filter_map(|name| symbols.get(name).copied()));
        for needed in needed.collect::<FxHashSet<_>>() {
            let whole = needed..outline.item(needed).end;
            if goes[needed as usize] {
                staying.extend(whole.filter(|&id| std::mem::take(&mut goes[id as usize])));
            }
        }
    }
    let mut is_kept = vec![true; outline.line_count() as usize];
    for item in outline.ids().filter(|&id| goes[id as usize]).map(|id| outline.item(id)) {
        is_kept[item.line as usize..=item.last_line as usize].fill(false);
    }
    join(
        (0..outline.line_count())
            .filter(|&line| is_kept[line as usize])
            .map(|line| outline.line(line)),
    )
}

pub fn without_comments(text: &[u8]) -> Vec<u8> {
    let is_code = |line: &&[u8]| !line.is_empty() && !line.trim_ascii_start().starts_with(b"//");
    join(text.lines().map(<[u8]>::trim_ascii_end).filter(is_code))
}

/// A module with no name and no attributes is implied.
pub fn without_module(text: &[u8]) -> Vec<u8> {
    let mut is_inside = false;
    join(text.lines().filter_map(|line| match line {
        b"module {" => std::mem::replace(&mut is_inside, true).then_some(line),
        b"}" if std::mem::take(&mut is_inside) => None,
        _ => Some(line.strip_prefix(b"  ").filter(|_| is_inside).unwrap_or(line)),
    }))
}

/// The block of resources at the end.
pub fn without_metadata(text: &[u8]) -> Vec<u8> {
    let block = text.find("{-#").zip(text.rfind("#-}")).filter(|(start, end)| start < end);
    block.map_or_else(
        || text.into(),
        |(start, end)| without_comments(&[&text[..start], &text[end + 3..]].concat()),
    )
}

/// Each long constant, and the same with one value throughout.
pub fn weights(text: &[u8]) -> Vec<(Range<usize>, &'static str)> {
    static ELEMENT: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?:tensor|vector|memref)<(?:[\d?\[\]]+x)*(\w+|!)").ok());
    let weight = |start: usize| {
        let rest = &text[start..];
        let is_resource = rest.starts_with(b"dense_resource<");
        let length =
            rest.find_byte(b'>').filter(|_| is_resource || rest.starts_with(b"dense<"))? + 1;
        // The type follows the constant, except in the syntax of some globals.
        let line_start = text[..start].rfind_byte(b'\n').unwrap_or(0);
        let after =
            Some(&rest[length..]).filter(|after| after.trim_ascii_start().starts_with(b":"));
        let element = ELEMENT
            .as_ref()?
            .captures(after.unwrap_or(&text[line_start..start]))?
            .get(1)?
            .as_bytes();
        let splat = match element {
            b"i1" => "dense<true>",
            b"complex" => "dense<(1.0,0.0)>",
            [b'f' | b'b' | b't', ..] => "dense<1.0>",
            _ => "dense<1>",
        };
        (is_resource || length >= SHORTEST_WEIGHT).then_some((start..start + length, splat))
    };
    text.find_iter("dense").filter_map(weight).collect()
}

pub fn replaced(text: &[u8], changes: &[(Range<usize>, &str)]) -> Vec<u8> {
    let (mut new, mut copied) = (Vec::new(), 0);
    for (range, replacement) in changes {
        if let Some(between) = text.get(copied..range.start) {
            new.extend_from_slice(between);
            new.extend_from_slice(replacement.as_bytes());
            copied = range.end;
        }
    }
    [&new, &text[copied..]].concat()
}

fn join<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    lines.flat_map(|line| [line, b"\n"]).collect::<Vec<_>>().concat()
}
