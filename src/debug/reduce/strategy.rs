//! The order of the cuts: whatever makes the later tests quickest comes first.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use super::tester::{Case, Tester};
use super::text_cuts;
use crate::engine::protocol::{Bytes, Cut, CutJob, Diagnostic, PrintFlags, request};
use crate::ir::{ItemId, Outline};
use crate::pipeline::Plan;
use crate::timeline::Walk;

const CUTS: [Cut; 7] = [
    Cut::Ops,
    Cut::Results,
    Cut::Bypass,
    Cut::Regions,
    Cut::Blocks,
    Cut::Arguments,
    Cut::Attributes,
];
/// One pass is worth this many more lines than the module had before all the passes.
const LINES_FOR_ONE_PASS: usize = 20;

/// A module with more lines is not worth taking through the earlier passes in every test.
const MOST_LINES_FOR_ALL_PASSES: usize = 100;
/// Dropping passes takes some tests for each, and each test runs them all. iree-compile has over 500.
const MOST_PASSES_TO_DROP: usize = 300;

pub fn shrink(tester: &mut Tester) {
    if tester.best.plan.steps.len() > MOST_PASSES_TO_DROP {
        skip_to_last_pass(tester);
    }
    keep_the_failing_function(tester);
    replace_weights(tester);
    tester.offer(text_cuts::without_comments(&tester.best.text));
    cut_text(tester, text_cuts::top_level);
    drop_passes(tester);
    if tester.best.lines() > MOST_LINES_FOR_ALL_PASSES {
        skip_to_last_pass(tester);
    }
    shrink_module(tester);
    drop_passes(tester);

    let early = tester.best.clone();
    if skip_to_last_pass(tester) {
        shrink_module(tester);
        if tester.best.lines() > early.lines() + LINES_FOR_ONE_PASS {
            tester.best = early;
        }
    }
}

/// Tries to cut all places at once, then halves of them, and so on down to single ones. `load`
/// makes what the cuts work on from the best case, and says how many places it has.
fn sweep<T>(
    tester: &mut Tester,
    load: impl Fn(&Tester) -> Option<(T, usize)>,
    cut: impl Fn(&mut Tester, &mut T, Range<usize>) -> bool,
) -> bool {
    let Some((mut subject, mut count)) = load(tester) else { return false };
    let (mut length, mut has_cut) = (count, false);
    while length > 0 {
        let mut end = count;
        while end > 0 && !tester.is_stopped() {
            let start = end.saturating_sub(length);
            if cut(tester, &mut subject, start..end) {
                has_cut = true;
                let Some(loaded) = load(tester) else { return true };
                (subject, count) = loaded;
            }
            end = start.min(count);
        }
        length = if length == 1 { 0 } else { length.min(count).div_ceil(2) };
    }
    has_cut
}

/// An error says where it is, and from where that was inlined, which saves searching.
fn keep_the_failing_function(tester: &mut Tester) {
    let Case { text, outcome, .. } = tester.best.clone();
    let lines_of = |diagnostic: &Diagnostic| {
        let positions = diagnostic.frames.iter().filter_map(|frame| frame.position.as_ref());
        let in_this_file = positions.filter(|at| *at.file == tester.runner.name);
        Vec::from_iter(in_this_file.map(|at| at.line.saturating_sub(1)))
    };
    let errors = outcome.report.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
    let Some(lines) = errors.map(lines_of).find(|lines| !lines.is_empty()) else { return };
    let outline = Outline::parse(text.to_vec());
    let mut others = text_cuts::top_level(&outline);
    others.retain(|&id| {
        let item = outline.item(id);
        !lines.iter().any(|line| (item.line..=item.last_line).contains(line))
    });
    tester.offer(text_cuts::without(&outline, &others));
}

fn replace_weights(tester: &mut Tester) {
    let load = |tester: &Tester| {
        Some(text_cuts::weights(&tester.best.text)).map(|all| (all.clone(), all.len()))
    };
    sweep(tester, load, |tester, weights, places| {
        tester.offer(text_cuts::replaced(&tester.best.text, &weights[places]))
    });
    tester.offer(text_cuts::without_metadata(&tester.best.text));
}

