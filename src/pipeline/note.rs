//! What someone wrote about a step. A recipe with notes is a tour.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::text::{nearest_hint, plural};

const INPUT: &str = "input";

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Note {
    /// `input`, a step's name, or as in `cse#2` a later step of that name.
    pub step: String,
    /// A question to put before the step's diff is shown.
    pub ask: Option<String>,
    /// A disabled step that is enabled from this note on.
    pub enable: Option<String>,
    pub show: Option<Exhibit>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Exhibit {
    Rewrites,
    Chart,
    Graph,
    Blocks,
    Tensors,
    Weights,
    Layers,
}

impl Note {
    /// The ops that it speaks of: each `dialect.op` in backticks.
    pub fn ops(&self) -> impl Iterator<Item = &str> {
        let is_word = |word: &str| {
            word.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
                && !word.is_empty()
        };
        let is_op = move |name: &&str| {
            name.contains('.')
                && name.starts_with(char::is_lowercase)
                && name.split('.').all(is_word)
        };
        self.text.split('`').skip(1).step_by(2).filter(is_op)
    }
}

impl Plan {
    /// The state that a note's `step` names.
    pub fn state_named(&self, anchor: &str) -> Option<usize> {
        let (name, number) = anchor.split_once('#').unwrap_or((anchor, "1"));
        let mut namesakes =
            (1..=self.steps.len()).filter(|state| self.steps[state - 1].name() == name);
        if anchor == INPUT {
            Some(0)
        } else {
            namesakes.nth(number.parse::<usize>().ok()?.checked_sub(1)?)
        }
    }

    /// The state that the user means by a number, or by a name as a note has it.
    pub fn state_meant_by(&self, step: &str) -> Result<usize> {
        let last = self.steps.len();
        if let Ok(state) = step.parse() {
            ensure!(
                state <= last,
                "there is no step {state}: the pipeline has {}",
                plural(last, "step")
            );
            return Ok(state);
        }
        self.state_named(step).with_context(|| {
            let names = Vec::from_iter((0..=last).map(|state| self.anchor_of(state)));
            format!(
                "there is no step '{step}'{}",
                nearest_hint(step, names.iter().map(String::as_str))
            )
        })
    }

    /// The name that a note would give a state.
    pub fn anchor_of(&self, state: usize) -> String {
        let Some(name) = state.checked_sub(1).map(|at| self.steps[at].name()) else {
            return INPUT.into();
        };
        match self.steps[..state].iter().filter(|step| step.name() == name).count() {
            1 => name,
            number => format!("{name}#{number}"),
        }
    }
}
