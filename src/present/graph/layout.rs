//! Places some of a graph's nodes in rows and columns of a terminal.

use unicode_width::UnicodeWidthStr;

use super::levels::{Edge, Levels};
use super::wires::{Canvas, Net, Wire};
use super::{Graph, Label};
use crate::timeline::Comparison;

/// How many columns lie between two nodes, and from one wire's end to the next.
const GAP: usize = 2;
/// How often the levels are put in order, from the top and from the bottom in turn.
const SWEEPS: usize = 9;
/// The weight of a constant, which gives way so that the path through the ops stays straight.
const LIGHT: f64 = 1e-3;
/// How many columns a constant goes out of its way to stand beside that path, and not in it.
const DETOUR: f64 = 16.0;

pub struct Drawing {
    /// The edges. The nodes' places are blank.
    pub rows: Vec<Vec<char>>,
    pub boxes: Vec<Placed>,
}

pub struct Placed {
    pub node: usize,
    pub label: Label,
    /// Its left column and its top row.
    pub at: [usize; 2],
    pub width: usize,
    /// How many of its neighbours are not drawn.
    pub hidden: usize,
}

/// A place in a level. The first ones are the nodes, and a wire passes through each of the others.
struct Slot {
    level: usize,
    width: usize,
    left: isize,
    passing: Option<Net>,
}

/// It joins two slots in levels that follow one another.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Link {
    net: Net,
    upper: usize,
    lower: usize,
}

struct Grid {
    slots: Vec<Slot>,
    links: Vec<Link>,
    /// The slots of each level, from left to right.
    levels: Vec<Vec<usize>>,
}

impl Drawing {
    /// `nodes` are in order.
    pub fn new(graph: &Graph, comparison: &Comparison, nodes: &[usize]) -> Self {
        let index_of = |node: usize| nodes.binary_search(&node).ok();
        let place = |&node: &usize| {
            let label = graph.label(comparison, node);
            let others = graph.neighbours[node].iter();
            let hidden = others.filter(|&&other| index_of(other).is_none()).count();
            // With room for a sign before it, and one after.
            let width = label.lines.iter().map(|line| line.width()).max().unwrap_or(0) + 2;
            Placed { node, label, at: [0; 2], width, hidden }
        };
        let mut boxes: Vec<Placed> = nodes.iter().map(place).collect();
        let edges = nodes.iter().enumerate().flat_map(|(from, &node)| {
            graph.users_of(node).filter_map(move |user| Some((from, index_of(user)?)))
        });
        let (loops, edges): (Vec<Edge>, Vec<Edge>) = edges.partition(|edge| edge.0 == edge.1);
        // A whole function reads best from its arguments down.
        let is_argument = |at: usize| graph.nodes[nodes[at]].1.is_some();
        let is_whole = nodes.len() == graph.length();
        let levels = Levels::new(nodes.len(), &edges, |at| is_whole && is_argument(at));

        let mut grid = Grid::new(&levels, &boxes);
        grid.arrange();
        let (mut canvas, height) = grid.draw(&mut boxes);
        for Placed { at, width, .. } in loops.iter().map(|edge| &boxes[edge.0]) {
            canvas.sign([at[0] + width, at[1]], '↺');
        }
        Self { rows: canvas.rows(height), boxes }
    }
}

impl Slot {
    fn middle(&self) -> isize {
        self.left + self.width as isize / 2
    }
}

impl Grid {
    fn new(levels: &Levels, boxes: &[Placed]) -> Self {
        let slot = |(&level, placed): (&usize, &Placed)| Slot {
            level,
            width: placed.width,
            left: 0,
            passing: None,
        };
        let slots = levels.of_node.iter().zip(boxes).map(slot).collect();
        let mut grid = Self { slots, links: Vec::new(), levels: Vec::new() };
        for &(from, to) in &levels.forward {
            grid.link(Net::Value(from), from, to);
        }
        for (number, &(from, to)) in levels.backward.iter().enumerate() {
            grid.link(Net::Backward(number), to, from);
        }
        for (at, slot) in grid.slots.iter_mut().enumerate() {
            grid.levels.resize(grid.levels.len().max(slot.level + 1), Vec::new());
            grid.levels[slot.level].push(at);
            // Each wire that ends at a node has a column of its own there.
            let above = grid.links.iter().filter(|link| link.lower == at).count();
            let below = grid.links.iter().filter(|link| link.upper == at && link.runs_upwards());
            if slot.passing.is_none() {
                slot.width = slot.width.max(above.max(2 * below.count()) * GAP + 1);
            }
        }
        grid
    }

