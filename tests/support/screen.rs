//! The workbench on a real engine, with a screen in memory.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use crossterm::event::{
    Event as Input, KeyCode, KeyEvent, KeyModifiers, MouseEvent, MouseEventKind,
};
use passwalk::engine::Engines;
use passwalk::input::Input as InputFile;
use passwalk::project::{PassChoice, Project};
use passwalk::tui::{self, App, Colours, Event, Startup, Theme};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;

use super::PATIENCE;

pub struct Screen {
    pub app: App,
    events: Receiver<Event>,
}

impl Screen {
    /// An empty pipeline leaves the choice to the input. One that starts with `@` names a recipe.
    pub fn open(path: &Path, pipeline: &str, size: (u16, u16)) -> Self {
        let mut screen = Self::start(path, pipeline, size);
        screen.settle();
        screen
    }

    pub fn start(path: &Path, pipeline: &str, size: (u16, u16)) -> Self {
        let choice = match pipeline.strip_prefix('@') {
            Some(recipe) => PassChoice { recipe: Some(recipe.into()), ..PassChoice::default() },
            None if pipeline.is_empty() => PassChoice::default(),
            None => PassChoice { pipelines: vec![pipeline.into()], ..PassChoice::default() },
        };
        Self::start_with(path, choice, size)
    }

    pub fn start_with(path: &Path, choice: PassChoice, (width, height): (u16, u16)) -> Self {
        let project = Project::new(Arc::new(InputFile::read(path).unwrap()), &choice).unwrap();
        let engines = Engines::new().unwrap();
        let plan = project.plan(&engines);
        let theme = Theme::load("dark", Colours::True).unwrap();
        let (sender, events) = mpsc::channel();
        let app = App::new(
            Startup { project, choice, case: 0, plan, engines, limit: Some(PATIENCE), theme },
            sender,
        )
        .unwrap();
        let mut screen = Self { app, events };
        screen.send(Input::Resize(width, height));
        screen
    }

    /// Presses keys such as `right` and `J`, and types other words. Waits for all that follows each.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for word in shlex::split(keys).unwrap() {
            self.press_now(&word);
            self.settle();
        }
        self
    }

    /// Does not wait. No result of a background task reaches the workbench until the test waits for one.
    pub fn press_now(&mut self, word: &str) {
        let (word, modifiers) = word
            .strip_prefix("ctrl-")
            .map_or((word, KeyModifiers::NONE), |rest| (rest, KeyModifiers::CONTROL));
        let codes = match word {
            "left" => vec![KeyCode::Left],
            "right" => vec![KeyCode::Right],
            "enter" => vec![KeyCode::Enter],
            "esc" => vec![KeyCode::Esc],
            "tab" => vec![KeyCode::Tab],
            "down" => vec![KeyCode::Down],
            "space" => vec![KeyCode::Char(' ')],
            text => text.chars().map(KeyCode::Char).collect(),
        };
        codes.into_iter().for_each(|code| self.send(Input::Key(KeyEvent::new(code, modifiers))));
    }

    pub fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) {
        self.send(Input::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
        self.settle();
    }

    pub fn send(&mut self, input: Input) {
        tui::handle(&mut self.app, Event::Terminal(input));
    }

    pub fn reload(&mut self) {
        tui::handle(&mut self.app, Event::Saved);
        self.settle();
    }

    pub fn settle(&mut self) {
        self.wait_for(|app| app.is_idle() && !app.doc.is_reading_log());
    }

    pub fn wait_for(&mut self, is_done: impl Fn(&App) -> bool) {
        while !is_done(&self.app) {
            let event = self
                .events
                .recv_timeout(PATIENCE)
                .unwrap_or_else(|_| panic!("stuck at:\n{}", self.text()));
            tui::handle(&mut self.app, event);
        }
    }

    pub fn buffer(&self) -> Buffer {
        let size = self.app.screen;
        let mut terminal = Terminal::new(TestBackend::new(size.width, size.height)).unwrap();
        terminal.draw(|frame| tui::draw(&self.app, frame)).unwrap();
        terminal.backend().buffer().clone()
    }

    /// The screen's text with times blanked, since they differ from run to run.
    pub fn text(&self) -> String {
        let buffer = self.buffer();
        let rows = buffer.content.chunks(buffer.area.width.max(1).into());
        let text: Vec<String> =
            rows.map(|row| row.iter().map(|cell| cell.symbol()).collect::<String>()).collect();
        let times = regex::Regex::new(r"[ \d][ \d.]\dms|[ \d]\d\.\ds").unwrap();
        let blank = |row: &String| times.replace_all(row, "  …ms").trim_end().to_owned();
        text.iter().map(blank).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn shows(&mut self, expected: &str) -> &mut Self {
        let text = self.text();
        assert!(text.contains(expected), "no {expected:?} in:\n{text}");
        self
    }

    #[track_caller]
    pub fn hides(&mut self, unexpected: &str) -> &mut Self {
        let text = self.text();
        assert!(!text.contains(unexpected), "{unexpected:?} in:\n{text}");
        self
    }

    /// Checks the line of IR that the cursor is on.
    #[track_caller]
    pub fn is_on(&mut self, expected: &str) -> &mut Self {
        let code = &self.app.doc.code;
        let outline = &code.comparison.as_ref().unwrap().diff.outlines[code.cursor.side];
        let line = String::from_utf8_lossy(outline.line(code.cursor_line().unwrap()));
        assert!(
            line.contains(expected),
            "the cursor is on {line:?}, not {expected:?}:\n{}",
            self.text()
        );
        self
    }

    /// The whole text of the selected step.
    pub fn module(&self) -> String {
        let outlines = &self.app.doc.code.comparison.as_ref().unwrap().diff.outlines;
        String::from_utf8_lossy(&outlines.0[1].text).into_owned()
    }

    pub fn step_names(&self) -> Vec<String> {
        self.app.doc.run.route.plan.steps.iter().map(|step| step.title()).collect()
    }
}
