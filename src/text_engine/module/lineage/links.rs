//! The links that are sure: by symbols, by locations and by uses.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::graph::{NOWHERE, Value, mix, pair_by_key};
use super::identity::Identity;
use crate::diff::Side::{After, Before};
use crate::diff::{Side, Sides};
use crate::engine::protocol::{Link, LinkKind, OpId};
use crate::ir::locations;
use crate::text_engine::module::TextModule;

/// Links between the ops of two texts. They hold positions in the place of IDs.
pub struct Linker<'a> {
    pub identity: &'a Identity<'a>,
    pub links: Vec<Link>,
    /// For each op after, the op before that it is, or the first that it was made from.
    pub sources: Vec<Option<usize>>,
    /// For each op before, the first op that it is linked to.
    pub heirs: Vec<Option<usize>>,
    /// For each op after, the index of the ops that it may come from, where that is left open.
    pub choices: Vec<Option<usize>>,
    pub owners: Vec<Owners>,
    /// Finds the owners of a location, in one scope or in all.
    indices: FxHashMap<(u64, Option<u64>), usize>,
}

/// The ops before that had one location, in order.
#[derive(Default)]
pub struct Owners {
    all: Vec<usize>,
    gone: Vec<usize>,
    pub is_nowhere: bool,
}

impl Owners {
    /// An op that went is a likelier source than one that stays.
    pub fn candidates(&self) -> &[usize] {
        if self.gone.is_empty() && !self.is_nowhere { &self.all } else { &self.gone }
    }
}

impl<'a> Linker<'a> {
    pub fn new(identity: &'a Identity<'a>, modules: Sides<&TextModule>) -> Self {
        let counts = Sides::from_fn(|side| identity.graphs[side].ops.len());
        let mut linker = Self {
            identity,
            links: Vec::new(),
            sources: (0..counts[After]).map(|new| identity.partner(After, new)).collect(),
            heirs: vec![None; counts[Before]],
            choices: vec![None; counts[After]],
            owners: Vec::new(),
            indices: FxHashMap::default(),
        };
        linker.link_by_symbols();
        linker.link_descriptors(modules[After]);
        linker.find_owners(modules[Before]);
        linker.link_by_locations(modules[After]);
        linker.link_named_bodies(modules[Before]);
        linker.link_by_uses();
        linker
    }

    pub fn link(&mut self, old: usize, new: usize, bond: LinkKind, is_guess: bool) {
        self.heirs[old].get_or_insert(new);
        if bond == LinkKind::Made {
            self.sources[new].get_or_insert(old);
        }
        self.links.push(Link { from: old as OpId, to: new as OpId, bond, is_guess });
    }

    /// Whether an op's location allows that it comes from that op.
    pub fn may_come_from(&self, new: usize, old: usize) -> bool {
        self.choices[new]
            .map(|choice| &self.owners[choice])
            .is_none_or(|owners| owners.is_nowhere || owners.all.binary_search(&old).is_ok())
    }

    /// A function that went to another dialect keeps its symbol.
    fn link_by_symbols(&mut self) {
        let [old, new] = Side::BOTH.map(|side| {
            let symbol = |&at: &usize| Some((self.identity.graphs[side].ops[at].symbol?, at));
            self.identity.free(side).iter().filter_map(symbol).collect()
        });
        for (old, new) in pair_by_key(old, new) {
            self.link(old, new, LinkKind::Made, false);
        }
    }

    fn find_owners(&mut self, module: &TextModule) {
        for (at, op) in self.identity.graphs[Before].ops.iter().enumerate() {
            let is_gone = self.identity.is_free(Before, at);
            let mut own = |location: u64, scope: Option<u64>| {
                let index = *self.indices.entry((location, scope)).or_insert_with(|| {
                    self.owners
                        .push(Owners { is_nowhere: location == NOWHERE, ..Owners::default() });
                    self.owners.len() - 1
                });
                let owners = &mut self.owners[index];
                if owners.all.last() != Some(&at) {
                    owners.all.push(at);
                    owners.gone.extend(is_gone.then_some(at));
                }
            };
            if op.location == NOWHERE && is_gone {
                own(NOWHERE, Some(op.scope));
            }
            let of_arguments = module.argument_locations(at).map(xxh3_64);
            for location in of_arguments.chain([op.location]).filter(|&it| it != NOWHERE) {
                own(location, Some(op.symbol.unwrap_or(op.scope)));
                own(location, None);
            }
        }
    }

