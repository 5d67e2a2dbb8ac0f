//! Chooses, among an op's links, the one that says most: its main heir, or its main source.

use std::cmp::Reverse;

use bstr::ByteSlice;

use super::ItemLink;
use crate::diff::Side::{After, Before};
use crate::diff::Sides;
use crate::diff::pairs::Pairs;
use crate::diff::verdict::is_same_name;
use crate::ir::{ItemId, ItemKind, Outline};

/// Ops whose names end in these only hold a value.
const CONSTANTS: [&str; 10] = [
    "constant",
    "const",
    "Const",
    "qconst",
    "no_value",
    "undef",
    "poison",
    "mlir.zero",
    "const_shape",
    "vtensor.literal",
];
/// These come and go with other ops, and say little about what those became.
const HELPERS: [&str; 21] = [
    "cast",
    "yield",
    "return",
    "fetch",
    "empty",
    "dim",
    "to_tensor",
    "to_buffer",
    "shape_of",
    "Identity",
    "convert",
    "to_extent_tensor",
    "insertvalue",
    "extractvalue",
    "stackrestore",
    "inttoptr",
    "ptrtoint",
    "getelementptr",
    "expand_shape",
    "collapse_shape",
    "extract_strided_metadata",
];
/// Names whose last parts start with this many equal letters are taken to be for the same work.
const STEM: usize = 4;

pub struct Leads {
    /// For each op before that went, the link to its main heir.
    pub heirs: Vec<Option<ItemLink>>,
    /// For each new op after, the link from its main source.
    pub sources: Vec<Option<ItemLink>>,
    /// The other sure links by which several ops were replaced together. Many patterns share a minor op, so none is from one.
    pub joint: Vec<ItemLink>,
}

impl Leads {
    pub fn choose<'a>(
        outlines: Sides<&Outline>,
        kept: &Pairs,
        links: impl IntoIterator<Item = &'a ItemLink>,
    ) -> Self {
        let Sides([before, after]) = outlines;
        let mut links: Vec<ItemLink> = links.into_iter().copied().collect();
        let mut sources = vec![None; after.items.len()];
        let mut link_counts = vec![0u32; before.items.len()];
        links.iter().for_each(|link| link_counts[link.from as usize] += 1);
        links.sort_by_key(|link| link.to);
        for candidates in links.chunk_by(|a, b| a.to == b.to) {
            let rank = |link: &&ItemLink| {
                let (old, new) = (link.from, link.to);
                let likeness = likeness(before.name(old), after.name(new));
                // An inlined copy belongs to the call. So does what was folded on the way, if there are several.
                let is_original = (likeness == Likeness::Same || link_counts[old as usize] > 1)
                    && function_name(before, old) != function_name(after, new);
                let is_own_work = !is_call_name(before.name(old)) || likeness > Likeness::Unlike;
                let has_gone = kept.is_free(Before, old);
                let is_local = function_name(before, old) == function_name(after, new);
                let is_fused = link.is_merge && before.item(old).region_count > 0;
                (
                    !link.is_guess,
                    has_gone,
                    !is_fused,
                    !is_original,
                    is_own_work,
                    is_local,
                    !is_minor(before, old),
                    likeness,
                    old,
                )
            };
            if kept.is_free(After, candidates[0].to) {
                sources[candidates[0].to as usize] = best(candidates, rank);
            }
        }

        let mut heirs = vec![None; before.items.len()];
        links.sort_by_key(|link| link.from);
        for candidates in links.chunk_by(|a, b| a.from == b.from) {
            let old = candidates[0].from;
            let last_candidate = match before.item(old).region_count {
                0 => ItemId::MAX,
                _ => end_of_first_run(after, candidates),
            };
            let rank = |link: &&ItemLink| {
                let new = link.to;
                let likeness = likeness(before.name(old), after.name(new));
                let is_own = sources[new as usize].is_some_and(|link: ItemLink| link.from == old);
                let is_outer = Reverse(after.ancestry(new).count());
                let is_local = function_name(before, old) == function_name(after, new);
                let kind = (
                    likeness == Likeness::Same,
                    !is_minor(after, new),
                    kept.is_free(After, new),
                    is_local,
                );
                // A lowering puts its helpers first, unless it hands the work to a library.
                let holds_body =
                    before.item(old).region_count > 0 && after.item(new).region_count > 0;
                let place = (
                    holds_body,
                    is_outer,
                    likeness,
                    is_call_name(after.name(new)),
                    new <= last_candidate,
                    new,
                );
                // In a text, only the cast of the result may be sure to come from the op.
                let does_work = !is_minor(after, new) || likeness > Likeness::Unlike;
                (does_work, !link.is_guess, kind, is_own, place)
            };
            // The inliner moves the body of a function that has one call, and the result comes last.
            let moved_in =
                candidates.iter().rfind(|link| !link.is_guess && !kept.is_free(After, link.to));
            if kept.is_free(Before, old) {
                let inlined = moved_in.filter(|_| is_call_name(before.name(old)));
                heirs[old as usize] = inlined.copied().or_else(|| best(candidates, rank));
            }
        }
        links.retain(|link| {
            let is_lead = sources[link.to as usize].is_some_and(|source| source.from == link.from);
            !is_lead
                && !link.is_guess
                && kept.is_free(Before, link.from)
                && kept.is_free(After, link.to)
                && !is_minor(before, link.from)
                && !is_call_name(before.name(link.from))
                && function_name(before, link.from) == function_name(after, link.to)
        });
        Self { heirs, sources, joint: links }
    }

    /// The links whose two ops have chosen each other, in the order of the text before.
    pub fn pairs(&self) -> impl Iterator<Item = ItemLink> {
        self.heirs.iter().flatten().copied().filter(|link| {
            self.sources[link.to as usize].is_some_and(|source| source.from == link.from)
        })
    }
}

