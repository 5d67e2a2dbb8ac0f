//! The chart and the graph, and the counts of ops behind the chart and each step's summary.

use std::sync::Arc;

use ratatui::layout::{Position, Rect};
use rustc_hash::FxHashMap;

use super::App;
use super::job::Job;
use crate::diff::Side;
use crate::engine::protocol::Inventory;
use crate::present::graph::{self, Aspect, Drawing, Graph};
use crate::teach::summary;
use crate::timeline::{Comparison, Key};

/// A graph with more nodes than this shows only so many around the cursor.
const MOST_DRAWN: usize = 40;
const NEIGHBOURHOOD: usize = 18;
/// A log's steps are counted so many at a time, so that the selected one never waits long.
const COUNTED_AT_ONCE: usize = 16;
const CHART_MARGIN: u16 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Picture {
    Chart,
    Graph(Aspect),
}

#[derive(Default)]
pub struct Pictures {
    pub graph: Option<GraphView>,
    /// For states that are only text, whose steps report none.
    inventories: FxHashMap<Key, Arc<Inventory>>,
    counting: Option<Job>,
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
    pub states: std::ops::Range<usize>,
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
            .fold(whole, |all, own| [all[0].max(own.at[0] + own.width), all[1]]);
        let centre = self
            .drawing
            .boxes
            .iter()
            .find(|own| own.node == self.centre)
            .map_or([0; 2], |own| [own.at[0] + own.width / 2, own.at[1] + 1]);
        let room = [area.width, area.height].map(|own| own as isize);
        [0, 1].map(|axis| match whole[axis] as isize - room[axis] {
            excess @ 1.. => (centre[axis] as isize - room[axis] / 2).clamp(0, excess),
            excess => excess / 2 * isize::from(axis == 0),
        })
    }
}

impl App {
    pub fn inventory(&self, state: usize) -> Option<&Inventory> {
        let known = (0..=state)
            .rfind(|&own| own == 0 || self.is_counted_anew(own))
            .filter(|_| self.has_module(state))?;
        self.outcome(known)?.report.inventory.as_deref().or(self
            .pictures
            .inventories
            .get(&self.route.keys[known])
            .map(|own| &**own))
    }

    /// What the diff on screen amounts to.
    pub fn summary(&self) -> Option<String> {
        let [before, after] = self.compared(self.state).0;
        let has_changed = (before + 1..=after).any(|state| self.is_counted_anew(state));
        has_changed.then(|| Some(summary(self.inventory(before)?, self.inventory(after)?)))?
    }

    /// Below its title.
    pub fn picture_area(&self) -> Rect {
        let area = self.layout.picture;
        Rect { y: area.y.saturating_add(1), height: area.height.saturating_sub(1), ..area }
    }

    /// If not all steps fit, those around the selected one.
    pub fn chart_columns(&self) -> Columns {
        let area = self.picture_area();
        let area = Rect {
            x: area.x + CHART_MARGIN.min(area.width),
            width: area.width.saturating_sub(CHART_MARGIN + 1),
            ..area
        };
        let (room, count) = (usize::from(area.width), self.route.last_state() + 1);
        let first = self.state.saturating_sub(room / 2).min(count.saturating_sub(room));
        Columns {
            area,
            states: first..count.min(first + room),
            width: (room / count).clamp(1, 6) as u16,
        }
    }

    /// Selects the column or the node that was clicked.
    pub fn click_picture(&mut self, at: Position) {
        let (columns, area) = (self.chart_columns(), self.picture_area());
        if self.picture == Some(Picture::Chart) {
            let state =
                at.x.checked_sub(columns.area.x)
                    .map(|x| columns.states.start + usize::from(x / columns.width));
            self.state = state.filter(|state| columns.states.contains(state)).unwrap_or(self.state);
        } else if let Some(view) = &self.pictures.graph {
            let corner = view.corner(area);
            let [x, y] = [(at.x, area.x, 0), (at.y, area.y, 1)]
                .map(|(own, start, axis)| (own as isize - start as isize + corner[axis]) as usize);
            let hit = view.drawing.boxes.iter().find(|own| {
                (own.at[0]..own.at[0] + own.width).contains(&x)
                    && (own.at[1]..own.at[1] + own.label.lines.len()).contains(&y)
            });
            let (side, outlines) = (view.graph.side, &view.comparison.diff.outlines);
            if let Some(line) =
                hit.map(|hit| outlines[side].item(view.graph.item_of(hit.node)).line)
            {
                self.code.jump_to(side, line);
            }
        }
    }

    pub(super) fn update_pictures(&mut self) {
        self.count_texts();
        let old = self.pictures.graph.take();
        let (Some(Picture::Graph(aspect)), Some(comparison)) =
            (self.picture, self.code.comparison.clone())
        else {
            return;
        };
        let (side, item) =
            self.code.cursor_item().map_or((Side::After, 0), |item| (self.code.cursor.side, item));
        let outline = &comparison.diff.outlines[side];
        let Some(scope) =
            outline.ids().contains(&item).then(|| graph::scope_of(outline, item, aspect)).flatten()
        else {
            return;
        };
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
        self.pictures.graph = Some(GraphView { graph, drawing, centre, comparison, nodes });
    }

    fn is_counted_anew(&self, state: usize) -> bool {
        self.route.action(state).is_some()
            && self
                .outcome(state)
                .is_some_and(|outcome| outcome.report.changed && outcome.has_module())
    }

    fn count_texts(&mut self) {
        if self.pictures.counting.is_some() || self.code.is_waiting || !self.route.has_text() {
            return;
        }
        let charted =
            if self.picture == Some(Picture::Chart) { self.chart_columns().states } else { 0..0 };
        let lacking = self
            .compared(self.state)
            .0
            .into_iter()
            .chain(charted)
            .filter(|&state| self.has_module(state) && self.inventory(state).is_none());
        let mut states: Vec<usize> = lacking
            .filter_map(|state| (0..=state).rfind(|&own| own == 0 || self.is_counted_anew(own)))
            .take(COUNTED_AT_ONCE)
            .collect();
        states.dedup();
        let route = self.route.clone();
        self.pictures.counting = (!states.is_empty()).then(|| {
            self.start_job(move |live, line| {
                let count = |state: usize| {
                    (
                        route.keys[state],
                        live.inspect(&route, state, |walk| walk.inventory())
                            .unwrap_or_default()
                            .into(),
                    )
                };
                let counted: Vec<_> = states.into_iter().map(count).collect();
                line.post(|app| {
                    app.pictures.inventories.extend(counted);
                    app.pictures.counting = None;
                });
                Ok(())
            })
        });
    }
}
