//! lit's verdicts, when the input is a test.

use std::sync::Arc;

use super::{Document, TaskHandle, Tasks};
use crate::input::Input;
use crate::lit::{self, CaseResult, Checker, Verdict};
use crate::present::lit::{finding_lines, sentence};
use crate::text::shortened;

/// With fewer columns than this, the pane is also too low for the lines around a failing one.
const LEAST_WIDTH_FOR_CONTEXT: usize = 110;

#[derive(Default)]
pub struct Verdicts {
    /// The input that they are about, and whether its engine was missing.
    subject: Option<(Arc<Input>, bool)>,
    task: Option<TaskHandle>,
    results: Vec<CaseResult>,
}

impl Document {
    /// One for each case, or none. They are about the file's own passes, so an edit hides them.
    pub fn verdicts(&self) -> &[CaseResult] {
        if self.has_current_verdicts() && self.runs_own_passes() {
            &self.verdicts.results
        } else {
            &[]
        }
    }

    pub fn is_checking(&self) -> bool {
        self.verdicts.task.is_some() && self.runs_own_passes()
    }

    /// Whether the step to this state fails as the test says that it must.
    pub fn is_failure_expected(&self, state: usize) -> bool {
        let both = self.verdicts().get(self.case).zip(self.run.outcome(state));
        both.is_some_and(|(result, outcome)| result.expects(outcome))
    }

    /// The verdict on each case, and then the findings about the open one.
    pub fn verdict_lines(&self, width: usize) -> Vec<String> {
        let Some(result) = self.verdicts().get(self.case) else { return Vec::new() };
        let mut heading = format!("lit: {}", sentence(result.status));
        if self.verdicts().len() > 1 {
            let mut worst_first = Vec::from_iter(self.verdicts());
            worst_first.sort_by_key(|each| std::cmp::Reverse(each.status));
            heading.push_str(". Cases:");
            heading.extend(worst_first.iter().map(|each| match each.status {
                Verdict::Pass => format!(" ✓{}", each.case),
                Verdict::Unsupported => format!(" ?{}", each.case),
                Verdict::Fail => format!(" ✗{}", each.case),
            }));
        }
        let context = usize::from(width >= LEAST_WIDTH_FOR_CONTEXT);
        let findings = result.findings.iter().flat_map(|each| finding_lines(each, width, context));
        [shortened(&heading, width).into()].into_iter().chain(findings.map(|line| line.1)).collect()
    }

    pub(super) fn schedule_verdicts(&mut self, tasks: &mut Tasks) {
        if self.has_current_verdicts() {
            return;
        }
        let (input, engine, route) =
            (self.project.input.clone(), self.project.chosen, self.run.route.clone());
        let subject = Some((input.clone(), self.missing_engine().is_some()));
        let task = lit::is_test(&self.project).then(|| {
            tasks.start_owned((), move |live, task| {
                let limit = live.blank(&route).ok().and_then(|walk| walk.limit);
                let mut checker = Checker::new(live.engines(), engine, limit)
                    .with_plugins(route.source.engine.plugins);
                checker.cancel_token = task.cancel_token.clone();
                let results = checker.check(&input);
                task.post(move |app| {
                    (app.doc.verdicts.results, app.doc.verdicts.task) = (results, None)
                });
                Ok(())
            })
        });
        self.verdicts = Verdicts { subject, task, results: Vec::new() };
    }

    fn has_current_verdicts(&self) -> bool {
        self.verdicts.subject.as_ref().is_some_and(|(input, lacked_engine)| {
            Arc::ptr_eq(input, &self.project.input)
                && *lacked_engine == self.missing_engine().is_some()
        })
    }

    fn runs_own_passes(&self) -> bool {
        !self.pipeline.has_unsaved_edits && self.recipe_path.is_none()
    }
}
