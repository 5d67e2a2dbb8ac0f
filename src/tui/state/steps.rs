//! The list of steps, under their groups.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Layout;
use crate::engine::Engine;
use crate::timeline::Route;

#[derive(Default)]
pub struct StepList {
    pub lines: Vec<StepLine>,
    pub top: usize,
    pub hides_unchanged: bool,
    /// What `Document::listed_states` gave when the screen was last laid out.
    pub listed: Vec<usize>,
    /// The engines that have been asked for their passes' defaults.
    pub(super) asked_engines: FxHashSet<Engine>,
    /// The route that the lines are for.
    route: Option<Arc<Route>>,
    has_headings: bool,
}

pub enum StepLine {
    Group { depth: usize, name: String },
    Step { depth: usize, state: usize },
}

/// A list that stands in the steps' place for a while.
pub struct Sublist {
    pub selected: usize,
    pub top: usize,
    pub length: usize,
    /// The row that the cursor was last placed for.
    visited: Option<usize>,
}

impl StepLine {
    fn state(&self) -> Option<usize> {
        match self {
            Self::Step { state, .. } => Some(*state),
            Self::Group { .. } => None,
        }
    }
}

impl Sublist {
    pub fn new(length: usize) -> Self {
        Self { selected: 0, top: 0, length, visited: None }
    }

    pub fn select(&mut self, row: usize) {
        self.selected = row.min(self.length.saturating_sub(1));
    }

    pub fn is_newly_selected(&mut self) -> bool {
        self.visited.replace(self.selected) != Some(self.selected)
    }

    pub(super) fn scroll(&mut self, layout: &Layout) {
        self.top = scrolled(self.top, self.selected, self.length, layout);
    }
}

impl StepList {
    /// Above the code there is no room for headings, so there each step names its groups.
    pub fn show(&mut self, route: &Arc<Route>, selected: usize, layout: &Layout) {
        let is_listed = self.route.as_ref().is_some_and(|listed| Arc::ptr_eq(listed, route));
        let has_same_steps =
            self.lines.iter().filter_map(StepLine::state).eq(self.listed.iter().copied());
        if !is_listed || !has_same_steps || self.has_headings != layout.has_headings() {
            self.list(route, layout);
        }
        let is_selected = |line: &StepLine| line.state() == Some(selected);
        let selected_line = self.lines.iter().position(is_selected).unwrap_or(0);
        self.top = scrolled(self.top, selected_line, self.lines.len(), layout);
    }

    pub fn on_screen(&self, layout: &Layout) -> impl Iterator<Item = usize> {
        let height = usize::from(layout.steps.height.saturating_sub(1));
        self.lines.iter().skip(self.top).take(height).filter_map(StepLine::state)
    }

    fn list(&mut self, route: &Arc<Route>, layout: &Layout) {
        (self.route, self.has_headings) = (Some(route.clone()), layout.has_headings());
        self.lines = vec![StepLine::Step { depth: 0, state: 0 }];
        let mut open = Vec::new();
        for (state, step) in
            self.listed.iter().filter_map(|&state| Some((state, route.step(state)?)))
        {
            let groups = if self.has_headings { step.groups() } else { Vec::new() };
            let shared = open.iter().zip(&groups).take_while(|(a, b)| a == b).count();
            let headings = groups.iter().enumerate().skip(shared);
            self.lines.extend(
                headings.map(|(depth, &name)| StepLine::Group { depth, name: name.into() }),
            );
            self.lines.push(StepLine::Step { depth: groups.len(), state });
            open = groups;
        }
    }
}

/// The first line of the steps pane that keeps the selected one in view.
fn scrolled(top: usize, selected: usize, count: usize, layout: &Layout) -> usize {
    let height = usize::from(layout.steps.height.saturating_sub(1));
    let margin = (height.saturating_sub(1) / 2).min(4);
    let top = top
        .min(selected.saturating_sub(margin))
        .max((selected + margin + 1).saturating_sub(height));
    top.min(count.saturating_sub(height))
}

/// The nearest of the rows in `all` that is after or before `here`, and is a stop.
pub fn find_beyond(
    here: usize,
    all: Range<usize>,
    forward: bool,
    is_stop: impl Fn(&usize) -> bool,
) -> Option<usize> {
    if forward { (here + 1..all.end).find(is_stop) } else { (all.start..here).rfind(is_stop) }
}
