//! A whole timeline as one HTML file that needs no network. `timeline.js` reads what is written here.

mod chart;
mod column;
mod data;
mod following;
mod layout;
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

use crate::debug::following::FollowRequest;
use crate::debug::lineage::History;
use crate::debug::transition::Transition;
use crate::diff::{Side, Sides};
use crate::engine::protocol::{Frame, Inventory, View, ViewStyle, request};
use crate::export::Product;
use crate::pipeline::Note;
use crate::quant::FloatModel;
use crate::session::Session;
use crate::session::export::{ExportRequest, ExportStart, Exported};
use crate::session::following::resolve;
use crate::session::generic_form::Fallback;
use crate::session::lineage::Lineage;
use crate::sync::both;
use crate::teach::summary;
use crate::timeline::stepper::{Stepper, Visit};
use crate::timeline::{Comparison, Outcome, Route, Snapshot, Walk};
use chart::Chart;
use data::{GenericRows, PageData, StepData};
use following::FollowIndex;
use layout::Layout;
use lineage::LineageTable;
use lines::{Lines, StoredRow};
use quant::QuantTables;
use source::SourceText;

/// How far the passes may run ahead of the diffs.
const VIEWS_IN_HAND: usize = 2;
/// This many ops have their lineage held at a time.
const BATCH: usize = 2048;
/// Each uses only those before it.
const SCRIPTS: [&str; 7] = [
    include_str!("timeline.js"),
    include_str!("lineage.js"),
    include_str!("elements.js"),
    include_str!("listing.js"),
    include_str!("panels.js"),
    include_str!("page.js"),
    include_str!("keys.js"),
];

struct Scope<'a> {
    route: &'a Route,
    source: SourceText<'a>,
    /// The last state to show.
    last: usize,
    notes: &'a [Note],
    float: Option<&'a FloatModel>,
    /// What the page follows when it opens.
    follow: Option<&'a FollowRequest>,
}

/// What running the steps gave.
struct Timeline {
    /// They do not have their diffs yet.
    steps: Vec<StepData>,
    history: History,
    lineage: LineageTable,
    /// The last good state, if the module was ever quantized.
    quantized_state: Option<usize>,
}

/// A state that has a module of its own, compared with the last that had one.
struct StateDiff {
    state: usize,
    rows: Vec<StoredRow>,
    /// It is `None` if the step has to be compared in generic form.
    layout: Option<Layout>,
}