fn cut_text(tester: &mut Tester, items_of: fn(&Outline) -> Vec<ItemId>) {
    let load = |tester: &Tester| {
        let outline = Outline::parse(tester.best.text.to_vec());
        let items = items_of(&outline);
        let count = items.len();
        Some(((outline, items), count))
    };
    sweep(tester, load, |tester, (outline, items), places| {
        tester.offer(text_cuts::without(outline, &items[places]))
    });
}

fn drop_passes(tester: &mut Tester) {
    let load = |tester: &Tester| Some(((), tester.best.plan.steps.len().checked_sub(1)?));
    sweep(tester, load, |tester, (), places| {
        let mut plan = tester.best.plan.clone();
        plan.steps.drain(places);
        tester.adopt(tester.best.text.clone(), plan)
    });
}

fn skip_to_last_pass(tester: &mut Tester) -> bool {
    let steps = tester.best.plan.steps.clone();
    steps.len() > 1 && adopt_printed(tester, steps.len() - 1).is_some()
}

/// Starts from a state as the engine prints it. Says whether that needs its locations.
fn adopt_printed(tester: &mut Tester, state: usize) -> Option<bool> {
    let mut walk = walk_at(tester, state)?;
    let plan = Plan { steps: tester.best.plan.steps[state..].to_vec() };
    [false, true].into_iter().find(|&locations| {
        let text = walk.print(PrintFlags { locations, ..PrintFlags::default() });
        text.is_ok_and(|text| {
            tester.adopt(Arc::from(text_cuts::without_comments(&text)), plan.clone())
        })
    })
}

fn shrink_module(tester: &mut Tester) {
    let written = tester.best.clone();
    match adopt_printed(tester, 0) {
        Some(keeps_locations) => {
            // Until each kind of cut has been tried since the last one that took.
            let (parsed, mut idle) = (Parsed::default(), 0);
            for cut in CUTS.into_iter().cycle() {
                idle = if cut_ir(tester, &parsed, cut, keeps_locations) { 0 } else { idle + 1 };
                if idle == CUTS.len() {
                    break;
                }
            }
            replace_weights(tester);
            tester.offer(text_cuts::without_module(&tester.best.text));
            if tester.best.lines() > written.lines() {
                tester.best = written;
            }
        }
        None => {
            cut_text(tester, text_cuts::inner);
            tester.offer(text_cuts::without_module(&tester.best.text));
        }
    }
}

/// The best text that was last parsed, and a walk that holds it.
type Parsed = RefCell<Option<(Arc<[u8]>, Walk)>>;

fn cut_ir(tester: &mut Tester, parsed: &Parsed, cut: Cut, keeps_locations: bool) -> bool {
    let load = |tester: &Tester| {
        let (text, mut walk) = match parsed.take().filter(|(text, _)| *text == tester.best.text) {
            Some(current) => current,
            None if tester.runner.engine.is_tool() => {
                (tester.best.text.clone(), walk_at(tester, 0)?.in_generic_form().ok()?)
            }
            None => (tester.best.text.clone(), walk_at(tester, 0)?),
        };
        let count = walk.ask(request::CountCuts(cut)).ok()?;
        parsed.replace(Some((text, walk)));
        Some(((), count))
    };
    sweep(tester, load, |tester, (), places| {
        let Some((_, walk)) = &mut *parsed.borrow_mut() else { return false };
        let request = request::Cut(CutJob {
            cut,
            places,
            keeps_locations,
            is_generic: tester.runner.engine.is_tool(),
        });
        let text = walk.spare().and_then(|mut copy| copy.ask(request));
        let text = text.ok().flatten().map(Bytes::into_vec);
        // Only the tool can print its own dialects, and sizes are compared in its spelling.
        let text = text.and_then(|text| {
            if tester.runner.engine.is_tool() {
                tester.runner.printed(&text, keeps_locations)
            } else {
                Some(text)
            }
        });
        text.is_some_and(|text| tester.offer(text_cuts::without_comments(&text)))
    })
}

fn walk_at(tester: &Tester, state: usize) -> Option<Walk> {
    let route = tester.runner.route(&tester.best.text, tester.best.plan.clone());
    tester.runner.reach(&route, state).ok()?.ok()
}
