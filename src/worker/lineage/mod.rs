//! Says what became of each op since it was last asked.

mod portrait;
pub mod sources;

use passwalk::engine::protocol::{Delta, Link, LinkKind, NewOp, OpId, Sources};
use rustc_hash::FxHashMap;

use crate::edge::maps::ById;
use crate::edge::ops::text_of;
use crate::locations::Origins;
use crate::session::Session;
pub use portrait::OpRecords;

pub fn delta(session: &mut Session, sources: Option<&Sources>) -> Delta {
    let (old, records) = (std::mem::take(&mut session.album), &session.census.ops);
    let now = OpRecords::of(&session.module, &session.census, &old);
    let (mut delta, mut origins) = (Delta::default(), Origins::default());
    let mut names = FxHashMap::default();
    for op in records {
        if let Some((before, after)) = old.get(op.id).and_then(|own| Some((own, now.get(op.id)?))) {
            let changes = after.changes_since(&before, &now);
            delta.changes.extend(changes.iter().map(|change| (op.id, delta.texts.add(change))));
        } else {
            let name = names.entry(op.name.to_raw().ptr);
            let name = *name.or_insert_with(|| delta.texts.add(&text_of(op.name)));
            let origin = origins.of(op.location, &mut delta.texts);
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
        find_heirs(&mut delta, &old, &now);
    }
    delta.born.sort_unstable_by_key(|birth| birth.id);
    delta.changes.sort_by_key(|change| change.0);
    delta.links.sort_unstable();
    delta.links.dedup_by_key(|link| (link.from, link.to));
    session.album = now;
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
    for birth in &delta.born {
        let holder = now.holder(birth.id);
        let neighbours = now.definers(birth.id).iter().chain([&holder]).flatten();
        if let Some(parent) = neighbours.filter_map(|other| parents.get(other).copied()).next() {
            guess(&mut parents, birth.id, parent);
        }
    }
}

/// For the ops that went and that nothing was made from.
fn find_heirs(delta: &mut Delta, old: &OpRecords, now: &OpRecords) {
    let mut heirs: ById<OpId> = delta.links.iter().map(|link| (link.from, link.to)).collect();
    let mut links = Vec::new();
    let mut bequeath = |heirs: &mut ById<_>, from: OpId, to: OpId, is_guess: bool| {
        if !now.has(from) && !heirs.contains_key(&from) {
            heirs.insert(from, to);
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
                bequeath(&mut heirs, from, to, false);
            }
        }
    }
    // It went with its user, or with the op around it, and that has an heir.
    for user in delta.gone.iter().rev() {
        if let Some(&heir) = heirs.get(user) {
            old.definers(*user)
                .iter()
                .flatten()
                .for_each(|&op| bequeath(&mut heirs, op, heir, true));
        }
    }
    for &op in &delta.gone {
        let holder = old.holder(op).filter(|&holder| !now.has(holder));
        let is_function =
            |&holder: &OpId| old.get(holder).is_some_and(|own| text_of(own.name).ends_with("func"));
        if let Some(&heir) =
            holder.filter(|holder| !is_function(holder)).and_then(|holder| heirs.get(&holder))
        {
            bequeath(&mut heirs, op, heir, true);
        }
    }
    delta.links.extend(links);
}
