//! The list of completions under the prompt for a pass's options.

use std::sync::Arc;

use tui_input::Input;

use crate::passes::{Catalog, Completions};

/// The list scrolls if it is longer.
const MOST_ROWS: usize = 8;

pub struct Completer {
    catalog: Arc<Catalog>,
    pass: String,
    /// The index of the candidate that Tab takes.
    pub selected: usize,
}

impl Completer {
    /// There is none for a pass that has no options.
    pub fn new(catalog: Arc<Catalog>, pass: &str) -> Option<Self> {
        catalog.find(pass).filter(|pass| !pass.options.is_empty())?;
        Some(Self { catalog, pass: pass.into(), selected: 0 })
    }

    pub fn completions(&self, field: &Input) -> Option<Completions<'_>> {
        let cursor = field.value().chars().take(field.cursor()).map(char::len_utf8).sum();
        Some(self.catalog.find(&self.pass)?.complete(field.value(), cursor))
    }

    /// The list has as many rows whatever is typed, so that the popup keeps still.
    pub fn rows(&self) -> usize {
        let options = self.catalog.find(&self.pass).map_or(&[][..], |pass| &pass.options);
        let most_values = options.iter().map(|option| option.choices.len()).max().unwrap_or(0);
        options.len().max(most_values).clamp(2, MOST_ROWS)
    }

    pub fn move_by(&mut self, field: &Input, rows: isize) {
        let count = self.completions(field).map_or(0, |found| found.candidates.len());
        self.selected = self.selected.saturating_add_signed(rows).min(count.saturating_sub(1));
    }

    pub fn complete(&mut self, field: &mut Input) {
        let selected = std::mem::take(&mut self.selected);
        if let Some(found) = self.completions(field)
            && let Some(candidate) = found.candidates.get(selected)
        {
            let (text, cursor) = found.apply(field.value(), candidate);
            let cursor = text[..cursor].chars().count();
            *field = Input::new(text).with_cursor(cursor);
        }
    }
}
