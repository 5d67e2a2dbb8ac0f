//! What is known of a document's quantization, and its table. Both outlast the view.

use std::sync::Arc;

use ratatui::layout::Rect;
use rustc_hash::FxHashMap;

use crate::present::quant::{Item, Page, Sheet};
use crate::quant::{Activations, FloatModel, Survey};
use crate::timeline::Key;
use crate::tui::state::Document;

/// A result, or why there is none.
pub type Computed<T> = Result<Arc<T>, String>;

#[derive(Default)]
pub struct QuantResults {
    pub page: Page,
    pub selected: usize,
    pub top: usize,
    /// What the page lists.
    pub items: Vec<Item>,
    /// The page's table, with the titles first.
    pub lines: Vec<String>,
    pub before_edit: Option<BeforeEdit>,
    pub(super) float: Option<Arc<FloatModel>>,
    /// A survey of each state, from the input on.
    pub(super) surveys: Vec<StateSurvey>,
    pub(super) measured: FxHashMap<MeasurementKey, Computed<Activations>>,
    /// The size of the file that each state exports to, if it has one.
    pub(super) file_sizes: FxHashMap<Key, Option<u64>>,
    /// Which tensor or layer each row is.
    names: Vec<String>,
    /// The tensor or layer that the user last chose.
    followed: Option<String>,
    listed_from: Option<TableInputs>,
}

/// The size and the error as they were before the last edit.
pub struct BeforeEdit {
    /// The state that the edit led to.
    pub key: Key,
    pub figures: String,
}

pub(super) struct StateSurvey {
    pub key: Key,
    pub survey: Computed<Survey>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct MeasurementKey {
    pub state: Key,
    samples_digest: u64,
}

/// The table is made again when any of these changes.
#[derive(PartialEq, Eq)]
struct TableInputs {
    key: MeasurementKey,
    state: usize,
    page: Page,
    width: u16,
    is_surveyed: bool,
    is_measured: bool,
}

impl QuantResults {
    pub fn survey(&self, state: usize) -> Option<&Computed<Survey>> {
        self.surveys.get(state).map(|entry| &entry.survey)
    }

    pub fn item(&self) -> Option<Item> {
        self.items.get(self.selected).copied()
    }

    pub fn select(&mut self, row: usize) {
        self.selected = row.min(self.items.len().saturating_sub(1));
        self.followed = self.names.get(self.selected).cloned();
    }

    /// Shows a page from its first row, which is the worst.
    pub fn show(&mut self, page: Page) {
        (self.page, self.followed) = (page, None);
    }

    /// Drops every result, since they all depend on the float model.
    pub fn forget(&mut self) {
        *self = Self { page: self.page, ..Self::default() };
    }

    /// Drops what was known of states that are no longer on the route.
    pub(super) fn retain(&mut self, keys: &[Key]) {
        let valid =
            self.surveys.iter().zip(keys).take_while(|(entry, key)| entry.key == **key).count();
        self.surveys.truncate(valid);
        self.before_edit.take_if(|before| !keys.contains(&before.key));
    }
}

impl MeasurementKey {
    pub fn of(doc: &Document) -> Self {
        let samples = doc.run.route.source.samples.as_ref();
        Self {
            state: doc.run.route.keys[surveyed_state(doc)],
            samples_digest: samples.map_or(0, |samples| samples.digest),
        }
    }
}

/// The selected state, or the one before it if that is an export, which leaves the module as it was.
pub fn surveyed_state(doc: &Document) -> usize {
    let is_module =
        |&state: &usize| doc.run.route.step(state).is_none_or(|step| step.export().is_none());
    (0..=doc.state.min(doc.run.route.last_state())).rfind(is_module).unwrap_or(0)
}

pub fn activations(doc: &Document) -> Option<&Computed<Activations>> {
    doc.quant.measured.get(&MeasurementKey::of(doc))
}

pub fn sheet(doc: &Document) -> Option<Sheet<'_>> {
    let state = surveyed_state(doc);
    let survey = doc.quant.survey(state)?.as_deref().ok()?;
    let activations = activations(doc).and_then(|measured| measured.as_deref().ok());
    let mut sheet = Sheet::new(survey, activations, &doc.run.route, state);
    sheet.file_size = doc.quant.file_sizes.get(&doc.run.route.keys[state]).copied().flatten();
    Some(sheet)
}

/// Brings the table up to date. The selection stays on its layer from step to step.
pub(super) fn list_rows(doc: &mut Document, table: Rect) {
    let (sheet, page) = (sheet(doc), doc.quant.page);
    let inputs = Some(TableInputs {
        key: MeasurementKey::of(doc),
        state: surveyed_state(doc),
        page,
        width: table.width,
        is_surveyed: sheet.is_some(),
        is_measured: activations(doc).is_some(),
    });
    if doc.quant.listed_from != inputs {
        let width = usize::from(table.width).saturating_sub(3);
        let items = sheet.as_ref().map(|sheet| sheet.items(page)).unwrap_or_default();
        let lines =
            sheet.as_ref().map(|sheet| sheet.table(page, &items).lines(width)).unwrap_or_default();
        let names =
            sheet.iter().flat_map(|sheet| items.iter().map(|&item| sheet.identity(item))).collect();
        let quant = &mut doc.quant;
        (quant.items, quant.lines, quant.names, quant.listed_from) = (items, lines, names, inputs);
        quant.selected =
            quant.names.iter().position(|name| Some(name) == quant.followed.as_ref()).unwrap_or(0);
    }
    let (quant, height) = (&mut doc.quant, usize::from(table.height).max(2) - 1);
    quant.top = quant.top.min(quant.selected).min(quant.items.len().saturating_sub(height));
    quant.top = quant.top.max((quant.selected + 1).saturating_sub(height));
}
