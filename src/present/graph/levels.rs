//! Sorts a graph's nodes into levels, so that its edges run downwards.

/// It leads from one node's index to another's.
pub type Edge = (usize, usize);

pub struct Levels {
    /// The level of each node. The top one is 0.
    pub of_node: Vec<usize>,
    pub forward: Vec<Edge>,
    /// The edges that close a cycle, and so run upwards.
    pub backward: Vec<Edge>,
}

impl Levels {
    /// A node stands just above its first user, unless it is one to keep at the top. No edge may
    /// lead from a node to itself.
    pub fn new(count: usize, edges: &[Edge], stays_on_top: impl Fn(usize) -> bool) -> Self {
        let mut order = Vec::new();
        let mut is_seen = vec![false; count];
        (0..count).for_each(|node| visit(node, edges, &mut is_seen, &mut order));
        order.reverse();
        let place = |node: usize| order.iter().position(|&other| other == node);
        let (forward, backward): (Vec<Edge>, Vec<Edge>) =
            edges.iter().partition(|&&(from, to)| place(from) < place(to));

        let mut of_node = vec![0; count];
        for &node in &order {
            let sources = forward.iter().filter(|edge| edge.1 == node);
            of_node[node] = sources.map(|edge| of_node[edge.0] + 1).max().unwrap_or(0);
        }
        for &node in order.iter().rev().filter(|&&node| !stays_on_top(node)) {
            let users = forward.iter().filter(|edge| edge.0 == node);
            of_node[node] = users.map(|edge| of_node[edge.1] - 1).min().unwrap_or(of_node[node]);
        }
        Self { of_node, forward, backward }
    }
}

/// Lists each node after all that it leads to. Only a few dozen nodes are ever drawn.
fn visit(node: usize, edges: &[Edge], is_seen: &mut [bool], finished: &mut Vec<usize>) {
    if !std::mem::replace(&mut is_seen[node], true) {
        for edge in edges.iter().filter(|edge| edge.0 == node) {
            visit(edge.1, edges, is_seen, finished);
        }
        finished.push(node);
    }
}
