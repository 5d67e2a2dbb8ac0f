//! The ops of a text that a target cannot take.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::TextModule;
use crate::engine::protocol::{Blocker, BlockingOp, CAST, Code, Keeper, OpId};
use crate::ir::Role;
use crate::text::shortened;

const LONGEST_LINE: usize = 200;

pub fn list(module: &TextModule, ids: &[OpId], code: Code, most: usize) -> Vec<Blocker> {
    let outline = &module.outline;
    let keeper = |cast: usize| {
        let uses = outline.mentions.iter().filter(|used| used.role == Role::Use);
        let users = uses
            .filter(|used| used.target.is_some_and(|target| target.item == module.ops[cast]))
            .map(|used| used.owner);
        let ends = users.chain(outline.uses_of(module.ops[cast]).map(|target| target.item));
        let ends: Vec<usize> = ends
            .filter_map(|item| module.position_of(item))
            .filter(|&at| module.name(at) != CAST)
            .collect();
        let at = *ends.iter().find(|&&at| !code.takes(&module.name(at))).or(ends.first())?;
        Some(Keeper {
            id: ids[at],
            name: module.name(at),
            frames: Vec::from_iter(module.frame(at)),
        })
    };
    let mut by_name: BTreeMap<String, Blocker> = BTreeMap::new();
    for (at, &item) in module.ops.iter().enumerate() {
        let name = module.name(at);
        if code.takes(&name) || (name == "builtin.module" && outline.item(item).parent.is_none()) {
            continue;
        }
        let blocker = by_name.entry(name).or_insert_with_key(|name| Blocker::named(name));
        blocker.count += 1;
        if blocker.ops.len() < most {
            // Custom syntax does not set types and attributes apart.
            let line = outline.line(outline.item(item).line);
            let rest = line
                .split_once_str(outline.name(item))
                .map_or(line, |parts| parts.1.trim_start_with(|c| c == '"' || c == ' '));
            blocker.ops.push(BlockingOp {
                id: ids[at],
                types: shortened(
                    &rest[..rest.len().min(4 * LONGEST_LINE)].to_str_lossy(),
                    LONGEST_LINE,
                )
                .into_owned(),
                attributes: Vec::new(),
                frames: Vec::from_iter(module.frame(at)),
                keeper: (blocker.name == CAST).then(|| keeper(at)).flatten(),
                reason: None,
            });
        }
    }
    by_name.into_values().collect()
}