/// A state that has a module of its own, and what led there from the last that had one.
struct StateView {
    state: usize,
    view: View,
    transition: Option<Transition>,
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
    let (last, follow) = (route.last_state(), request.follow.as_ref());
    let scope = Scope { route, source, last, notes, float: float.as_ref(), follow };
    let loaded = walk.load(&route.source, true);
    Ok(html(&mut walk, loaded, &scope, |_, _| Ok(()))?.into())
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
    let (last, follow) = (state, request.follow.as_ref());
    let scope = Scope { route: &route, source, last, notes, float: float.as_ref(), follow };
    let mut has_failed = loaded.went_wrong();
    let page = html(&mut session.walk, loaded, &scope, |state, outcome| {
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
    scope: &Scope,
    seen: impl FnMut(usize, &Outcome) -> Result<()>,
) -> Result<String> {
    let (route, (views, to_compare)) = (scope.route, mpsc::sync_channel(VIEWS_IN_HAND));
    let mut index = FollowIndex::default();
    let (diffs, timeline) =
        both(|| compare(route, to_compare, &mut index), || run(walk, loaded, scope, seen, views));
    let (diffs, Timeline { mut steps, history, lineage, quantized_state }) = (diffs?, timeline?);
    // An input that does not parse has no ops to follow, and the page says why.
    let follow = scope.follow.filter(|_| !history.0.is_empty());
    let opening =
        follow.map(|request| resolve(request.clone(), walk, route, &history)).transpose()?;
    let mut earlier = None;
    for StateDiff { state, rows, layout } in diffs {
        let step = &mut steps[state];
        (step.rows, step.layout) = (Some(rows), layout);
        if let Some(before) = earlier.replace(state)
            && step.layout.is_none()
        {
            let comparison = in_generic_form(walk, route, &history, before, state)?;
            comparison.snapshots.0.iter().for_each(|snapshot| index.note_ops(snapshot));
            index.note_changes(state, &comparison);
            step.layout = Some(Layout::new(&comparison.diff));
            step.generic = Some(GenericRows::new(&comparison));
        }
    }
    let following = index.into_table(&history, opening);
    let quant = quantized_state.map(|state| QuantTables::new(walk, scope, state));
    let (title, version) = (route.source.input.short_name(), env!("CARGO_PKG_VERSION"));
    let (source, chart) = (scope.source.data(), Chart::new(&steps));
    page(&PageData { title, version, source, chart, steps, lineage, following, quant })
}

/// Runs and traces the steps, and sends each new module to `views`.
fn run(
    walk: &mut Walk,
    loaded: Outcome,
    scope: &Scope,
    mut seen: impl FnMut(usize, &Outcome) -> Result<()>,
    views: SyncSender<StateView>,
) -> Result<Timeline> {
    let route = scope.route;
    let mut lineage = Lineage::new(route, [], History::default());
    if loaded.succeeded() {
        walk.prepare(&route.plan)?;
        lineage.start_tracing(walk)?;
    }
    let mut stepper = Stepper::from_input(route, loaded, scope.last);
    let (mut steps, mut shown, mut is_quantized) = (Vec::new(), None::<Inventory>, false);
    let mut earlier = None;
    while let Some(Visit { state, outcome }) = lineage.visit(&mut stepper, walk)? {
        let mut step = StepData::new(scope, state, outcome.as_ref());
        outcome.iter().filter(|_| state > 0).try_for_each(|outcome| seen(state, outcome))?;
        if outcome.is_some_and(|outcome| {
            outcome.has_module() && (shown.is_none() || outcome.report.changed)
        }) {
            lineage.history.label(walk, state);
            let view = walk.ask(request::View(ViewStyle::default()))?;
            let transition = earlier
                .replace(state)
                .and_then(|before| Transition::of_history(&lineage.history, route, before..=state));
            views.send(StateView { state, view, transition })?;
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
    steps.extend(stepper.unreached().map(|state| StepData::new(scope, state, None)));
    let last_good = stepper.failed().map_or(Some(scope.last), |failed| failed.checked_sub(1));
    Ok(Timeline {
        steps,
        lineage: LineageTable::new(&lineage.history, &scope.source),
        history: lineage.history,
        quantized_state: last_good.filter(|_| is_quantized),
    })
}

fn compare(
    route: &Route,
    views: Receiver<StateView>,
    index: &mut FollowIndex,
) -> Result<Vec<StateDiff>> {
    let (mut lines, mut earlier) = (Lines::default(), None);
    let compare = |StateView { state, view, transition }| {
        let after = Arc::new(Snapshot::new(view)?);
        let before = earlier.replace(after.clone());
        let is_first = before.is_none();
        let comparison = laid_out(transition, Sides([before.unwrap_or(after.clone()), after]));
        let is_shown =
            is_first || route.has_text_at(state) || Fallback::of(&comparison, true).is_none();
        index.note_ops(&comparison.snapshots[Side::After]);
        if is_shown {
            index.note_changes(state, &comparison);
        }
        let layout = is_shown.then(|| Layout::new(&comparison.diff));
        Ok(StateDiff { state, rows: lines.advance(&comparison), layout })
    };
    views.into_iter().map(compare).collect()
}

fn laid_out(transition: Option<Transition>, snapshots: Sides<Arc<Snapshot>>) -> Comparison {
    match (transition, snapshots) {
        (Some(transition), snapshots) => transition.compare(snapshots),
        (None, Sides([before, after])) => Comparison::new(before, after),
    }
}

/// Maps the items in order on two threads, and holds only a batch of the results at a time.
fn in_batches<T: Sync, U: Send>(
    items: &[T],
    map: impl Fn(&T) -> U + Sync,
) -> impl Iterator<Item = U> {
    items.chunks(BATCH).flat_map(move |batch| {
        let (first, second) = batch.split_at(batch.len() / 2);
        let map_all = |items: &[T]| Vec::from_iter(items.iter().map(&map));
        let (first, second) = both(|| map_all(first), || map_all(second));
        first.into_iter().chain(second)
    })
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
    history: &History,
    before: usize,
    after: usize,
) -> Result<Comparison> {
    let (style, mut walk) =
        (ViewStyle::default().in_generic_form(), owner.sibling(route.source.engine)?);
    walk.replay(route, None, before, true)?;
    let first = Arc::new(walk.snapshot(style)?);
    walk.replay(route, Some(before), after, true)?;
    let second = Arc::new(walk.snapshot(style)?);
    Ok(laid_out(Transition::of_history(history, route, before..=after), Sides([first, second])))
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
