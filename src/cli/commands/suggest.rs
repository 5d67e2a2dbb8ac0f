//! `passwalk suggest`

use std::io::Write;

use anstyle::Style;
use anyhow::Result;

use crate::cli::Passed;
use crate::cli::args::Subject;
use crate::cli::diff_text::write_diff;
use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::debug::blockers;
use crate::export::Format;
use crate::present::listing::CONTEXT;
use crate::session::answers::suggest::Suggestions;
use crate::session::{Reached, Workers};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub subject: Subject,
    /// Passes that remove ops of this name [default: that mend the failed step, or else change the IR]
    #[arg(long, value_name = "NAME")]
    pub op: Option<String>,
    /// The step after which to try them; 0 is the input [default: the last good one]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// Rank them for cpu, tpu or tflite [default: by the module and the passes]
    #[arg(long, value_name = "TARGET", value_parser = blockers::target)]
    pub to: Option<Format>,
    /// Print what each would change
    #[arg(long)]
    pub diff: bool,
}

pub fn run(args: &Args) -> Result<Passed> {
    let Some(mut reached) = Reached::last_good(args.subject.open(Workers::One)?, args.step)? else {
        return output::unanswered(&args.subject, "suggestions");
    };
    let answer = reached.suggest(args.op.as_deref(), args.to, args.diff)?;
    if args.subject.json {
        output::json(&answer)?;
        return Ok(true);
    }
    let Suggestions { step, suggestions, goal } = answer;
    let place = reached.route.label(step);
    let mut out = Styled::new(Vec::new());
    out.line(
        DIM,
        &match suggestions.is_empty() {
            true => format!("No pass of this engine, after {place}, would {goal}."),
            false => format!("After {place}, these {goal}, the best first:"),
        },
    )?;
    let width = suggestions
        .iter()
        .map(|suggestion| suggestion.pipeline.len())
        .filter(|&width| width < 60)
        .max()
        .unwrap_or(0);
    for suggestion in &suggestions {
        out.line(
            if args.diff { BOLD } else { Style::new() },
            &format!("{:width$}  {}", suggestion.pipeline, suggestion.effect),
        )?;
        suggestion
            .comparison
            .iter()
            .try_for_each(|comparison| write_diff(&mut out, &comparison.diff, CONTEXT))?;
    }
    std::io::stdout().write_all(&out.out)?;
    Ok(true)
}
