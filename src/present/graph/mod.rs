//! The dataflow and the control flow of a function, read from its text.

mod constant;
mod dot;
mod layout;
mod levels;
mod wires;

use rustc_hash::FxHashMap;

pub use dot::dot;
pub use layout::Drawing;

use crate::diff::{Mark, Side};
use crate::ir::{ItemId, ItemKind, Outline, Role, Slot};
use crate::numerics::TensorType;
use crate::teach::types;
use crate::text::{plural, printable, shortened};
use crate::timeline::Comparison;

const WIDEST: usize = 26;
/// An op may have many constants side by side.
const WIDEST_VALUE: usize = 18;
/// Only the ends of an op's text are searched for its type.
const LONGEST_TEXT: usize = 1 << 16;
/// Only the start of an op's text is searched for its value.
const LONGEST_VALUE: usize = 1 << 11;

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Aspect {
    Data,
    Blocks,
}

pub struct Graph {
    pub aspect: Aspect,
    pub side: Side,
    /// The op whose body it shows.
    pub scope: ItemId,
    /// They are in text order. Each is an op or a block's first item or, if it has a number, that item's argument.
    nodes: Vec<(ItemId, Option<u32>)>,
    /// Each leads from a value to its user, or from a block to its successor.
    edges: Vec<(usize, usize)>,
    neighbours: Vec<Vec<usize>>,
}

pub struct Label {
    pub lines: Vec<String>,
    pub mark: Mark,
}

/// The function around an item, or the nearest op around it that has several blocks.
pub fn scope_of(outline: &Outline, item: ItemId, aspect: Aspect) -> Option<ItemId> {
    let inside = |id: ItemId| id + 1..outline.item(id).end;
    let is_module = |id: ItemId| outline.name(id).ends_with(b"module");
    let around = outline.ancestry(item).find(|&id| outline.is_function(id) && !is_module(id));
    // Outside any function, the next one is shown.
    let function =
        around.or((item..outline.ids().end).find(|&id| outline.is_function(id) && !is_module(id)));
    let function = function.or(outline.ancestry(item).last())?;
    let has_blocks = |&id: &ItemId| {
        inside(id).skip(1).any(|inner| {
            outline.item(inner).kind == ItemKind::Label && outline.item(inner).parent == Some(id)
        })
    };
    match aspect {
        Aspect::Data => Some(function),
        Aspect::Blocks => outline
            .ancestry(item)
            .take_while(|&id| id > function)
            .chain([function])
            .find(has_blocks),
    }
}

impl Graph {
    pub fn new(outline: &Outline, side: Side, scope: ItemId, aspect: Aspect) -> Self {
        let (mut nodes, mut edges) = (Vec::new(), Vec::new());
        let inside = scope + 1..outline.item(scope).end;
        let is_label = |id: ItemId| outline.item(id).kind == ItemKind::Label;
        if aspect == Aspect::Blocks {
            let children = inside.clone().filter(|&id| outline.item(id).parent == Some(scope));
            nodes.extend(
                children
                    .clone()
                    .filter(|&id| is_label(id) || id == inside.start)
                    .map(|id| (id, None)),
            );
            let block_of =
                |id: ItemId| nodes.partition_point(|node| node.0 <= id).saturating_sub(1);
            for op in children {
                let targets = outline
                    .uses_of(op)
                    .filter(|target| target.slot == Slot::Whole && inside.contains(&target.item));
                edges.extend(targets.map(|target| (block_of(op), block_of(target.item))));
            }
        } else {
            for id in scope..inside.end {
                let arguments = outline
                    .mentions_of(id)
                    .filter(|mention| mention.role == Role::Definition)
                    .filter_map(|mention| match mention.target?.slot {
                        Slot::Argument(at) => Some((id, Some(at))),
                        _ => None,
                    });
                match id == scope || is_label(id) {
                    true => nodes.extend(arguments),
                    false => nodes.extend(
                        outline
                            .mentions_of(id)
                            .find(|mention| mention.role != Role::AliasUse)
                            .map(|_| (id, None)),
                    ),
                }
            }
            let index: FxHashMap<_, _> = nodes.iter().copied().zip(0..).collect();
            for (user, &(id, _)) in nodes.iter().enumerate().filter(|node| node.1.1.is_none()) {
                for target in outline.uses_of(id).filter(|target| target.slot != Slot::Whole) {
                    let argument =
                        if let Slot::Argument(at) = target.slot { Some(at) } else { None };
                    let source =
                        index.get(&(target.item, argument)).or(index.get(&(target.item, None)));
                    edges.extend(source.map(|&source| (source, user)));
                }
            }
        }
        edges.sort_unstable();
        edges.dedup();
        let mut neighbours = vec![Vec::new(); nodes.len()];
        for &(from, to) in &edges {
            neighbours[from].push(to);
            neighbours[to].push(from);
        }
        Self { aspect, side, scope, nodes, edges, neighbours }
    }

