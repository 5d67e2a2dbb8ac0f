//! Reduces the failure to a small reproducer.

use std::path::Path;

use super::files::confirm_replacing;
use crate::debug::reduce;
use crate::text::plural;
use crate::timeline::Live;
use crate::tui::state::{App, Pager, TaskContext, TaskKind};

pub fn reduce(app: &mut App) {
    if app.tasks.is_pending(TaskKind::Reduce) {
        return app.say("it is being reduced; Esc stops that and keeps the best so far");
    }
    if app.doc.run.first_failure().is_none() {
        return app.say("no step has failed, so there is nothing to reduce");
    }
    let path = Path::new(app.doc.project.input.short_name().trim_matches(['<', '>']))
        .with_extension("reduced.mlir");
    confirm_replacing(app, &path.clone(), move |app| start(app, &path));
}

fn start(app: &mut App, path: &Path) {
    let Some(failure) = app
        .doc
        .run
        .first_failure()
        .and_then(|state| Some((state, app.doc.run.outcome(state)?.clone())))
    else {
        return;
    };
    let route = app.doc.run.route.clone();
    let destination = reduce::destination(path, &app.doc.project.files());
    let work = move |live: &Live, task: &TaskContext| {
        task.set_status("reducing".into());
        let mut progress = |size, tests| {
            task.set_status(format!("reducing: {size} after {}", plural(tests, "test")))
        };
        let destination = destination?;
        let mut walk = live.blank(&route)?;
        walk.set_cancel_token(&task.cancel_token);
        let reduction = reduce::reduce(walk, &route, failure, &destination, &mut progress)?;
        let written = std::fs::read(&destination.path).unwrap_or_default();
        let text =
            format!("{reduction}.\n\n{}\n{}", reduction.report, String::from_utf8_lossy(&written));
        Ok((destination, text))
    };
    app.tasks.start(TaskKind::Reduce, work, |app, (destination, text)| {
        Pager::open(app, format!("Wrote {destination}"), text)
    });
}
