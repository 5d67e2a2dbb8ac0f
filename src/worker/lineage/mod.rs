//! Says what became of each op since it was last asked.

mod descriptors;
mod inference;
mod records;
pub mod sources;
mod wiring;

use passwalk::engine::protocol::{Delta, Link, LinkKind, NewOp, OpId, Sources};
use rustc_hash::FxHashMap;

use crate::edge::ops::text_of;
use crate::ir::locations::Origins;
use crate::session::Session;
pub use records::OpRecords;
pub use wiring::Wiring;

pub fn delta(session: &mut Session, sources: Option<&Sources>) -> Delta {
    let (old, records) = (std::mem::take(&mut session.op_records), &session.census.ops);
    let now = OpRecords::of(&session.module, &session.census, &old);
    let (mut delta, mut origins) = (Delta::default(), Origins::default());
    let mut names = FxHashMap::default();
    for op in records {
        if let Some((before, after)) = old.get(op.id).zip(now.get(op.id)) {
            let changes = after.changes_since(&before, &old.wiring, &now.wiring);
            delta.changes.extend(changes.iter().map(|change| (op.id, delta.texts.add(change))));
        } else {
            let name = names.entry(op.name.to_raw().ptr);
            let name = *name.or_insert_with(|| delta.texts.add(&text_of(op.name)));
            // The body of a named op has no place of its own in the input.
            let holder = now.wiring.named_holder(op.id).and_then(|id| now.wiring.position(id));
            let located = holder.map_or(op, |holder| &records[holder]);
            let origin = origins.of(located.name, located.location, &mut delta.texts);
            delta.born.push(NewOp { id: op.id, name, origin });
        }
    }
    delta.gone = old.wiring.ids_absent_from(&now.wiring).collect();
    delta.gone.sort_unstable();
    delta.links = links(session, &old.wiring, &now.wiring, sources);
    delta.born.sort_unstable_by_key(|new_op| new_op.id);
    delta.changes.sort_by_key(|change| change.0);
    session.op_records = now;
    delta
}

/// Returns whether tracing could find links between the state that was noted last and this one.
pub fn note_wiring(session: &mut Session) -> bool {
    let [old, now] = &mut session.wirings;
    *old = std::mem::replace(now, Wiring::of(&session.module, &session.census));
    now.has_new_locations(old)
}

/// Which op of the session's state came from which of an earlier one.
pub fn links(
    session: &Session,
    old: &Wiring,
    now: &Wiring,
    sources: Option<&Sources>,
) -> Vec<Link> {
    let mut links = Vec::new();
    if let Some(sources) = sources {
        let (places, is_sure) = sources::align(&sources.skeleton, &session.module);
        let link = |&(position, from): &(u32, OpId)| {
            let to = session.census.ops[places[position as usize]?].id;
            // A pass that merges two ops may fuse their locations on the one that stays.
            let bond = if old.has(to) { LinkKind::Absorbed } else { LinkKind::Made };
            (from != to).then_some(Link { from, to, bond, is_guess: !is_sure })
        };
        links.extend(sources.parents.iter().filter_map(link));
    }
    if old.ids().next().is_some() {
        inference::add_links(&mut links, old, now);
    }
    links.sort_unstable();
    links.dedup_by_key(|link| (link.from, link.to));
    links
}
