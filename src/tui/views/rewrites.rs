//! The view of one step from within: its rewrites take the place of the steps.

use std::sync::{Arc, Mutex};

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;
use rustc_hash::FxHashMap;

use super::{Jump, View, ViewBehaviour};
use crate::debug::rewrites::{Rewrites, Tracer};
use crate::diff::{Mark, Side, Sides};
use crate::engine::protocol::{RewriteKind, Severity, ViewStyle};
use crate::sync::lock;
use crate::text::shortened;
use crate::timeline::{Comparison, Key};
use crate::tui::draw::{Hint, PaneTitles, ends, row, span, title};
use crate::tui::state::{
    App, ComparisonResult, Document, Focus, Sublist, TaskHandle, Tasks, find_beyond,
};

const MOST_KEPT: usize = 96;

pub struct RewritesView {
    /// `None` while the pass is being traced.
    rewrites: Option<Arc<Rewrites>>,
    rows: Vec<Row>,
    list: Sublist,
    shows_attempts: bool,
    findings: Arc<Vec<String>>,
    tracer: Option<Arc<Mutex<Tracer>>>,
    /// How many entries the tracer compares in one run of the pass.
    batch: usize,
    comparisons: FxHashMap<(usize, ViewStyle), ComparisonResult>,
    comparing: Option<TaskHandle>,
    /// Its subject is the step's state. Its cancel token also holds the tracer's workers.
    tracing: TaskHandle<Key>,
}

#[derive(Clone, Copy)]
struct Row {
    /// An index into the trace.
    entry: usize,
    /// An attempt has no number.
    number: Option<usize>,
}

/// Opens the selected step.
pub fn open(app: &mut App) {
    let (route, state, outcome) =
        (app.doc.run.route.clone(), app.doc.state, app.doc.run.outcome(app.doc.state).cloned());
    let tracing = app.tasks.start_owned(route.keys[state], move |live, task| {
        let trace = || {
            let walk = live.reach(&route, state - 1, &task.cancel_token)?;
            let mut tracer = Tracer::new(walk, &route, state, outcome.as_deref())?;
            anyhow::Ok((tracer.list()?, tracer))
        };
        let traced = trace();
        task.post(move |app| match traced {
            Ok((rewrites, tracer)) => {
                if let View::Rewrites(view) = &mut app.view {
                    view.adopt_trace(rewrites, tracer);
                }
            }
            Err(error) => {
                app.close_view();
                app.report(&error);
            }
        });
        Ok(())
    });
    app.open_view(View::Rewrites(RewritesView {
        rewrites: None,
        rows: Vec::new(),
        list: Sublist::new(0),
        shows_attempts: false,
        findings: Arc::default(),
        tracer: None,
        batch: 1,
        comparisons: FxHashMap::default(),
        comparing: None,
        tracing,
    }));
}

impl RewritesView {
    pub fn toggle_attempts(&mut self) {
        self.fill(!self.shows_attempts, self.selected_entry().unwrap_or(0));
    }

    fn selected_entry(&self) -> Option<usize> {
        Some(self.rows.get(self.list.selected)?.entry)
    }

    fn adopt_trace(&mut self, rewrites: Rewrites, tracer: Tracer) {
        (self.findings, self.batch) = (Arc::new(rewrites.findings()), tracer.batch());
        self.rewrites = Some(Arc::new(rewrites));
        self.tracer = Some(Arc::new(Mutex::new(tracer)));
        self.fill(false, 0);
        self.go_to_failure();
    }

    /// Lists the entries, and selects this one or else the next that is listed.
    fn fill(&mut self, shows_attempts: bool, selected: usize) {
        let Some(rewrites) = &self.rewrites else { return };
        let mut number = 0;
        let row = |entry: usize| {
            let is_counted = rewrites.trace.entries[entry].kind != RewriteKind::Attempt;
            number += usize::from(is_counted);
            Row { entry, number: is_counted.then_some(number) }
        };
        self.rows = rewrites.listed(shows_attempts).map(row).collect();
        self.shows_attempts = shows_attempts;
        self.list = Sublist::new(self.rows.len());
        self.list.select(self.rows.partition_point(|row| row.entry < selected));
    }

