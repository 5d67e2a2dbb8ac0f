//! What a search for the first divergence found, in words.

use crate::debug::diverge::{Search, Trial, Verdict};
use crate::text::{figure, shortened};
use crate::timeline::Route;

/// A line for each state that was tried, then the conclusion.
pub fn lines(search: &Search, route: &Route) -> (Vec<String>, String) {
    let line = |Trial { state, verdict }: &Trial| {
        let verdict = match verdict {
            Verdict::Reference => "the outputs to compare with".into(),
            Verdict::NotRun(reason) => format!(
                "could not be run: {}",
                shortened(reason.lines().next().unwrap_or_default(), 200)
            ),
            Verdict::Compared(gap) if gap.worst.is_some() => {
                format!("differs, by up to {}", figure(gap.largest))
            }
            Verdict::Compared(gap) if gap.largest == 0.0 => "the same".into(),
            Verdict::Compared(gap) => {
                format!("within the tolerance, off by up to {}", figure(gap.largest))
            }
        };
        format!("{}: {verdict}", route.label(*state))
    };
    let (samples, tried) = (search.feed.label(), || search.trials.iter());
    let not_run = |states: std::ops::Range<usize>| {
        let skipped = tried().filter(|trial| {
            states.contains(&trial.state) && matches!(trial.verdict, Verdict::NotRun(_))
        });
        Vec::from_iter(skipped.map(|trial| trial.state.to_string())).join(", ")
    };
    let conclusion = match search.first() {
        Some((state, good, gap)) => {
            let doubt = match not_run(good..state) {
                none if none.is_empty() => none,
                some => format!(
                    " The cause may be in one of the steps before it that could not be run: {some}."
                ),
            };
            let count = match (gap.values_beyond_tolerance, gap.value_count) {
                (0, _) => String::new(),
                (beyond, all) => format!(" {beyond} of {all} values are beyond the tolerance."),
            };
            let worst = gap.worst.as_deref().unwrap_or_default();
            format!(
                "On {samples}, the outputs first change at {}: {worst}.{count}{doubt}",
                route.label(state)
            )
        }
        None if !search.has_answer() => "Too few steps could be run to compare any.".into(),
        None => match not_run(0..usize::MAX) {
            none if none.is_empty() => format!("On {samples}, no step changes the outputs."),
            some => format!(
                "On {samples}, no step that could be run changes the outputs. These could not: {some}."
            ),
        },
    };
    (tried().map(line).collect(), conclusion)
}
