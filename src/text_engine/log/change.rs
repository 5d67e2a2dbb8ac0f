//! Whether two dumps of the same ops differ.

use std::sync::Arc;

use anyhow::Result;
use bstr::ByteSlice;

use super::dump::Text;
use crate::diff::Diff;
use crate::ir::{Outline, aliases, locations};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    None,
    OnlyLocations,
    Ir,
}

/// They are read only if their hashes cannot tell.
pub fn between_dumps(old: &[Arc<Text>], new: &[Arc<Text>]) -> Result<Change> {
    let unlike = || old.iter().zip(new).filter(|(old, new)| old.hash != new.hash);
    let is_plain = |(old, new): (&Arc<Text>, &Arc<Text>)| {
        old.summary.op_count != new.summary.op_count || !new.summary.has_locations
    };
    if unlike().any(is_plain) {
        return Ok(Change::Ir);
    }
    let bare =
        |text: &Text| anyhow::Ok(locations::without(&aliases::locations_inlined(text.read()?)));
    for (old, new) in unlike() {
        if bare(old)? != bare(new)? {
            return Ok(Change::Ir);
        }
    }
    Ok(if unlike().next().is_some() { Change::OnlyLocations } else { Change::None })
}

/// A function that is printed alone can have other names for its values than in its module.
pub fn between_texts(old: &[u8], new: &[u8]) -> Change {
    let outline = |text: &[u8]| {
        let has_any = locations::has_any(text);
        Arc::new(Outline::parse(if has_any { locations::without(text) } else { text.into() }))
    };
    fn places(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        text.lines().flat_map(|line| locations::in_line(line).into_iter().map(|at| &line[at]))
    }
    if old == new {
        Change::None
    } else if !Diff::new(outline(old), outline(new)).is_empty() {
        Change::Ir
    } else if !locations::has_any(new) || places(old).eq(places(new)) {
        Change::None
    } else {
        Change::OnlyLocations
    }
}