    fn keep_comparisons(
        &mut self,
        entries: &[usize],
        style: ViewStyle,
        compared: anyhow::Result<Vec<Comparison>>,
    ) {
        self.comparing = None;
        if self.comparisons.len() > MOST_KEPT.min(self.batch * 4) {
            let near = &self.rows[self.list.selected.saturating_sub(self.batch)..];
            self.comparisons.retain(|&(entry, _), _| {
                near.iter().take(self.batch * 2 + 1).any(|row| row.entry == entry)
            });
        }
        let keys = entries.iter().map(|&entry| (entry, style));
        match compared {
            Ok(all) => self.comparisons.extend(keys.zip(all.into_iter().map(Arc::new).map(Ok))),
            Err(error) => self.comparisons.extend(keys.map(|key| (key, Err(format!("{error:#}"))))),
        }
    }
}

impl ViewBehaviour for RewritesView {
    fn is_stale(&self, doc: &Document) -> bool {
        doc.run.route.action(doc.state).is_none()
            || doc.run.route.keys[doc.state] != self.tracing.subject
    }

    /// The step stays on screen until there is a rewrite to show.
    fn shows_step(&self) -> bool {
        self.selected_entry().is_none()
    }

    fn list(&self) -> Option<&Sublist> {
        Some(&self.list)
    }

    fn list_mut(&mut self) -> Option<&mut Sublist> {
        Some(&mut self.list)
    }

    fn comparison(&mut self, doc: &mut Document) -> Option<ComparisonResult> {
        let Some((rewrites, selected)) = self.rewrites.as_ref().zip(self.selected_entry()) else {
            return doc.comparison();
        };
        let comparison = self.comparisons.get(&(selected, doc.style))?.clone();
        if self.list.is_newly_selected() {
            let entry = &rewrites.trace.entries[selected];
            doc.code.forget_place();
            if let Some(op) = entry.op_id.filter(|_| !entry.kind.has_diff()) {
                doc.code.seek_op(op);
            }
        }
        Some(comparison)
    }

    fn findings(&self) -> Arc<Vec<String>> {
        self.findings.clone()
    }

    /// Compares the selected entry and those near it.
    fn schedule(&mut self, doc: &Document, tasks: &mut Tasks) {
        let (Some(rewrites), Some(tracer), Some(selected), None) =
            (self.rewrites.clone(), self.tracer.clone(), self.selected_entry(), &self.comparing)
        else {
            return;
        };
        let style = doc.style;
        let is_compared = |entry: usize| self.comparisons.contains_key(&(entry, style));
        let near = &self.rows[self.list.selected.saturating_sub(self.batch / 4)..];
        let near = near.iter().take(self.batch.max(2)).map(|row| row.entry);
        let mut wanted: Vec<usize> = near.filter(|&entry| !is_compared(entry)).collect();
        // The first answer should not wait for the rest.
        wanted.retain(|&entry| is_compared(selected) || self.batch > 8 || entry == selected);
        let mut urgent = self.rows[self.list.selected..].iter().take(2 + self.batch / 4);
        if !urgent.any(|row| wanted.contains(&row.entry)) {
            return;
        }
        self.comparing = Some(tasks.start_owned((), move |_, task| {
            let compared = lock(&tracer).compare(&rewrites, &wanted, style);
            task.post(move |app| {
                if let View::Rewrites(view) = &mut app.view {
                    view.keep_comparisons(&wanted, style, compared);
                }
            });
            Ok(())
        }));
    }

    fn go_to_change(&mut self, forward: bool) -> Jump {
        let is_pattern = |&row: &usize| {
            let kind =
                self.rewrites.as_ref().map(|all| all.trace.entries[self.rows[row].entry].kind);
            kind == Some(RewriteKind::Pattern)
        };
        let Some(row) = find_beyond(self.list.selected, 0..self.rows.len(), forward, is_pattern)
        else {
            return Jump::Nowhere("there is no other pattern that way");
        };
        self.list.select(row);
        Jump::Done
    }

