//! The quantization view, which takes the place of the IR.

mod draw;
mod results;

use std::sync::Arc;

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout as Splitter, Position, Rect};

use super::{MouseHandler, View, ViewBehaviour};
use crate::present::quant::{Page, share};
use crate::quant::{FloatModel, Measurement, Survey, Surveyor, file_size};
use crate::text::byte_size;
use crate::timeline::{Key, Outcome};
use crate::tui::commands;
use crate::tui::draw::Hint;
use crate::tui::state::{App, Document, Layout, TaskHandle, Tasks};
pub use results::{BeforeEdit, QuantResults, sheet, surveyed_state};
use results::{Computed, MeasurementKey, StateSurvey, activations};

#[derive(Default)]
pub struct QuantView {
    /// Its subject is the states that it was started for.
    surveying: Option<TaskHandle<Vec<Key>>>,
    measuring: Option<TaskHandle<MeasurementKey>>,
    sizing: Option<TaskHandle<Key>>,
    /// How many samples the measuring has run.
    samples_done: usize,
    /// This is 0 until the first sample is run.
    samples_total: usize,
}

pub struct QuantAreas {
    pub summary: Rect,
    pub table: Rect,
    /// What is said of the selected row.
    pub details: Rect,
}

pub fn open_at(app: &mut App, page: Page) {
    app.doc.quant.show(page);
    app.open_view(View::Quant(QuantView::default()));
}

impl QuantAreas {
    pub fn new(quant: &QuantResults, layout: &Layout) -> Self {
        let area = layout.code.union(layout.diagnostics);
        let summary = 3 + u16::from(quant.before_edit.is_some());
        let details =
            (area.height * 45 / 100).min(if quant.page == Page::Findings { 10 } else { 18 });
        let [summary, table, details] = Splitter::vertical([
            Constraint::Length(summary),
            Constraint::Fill(1),
            Constraint::Length(details),
        ])
        .areas(area);
        Self { summary, table, details }
    }
}

impl ViewBehaviour for QuantView {
    fn hides_ir(&self) -> bool {
        true
    }

    fn derive(&mut self, doc: &mut Document, layout: &Layout) {
        doc.quant.retain(&doc.run.route.keys);
        if doc.quant.float.is_none() {
            doc.quant.float =
                doc.choice.float.as_deref().map(|path| Arc::new(FloatModel::new(path)));
        }
        let table = QuantAreas::new(&doc.quant, layout).table;
        results::list_rows(doc, table);
    }

    fn schedule(&mut self, doc: &Document, tasks: &mut Tasks) {
        let key = MeasurementKey::of(doc);
        self.surveying.take_if(|task| !doc.run.route.keys.starts_with(&task.subject));
        self.measuring.take_if(|task| task.subject != key);
        self.sizing.take_if(|task| task.subject != key.state);
        self.start_surveying(doc, tasks);
        self.start_measuring(doc, key, tasks);
        self.start_sizing(doc, key.state, tasks);
    }

    fn mouse_handler(&self) -> Option<MouseHandler> {
        Some(apply_mouse)
    }

    fn draw_body(&self, app: &App, screen: &mut Buffer) {
        draw::draw(app, self, screen);
    }

    fn step_heading(&self) -> Option<&'static str> {
        Some("layers constants")
    }

    fn step_figures(&self, doc: &Document, state: usize) -> Option<String> {
        let totals = doc.quant.survey(state)?.as_ref().ok()?.totals;
        Some(format!(" {:>4} {:>9}  ", share(totals.layers), byte_size(totals.bytes)))
    }

    fn hints(&self) -> Option<&'static [Hint]> {
        const HINTS: &[Hint] = &[
            Hint::new("←→", "step"),
            Hint::new("Tab", "page"),
            Hint::new("Enter", "op"),
            Hint::new("f", "float"),
            Hint::new("c", "per-channel"),
            Hint::new("#", "data"),
            Hint::new("Esc", "close"),
            Hint::new("x", "export"),
            Hint::new("u", "undo"),
        ];
        Some(HINTS)
    }
}

