//! Says what became of each op since it was last asked.

mod inference;
mod records;
pub mod sources;

use passwalk::engine::protocol::{Delta, Link, LinkKind, NewOp, OpId, Sources};
use rustc_hash::FxHashMap;

use crate::edge::ops::text_of;
use crate::ir::locations::Origins;
use crate::session::Session;
pub use records::OpRecords;

pub fn delta(session: &mut Session, sources: Option<&Sources>) -> Delta {
    let (old, records) = (std::mem::take(&mut session.op_records), &session.census.ops);
    let now = OpRecords::of(&session.module, &session.census, &old);
    let (mut delta, mut origins) = (Delta::default(), Origins::default());
    let mut names = FxHashMap::default();
    for op in records {
        if let Some((before, after)) = old.get(op.id).zip(now.get(op.id)) {
            let changes = after.changes_since(&before, &now);
            delta.changes.extend(changes.iter().map(|change| (op.id, delta.texts.add(change))));
        } else {
            let name = names.entry(op.name.to_raw().ptr);
            let name = *name.or_insert_with(|| delta.texts.add(&text_of(op.name)));
            // The body of a named op has no place of its own in the input.
            let holder = now.named_holder(op.id).and_then(|holder| now.position(holder));
            let located = holder.map_or(op, |holder| &records[holder]);
            let origin = origins.of(located.name, located.location, &mut delta.texts);
            delta.born.push(NewOp { id: op.id, name, origin });
        }
    }
    delta.gone = old.ids().filter(|&id| !now.has(id)).collect();
    delta.gone.sort_unstable();

    if let Some(sources) = sources {
        let (places, is_sure) = sources::align(&sources.skeleton, &session.module);
        let link = |&(position, from): &(u32, OpId)| {
            let to = records[places[position as usize]?].id;
            // A pass that merges two ops may fuse their locations on the one that stays.
            let bond = if old.has(to) { LinkKind::Absorbed } else { LinkKind::Made };
            (from != to).then_some(Link { from, to, bond, is_guess: !is_sure })
        };
        delta.links.extend(sources.parents.iter().filter_map(link));
    }
    if old.ids().next().is_some() {
        inference::add_links(&mut delta, &old, &now);
    }
    delta.born.sort_unstable_by_key(|new_op| new_op.id);
    delta.changes.sort_by_key(|change| change.0);
    delta.links.sort_unstable();
    delta.links.dedup_by_key(|link| (link.from, link.to));
    session.op_records = now;
    delta
}