pub fn is_constant(outline: &Outline, id: ItemId) -> bool {
    outline.item(id).kind == ItemKind::Op && is_constant_name(outline.name(id))
}

pub fn is_minor(outline: &Outline, id: ItemId) -> bool {
    is_minor_name(outline.name(id))
}

/// Whether ops of this name only hold a value or help another op.
pub fn is_minor_name(name: &[u8]) -> bool {
    is_constant_name(name) || HELPERS.iter().any(|end| ends_with_word(name, end))
}

/// Whether ops of this name call a function of the module.
pub fn is_call_name(name: &[u8]) -> bool {
    name == b"call" || name.ends_with(b".call") || name.ends_with(b"Call")
}

pub fn is_constant_name(name: &[u8]) -> bool {
    CONSTANTS.iter().any(|end| ends_with_word(name, end)) || name.starts_with(b"torch.constant.")
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    Unlike,
    Similar,
    Same,
}

fn likeness(old: &[u8], new: &[u8]) -> Likeness {
    fn stem(name: &[u8]) -> &[u8] {
        let last = name.rsplit_str(".").next().unwrap_or_default();
        &last[..last.len().min(STEM)]
    }
    match is_same_name(old, new) {
        true => Likeness::Same,
        false if stem(old).eq_ignore_ascii_case(stem(new)) => Likeness::Similar,
        false => Likeness::Unlike,
    }
}

fn ends_with_word(name: &[u8], word: &str) -> bool {
    let rest = name.strip_suffix(word.as_bytes());
    rest.is_some_and(|rest| matches!(rest.last(), None | Some(b'.' | b'_')))
}

fn function_name(outline: &Outline, id: ItemId) -> Option<&[u8]> {
    outline.function_of(id).map(|function| outline.symbol(function))
}

/// Most ops have one link, which then needs no ranking.
fn best<'a, Rank: Ord>(
    candidates: &'a [ItemLink],
    rank: impl Fn(&&'a ItemLink) -> Rank,
) -> Option<ItemLink> {
    match candidates {
        [only] => Some(*only),
        _ => candidates.iter().max_by_key(rank).copied(),
    }
}

/// Where a region became blocks, the last heir before the region's own ops. `heirs` are in text order.
fn end_of_first_run(after: &Outline, heirs: &[ItemLink]) -> ItemId {
    let mut heirs = heirs.iter().map(|link| link.to).skip_while(|&id| is_minor(after, id));
    let Some(mut last) = heirs.next() else { return ItemId::MAX };
    for next in heirs {
        if (after.item(last).end..next).any(|id| after.item(id).kind == ItemKind::Op) {
            break;
        }
        last = next;
    }
    last
}
