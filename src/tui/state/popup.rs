//! What can stand in front of the workbench: a list to pick from, a question, or a text to read.

use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::layout::{Constraint, Layout as Splitter, Margin, Rect};
use tui_input::Input;

use super::{App, Completer, TaskHandle};
use crate::text::printable;

pub type Then<T> = Box<dyn FnOnce(&mut App, T)>;

const SHORT_MANUAL_ROWS: u16 = 4;
const OPTION_MANUAL_ROWS: usize = 6;
const WIDEST_PAGER: u16 = 140;

pub enum Popup {
    Picker(Picker),
    Prompt(Prompt),
    Pager(Pager),
}

pub struct Picker {
    pub title: String,
    pub choices: Vec<Choice>,
    pub query: Input,
    /// Indices of the choices that match, best first.
    pub matches: Vec<usize>,
    pub selected: usize,
    pub top: usize,
    pub area: Rect,
    pub manuals: Manuals,
    /// The task that fills the list. It stops when the picker closes.
    pub task: Option<TaskHandle>,
    pub status: String,
    pub shortcut: Option<Shortcut>,
    /// Gets the index of the choice, if any matched, and what was typed.
    pub then: Then<(Option<usize>, String)>,
}

/// A key that closes a picker and does something other than choose.
pub struct Shortcut {
    pub key: &'static str,
    pub label: &'static str,
    pub action: Box<dyn FnOnce(&mut App)>,
}

pub struct PickerAreas {
    pub list: Rect,
    /// Where the selected choice's manual is shown.
    pub manual: Rect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manuals {
    None,
    /// The manual has a few lines, under the list.
    Short,
    Long,
    Diffs,
}

#[derive(Default)]
pub struct Choice {
    pub label: String,
    pub detail: String,
    /// The text that is shown while this choice is selected.
    pub manual: String,
}

pub struct Prompt {
    pub title: String,
    pub answer: Input,
    pub error: String,
    pub help: String,
    /// Its list and the selected option's manual take the place of the help.
    pub completer: Option<Completer>,
    /// How far the help is scrolled.
    pub top: usize,
    pub area: Rect,
    pub then: Then<String>,
}

pub struct Pager {
    pub title: String,
    text: String,
    /// Where each row starts and ends in the text. Rows are found only as far as they are needed.
    rows: Vec<std::ops::Range<usize>>,
    pub top: usize,
    pub area: Rect,
}

impl Popup {
    pub fn area(&self) -> Rect {
        match self {
            Self::Picker(picker) => picker.area,
            Self::Prompt(prompt) => prompt.area,
            Self::Pager(pager) => pager.area,
        }
    }

    pub(super) fn fit(&mut self, screen: Rect) {
        let room = room_in(screen);
        let centred = |width: u16, rows: usize| {
            room.centered(
                Constraint::Max(width),
                Constraint::Max(rows.saturating_add(2).min(1000) as u16),
            )
        };
        match self {
            Self::Picker(picker) => {
                let rows = picker.choices.len().min(30) + 1;
                picker.area = match picker.manuals {
                    Manuals::None => centred(120, rows),
                    Manuals::Short => centred(140, rows + 1 + usize::from(SHORT_MANUAL_ROWS)),
                    Manuals::Long => centred(150, 36),
                    Manuals::Diffs => centred(190, 36),
                };
                let height = usize::from(picker.areas().list.height).max(1);
                picker.top = picker
                    .top
                    .min(picker.selected)
                    .max((picker.selected + 1).saturating_sub(height));
            }
            Self::Prompt(prompt) => {
                let width = usize::from(room.width.min(100)).max(5) - 4;
                let rows = |text: &String| {
                    if text.is_empty() { 0 } else { textwrap::wrap(text, width).len() + 1 }
                };
                let help = match &prompt.completer {
                    Some(completer) => completer.rows() + 2 + OPTION_MANUAL_ROWS,
                    None => rows(&prompt.help),
                };
                prompt.area = centred(100, 1 + rows(&prompt.error) + help);
            }
            Self::Pager(pager) => {
                let width = room.width.min(WIDEST_PAGER);
                if width != pager.area.width {
                    pager.rows.clear();
                }
                pager.find_rows(
                    Pager::text_width(screen),
                    pager.top.saturating_add(room.height.into()),
                );
                pager.area = centred(width, pager.rows.len());
                pager.top = pager.top.min(pager.rows.len().saturating_sub(pager.height()));
            }
        }
    }
}

/// The part of the screen that a popup may cover.
fn room_in(screen: Rect) -> Rect {
    screen.inner(Margin::new(u16::from(screen.width > 20) * 2, u16::from(screen.height > 8)))
}

impl Picker {
    /// `then` is called only with a choice.
    pub fn open(
        app: &mut App,
        title: &str,
        choices: Vec<Choice>,
        then: impl FnOnce(&mut App, usize) + 'static,
    ) {
        Self::open_free(app, title, choices, |app, (choice, _)| {
            choice.into_iter().zip([then]).for_each(|(choice, then)| then(app, choice))
        });
    }

    /// Opens a picker that also takes what was typed, whether or not a choice matches it.
    pub fn open_free(
        app: &mut App,
        title: &str,
        choices: Vec<Choice>,
        then: impl FnOnce(&mut App, (Option<usize>, String)) + 'static,
    ) {
        app.popup = Some(Popup::Picker(Self {
            title: title.into(),
            matches: (0..choices.len()).collect(),
            manuals: if choices.iter().all(|choice| choice.manual.is_empty()) {
                Manuals::None
            } else {
                Manuals::Long
            },
            task: None,
            status: String::new(),
            shortcut: None,
            choices,
            query: Input::default(),
            selected: 0,
            top: 0,
            area: Rect::default(),
            then: Box::new(then),
        }));
    }