    /// The long edges of one net share the slots that they pass through.
    fn link(&mut self, net: Net, mut upper: usize, end: usize) {
        while upper != end {
            let level = self.slots[upper].level + 1;
            let is_shared = |slot: &Slot| slot.level == level && slot.passing == Some(net);
            let lower = match self.slots.iter().position(is_shared) {
                _ if level >= self.slots[end].level => end,
                Some(shared) => shared,
                None => {
                    self.slots.push(Slot { level, width: 1, left: 0, passing: Some(net) });
                    self.slots.len() - 1
                }
            };
            let link = Link { net, upper, lower };
            self.links.extend((!self.links.contains(&link)).then_some(link));
            upper = lower;
        }
    }

    /// Moves each slot towards those that it is linked to, which also undoes most crossings.
    fn arrange(&mut self) {
        let count = self.levels.len();
        for sweep in 0..SWEEPS {
            let is_downwards = sweep % 2 == 0;
            for level in (0..count).map(|at| if is_downwards { at } else { count - 1 - at }) {
                let pull = |&slot: &usize| (slot, self.pull(slot, is_downwards));
                let mut pulls: Vec<_> = self.levels[level].iter().map(pull).collect();
                sort_level(&mut pulls);
                self.levels[level] = pulls.iter().map(|pull| pull.0).collect();
                self.pack(&pulls);
            }
        }
        let least = self.slots.iter().map(|slot| slot.left).min().unwrap_or(0);
        self.slots.iter_mut().for_each(|slot| slot.left -= least);
    }

    fn pull(&self, slot: usize, looks_up: bool) -> Pull {
        let neighbours = |looks_up: bool| {
            let ends = self.links.iter().map(|link| match looks_up {
                true => (link.lower, link.upper),
                false => (link.upper, link.lower),
            });
            let pulls = ends.filter(|ends| ends.0 == slot).map(|(_, other)| Pull {
                middle: self.slots[other].middle() as f64,
                weight: if self.links.iter().any(|link| link.lower == other) { 1.0 } else { LIGHT },
            });
            pulls.reduce(Pull::joined).map(|pull| pull.middle)
        };
        match neighbours(looks_up) {
            Some(middle) if self.slots[slot].passing.is_some() => Pull { middle, weight: 4.0 },
            Some(middle) if self.links.iter().any(|link| link.lower == slot) => {
                Pull { middle, weight: 1.0 }
            }
            middle => {
                // A node with no edges stays by the others.
                let linked = || Some(self.slots[self.links.first()?.upper].middle() as f64);
                let middle = middle.or_else(|| neighbours(!looks_up)).or_else(linked);
                Pull { middle: middle.unwrap_or(0.0), weight: LIGHT }
            }
        }
    }

    /// Keeps the order of a level's slots. Those that would overlap move as one run.
    fn pack(&mut self, pulls: &[(usize, Pull)]) {
        let mut runs: Vec<(usize, Pull)> = Vec::new();
        let mut offset = 0;
        for &(slot, pull) in pulls {
            // With what comes before it taken off, slots overlap just where their pulls fall.
            let slot = &mut self.slots[slot];
            (slot.left, offset) = (offset, offset + (slot.width + GAP) as isize);
            let mut run = (1, Pull { middle: pull.middle - slot.middle() as f64, ..pull });
            while let Some(before) = runs.pop_if(|before| before.1.middle > run.1.middle) {
                run = (before.0 + run.0, before.1.joined(run.1));
            }
            runs.push(run);
        }
        let shifts = runs.iter().flat_map(|run| std::iter::repeat_n(run.1.middle, run.0));
        for (&(slot, _), shift) in pulls.iter().zip(shifts) {
            self.slots[slot].left += shift.round() as isize;
        }
    }

