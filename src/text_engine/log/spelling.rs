//! Spells an attribute or a type in the dump of a function as its module's dump does.
//!
//! Where an op's syntax implies the kind, `layout(#alias)` in a module is `layout(<…>)` in a function,
//! and would look like a change from the inlined `layout(#hal.layout<…>)`.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use bstr::ByteSlice;
use regex::bytes::Regex;
use rustc_hash::FxHashMap;

use crate::ir::aliases;

pub struct Spelling {
    short: AhoCorasick,
    full: Vec<Vec<u8>>,
}

impl Spelling {
    /// From a module that still has its aliases. `None` if none of them can be shortened.
    pub fn of(module: &[u8]) -> Option<Self> {
        static USE: LazyLock<Option<Regex>> =
            LazyLock::new(|| Regex::new(r"(?-u)([\w:]+[( ])([#!][\w$]+)[^\w.<]").ok());
        let mut values = aliases::values(module);
        values.retain(|_, value| matches!(value[..], [b'#' | b'!', ..]) && value.ends_with(b">"));
        let uses = USE.as_ref().filter(|_| !values.is_empty())?.captures_iter(module);
        let pairs: FxHashMap<Vec<u8>, Vec<u8>> = uses
            .filter_map(|found| {
                let (word, value) = (&found[1], values.get(&found[2])?);
                Some(([word, &value[value.find_byte(b'<')?..]].concat(), [word, value].concat()))
            })
            .collect();
        let (short, full): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
        Some(Self { short: AhoCorasick::new(short).ok()?, full })
    }

    pub fn applied(&self, text: &[u8]) -> Vec<u8> {
        self.short.replace_all_bytes(text, &self.full)
    }
}
