//! Makes a dump in generic form comparable with the dump before it, which is in custom form.
//!
//! MLIR prints invalid IR in generic form, and a log has no compiler to print the other side so.
//! Each op that agrees with an earlier one in all that both forms write alike gets that op's lines.

use std::ops::Range;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::TextModule;
use super::agreement::Agreement;
use super::lineage::{Graph, Identity};
use crate::diff::Side::{After, Before};
use crate::diff::Sides;
use crate::ir::layout::opens_region;
use crate::ir::{ItemId, ItemKind, Mention, Outline, Role, Slot, aliases};

/// How the names end of the ops that custom syntax may leave out at the end of a region.
const TERMINATORS: [&str; 4] = ["yield", "terminator", "end", "in_parallel"];
/// The body of a named linalg op has only ops of these, unless a pass has changed it.
const BODY_DIALECTS: [&str; 4] = ["arith.", "math.", "complex.", "linalg."];

/// Returns the later text with its aliases inlined.
pub fn restated(custom: Vec<u8>, generic: Vec<u8>) -> Vec<u8> {
    let texts = [custom, generic].map(aliases::inlined);
    let modules = Sides(texts.clone().map(TextModule::new));
    let outlines = Sides(texts.map(Outline::parse));
    let graphs = Sides::from_fn(|side| Graph::of_names(&modules[side]));
    let identity = Identity::find(Sides::from_fn(|side| &graphs[side]));
    let agreement = Agreement::new(Sides::from_fn(|side| &modules[side]), &identity);
    let is_read_alike = |side| outlines[side].items.len() == modules[side].outline.items.len();
    let mut writer = Writer {
        outlines: Sides::from_fn(|side| &outlines[side]),
        replacements: FxHashMap::default(),
    };
    for (old, new) in identity.pairs().filter(|_| is_read_alike(Before) && is_read_alike(After)) {
        if agreement.holds(Sides([old, new])) {
            writer.restate(Sides([modules[Before].ops[old], modules[After].ops[new]]));
        }
    }
    writer.finish()
}

/// Whether an op of this name can be in the unwritten body of an op of that name.
pub fn is_implied_by(holder: &[u8], op: &[u8]) -> bool {
    holder.strip_prefix(b"linalg.").is_some_and(|name| name != b"generic")
        && BODY_DIALECTS.iter().any(|dialect| op.starts_with_str(dialect))
}

struct Writer<'a> {
    outlines: Sides<&'a Outline>,
    /// What stands in the place of a line of the generic text.
    replacements: FxHashMap<u32, Vec<u8>>,
}

