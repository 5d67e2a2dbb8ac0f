//! The passes that remove an op, mend a step or change the IR.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use serde::Serialize;

use crate::debug::blockers::likely_target;
use crate::debug::search::Pattern;
use crate::debug::suggest::{self, Inquiry, News, Suggestion, Wish};
use crate::export::Format;
use crate::session::Reached;
use crate::sync::lock;
use crate::text::nearest_hint;
use crate::timeline::Comparison;

#[derive(Serialize)]
pub struct Suggestions {
    pub step: usize,
    /// The best comes first.
    pub suggestions: Vec<SuggestionRecord>,
    /// What they were to do, as in "change the IR".
    #[serde(skip)]
    pub goal: String,
}

#[derive(Serialize)]
pub struct SuggestionRecord {
    pub pipeline: String,
    pub replaces_step: bool,
    pub removes: BTreeMap<String, usize>,
    pub blockers_left: Option<usize>,
    pub ops: usize,
    #[serde(skip)]
    pub effect: String,
    #[serde(skip)]
    pub comparison: Option<Comparison>,
}

impl Reached {
    /// Finds passes that remove the ops of a name. With no name, they mend the failed step or else change the IR.
    pub fn suggest(
        &mut self,
        op: Option<&str>,
        target: Option<Format>,
        with_diffs: bool,
    ) -> Result<Suggestions> {
        let (module, place) = (self.session.walk.inventory()?, self.route.label(self.state));
        let failed = self.failure.as_ref().and_then(|failure| self.route.step(failure.state));
        let (wish, goal) = match (op, failed) {
            (Some(name), _) => {
                let pattern = Pattern::parse(&format!("op:{name}"))?;
                let ops: Vec<_> = module
                    .ops
                    .keys()
                    .filter(|op| pattern.names(op))
                    .map(|op| (op.clone(), None))
                    .collect();
                ensure!(
                    !ops.is_empty(),
                    "{place} has no '{name}'{}",
                    nearest_hint(name, module.ops.keys().map(String::as_str))
                );
                (Wish::Remove(ops), format!("remove '{name}'"))
            }
            (None, Some(failed)) => {
                (Wish::Repair(failed.clone().into()), format!("let '{}' succeed", failed.name()))
            }
            (None, None) => (Wish::Change, "change the IR".into()),
        };
        let is_aimed = target.is_some() || matches!(wish, Wish::Remove(_));
        let target =
            is_aimed.then(|| target.unwrap_or_else(|| likely_target(&self.route, &module)));
        let preview = with_diffs.then(|| self.session.project.style());
        let engine = self.session.project.chosen;
        let found = self.try_passes(&Inquiry { wish, target, engine, preview })?;
        let record = |mut suggestion: Suggestion| SuggestionRecord {
            comparison: suggestion.comparison.take(),
            ..SuggestionRecord::new(&suggestion)
        };
        Ok(Suggestions {
            step: self.state,
            suggestions: found.into_iter().map(record).collect(),
            goal,
        })
    }

    /// Returns those that help, the best first.
    pub(super) fn try_passes(&mut self, inquiry: &Inquiry) -> Result<Vec<Suggestion>> {
        let (found, activity) = (Mutex::new(Vec::new()), self.session.observer.activity());
        let tell = |news| match news {
            News::Found(suggestion) => lock(&found).push(*suggestion),
            News::Tried(tried, total) => activity(format!("tried {tried} of {total} passes")),
        };
        suggest::suggest(self.session.walk.spare()?, &self.route, self.state, inquiry, &tell)?;
        let mut found = std::mem::take(&mut *lock(&found));
        found.sort_by_cached_key(Suggestion::order);
        Ok(found)
    }
}

impl SuggestionRecord {
    pub(super) fn new(suggestion: &Suggestion) -> Self {
        Self {
            pipeline: suggestion.pipeline(),
            replaces_step: suggestion.replaces,
            removes: suggestion.removed.clone(),
            blockers_left: suggestion.blockers_left,
            ops: suggestion.op_count,
            effect: suggestion.effect(),
            comparison: None,
        }
    }
}
