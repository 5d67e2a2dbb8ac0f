//! Gives each op of a text a location of its own, so that a pass shows what it makes from which.

use std::sync::Arc;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::lineage::{self, Graph, Traced};
use super::{Rerun, TextModule};
use crate::engine::protocol::{Delta, OpId};
use crate::ir::locations;

/// A tag is a caller in this file, with the op's place for its line.
const TAG_FILE: &str = "\"<passwalk's tag>\"";

/// Whether two texts differ at most in their locations, their aliases and the names of their values.
pub fn have_same_ops(texts: [Vec<u8>; 2]) -> bool {
    are_alike(texts.map(TextModule::new).each_ref(), Graph::new)
}

/// The same, but for attributes and types. A dump of one function may spell those otherwise than its module.
pub fn have_same_wiring(texts: [Vec<u8>; 2]) -> bool {
    are_alike(texts.map(TextModule::new).each_ref(), Graph::of_names)
}

/// The text with a location of its own on each op.
pub fn tagged(module: &TextModule) -> Vec<u8> {
    module.with_locations(tag)
}

/// Whether locations that several ops share, or that are missing, leave anything about a step open.
pub fn could_tell_more(old: &Traced, delta: &Delta) -> bool {
    let mut counts: FxHashMap<&[u8], usize> = FxHashMap::default();
    (0..old.ids.len()).for_each(|at| *counts.entry(old.module.location(at)).or_default() += 1);
    let shares_location = |(at, id): (usize, &OpId)| {
        let location = old.module.location(at);
        // Folding takes the locations from constants, and then they mostly just go.
        let matters = !location.is_empty() || !delta.born.is_empty();
        matters && counts[location] > 1 && delta.gone.binary_search(id).is_ok()
    };
    let mut sure = Vec::from_iter(delta.links.iter().filter(|it| !it.is_guess).map(|it| it.to));
    sure.sort_unstable();
    let is_open = |id: OpId| sure.binary_search(&id).is_err();
    old.ids.iter().enumerate().any(shares_location)
        || (counts.len() < old.ids.len() && delta.born.iter().any(|op| is_open(op.id)))
}

/// Traces a step by the tagged texts that `rerun` makes. `None` unless those have the ops of the real ones.
pub fn follow(
    old: &Traced,
    module: &Arc<TextModule>,
    rerun: Rerun,
) -> anyhow::Result<Option<(Traced, Delta)>> {
    let Some([before, result]) = rerun(&old.module)?.map(|texts| texts.map(TextModule::new)) else {
        return Ok(None);
    };
    let is_same = [[&before, &*old.module], [&result, &**module]]
        .into_iter()
        .all(|pair| are_alike(pair, Graph::of_names));
    let Some(old) = old.relocated(Arc::new(before)).filter(|_| is_same) else { return Ok(None) };
    let (traced, mut delta) = lineage::follow(Some(&old), Arc::new(result), 0);
    let mut born = delta.born.iter_mut().peekable();
    for (at, &id) in traced.ids.iter().enumerate() {
        if let Some(op) = born.next_if(|op| op.id == id) {
            op.origin = delta.texts.add_origin(module.frame(at));
        }
    }
    Ok(traced.relocated(module.clone()).map(|traced| (traced, delta)))
}

fn are_alike(modules: [&TextModule; 2], graph_of: fn(&TextModule) -> Graph) -> bool {
    let [some, other] =
        modules.map(|it| graph_of(it).ops.into_iter().map(|op| (op.computation, op.holder)));
    some.eq(other)
}

/// A name stays on the outside, where passes look for it.
fn tag(op: usize, location: &[u8]) -> Vec<u8> {
    let wrap = |inner: &[u8]| format!("callsite({} at {TAG_FILE}:{}:1)", inner.as_bstr(), op + 1);
    let text = match (location.first(), location.last(), &locations::parts(location)[..]) {
        (Some(b'"'), Some(b'"'), _) => format!("{}({})", location.as_bstr(), wrap(b"unknown")),
        (Some(b'"'), Some(b')'), [child]) => {
            format!("{}{})", location[..location.len() - child.len() - 1].as_bstr(), wrap(child))
        }
        _ => wrap(location),
    };
    text.into()
}
