//! Makes one step's diff for `passwalk diff`, while later passes run.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use serde_json::{Value, json};

use super::diff_text::write_diff;
use super::report::{BOLD, DIM, Styled};
use crate::diff::{Counts, Diff};
use crate::engine::protocol::ViewStyle;
use crate::pipeline::Step;
use crate::sync::{both, lock};
use crate::timeline::{Outcome, Snapshot, Walk};

#[derive(Clone, Copy)]
pub struct Options {
    pub style: ViewStyle,
    pub context: usize,
    pub json: bool,
}

pub enum Shown {
    Text(Vec<u8>),
    Json(Value),
}

/// A state of the module, which the diffs on both sides of it share.
pub struct Module {
    /// A copy of the worker to print from, if one could be made.
    copy: Option<Walk>,
    snapshot: Option<(ViewStyle, Arc<Snapshot>)>,
}

pub type SharedModule = Arc<Mutex<Module>>;

pub struct StepDiff {
    pub case: Option<usize>,
    pub state: usize,
    pub step: Step,
    pub outcome: Outcome,
    /// `None` if the step left the text as it was, or left none.
    pub modules: Option<[SharedModule; 2]>,
}

impl Module {
    pub fn of(walk: &mut Walk, style: ViewStyle) -> Result<SharedModule> {
        let copy = walk.fork();
        let snapshot =
            if copy.is_none() { Some((style, Arc::new(walk.snapshot(style)?))) } else { None };
        Ok(Arc::new(Mutex::new(Self { copy, snapshot })))
    }

    /// Without a copy, it is always in the style that was first asked for.
    fn snapshot(shared: &SharedModule, style: ViewStyle) -> Result<Arc<Snapshot>> {
        match &mut *lock(shared) {
            Self { snapshot: Some((made, snapshot)), copy } if *made == style || copy.is_none() => {
                Ok(snapshot.clone())
            }
            Self { copy: Some(copy), snapshot } => {
                Ok(snapshot.insert((style, Arc::new(copy.snapshot(style)?))).1.clone())
            }
            Self { copy: None, .. } => {
                unreachable!("a module without a copy is printed when it is made")
            }
        }
    }
}

impl StepDiff {
    pub fn show(self, options: Options) -> Result<Shown> {
        let status = self.outcome.status();
        let mut diff = self.compare(options.style)?;
        let is_hidden = diff.as_ref().is_some_and(Diff::is_empty) && self.step.recorded().is_none();
        if options.json {
            let fields = json!({
                "case": self.case.unwrap_or(1),
                "step": self.state,
                "pass": self.step.name(),
                "status": status,
                "hidden_by_custom_syntax": is_hidden,
            });
            return Ok(Shown::Json(counts_json(
                diff.map(|diff| diff.counts).unwrap_or_default(),
                fields,
            )));
        }

        let case = self.case.map(|number| format!("case {number}, ")).unwrap_or_default();
        let mut heading = format!("{case}step {}: {}: ", self.state, self.step.title());
        if is_hidden {
            diff = self.compare(ViewStyle { generic: true, ..options.style })?;
        }
        let mut text = Styled::new(Vec::new());
        let Some(diff) = diff else {
            let unseen = if self.outcome.report.locations_changed {
                " (only locations changed; see --locations)"
            } else {
                ""
            };
            text.line(DIM, &format!("{heading}{status}{unseen}"))?;
            return Ok(Shown::Text(text.out));
        };
        heading.extend(self.outcome.went_wrong().then_some("failed, "));
        heading.extend(is_hidden.then_some("seen only in generic form, "));
        text.line(BOLD, &format!("{heading}{}", diff.counts))?;
        write_diff(&mut text, &diff, options.context)?;
        text.out.push(b'\n');
        Ok(Shown::Text(text.out))
    }

    fn compare(&self, style: ViewStyle) -> Result<Option<Diff>> {
        let Some([before, after]) = &self.modules else { return Ok(None) };
        let (plain, after) =
            both(|| Module::snapshot(before, style), || Module::snapshot(after, style));
        // Invalid IR prints only in generic form.
        let (after, generic) = (after?, ViewStyle { generic: true, ..style });
        let before = if after.is_invalid { Module::snapshot(before, generic)? } else { plain? };
        Ok(Some(Diff::new(before.outline.clone(), after.outline.clone())))
    }
}

pub fn counts_json(counts: Counts, mut fields: Value) -> Value {
    if let (Some(fields), Value::Object(counts)) = (fields.as_object_mut(), json!(counts)) {
        fields.extend(counts);
    }
    fields
}
