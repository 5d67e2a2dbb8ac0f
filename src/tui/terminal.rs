//! Takes the terminal, and gives it back however the workbench ends or pauses.

use std::io::{self, BufWriter, Stdout, Write};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::{env, thread};

use anyhow::{Context, Result, ensure};
use crossterm::event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste};
use crossterm::terminal::{EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP};

use super::state::Event;
use crate::engine::protocol::Position;

/// Asks for clicks and the wheel, but not movement, which would wake an idle workbench.
const ENABLE_CLICKS: &str = "\x1b[?1000h\x1b[?1006h";

static IS_EDITING: AtomicBool = AtomicBool::new(false);

pub struct Terminal {
    pub screen: ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    /// Lets the input thread read one more event.
    read_more: Sender<()>,
}

impl Terminal {
    pub fn open(events: &Sender<Event>) -> Result<Self> {
        let mut signals = signal_hook::iterator::Signals::new([
            SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGCONT,
        ])?;
        let sender = events.clone();
        thread::spawn(move || {
            for signal in signals.forever() {
                // The terminal sends an editor's Ctrl-C and Ctrl-Z to us as well.
                match (signal, IS_EDITING.load(Ordering::SeqCst)) {
                    (SIGTSTP, true) => _ = signal_hook::low_level::raise(SIGSTOP),
                    (SIGINT | SIGQUIT | SIGCONT, true) => {}
                    _ => _ = sender.send(Event::Signal(signal)),
                }
            }
        });

        // A panic on any thread ends the program, and its message must outlive the screen.
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            leave();
            report(panic);
            std::process::exit(101);
        }));

        let screen = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(
            1 << 16,
            io::stdout(),
        )))?;
        let (read_more, permits) = mpsc::channel();
        let mut terminal = Self { screen, read_more };
        terminal.enter()?;
        // The input thread reads only when it is allowed to, so that it takes no keys from an editor.
        let sender = events.clone();
        thread::spawn(move || {
            while permits.recv().is_ok() {
                let _ = sender
                    .send(crossterm::event::read().map_or(Event::Signal(SIGHUP), Event::Terminal));
            }
        });
        terminal.read_more();
        Ok(terminal)
    }

    pub fn read_more(&self) {
        let _ = self.read_more.send(());
    }

    /// Sets the terminal up. This is needed again after a stop, since the shell has then set it its own way.
    pub fn enter(&mut self) -> Result<()> {
        crossterm::terminal::disable_raw_mode()?;
        crossterm::terminal::enable_raw_mode()?;
        execute!(
            io::stdout(),
            EnterAlternateScreen,
            EnableBracketedPaste,
            crossterm::style::Print(ENABLE_CLICKS)
        )?;
        let size = self.screen.size()?;
        Ok(self.screen.resize(size.into())?)
    }

    pub fn suspend(&mut self) -> Result<()> {
        leave();
        // The whole process group is stopped, or a shell that started us through a script would go on waiting.
        rustix::process::kill_current_process_group(rustix::process::Signal::STOP)?;
        self.enter()
    }

    pub fn copy(&self, text: &str) -> Result<()> {
        Ok(execute!(io::stdout(), crossterm::clipboard::CopyToClipboard::to_clipboard_from(text))?)
    }

    pub fn edit(&mut self, position: &Position) -> Result<()> {
        let mut command = editor_command(position)?;
        // The input may have come through standard input.
        command.stdin(std::fs::File::options().read(true).write(true).open("/dev/tty")?);
        leave();
        IS_EDITING.store(true, Ordering::SeqCst);
        let status = command.status();
        let entered = self.enter();
        IS_EDITING.store(false, Ordering::SeqCst);
        entered?;
        let editor = command.get_program().display();
        let status = status.with_context(|| format!("cannot start {editor}; set EDITOR"))?;
        ensure!(status.success(), "{editor} ended with {status}");
        Ok(())
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        leave();
    }
}

fn leave() {
    let _ = execute!(
        io::stdout(),
        DisableMouseCapture,
        DisableBracketedPaste,
        LeaveAlternateScreen,
        cursor::Show
    );
    let _ = io::stdout().flush();
    let _ = crossterm::terminal::disable_raw_mode();
}

fn editor_command(position: &Position) -> Result<Command> {
    let editor = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| env::var(name).ok().filter(|editor| !editor.trim().is_empty()));
    let words = shlex::split(editor.as_deref().unwrap_or("vi")).unwrap_or_default();
    let (program, arguments) =
        words.split_first().context("EDITOR has a quote that is never closed")?;
    // The path is made absolute, so that a file named `+command` or `-option` is still a file.
    let file = std::path::absolute(&*position.file)?;
    let (line, column) = (position.line.max(1), position.column.max(1));
    let place = format!("{}:{line}:{column}", file.display());
    let mut command = Command::new(program);
    command.args(arguments);
    match program.rsplit('/').next().unwrap_or_default() {
        "code" | "codium" | "cursor" => command.args(["--goto", &place]),
        "hx" | "subl" | "zed" => command.arg(place),
        _ => command.arg(format!("+{line}")).arg(file),
    };
    Ok(command)
}
