//! The order of the cuts: whatever makes the later tests quickest comes first.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use super::bench::{Case, Tester};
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

pub fn shrink(bench: &mut Tester) {
    keep_the_failing_function(bench);
    replace_weights(bench);
    bench.offer(text_cuts::without_comments(&bench.best.text));
    cut_text(bench, text_cuts::top_level);
    drop_passes(bench);
    if bench.best.lines() > MOST_LINES_FOR_ALL_PASSES {
        skip_to_last_pass(bench);
    }
    shrink_module(bench);
    drop_passes(bench);

    let early = bench.best.clone();
    if skip_to_last_pass(bench) {
        shrink_module(bench);
        if bench.best.lines() > early.lines() + LINES_FOR_ONE_PASS {
            bench.best = early;
        }
    }
}

/// Tries to cut all places at once, then halves of them, and so on down to single ones. `load`
/// makes what the cuts work on from the best case, and says how many places it has.
fn sweep<T>(
    bench: &mut Tester,
    load: impl Fn(&Tester) -> Option<(T, usize)>,
    cut: impl Fn(&mut Tester, &mut T, Range<usize>) -> bool,
) -> bool {
    let Some((mut subject, mut count)) = load(bench) else { return false };
    let (mut length, mut has_cut) = (count, false);
    while length > 0 {
        let mut end = count;
        while end > 0 && !bench.is_stopped() {
            let start = end.saturating_sub(length);
            if cut(bench, &mut subject, start..end) {
                has_cut = true;
                let Some(loaded) = load(bench) else { return true };
                (subject, count) = loaded;
            }
            end = start.min(count);
        }
        length = if length == 1 { 0 } else { length.min(count).div_ceil(2) };
    }
    has_cut
}

/// An error says where it is, and from where that was inlined, which saves searching.
fn keep_the_failing_function(bench: &mut Tester) {
    let Case { text, outcome, .. } = bench.best.clone();
    let lines_of = |said: &Diagnostic| {
        let positions = said.frames.iter().filter_map(|frame| frame.position.as_ref());
        let own = positions.filter(|at| *at.file == bench.rig.name);
        Vec::from_iter(own.map(|at| at.line.saturating_sub(1)))
    };
    let errors = outcome.report.diagnostics.iter().filter(|said| said.is_error());
    let Some(lines) = errors.map(lines_of).find(|lines| !lines.is_empty()) else { return };
    let outline = Outline::parse(text.to_vec());
    let mut others = text_cuts::top_level(&outline);
    others.retain(|&id| {
        let item = outline.item(id);
        !lines.iter().any(|line| (item.line..=item.last_line).contains(line))
    });
    bench.offer(text_cuts::without(&outline, &others));
}

fn replace_weights(bench: &mut Tester) {
    let load = |bench: &Tester| {
        Some(text_cuts::weights(&bench.best.text)).map(|all| (all.clone(), all.len()))
    };
    sweep(bench, load, |bench, weights, places| {
        bench.offer(text_cuts::replaced(&bench.best.text, &weights[places]))
    });
    bench.offer(text_cuts::without_metadata(&bench.best.text));
}

fn cut_text(bench: &mut Tester, items_of: fn(&Outline) -> Vec<ItemId>) {
    let load = |bench: &Tester| {
        let outline = Outline::parse(bench.best.text.to_vec());
        let items = items_of(&outline);
        let count = items.len();
        Some(((outline, items), count))
    };
    sweep(bench, load, |bench, (outline, items), places| {
        bench.offer(text_cuts::without(outline, &items[places]))
    });
}

fn drop_passes(bench: &mut Tester) {
    let load = |bench: &Tester| Some(((), bench.best.plan.steps.len().checked_sub(1)?));
    sweep(bench, load, |bench, (), places| {
        let mut plan = bench.best.plan.clone();
        plan.steps.drain(places);
        bench.adopt(bench.best.text.clone(), plan)
    });
}

fn skip_to_last_pass(bench: &mut Tester) -> bool {
    let steps = bench.best.plan.steps.clone();
    steps.len() > 1 && adopt_printed(bench, steps.len() - 1).is_some()
}

/// Starts from a state as the engine prints it. Says whether that needs its locations.
fn adopt_printed(bench: &mut Tester, state: usize) -> Option<bool> {
    let mut walk = walk_at(bench, state)?;
    let plan = Plan { steps: bench.best.plan.steps[state..].to_vec() };
    [false, true].into_iter().find(|&locations| {
        let text = walk.print(PrintFlags { locations, ..PrintFlags::default() });
        text.is_ok_and(|text| {
            bench.adopt(Arc::from(text_cuts::without_comments(&text)), plan.clone())
        })
    })
}

fn shrink_module(bench: &mut Tester) {
    let written = bench.best.clone();
    match adopt_printed(bench, 0) {
        Some(keeps_locations) => {
            // Until each kind of cut has been tried since the last one that took.
            let (parsed, mut idle) = (Parsed::default(), 0);
            for cut in CUTS.into_iter().cycle() {
                idle = if cut_ir(bench, &parsed, cut, keeps_locations) { 0 } else { idle + 1 };
                if idle == CUTS.len() {
                    break;
                }
            }
            replace_weights(bench);
            bench.offer(text_cuts::without_module(&bench.best.text));
            if bench.best.lines() > written.lines() {
                bench.best = written;
            }
        }
        None => {
            cut_text(bench, text_cuts::inner);
            bench.offer(text_cuts::without_module(&bench.best.text));
        }
    }
}

/// The best text that was last parsed, and a walk that holds it.
type Parsed = RefCell<Option<(Arc<[u8]>, Walk)>>;

fn cut_ir(bench: &mut Tester, parsed: &Parsed, cut: Cut, keeps_locations: bool) -> bool {
    let load = |bench: &Tester| {
        let (text, mut walk) = match parsed.take().filter(|own| own.0 == bench.best.text) {
            Some(current) => current,
            None if bench.rig.engine.is_tool() => {
                (bench.best.text.clone(), walk_at(bench, 0)?.in_generic_form().ok()?)
            }
            None => (bench.best.text.clone(), walk_at(bench, 0)?),
        };
        let count = walk.ask(request::CountCuts(cut)).ok()?;
        parsed.replace(Some((text, walk)));
        Some(((), count))
    };
    sweep(bench, load, |bench, (), places| {
        let Some((_, walk)) = &mut *parsed.borrow_mut() else { return false };
        let request = request::Cut(CutJob {
            cut,
            places,
            keeps_locations,
            is_generic: bench.rig.engine.is_tool(),
        });
        let text = walk.spare().and_then(|mut copy| copy.ask(request));
        let text = text.ok().flatten().map(Bytes::into_vec);
        // Only the tool can print its own dialects, and sizes are compared in its spelling.
        let text = text.and_then(|text| {
            if bench.rig.engine.is_tool() {
                bench.rig.printed(&text, keeps_locations)
            } else {
                Some(text)
            }
        });
        text.is_some_and(|text| bench.offer(text_cuts::without_comments(&text)))
    })
}

fn walk_at(bench: &Tester, state: usize) -> Option<Walk> {
    let route = bench.rig.route(&bench.best.text, bench.best.plan.clone());
    bench.rig.reach(&route, state).ok()?.ok()
}
