//! The workbench's state as a whole.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Duration;

use anyhow::Result;
use ratatui::layout::Rect;
use rustc_hash::FxHashMap;

use super::decoded::Decoded;
use super::diagnostics::DiagnosticList;
use super::job::Job;
use super::lineage::Lineage;
use super::pictures::{Picture, Pictures};
use super::pipeline::PipelineEditor;
use super::quant::QuantView;
use super::steps::StepList;
use super::tour::Tour;
use super::{CodeView, CompareView, Inside, Layout, Popup, Tally};
use crate::engine::protocol::{Position, Target, ViewStyle};
use crate::engine::{Engine, Engines, Missing};
use crate::export::{Destination, Format};
use crate::passes::Catalog;
use crate::pipeline::Plan;
use crate::project::{PassChoice, Project};
use crate::timeline::{CancelToken, Key, Live, Progress, Route};
use crate::tui::look::{Highlighter, Theme};

pub enum Event {
    Terminal(crossterm::event::Event),
    /// The timeline has something new.
    Progress,
    /// A file that is being watched was saved.
    Saved,
    Signal(i32),
    /// The last part of a background task.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    pub project: Project,
    pub choice: PassChoice,
    pub case: usize,
    /// An engine that planning needed and did not find.
    pub missing: Option<Engine>,
    /// How far its installation has got.
    pub installation: Option<String>,
    /// Whether the recipe has yet to be made into a plan.
    pub lacks_plan: bool,
    /// Why what is shown may no longer be what is on disk.
    pub stale: Option<String>,
    /// Counts reloads, so that one that is overtaken is dropped.
    pub reloads: u64,

    pub live: Live,
    pub route: Arc<Route>,
    pub progress: Progress,
    pub pipeline: PipelineEditor,
    pub catalogs: FxHashMap<Engine, Arc<Catalog>>,

    /// The selected state: 0 for the input, N for step N.
    pub state: usize,
    /// The state that it is compared with, if not the one before it.
    pub base: Option<usize>,
    pub style: ViewStyle,
    pub focus: Focus,
    pub code: CodeView,
    pub steps: StepList,
    pub diagnostics: DiagnosticList,
    pub decoded: Decoded,
    pub popup: Option<Popup>,
    pub notice: Option<Notice>,

    pub lineage: Lineage,
    pub tally: Option<Tally>,
    pub inside: Option<Inside>,
    pub versus: Option<CompareView>,
    pub quant: QuantView,
    pub tour: Tour,
    /// The user's own keys, each with its command's name.
    pub bindings: std::collections::BTreeMap<String, &'static str>,
    pub picture: Option<Picture>,
    pub pictures: Pictures,
    /// Whether the list of tours is all that is on screen.
    pub is_starting: bool,
    /// The search for the first divergence, and the state that it has got to.
    pub diverging: Option<(Job, usize)>,
    /// Of a log.
    pub(super) reading: Option<Job>,
    /// The target whose blockers the user last chose to see.
    pub aim: Option<Format>,
    /// Stops the reduction that is under way, and says how far it has got.
    pub reducing: Option<(CancelToken, String)>,

    pub theme: Theme,
    pub highlighter: Highlighter,
    pub screen: Rect,
    pub layout: Layout,
    /// The user's choice between side by side and unified.
    pub wants_split: Option<bool>,

    pub target: Target,
    pub lowers_on_export: bool,
    /// Where the product goes once the export step has succeeded.
    pub pending_export: Option<Destination>,
    /// What to do once every step has run.
    pub when_settled: Option<Callback>,
    pub recipe_path: Option<PathBuf>,
    /// States whose IR turned out to be invalid, and so are compared in generic form.
    pub(super) invalid: Vec<Key>,

    pub effects: Vec<Effect>,
    /// Keys typed ahead of a quick task that they must come after.
    pub typed_ahead: VecDeque<crossterm::event::Event>,
    pub quick_tasks: usize,
    pub slow_tasks: usize,
    /// Work that leaving need not wait for.
    pub jobs: usize,
    pub events: Sender<Event>,
}

