//! The chart and the graph, either of which can stand beside the IR.

use std::sync::Arc;

use ratatui::layout::{Position, Rect};

use super::{CodeView, Document, Layout};
use crate::diff::Side;
use crate::present::graph::{self, Aspect, Drawing, Graph};
use crate::timeline::Comparison;

/// A graph with more nodes than this shows only so many around the cursor.
const MOST_DRAWN: usize = 40;
const NEIGHBOURHOOD: usize = 18;
const CHART_MARGIN: u16 = 8;

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Picture {
    Chart,
    Graph(Aspect),
}

pub struct GraphView {
    pub graph: Graph,
    pub drawing: Drawing,
    pub centre: usize,
    pub comparison: Arc<Comparison>,
    nodes: Vec<usize>,
}

/// Where the chart's columns are.
pub struct Columns {
    pub area: Rect,
    pub states: Vec<usize>,
    pub width: u16,
}

impl GraphView {
    /// The column and the row of the drawing that are at an area's corner. They keep the cursor's node in the middle.
    pub fn corner(&self, area: Rect) -> [isize; 2] {
        let whole =
            [self.drawing.rows.iter().map(Vec::len).max().unwrap_or(0), self.drawing.rows.len()];
        let whole = self
            .drawing
            .boxes
            .iter()
            .fold(whole, |all, drawn| [all[0].max(drawn.at[0] + drawn.width), all[1]]);
        let centre = self
            .drawing
            .boxes
            .iter()
            .find(|drawn| drawn.node == self.centre)
            .map_or([0; 2], |drawn| [drawn.at[0] + drawn.width / 2, drawn.at[1] + 1]);
        let room = [area.width, area.height].map(|length| length as isize);
        [0, 1].map(|axis| match whole[axis] as isize - room[axis] {
            excess @ 1.. => (centre[axis] as isize - room[axis] / 2).clamp(0, excess),
            excess => excess / 2 * isize::from(axis == 0),
        })
    }

    /// Draws the graph around the cursor. What still holds of the old one is kept.
    pub(super) fn derive(
        old: Option<Self>,
        picture: Option<Picture>,
        code: &CodeView,
    ) -> Option<Self> {
        let (Picture::Graph(aspect), comparison) = (picture?, code.comparison.clone()?) else {
            return None;
        };
        let (side, item) =
            code.cursor_item().map_or((Side::After, 0), |item| (code.cursor.side, item));
        let outline = &comparison.diff.outlines[side];
        let scope =
            outline.ids().contains(&item).then(|| graph::scope_of(outline, item, aspect))??;
        let is_same = |old: &GraphView| {
            Arc::ptr_eq(&old.comparison, &comparison)
                && (old.graph.side, old.graph.scope, old.graph.aspect) == (side, scope, aspect)
        };
        let (graph, drawn) = match old.filter(is_same) {
            Some(old) => (old.graph, Some((old.nodes, old.drawing))),
            None => (Graph::new(outline, side, scope, aspect), None),
        };
        let centre = graph.node_of(item);
        let nodes = if graph.length() > MOST_DRAWN {
            graph.around(centre, NEIGHBOURHOOD)
        } else {
            (0..graph.length()).collect()
        };
        let drawing = drawn
            .filter(|drawn| drawn.0 == nodes)
            .map_or_else(|| Drawing::new(&graph, &comparison, &nodes), |drawn| drawn.1);
        Some(Self { graph, drawing, centre, comparison, nodes })
    }

    /// The line of the node that is drawn at a place on the screen.
    fn line_at(&self, area: Rect, at: Position) -> Option<u32> {
        let [left, top] = self.corner(area);
        let x = (at.x as isize - area.x as isize + left) as usize;
        let y = (at.y as isize - area.y as isize + top) as usize;
        let hit = self.drawing.boxes.iter().find(|drawn| {
            (drawn.at[0]..drawn.at[0] + drawn.width).contains(&x)
                && (drawn.at[1]..drawn.at[1] + drawn.label.lines.len()).contains(&y)
        })?;
        Some(self.comparison.diff.outlines[self.graph.side].item(self.graph.item_of(hit.node)).line)
    }
}

impl Columns {
    /// The chart has the listed steps. If not all of them fit, it has those around the selected one.
    pub fn new(doc: &Document, layout: &Layout) -> Self {
        let area = layout.picture_area();
        let area = Rect {
            x: area.x + CHART_MARGIN.min(area.width),
            width: area.width.saturating_sub(CHART_MARGIN + 1),
            ..area
        };
        let listed = &doc.steps.listed;
        let (room, count) = (usize::from(area.width), listed.len().max(1));
        let here = listed.partition_point(|&state| state < doc.state);
        let first = here.saturating_sub(room / 2).min(count.saturating_sub(room));
        Self {
            area,
            states: listed.iter().copied().skip(first).take(room).collect(),
            width: (room / count).clamp(1, 6) as u16,
        }
    }

    fn state_at(&self, x: u16) -> Option<usize> {
        self.states.get(usize::from(x.checked_sub(self.area.x)? / self.width)).copied()
    }
}

/// Selects the column or the node that was clicked.
pub fn click_picture(doc: &mut Document, layout: &Layout, at: Position) {
    if doc.picture == Some(Picture::Chart) {
        doc.state = Columns::new(doc, layout).state_at(at.x).unwrap_or(doc.state);
        doc.starting_place = None;
    } else if let Some(view) = &doc.graph
        && let Some(line) = view.line_at(layout.picture_area(), at)
    {
        doc.code.jump_to(view.graph.side, line);
    }
}