    pub fn length(&self) -> usize {
        self.nodes.len()
    }

    /// The node that stands for an item, or else the one before it.
    pub fn node_of(&self, item: ItemId) -> usize {
        self.nodes.partition_point(|node| node.0 <= item).saturating_sub(1)
    }

    pub fn item_of(&self, node: usize) -> ItemId {
        self.nodes[node].0
    }

    fn users_of(&self, node: usize) -> impl Iterator<Item = usize> {
        let outgoing = &self.edges[self.edges.partition_point(|edge| edge.0 < node)..];
        outgoing.iter().take_while(move |edge| edge.0 == node).map(|edge| edge.1)
    }

    /// The nodes nearest to one, in text order. A value with very many users gives only a few.
    /// Where the edges lead to little, as from a dead op, the ops near it in the text follow.
    pub fn around(&self, centre: usize, most: usize) -> Vec<usize> {
        let (mut found, mut next, mut start) = (vec![centre], 0, 0);
        while next < found.len() && found.len() < most {
            let others = self.neighbours[found[next]].iter().filter(|other| !found.contains(other));
            // The other users of a shared constant are anywhere in the model.
            let (node, neighbours) = (found[next], &self.neighbours[found[next]]);
            let is_source = self.aspect != Aspect::Blocks
                && self.nodes[node].1.is_none()
                && neighbours.iter().all(|&other| other > node);
            let is_hub = (is_source || neighbours.len() > most / 2) && next > start;
            let others: Vec<usize> = others
                .take(if is_hub { 0 } else { (most - found.len()).min(6) })
                .copied()
                .collect();
            found.extend(others);
            next += 1;
            if next == found.len() && found.len() < most / 2 {
                let is_new = |node: &usize| !found.contains(node);
                let unseen = (0..self.length()).filter(is_new);
                let nearest = unseen
                    .min_by_key(|&node| (self.neighbours[node].is_empty(), node.abs_diff(centre)));
                start = found.len();
                found.extend(nearest);
            }
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    pub fn label(&self, comparison: &Comparison, node: usize) -> Label {
        let (snapshot, (id, argument)) = (&comparison.snapshots[self.side], self.nodes[node]);
        let (outline, diff) = (&*snapshot.outline, &comparison.diff);
        let (item, text) =
            (outline.item(id), |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
        let mark_of = |line: u32| {
            diff.row_of(self.side, line)
                .and_then(|row| diff.rows[row][self.side])
                .map_or(Mark::Same, |cell| cell.mark)
        };
        let defined = outline.mentions_of(id).filter(|mention| mention.role == Role::Definition);
        let name_of = |slot: Slot| {
            defined.clone().find(|mention| mention.target.is_some_and(|target| target.slot == slot))
        };
        let (lines, mark) = match argument.and_then(|at| name_of(Slot::Argument(at))) {
            _ if self.aspect == Aspect::Blocks => {
                let end =
                    self.nodes.get(node + 1).map_or(outline.item(self.scope).end, |next| next.0);
                let last = (id..end)
                    .rfind(|&inner| outline.item(inner).parent == Some(self.scope))
                    .unwrap_or(id);
                let name = name_of(Slot::Whole)
                    .map_or("entry".into(), |mention| text(outline.slice(mention.span)));
                let count =
                    (id..end).filter(|&inner| outline.item(inner).kind == ItemKind::Op).count();
                let is_changed = (item.line..=outline.item(last).last_line)
                    .any(|line| mark_of(line) != Mark::Same);
                let mark =
                    if item.kind == ItemKind::Label { mark_of(item.line) } else { Mark::Same };
                let lines =
                    vec![format!("{name}: {}", plural(count, "op")), text(outline.name(last))];
                (lines, if is_changed { mark.max(Mark::Changed) } else { mark })
            }
            Some(name) => {
                let after = &outline.text[name.span.end as usize
                    ..outline.line_span(outline.line_at(name.span.end)).end as usize];
                let after = text(&after[..after.len().min(LONGEST_TEXT)]);
                let type_text = types::find(&after).first().map(|spelling| compact(spelling));
                (
                    [text(outline.slice(name.span))].into_iter().chain(type_text).collect(),
                    Mark::Same,
                )
            }
            None => {
                let ends = [item.line, item.last_line].map(|line| {
                    let line = outline.line(line);
                    text(&line[line.len().saturating_sub(LONGEST_TEXT)..])
                });
                let type_text = ends
                    .iter()
                    .rev()
                    .find_map(|line| result_type(line))
                    .filter(|_| name_of(Slot::Result(0)).is_some());
                let layer = snapshot.layer_at(item.line).map(|name| short_layer(name).to_owned());
                let mark = outline.own_lines(id).map(mark_of).max().unwrap_or(Mark::Same);
                let start = outline.line(item.line);
                let start = text(&start[..start.len().min(LONGEST_VALUE)]);
                let name = wrapped_name(&start).map_or_else(|| text(outline.name(id)), Into::into);
                let details = match (constant::value(&name, &start), type_text) {
                    (Some(value), Some(type_text))
                        if value.len() + type_text.len() < WIDEST - 2 =>
                    {
                        vec![format!("{value} : {type_text}")]
                    }
                    (value, type_text) => {
                        let value = value.map(|value| shortened(&value, WIDEST_VALUE).into());
                        value.into_iter().chain(type_text).collect()
                    }
                };
                let is_unused =
                    name_of(Slot::Result(0)).is_some() && self.users_of(node).next().is_none();
                let remark = is_unused.then(|| "(unused)".into());
                ([name].into_iter().chain(details).chain(layer).chain(remark).collect(), mark)
            }
        };
        Label {
            lines: lines
                .iter()
                .map(|line: &String| printable(&shortened(line, WIDEST)).replace('\n', " "))
                .collect(),
            mark,
        }
    }
}

/// An island of TensorFlow's executor that holds one op is printed as that op.
fn wrapped_name(line: &str) -> Option<&str> {
    let (_, rest) = line.split_once("= tf_executor.island")?;
    rest.split_once(" wraps \"")?.1.split('"').next()
}

/// Custom syntax puts an op's result type last, if it shows it at all.
fn result_type(line: &str) -> Option<String> {
    let spelling = *types::find(line.split(" loc(").next()?).last()?;
    // The one type that a comparison shows is that of its operands.
    let is_comparison = |name: &&str| line.contains(*name);
    if [".cmpi ", ".cmpf ", ".icmp ", ".fcmp "].iter().any(is_comparison) {
        return (!spelling.contains('<')).then(|| "i1".into());
    }
    let is_load = line.contains(".load ") && spelling.starts_with("memref<");
    let element = spelling.split(',').next()?.trim_end_matches('>').rsplit('x').next();
    Some(element.filter(|_| is_load).map_or_else(|| compact(spelling), Into::into))
}

/// Shortens a type to the likes of `1x4xf32`, or `1x4xq8` if it is quantized.
fn compact(spelling: &str) -> String {
    if let Some(tensor) = TensorType::of_torch(spelling) {
        return compact(&tensor.to_string());
    }
    let bare = spelling
        .strip_prefix("tensor<")
        .and_then(|rest| rest.strip_suffix('>'))
        .unwrap_or(spelling);
    match bare.split_once("!quant.uniform<") {
        Some((sizes, rest)) => format!(
            "{sizes}q{}",
            String::from_iter(rest.chars().skip(1).take_while(char::is_ascii_digit))
        ),
        None => bare.into(),
    }
}

/// The first of a fused layer's names, without the folders that do not fit.
fn short_layer(name: &str) -> &str {
    let mut name = name.split(';').next().unwrap_or(name);
    while let Some((_, rest)) = name.split_once('/').filter(|_| name.len() > WIDEST) {
        name = rest;
    }
    name
}
