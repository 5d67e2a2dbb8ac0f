//! Knows the ops of a state again in its generic form, which also has those that custom syntax hides.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::restating::is_implied_by;
use super::{TextModule, UNTRACED};
use crate::engine::protocol::OpId;

/// The ID of each op of the generic form, from those of the custom form. A hidden op gets one that
/// follows from its name and its holder, and so is the same in every state.
pub fn of(custom: &TextModule, ids: &[OpId], generic: &TextModule) -> Vec<OpId> {
    let holder = |module: &TextModule, at: usize| {
        module.position_of(module.outline.item(module.ops[at]).parent?)
    };
    let (mut shown, mut found) = (Vec::<Option<usize>>::new(), Vec::<OpId>::new());
    let (mut next, mut hidden_counts) = (0, FxHashMap::<_, usize>::default());
    for (at, &item) in generic.ops.iter().enumerate() {
        let (around, name) = (holder(generic, at), generic.outline.name(item));
        let is_next = next < ids.len()
            && around.map(|it| shown[it]) == holder(custom, next).map(Some)
            && name.ends_with(custom.outline.name(custom.ops[next]));
        shown.push(is_next.then_some(next));
        // A body that a failed pass brought into view was hidden in the state before.
        let is_implied =
            around.is_some_and(|it| is_implied_by(generic.outline.name(generic.ops[it]), name));
        next += usize::from(is_next);
        if is_next && !is_implied {
            found.push(ids[next - 1]);
        } else {
            let key = (around.map(|it| found[it]), name);
            let count = hidden_counts.entry(key).and_modify(|count| *count += 1).or_default();
            found.push(FxBuildHasher.hash_one((key, count)) | UNTRACED);
        }
    }
    found
}
