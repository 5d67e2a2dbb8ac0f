//! Installs a missing engine without leaving the workbench.

use super::reload;
use crate::engine::install::install;
use crate::tui::state::{App, Reload, TaskContext, TaskKind};

pub fn install_engine(app: &mut App) {
    let Some(engine) = app.doc.missing_engine() else { return app.say("no engine is missing") };
    if app.tasks.is_pending(TaskKind::Install) {
        return;
    }
    let work = move |_: &_, task: &TaskContext| {
        task.set_status(format!("installing {}", engine.name));
        install(engine, &[], &mut |phase, done, size| {
            task.set_status(format!("{phase} {}%", done * 100 / size.max(1)))
        })
    };
    app.tasks.start(TaskKind::Install, work, move |app, _| {
        app.say(format!("installed {}", engine.name));
        app.doc.missing = None;
        app.doc.live.retry();
        reload(app, Reload::Input);
    });
}
