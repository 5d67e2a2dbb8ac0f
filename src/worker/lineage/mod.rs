//! Says what became of each op since it was last asked.

mod records;
pub mod sources;

use passwalk::engine::protocol::{Delta, Link, LinkKind, NewOp, OpId, Sources};
use rustc_hash::FxHashMap;

use crate::edge::maps::ById;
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
            let origin = origins.of(op.name, op.location, &mut delta.texts);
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
        guess_parents(&mut delta, &old, &now);
        find_replacements(&mut delta, &old, &now);
    }
    delta.born.sort_unstable_by_key(|new_op| new_op.id);
    delta.changes.sort_by_key(|change| change.0);
    delta.links.sort_unstable();
    delta.links.dedup_by_key(|link| (link.from, link.to));
    session.op_records = now;
    delta
}

/// An op whose location says nothing was probably made for the same op as its new neighbours.
fn guess_parents(delta: &mut Delta, old: &OpRecords, now: &OpRecords) {
    let made = delta.links.iter().filter(|link| link.bond == LinkKind::Made);
    let mut parents: ById<OpId> = made.map(|link| (link.to, link.from)).collect();
    let mut guess = |parents: &mut ById<_>, to: OpId, from: OpId| {
        if !parents.contains_key(&to) && !old.has(to) {
            parents.insert(to, from);
            delta.links.push(Link { from, to, bond: LinkKind::Made, is_guess: true });
        }
    };
    for user in delta.born.iter().rev() {
        if let Some(&parent) = parents.get(&user.id) {
            now.definers(user.id).iter().flatten().for_each(|&op| guess(&mut parents, op, parent));
        }
    }
    for new_op in &delta.born {
        let holder = now.holder(new_op.id);
        let neighbours = now.definers(new_op.id).iter().chain([&holder]).flatten();
        if let Some(parent) = neighbours.filter_map(|other| parents.get(other).copied()).next() {
            guess(&mut parents, new_op.id, parent);
        }
    }
}

/// Finds what took the place of each removed op that nothing was made from.
fn find_replacements(delta: &mut Delta, old: &OpRecords, now: &OpRecords) {
    let mut replacements: ById<OpId> =
        delta.links.iter().map(|link| (link.from, link.to)).collect();
    let mut links = Vec::new();
    let mut link_to_replacement =
        |replacements: &mut ById<_>, from: OpId, to: OpId, is_guess: bool| {
            if !now.has(from) && !replacements.contains_key(&from) {
                replacements.insert(from, to);
                links.push(Link { from, to, bond: LinkKind::Absorbed, is_guess });
            }
        };
    // Its users now use another op.
    let mut changed: Vec<OpId> = delta.changes.iter().map(|change| change.0).collect();
    changed.sort_unstable();
    changed.dedup();
    for id in changed {
        let (before, after) = (old.definers(id), now.definers(id));
        for pair in before.iter().zip(after).filter(|_| before.len() == after.len()) {
            if let (&Some(from), &Some(to)) = pair {
                link_to_replacement(&mut replacements, from, to, false);
            }
        }
    }
    // It went with its user, or with the op around it, and that has a replacement.
    for user in delta.gone.iter().rev() {
        if let Some(&replacement) = replacements.get(user) {
            old.definers(*user)
                .iter()
                .flatten()
                .for_each(|&op| link_to_replacement(&mut replacements, op, replacement, true));
        }
    }
    for &op in &delta.gone {
        let holder = old.holder(op).filter(|&holder| !now.has(holder));
        let is_function =
            |&holder: &OpId| old.get(holder).is_some_and(|op| text_of(op.name).ends_with("func"));
        if let Some(&replacement) = holder
            .filter(|holder| !is_function(holder))
            .and_then(|holder| replacements.get(&holder))
        {
            link_to_replacement(&mut replacements, op, replacement, true);
        }
    }
    delta.links.extend(links);
}
