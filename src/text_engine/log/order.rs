//! Sorts the dumps of single ops into passes.
//!
//! A nest of passes takes one function through all of them before the next, and threads interleave
//! those. So each function's own dumps are in order, and a pass is the same place in each such list.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::dump::Text;
use super::ending::Ending;
use super::header::{Pass, When};
use super::scan::Name;
use crate::engine::protocol::Diagnostic;

/// What stands for the passes that a log leaves out.
pub const UNLOGGED: &str = "unlogged passes";

/// One pass, over all the ops that it ran on.
#[derive(Clone, Default)]
pub struct Sweep {
    pub pass: Pass,
    /// The name of the ops that it ran on. Empty for the module.
    pub anchor: Vec<u8>,
    /// What it left of them, as far as the log shows.
    pub results: Vec<Arc<Text>>,
    pub whole: Option<Arc<Text>>,
    /// How many ops it began on, ended on, and is seen to have left by the next pass's dump.
    pub begun: usize,
    pub ended: usize,
    pub inferred: usize,
    pub has_failed: bool,
    pub is_cut: bool,
    /// Whether the dump that follows its start may be from a pass that it runs itself.
    pub may_be_running: bool,
    pub diagnostics: Vec<Diagnostic>,
    /// How the program ended while this pass had begun.
    pub ending: Ending,
}

impl Sweep {
    /// Whether it began on an op, and nothing shows that it left it.
    pub fn is_open(&self) -> bool {
        self.begun > self.ended + self.inferred
    }
}

#[derive(Clone, Default)]
pub struct Nest {
    /// In the order in which they were first seen, and that order sorted by when they ran.
    pub sweeps: Vec<Sweep>,
    pub order: Vec<usize>,
    /// For each function, the last dump that had it.
    latest: FxHashMap<Name, Latest>,
    /// The place of each sweep in `order`.
    places: Vec<usize>,
    /// Whether the first sweep is a pass on the module that has begun and not ended.
    starts_open: bool,
    /// The sweep of the last dump, if that was from before it.
    running: Option<usize>,
    pub unit_counts: FxHashMap<Vec<u8>, usize>,
}

#[derive(Clone)]
struct Latest {
    sweep: usize,
    text: Arc<Text>,
    /// Whether that dump was from before the sweep, which has not been seen to end.
    is_open: bool,
}

impl Nest {
    /// The nesting that starts when a pass on the whole module has begun.
    pub fn under(sweep: Sweep) -> Self {
        Self {
            sweeps: vec![sweep],
            order: vec![0],
            places: vec![0],
            starts_open: true,
            ..Self::default()
        }
    }

    /// Returns the sweep that the dump is of, and the one that ran just before it.
    pub fn add(&mut self, when: When, pass: &Pass, text: &Arc<Text>) -> (usize, Option<usize>) {
        let names = names_in(text);
        let known = names.iter().filter_map(|name| self.latest.get(name));
        let mut latest = known.max_by_key(|latest| self.places[latest.sweep]).cloned();
        if latest.is_none() {
            *self.unit_counts.entry(text.summary.op.clone()).or_default() += 1;
        }
        let earlier = latest.as_ref().map(|latest| latest.sweep).or(self.starts_open.then_some(0));
        let is_own = |latest: &Latest| {
            latest.is_open
                && self.sweeps[latest.sweep].pass == *pass
                && latest.text.is_same_op(text)
        };
        let sweep = match latest.as_ref().filter(|latest| when != When::Before && is_own(latest)) {
            Some(begun) => begun.sweep,
            None => {
                if when == When::Before {
                    self.note_state(&mut latest, text);
                }
                self.place(pass, text, latest.map(|latest| latest.sweep))
            }
        };
        let current = &mut self.sweeps[sweep];
        match when {
            When::Before => current.begun += 1,
            _ => {
                current.results.push(text.clone());
                current.ended += 1;
                current.has_failed |= when == When::Failed;
            }
        }
        let latest = Latest { sweep, text: text.clone(), is_open: when == When::Before };
        self.latest.extend(names.into_iter().map(|name| (name, latest.clone())));
        let running = std::mem::replace(&mut self.running, (when == When::Before).then_some(sweep));
        (sweep, running.or(earlier))
    }

    /// The last sweep, if it has not been seen to end on every op.
    pub fn open_end(&mut self) -> Option<&mut Sweep> {
        let last = &mut self.sweeps[*self.order.last()?];
        (last.begun > last.ended).then_some(last)
    }

    /// A dump from before a pass shows what the pass before it left, or else what the log left out.
    fn note_state(&mut self, latest: &mut Option<Latest>, text: &Arc<Text>) {
        let open = match &*latest {
            Some(latest) => latest.is_open.then_some(latest.sweep),
            None => self.starts_open.then_some(0),
        };
        if let Some(open) = open {
            self.sweeps[open].results.push(text.clone());
            self.sweeps[open].inferred += 1;
        } else if latest.as_ref().is_none_or(|latest| latest.text.hash != text.hash) {
            let sweep =
                self.place(&Pass::unlogged(), text, latest.as_ref().map(|latest| latest.sweep));
            self.sweeps[sweep].results.push(text.clone());
            *latest = Some(Latest { sweep, text: text.clone(), is_open: false });
        }
    }

    /// The first sweep of this pass after `earlier`, or else a new one.
    fn place(&mut self, pass: &Pass, text: &Text, earlier: Option<usize>) -> usize {
        let first = earlier.map_or(usize::from(self.starts_open), |sweep| self.places[sweep] + 1);
        let is_akin = |&sweep: &usize| self.sweeps[sweep].anchor == text.summary.op;
        if let Some(&sweep) = self.order[first..]
            .iter()
            .find(|sweep| is_akin(sweep) && self.sweeps[**sweep].pass == *pass)
        {
            return sweep;
        }
        // Before the later passes on such ops, since this op may still go through those.
        let place =
            self.order[first..].iter().position(is_akin).map_or(self.order.len(), |at| first + at);
        self.order.insert(place, self.sweeps.len());
        self.sweeps.push(Sweep {
            pass: pass.clone(),
            anchor: text.summary.op.clone(),
            ..Sweep::default()
        });
        self.places.push(0);
        (place..self.order.len()).for_each(|at| self.places[self.order[at]] = at);
        self.sweeps.len() - 1
    }
}

/// Dumps that share a name are of one op, or of ops inside each other.
fn names_in(text: &Text) -> Vec<Name> {
    let summary = &text.summary;
    if summary.functions.is_empty() {
        vec![xxh3_64(&summary.symbol)]
    } else {
        summary.functions.clone()
    }
}
