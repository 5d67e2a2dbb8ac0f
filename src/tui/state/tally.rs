//! The search through time: how many ops match at each step.

use rustc_hash::FxHashMap;

use super::{App, Run, TaskHandle, Tasks};
use crate::debug::search::{Pattern, Transitions};
use crate::engine::protocol::ViewStyle;
use crate::timeline::Key;

pub struct Tally {
    pub pattern: Pattern,
    /// How many ops match in each state that has been counted.
    pub counts: Vec<Option<usize>>,
    style: ViewStyle,
    known: FxHashMap<Key, usize>,
    /// The earliest state that is still to be counted.
    next: Option<usize>,
    counting: Option<TaskHandle<Key>>,
    /// Whether the first step with a match is still to be selected.
    is_seeking: bool,
    /// Whether the notice that sums up all steps is still to be shown.
    is_unreported: bool,
}

impl Tally {
    pub fn new(pattern: Pattern, style: ViewStyle) -> Self {
        Self {
            pattern,
            counts: Vec::new(),
            style,
            known: FxHashMap::default(),
            next: None,
            counting: None,
            is_seeking: true,
            is_unreported: true,
        }
    }

    pub fn count(&self, state: usize) -> Option<usize> {
        self.counts.get(state).copied().flatten()
    }

    pub fn changes_at(&self, state: usize) -> bool {
        state > 0 && self.count(state).is_some() && self.count(state) != self.count(state - 1)
    }

    /// Counts one state at a time, in order, and keeps up with a run that is under way.
    pub(super) fn schedule(&mut self, run: &Run, tasks: &mut Tasks) {
        let keys = &run.route.keys;
        self.counting.take_if(|task| self.next.is_none_or(|next| keys[next] != task.subject));
        let Some(state) = self.next.filter(|_| self.counting.is_none()) else { return };
        let (route, pattern, style, key) =
            (run.route.clone(), self.pattern.clone(), self.style, keys[state]);
        self.counting = Some(tasks.start_owned(key, move |live, task| {
            let count = live.inspect(&route, state, |walk| pattern.count(walk, style))?;
            task.post(move |app| {
                app.doc.tally.iter_mut().for_each(|tally| _ = tally.known.insert(key, count))
            });
            Ok(())
        }));
    }

    fn gather_counts(&mut self, run: &Run) {
        let states = (0..=run.route.last_state()).take_while(|&state| run.is_reached(state));
        let states: Vec<usize> = states.map(|state| run.earliest_alike(state)).collect();
        self.counts =
            states.iter().map(|&state| self.known.get(&run.route.keys[state]).copied()).collect();
        self.next = self.counts.iter().position(Option::is_none).map(|at| states[at]);
        // A log may lack a state.
        (0..self.counts.len())
            .filter(|&state| !run.has_module(state))
            .for_each(|state| self.counts[state] = None);
    }
}

/// Goes to the first match once it is known, and sums up once every state is counted.
pub(super) fn advance(app: &mut App) {
    let Some(mut tally) = app.doc.tally.take() else { return };
    tally.gather_counts(&app.doc.run);
    let transitions = Transitions::of(&tally.counts);
    // An open popup may be about the selected step, so the selection waits for it.
    if app.is_screen_free() {
        if let Some(&first) = transitions.appears.first().filter(|_| tally.is_seeking) {
            tally.is_seeking = false;
            app.select_step(first);
            app.doc.code.seek_match();
        }
        if tally.next.is_none()
            && app.doc.run.progress.is_settled
            && std::mem::take(&mut tally.is_unreported)
        {
            tally.is_seeking = false;
            app.say(format!(
                "{} {transitions}; {{ and }} go to where the count changes",
                tally.pattern.text
            ));
        }
    }
    app.doc.tally = Some(tally);
}