impl QuantView {
    fn start_surveying(&mut self, doc: &Document, tasks: &mut Tasks) {
        let is_good = |outcome: &&Option<Arc<Outcome>>| {
            outcome.as_ref().is_some_and(|outcome| outcome.succeeded())
        };
        let start = doc.quant.surveys.len();
        let end = doc.run.progress.outcomes.iter().take_while(is_good).count();
        if self.surveying.is_some() || start >= end.min(doc.run.route.keys.len()) {
            return;
        }
        let (route, float) = (doc.run.route.clone(), doc.quant.float.clone());
        let last = doc.quant.surveys.last().map(|entry| entry.survey.clone());
        self.surveying = Some(tasks.start_owned(route.keys[..end].to_vec(), move |live, task| {
            let mut next = start;
            let post = |survey: Computed<Survey>| {
                let key = route.keys[next];
                task.post(move |app| app.doc.quant.surveys.push(StateSurvey { key, survey }));
                next += 1;
            };
            // The survey has a walk to itself, which still has each step's old constants after the step.
            let surveyed = live
                .reach(&route, start.saturating_sub(1), &task.cancel_token)
                .and_then(|mut walk| {
                    let mut surveyor = match last {
                        Some(Ok(last)) => Surveyor::resume(&mut walk, last)?,
                        _ => Surveyor::new(&walk, float.as_deref().filter(|_| start == 0))?,
                    };
                    surveyor.follow(&mut walk, &route, start..end, post)
                });
            if let Err(error) = surveyed {
                let failed = |&key: &Key| StateSurvey { key, survey: Err(format!("{error:#}")) };
                let failed: Vec<_> = route.keys[next..end].iter().map(failed).collect();
                task.post(|app| app.doc.quant.surveys.extend(failed));
            }
            task.post(|app| with_view(app, |view| view.surveying = None));
            Ok(())
        }));
    }

    fn start_measuring(&mut self, doc: &Document, key: MeasurementKey, tasks: &mut Tasks) {
        let state = surveyed_state(doc);
        let has_tensors =
            matches!(doc.quant.survey(state), Some(Ok(survey)) if !survey.tensors.is_empty());
        if !has_tensors
            || doc.run.route.source.samples.is_none()
            || self.measuring.is_some()
            || activations(doc).is_some()
        {
            return;
        }
        let surveys: Vec<_> =
            doc.quant.surveys[..=state].iter().map(|entry| entry.survey.clone().ok()).collect();
        let (route, float) = (doc.run.route.clone(), doc.quant.float.clone());
        (self.samples_done, self.samples_total) = (0, 0);
        self.measuring = Some(tasks.start_owned(key, move |live, task| {
            task.watch_samples(|app, done, total| {
                with_view(app, |view| (view.samples_done, view.samples_total) = (done, total))
            });
            let reach = |state: usize| live.reach(&route, state, &task.cancel_token);
            let measurement = Measurement {
                route: &route,
                surveys: &surveys,
                float: float.as_deref(),
                reach: &reach,
            };
            let measured = measurement.measure().map_err(|error| format!("{error:#}")).transpose();
            task.post(move |app| {
                app.doc
                    .quant
                    .measured
                    .extend(measured.map(|measured| (key, measured.map(Arc::new))));
                with_view(app, |view| view.measuring = None);
            });
            Ok(())
        }));
    }

    fn start_sizing(&mut self, doc: &Document, key: Key, tasks: &mut Tasks) {
        let state = surveyed_state(doc);
        let is_surveyed = matches!(doc.quant.survey(state), Some(Ok(_)));
        if !is_surveyed || self.sizing.is_some() || doc.quant.file_sizes.contains_key(&key) {
            return;
        }
        let route = doc.run.route.clone();
        self.sizing = Some(tasks.start_owned(key, move |live, task| {
            let walk = live.reach(&route, state, &task.cancel_token).ok();
            let size = walk.and_then(|mut walk| file_size(&mut walk));
            task.post(move |app| {
                app.doc.quant.file_sizes.insert(key, size);
                with_view(app, |view| view.sizing = None);
            });
            Ok(())
        }));
    }
}

fn with_view(app: &mut App, change: impl FnOnce(&mut QuantView)) {
    if let View::Quant(view) = &mut app.view {
        change(view);
    }
}

/// A click on the selected row goes to its op.
fn apply_mouse(app: &mut App, at: Position, wheel: isize) {
    let (table, selected) =
        (QuantAreas::new(&app.doc.quant, &app.layout).table, app.doc.quant.selected);
    let row =
        usize::from(at.y).checked_sub(usize::from(table.y) + 1).filter(|_| table.contains(at));
    match row.map(|row| app.doc.quant.top + row) {
        _ if wheel != 0 => app.doc.quant.select(selected.saturating_add_signed(wheel)),
        Some(row) if row == selected => commands::run_named(app, "go-to-op"),
        Some(row) => app.doc.quant.select(row),
        None => {}
    }
}