    fn link_by_locations(&mut self, module: &TextModule) {
        let (identity, mut parts) = (self.identity, FxHashMap::default());
        for (new, op) in identity.graphs[After].ops.iter().enumerate() {
            let kept = identity.partner(After, new);
            let has_moved = |old: usize| identity.graphs[Before].ops[old].location != op.location;
            if self.sources[new].is_some() && !kept.is_some_and(has_moved) {
                continue;
            }
            let found: &Vec<usize> = parts
                .entry(mix(op.location, op.scope))
                .or_insert_with(|| self.owners_of(module.location(new), op.scope));
            for &index in found {
                let owners = &self.owners[index];
                match (owners.candidates(), kept) {
                    // A pass that merges two ops may fuse their locations on the one that stays.
                    (&[old], Some(_)) if identity.is_free(Before, old) && !owners.is_nowhere => {
                        self.link(old, new, LinkKind::Absorbed, owners.all.len() > 1)
                    }
                    (_, Some(_)) => {}
                    (&[old], None) if owners.all.len() == 1 && !owners.is_nowhere => {
                        self.link(old, new, LinkKind::Made, false)
                    }
                    (_, None) => _ = self.choices[new].get_or_insert(index),
                }
            }
        }
    }

    /// The owners of a location, or else those of the locations that it is made of.
    fn owners_of(&self, location: &[u8], scope: u64) -> Vec<usize> {
        if location.is_empty() {
            return Vec::from_iter(self.indices.get(&(NOWHERE, Some(scope))).copied());
        }
        let (mut found, mut waiting) = (Vec::new(), vec![location]);
        while let Some(part) = waiting.pop() {
            let hash = xxh3_64(part);
            match [Some(scope), None].iter().find_map(|&scope| self.indices.get(&(hash, scope))) {
                Some(&index) => found.push(index),
                None => waiting.extend(locations::parts(part).into_iter().rev()),
            }
        }
        found
    }

    /// The body of a named linalg op is not printed, and has no locations when it comes into view.
    fn link_named_bodies(&mut self, module: &TextModule) {
        let (identity, outline) = (self.identity, &module.outline);
        let is_named = |&old: &usize| {
            let item = module.ops[old];
            outline.name(item).starts_with(b"linalg.") && outline.item(item).region_count == 0
        };
        for &new in identity.free(After) {
            let op = &identity.graphs[After].ops[new];
            let source = op.holder.and_then(|holder| self.sources[holder]).filter(is_named);
            if let (Some(old), None, NOWHERE) = (source, self.sources[new], op.location) {
                self.link(old, new, LinkKind::Made, false);
            }
        }
    }

    /// Where an op that stays used one that went, the op that it now uses has taken that one's place.
    fn link_by_uses(&mut self) {
        let identity = self.identity;
        let Sides([before, after]) = identity.graphs;
        let is_located: Vec<bool> = self.sources.iter().map(Option::is_some).collect();
        for (old_user, new_user) in identity.pairs() {
            if !before.definers(old_user).any(|old| identity.is_free(Before, old)) {
                continue;
            }
            let on_either_side = |&value: &Value| {
                identity.value_after(value).map_or((Before, value), |value| (After, value))
            };
            let lost = Vec::from_iter(before.operands(old_user).iter().map(on_either_side));
            let gained = Vec::from_iter(after.operands(new_user).iter().map(|&it| (After, it)));
            for ((side, old), (_, new)) in Link::replaced_operands(&lost, &gained) {
                let (Before, Some(old), Some(new)) = (side, old.definer(), new.definer()) else {
                    continue;
                };
                if !is_located[new] && self.may_come_from(new, old) {
                    self.link(old, new, LinkKind::Made, false);
                } else if self.heirs[old].is_none() {
                    self.link(old, new, LinkKind::Absorbed, false);
                }
            }
        }
    }
}
