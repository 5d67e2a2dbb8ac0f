//! `passwalk blockers`

use std::io::Write;

use anstyle::Style;
use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::reached::{Reached, unanswered};
use super::report::{self, BOLD, DIM, Styled};
use super::suggest::{gather, suggestion_json};
use super::{Passed, args};
use crate::debug::blockers;
use crate::debug::export_trial::{ExportFailure, try_export};
use crate::debug::suggest::{Inquiry, Suggestion, Wish};
use crate::engine::protocol::{Blocker, BlockingOp, Frame};
use crate::export::Format;
use crate::text::plural;

const MOST_PLACES: usize = 10;
const MOST_SUGGESTIONS: usize = 5;

pub fn blockers(args: &args::Blockers) -> Result<Passed> {
    let Some(mut reached) = Reached::last_good(&args.subject, args.step)? else {
        return unanswered(&args.subject, "blockers");
    };
    let walk = &mut reached.session.walk;
    let format = args.to.map_or_else(
        || anyhow::Ok(blockers::likely_target(&reached.route, &walk.inventory()?)),
        Ok,
    )?;
    let code = format.code().context("that format takes any op")?;
    let mut all = blockers::list(walk, code)?;
    let mut suggestions = Vec::new();
    if args.suggest && !all.is_empty() {
        let wish = Wish::Remove(all.iter().map(|blocker| (blocker.name.clone(), None)).collect());
        let engine = reached.session.project.chosen;
        suggestions =
            gather(&mut reached, &Inquiry { wish, target: Some(format), engine, preview: None })?;
    }
    let failure = export_failure(&mut reached, format)?;
    let has_other_ops = !all.is_empty();
    if !has_other_ops {
        all = failure.iter().flat_map(ExportFailure::blockers).collect();
    }
    // One that takes every op of the name comes before one that takes some.
    let ways = |blocker: &Blocker| {
        let removed = |way: &Suggestion| {
            way.removed.iter().find(|removed| removed.0 == blocker.name).map(|removed| removed.1)
        };
        let mut ways: Vec<&Suggestion> =
            suggestions.iter().filter(|way| removed(way).is_some()).collect();
        ways.sort_by_key(|way| (way.rank.0, removed(way) != Some(blocker.count)));
        ways
    };

    if args.subject.json {
        let describe = |blocker: &Blocker| {
            json!({
                "name": blocker.name,
                "count": blocker.count,
                "ops": blocker.ops.iter().map(|op| op_json(op, &reached)).collect::<Vec<_>>(),
                "suggestions": args.suggest.then(|| ways(blocker).into_iter().map(suggestion_json).collect::<Vec<_>>()),
            })
        };
        let all: Vec<Value> = all.iter().map(describe).collect();
        let export = json!({
            "works": failure.is_none(),
            "failed_pass": failure.as_ref().map(|failure| &failure.step),
            "errors": report::diagnostics_json(failure.as_ref().map_or(&[], |failure| &failure.errors)),
        });
        report::json_output(
            &json!({ "step": reached.state, "to": format.name(), "blockers": all, "export": export }),
        )?;
        return Ok(reached.failure.is_none());
    }
    let mut out = Styled::new(std::io::stdout());
    let (count, place) =
        (all.iter().map(|blocker| blocker.count).sum(), reached.route.label(reached.state));
    out.line(
        DIM,
        &match count {
            0 => format!("At {place}, {} can take every op.", code.taker()),
            _ => format!("At {place}, {} cannot take {}:", code.taker(), plural(count, "op")),
        },
    )?;
    for blocker in &all {
        out.line(BOLD, &format!("\n{} ({})", blocker.name, plural(blocker.count, "op")))?;
        for op in blocker.ops.iter().take(MOST_PLACES) {
            let place = op.frames.first().cloned().unwrap_or_default();
            out.line(Style::new(), &format!("  {place}: {}", op.signature()))?;
            let tie = blockers::tie(blocker, op, &reached.route, reached.maker_of(op.id));
            tie.iter().try_for_each(|tie| out.line(Style::new(), &format!("    {tie}")))?;
        }
        if let Some(more @ 1..) = blocker.count.checked_sub(MOST_PLACES) {
            out.line(DIM, &format!("  and {more} more"))?;
        }
        let ways = ways(blocker);
        for way in ways.iter().take(MOST_SUGGESTIONS) {
            out.line(Style::new(), &format!("  try {}  ({})", way.pipeline(), way.effect()))?;
        }
        if args.suggest && has_other_ops && ways.is_empty() {
            out.line(DIM, "  no pass of this engine removes it from here")?;
        }
    }
    match failure.filter(|_| has_other_ops) {
        Some(failure) => {
            out.line(BOLD, &format!("\nThe export fails, at '{}':", failure.step))?;
            for error in failure.errors.iter().take(MOST_PLACES) {
                let place = error.frames.first().map(|place| format!("{place}: "));
                out.line(
                    Style::new(),
                    &format!("  {}{}", place.unwrap_or_default(), error.message),
                )?;
            }
        }
        None if has_other_ops => out.line(DIM, "\nThe export lowers these first, and works.")?,
        None => {}
    }
    out.out.flush()?;
    Ok(reached.failure.is_none())
}

/// Like `export`, it imports the model again if the format needs a fixed batch.
fn export_failure(reached: &mut Reached, format: Format) -> Result<Option<ExportFailure>> {
    let session = &mut reached.session;
    if !session.project.aim_at(format) {
        return try_export(&mut session.walk, &reached.route.source, format);
    }
    let (route, _) = session.load(session.only_case()?)?;
    session.replay(&route, reached.state)?;
    try_export(&mut session.walk, &route.source, format)
}

fn op_json(op: &BlockingOp, reached: &Reached) -> Value {
    let source = |frames: &[Frame]| {
        frames.iter().find_map(|frame| frame.position.as_ref()).map(ToString::to_string)
    };
    json!({
        "source": source(&op.frames),
        "layer": op.frames.first().and_then(|frame| frame.name.as_ref()),
        "types": op.types,
        "reason": op.reason,
        "attributes": Value::from_iter(op.attributes.iter().cloned()),
        "created_by": reached.step_json(reached.maker_of(op.id)),
        "kept_alive_by": op.keeper.as_ref().map(|keeper| json!({ "name": keeper.name, "source": source(&keeper.frames) })),
    })
}
