//! Decides exactly what happened to each item, given the pairs.

use rustc_hash::FxHashMap;

use super::Side::{After, Before};
use super::pairs::{Pairs, heaviest_rising};
use super::{Side, Sides, is_constant};
use crate::ir::{ItemId, ItemKind, Outline};

/// What happened to an item, or to a line. Later variants outrank earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Same,
    Moved,
    Changed,
    Removed,
    Added,
    /// A line that has its own place elsewhere, and is shown again beside a relative.
    Repeated,
}

/// Numbers of ops, or of lines where those are the items. An op can be both changed and moved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Counts {
    pub added: usize,
    pub removed: usize,
    pub changed: usize,
    pub moved: usize,
    /// Block labels, alias definitions and lines of metadata that differ in any way.
    pub other: usize,
}

pub struct Verdicts {
    pub marks: Sides<Vec<Mark>>,
    /// For each item before, whether it stands beside its partner. These pairs never cross.
    pub in_place: Vec<bool>,
    /// For each item before, whether it moved by itself, and not only with an op around it.
    pub moved: Vec<bool>,
}

pub fn judge(outlines: Sides<&Outline>, pairs: &Pairs) -> Verdicts {
    let Sides([before, after]) = outlines;
    let regions = Sides::from_fn(|side| parent_regions(outlines, pairs, side));
    let moved = find_moves(outlines, pairs, &regions);
    let mut marks =
        Sides([vec![Mark::Removed; before.items.len()], vec![Mark::Added; after.items.len()]]);
    let mut in_place = vec![false; before.items.len()];
    // Whether an item moved, by itself or inside another.
    let mut displaced = vec![false; before.items.len()];

    for old in before.ids() {
        let (item, at) = (before.item(old), old as usize);
        // What was in a region that became blocks has a place of its own.
        let is_carried = regions[Before][at].is_some_and(|region| displaced[region.op as usize]);
        displaced[at] = moved[at] || is_carried;
        let Some(new) = pairs.partner(Before, old) else { continue };
        in_place[at] = !displaced[at];
        let is_renamed = !is_same_name(before.name(old), after.name(new));
        let is_changed = item.shape != after.item(new).shape
            || !has_same_operands(outlines, pairs, Sides([old, new]));
        let mark = match (is_changed, displaced[at] && item.kind != ItemKind::Alias) {
            (true, _) => Mark::Changed,
            (false, true) => Mark::Moved,
            (false, false) => Mark::Same,
        };
        if item.kind != ItemKind::Op || !is_renamed || before.is_function(old) {
            marks[Before][at] = mark;
            marks[After][new as usize] = mark;
        }
    }

    Verdicts { marks, in_place, moved }
}

/// An op of the `func` dialect is printed without that prefix only where it is directly in a function.
pub fn is_same_name(first: &[u8], second: &[u8]) -> bool {
    first == second
        || first.strip_prefix(b"func.") == Some(second)
        || second.strip_prefix(b"func.") == Some(first)
}

pub fn has_same_operands(outlines: Sides<&Outline>, pairs: &Pairs, ids: Sides<ItemId>) -> bool {
    let shared = outlines[After].uses_of(ids[After]).map(|target| pairs.shared(After, target));
    outlines[Before].uses_of(ids[Before]).map(Some).eq(shared)
}

impl Counts {
    /// Takes in the items for which `is_counted` holds.
    pub(super) fn new(
        outlines: Sides<&Outline>,
        pairs: &Pairs,
        verdicts: &Verdicts,
        is_counted: &impl Fn(Side, ItemId) -> bool,
    ) -> Self {
        let mut counts = Self::default();
        for side in Side::BOTH {
            for id in outlines[side].ids().filter(|&id| is_counted(side, id)) {
                counts.add(outlines, pairs, verdicts, side, id);
            }
        }
        counts
    }