impl Writer<'_> {
    /// Leaves the op as it is unless each of its names and regions has its place in the other form.
    fn restate(&mut self, op: Sides<ItemId>) -> Option<()> {
        let Sides([custom, generic]) = self.outlines;
        let unwritten = self.unwritten_items(op)?;
        let renamings = self.renamings(op, &unwritten)?;
        // One piece ends with each opening of a region, and the last closes the op.
        let mut pieces = vec![Vec::new()];
        for span in custom.own_lines(op[Before]).map(|line| custom.line_span(line)) {
            let (piece, mut copied) = (pieces.last_mut()?, span.start as usize);
            for (old, new) in renamings.iter().filter(|it| span.range().contains(&it.0.start)) {
                piece.extend([custom.text.get(copied..old.start)?, new].concat());
                copied = old.end;
            }
            piece.extend([custom.text.get(copied..span.end as usize)?, b"\n"].concat());
            pieces.extend(opens_region(custom.slice(span)).then(Vec::new));
        }
        let lines = Vec::from_iter(generic.own_lines(op[After]));
        if pieces.len() != custom.item(op[Before]).region_count as usize + 1
            || pieces.len() > lines.len()
        {
            return None;
        }
        let closing = pieces.pop()?;
        pieces.resize(lines.len() - 1, Vec::new());
        self.replacements.extend(lines.into_iter().zip(pieces.into_iter().chain([closing])));
        for item in unwritten.iter().map(|&id| generic.item(id)) {
            self.replacements.extend((item.line..=item.last_line).map(|line| (line, Vec::new())));
        }
        Some(())
    }

    /// What the op holds in generic form and its custom syntax leaves out: the labels of entry blocks,
    /// bare terminators and the body of a named linalg op.
    fn unwritten_items(&self, op: Sides<ItemId>) -> Option<Vec<ItemId>> {
        let Sides([custom, generic]) = self.outlines;
        let children = Sides::from_fn(|side| children(self.outlines[side], op[side]));
        let mut unwritten = Vec::new();
        for region in
            children[After].chunk_by(|&a, &b| generic.item(a).region == generic.item(b).region)
        {
            let (first, last, number) =
                (region[0], *region.last()?, generic.item(region[0]).region);
            if number >= custom.item(op[Before]).region_count {
                let is_implied = |&id: &ItemId| {
                    generic.item(id).kind == ItemKind::Label
                        || is_implied_by(generic.name(op[After]), generic.name(id))
                };
                region.iter().all(is_implied).then_some(())?;
                unwritten.extend(region);
                continue;
            }
            let written =
                || children[Before].iter().filter(|&&id| custom.item(id).region == number);
            let has_label =
                written().next().is_some_and(|&id| custom.item(id).kind == ItemKind::Label);
            unwritten.extend(
                (generic.item(first).kind == ItemKind::Label && !has_label).then_some(first),
            );
            let name = generic.name(last);
            let is_bare = TERMINATORS.iter().any(|end| name.ends_with_str(end))
                && (last + 1..generic.item(last).end)
                    .all(|id| generic.item(id).kind == ItemKind::Label)
                && generic.mentions_of(last).all(|mention| mention.role == Role::AliasUse);
            let is_written =
                written().next_back().is_some_and(|&id| name.ends_with(custom.name(id)));
            unwritten.extend((is_bare && !is_written).then_some(last));
        }
        Some(unwritten)
    }

    /// Each name in the op's custom syntax, in order, with what the generic text calls it.
    fn renamings(
        &self,
        op: Sides<ItemId>,
        unwritten: &[ItemId],
    ) -> Option<Vec<(Range<usize>, &[u8])>> {
        let Sides([custom, generic]) = self.outlines;
        let slot = |mention: &Mention| Some((mention.role, mention.target?.slot));
        let is_argument =
            |it: &&Mention| matches!(slot(it), Some((Role::Definition, Slot::Argument(_))));
        let is_block = |it: &&Mention| slot(it) == Some((Role::Use, Slot::Whole));
        let is_operand = |it: &&Mention| it.role == Role::Use && !is_block(it);
        let has_regions = custom.item(op[Before]).region_count > 0;
        let labels =
            unwritten.iter().filter(|&&id| has_regions && generic.item(id).kind == ItemKind::Label);
        let theirs =
            generic.mentions_of(op[After]).chain(labels.flat_map(|&id| generic.mentions_of(id)));
        let mut renamings = Vec::new();
        for is_wanted in [&is_argument as &dyn Fn(&&Mention) -> bool, &is_block, &is_operand] {
            let old = Vec::from_iter(custom.mentions_of(op[Before]).filter(is_wanted));
            let new = Vec::from_iter(theirs.clone().filter(is_wanted));
            (old.len() == new.len()).then_some(())?;
            renamings.extend(
                old.iter().zip(new).map(|(old, new)| (old.span.range(), generic.slice(new.span))),
            );
        }
        let results = Sides::from_fn(|side| {
            let (outline, id) = (self.outlines[side], op[side]);
            let first = outline
                .mentions_of(id)
                .next()
                .filter(|it| it.span.start < outline.item(id).name.start)?;
            let start = first.span.start as usize;
            Some(start..start + outline.text[start..].find_byte(b'=')?)
        });
        match results.0 {
            [Some(old), Some(new)] => renamings.push((old, &generic.text[new])),
            [None, None] => {}
            _ => return None,
        }
        renamings.sort_by_key(|renaming| renaming.0.start);
        Some(renamings)
    }

    fn finish(self) -> Vec<u8> {
        let lines = (0..).zip(self.outlines[After].text.lines_with_terminator());
        lines
            .map(|(at, line)| self.replacements.get(&at).map_or(line, |new| new))
            .collect::<Vec<_>>()
            .concat()
    }
}

fn children(outline: &Outline, op: ItemId) -> Vec<ItemId> {
    let within = |id: &ItemId| *id < outline.item(op).end;
    std::iter::successors(Some(op + 1).filter(within), |&id| {
        Some(outline.item(id).end).filter(within)
    })
    .collect()
}
