//! Finds the op that forces a layer's result to share a scale with far larger values.

use super::graph::Graph;
use super::sources::keeps_scale;
use super::{Layer, figure_range};

/// Nearby scales share most of their levels, so joining them explains no loss.
pub const DWARFING: f64 = 4.0;

/// Each field is the index of a layer.
#[derive(Clone, Copy)]
pub struct SharedScale {
    pub narrow: usize,
    /// A concatenation, a select or another op whose operands must have one scale.
    pub joint: usize,
    /// The operand that sets the scale. `None` if that is a constant.
    wide: Option<usize>,
}

impl SharedScale {
    /// It looks through the ops that only move values, such as a reshape.
    pub fn of(graph: &Graph, layers: &[Layer], narrow: usize) -> Option<Self> {
        let (scale, reach) = (layers[narrow].scale?, layers[narrow].reach());
        let dwarfs = |&layer: &usize| reach > 0.0 && layers[layer].reach() > reach * DWARFING;
        let mut moved = vec![narrow];
        for (joint, reader) in layers.iter().enumerate().skip(narrow + 1) {
            if reader.scale != Some(scale)
                || !reader.inputs.iter().any(|input| moved.contains(input))
                || !(keeps_scale(graph.flow.name(reader.node))
                    || graph.is_concatenation(reader.node))
            {
                continue;
            }
            let others = reader.inputs.iter().copied().filter(dwarfs);
            let wide = others.max_by(|&a, &b| layers[a].reach().total_cmp(&layers[b].reach()));
            if wide.is_some() || (reader.has_weights && dwarfs(&joint)) {
                return Some(Self { narrow, joint, wide });
            }
            moved.push(joint);
        }
        None
    }

    /// A clause such as "boxes spans 0 to 640".
    pub fn wide_clause(&self, layers: &[Layer]) -> String {
        let range = figure_range(layers[self.wide.unwrap_or(self.joint)].alone.whole.real);
        match self.wide {
            Some(wide) => format!("{} spans {range}", layers[wide].layer),
            None => format!("a constant widens that to {range}"),
        }
    }

    pub fn remedy(&self, graph: &Graph, layers: &[Layer]) -> &'static str {
        match graph.is_concatenation(layers[self.joint].node) {
            true => " Keep them apart, or bring them to like ranges before they are joined.",
            false => "",
        }
    }
}