    /// An item that both texts have is counted on the side before.
    pub(super) fn add(
        &mut self,
        outlines: Sides<&Outline>,
        pairs: &Pairs,
        verdicts: &Verdicts,
        side: Side,
        id: ItemId,
    ) {
        let (outline, other) = (outlines[side], outlines[side.other()]);
        let (kind, partner) = (outline.item(id).kind, pairs.partner(side, id));
        let is_changed = verdicts.marks[side][id as usize] == Mark::Changed;
        // An op that became another kind of op is a new one, though the two are compared.
        let is_new = partner.is_none_or(|partner| {
            kind == ItemKind::Op && !is_same_name(outline.name(id), other.name(partner))
        });
        match (kind, side) {
            _ if is_new && pairs.implicit.contains(&(side, id)) => self.changed += 1,
            (ItemKind::Op | ItemKind::Line, Before) if is_new => self.removed += 1,
            (ItemKind::Op | ItemKind::Line, After) if is_new => self.added += 1,
            _ if is_new => self.other += 1,
            (_, After) => {}
            (ItemKind::Op | ItemKind::Line, _) => {
                self.changed += usize::from(is_changed);
                self.moved += usize::from(verdicts.moved[id as usize]);
            }
            (ItemKind::Label, _) => {
                self.other += usize::from(is_changed || verdicts.moved[id as usize])
            }
            // The order of aliases means nothing.
            (ItemKind::Alias, _) => self.other += usize::from(is_changed),
        }
    }
}

/// A region of the nearest op around an item that has regions on both sides.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ParentRegion {
    /// The op's ID on the side before.
    op: ItemId,
    region: u32,
}

/// Tells for each item before whether it went to another region, or to another place in its region.
fn find_moves(
    Sides([before, after]): Sides<&Outline>,
    pairs: &Pairs,
    regions: &Sides<Vec<Option<ParentRegion>>>,
) -> Vec<bool> {
    let mut moved = vec![false; before.items.len()];
    let mut siblings_by_region: FxHashMap<Option<ParentRegion>, Vec<(ItemId, ItemId)>> =
        FxHashMap::default();
    for old in before.ids() {
        let Some(new) = pairs.partner(Before, old) else { continue };
        moved[old as usize] = true;
        if regions[Before][old as usize] == regions[After][new as usize] {
            siblings_by_region.entry(regions[Before][old as usize]).or_default().push((old, new));
        }
    }
    for siblings in siblings_by_region.values() {
        if siblings.is_sorted_by_key(|&(_, new)| new) {
            siblings.iter().for_each(|&(old, _)| moved[old as usize] = false);
            continue;
        }
        // Blame the small thing: an op moves past a loop or a label, and a constant or an alias past an op.
        let weighted = siblings.iter().map(|&(old, new)| match before.item(old).kind {
            ItemKind::Op if is_constant(after, new) => (new, 1 << 3),
            ItemKind::Op | ItemKind::Line => {
                (new, (before.item(old).end - old).saturating_mul(1 << 10))
            }
            ItemKind::Label => (new, 1 << 30),
            ItemKind::Alias => (new, 0),
        });
        let weighted: Vec<(u32, u32)> =
            weighted.map(|(new, weight)| (new, weight.max(1))).collect();
        for stayed in heaviest_rising(&weighted) {
            moved[siblings[stayed].0 as usize] = false;
        }
    }
    moved
}

fn parent_regions(
    outlines: Sides<&Outline>,
    pairs: &Pairs,
    side: Side,
) -> Vec<Option<ParentRegion>> {
    let (outline, other) = (outlines[side], outlines[side.other()]);
    let has_regions = |partner: &ItemId| other.item(*partner).region_count > 0;
    let mut regions: Vec<Option<ParentRegion>> = Vec::with_capacity(outline.items.len());
    for item in &outline.items {
        regions.push(item.parent.and_then(|parent| {
            match pairs.partner(side, parent).filter(has_regions) {
                Some(partner) => Some(ParentRegion {
                    op: if side == Before { parent } else { partner },
                    // A lowering may drop a condition before the body, so its regions count from the last.
                    region: match is_same_name(outline.name(parent), other.name(partner)) {
                        true => item.region,
                        false => outline.item(parent).region_count.wrapping_sub(item.region),
                    },
                }),
                None => regions[parent as usize],
            }
        }));
    }
    regions
}

impl std::fmt::Display for Counts {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let ops = [
            (self.added, "added"),
            (self.removed, "removed"),
            (self.changed, "changed"),
            (self.moved, "moved"),
        ];
        let parts: Vec<String> = ops
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, verb)| format!("{count} {verb}"))
            .collect();
        match (parts.is_empty(), self.other) {
            (true, 0) => formatter.write_str("no changes"),
            (true, _) => formatter.write_str("only block labels or aliases differ"),
            (false, _) => formatter.write_str(&parts.join(", ")),
        }
    }
}
