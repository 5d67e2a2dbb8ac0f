//! The search through time: how many ops match at each step.

use rustc_hash::FxHashMap;

use super::App;
use super::job::Job;
use crate::debug::search::{Pattern, Transitions};
use crate::engine::protocol::ViewStyle;
use crate::timeline::Key;

pub struct Tally {
    pub pattern: Pattern,
    /// For each state that has been counted.
    pub counts: Vec<Option<usize>>,
    style: ViewStyle,
    known: FxHashMap<Key, usize>,
    job: Option<(Key, Job)>,
    /// Whether the first step with a match is still to be gone to, and the whole to be summed up.
    is_seeking: bool,
    is_unreported: bool,
}

impl Tally {
    pub fn new(pattern: Pattern, style: ViewStyle) -> Self {
        Self {
            pattern,
            counts: Vec::new(),
            style,
            known: FxHashMap::default(),
            job: None,
            is_seeking: true,
            is_unreported: true,
        }
    }

    pub fn count(&self, state: usize) -> Option<usize> {
        self.counts.get(state).copied().flatten()
    }

    pub fn turns_at(&self, state: usize) -> bool {
        state > 0 && self.count(state).is_some() && self.count(state) != self.count(state - 1)
    }
}

impl App {
    /// Counts one state at a time, in order, and keeps up with a run that is under way.
    pub(super) fn update_tally(&mut self) {
        let Some(mut tally) = self.tally.take() else { return };
        let states = (0..=self.route.last_state()).take_while(|&state| self.is_reached(state));
        let states: Vec<usize> = states.map(|state| self.earliest_alike(state)).collect();
        tally.counts =
            states.iter().map(|&state| tally.known.get(&self.route.keys[state]).copied()).collect();
        let next = tally.counts.iter().position(Option::is_none).map(|at| states[at]);
        tally.job.take_if(|job| next.is_none_or(|next| self.route.keys[next] != job.0));
        if let Some(state) = next.filter(|_| tally.job.is_none()) {
            let (route, pattern, style, key) =
                (self.route.clone(), tally.pattern.clone(), tally.style, self.route.keys[state]);
            let job = self.start_job(move |live, line| {
                let count = live.inspect(&route, state, |walk| pattern.count(walk, style))?;
                line.post(move |app| {
                    app.tally.iter_mut().for_each(|tally| _ = tally.known.insert(key, count))
                });
                Ok(())
            });
            tally.job = Some((key, job));
        }
        // A log may lack a state.
        (0..tally.counts.len())
            .filter(|&state| !self.has_module(state))
            .for_each(|state| tally.counts[state] = None);
        let turns = Transitions::of(&tally.counts);
        if let Some(&first) = turns.appears.first().filter(|_| tally.is_seeking) {
            (self.state, self.inside, self.versus, tally.is_seeking) = (first, None, None, false);
            self.code.aim_at_match();
        }
        if next.is_none() && self.progress.is_settled && std::mem::take(&mut tally.is_unreported) {
            tally.is_seeking = false;
            self.say(format!(
                "{} {turns}; {{ and }} go to where the count changes",
                tally.pattern.text
            ));
        }
        self.tally = Some(tally);
    }
}