    /// Selects the entry at which the pass went wrong, if it did.
    fn go_to_failure(&mut self) -> Jump {
        let Some(rewrites) = &self.rewrites else { return Jump::AmongSteps };
        let Some(entry) = rewrites.trouble() else { return Jump::AmongSteps };
        let is_attempt = rewrites.trace.entries[entry].kind == RewriteKind::Attempt;
        self.fill(self.shows_attempts || is_attempt, entry);
        Jump::Done
    }

    fn draw_list(&self, app: &App, area: Rect, screen: &mut Buffer) {
        let (theme, step) =
            (&app.theme, app.doc.run.route.step(app.doc.state).map(|step| step.name()));
        let name = format!("Inside {} {}", app.doc.state, step.unwrap_or_default());
        let place =
            format!("{}/{}", (self.list.selected + 1).min(self.rows.len()), self.rows.len());
        title(app, area, &name, &place, app.focus == Focus::Steps, screen);
        let Some(rewrites) = self.rewrites.as_ref().filter(|_| !self.rows.is_empty()) else {
            let text = if self.rewrites.is_some() {
                " it rewrote nothing; H shows what it tried"
            } else {
                " tracing…"
            };
            return ends(row(area, 1), span(text, theme.dim).into(), Line::default(), screen);
        };
        let width = self.rows.len().max(1).ilog10() as usize + 1;
        for ((index, &Row { entry: at, number }), area) in
            self.rows.iter().enumerate().skip(self.list.top).zip(area.rows().skip(1))
        {
            let (entry, error) = (&rewrites.trace.entries[at], theme.severity(Severity::Error));
            let (sign, sign_style, style) = match entry.kind {
                _ if rewrites.culprit == Some(at) => ("✗", error, error),
                RewriteKind::Crash => ("!", error, error),
                RewriteKind::Attempt => ("·", theme.dim, theme.dim),
                RewriteKind::Undone => ("↶", theme.severity(Severity::Warning), Style::new()),
                RewriteKind::Pattern => {
                    ("●", theme.mark_style(Mark::Added, Side::After).sign, Style::new())
                }
                _ => ("○", theme.mark_style(Mark::Added, Side::After).sign, Style::new().italic()),
            };
            let is_selected = index == self.list.selected;
            if is_selected {
                screen.set_style(area, theme.selected);
            }
            let left = vec![
                span(if is_selected { "▶" } else { " " }, theme.accent),
                span(
                    format!(
                        "{:>width$} ",
                        number.map(|number| number.to_string()).unwrap_or_default()
                    ),
                    theme.dim,
                ),
                span(sign, sign_style),
                span(" ".repeat(usize::from(entry.depth) + 1), style),
                span(rewrites.name(at), if is_selected { style.bold() } else { style }),
            ];
            let op = shortened(rewrites.op(at), usize::from(area.width) * 2 / 5);
            ends(area, left.into(), span(format!(" {op} "), theme.dim).into(), screen);
        }
    }

    fn titles(&self, app: &App) -> Option<PaneTitles> {
        let (rewrites, entry) = self.rewrites.as_ref().zip(self.selected_entry())?;
        let shown = app
            .doc
            .code
            .comparison
            .as_ref()
            .filter(|_| rewrites.trace.entries[entry].kind.has_diff());
        let facts = shown
            .map(|shown| rewrites.summary(entry, &shown.diff))
            .into_iter()
            .chain(rewrites.verdict(entry));
        let room = usize::from(app.layout.columns()[Side::After].width) * 2 / 3;
        Some(PaneTitles {
            names: Sides([
                "Before".into(),
                format!("{} on {}", rewrites.name(entry), rewrites.op(entry)),
            ]),
            summary: shortened(&facts.collect::<Vec<_>>().join("; "), room).into_owned(),
        })
    }

    fn hints(&self) -> Option<&'static [Hint]> {
        const HINTS: &[Hint] = &[
            Hint::new("←→", "rewrite"),
            Hint::new("Esc", "back to the steps"),
            Hint::new("H", "attempts"),
            Hint::new("{ }", "pattern"),
            Hint::new("[ ]", "change"),
            Hint::new("Tab", "pane"),
        ];
        Some(HINTS)
    }
}
