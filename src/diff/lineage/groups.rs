//! Puts each op that was replaced into one group with the ops that replaced it.

use std::num::NonZeroU32;

use super::leads::{Leads, is_minor};
use crate::diff::Side::{After, Before};
use crate::diff::pairs::Pairs;
use crate::diff::{Side, Sides};
use crate::ir::{ItemId, ItemKind, Outline, Role, Slot};

/// Counts from 1, so that a cell without one takes no more room.
pub type GroupId = NonZeroU32;

pub struct Groups {
    of_items: Sides<Vec<Option<GroupId>>>,
    /// Whether only a guess puts the item in its group.
    guessed: Sides<Vec<bool>>,
    /// For each group, the two ops that stand for it. One of them may be an op that both texts have.
    leads: Vec<Sides<ItemId>>,
    /// Each op that went, with its main heir, unless that is a guess about a lesser op.
    pub(super) successions: Vec<Sides<ItemId>>,
}

/// Disjoint sets of the items of both sides.
struct Sets {
    parents: Vec<u32>,
    first_after: u32,
}

impl Groups {
    pub(super) fn new(
        outlines: Sides<&Outline>,
        kept: &Pairs,
        pairs: &Pairs,
        leads: &Leads,
    ) -> Self {
        let Sides([before, after]) = outlines;
        let mut sets = Sets::new(outlines);
        let mut groups = Self {
            of_items: Sides::from_fn(|side| vec![None; outlines[side].items.len()]),
            guessed: Sides::from_fn(|side| vec![false; outlines[side].items.len()]),
            leads: Vec::new(),
            successions: Vec::new(),
        };
        let (mut candidates, mut is_source) = (Vec::new(), vec![false; before.items.len()]);
        for link in leads.sources.iter().flatten() {
            is_source[link.from as usize] = true;
            sets.unite((Before, link.from), (After, link.to));
            groups.guessed[After][link.to as usize] = link.is_guess;
        }
        leads.joint.iter().for_each(|link| sets.unite((Before, link.from), (After, link.to)));
        for link in leads.heirs.iter().flatten() {
            let ids = Sides([link.from, link.to]);
            let is_paired = pairs.partner(Before, link.from) == Some(link.to);
            match kept.is_free(After, link.to) {
                true => sets.unite((Before, link.from), (After, link.to)),
                // An op that merely went with its user was not merged into anything.
                false if link.is_guess => continue,
                false => {}
            }
            groups.guessed[Before][link.from as usize] = link.is_guess;
            groups.successions.extend((is_paired || !link.is_guess).then_some(ids));
            // A call leads what was inlined for it, though the originals have heirs there too.
            let place = (!is_source[link.from as usize], before.ancestry(link.from).count());
            candidates.push(((!is_paired, is_minor(before, link.from), place), ids));
        }
        // Where the source stays, the group is led by the last outermost op that was made for it.
        let additions = leads.sources.iter().flatten().rev();
        for link in additions.filter(|link| !kept.is_free(Before, link.from)) {
            candidates.push((
                (true, is_minor(after, link.to), (true, after.ancestry(link.to).count())),
                Sides([link.from, link.to]),
            ));
        }
        groups.unite_contents(outlines, kept, pairs, leads, &mut sets);

        candidates.sort_by_key(|candidate| candidate.0);
        let mut of_sets = vec![None; sets.parents.len()];
        for (_, ids) in candidates {
            of_sets[sets.find((Before, ids[Before])) as usize].get_or_insert_with(|| {
                groups.leads.push(ids);
                GroupId::MIN.saturating_add(groups.leads.len() as u32 - 1)
            });
        }
        for side in Side::BOTH {
            for id in outlines[side].ids() {
                groups.of_items[side][id as usize] = of_sets[sets.find((side, id)) as usize];
            }
        }
        for old in before.ids() {
            if let Some(new) = kept.partner(Before, old) {
                groups.of_items[After][new as usize] = groups.of_items[Before][old as usize];
            }
        }
        groups
    }

    pub fn of(&self, side: Side, item: ItemId) -> Option<GroupId> {
        self.of_items[side][item as usize]
    }

    pub fn is_guess(&self, side: Side, item: ItemId) -> bool {
        self.guessed[side][item as usize]
    }

    pub fn lead(&self, group: GroupId) -> Sides<ItemId> {
        self.leads[group.get() as usize - 1]
    }

    pub(super) fn leads(&self) -> &[Sides<ItemId>] {
        &self.leads
    }

    /// What is inside a replaced op goes with it, unless it was itself replaced by another kind of op.
    fn unite_contents(
        &mut self,
        outlines: Sides<&Outline>,
        kept: &Pairs,
        pairs: &Pairs,
        leads: &Leads,
        sets: &mut Sets,
    ) {
        let holder = |side: Side, id: ItemId| {
            let parent = outlines[side].item(id).parent?;
            (kept.is_free(side, parent) && !outlines[side].is_function(parent)).then_some(parent)
        };
        let mut members = Vec::new();
        for side in Side::BOTH {
            let links = if side == Before { &leads.heirs } else { &leads.sources };
            for id in outlines[side].ids().filter(|&id| kept.is_free(side, id)) {
                let Some(parent) = holder(side, id) else { continue };
                let is_copy = |new| {
                    outlines[Before].name(id) == outlines[After].name(new)
                        && holder(After, new).is_some_and(|around| {
                            sets.find((After, around)) == sets.find((Before, parent))
                        })
                };
                let is_carried = match links[id as usize] {
                    None => true,
                    Some(_) => side == Before && pairs.partner(Before, id).is_some_and(is_copy),
                };
                if is_carried {
                    sets.unite((side, id), (side, parent));
                }
                if sets.find((side, id)) == sets.find((side, parent)) {
                    let is_sure = links[id as usize].is_some_and(|link| !link.is_guess);
                    self.guessed[side][parent as usize] &= !is_sure;
                    members.push((side, id, parent));
                }
            }
        }
        // An op and those inside it are in a group as surely as the surest of them.
        for (side, id, parent) in members {
            self.guessed[side][id as usize] = self.guessed[side][parent as usize];
        }
        // A new block belongs to the op that first branches to it.
        let after = outlines[After];
        let mut is_placed = vec![false; after.items.len()];
        for mention in after.mentions.iter().filter(|mention| mention.role == Role::Use) {
            let Some(label) = mention.target.filter(|target| target.slot == Slot::Whole) else {
                continue;
            };
            let is_new_block = after.item(label.item).kind == ItemKind::Label
                && pairs.is_free(After, label.item)
                && holder(After, label.item).is_none();
            if is_new_block && !std::mem::replace(&mut is_placed[label.item as usize], true) {
                sets.unite((After, label.item), (After, mention.owner));
            }
        }
    }
}

impl Sets {
    fn new(outlines: Sides<&Outline>) -> Self {
        let first_after = outlines[Before].items.len() as u32;
        Self {
            parents: (0..first_after + outlines[After].items.len() as u32).collect(),
            first_after,
        }
    }

    fn find(&mut self, (side, id): (Side, ItemId)) -> u32 {
        let mut at = if side == Before { id } else { self.first_after + id };
        while self.parents[at as usize] != at {
            let above = self.parents[self.parents[at as usize] as usize];
            (self.parents[at as usize], at) = (above, above);
        }
        at
    }

    fn unite(&mut self, first: (Side, ItemId), second: (Side, ItemId)) {
        let (first, second) = (self.find(first), self.find(second));
        self.parents[first.max(second) as usize] = first.min(second);
    }
}
