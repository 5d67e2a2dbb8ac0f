//! Links the ops whose locations say nothing, by where they stand and by what uses them.

use std::cell::LazyCell;

use passwalk::diff::is_minor_name;
use passwalk::engine::protocol::{Link, LinkKind, OpId};
use rustc_hash::FxHashSet;

use super::Wiring;
use crate::edge::maps::ById;
use crate::edge::module::name_bytes;

/// Takes the links that locations gave, and adds the rest, the sure ones first.
pub fn add_links(links: &mut Vec<Link>, old: &Wiring, now: &Wiring) {
    let born = Vec::from_iter(now.ids_absent_from(old));
    link_named_bodies(links, &born, old, now);
    link_by_uses(links, old, now);
    let twins = Vec::from_iter(links.iter().filter_map(|link| {
        let is_twin =
            !link.is_guess && !now.has(link.from) && is_alike(old, now, link.from, link.to);
        is_twin.then_some((link.from, link.to))
    }));
    link_fused(links, &twins, old, now);
    link_by_twins(links, twins, old, now);
    guess_parents(links, &born, old, now);
    guess_replacements(links, old, now);
}

/// The body of a named linalg op is part of that op. It comes from what the op comes from, and what
/// is made from it is made from the op.
fn link_named_bodies(links: &mut Vec<Link>, born: &[OpId], old: &Wiring, now: &Wiring) {
    let mut sources: ById<Vec<Link>> = ById::default();
    let mut more = Vec::new();
    for link in links.iter().filter(|link| link.bond == LinkKind::Made) {
        if now.is_named_linalg(link.to) || now.named_holder(link.to).is_some() {
            sources.entry(link.to).or_default().push(*link);
        } else if let Some(from) = old.named_holder(link.from) {
            more.push(Link { from, ..*link });
        }
    }
    for to in born.iter().copied().filter(|op| !sources.contains_key(op)) {
        let of_holder = now.named_holder(to).and_then(|holder| sources.get(&holder));
        more.extend(of_holder.into_iter().flatten().map(|link| Link { to, ..*link }));
    }
    // Generalizing moves the body into another op.
    for to in old.ids() {
        let from = old.named_holder(to).filter(|_| now.has(to) && now.named_holder(to).is_none());
        more.extend(from.map(|from| Link { from, to, bond: LinkKind::Made, is_guess: false }));
    }
    links.extend(more);
}

/// Where an op that stays used one that went, the op that it now uses has taken that one's place.
fn link_by_uses(links: &mut Vec<Link>, old: &Wiring, now: &Wiring) {
    let with_parents: FxHashSet<OpId> = links.iter().map(|link| link.to).collect();
    let mut with_heirs: FxHashSet<OpId> = links.iter().map(|link| link.from).collect();
    let mut changed: Vec<OpId> =
        old.ids().filter(|&id| now.has(id) && old.definers(id) != now.definers(id)).collect();
    changed.sort_unstable();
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
                links.push(Link { from, to, bond, is_guess: false });
            }
        }
    }
}

/// An op was fused into the op that now has its contents, if that is of its dialect and was not around it,
/// or was made from the whole nest. `twins` has each op that went, with an op of its name that took its place.
fn link_fused(links: &mut Vec<Link>, twins: &[(OpId, OpId)], old: &Wiring, now: &Wiring) {
    let mut replaced = FxHashSet::from_iter(twins.iter().map(|&(from, _)| from));
    let made = || links.iter().filter(|link| !link.is_guess && link.bond == LinkKind::Made);
    let pairs = LazyCell::new(|| {
        let holders = made().filter(|link| now.has_contents(link.to));
        FxHashSet::from_iter(holders.map(|link| (link.from, link.to)))
    });
    let is_fused = |from: OpId, to: OpId| {
        let around = || std::iter::successors(old.holder(from), |&outer| old.holder(outer));
        let became = |outer: OpId| pairs.contains(&(outer, to));
        around().take_while(|&outer| old.name(outer) == old.name(from)).any(became)
            || (now.dialect(to) == old.dialect(from)
                && !around().any(|outer| outer == to || became(outer)))
    };
    // A helper of the fused op may have the location of the op itself.
    let copied = made().flat_map(|link| {
        let itself = Some(link.from).filter(|&op| old.has_contents(op));
        [(old.holder(link.from), link.to), (itself, link.to)]
    });
    let moved = old.ids().map(|id| (old.holder(id), id));
    let mut more = Vec::new();
    for (from, content) in copied.chain(moved) {
        if let Some(from) = from.filter(|&from| !now.has(from) && !replaced.contains(&from))
            && let Some(to) = now.holder(content)
            && !old.is_function(from)
            && !old.is_island(from)
            && !now.is_function(to)
            && is_fused(from, to)
        {
            replaced.insert(from);
            more.push(Link { from, to, bond: LinkKind::Absorbed, is_guess: false });
        }
    }
    links.extend(more);
}