impl App {
    pub fn new(startup: Startup, events: Sender<Event>) -> Result<Self> {
        let Startup { project, choice, case, plan, engines, limit, theme } = startup;
        let wake = events.clone();
        let live = Live::start(engines, limit, move || _ = wake.send(Event::Progress));
        let mut app = Self {
            route: Arc::new(Route::new(project.source(case), Plan::default())),
            style: project.style(),
            recipe_path: project.recipe.path.clone(),
            pipeline: PipelineEditor::default(),
            highlighter: Highlighter::new()?,
            project,
            choice,
            case,
            missing: None,
            installation: None,
            lacks_plan: plan.is_err(),
            stale: None,
            reloads: 0,
            live,
            progress: Progress::default(),
            catalogs: FxHashMap::default(),
            decoded: Decoded::default(),
            state: 1,
            base: None,
            focus: Focus::Code,
            code: CodeView::default(),
            steps: StepList::default(),
            diagnostics: DiagnosticList::default(),
            popup: None,
            notice: None,
            lineage: Lineage::default(),
            tally: None,
            inside: None,
            versus: None,
            quant: QuantView::default(),
            tour: Tour::default(),
            bindings: Default::default(),
            picture: None,
            pictures: Pictures::default(),
            is_starting: false,
            diverging: None,
            reading: None,
            aim: None,
            reducing: None,
            theme,
            screen: Rect::default(),
            layout: Layout::default(),
            wants_split: None,
            target: Target::default(),
            lowers_on_export: true,
            pending_export: None,
            when_settled: None,
            invalid: Vec::new(),
            effects: Vec::new(),
            typed_ahead: VecDeque::new(),
            quick_tasks: 0,
            slow_tasks: 0,
            jobs: 0,
            events,
        };
        app.adopt_plan(plan);
        if app.is_reading_log() {
            app.read_log();
        }
        Ok(app)
    }

    /// Brings all that is derived up to date. Called after events and before drawing.
    pub fn settle(&mut self) {
        self.derive();
        // The cursor's place is known only at the end, and what is decoded there takes room.
        let decoded = self.decoded.sections.clone();
        self.decode_at_cursor();
        if decoded != self.decoded.sections {
            self.derive();
        }
        let is_traced = self.lineage.is_whole() && !self.code.is_waiting;
        if let Some(deed) = self.lineage.when_traced.take_if(|_| is_traced) {
            deed(self);
            self.derive();
        }
        self.update_story();
    }

    fn derive(&mut self) {
        self.progress = self.live.progress();
        self.resolve_conditions();
        self.update_tour();
        if let Some(deed) = self.when_settled.take_if(|_| self.progress.is_settled) {
            deed(self);
        }
        self.write_pending_export();
        self.update_history();
        self.update_tally();
        self.close_stale_step();
        let is_aside = self.is_aside();
        let comparison = match (&self.versus, is_aside) {
            (Some(_), _) => self.request_pairing(),
            (None, true) => self.request_rewrite(),
            (None, false) => self.request_comparisons(),
        };

        let outcome = self.reported().filter(|_| self.versus.is_none()).cloned();
        let width = Layout::new(self, 0).diagnostics.width;
        self.diagnostics.show(
            outcome.as_ref(),
            &self.decoded.sections,
            &self.inside.as_ref().map(|inside| inside.findings.clone()).unwrap_or_default(),
            &self.route.source.input,
            width,
        );
        self.layout = Layout::new(self, self.diagnostics.lines.len());
        self.diagnostics.scroll_within(self.layout.diagnostics.height.saturating_sub(1));
        self.steps.show(&self.route, self.state, &self.layout);
        let layout = self.layout;
        self.sublist().into_iter().for_each(|list| list.scroll(&layout));
        self.code.is_text = self.route.has_text_at(self.state);
        self.code.is_stand_in = !self.has_module(self.state) && !is_aside;
        let outcome = outcome.filter(|_| !is_aside);
        self.code.show(comparison, self.route.source.key, outcome.as_ref(), &self.layout);
        self.update_quant();
        self.update_pictures();
        if self.is_starting && self.popup.is_none() && self.slow_tasks == 0 && self.notice.is_none()
        {
            self.effects.push(Effect::Quit);
        }
        self.is_starting &= self.popup.is_some() || self.slow_tasks > 0;
        if let Some(popup) = &mut self.popup {
            popup.fit(self.screen);
        }
    }

    /// Whether nothing more will happen until the user acts.
    pub fn is_idle(&self) -> bool {
        self.progress.is_settled
            && self.quick_tasks + self.slow_tasks + self.jobs == 0
            && !self.code.is_waiting
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_error: false });
    }

    pub fn complain(&mut self, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), is_error: true });
    }

    pub fn report(&mut self, error: &anyhow::Error) {
        self.missing = error.downcast_ref().map(|Missing(kind)| *kind).or(self.missing);
        let key = if error.is::<Missing>() { ". Or press I" } else { "" };
        self.complain(format!("{error:#}{key}"));
    }

    pub fn missing_engine(&self) -> Option<Engine> {
        self.first_failure().and_then(|state| self.outcome(state)?.missing).or(self.missing)
    }
}

impl Drop for App {
    fn drop(&mut self) {
        self.live.close();
    }
}
