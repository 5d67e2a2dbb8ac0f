//! The workbench's state as a whole.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::Result;
use ratatui::layout::Rect;
use rustc_hash::FxHashMap;

use super::starting_place::StartingPlace;
use super::visit::Store;
use super::{Document, Layout, Popup, Tasks, log};
use crate::engine::protocol::{OpId, Position, Target};
use crate::engine::{Engine, Engines, Missing};
use crate::passes::Catalog;
use crate::pipeline::Plan;
use crate::project::{PassChoice, Project};
use crate::timeline::Live;
use crate::tui::look::{Highlighter, Theme};
use crate::tui::views::View;

pub enum Event {
    Terminal(crossterm::event::Event),
    /// The timeline has something new.
    Progress,
    /// The input or the recipe may have been saved.
    Saved,
    Signal(i32),
    /// A background task has something for the screen's thread to do.
    Done(Callback),
}

pub type Callback = Box<dyn FnOnce(&mut App) + Send>;

/// What only the owner of the terminal can do.
#[derive(Debug, PartialEq, Eq)]
pub enum Effect {
    Quit,
    Suspend,
    Redraw,
    Copy(String),
    Edit(Position),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Focus {
    Code,
    Steps,
    Diagnostics,
}

pub struct Notice {
    pub text: String,
    pub is_error: bool,
}

pub struct Startup {
    pub project: Project,
    pub choice: PassChoice,
    pub case: usize,
    /// An error is shown, and the file opens without passes.
    pub plan: Result<Plan>,
    pub engines: Engines,
    pub limit: Option<Duration>,
    pub theme: Theme,
}

pub struct App {
    pub doc: Document,
    pub view: View,
    pub tasks: Tasks,

    pub focus: Focus,
    pub popup: Option<Popup>,
    pub notice: Option<Notice>,
    /// Keys that wait for the answer to a question, because they are meant for what follows it.
    pub typed_ahead: VecDeque<crossterm::event::Event>,
    pub effects: Vec<Effect>,

    pub screen: Rect,
    pub layout: Layout,
    pub theme: Theme,
    pub highlighter: Highlighter,
    /// The user's choice between side by side and unified.
    pub wants_split: Option<bool>,
    /// Whether the pane that has the focus fills the screen.
    pub is_zoomed: bool,
    /// The user's own keys, each with its command's name.
    pub bindings: BTreeMap<String, &'static str>,
    pub target: Target,
    pub lowers_on_export: bool,
    pub catalogs: FxHashMap<Engine, Arc<Catalog>>,
    /// Without one, nothing is remembered.
    pub store: Option<Store>,
}

impl App {
    pub fn new(startup: Startup, events: Sender<Event>) -> Result<Self> {
        let Startup { project, choice, case, plan, engines, limit, theme } = startup;
        let wake = events.clone();
        let live = Live::start(engines, limit, move || _ = wake.send(Event::Progress));
        let mut app = Self {
            doc: Document::new(live.clone(), project, choice, case),
            view: View::default(),
            tasks: Tasks::new(live, events),
            focus: Focus::Code,
            popup: None,
            notice: None,
            typed_ahead: VecDeque::new(),
            effects: Vec::new(),
            screen: Rect::default(),
            layout: Layout::default(),
            theme,
            highlighter: Highlighter::new()?,
            wants_split: None,
            is_zoomed: false,
            bindings: BTreeMap::new(),
            target: Target::default(),
            lowers_on_export: true,
            catalogs: FxHashMap::default(),
            store: None,
        };
        app.start_document(plan);
        Ok(app)
    }

    /// Leaves this input for another. The old document's tasks stop.
    pub fn replace_document(&mut self, project: Project, choice: PassChoice, plan: Result<Plan>) {
        self.tasks.cancel_for_document();
        self.doc = Document::new(self.doc.live.clone(), project, choice, 0);
        (self.view, self.notice) = (View::default(), None);
        self.start_document(plan);
    }

    /// The old view's work stops, and so does a comparison with an earlier step.
    pub fn open_view(&mut self, view: View) {
        (self.view, self.doc.base, self.doc.starting_place) = (view, None, None);
    }

    pub fn close_view(&mut self) {
        self.view = View::default();
    }

    /// Closes a view whose own list hides the steps, so that the selected step can be seen.
    pub fn select_step(&mut self, state: usize) {
        if self.view.list().is_some() {
            self.close_view();
        }
        self.doc.state = state.min(self.doc.run.route.last_state());
        self.doc.starting_place = None;
    }

    /// The op under the cursor, if the IR on screen is a step's.
    pub fn cursor_op(&self) -> Option<OpId> {
        self.doc.code.cursor_op().filter(|_| self.view.shows_step())
    }

    /// Whether nothing more will happen until the user acts.
    pub fn is_idle(&self) -> bool {
        self.doc.run.progress.is_settled && self.tasks.is_idle() && !self.doc.code.is_waiting
    }

    /// Whether a result may open a popup now without taking the place of one, or taking keys that were meant for one.
    pub fn is_screen_free(&self) -> bool {
        self.popup.is_none() && !self.tasks.holds_keys() && self.typed_ahead.is_empty()
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_error: false });
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_error: true });
    }

    pub fn report(&mut self, error: &anyhow::Error) {
        self.doc.missing = error.downcast_ref().map(|Missing(engine)| *engine).or(self.doc.missing);
        let key = if error.is::<Missing>() { ". Or press I" } else { "" };
        self.complain(format!("{error:#}{key}"));
    }

    /// An error is shown, and the input opens without passes.
    fn start_document(&mut self, plan: Result<Plan>) {
        self.doc.lacks_plan = plan.is_err();
        let plan = plan.unwrap_or_else(|error| {
            self.report(&error);
            Plan::default()
        });
        self.doc.depend_on_engines();
        self.doc.adopt_recipe(plan);
        self.doc.starting_place = StartingPlace::by_default(&self.doc);
        log::start_reading(&mut self.doc, &mut self.tasks);
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.doc.live.close();
    }
}
