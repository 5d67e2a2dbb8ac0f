//! Reduces the failure to a small reproducer.

use std::path::Path;

use super::files::confirm_replacing;
use crate::debug::reduce;
use crate::text::plural;
use crate::timeline::{CancelToken, Live};
use crate::tui::state::{App, Event, Pager};

pub fn reduce(app: &mut App) {
    if app.reducing.is_some() {
        return app.say("it is being reduced; Esc stops that and keeps the best so far");
    }
    if app.first_failure().is_none() {
        return app.say("no step has failed, so there is nothing to reduce");
    }
    let path = Path::new(app.project.input.short_name().trim_matches(['<', '>']))
        .with_extension("reduced.mlir");
    confirm_replacing(app, &path.clone(), move |app| start(app, &path));
}

fn start(app: &mut App, path: &Path) {
    let Some(failure) =
        app.first_failure().and_then(|state| Some((state, app.outcome(state)?.clone())))
    else {
        return;
    };
    let (route, cancel_token, events) =
        (app.route.clone(), CancelToken::default(), app.events.clone());
    let destination = reduce::destination(path, &app.project.files());
    app.reducing = Some((cancel_token.clone(), "reducing".into()));
    let work = move |live: &Live| {
        let mut progress = |size, tests| {
            let text = format!("reducing: {size} after {}", plural(tests, "test"));
            let _ = events.send(Event::Done(Box::new(|app| {
                app.reducing.iter_mut().zip([text]).for_each(|(own, text)| own.1 = text)
            })));
        };
        Ok(destination.and_then(|destination| {
            let mut walk = live.blank(&route)?;
            walk.set_cancel_token(&cancel_token);
            Ok((reduce::reduce(walk, &route, failure, &destination, &mut progress)?, destination))
        }))
    };
    app.in_background(work, |app, reduced| {
        app.reducing = None;
        match reduced {
            Ok((reduction, destination)) => {
                let text = std::fs::read(&destination.path).unwrap_or_default();
                let text = format!(
                    "{reduction}.\n\n{}\n{}",
                    reduction.report,
                    String::from_utf8_lossy(&text)
                );
                Pager::open(app, format!("Wrote {destination}"), text);
            }
            Err(error) => app.report(&error),
        }
    });
}