    /// Asks before something that cannot be undone. The safe answer comes first.
    pub fn confirm(
        app: &mut App,
        question: &str,
        consequence: &str,
        then: impl FnOnce(&mut App) + 'static,
    ) {
        let choices = vec![Choice::new("no", ""), Choice::new("yes", consequence)];
        Self::open(app, question, choices, |app, choice| {
            if choice == 1 {
                then(app);
            }
        });
    }

    pub fn areas(&self) -> PickerAreas {
        let inner = self.area.inner(Margin::new(2, 1));
        let below_query =
            Rect { y: inner.y.saturating_add(1), height: inner.height.saturating_sub(1), ..inner };
        let (list, half) = (Constraint::Fill(1), Constraint::Fill(1));
        let [list, manual] = below_query.layout(&match self.manuals {
            Manuals::None => return PickerAreas { list: below_query, manual: Rect::default() },
            Manuals::Short => {
                Splitter::vertical([list, Constraint::Max(SHORT_MANUAL_ROWS)]).spacing(1)
            }
            _ if inner.width >= 120 => Splitter::horizontal([list, half]).spacing(2),
            Manuals::Diffs => Splitter::vertical([list, Constraint::Fill(2)]).spacing(1),
            Manuals::Long => Splitter::vertical([list, half]).spacing(1),
        });
        PickerAreas { list, manual }
    }

    /// The selection stays on its choice once the user has moved it.
    pub fn insert(&mut self, at: usize, choice: Choice) {
        let held = self.matches.get(self.selected).filter(|_| self.selected > 0);
        let held = held.map(|&held| held + usize::from(held >= at));
        self.choices.insert(at, choice);
        self.filter();
        self.selected = self.matches.iter().position(|&choice| Some(choice) == held).unwrap_or(0);
    }

    /// Labels match fuzzily. After them come the choices whose details hold every word.
    pub fn filter(&mut self) {
        let query = self.query.value().split('{').next().unwrap_or_default().to_lowercase();
        let pattern = Pattern::new(
            &query,
            CaseMatching::Ignore,
            Normalization::Smart,
            nucleo_matcher::pattern::AtomKind::Fuzzy,
        );
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let mut rank = |(index, choice): (usize, &Choice)| {
            let score = pattern.score(Utf32Str::new(&choice.label, &mut buffer), &mut matcher);
            let is_described =
                || query.split_whitespace().all(|word| choice.detail.to_lowercase().contains(word));
            let length = if query.is_empty() { 0 } else { choice.label.len() };
            (score.is_some() || is_described())
                .then(|| (choice.label != query, std::cmp::Reverse(score), length, index))
        };
        let mut ranked: Vec<_> = self.choices.iter().enumerate().filter_map(&mut rank).collect();
        ranked.sort_unstable();
        self.matches = ranked.into_iter().map(|rank| rank.3).collect();
        self.selected = 0;
    }
}

impl Choice {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), detail: detail.into(), manual: String::new() }
    }
}

impl Prompt {
    pub fn new(
        title: impl Into<String>,
        answer: impl Into<String>,
        then: impl FnOnce(&mut App, String) + 'static,
    ) -> Self {
        let (answer, then) = (Input::new(answer.into()), Box::new(then));
        Self {
            title: title.into(),
            answer,
            error: String::new(),
            help: String::new(),
            completer: None,
            top: 0,
            area: Rect::default(),
            then,
        }
    }

    pub fn open(self, app: &mut App) {
        app.popup = Some(Popup::Prompt(self));
    }
}

impl Pager {
    pub fn open(app: &mut App, title: impl Into<String>, text: String) {
        app.popup = Some(Popup::Pager(Self {
            title: title.into(),
            text,
            rows: Vec::new(),
            top: 0,
            area: Rect::default(),
        }));
    }

    /// How many columns of text a pager has on this screen.
    pub fn text_width(screen: Rect) -> usize {
        usize::from(room_in(screen).width.clamp(6, WIDEST_PAGER)) - 4
    }

    pub fn height(&self) -> usize {
        self.area.height.saturating_sub(2).into()
    }

    pub fn visible(&self) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        self.rows
            .iter()
            .skip(self.top)
            .take(self.height())
            .map(|row| printable(self.text[row.clone()].trim_end()))
    }

    /// How far the last visible row is into the text, in percent.
    pub fn percent(&self) -> usize {
        let last = self.rows.iter().take(self.top + self.height()).next_back();
        last.map_or(100, |row| row.end * 100 / self.text.len().max(1))
    }

    /// A constant can be a line of many megabytes, so nothing here looks further than a row ahead.
    fn find_rows(&mut self, width: usize, count: usize) {
        let mut start = self.rows.last().map_or(0, |row| row.end);
        while self.rows.len() < count && start < self.text.len() {
            let rest = &self.text[start..];
            let fitting =
                &rest[..super::wrap::fitting_length(rest, width).max(rest.ceil_char_boundary(1))];
            let is_cut = fitting.len() < rest.len() && !rest[fitting.len()..].starts_with('\n');
            let length = match fitting.find('\n') {
                Some(end) => end + 1,
                None if is_cut => fitting
                    .rfind(' ')
                    .filter(|&space| space > width / 2)
                    .map_or(fitting.len(), |space| space + 1),
                None => (fitting.len() + 1).min(rest.len()),
            };
            self.rows.push(start..start + length);
            start += length;
        }
    }
}
