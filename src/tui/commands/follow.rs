//! Commands that narrow every step to one op, layer or function.

use crate::debug::following::{FollowRequest, Subject};
use crate::tui::state::{App, Follower, Prompt};

pub fn toggle(app: &mut App) {
    if let Some(follower) = app.doc.follower.take() {
        return app.say(format!("no longer following {}", follower.name()));
    }
    if !app.view.shows_step() {
        return app.say("Esc goes back to the steps, where ops can be followed");
    }
    // Tracing gives the ops of a text their IDs, so the op is looked up only then.
    if app.doc.run.route.has_text() && !app.doc.lineage.is_whole() {
        app.doc.lineage.want(&app.tasks);
        app.doc.lineage.when_traced = Some(Box::new(follow_cursor));
        return app.say("tracing every op through the steps…");
    }
    follow_cursor(app);
}

pub fn by_name(app: &mut App) {
    let code = &app.doc.code;
    let layer = code.comparison.as_ref().zip(code.cursor_line()).and_then(|(comparison, line)| {
        let layer = comparison.snapshots[code.cursor.side].layer_at(line)?;
        Some(layer.rsplit_once('/').map_or(layer, |(scope, _)| scope).to_owned())
    });
    let default =
        layer.as_ref().map(|layer| format!("\n\nEnter alone follows {layer}.")).unwrap_or_default();
    let prompt = Prompt::new("Follow", "", move |app, text| {
        let text = layer.filter(|_| text.trim().is_empty()).unwrap_or_else(|| text.trim().into());
        app.doc.follow_named(text);
    });
    let help = format!(
        "A layer's name or a part of it, an op's name such as tf.Conv2D, a @function, or a %value of the input.{default}"
    );
    Prompt { help, ..prompt }.open(app);
}

fn follow_cursor(app: &mut App) {
    let (doc, side) = (&app.doc, app.doc.code.cursor.side);
    let place = doc.code.comparison.as_ref().zip(doc.code.cursor_line());
    let Some(subject) =
        place.and_then(|(comparison, line)| Subject::at_line(&comparison.snapshots[side], line))
    else {
        return app.say("the cursor is on no op");
    };
    let key = doc.run.route.keys[doc.compared(doc.state)[side]];
    app.notice = None;
    app.doc.follower = Some(Follower::new(FollowRequest::Ops(subject, key)));
}
