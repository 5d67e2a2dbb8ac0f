//! A module and the steps to take it through, with a name for each state on the way.

use std::hash::Hash;
use std::sync::Arc;

use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use crate::engine::protocol::Settings;
use crate::input::{Case, Input};
use crate::pipeline::{Action, Plan, Step};

/// A hash of the input and of every enabled step so far. Results are filed under it, so one can
/// never be shown for another input or pipeline, and an edit leaves the earlier ones valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u128);

/// One case of an input, and how to parse it.
#[derive(Clone)]
pub struct Source {
    pub input: Arc<Input>,
    pub case: Case,
    pub settings: Settings,
    pub key: Key,
}

/// State 0 is the input, and state N is the module after step N.
pub struct Route {
    pub source: Source,
    pub plan: Plan,
    pub keys: Vec<Key>,
}

impl Key {
    fn then(self, more: impl Hash) -> Self {
        let mut hasher = Xxh3Default::new();
        (self.0, more).hash(&mut hasher);
        Self(hasher.digest128())
    }
}

impl Source {
    pub fn new(input: Arc<Input>, case: Case, settings: Settings) -> Self {
        let key = Key(xxh3_128(&input.bytes[case.bytes.clone()])).then((
            &input.name,
            case.first_line,
            settings,
        ));
        Self { input, case, settings, key }
    }
}

impl Route {
    pub fn new(source: Source, plan: Plan) -> Self {
        let mut keys = vec![source.key];
        for step in &plan.steps {
            let last = keys[keys.len() - 1];
            keys.push(if step.is_enabled { last.then(&step.action) } else { last });
        }
        Self { source, plan, keys }
    }

    pub fn last_state(&self) -> usize {
        self.plan.steps.len()
    }

    /// The step that leads to a state. The input has none.
    pub fn step(&self, state: usize) -> Option<&Step> {
        self.plan.steps.get(state.checked_sub(1)?)
    }

    /// What must be done to reach a state from the one before.
    pub fn action(&self, state: usize) -> Option<&Action> {
        self.step(state).filter(|step| step.is_enabled).map(|step| &step.action)
    }
}
