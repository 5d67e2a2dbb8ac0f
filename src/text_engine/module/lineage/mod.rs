//! Lineage from text alone.
//!
//! `identity` finds the ops that stay, and only those keep their IDs. `links` says where a new op
//! comes from if that is sure, and `guesses` links the rest.

mod changes;
mod descriptors;
mod graph;
mod guesses;
mod identity;
mod links;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::TextModule;
use crate::diff::Side::{After, Before};
use crate::diff::Sides;
use crate::engine::protocol::{Delta, Link, NewOp, OpId, Skeleton, Sources};
pub use graph::Graph;
pub use identity::Identity;
use links::Linker;

pub struct Traced {
    pub module: Arc<TextModule>,
    pub ids: Arc<[OpId]>,
    graph: Graph,
    last_id: OpId,
}

impl Traced {
    /// The same ops with other locations. `None` if the text has other ops.
    pub fn relocated(&self, module: Arc<TextModule>) -> Option<Self> {
        let (graph, ids) = (Graph::new(&module), self.ids.clone());
        (graph.ops.len() == ids.len()).then_some(Self { module, ids, graph, last_id: self.last_id })
    }
}

pub fn follow(
    old: Option<&Traced>,
    module: Arc<TextModule>,
    last_foreign_id: OpId,
) -> (Traced, Delta) {
    let (graph, mut delta) = (Graph::new(&module), Delta::default());
    let known = old.map(|old| (old, Identity::find(Sides([&old.graph, &graph]))));
    let mut last_id = old.map_or(last_foreign_id, |old| old.last_id);
    // Many ops have the same name and location, and reading one is slow.
    let mut described = FxHashMap::default();
    for (at, op) in graph.ops.iter().enumerate() {
        let kept = known.as_ref().and_then(|(old, same)| Some(old.ids[same.partner(After, at)?]));
        delta.labels.push(kept.unwrap_or_else(|| {
            last_id += 1;
            let (name, origin) = *described.entry((op.name, op.location)).or_insert_with(|| {
                (delta.texts.add(&module.name(at)), delta.texts.add_origin(module.frame(at)))
            });
            delta.born.push(NewOp { id: last_id, name, origin });
            last_id
        }));
    }
    if let Some((old, identity)) = &known {
        describe(old, &module, identity, &mut delta);
    }
    (Traced { module, ids: delta.labels[..].into(), graph, last_id }, delta)
}

/// For an engine that goes on from this text, and whose ops can be paired with these only by name.
pub fn sources(module: &TextModule, ids: &[OpId]) -> Sources {
    let names = (0..ids.len()).map(|at| xxh3_64(module.name(at).as_bytes())).collect();
    Sources {
        skeleton: Skeleton { names, wiring: 0 },
        parents: (0..).zip(ids.iter().copied()).collect(),
    }
}

fn describe(old: &Traced, module: &TextModule, identity: &Identity, delta: &mut Delta) {
    let modules = Sides([&*old.module, module]);
    for (before, after) in identity.pairs() {
        for change in changes::of(identity, modules, Sides([before, after])) {
            delta.changes.push((old.ids[before], delta.texts.add(&change)));
        }
    }
    delta.changes.sort_by_key(|change| change.0);
    delta.gone = identity.free(Before).iter().map(|&at| old.ids[at]).collect();
    delta.gone.sort_unstable();
    if delta.gone.is_empty() && delta.born.is_empty() {
        return;
    }
    let mut linker = Linker::new(identity, modules);
    linker.guess();
    let with_ids = |link: Link| Link {
        from: old.ids[link.from as usize],
        to: delta.labels[link.to as usize],
        ..link
    };
    delta.links = linker.links.into_iter().map(with_ids).collect();
    delta.links.sort_unstable_by_key(|link| (link.from, link.to, link.is_guess, link.bond));
    delta.links.dedup_by_key(|link| (link.from, link.to));
}
