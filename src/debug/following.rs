//! One op, layer or function, with all that it came from and becomes.

use anyhow::{Result, bail};
use bstr::ByteSlice;
use rustc_hash::FxHashSet;

use super::lineage::History;
use super::relatives::relatives;
use crate::diff::{Counts, Mark, Row, Rules, Side, Sides};
use crate::engine::protocol::OpId;
use crate::ir::{ItemId, ItemKind, Outline, Role};
use crate::text::nearest_hint;
use crate::timeline::{Comparison, Key, Snapshot};

/// What the user asked to follow.
#[derive(Clone, Debug)]
pub enum FollowRequest {
    Named(String),
    /// Ops of the state that has this key.
    Ops(Subject, Key),
}

/// What the user chose to follow. It holds for as long as these ops keep their IDs.
#[derive(Clone, Debug)]
pub struct Subject {
    pub name: String,
    ops: FxHashSet<OpId>,
    /// Whether it has regions, and so takes in whatever a later step puts into them.
    pub has_contents: bool,
}

pub struct Following {
    pub subject: Subject,
    relatives: FxHashSet<OpId>,
}

/// The part of one comparison that is followed.
pub struct Narrowed {
    /// For each row, whether it has a followed op or a region around one.
    pub rows: Vec<bool>,
    /// For each item, whether it is followed, and not only around what is.
    pub items: Sides<Vec<bool>>,
    pub counts: Counts,
    pub rules: Option<Rules>,
}

impl Narrowed {
    pub fn is_touched(&self) -> bool {
        self.counts != Counts::default()
    }
}

impl FollowRequest {
    /// `print` is asked for states in rising order.
    pub fn resolve(
        self,
        history: &History,
        print: impl FnMut(usize) -> Result<Snapshot>,
    ) -> Result<Subject> {
        match self {
            Self::Named(text) => Subject::named(&text, history, print),
            Self::Ops(subject, _) => Ok(subject),
        }
    }
}

impl Subject {
    /// The op on a line, with all the ops inside it.
    pub fn at_line(snapshot: &Snapshot, line: u32) -> Option<Self> {
        let (outline, first) = (&snapshot.outline, snapshot.op_at(line)?.line);
        let id = outline.owner(first)?;
        let (item, text) = (outline.item(id), |bytes: &[u8]| bytes.to_str_lossy().into_owned());
        let name = match snapshot.layer_at(first) {
            _ if outline.is_function(id) => format!("@{}", text(outline.symbol(id))),
            Some(layer) => format!("{} of {layer}", text(outline.name(id))),
            None => text(outline.name(id)),
        };
        Some(Self {
            name,
            ops: snapshot.ops_between(first, item.last_line).collect(),
            has_contents: item.region_count > 0,
        })
    }

    /// Reads `text` as a layer, an op's name, a function or a value. `print` is asked for states in rising order.
    pub fn named(
        text: &str,
        history: &History,
        mut print: impl FnMut(usize) -> Result<Snapshot>,
    ) -> Result<Self> {
        let with = |is_wanted: &dyn Fn(&str, &str) -> bool| {
            let wanted =
                history.births().filter(|op| is_wanted(op.name, op.layer.unwrap_or_default()));
            let ops: FxHashSet<OpId> = wanted.map(|op| op.id).collect();
            (!ops.is_empty()).then(|| Self { name: text.into(), ops, has_contents: false })
        };
        // `conv2d` means that layer, and not `conv2d_1` too.
        let whole = format!("/{}/", text.trim_matches('/'));
        let is_layer =
            |_: &str, layer: &str| layer.contains(text) && format!("/{layer}/").contains(&whole);
        if text.trim().is_empty() {
            bail!("name a layer, an op, a @function or a %value to follow");
        }
        if let Some(subject) = with(&|name, _| name == text) {
            return subject.with_contents(history, print);
        }
        if let Some(subject) = with(&is_layer) {
            return Ok(subject);
        }
        let changed = (0..history.0.len()).filter(|&state| !history.0[state].is_empty());
        // Later steps number their values again, and a bare word is more often a part of a layer's name.
        let states = changed.take(if text.starts_with('@') { usize::MAX } else { 1 });
        for state in states {
            let snapshot = print(state)?;
            let lines = lines_defining(&snapshot.outline, text);
            if lines.len() > 1 && text.starts_with('%') {
                bail!("{} ops define {text}: follow a layer or a function instead", lines.len());
            }
            if let Some(subject) = lines.first().and_then(|&line| Self::at_line(&snapshot, line)) {
                return Ok(subject);
            }
        }
        if let Some(subject) = with(&|_, layer| layer.contains(text)) {
            return Ok(subject);
        }
        let names = history
            .births()
            .flat_map(|op| op.layer.unwrap_or_default().split('/').chain([op.name]));
        let mut names = Vec::from_iter(names.collect::<FxHashSet<_>>());
        names.sort_unstable();
        bail!(
            "no step has a layer, op, function or value named '{text}'{}",
            nearest_hint(text, names)
        )
    }

