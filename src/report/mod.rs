//! A whole timeline as one HTML file that needs no network. `page.js` reads what is written here.

mod lines;
mod quant;

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use base64::Engine;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::debug::lineage::{Chapter, History};
use crate::engine::protocol::{Diagnostic, Frame, Inventory, ViewStyle};
use crate::pipeline::Note;
use crate::quant::FloatModel;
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

/// What the next step is compared with.
struct Shown {
    state: usize,
    snapshot: Arc<Snapshot>,
    inventory: Inventory,
}

/// `walk` has no module. `seen` gets each state's outcome.
pub fn html(
    mut walk: Walk,
    subject: &Subject,
    mut seen: impl FnMut(usize, &Outcome) -> Result<()>,
) -> Result<String> {
    let route = subject.route;
    let (mut steps, mut history, mut lines) = (Vec::new(), History::default(), Lines::default());
    let (mut shown, mut good, mut is_quantized) = (None::<Shown>, None, false);
    for state in 0..=subject.last {
        let (outcome, chapter) = match state {
            0 => start(&mut walk, route)?,
            _ if good != Some(state - 1) => (None, Chapter::default()),
            _ => Chapter::of_step(&mut walk, route, state)?,
        };
        if outcome.as_ref().map_or(good.is_some_and(|good| good + 1 == state), Outcome::succeeded) {
            good = Some(state);
        }
        let mut step = describe(subject, state, outcome.as_ref(), &chapter);
        history.0.push(chapter.into());
        outcome.iter().try_for_each(|outcome| seen(state, outcome))?;
        if outcome.is_some_and(|own| own.has_module() && (shown.is_none() || own.report.changed)) {
            walk.text().into_iter().for_each(|text| text.labels = history.labels(state));
            let (snapshot, inventory) =
                (Arc::new(walk.snapshot(ViewStyle::default())?), walk.inventory()?);
            let before = shown.as_ref().map_or(snapshot.clone(), |own| own.snapshot.clone());
            let comparison = Comparison::new(before, snapshot.clone());
            step["rows"] = lines.advance(&comparison);
            (step["counts"], step["dialects"]) =
                (json!(comparison.diff.counts), json!(inventory.by_dialect()));
            if let Some(before) = &shown {
                step["summary"] = summary(&before.inventory, &inventory).into();
                // Invalid IR prints only in generic form, and custom syntax may hide a change.
                if (snapshot.is_invalid || comparison.diff.is_empty()) && !route.has_text_at(state)
                {
                    step["generic"] = in_generic_form(&mut walk, route, before.state)?;
                }
            }
            is_quantized |= inventory.may_be_quantized();
            shown = Some(Shown { state, snapshot, inventory });
        }
        steps.push(step);
    }
    let quant = good.filter(|_| is_quantized).map(|state| quant::tables(&walk, subject, state));
    let data = json!({
        "title": route.source.input.short_name(),
        "version": env!("CARGO_PKG_VERSION"),
        "steps": steps,
        "quant": quant.map(|tables| tables.unwrap_or_else(|error| json!({ "lines": [format!("{error:#}")], "tables": [] }))),
    });
    page(&data)
}

fn start(walk: &mut Walk, route: &Route) -> Result<(Option<Outcome>, Chapter)> {
    let loaded = walk.load(&route.source, true);
    let chapter =
        loaded.succeeded().then(|| walk.prepare(&route.plan).and_then(|_| Chapter::of_start(walk)));
    Ok((Some(loaded), chapter.transpose()?.unwrap_or_default()))
}

fn describe(
    subject: &Subject,
    state: usize,
    outcome: Option<&Outcome>,
    chapter: &Chapter,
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
fn in_generic_form(walk: &mut Walk, route: &Route, before: usize) -> Result<Value> {
    let (style, mut earlier) =
        (ViewStyle { generic: true, locations: false }, walk.sibling(route.source.engine)?);
    earlier.replay(route, None, before, true)?;
    let (before, mut lines) = (Arc::new(earlier.snapshot(style)?), Lines::default());
    let comparisons = [before.clone(), Arc::new(walk.snapshot(style)?)]
        .map(|after| Comparison::new(before.clone(), after));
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
