//! The quantization view, which takes the place of the IR. Closing it stops its work.

use std::sync::Arc;

use ratatui::layout::{Constraint, Layout, Rect};
use rustc_hash::FxHashMap;

use super::App;
use super::job::Job;
use crate::present::quant::{Item, Page, Sheet};
use crate::quant::{Activations, FloatModel, Measurement, Survey, Surveyor, file_size};
use crate::timeline::{Key, Outcome};

type Made<T> = Result<Arc<T>, String>;

/// A state, and the digest of the samples.
type Question = (Key, u64);

#[derive(Default)]
pub struct QuantView {
    pub is_open: bool,
    pub page: Page,
    pub selected: usize,
    pub top: usize,
    /// What the page lists, and its table with the titles first.
    pub items: Vec<Item>,
    pub lines: Vec<String>,
    /// Which tensor or layer each row is, and the one that the user last chose.
    names: Vec<String>,
    followed: Option<String>,
    /// The state that the last edit led to, and the size and the error before it.
    pub before: Option<(Key, String)>,
    /// How many samples have been run, and of how many.
    pub progress: Option<(usize, usize)>,
    float: Option<Arc<FloatModel>>,
    /// Of each state from the input on.
    surveys: Vec<(Key, Made<Survey>)>,
    /// With the states that it was started for.
    surveying: Option<(Vec<Key>, Job)>,
    measured: FxHashMap<Question, Made<Activations>>,
    measuring: Option<(Question, Job)>,
    /// The size of the file that each state exports to, if it has one.
    file_sizes: FxHashMap<Key, Option<u64>>,
    sizing: Option<(Key, Job)>,
    /// What the lines were made from.
    listed: Option<(Question, usize, Page, u16, [bool; 2])>,
}

impl QuantView {
    pub fn survey(&self, state: usize) -> Option<&Made<Survey>> {
        self.surveys.get(state).map(|entry| &entry.1)
    }

    pub fn item(&self) -> Option<Item> {
        self.items.get(self.selected).copied()
    }

    pub fn select(&mut self, row: usize) {
        self.selected = row.min(self.items.len().saturating_sub(1));
        self.followed = self.names.get(self.selected).cloned();
    }

    /// From its first row, which is the worst.
    pub fn show(&mut self, page: Page) {
        (self.page, self.followed) = (page, None);
    }

    pub fn open_at(&mut self, page: Page) {
        self.is_open = true;
        self.show(page);
    }

    /// For when the float model is another.
    pub fn forget(&mut self) {
        *self = Self { is_open: self.is_open, page: self.page, ..Self::default() };
    }
}

impl App {
    /// The selected state. An export leaves the module as it was.
    pub fn quant_state(&self) -> usize {
        let is_module =
            |&state: &usize| self.route.step(state).is_none_or(|step| step.export().is_none());
        (0..=self.state.min(self.route.last_state())).rfind(is_module).unwrap_or(0)
    }

    pub fn activations(&self) -> Option<&Made<Activations>> {
        self.quant.measured.get(&self.question())
    }

