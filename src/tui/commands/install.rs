//! Installs a missing engine without leaving the workbench.

use super::files;
use crate::engine::install::install;
use crate::tui::state::{App, Event};

pub fn install_engine(app: &mut App) {
    let Some(engine) = app.missing_engine() else { return app.say("no engine is missing") };
    if app.installation.is_some() {
        return;
    }
    app.installation = Some(format!("installing {}", engine.name));
    let events = app.events.clone();
    // Not a task that leaving waits for: an installation that is cut off leaves nothing behind.
    std::thread::spawn(move || {
        let installed = install(engine, &[], &mut |task, done, size| {
            let progress = format!("{task} {}%", done * 100 / size.max(1));
            let _ = events.send(Event::Done(Box::new(|app| app.installation = Some(progress))));
        });
        let _ = events.send(Event::Done(Box::new(move |app| {
            app.installation = None;
            match installed {
                Ok(_) => {
                    app.say(format!("installed {}", engine.name));
                    app.missing = None;
                    app.live.retry();
                    files::reload(app);
                }
                Err(error) => app.complain(format!("{error:#}")),
            }
        })));
    });
}
