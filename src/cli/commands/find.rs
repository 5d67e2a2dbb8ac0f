//! `passwalk find`

use std::io::Write;
use std::path::PathBuf;

use anstyle::Style;
use anyhow::Result;

use crate::cli::args::pattern;
use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::cli::{Passed, Passes};
use crate::debug::search::{self, PatternKind};
use crate::session::Workers;
use crate::session::answers::find::CountRow;

#[derive(clap::Args)]
pub struct Args {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[arg(help = search::SYNTAX, value_parser = pattern)]
    pub pattern: search::Pattern,
    #[command(flatten)]
    pub passes: Passes,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Stop at the first step that has it
    #[arg(long)]
    pub first: bool,
}

pub fn run(args: &Args) -> Result<Passed> {
    let pattern = &args.pattern;
    let mut session = args.passes.open(&args.input, Workers::One)?;
    let (route, loaded) = session.load(session.only_case()?)?;
    let (mut out, mut has_heading) = (Styled::new(std::io::stdout()), false);
    let write_row = |CountRow { state, count, before }| {
        if !args.json {
            if !std::mem::replace(&mut has_heading, true) {
                out.line(DIM, "step     ops  change  pass")?;
            }
            let change =
                before.map(|before| count as i64 - before as i64).filter(|&change| change != 0);
            let style = if change.is_some() || before.is_none() { Style::new() } else { DIM };
            let change = change.map(|change| format!("{change:+}")).unwrap_or_default();
            let name = route.step(state).map_or("input".into(), |step| step.title());
            out.line(style, &format!("{state:>4} {count:>7} {change:>7}  {name}"))?;
        }
        Ok(())
    };
    let matches = session.find(&route, loaded, pattern, args.first, write_row)?;
    if args.json {
        output::json(&matches)?;
    } else if !matches.counts.is_empty() {
        let summary = matches.transitions.to_string();
        let summary = summary.strip_suffix(", stays").filter(|_| args.first).unwrap_or(&summary);
        let is_name = matches!(pattern.kind, PatternKind::Op | PatternKind::Name);
        let hint = if matches.transitions.appears.is_empty() && is_name {
            " as an op or a dialect; regex: in front searches the text"
        } else {
            ""
        };
        out.line(BOLD, &format!("{} {summary}{hint}", pattern.text))?;
        out.out.flush()?;
    }
    Ok(!matches.has_failed)
}
