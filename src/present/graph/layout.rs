//! Places some of a graph's nodes in rows and columns of a terminal.

use ascii_dag::{CustomNode, RenderOptions};
use unicode_width::UnicodeWidthStr;

use super::{Graph, Label};
use crate::timeline::Comparison;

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
        for &from in nodes {
            let own = &graph.edges[graph.edges.partition_point(|edge| edge.0 < from)..];
            for &(_, to) in
                own.iter().take_while(|edge| edge.0 == from).filter(|edge| is_shown(&edge.1))
            {
                dag.add_edge(from, to, None);
            }
        }
        let layout = dag.compute_layout();
        for placed in &mut boxes {
            placed.at = layout.node_by_id(placed.node).map_or([0; 2], |own| [own.x, own.y]);
        }
        let rows = layout
            .render_string(&RenderOptions::plain())
            .lines()
            .map(|row| row.chars().collect())
            .collect();
        Self { rows, boxes }
    }
}
