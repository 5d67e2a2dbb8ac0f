//! Decides exactly what happened to each item, given the pairs.

use rustc_hash::FxHashMap;

use super::Side::{After, Before};
use super::pairs::{Pairs, heaviest_rising};
use super::{Side, Sides};
use crate::ir::{ItemId, ItemKind, Outline};

/// What happened to an item, or to a line. Later variants outrank earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    Same,
    Moved,
    Changed,
    Removed,
    Added,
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
    pub counts: Counts,
}

pub fn judge(outlines: Sides<&Outline>, pairs: &Pairs) -> Verdicts {
    let Sides([before, after]) = outlines;
    let moved = find_moves(outlines, pairs);
    let mut marks =
        Sides([vec![Mark::Removed; before.items.len()], vec![Mark::Added; after.items.len()]]);
    let mut in_place = vec![false; before.items.len()];
    // Whether an item moved, by itself or inside another.
    let mut displaced = vec![false; before.items.len()];
    let mut counts = Counts::default();

    for old in before.ids() {
        let (item, at) = (before.item(old), old as usize);
        displaced[at] = moved[at] || item.parent.is_some_and(|parent| displaced[parent as usize]);
        let Some(new) = pairs.partner(Before, old) else { continue };
        in_place[at] = !displaced[at];
        let is_renamed = before.name(old) != after.name(new);
        let is_changed = item.shape != after.item(new).shape
            || !before
                .uses_of(old)
                .map(Some)
                .eq(after.uses_of(new).map(|t| pairs.shared(After, t)));
        match item.kind {
            // A function that went to another dialect is a new op, though its body is compared.
            ItemKind::Op if is_renamed => {
                counts.removed += 1;
                counts.added += 1;
            }
            ItemKind::Op | ItemKind::Line => {
                counts.changed += usize::from(is_changed);
                counts.moved += usize::from(moved[at]);
            }
            ItemKind::Label => counts.other += usize::from(is_changed || moved[at]),
            // The order of aliases means nothing.
            ItemKind::Alias => counts.other += usize::from(is_changed),
        }
        let mark = match (is_changed, displaced[at] && item.kind != ItemKind::Alias) {
            (true, _) => Mark::Changed,
            (false, true) => Mark::Moved,
            (false, false) => Mark::Same,
        };
        marks[Before][at] = mark;
        marks[After][new as usize] = mark;
    }

    for side in Side::BOTH {
        for id in outlines[side].ids().filter(|&id| pairs.is_free(side, id)) {
            *match (outlines[side].item(id).kind, side) {
                (ItemKind::Op | ItemKind::Line, Before) => &mut counts.removed,
                (ItemKind::Op | ItemKind::Line, After) => &mut counts.added,
                _ => &mut counts.other,
            } += 1;
        }
    }
    Verdicts { marks, in_place, counts }
}

/// A region of the nearest paired op around an item.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct ParentRegion {
    /// The op's ID on the side before.
    op: ItemId,
    region: u32,
}

/// Tells for each item before whether it went to another region, or to another place in its region.
fn find_moves(outlines: Sides<&Outline>, pairs: &Pairs) -> Vec<bool> {
    let regions = Sides::from_fn(|side| parent_regions(outlines[side], pairs, side));
    let before = outlines[Before];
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
        // Blame the small thing: an op moves past a loop or a label, and an alias past an op.
        let weighted = siblings.iter().map(|&(old, new)| match before.item(old).kind {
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

fn parent_regions(outline: &Outline, pairs: &Pairs, side: Side) -> Vec<Option<ParentRegion>> {
    let mut regions: Vec<Option<ParentRegion>> = Vec::with_capacity(outline.items.len());
    for item in &outline.items {
        regions.push(item.parent.and_then(|parent| match pairs.partner(side, parent) {
            Some(partner) => Some(ParentRegion {
                op: if side == Before { parent } else { partner },
                region: item.region,
            }),
            None => regions[parent as usize],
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
