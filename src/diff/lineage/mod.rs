//! Lays a diff out by what became of each op, and says what the step did by its rules.

mod aspects;
mod groups;
mod leads;
mod rows;
mod rules;

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Side::{After, Before};
use super::pairs::Pairs;
use super::{Side, Sides, matching};
use crate::ir::{ItemId, ItemKind, Outline};
pub use groups::{GroupId, Groups};
use leads::Leads;
pub use leads::{is_call_name, is_constant, is_constant_name, is_minor_name};
pub use rows::lay_out;
pub use rules::{OpCount, Rule, RuleKind, Rules};

/// What is known of how the ops of one text led to those of another.
#[derive(Default)]
pub struct Descent {
    /// The ops that both texts have.
    pub kept: Vec<Sides<ItemId>>,
    /// The terminators that stay, but that only this side prints.
    pub implicit: Vec<(Side, ItemId)>,
    pub links: Vec<ItemLink>,
}

/// From an op before to an op after that was made from it, or that does its work.
#[derive(Clone, Copy, Debug)]
pub struct ItemLink {
    pub from: ItemId,
    pub to: ItemId,
    /// Whether the op after only does its work, and was not made from it.
    pub is_merge: bool,
    pub is_guess: bool,
}

/// Pairs each op with itself or with its main heir, and leaves the rest to the text.
pub fn pair(outlines: Sides<&Outline>, descent: &Descent) -> (Pairs, Groups) {
    let mut kept = Pairs::none(outlines);
    descent.kept.iter().for_each(|ids| _ = kept.join(ids[Before], ids[After]));
    let mut leads = Leads::choose(outlines, &kept, &descent.links);
    let mut known = kept.clone();
    leads.pairs().filter(|link| !link.is_guess).for_each(|link| _ = known.join(link.from, link.to));

    let mut pairs = known.clone();
    pair_labels_of_kept_ops(outlines, &kept, &mut pairs);
    for link in descent.links.iter().filter(|link| !link.is_guess) {
        pairs.bar(Before, link.from);
        pairs.bar(After, link.to);
    }
    // Alike as they are, the blocks of two ops have nothing to do with each other unless the ops do.
    for side in Side::BOTH {
        inner_labels(outlines[side]).for_each(|(label, _)| pairs.bar(side, label));
    }
    let mut pairs = matching::match_rest(outlines, pairs);

    // An op that was built again just as it was is better evidence than a guessed link.
    let is_rebuilt = |side: Side, id| known.is_free(side, id) && !pairs.is_free(side, id);
    let is_overruled =
        |link: &ItemLink| is_rebuilt(Before, link.from) || is_rebuilt(After, link.to);
    for old in outlines[Before].ids().filter(|&old| is_rebuilt(Before, old)) {
        pairs.partner(Before, old).into_iter().for_each(|new| _ = kept.join(old, new));
    }
    if descent.links.iter().any(is_overruled) {
        let links: Vec<_> = descent.links.iter().filter(|link| !is_overruled(link)).collect();
        leads = Leads::choose(outlines, &kept, links);
    }
    pairs.lift_bars();
    leads.pairs().for_each(|link| _ = pairs.join(link.from, link.to));
    pair_inner_labels(outlines, &mut pairs);
    let implicit = descent.implicit.iter().copied().filter(|&(side, id)| pairs.is_free(side, id));
    pairs.implicit = implicit.collect();
    let groups = Groups::new(outlines, &kept, &pairs, &leads);
    (pairs, groups)
}

/// Two blocks that start with the same op are the same block.
fn pair_labels_of_kept_ops(outlines: Sides<&Outline>, kept: &Pairs, pairs: &mut Pairs) {
    let label_before = |side: Side, op: ItemId| {
        let (outline, label) = (outlines[side], op.checked_sub(1)?);
        let is_in_function =
            outline.item(label).parent.is_some_and(|holder| outline.is_function(holder));
        (outline.item(label).kind == ItemKind::Label && is_in_function).then_some(label)
    };
    for old in outlines[Before].ids() {
        let labels = kept
            .partner(Before, old)
            .and_then(|new| label_before(Before, old).zip(label_before(After, new)));
        labels.into_iter().for_each(|(old, new)| _ = pairs.join(old, new));
    }
}

/// Each label that is not directly in a function, with the op that holds it.
fn inner_labels(outline: &Outline) -> impl Iterator<Item = (ItemId, ItemId)> {
    let labels = outline.ids().filter(|&id| outline.item(id).kind == ItemKind::Label);
    let with_holders = labels.filter_map(|id| Some((id, outline.item(id).parent?)));
    with_holders.filter(|&(_, holder)| !outline.is_function(holder))
}

/// Pairs in order the labels that two paired ops have in the same region.
fn pair_inner_labels(outlines: Sides<&Outline>, pairs: &mut Pairs) {
    let mut waiting: FxHashMap<(ItemId, u32), VecDeque<ItemId>> = FxHashMap::default();
    for (label, holder) in inner_labels(outlines[After]) {
        waiting.entry((holder, outlines[After].item(label).region)).or_default().push_back(label);
    }
    for (label, holder) in inner_labels(outlines[Before]) {
        let region = pairs
            .partner(Before, holder)
            .map(|holder| (holder, outlines[Before].item(label).region));
        if let Some(partner) = region.and_then(|region| waiting.get_mut(&region)?.pop_front()) {
            pairs.join(label, partner);
        }
    }
}
