//! Lineage from text alone: an op that the diff pairs is the same op, and a new one comes from the
//! ops that had its location, or else from those that went where it stands.

use std::sync::Arc;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::TextModule;
use crate::diff::Side::{After, Before};
use crate::diff::{Diff, Mark, Side};
use crate::engine::protocol::{Delta, Link, LinkKind, NewOp, OpId, Skeleton, Sources};
use crate::text::shortened;

const LONGEST_CHANGE: usize = 120;
/// How far back an unchanged line is looked for, between a new op and one that went.
const NEAR_ROWS: usize = 200;

pub struct Traced {
    module: TextModule,
    pub ids: Arc<[OpId]>,
    last_id: OpId,
}

pub fn follow(old: Option<&Traced>, module: TextModule, last_foreign_id: OpId) -> (Traced, Delta) {
    let mut delta = Delta::default();
    let diff = old.map(|old| Diff::new(old.module.outline.clone(), module.outline.clone()));
    let partner =
        |at: usize| old?.module.position_of(diff.as_ref()?.partner(After, module.ops[at])?);
    let mut last_id = old.map_or(last_foreign_id, |old| old.last_id);
    let mut identify = |at: usize| {
        let name = module.name(at);
        old.zip(partner(at))
            .filter(|(old, partner)| old.module.name(*partner) == name)
            .map(|(old, partner)| old.ids[partner])
            .unwrap_or_else(|| {
                last_id += 1;
                let (name, origin) =
                    (delta.texts.add(&name), delta.texts.add_origin(module.frame(at)));
                delta.born.push(NewOp { id: last_id, name, origin });
                last_id
            })
    };
    let ids: Arc<[OpId]> = (0..module.ops.len()).map(&mut identify).collect();
    let new = Traced { module, ids, last_id };
    if let Some((old, diff)) = old.zip(diff.as_ref()) {
        describe(old, &new, diff, &mut delta);
    }
    delta.labels = new.ids.to_vec();
    (new, delta)
}

/// For an engine that goes on from this text, and whose ops can be paired with these only by name.
pub fn sources(module: &TextModule, ids: &[OpId]) -> Sources {
    let names = (0..ids.len()).map(|at| xxh3_64(module.name(at).as_bytes())).collect();
    Sources {
        skeleton: Skeleton { names, wiring: 0 },
        parents: (0..).zip(ids.iter().copied()).collect(),
    }
}

fn describe(old: &Traced, new: &Traced, diff: &Diff, delta: &mut Delta) {
    let row_of = |side: Side, of: &Traced, at: usize| {
        diff.row_of(side, of.module.outline.item(of.module.ops[at]).line).unwrap_or(0)
    };
    let mut kept: Vec<OpId> = new.ids.iter().copied().filter(|&id| id <= old.last_id).collect();
    kept.sort_unstable();
    let gone: Vec<usize> =
        (0..old.ids.len()).filter(|&at| kept.binary_search(&old.ids[at]).is_err()).collect();
    let mut by_location: FxHashMap<&[u8], [Vec<usize>; 2]> = FxHashMap::default();
    for at in (0..old.ids.len()).filter(|&at| !old.module.location(at).is_empty()) {
        by_location.entry(old.module.location(at)).or_default()
            [usize::from(gone.binary_search(&at).is_err())]
        .push(at);
    }
    for (at, &id) in new.ids.iter().enumerate() {
        let row = row_of(After, new, at);
        if id <= old.last_id {
            let changes = changes_at(diff, new.module.ops[at]);
            delta.changes.extend(changes.map(|text| (id, delta.texts.add(&text))));
            continue;
        }
        let nearest = |among: &[usize]| {
            let after = among.partition_point(|&other| row_of(Before, old, other) <= row);
            among.get(after.saturating_sub(1)).copied()
        };
        // An op that went is a likelier parent than one that stays.
        let same_place = by_location
            .get(new.module.location(at))
            .map(|[gone, kept]| if gone.is_empty() { kept } else { gone });
        let paired =
            diff.partner(After, new.module.ops[at]).and_then(|item| old.module.position_of(item));
        let is_beside = |&other: &usize| {
            let (first, last) =
                (row_of(Before, old, other).min(row), row_of(Before, old, other).max(row));
            diff.rows[first..last].iter().rev().take(NEAR_ROWS).all(|row| row.is_change())
        };
        let (parent, is_guess) = match same_place {
            Some(others) => (nearest(others), others.len() > 1),
            None if paired.is_some() => (paired, false),
            None => (nearest(&gone).filter(is_beside), true),
        };
        delta.links.extend(parent.map(|parent| Link {
            from: old.ids[parent],
            to: id,
            bond: LinkKind::Made,
            is_guess,
        }));
    }
    delta.gone = gone.into_iter().map(|at| old.ids[at]).collect();
    delta.gone.sort_unstable();
    delta.links.sort_unstable();
    delta.changes.sort_by_key(|change| change.0);
}

/// The words that differ in the op's first changed line.
fn changes_at(diff: &Diff, item: u32) -> Option<String> {
    let cells = diff.outlines[After]
        .own_lines(item)
        .filter_map(|line| diff.rows[diff.row_of(After, line)?][After]);
    let words = diff.words(After, cells.into_iter().find(|cell| cell.mark == Mark::Changed)?);
    let [old, new] = Side::BOTH.map(|side| {
        let runs = words[side]
            .chunk_by(|a, b| a.is_changed == b.is_changed)
            .filter(|run| run[0].is_changed);
        let text = |run: &[crate::diff::Word]| {
            let bytes = &diff.outlines[side].text
                [run[0].span.start as usize..run[run.len() - 1].span.end as usize];
            bytes[..bytes.len().min(4 * LONGEST_CHANGE)].to_str_lossy().into_owned()
        };
        let text = runs.map(text).collect::<Vec<_>>().join(" … ");
        if text.is_empty() {
            "nothing".into()
        } else {
            shortened(&text, LONGEST_CHANGE).into_owned()
        }
    });
    Some(if old == new {
        format!("{new} now stands for another value")
    } else {
        format!("{old} → {new}")
    })
}
