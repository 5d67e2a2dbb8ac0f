//! A whole timeline as one HTML file that needs no network. `timeline.js` reads what is written here.

mod data;
mod lineage;
mod lines;
mod quant;
mod source;

use std::io::Write;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use anyhow::Result;
use base64::Engine;
use flate2::Compression;
use flate2::write::GzEncoder;

use crate::debug::lineage::History;
use crate::diff::Counts;
use crate::engine::protocol::{Frame, Inventory, View, ViewStyle, request};
use crate::export::Product;
use crate::pipeline::Note;
use crate::quant::FloatModel;
use crate::session::Session;
use crate::session::export::{ExportRequest, ExportStart, Exported};
use crate::session::generic_form::Fallback;
use crate::session::lineage::Lineage;
use crate::sync::both;
use crate::teach::summary;
use crate::timeline::stepper::{Stepper, Visit};
use crate::timeline::{Comparison, Outcome, Route, Snapshot, Walk};
use data::{GenericRows, PageData, StepData};
use lineage::LineageTable;
use lines::{Lines, StoredRow};
use quant::QuantTables;
use source::SourceText;

/// How far the passes may run ahead of the diffs.
const VIEWS_IN_HAND: usize = 2;
/// Each uses only those before it.
const SCRIPTS: [&str; 6] = [
    include_str!("timeline.js"),
    include_str!("elements.js"),
    include_str!("listing.js"),
    include_str!("panels.js"),
    include_str!("page.js"),
    include_str!("keys.js"),
];

struct Subject<'a> {
    route: &'a Route,
    source: SourceText<'a>,
    /// The last state to show.
    last: usize,
    notes: &'a [Note],
    float: Option<&'a FloatModel>,
}

/// What running the steps gave.
struct Timeline {
    /// They do not have their diffs yet.
    steps: Vec<StepData>,
    lineage: LineageTable,
    /// The last good state, if the module was ever quantized.
    quantized_state: Option<usize>,
}

/// A state that has a module of its own, compared with the last that had one.
struct StateDiff {
    state: usize,
    rows: Vec<StoredRow>,
    counts: Counts,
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
    let source = SourceText::new(&route.source)?;
    let subject = Subject { route, source, last: route.last_state(), notes, float: float.as_ref() };
    let loaded = walk.load(&route.source, true);
    Ok(html(&mut walk, loaded, &subject, |_, _| Ok(()))?.into())
}

/// The report of a session's steps. Its observer is told of each.
pub fn export_session(
    session: &mut Session,
    start: ExportStart,
    request: &ExportRequest,
) -> Result<Exported> {
    let ExportStart { route, state, loaded } = start;
    let float = request.float.as_deref().map(FloatModel::new);
    let notes = &session.project.recipe.notes;
    let source = SourceText::new(&route.source)?;
    let subject = Subject { route: &route, source, last: state, notes, float: float.as_ref() };
    let mut has_failed = loaded.went_wrong();
    let page = html(&mut session.walk, loaded, &subject, |state, outcome| {
        has_failed |= outcome.went_wrong();
        session.observer.step_ended(&route, state, outcome)
    })?;
    Ok(Exported { product: Some(page.into()), has_failed })
}

/// `walk` has loaded the input, following its ops, and `loaded` came of that.
/// `seen` gets the outcome of each step.
fn html(
    walk: &mut Walk,
    loaded: Outcome,
    subject: &Subject,
    seen: impl FnMut(usize, &Outcome) -> Result<()>,
) -> Result<String> {
    let (route, (views, to_compare)) = (subject.route, mpsc::sync_channel(VIEWS_IN_HAND));
    let (diffs, timeline) =
        both(|| compare(to_compare), || run(walk, loaded, subject, seen, views));
    let (diffs, Timeline { mut steps, lineage, quantized_state }) = (diffs?, timeline?);
    let mut earlier = None;
    for StateDiff { state, rows, counts, needs_generic_form } in diffs {
        (steps[state].rows, steps[state].counts) = (Some(rows), Some(counts));
        if let Some(before) = earlier.replace(state)
            && needs_generic_form
            && !route.has_text_at(state)
        {
            steps[state].generic = Some(in_generic_form(walk, route, before, state)?);
        }
    }
    let quant = quantized_state.map(|state| QuantTables::new(walk, subject, state));
    let (title, version) = (route.source.input.short_name(), env!("CARGO_PKG_VERSION"));
    page(&PageData { title, version, source: subject.source.data(), steps, lineage, quant })
}