/// Where an op gave way to one of its kind, an operand that left no trace gave way to that one's operand.
fn link_by_twins(links: &mut Vec<Link>, mut twins: Vec<(OpId, OpId)>, old: &Wiring, now: &Wiring) {
    let mut with_heirs = FxHashSet::from_iter(links.iter().map(|link| link.from));
    let taken = FxHashSet::from_iter(twins.iter().map(|&(_, to)| to));
    while let Some((user, twin)) = twins.pop() {
        let operands = || old.definers(user).iter().zip(now.definers(twin));
        let has_given_way = |from: OpId, to: OpId| !now.has(from) && is_alike(old, now, from, to);
        let is_duplicate = old.has(twin)
            && old.definers(user).len() == now.definers(twin).len()
            && operands().all(|(&from, &to)| {
                from == to || from.zip(to).is_some_and(|(from, to)| has_given_way(from, to))
            });
        // A new constant in the place of an old one may have been folded from other ops.
        let is_rebuilt = |op: OpId| {
            let is_minor = now.name(op).is_some_and(|name| is_minor_name(name_bytes(name)));
            !old.has(twin) && !old.has(op) && !taken.contains(&op) && !is_minor
        };
        for (from, to) in operands().filter_map(|(from, to)| from.zip(*to)) {
            if !with_heirs.contains(&from)
                && has_given_way(from, to)
                && (is_duplicate || is_rebuilt(to))
            {
                with_heirs.insert(from);
                links.push(Link { from, to, bond: LinkKind::Absorbed, is_guess: false });
                twins.push((from, to));
            }
        }
    }
}

fn is_alike(old: &Wiring, now: &Wiring, from: OpId, to: OpId) -> bool {
    old.name(from) == now.name(to)
}

/// An op whose location says nothing was probably made for the same op as its new neighbours.
fn guess_parents(links: &mut Vec<Link>, born: &[OpId], old: &Wiring, now: &Wiring) {
    let made = links.iter().filter(|link| link.bond == LinkKind::Made);
    let mut parents: ById<OpId> = made.map(|link| (link.to, link.from)).collect();
    let mut guess = |parents: &mut ById<_>, to: OpId, from: OpId| {
        if !parents.contains_key(&to) && !old.has(to) {
            parents.insert(to, from);
            links.push(Link { from, to, bond: LinkKind::Made, is_guess: true });
        }
    };
    for &user in born.iter().rev() {
        if let Some(&parent) = parents.get(&user) {
            now.definers(user).iter().flatten().for_each(|&op| guess(&mut parents, op, parent));
        }
    }
    for &new_op in born {
        let holder = now.holder(new_op);
        let neighbours = now.definers(new_op).iter().chain([&holder]).flatten();
        if let Some(parent) = neighbours.filter_map(|other| parents.get(other).copied()).next() {
            guess(&mut parents, new_op, parent);
        }
    }
}

/// Guesses what took the place of each removed op that has no link.
fn guess_replacements(links: &mut Vec<Link>, old: &Wiring, now: &Wiring) {
    let mut replacements: ById<OpId> = links.iter().map(|link| (link.from, link.to)).collect();
    let mut more = Vec::new();
    let mut link_to_replacement = |replacements: &mut ById<_>, from: OpId, to: OpId| {
        if !now.has(from) && !replacements.contains_key(&from) {
            replacements.insert(from, to);
            more.push(Link { from, to, bond: LinkKind::Absorbed, is_guess: true });
        }
    };
    let mut gone = Vec::from_iter(old.ids_absent_from(now));
    gone.sort_unstable();
    // It went with its user, or with the op around it, and that has a replacement.
    for user in gone.iter().rev() {
        if let Some(&replacement) = replacements.get(user) {
            old.definers(*user)
                .iter()
                .flatten()
                .for_each(|&op| link_to_replacement(&mut replacements, op, replacement));
        }
    }
    for &op in &gone {
        let holder = old.holder(op).filter(|&holder| !now.has(holder));
        if let Some(&replacement) = holder
            .filter(|&holder| !old.is_function(holder))
            .and_then(|holder| replacements.get(&holder))
        {
            link_to_replacement(&mut replacements, op, replacement);
        }
    }
    links.extend(more);
}
