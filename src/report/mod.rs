//! A whole timeline as one HTML file that needs no network. `page.js` reads what is written here.

mod lines;
mod quant;

use std::io::Write;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use anyhow::Result;
use base64::Engine;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::debug::lineage::{History, StepLineage};
use crate::diff::Counts;
use crate::engine::protocol::{Diagnostic, Frame, Inventory, View, ViewStyle, request};
use crate::export::Product;
use crate::pipeline::Note;
use crate::quant::FloatModel;
use crate::session::export::ExportRequest;
use crate::sync::both;
use crate::teach::summary;
use crate::text::shortened;
use crate::timeline::{Comparison, Outcome, Route, Snapshot, Status, Walk};
use lines::Lines;

/// A message may quote a constant, and weights are left out.
const LONGEST_MESSAGE: usize = 600;
const MOST_DIAGNOSTICS: usize = 200;
const LONGEST_OUTPUT: usize = 8000;

pub struct Subject<'a> {
    pub route: &'a Route,
    /// The last state to show.
    pub last: usize,
    pub notes: &'a [Note],
    pub float: Option<&'a FloatModel>,
}

/// How far the passes may run ahead of the diffs.
const VIEWS_IN_HAND: usize = 2;

/// A state that has a module of its own, compared with the last that had one.
struct Drawn {
    state: usize,
    rows: Value,
    counts: Counts,
    /// Invalid IR prints only in generic form, and custom syntax may hide a change.
    needs_generic_form: bool,
}

/// The report of all of a route's steps, for a walk that has no module yet.
pub fn export(
    mut walk: Walk,
    route: &Route,
    notes: &[Note],
    request: &ExportRequest,
) -> Result<Product> {
    let float = request.float.as_deref().map(FloatModel::new);
    let subject = Subject { route, last: route.last_state(), notes, float: float.as_ref() };
    let loaded = walk.load(&route.source, true);
    Ok(html(&mut walk, loaded, &subject, |_, _| Ok(()))?.into())
}

/// `walk` has loaded the input, following its ops, and `loaded` came of that.
/// `seen` gets the outcome of each step.
pub fn html(
    walk: &mut Walk,
    loaded: Outcome,
    subject: &Subject,
    seen: impl FnMut(usize, &Outcome) -> Result<()>,
) -> Result<String> {
    let (route, (views, to_draw)) = (subject.route, mpsc::sync_channel(VIEWS_IN_HAND));
    let (drawn, ran) = both(|| draw(to_draw), || run(walk, loaded, subject, seen, views));
    let (drawn, (mut steps, quantized)) = (drawn?, ran?);
    let mut earlier = None;
    for Drawn { state, rows, counts, needs_generic_form } in drawn {
        (steps[state]["rows"], steps[state]["counts"]) = (rows, json!(counts));
        if let Some(before) = earlier.replace(state)
            && needs_generic_form
            && !route.has_text_at(state)
        {
            steps[state]["generic"] = in_generic_form(walk, route, before, state)?;
        }
    }
    let quant = quantized.map(|state| quant::tables(walk, subject, state));
    let mut data = json!({
        "title": route.source.input.short_name(),
        "version": env!("CARGO_PKG_VERSION"),
        "quant": quant.map(|tables| tables.unwrap_or_else(|error| json!({ "lines": [format!("{error:#}")], "tables": [] }))),
    });
    // `json!` would copy them.
    data["steps"] = Value::Array(steps);
    page(&data)
}

/// Returns the steps without their diffs, and the last good state if the module was ever quantized.
fn run(
    walk: &mut Walk,
    loaded: Outcome,
    subject: &Subject,
    mut seen: impl FnMut(usize, &Outcome) -> Result<()>,
    views: SyncSender<(usize, View)>,
) -> Result<(Vec<Value>, Option<usize>)> {
    let (route, mut loaded) = (subject.route, Some(loaded));
    let (mut steps, mut history) = (Vec::new(), History::default());
    let (mut shown, mut good, mut is_quantized) = (None::<Inventory>, None, false);
    for state in 0..=subject.last {
        let (outcome, chapter) = match loaded.take() {
            Some(loaded) if loaded.succeeded() => {
                walk.prepare(&route.plan)?;
                (Some(loaded), StepLineage::of_start(walk)?)
            }
            None if good == Some(state - 1) => StepLineage::of_step(walk, route, state)?,
            failed => (failed, StepLineage::default()),
        };
        if outcome.as_ref().map_or(good.is_some_and(|good| good + 1 == state), Outcome::succeeded) {
            good = Some(state);
        }
        let mut step = describe(subject, state, outcome.as_ref(), &chapter);
        history.0.push(chapter.into());
        outcome.iter().filter(|_| state > 0).try_for_each(|outcome| seen(state, outcome))?;
        if outcome.is_some_and(|own| own.has_module() && (shown.is_none() || own.report.changed)) {
            walk.text().into_iter().for_each(|text| text.label(history.labels(state)));
            views.send((state, walk.ask(request::View(ViewStyle::default()))?))?;
            let inventory = walk.inventory()?;
            step["dialects"] = json!(inventory.by_dialect());
            if let Some(before) = &shown {
                step["summary"] = summary(before, &inventory).into();
            }
            is_quantized |= inventory.may_be_quantized();
            shown = Some(inventory);
        }
        steps.push(step);
    }
    Ok((steps, good.filter(|_| is_quantized)))
}