    pub fn sheet(&self) -> Option<Sheet<'_>> {
        let survey = self.quant.survey(self.quant_state())?.as_deref().ok()?;
        let activations = self.activations().and_then(|made| made.as_deref().ok());
        let mut sheet = Sheet::new(survey, activations, &self.route, self.quant_state());
        sheet.file_size = self.quant.file_sizes.get(&self.question().0).copied().flatten();
        Some(sheet)
    }

    /// The summary, the table, and what is said of the selected row.
    pub fn quant_areas(&self) -> [Rect; 3] {
        let area = self.layout.code.union(self.layout.diagnostics);
        let summary = 3 + u16::from(self.quant.before.is_some());
        let details =
            (area.height * 45 / 100).min(if self.quant.page == Page::Findings { 10 } else { 18 });
        Layout::vertical([
            Constraint::Length(summary),
            Constraint::Fill(1),
            Constraint::Length(details),
        ])
        .areas(area)
    }

    pub(super) fn update_quant(&mut self) {
        let (view, keys) = (&mut self.quant, &self.route.keys);
        let valid =
            view.surveys.iter().zip(keys).take_while(|(entry, key)| entry.0 == **key).count();
        view.surveys.truncate(valid);
        view.surveying.take_if(|job| !view.is_open || !keys.starts_with(&job.0));
        view.before.take_if(|before| !keys.contains(&before.0));
        let question = self.question();
        self.quant.measuring.take_if(|job| !self.quant.is_open || job.0 != question);
        self.quant.sizing.take_if(|job| !self.quant.is_open || job.0 != question.0);
        self.quant.progress.take_if(|_| self.quant.measuring.is_none());
        if self.quant.is_open {
            let named = self.choice.float.as_deref().map(|path| Arc::new(FloatModel::new(path)));
            self.quant.float = self.quant.float.take().or(named);
            self.start_surveying();
            self.start_measuring(question);
            self.start_sizing(question.0);
            self.list_rows(question);
        }
    }

    fn question(&self) -> Question {
        let samples = self.route.source.samples.as_ref();
        (self.route.keys[self.quant_state()], samples.map_or(0, |samples| samples.digest))
    }

    fn start_surveying(&mut self) {
        let is_good =
            |outcome: &&Option<Arc<Outcome>>| outcome.as_ref().is_some_and(|own| own.succeeded());
        let (start, end) =
            (self.quant.surveys.len(), self.progress.outcomes.iter().take_while(is_good).count());
        if self.quant.surveying.is_some() || start >= end.min(self.route.keys.len()) {
            return;
        }
        let (route, float) = (self.route.clone(), self.quant.float.clone());
        let last = self.quant.surveys.last().map(|entry| entry.1.clone());
        let job = self.start_job(move |live, line| {
            let mut next = start;
            let post = |made: Made<Survey>| {
                let key = route.keys[next];
                line.post(move |app| app.quant.surveys.push((key, made)));
                next += 1;
            };
            // On a walk of its own, which still has each step's old constants after it.
            let surveyed = live
                .reach(&route, start.saturating_sub(1), &line.cancel_token)
                .and_then(|mut walk| {
                    let mut surveyor = match last {
                        Some(Ok(last)) => Surveyor::resume(&mut walk, last)?,
                        _ => Surveyor::new(&walk, float.as_deref().filter(|_| start == 0))?,
                    };
                    surveyor.follow(&mut walk, &route, start..end, post)
                });
            if let Err(error) = surveyed {
                let failed =
                    route.keys[next..end].iter().map(|&key| (key, Err(format!("{error:#}"))));
                let failed: Vec<_> = failed.collect();
                line.post(|app| app.quant.surveys.extend(failed));
            }
            line.post(|app| app.quant.surveying = None);
            Ok(())
        });
        self.quant.surveying = Some((self.route.keys[..end].to_vec(), job));
    }

    fn start_measuring(&mut self, question: Question) {
        let (view, state) = (&self.quant, self.quant_state());
        let has_tensors = view
            .survey(state)
            .is_some_and(|made| made.as_ref().is_ok_and(|own| !own.tensors.is_empty()));
        if !has_tensors
            || self.route.source.samples.is_none()
            || view.measuring.is_some()
            || self.activations().is_some()
        {
            return;
        }
        let surveys: Vec<_> =
            view.surveys[..=state].iter().map(|entry| entry.1.clone().ok()).collect();
        let (route, float) = (self.route.clone(), self.quant.float.clone());
        let job = self.start_job(move |live, line| {
            line.watch(|app, counted| app.quant.progress = Some(counted));
            let reach = |state: usize| live.reach(&route, state, &line.cancel_token);
            let study = Measurement {
                route: &route,
                surveys: &surveys,
                float: float.as_deref(),
                reach: &reach,
            };
            let made = study.measure().map_err(|error| format!("{error:#}")).transpose();
            line.post(move |app| {
                app.quant.measured.extend(made.map(|made| (question, made.map(Arc::new))));
                app.quant.measuring = None;
            });
            Ok(())
        });
        (self.quant.measuring, self.quant.progress) = (Some((question, job)), Some((0, 0)));
    }

    fn start_sizing(&mut self, key: Key) {
        let (view, state) = (&self.quant, self.quant_state());
        let is_surveyed = matches!(view.survey(state), Some(Ok(_)));
        if !is_surveyed || view.sizing.is_some() || view.file_sizes.contains_key(&key) {
            return;
        }
        let route = self.route.clone();
        let job = self.start_job(move |live, line| {
            let walk = live.reach(&route, state, &line.cancel_token).ok();
            let size = walk.and_then(|mut walk| file_size(&mut walk, &route.source));
            line.post(move |app| {
                app.quant.file_sizes.insert(key, size);
                app.quant.sizing = None;
            });
            Ok(())
        });
        self.quant.sizing = Some((key, job));
    }

    /// The selection stays on its layer from step to step.
    fn list_rows(&mut self, question: Question) {
        let ([_, table, _], page) = (self.quant_areas(), self.quant.page);
        let known = [self.sheet().is_some(), self.activations().is_some()];
        let listed = Some((question, self.quant_state(), page, table.width, known));
        if self.quant.listed != listed {
            let (sheet, width) = (self.sheet(), usize::from(table.width).saturating_sub(3));
            let items = sheet.as_ref().map(|sheet| sheet.items(page)).unwrap_or_default();
            let lines = sheet
                .as_ref()
                .map(|sheet| sheet.table(page, &items).lines(width))
                .unwrap_or_default();
            let names = sheet
                .iter()
                .flat_map(|sheet| items.iter().map(|&item| sheet.identity(item)))
                .collect();
            let view = &mut self.quant;
            (view.items, view.lines, view.names, view.listed) = (items, lines, names, listed);
            view.selected = view
                .names
                .iter()
                .position(|name| Some(name) == view.followed.as_ref())
                .unwrap_or(0);
        }
        let (view, height) = (&mut self.quant, usize::from(table.height).max(2) - 1);
        view.top = view.top.min(view.selected).min(view.items.len().saturating_sub(height));
        view.top = view.top.max((view.selected + 1).saturating_sub(height));
    }
}
