//! `passwalk steps`

use std::io::{self, Write};
use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use super::check;
use crate::cli::output::{self, BOLD, DIM, Styled};
use crate::cli::{Passed, Passes};
use crate::present::lit;
use crate::session::Workers;
use crate::session::answers::steps::{StateRow, Steps};
use crate::text::{plural, short_duration};
use crate::timeline::{Route, Status};

#[derive(clap::Args)]
pub struct Args {
    /// MLIR text or bytecode, a model, a log, a folder of dumps, or - for standard input
    pub input: PathBuf,
    #[command(flatten)]
    pub passes: Passes,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

pub fn run(args: &Args) -> Result<Passed> {
    let mut session = args.passes.open(&args.input, Workers::One)?;
    let mut table = Styled::new(io::stdout());
    let (mut steps, mut passed) = (Steps::default(), true);
    let verdicts = session.check_test();
    for case in session.cases.clone() {
        let number = session.case_number(case);
        let (route, loaded) = session.load(case)?;
        if !args.json {
            write_heading(&mut table, &route, number)?;
        }
        passed &= session.list_steps(&route, loaded, verdicts.get(case), |row| {
            match args.json {
                true => steps.push(number.unwrap_or(1), row),
                false => write_row(&mut table, &row)?,
            }
            Ok(())
        })?;
        match verdicts.get(case) {
            Some(result) if args.json => steps.cases.push(result.clone()),
            Some(result) => {
                table.line(check::style(result.status), lit::sentence(result.status))?;
                check::write_findings(&mut table, &result.findings)?;
            }
            None => {}
        }
    }
    if args.json {
        output::json(&steps)?;
    }
    Ok(passed)
}

fn write_heading(
    table: &mut Styled<io::Stdout>,
    route: &Route,
    case: Option<usize>,
) -> io::Result<()> {
    if let Some(number) = case {
        table.line(
            BOLD,
            &format!("case {number}: {}", route.source.case.title(&route.source.input.bytes)),
        )?;
    }
    table.line(DIM, "step  status         ops  change    time  pass")
}

fn write_row(table: &mut Styled<io::Stdout>, row: &StateRow) -> io::Result<()> {
    let step = row.route.step(row.state);
    let mut name = step.map_or_else(|| row.route.source.input.name.clone(), |step| step.title());
    if let Some(groups) = step.map(|step| step.groups()).filter(|groups| !groups.is_empty()) {
        name = format!("{} › {name}", groups.join(" › "));
    }
    let report = row.outcome.map(|outcome| &outcome.report);
    if step.is_some_and(|step| !step.is_enabled) {
        name.push_str("  (disabled)");
    } else if report.is_some_and(|report| report.locations_changed && !report.changed) {
        name.push_str("  (only locations changed)");
    }
    if let Some(count) = report.map(|report| report.diagnostics.len()).filter(|&count| count > 0) {
        name.push_str(&format!("  ({})", plural(count, "diagnostic")));
    }
    name.extend(row.summary.iter().map(|summary| format!("  — {summary}")));
    let (status, style) = match row.status() {
        Status::Unchanged if row.state == 0 => ("input".into(), Style::new()),
        status @ (Status::Unchanged | Status::Skipped) => (status.to_string(), DIM),
        status @ (Status::Changed | Status::Unknown | Status::Expected) => {
            (status.to_string(), Style::new())
        }
        status => (status.to_string(), AnsiColor::Red.on_default().bold()),
    };
    let ops = row.ops().map(|ops| ops.to_string()).unwrap_or_default();
    let change = row.ops().zip(row.ops_before).map(|(now, before)| now as i64 - before as i64);
    let change = change
        .filter(|&change| change != 0)
        .map(|change| format!("{change:+}"))
        .unwrap_or_default();
    let time =
        report.filter(|report| !report.time.is_zero()).map(|report| short_duration(report.time));
    let (state, time) = (row.state, time.unwrap_or_default());
    table
        .line(style, &format!("{state:>4}  {status:<9} {ops:>8} {change:>7} {time:>7}  {name}"))?;
    table.out.flush()
}