    /// Adds what each op holds when it is made. The ops must have one name.
    fn with_contents(
        mut self,
        history: &History,
        mut print: impl FnMut(usize) -> Result<Snapshot>,
    ) -> Result<Self> {
        let named = self.ops.clone();
        let makes_some = |&state: &usize| named.iter().any(|&op| history.0[state].makes(op));
        for state in (0..history.0.len()).filter(makes_some) {
            let snapshot = print(state)?;
            let lines = snapshot.printed_ops().iter().filter(|op| named.contains(&op.id));
            for subject in lines.filter_map(|op| Self::at_line(&snapshot, op.line)) {
                self.has_contents |= subject.has_contents;
                self.ops.extend(subject.ops);
            }
            // Printing takes time, and ops of one kind all have regions or have none.
            if !self.has_contents {
                break;
            }
        }
        Ok(self)
    }
}

impl Following {
    pub fn new(subject: Subject, history: &History) -> Self {
        Self { relatives: relatives(&subject.ops, history), subject }
    }

    pub fn has(&self, op: OpId) -> bool {
        self.relatives.contains(&op)
    }

    pub fn ops(&self) -> impl Iterator<Item = OpId> {
        self.relatives.iter().copied()
    }

    /// The ops of the input that are followed, which keep their IDs whatever the passes are.
    pub fn in_input(&self, history: &History) -> Option<Subject> {
        let input = history.0.first()?;
        let ops: FxHashSet<OpId> =
            self.relatives.iter().copied().filter(|&op| input.makes(op)).collect();
        (!ops.is_empty()).then(|| Subject { ops, ..self.subject.clone() })
    }

    pub fn narrow(&self, comparison: &Comparison) -> Narrowed {
        let diff = &comparison.diff;
        let mut followed = Sides::from_fn(|side| self.items_in(&comparison.snapshots[side]));
        diff.add_leads(&mut followed);
        let shown = Sides::from_fn(|side| with_surroundings(&diff.outlines[side], &followed[side]));
        let has_shown_item = |row: &Row, side: Side| {
            // A repeated line goes with the line that it stands beside.
            let cell =
                row[side].filter(|cell| cell.mark != Mark::Repeated || row[side.other()].is_none());
            let item = cell.and_then(|cell| diff.outlines[side].owner(cell.line));
            item.is_some_and(|item| shown[side][item as usize])
        };
        let rows = diff
            .rows
            .iter()
            .map(|row| Side::BOTH.iter().any(|&side| has_shown_item(row, side)))
            .collect();
        let (counts, rules) = diff.summary_of(&followed);
        Narrowed { rows, items: followed, counts, rules }
    }

    fn items_in(&self, snapshot: &Snapshot) -> Vec<bool> {
        let outline = &snapshot.outline;
        let mut followed = vec![false; outline.items.len()];
        let lines = snapshot.ops_with_lines().filter(|(id, _)| self.has(*id));
        lines
            .filter_map(|(_, line)| outline.owner(line))
            .for_each(|id| followed[id as usize] = true);
        if self.subject.has_contents {
            for id in outline.ids() {
                let parent = outline.item(id).parent;
                followed[id as usize] |= parent.is_some_and(|parent| followed[parent as usize]);
            }
        }
        followed
    }
}

/// The first line of each function or op that defines this symbol or value.
fn lines_defining(outline: &Outline, name: &str) -> Vec<u32> {
    let symbol = name.strip_prefix('@').unwrap_or(name).as_bytes();
    let defines = |&id: &ItemId| match name.starts_with('%') {
        true => outline.mentions_of(id).any(|mention| {
            mention.role == Role::Definition && outline.slice(mention.span) == name.as_bytes()
        }),
        false => outline.is_declaration(id) && outline.symbol(id) == symbol,
    };
    outline.ids().filter(defines).map(|id| outline.item(id).line).collect()
}

/// Adds the ops around the followed ones, and the labels of the blocks that hold any of those.
fn with_surroundings(outline: &Outline, followed: &[bool]) -> Vec<bool> {
    let mut shown = followed.to_vec();
    // For each op, whether the block that is being passed through, from its end, has a shown item.
    let mut is_block_shown = vec![None; followed.len()];
    for id in outline.ids().rev() {
        let item = outline.item(id);
        let Some(parent) = item.parent.map(|parent| parent as usize) else { continue };
        if item.kind == ItemKind::Label {
            shown[id as usize] |= is_block_shown[parent].take() == Some(item.region);
        } else if shown[id as usize] {
            is_block_shown[parent] = Some(item.region);
        }
        shown[parent] |= shown[id as usize];
    }
    shown
}