    /// Gives the boxes their places, and returns the wires with the height of the whole.
    fn draw(&self, boxes: &mut [Placed]) -> (Canvas, usize) {
        let (mut canvas, mut top, mut height) = (Canvas::default(), 0, 0);
        for (level, slots) in self.levels.iter().enumerate() {
            for &slot in slots {
                if let Some(placed) = boxes.get_mut(slot) {
                    placed.at = [self.slots[slot].left as usize, top];
                    placed.width = self.slots[slot].width;
                    height = height.max(top + placed.label.lines.len());
                }
            }
            let below = self.levels.get(level + 1).into_iter().flatten();
            let ends: Vec<(Link, usize)> = below.flat_map(|&slot| self.entries(slot)).collect();
            let mut wires: Vec<Wire> = Vec::new();
            let mut first_free = height.max(top);
            for &(link, column) in &ends {
                if let Some(wire) = wires.iter_mut().find(|wire| wire.net == link.net) {
                    wire.to.push(column);
                    continue;
                }
                let upper = boxes.get(link.upper);
                let row = upper.map_or(top - top.min(1), |placed| top + placed.label.lines.len());
                let from = [self.exit(link), row];
                if upper.is_some() && link.runs_upwards() {
                    canvas.sign(from, '↑');
                    first_free = first_free.max(row + 1);
                }
                wires.push(Wire { net: link.net, from, to: vec![column] });
            }
            let bottom = canvas.connect(wires, first_free);
            for &(link, column) in ends.iter().filter(|end| end.0.lower < boxes.len()) {
                canvas.sign([column, bottom], if link.runs_upwards() { '┊' } else { '↓' });
            }
            top = bottom + 1;
        }
        (canvas, height)
    }

    /// The column in which a link leaves its upper slot.
    fn exit(&self, link: Link) -> usize {
        let slot = &self.slots[link.upper];
        let upwards =
            self.links.iter().filter(|other| other.upper == link.upper && other.runs_upwards());
        let place = upwards.map(|other| other.net).position(|net| net == link.net);
        slot.middle() as usize
            + place.filter(|_| slot.passing.is_none()).map_or(0, |at| at + 1) * GAP
    }

    /// The links that come down to a slot, each with a column that is as near to its exit as can be.
    fn entries(&self, at: usize) -> Vec<(Link, usize)> {
        let slot = &self.slots[at];
        let links = self.links.iter().filter(|link| link.lower == at);
        let mut entries: Vec<(Link, usize)> = links.map(|&link| (link, self.exit(link))).collect();
        entries.sort_by_key(|entry| entry.1);
        let (margin, count) = (usize::from(slot.passing.is_none()), entries.len());
        let mut first = slot.left as usize + margin;
        let last = slot.left as usize + slot.width - 1 - margin;
        for (index, (_, column)) in entries.iter_mut().enumerate() {
            *column = (*column).max(first).min(last - (count - 1 - index) * GAP);
            first = *column + GAP;
        }
        entries
    }
}

/// Constants go to the outer side of the paths, and around a single path to each side in turn.
fn sort_level(pulls: &mut Vec<(usize, Pull)>) {
    let paths = pulls.iter().map(|pull| pull.1).filter(|pull| pull.weight > LIGHT);
    let (centre, is_single) = (paths.clone().reduce(Pull::joined), paths.count() == 1);
    pulls.sort_by_key(|pull| pull.0);
    let mut side = -1.0;
    let place = |&(slot, pull): &(usize, Pull)| {
        let Some(centre) = centre.filter(|_| pull.weight <= LIGHT) else {
            return (pull.middle, (slot, pull));
        };
        side = if is_single { -side } else { (pull.middle - centre.middle).signum() };
        (pull.middle + side * DETOUR, (slot, pull))
    };
    let mut placed = Vec::from_iter(pulls.iter().map(place));
    placed.sort_by(|a, b| a.0.total_cmp(&b.0));
    *pulls = placed.into_iter().map(|placed| placed.1).collect();
}

impl Link {
    fn runs_upwards(&self) -> bool {
        matches!(self.net, Net::Backward(_))
    }
}

/// The column that a slot's middle is pulled to, and how hard.
#[derive(Clone, Copy)]
struct Pull {
    middle: f64,
    weight: f64,
}

impl Pull {
    fn joined(self, other: Self) -> Self {
        let weight = self.weight + other.weight;
        Self { middle: (self.middle * self.weight + other.middle * other.weight) / weight, weight }
    }
}
