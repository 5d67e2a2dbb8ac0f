//! `passwalk rewrites`

use std::io::Write;

use anyhow::Result;

use crate::cli::Passed;
use crate::cli::args::Subject;
use crate::cli::diff_text::write_diff;
use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::debug::rewrites::Rewrites;
use crate::engine::protocol::ViewStyle;
use crate::session::answers::rewrites::RewriteRow;
use crate::session::{Reached, Workers};

const CONTEXT: usize = 1;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub subject: Subject,
    /// The step to open [default: the one that fails, or else the last]
    #[arg(long, value_name = "N")]
    pub step: Option<usize>,
    /// List the patterns that did not match too
    #[arg(long)]
    pub attempts: bool,
    /// Make each rewrite's diff, or not [default: unless the module is large]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub diff: Option<bool>,
    /// Compare the generic form
    #[arg(long)]
    pub generic: bool,
}

pub fn run(args: &Args) -> Result<Passed> {
    let Some(mut reached) = Reached::input(args.subject.open(Workers::One)?)? else {
        return output::unanswered(&args.subject, "rewrites");
    };
    let Some(mut step) = reached.trace_step(args.step)? else {
        return output::unanswered(&args.subject, "rewrites");
    };
    let makes_diffs = args.diff.unwrap_or(step.is_small());
    let style =
        makes_diffs.then(|| ViewStyle { generic: args.generic, ..reached.session.project.style() });
    if args.subject.json {
        output::json(&step.list(args.attempts, style)?)?;
        return Ok(true);
    }
    step.for_each_batch(args.attempts, style, |rewrites, rows| {
        let mut out = Styled::new(Vec::new());
        rows.iter().try_for_each(|row| write_row(&mut out, rewrites, row))?;
        Ok(std::io::stdout().write_all(&out.out)?)
    })?;
    let mut out = Styled::new(std::io::stdout());
    if step.rewrites.listed(args.attempts).next().is_none() {
        out.line(DIM, &format!("{} rewrote nothing", reached.route.label(step.state)))?;
    }
    step.rewrites.findings().iter().try_for_each(|line| out.line(BOLD, line))?;
    if !makes_diffs && args.diff.is_none() {
        output::progress("the module is large, so the diffs are left out; --diff makes them");
    }
    Ok(true)
}

fn write_row(out: &mut Styled<Vec<u8>>, rewrites: &Rewrites, row: &RewriteRow) -> Result<()> {
    let (at, number, diff) = (row.at, row.number, row.diff.as_ref());
    let entry = &rewrites.trace.entries[at];
    let label = number.map(|number| number.to_string()).unwrap_or_default();
    let mut line = format!(
        "{label:>4}  {}{} on {}",
        "  ".repeat(entry.depth.into()),
        rewrites.name(at),
        rewrites.op(at)
    );
    line.extend(rewrites.trace.texts.frame(entry.origin).map(|frame| format!(" at {frame}")));
    let facts: Vec<String> = diff
        .map(|diff| rewrites.summary(at, diff))
        .into_iter()
        .chain(rewrites.verdict(at))
        .collect();
    line.extend((!facts.is_empty()).then(|| format!(": {}", facts.join("; "))));
    out.line(if number.is_some() { BOLD } else { DIM }, &line)?;
    if let Some(diff) = diff.filter(|diff| !diff.is_empty()) {
        write_diff(out, diff, CONTEXT)?;
        out.out.push(b'\n');
    }
    Ok(())
}
