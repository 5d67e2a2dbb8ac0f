//! Places some of a graph's nodes in rows and columns of a terminal.

use ascii_dag::ir::{LayoutIR, LayoutIRBuilder};
use ascii_dag::{CustomNode, RenderOptions};
use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::{Graph, Label};
use crate::timeline::Comparison;

type Edge = (usize, usize);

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

impl Drawing {
    /// `nodes` are in order.
    pub fn new(graph: &Graph, comparison: &Comparison, nodes: &[usize]) -> Self {
        let mut dag = ascii_dag::Graph::new();
        let is_shown = |node: &usize| nodes.binary_search(node).is_ok();
        let mut boxes = Vec::new();
        for &node in nodes {
            let label = graph.label(comparison, node);
            let hidden = graph.neighbours[node].iter().filter(|other| !is_shown(other)).count();
            // With room for a sign before it, and one after.
            let width = label.lines.iter().map(|line| line.width()).max().unwrap_or(0) + 2;
            dag.add_node(
                node,
                CustomNode {
                    label: "",
                    width,
                    height: label.lines.len(),
                    painter: None,
                    payload: "",
                },
            );
            boxes.push(Placed { node, label, at: [0; 2], width, hidden });
        }
        let edges_from = |&from: &usize| {
            let outgoing = &graph.edges[graph.edges.partition_point(|edge| edge.0 < from)..];
            outgoing.iter().copied().take_while(move |edge| edge.0 == from)
        };
        let edges: Vec<Edge> =
            nodes.iter().flat_map(edges_from).filter(|edge| is_shown(&edge.1)).collect();
        let mut ties = ties(nodes, &edges);
        // A whole function reads best from its arguments down.
        ties.retain(|tie| nodes.len() < graph.length() || graph.nodes[tie.1].1.is_none());
        for &(from, to) in edges.iter().chain(&ties) {
            dag.add_edge(from, to, None);
        }
        let layout = without(&dag.compute_layout(), &ties);
        for placed in &mut boxes {
            placed.at = layout.node_by_id(placed.node).map_or([0; 2], |node| [node.x, node.y]);
        }
        let rows = layout
            .render_string(&RenderOptions::plain())
            .lines()
            .map(|row| row.chars().collect())
            .collect();
        Self { rows, boxes }
    }
}

/// The library puts every constant in the top row, far from its user. An unseen edge from a node of
/// the right row brings it down. `edges` are in order.
fn ties(nodes: &[usize], edges: &[Edge]) -> Vec<Edge> {
    if edges.iter().any(|&(from, to)| from >= to) {
        return Vec::new();
    }
    let mut highest: FxHashMap<usize, usize> = nodes.iter().map(|&node| (node, 0)).collect();
    for &(from, to) in edges {
        highest.insert(to, highest[&to].max(highest[&from] + 1));
    }
    let mut lowest = highest.clone();
    let mut ties = Vec::new();
    for uses in edges.chunk_by(|a, b| a.0 == b.0).rev() {
        let row = uses.iter().map(|edge| lowest[&edge.1] - 1).min();
        lowest.extend(row.map(|row| (uses[0].0, row)));
    }
    for uses in edges.chunk_by(|a, b| a.0 == b.0).filter(|uses| highest[&uses[0].0] == 0) {
        let (source, user) = uses[0];
        let is_above =
            |node: &&usize| highest[node] == lowest[node] && lowest[node] + 1 == lowest[&source];
        let holder = nodes.iter().filter(is_above).min_by_key(|node| node.abs_diff(user));
        ties.extend(holder.map(|&holder| (holder, source)));
    }
    ties
}

fn without<'a>(layout: &LayoutIR<'a>, unseen: &[Edge]) -> LayoutIR<'a> {
    let mut kept = LayoutIRBuilder::new().with_levels(layout.level_count());
    kept.set_dimensions(layout.width(), layout.height());
    layout.nodes().iter().for_each(|node| kept.add_node(node.clone()));
    layout.self_loops().iter().for_each(|node| kept.add_self_loop(*node));
    let edges = layout.edges().iter().filter(|edge| !unseen.contains(&(edge.from_id, edge.to_id)));
    edges.for_each(|edge| kept.add_edge(edge.clone()));
    kept.build()
}
