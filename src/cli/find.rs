//! `passwalk find`

use std::io::Write;

use anstyle::Style;
use anyhow::Result;
use serde_json::json;

use super::report::{self, BOLD, DIM, Styled};
use super::session::{Session, announce};
use super::{Passed, args};
use crate::debug::search::{PatternKind, Transitions};

pub fn find(args: &args::Find) -> Result<Passed> {
    let pattern = &args.pattern;
    let mut session = Session::open(&args.input, &args.passes)?;
    let (route, loaded) = session.load(session.only_case()?)?;
    let (style, mut loaded) = (session.project.style(), Some(loaded));
    let mut out = Styled::new(std::io::stdout());
    let (mut counts, mut passed) = (Vec::new(), true);
    for state in 0..=route.last_state() {
        let outcome = loaded.take().or_else(|| session.walk.run(&route, state));
        outcome.iter().try_for_each(|outcome| announce(&route, state, outcome))?;
        let before = counts.last().copied().flatten();
        let count = match (outcome, before) {
            (Some(outcome), _) if !outcome.succeeded() => {
                passed = false;
                break;
            }
            // A log may lack a state.
            (Some(outcome), _) if !outcome.has_module() => {
                counts.push(None);
                continue;
            }
            (outcome, Some(count))
                if outcome
                    .as_ref()
                    .is_none_or(|done| !done.report.changed && !done.report.locations_changed) =>
            {
                count
            }
            _ => pattern.count(&mut session.walk, style)?,
        };
        counts.push(Some(count));
        if !args.json {
            if counts.iter().flatten().count() == 1 {
                out.line(DIM, "step     ops  change  pass")?;
            }
            let change =
                before.map(|before| count as i64 - before as i64).filter(|&change| change != 0);
            let style = if change.is_some() || before.is_none() { Style::new() } else { DIM };
            let change = change.map(|change| format!("{change:+}")).unwrap_or_default();
            let name = route.step(state).map_or("input".into(), |step| step.title());
            out.line(style, &format!("{state:>4} {count:>7} {change:>7}  {name}"))?;
        }
        if args.first && count > 0 {
            break;
        }
    }
    let turns = Transitions::of(&counts);
    if args.json {
        let step = |(state, count)| json!({ "index": state, "pass": route.step(state).map(|step| step.name()), "count": count });
        report::json_output(&json!({
            "pattern": pattern.text,
            "kind": pattern.kind,
            "appears": turns.appears,
            "goes": turns.goes,
            "counts": counts.iter().enumerate().map(step).collect::<Vec<_>>(),
        }))?;
    } else if !counts.is_empty() {
        let summary = turns.to_string();
        let summary = summary.strip_suffix(", stays").filter(|_| args.first).unwrap_or(&summary);
        let is_name = matches!(pattern.kind, PatternKind::Op | PatternKind::Name);
        let hint = if turns.appears.is_empty() && is_name {
            " as an op or a dialect; regex: in front searches the text"
        } else {
            ""
        };
        out.line(BOLD, &format!("{} {summary}{hint}", pattern.text))?;
        out.out.flush()?;
    }
    Ok(passed)
}
