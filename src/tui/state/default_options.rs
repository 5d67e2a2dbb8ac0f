//! Leaves the options that have their default values out of the list of steps.
//!
//! Logs and reproducers spell out every option, which buries the few that were set.

use std::sync::Arc;

use super::{App, TaskKind};
use crate::engine::{Ability, Engine, MLIR};
use crate::passes::{Catalog, syntax};
use crate::pipeline::Step;
use crate::timeline::Live;

impl App {
    /// All of a step's options count until its engine's catalog has been read.
    pub fn options_that_differ(&self, step: &Step) -> String {
        let pass = self.catalogs.get(judge(step)).and_then(|catalog| catalog.find(&step.name()));
        let options = step.options().unwrap_or_default();
        let differing = syntax::split_options(&options)
            .filter(|option| !pass.is_some_and(|pass| pass.is_default(option)));
        differing.collect::<Vec<_>>().join(" ")
    }
}

/// Reads the catalogs that the steps on screen need, once the run no longer competes for the engine.
pub(super) fn schedule(app: &mut App) {
    let App { doc, tasks, catalogs, layout, .. } = app;
    if !doc.run.progress.is_settled || doc.code.is_waiting {
        return;
    }
    // The parts of a named pipeline come without their defaults.
    let may_have_defaults = |step: &&Step| {
        step.pass().is_none_or(|pass| pass.pipeline_length.is_none())
            && step.options().is_some_and(|options| !options.is_empty())
    };
    let on_screen = doc.steps.on_screen(layout).filter_map(|state| doc.run.route.step(state));
    let engines: Vec<Engine> = on_screen.filter(may_have_defaults).map(judge).collect();
    for engine in engines {
        if catalogs.contains_key(engine) || !doc.steps.asked_engines.insert(engine) {
            continue;
        }
        // Without the catalog the list only shows more, so a failure is not worth a notice.
        let read = move |live: &Live, _: &_| Ok(live.engines().with_blank(engine, Catalog::read));
        tasks.start(TaskKind::Owned, read, move |app, catalog| {
            app.catalogs.extend(catalog.map(|catalog| (engine, Arc::new(catalog))));
        });
    }
}

/// The engine whose defaults count. A log or a tool does not tell its own.
fn judge(step: &Step) -> Engine {
    Some(step.action.engine()).filter(|engine| engine.can(Ability::HoldOps)).unwrap_or(&MLIR)
}
