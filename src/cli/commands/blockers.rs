//! `passwalk blockers`

use std::io::Write;

use anstyle::Style;
use anyhow::Result;

use crate::cli::Passed;
use crate::cli::args::Subject;
use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::debug::blockers;
use crate::export::Format;
use crate::session::{Reached, Workers};
use crate::text::plural;

const MOST_PLACES: usize = 10;
const MOST_SUGGESTIONS: usize = 5;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub subject: Subject,
    /// cpu, tpu, tflite, or a format of export [default: by the module and the passes]
    #[arg(long, value_name = "TARGET", value_parser = blockers::target)]
    pub to: Option<Format>,
    /// The step to look at; 0 is the input [default: the last good one]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Try the engine's passes, and name those that remove each op
    #[arg(long)]
    pub suggest: bool,
}

pub fn run(args: &Args) -> Result<Passed> {
    let Some(mut reached) = Reached::last_good(args.subject.open(Workers::One)?, args.step)? else {
        return output::unanswered(&args.subject, "blockers");
    };
    let answer = reached.blockers(args.to, args.suggest)?;
    if args.subject.json {
        output::json(&answer)?;
        return Ok(reached.failure.is_none());
    }
    let mut out = Styled::new(std::io::stdout());
    let (count, place) = (
        answer.blockers.iter().map(|blocker| blocker.count).sum(),
        reached.route.label(reached.state),
    );
    out.line(
        DIM,
        &match count {
            0 => format!("At {place}, {} can take every op.", answer.taker),
            _ => format!("At {place}, {} cannot take {}:", answer.taker, plural(count, "op")),
        },
    )?;
    for blocker in &answer.blockers {
        out.line(BOLD, &format!("\n{} ({})", blocker.name, plural(blocker.count, "op")))?;
        for op in blocker.ops.iter().take(MOST_PLACES) {
            out.line(Style::new(), &format!("  {}: {}", op.place, op.signature))?;
            op.cast_note
                .iter()
                .try_for_each(|note| out.line(Style::new(), &format!("    {note}")))?;
        }
        if let Some(more @ 1..) = blocker.count.checked_sub(MOST_PLACES) {
            out.line(DIM, &format!("  and {more} more"))?;
        }
        let suggestions = blocker.suggestions.as_deref().unwrap_or_default();
        for suggestion in suggestions.iter().take(MOST_SUGGESTIONS) {
            out.line(
                Style::new(),
                &format!("  try {}  ({})", suggestion.pipeline, suggestion.effect),
            )?;
        }
        if args.suggest && answer.has_foreign_ops && suggestions.is_empty() {
            out.line(DIM, "  no pass of this engine removes it from here")?;
        }
    }
    match answer.failure.filter(|_| answer.has_foreign_ops) {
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
        None if answer.has_foreign_ops => {
            out.line(DIM, "\nThe export lowers these first, and works.")?
        }
        None => {}
    }
    out.out.flush()?;
    Ok(reached.failure.is_none())
}
