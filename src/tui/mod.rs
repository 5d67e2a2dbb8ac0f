//! The workbench. A key becomes a command, a command changes the state, and drawing reads it.

mod commands;
mod draw;
mod interact;
mod look;
mod state;
mod terminal;
mod views;
mod watch;

use std::io::Write;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::Result;
use signal_hook::consts::{SIGCONT, SIGTSTP};

pub use commands::{bindings, manual};
pub use draw::draw;
pub use interact::handle;
pub use look::{Colours, Theme};
pub use state::visit::{Store, end as end_visit};
pub use state::{App, Destination, Effect, Event, Startup};
use state::{TaskKind, Tour};
use views::View;
use watch::Watcher;

pub use terminal::Terminal;

use crate::config::Config;
use crate::text::printable;

/// How often the clock of a running step is drawn. An idle workbench draws nothing.
const TICK: Duration = Duration::from_millis(100);
/// How long leaving waits for a file that is being written.
const LAST_TASKS: Duration = Duration::from_secs(3);

pub enum Opening {
    Input {
        destination: Destination,
        /// If there are any, these words name a second run to compare the input with.
        others: Vec<String>,
        /// The name of a layer, op or function to follow.
        followed: Option<String>,
    },
    Tour,
    StartScreen,
}

pub fn run(startup: Startup, opening: Opening) -> Result<()> {
    let (sender, events) = mpsc::channel();
    let mut app = App::new(startup, sender.clone())?;
    let config = Config::get()?;
    app.bindings = bindings(config)?;
    app.store = Store::of_user().filter(|_| config.remember != Some(false));
    open(&mut app, opening);

    let signal = serve(&mut app, &sender, &events);
    // A reduction that is cancelled writes its best result.
    app.tasks.cancel(TaskKind::Reduce);
    while app.tasks.is_writing()
        && let Ok(event) = events.recv_timeout(LAST_TASKS)
    {
        if let Event::Done(finish) = event {
            finish(&mut app);
        }
    }
    if let Err(error) = end_visit(&mut app) {
        // The terminal may have gone.
        let _ = writeln!(std::io::stderr(), "warning: {}", printable(&format!("{error:#}")));
    }
    app.doc.live.shut_down();
    if let Some(signal) = signal? {
        signal_hook::low_level::emulate_default_handler(signal)?;
    }
    Ok(())
}

/// Starts a new workbench on what the command line asked for.
pub fn open(app: &mut App, opening: Opening) {
    commands::ask_for_trust(app);
    match opening {
        Opening::Input { destination, others, followed } => {
            state::visit::begin(app, destination);
            followed.into_iter().for_each(|name| app.doc.follow_named(name));
            if !others.is_empty() {
                app.doc.when_settled = Some(Box::new(|app| {
                    views::compare::open(app, others, |app, error| app.report(&error))
                }))
            }
        }
        Opening::Tour => app.doc.tour = Tour::guided(),
        Opening::StartScreen => {
            commands::start_screen(app);
            app.open_view(View::Start(views::start::StartView));
        }
    }
}

/// Returns the signal that ended it, if one did.
fn serve(app: &mut App, sender: &Sender<Event>, events: &Receiver<Event>) -> Result<Option<i32>> {
    let mut watcher = Watcher::start(sender.clone());
    let terminal = &mut Terminal::open(sender)?;
    loop {
        watcher.follow(&app.doc);
        let size = terminal.screen.size()?;
        if app.screen != size.into() {
            handle(app, Event::Terminal(crossterm::event::Event::Resize(size.width, size.height)));
        }
        terminal.screen.draw(|frame| draw(app, frame))?;

        let first = match app.doc.run.progress.running {
            Some(_) => events.recv_timeout(TICK).unwrap_or(Event::Progress),
            None => events.recv()?,
        };
        let mut batch: Vec<Event> = [first].into_iter().chain(events.try_iter()).collect();
        batch.dedup_by(|a, b| matches!((a, b), (Event::Progress, Event::Progress)));
        for event in batch {
            let is_input = matches!(event, Event::Terminal(_));
            match event {
                Event::Signal(SIGTSTP) => terminal.suspend()?,
                Event::Signal(SIGCONT) => terminal.enter()?,
                Event::Signal(signal) => return Ok(Some(signal)),
                event => handle(app, event),
            }
            for effect in std::mem::take(&mut app.effects) {
                let done = match effect {
                    Effect::Quit => return Ok(None),
                    Effect::Suspend => terminal.suspend(),
                    Effect::Redraw => terminal.enter(),
                    Effect::Copy(text) => terminal.copy(&text),
                    Effect::Edit(position) => terminal.edit(&position),
                };
                if let Err(error) = done {
                    app.complain(format!("{error:#}"));
                    state::settle(app);
                }
            }
            if is_input {
                terminal.read_more();
            }
        }
    }
}
