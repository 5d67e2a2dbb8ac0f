//! Links the ops whose locations say nothing, by where they stand and by what uses them.

use passwalk::engine::protocol::{Delta, Link, LinkKind, OpId};
use rustc_hash::FxHashSet;

use super::OpRecords;
use crate::edge::maps::ById;
use crate::edge::ops::text_of;

/// Takes the links that locations gave, and adds the rest, the sure ones first.
pub fn add_links(delta: &mut Delta, old: &OpRecords, now: &OpRecords) {
    link_named_bodies(delta, old, now);
    link_by_uses(delta, old, now);
    guess_parents(delta, old, now);
    guess_replacements(delta, old, now);
}

/// The body of a named linalg op is part of that op. It comes from what the op comes from, and what
/// is made from it is made from the op.
fn link_named_bodies(delta: &mut Delta, old: &OpRecords, now: &OpRecords) {
    let mut sources: ById<Vec<Link>> = ById::default();
    let mut links = Vec::new();
    for link in delta.links.iter().filter(|link| link.bond == LinkKind::Made) {
        if now.is_named_linalg(link.to) || now.named_holder(link.to).is_some() {
            sources.entry(link.to).or_default().push(*link);
        } else if let Some(from) = old.named_holder(link.from) {
            links.push(Link { from, ..*link });
        }
    }
    for to in delta.born.iter().map(|op| op.id).filter(|op| !sources.contains_key(op)) {
        let of_holder = now.named_holder(to).and_then(|holder| sources.get(&holder));
        links.extend(of_holder.into_iter().flatten().map(|link| Link { to, ..*link }));
    }
    // Generalizing moves the body into another op.
    for to in old.ids() {
        let from = old.named_holder(to).filter(|_| now.has(to) && now.named_holder(to).is_none());
        links.extend(from.map(|from| Link { from, to, bond: LinkKind::Made, is_guess: false }));
    }
    delta.links.extend(links);
}

/// Where an op that stays used one that went, the op that it now uses has taken that one's place.
fn link_by_uses(delta: &mut Delta, old: &OpRecords, now: &OpRecords) {
    let with_parents: FxHashSet<OpId> = delta.links.iter().map(|link| link.to).collect();
    let mut with_heirs: FxHashSet<OpId> = delta.links.iter().map(|link| link.from).collect();
    let mut changed: Vec<OpId> = delta.changes.iter().map(|change| change.0).collect();
    changed.sort_unstable();
    changed.dedup();
    for user in changed {
        for pair in Link::replaced_operands(old.definers(user), now.definers(user)) {
            let (Some(from), Some(to)) = pair else { continue };
            if now.has(from) {
                continue;
            }
            // A folded constant has lost its location.
            let is_made = !old.has(to) && !with_parents.contains(&to);
            if with_heirs.insert(from) || is_made {
                let bond = if is_made { LinkKind::Made } else { LinkKind::Absorbed };
                delta.links.push(Link { from, to, bond, is_guess: false });
            }
        }
    }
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

/// Guesses what took the place of each removed op that has no link.
fn guess_replacements(delta: &mut Delta, old: &OpRecords, now: &OpRecords) {
    let mut replacements: ById<OpId> =
        delta.links.iter().map(|link| (link.from, link.to)).collect();
    let mut links = Vec::new();
    let mut link_to_replacement = |replacements: &mut ById<_>, from: OpId, to: OpId| {
        if !now.has(from) && !replacements.contains_key(&from) {
            replacements.insert(from, to);
            links.push(Link { from, to, bond: LinkKind::Absorbed, is_guess: true });
        }
    };
    // It went with its user, or with the op around it, and that has a replacement.
    for user in delta.gone.iter().rev() {
        if let Some(&replacement) = replacements.get(user) {
            old.definers(*user)
                .iter()
                .flatten()
                .for_each(|&op| link_to_replacement(&mut replacements, op, replacement));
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
            link_to_replacement(&mut replacements, op, replacement);
        }
    }
    delta.links.extend(links);
}
