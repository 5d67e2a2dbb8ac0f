//! `passwalk why`

use std::io::Write;

use anstyle::Style;
use anyhow::Result;

use crate::cli::Passed;
use crate::cli::args::Subject;
use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::present::line::gist;
use crate::session::{Reached, Workers};
use crate::text::plural;

const MOST_OPS_IN_TEXT: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub subject: Subject,
    /// The op's name, with or without its dialect [default: the op of the error]
    #[arg(long, value_name = "NAME")]
    pub op: Option<String>,
    /// The step that has the op; 0 is the input [default: the last good one, or a failed one that made the op]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
}

pub fn run(args: &Args) -> Result<Passed> {
    let Some(mut reached) = Reached::input(args.subject.open(Workers::One)?)? else {
        return output::unanswered(&args.subject, "ops");
    };
    let most = if args.subject.json { usize::MAX } else { MOST_OPS_IN_TEXT };
    let answer = reached.why(args.op.as_deref(), args.step, most)?;
    if args.subject.json {
        output::json(&answer)?;
        return Ok(true);
    }
    let mut out = Styled::new(std::io::stdout());
    for op in &answer.ops {
        let place = op.line.map_or("hidden by custom syntax".into(), |line| format!("line {line}"));
        out.line(BOLD, &format!("{}, {place} of step {}", op.name, answer.step))?;
        if let Some(line) = op.line {
            out.line(DIM, &format!("  {}", gist(&answer.snapshot.outline, line - 1)))?;
        }
        if let Some(origin) = &op.origin {
            out.line(Style::new(), &format!("  from {origin}"))?;
        }
        for event in &op.history {
            let style = if event.is_direct { Style::new() } else { DIM };
            out.line(
                style,
                &format!("  {}: {}", reached.route.label(event.step.index), event.sentence),
            )?;
        }
        out.line(DIM, "")?;
    }
    if answer.unlisted > 0 {
        out.line(DIM, &format!("and {}; --json has them all", plural(answer.unlisted, "more op")))?;
    }
    out.out.flush()?;
    Ok(true)
}
