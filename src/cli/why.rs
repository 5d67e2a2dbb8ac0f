//! `passwalk why`

use std::io::Write;

use anstyle::Style;
use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::reached::{Reached, unanswered};
use super::report::{self, BOLD, DIM, Styled};
use super::session::chosen_state;
use super::{Passed, args};
use crate::debug::lineage::History;
use crate::debug::op_history::OpHistory;
use crate::debug::search::Pattern;
use crate::engine::protocol::{OpId, ViewStyle};
use crate::present::line::gist;
use crate::text::{nearest_hint, plural};

const MOST_STORIES: usize = 20;

pub fn why(args: &args::Why) -> Result<Passed> {
    let Some(mut reached) = Reached::input(&args.subject)? else {
        return unanswered(&args.subject, "ops");
    };
    let asked = chosen_state(&reached.route, args.step)?;
    reached.trace()?;
    reached.advance(reached.route.last_state())?;
    let history = reached.history.clone();
    let state = asked.min(reached.state);
    let (name, id) = match &args.op {
        Some(name) => (name.clone(), None),
        None => reached.accused().context("no error names an op, so give one with --op")?,
    };
    let pattern = Pattern::parse(&format!("op:{name}"))?;
    let mut ops = history.ops_at(state, |name| pattern.names(name));
    if let Some(id) = id.filter(|id| ops.contains(id)) {
        ops = vec![id];
    }
    if reached.failure.is_some() || state != reached.state {
        reached.go_back_to(state)?;
    }
    if ops.is_empty() {
        let names = reached.session.walk.inventory()?.ops;
        let hint = match (0..history.0.len())
            .rfind(|&other| !history.ops_at(other, |name| pattern.names(name)).is_empty())
        {
            Some(other) => format!(". Step {other} has: give --step {other}"),
            None => nearest_hint(&name, names.keys().map(String::as_str)),
        };
        report::progress(&format!("step {state} has no '{name}'{hint}"));
    }
    let snapshot = reached.session.walk.snapshot(ViewStyle::default())?;
    let lines: FxHashMap<OpId, u32> =
        snapshot.printed_ops().iter().map(|op| (op.id, op.line)).collect();
    ops.sort_by_key(|op| lines.get(op).copied().unwrap_or(u32::MAX));
    let stories = ops.iter().filter_map(|&op| OpHistory::of(&history, op));

    if args.subject.json {
        let ops = stories.map(|story| story_json(&story, lines.get(&story.op), &history, &reached));
        report::json_output(&json!({ "step": state, "ops": ops.collect::<Vec<_>>() }))?;
        return Ok(true);
    }
    let mut out = Styled::new(std::io::stdout());
    for story in stories.take(MOST_STORIES) {
        let line = lines.get(&story.op).copied();
        let place =
            line.map_or("hidden by custom syntax".into(), |line| format!("line {}", line + 1));
        out.line(BOLD, &format!("{}, {place} of step {state}", story.name))?;
        line.iter()
            .try_for_each(|&line| out.line(DIM, &format!("  {}", gist(&snapshot.outline, line))))?;
        story
            .origin()
            .iter()
            .try_for_each(|origin| out.line(Style::new(), &format!("  from {origin}")))?;
        for episode in &story.events {
            let style = if episode.is_direct { Style::new() } else { DIM };
            out.line(style, &format!("  {}: {episode}", reached.route.label(episode.state)))?;
        }
        out.line(DIM, "")?;
    }
    if let Some(more @ 1..) = ops.len().checked_sub(MOST_STORIES) {
        out.line(DIM, &format!("and {}; --json has them all", plural(more, "more op")))?;
    }
    out.out.flush()?;
    Ok(true)
}

fn story_json(
    story: &OpHistory,
    line: Option<&u32>,
    history: &History,
    reached: &Reached,
) -> Value {
    let parents = story.parents.iter().map(|(&op, is_guess)| {
        let source = history.frame_of(op).and_then(|frame| frame.position).map(|at| at.to_string());
        json!({ "name": history.name_of(op), "source": source, "guess": is_guess })
    });
    let episodes = story.events.iter().map(|episode| {
        json!({
            "index": episode.state,
            "pass": reached.route.step(episode.state).map(|step| step.name()),
            "event": episode.kind,
            "own": episode.is_direct,
            "guess": episode.is_guess,
            "text": episode.text,
        })
    });
    json!({
        "name": story.name,
        "line": line.map(|line| line + 1),
        "created_by": reached.step_json(story.born),
        "removed_by": story.gone.map(|state| reached.step_json(state)),
        "source": story.source.as_ref().map(ToString::to_string),
        "layer": story.layer,
        "made_from": parents.collect::<Vec<_>>(),
        "history": episodes.collect::<Vec<_>>(),
    })
}
