//! `passwalk diverge`

use anstyle::Style;
use anyhow::Result;
use serde_json::json;

use super::reached::unanswered;
use super::report::{self, BOLD, Styled};
use super::session::{Session, announce};
use super::{Passed, args};
use crate::debug::diverge::{Search, Tolerance, Verdict};
use crate::export::Format;
use crate::present::divergence;

pub fn diverge(args: &args::Diverge) -> Result<Passed> {
    let mut session = Session::open_for_many(&args.subject.input, &args.subject.passes)?;
    session.project.aim_at(Format::Stablehlo);
    let (route, loaded) = session.load(session.only_case()?)?;
    report::diagnostics(&route, 0, &loaded);
    if !loaded.succeeded() {
        return unanswered(&args.subject, "steps");
    }
    let tolerance = Tolerance { absolute: args.atol, relative: args.rtol };
    let mut search = Search::new(&mut session.walk, &route, tolerance)?;
    let (bar, mut has_failed) = (report::spinner(), false);
    search.run(&mut session.walk, |state, outcome| {
        has_failed |= !outcome.succeeded();
        bar.set_message(format!("running step {state} of {}", route.last_state()));
        bar.suspend(|| announce(&route, state, outcome))
    })?;
    drop(bar);

    let (lines, conclusion) = divergence::lines(&search, &route);
    if args.subject.json {
        let name = |state: usize| route.step(state).map(|step| step.name());
        let step = |(state, verdict): &(usize, Verdict)| {
            let (status, gap, reason) = match verdict {
                Verdict::Reference => ("reference", None, None),
                Verdict::Compared(gap) => (
                    if gap.worst.is_some() { "differs" } else { "same" },
                    Some(gap.largest),
                    gap.worst.as_ref(),
                ),
                Verdict::NotRun(reason) => ("not-run", None, Some(reason)),
            };
            json!({ "index": state, "pass": name(*state), "status": status, "max_difference": gap, "reason": reason })
        };
        report::json_output(&json!({
            "first": search.first().map(|(state, good, _)| json!({ "index": state, "pass": name(state), "last_same": good })),
            "steps": Vec::from_iter(search.verdicts.iter().map(step)),
            "samples": { "count": search.feed.count, "random": search.feed.is_random },
        }))?;
    } else {
        let mut out = Styled::new(std::io::stdout());
        lines.iter().try_for_each(|line| out.line(Style::new(), line))?;
        out.line(BOLD, &conclusion)?;
    }
    Ok(!has_failed && search.has_answer())
}
