//! `passwalk steps`

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde_json::{Value, json};

use super::report::{self, BOLD, DIM, Styled};
use super::session::Session;
use super::{Passed, args};
use crate::teach::summary;
use crate::text::{plural, short_duration};
use crate::timeline::{Outcome, Route, Status};

pub fn steps(args: &args::Steps) -> Result<Passed> {
    let mut session = Session::open(&args.input, &args.passes)?;
    let mut table = Styled::new(std::io::stdout());
    let (mut inputs, mut steps, mut passed) = (Vec::new(), Vec::new(), true);
    for case in session.cases.clone() {
        let number = session.case_number(case);
        let (route, loaded) = session.load(case)?;
        let (mut ops, mut is_running, mut module) = (None, true, None);
        let mut loaded = Some(loaded);
        if !args.json {
            write_heading(&mut table, &route, number)?;
        }
        for state in 0..=route.last_state() {
            let outcome =
                loaded.take().or_else(|| is_running.then(|| session.walk.run(&route, state))?);
            let after = outcome.as_ref().and_then(|outcome| outcome.report.inventory.clone());
            let summary =
                after.and_then(|after| Some(summary(&*module.replace(after.clone())?, &after)));
            let line =
                Line { route: &route, state, outcome: outcome.as_ref(), ops_before: ops, summary };
            if args.json {
                if state == 0 { &mut inputs } else { &mut steps }.push(line.json(number));
            } else {
                line.write(&mut table)?;
            }
            if let Some(outcome) = outcome {
                report::diagnostics(&route, state, &outcome);
                passed &= !outcome.went_wrong();
                (ops, is_running) = (outcome.report.op_count, outcome.succeeded());
            }
        }
    }
    if args.json {
        report::json_output(&json!({ "inputs": inputs, "steps": steps }))?;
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

struct Line<'a> {
    route: &'a Route,
    state: usize,
    /// `None` for a step that did not run.
    outcome: Option<&'a Outcome>,
    ops_before: Option<usize>,
    summary: Option<String>,
}

impl Line<'_> {
    fn status(&self) -> Status {
        self.outcome.map_or(Status::Skipped, Outcome::status)
    }

    fn ops(&self) -> Option<usize> {
        self.outcome?.report.op_count
    }

    fn write(&self, table: &mut Styled<io::Stdout>) -> io::Result<()> {
        let step = self.route.step(self.state);
        let mut name =
            step.map_or_else(|| self.route.source.input.name.clone(), |step| step.title());
        if let Some(groups) = step.map(|step| step.groups()).filter(|groups| !groups.is_empty()) {
            name = format!("{} › {name}", groups.join(" › "));
        }
        let report = self.outcome.map(|outcome| &outcome.report);
        if step.is_some_and(|step| !step.is_enabled) {
            name.push_str("  (disabled)");
        } else if report.is_some_and(|report| report.locations_changed && !report.changed) {
            name.push_str("  (only locations changed)");
        }
        if let Some(count) =
            report.map(|report| report.diagnostics.len()).filter(|&count| count > 0)
        {
            name.push_str(&format!("  ({})", plural(count, "diagnostic")));
        }
        name.extend(self.summary.iter().map(|summary| format!("  — {summary}")));
        let (status, style) = match self.status() {
            Status::Unchanged if self.state == 0 => ("input".into(), Style::new()),
            status @ (Status::Unchanged | Status::Skipped) => (status.to_string(), DIM),
            status @ (Status::Changed | Status::Unknown) => (status.to_string(), Style::new()),
            status => (status.to_string(), AnsiColor::Red.on_default().bold()),
        };
        let ops = self.ops().map(|ops| ops.to_string()).unwrap_or_default();
        let change =
            self.ops().zip(self.ops_before).map(|(now, before)| now as i64 - before as i64);
        let change = change
            .filter(|&change| change != 0)
            .map(|change| format!("{change:+}"))
            .unwrap_or_default();
        let time = report
            .filter(|report| !report.time.is_zero())
            .map(|report| short_duration(report.time));
        let (state, time) = (self.state, time.unwrap_or_default());
        table.line(
            style,
            &format!("{state:>4}  {status:<9} {ops:>8} {change:>7} {time:>7}  {name}"),
        )?;
        table.out.flush()
    }

    fn json(&self, case: Option<usize>) -> Value {
        let report = self.outcome.map(|outcome| &outcome.report);
        let output = self
            .outcome
            .map(|outcome| [&outcome.output.stdout[..], &outcome.output.stderr].concat());
        let mut line = json!({
            "case": case.unwrap_or(1),
            "ops": self.ops(),
            "seconds": report.map(|report| report.time.as_secs_f64()),
            "diagnostics": report::diagnostics_json(report.map_or(&[], |report| &report.diagnostics)),
            "output": String::from_utf8_lossy(&output.unwrap_or_default()),
        });
        let Some(step) = self.route.step(self.state) else { return line };
        line["index"] = self.state.into();
        line["pass"] = step.name().into();
        line["engine"] = step.action.engine().name.into();
        line["options"] = step.options().into();
        line["groups"] = step.groups().into();
        line["summary"] = self.summary.clone().into();
        line["status"] = json!(self.status());
        line["locations_changed"] = report.is_some_and(|report| report.locations_changed).into();
        line
    }
}