/// Runs and traces the steps, and sends each new module to `views`.
fn run(
    walk: &mut Walk,
    loaded: Outcome,
    subject: &Subject,
    mut seen: impl FnMut(usize, &Outcome) -> Result<()>,
    views: SyncSender<(usize, View)>,
) -> Result<Timeline> {
    let route = subject.route;
    let mut lineage = Lineage::new(route, [], History::default());
    if loaded.succeeded() {
        walk.prepare(&route.plan)?;
        lineage.start_tracing(walk)?;
    }
    let mut stepper = Stepper::from_input(route, loaded, subject.last);
    let (mut steps, mut shown, mut is_quantized) = (Vec::new(), None::<Inventory>, false);
    while let Some(Visit { state, outcome }) = lineage.visit(&mut stepper, walk)? {
        let mut step = StepData::new(subject, state, outcome.as_ref());
        outcome.iter().filter(|_| state > 0).try_for_each(|outcome| seen(state, outcome))?;
        if outcome.is_some_and(|outcome| {
            outcome.has_module() && (shown.is_none() || outcome.report.changed)
        }) {
            lineage.label(walk, state);
            views.send((state, walk.ask(request::View(ViewStyle::default()))?))?;
            let inventory = walk.inventory()?;
            let dialects = inventory.by_dialect().into_iter();
            step.dialects =
                Some(dialects.map(|(dialect, count)| (dialect.into(), count)).collect());
            step.summary = shown.as_ref().map(|before| summary(before, &inventory));
            is_quantized |= inventory.may_be_quantized();
            shown = Some(inventory);
        }
        steps.push(step);
    }
    steps.extend(stepper.unreached().map(|state| StepData::new(subject, state, None)));
    let last_good = stepper.failed().map_or(Some(subject.last), |failed| failed.checked_sub(1));
    Ok(Timeline {
        steps,
        lineage: LineageTable::new(&lineage.history, &subject.source),
        quantized_state: last_good.filter(|_| is_quantized),
    })
}

fn compare(views: Receiver<(usize, View)>) -> Result<Vec<StateDiff>> {
    let (mut lines, mut earlier) = (Lines::default(), None);
    let compare = |(state, view)| {
        let after = Arc::new(Snapshot::new(view)?);
        let before = earlier.replace(after.clone()).unwrap_or_else(|| after.clone());
        let comparison = Comparison::new(before, after);
        Ok(StateDiff {
            state,
            rows: lines.advance(&comparison),
            counts: comparison.diff.counts,
            needs_generic_form: Fallback::of(&comparison, true).is_some(),
        })
    };
    views.into_iter().map(compare).collect()
}

/// A report is for other people, and folders tell whose machine it was made on.
fn without_folders(mut frame: Frame) -> Frame {
    if let Some(position) = &mut frame.position {
        position.file = position.file.rsplit(['/', '\\']).next().unwrap_or_default().into();
    }
    frame
}

/// Runs the steps again in another worker, to print two states that `owner` has gone past.
fn in_generic_form(
    owner: &Walk,
    route: &Route,
    before: usize,
    after: usize,
) -> Result<GenericRows> {
    let (style, mut walk) =
        (ViewStyle::default().in_generic_form(), owner.sibling(route.source.engine)?);
    walk.replay(route, None, before, true)?;
    let first = Arc::new(walk.snapshot(style)?);
    walk.replay(route, Some(before), after, true)?;
    let (second, mut lines) = (Arc::new(walk.snapshot(style)?), Lines::default());
    Ok(GenericRows {
        before: lines.advance(&Comparison::new(first.clone(), first.clone())),
        diff: lines.advance(&Comparison::new(first, second)),
    })
}

/// In base64, no text of the user's can be taken for markup.
fn page(data: &PageData) -> Result<String> {
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed.write_all(&serde_json::to_vec(data)?)?;
    let packed = base64::engine::general_purpose::STANDARD.encode(packed.finish()?);
    let script = SCRIPTS.concat();
    let page = include_str!("page.html").replace("/*style*/", include_str!("page.css"));
    Ok(page.replace("/*script*/", &script).replace("/*data*/", &packed))
}