fn draw(views: Receiver<(usize, View)>) -> Result<Vec<Drawn>> {
    let (mut lines, mut earlier) = (Lines::default(), None);
    let draw = |(state, view)| {
        let after = Arc::new(Snapshot::new(view)?);
        let before = earlier.replace(after.clone()).unwrap_or_else(|| after.clone());
        let (is_invalid, comparison) = (after.is_invalid, Comparison::new(before, after));
        Ok(Drawn {
            state,
            rows: lines.advance(&comparison),
            counts: comparison.diff.counts,
            needs_generic_form: is_invalid || comparison.diff.is_empty(),
        })
    };
    views.into_iter().map(draw).collect()
}

fn describe(
    subject: &Subject,
    state: usize,
    outcome: Option<&Outcome>,
    chapter: &StepLineage,
) -> Value {
    let (route, step) = (subject.route, subject.route.step(state));
    let notes =
        subject.notes.iter().filter(|note| route.plan.state_named(&note.step) == Some(state));
    let said = outcome.map_or(&[][..], |outcome| &outcome.report.diagnostics);
    let mut worst: Vec<&Diagnostic> = said.iter().collect();
    worst.sort_by_key(|said| said.severity);
    let diagnostic = |said: &&Diagnostic| {
        json!({
            "severity": said.severity,
            "message": shortened(&said.message, LONGEST_MESSAGE),
            "place": said.frames.first().map(without_folders),
            "ops": said.op_ids,
        })
    };
    // Only a crash's stack is wanted: a pass may print the whole module.
    let stack = outcome
        .filter(|own| own.death.is_some())
        .map(|own| String::from_utf8_lossy(&own.output.stderr));
    json!({
        "name": step.map_or("input".into(), |step| step.name()),
        "options": step.and_then(|step| step.options()),
        "groups": step.map(|step| Vec::from_iter(step.groups().into_iter().filter(|own| **own != *"any")).join(" › ")),
        "status": outcome.map_or(Status::Skipped, Outcome::status),
        "ops": outcome.and_then(|outcome| outcome.report.op_count),
        "ms": outcome.map(|outcome| outcome.report.time.as_secs_f32() * 1e3),
        "notes": Vec::from_iter(notes.map(|note| note.ask.iter().chain([&note.text]).cloned().collect::<Vec<_>>().join(" "))),
        "diagnostics": Vec::from_iter(worst.iter().take(MOST_DIAGNOSTICS).map(diagnostic)),
        "unlisted": said.len().saturating_sub(MOST_DIAGNOSTICS),
        "stack": stack.map(|stack| shortened(&stack, LONGEST_OUTPUT).into_owned()),
        "links": Vec::from_iter(chapter.links().iter().flat_map(|link| [link.from, link.to, link.is_guess.into()])),
    })
}

/// A report is for other people, and folders tell whose machine it was made on.
fn without_folders(frame: &Frame) -> String {
    let mut frame = frame.clone();
    if let Some(position) = &mut frame.position {
        position.file = position.file.rsplit(['/', '\\']).next().unwrap_or_default().into();
    }
    frame.to_string()
}

/// The rows of the text before, then those of the diff.
fn in_generic_form(owner: &Walk, route: &Route, before: usize, after: usize) -> Result<Value> {
    let (style, mut walk) =
        (ViewStyle { generic: true, locations: false }, owner.sibling(route.source.engine)?);
    walk.replay(route, None, before, true)?;
    let (first, mut lines) = (Arc::new(walk.snapshot(style)?), Lines::default());
    walk.replay(route, Some(before), after, true)?;
    let comparisons = [first.clone(), Arc::new(walk.snapshot(style)?)]
        .map(|own| Comparison::new(first.clone(), own));
    Ok(comparisons.iter().map(|own| lines.advance(own)).collect())
}

/// In base64, no text of the user's can be taken for markup.
fn page(data: &Value) -> Result<String> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(&serde_json::to_vec(data)?)?;
    let packed = base64::engine::general_purpose::STANDARD.encode(packed.finish()?);
    let script = [include_str!("timeline.js"), include_str!("page.js")].concat();
    let page = include_str!("page.html").replace("/*style*/", include_str!("page.css"));
    Ok(page.replace("/*script*/", &script).replace("/*data*/", &packed))
}
