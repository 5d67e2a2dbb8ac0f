//! The rewrites inside a tool's pass, from two things that every build of MLIR has.
//!
//! Its action log names the patterns that are tried, which `actions` reads. Its debug counter lets
//! only the first so many be tried, which gives `stops` the module in between. `verdicts` tells from
//! both which attempts matched, and `entries` lists them.

mod actions;
mod entries;
mod illegal;
mod stops;
mod verdicts;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;

use super::contents;
use crate::engine::protocol::{Ending, Moment, OpId, Trace, TraceGoal, TraceJob, View};
use crate::engine::{Death, Finished, Launcher, ToolRun};
use crate::text_engine::log::RecordedStep;
use crate::text_engine::module::{TextWorker, have_same_wiring, plain_view};
use actions::{ActionLog, Driver};
use entries::Lister;
use stops::Point;
pub use stops::Stops;
use verdicts::{Judge, Verdict};

/// Of a pass that never ends, only so many attempts are listed.
const MOST_ENDLESS_ATTEMPTS: usize = 200;
const GENERIC: &str = "--mlir-print-op-generic";
/// In custom form, the tool would verify a function each time that it logs one of its ops.
const LOG_FLAGS: [&str; 6] = [
    "--log-actions-to=-",
    GENERIC,
    "--mlir-elide-elementsattrs-if-larger=16",
    "--mlir-print-debuginfo",
    "--mlir-disable-threading",
    "-o=/dev/null",
];
const OTHER_RESULT: &str =
    "Run alone, as it was here, the pass gives another result than in its pipeline";
const OUT_OF_TIME: &str =
    "The time ran out before every pattern was judged; --timeout sets the limit";

impl Stops {
    /// `expected` is the step as its pipeline took it, if that is known. `holder` knows the input's name.
    pub fn trace(
        &self,
        launcher: &mut Launcher,
        job: &TraceJob,
        expected: Option<&RecordedStep>,
        holder: &TextWorker,
    ) -> Result<Trace> {
        let mut trace = Trace::default();
        let points = job.stops.iter().map(|&moment| (moment as usize).checked_sub(1));
        match job.goal {
            TraceGoal::List => {
                let allowed = launcher.limit.replace(job.patience);
                return self.list(launcher, allowed, expected, holder);
            }
            TraceGoal::Digest => bail!("a tool's rewrites need no digests"),
            TraceGoal::Verify => {
                let is_valid = |point| Ok(!is_generic(&self.text(launcher, point, &[])?));
                trace.validity = points.map(is_valid).collect::<Result<_>>()?;
            }
            TraceGoal::Print(style) => {
                let view = |point| {
                    let text =
                        self.text(launcher, point, style.generic.then_some(GENERIC).as_slice())?;
                    let is_invalid = !style.generic && is_generic(&text);
                    Ok(View { is_invalid, ..plain_view(holder.renamed(text), style.locations) })
                };
                trace.views = points.map(view).collect::<Result<_>>()?;
            }
        }
        Ok(trace)
    }

    /// `allowed` is how long it may take to judge the attempts.
    fn list(
        &self,
        launcher: &Launcher,
        allowed: Option<Duration>,
        expected: Option<&RecordedStep>,
        holder: &TextWorker,
    ) -> Result<Trace> {
        let finished = self.log_actions(launcher)?;
        let (mut log, said) = (
            ActionLog::parse(&holder.renamed(contents(&finished.stdout)?)),
            contents(&finished.stderr)?,
        );
        let all = Some(log.attempts.len());
        let ending = match finished.death {
            None => Ending::Succeeded,
            Some(Death::Exit(_)) if !log.has_run_pass => {
                let reason = said.lines().find(|line| !line.starts_with(b"ExecutionContext"));
                bail!("the tool cannot trace this pass: {}", reason.unwrap_or_default().as_bstr())
            }
            Some(Death::Exit(_)) => match self.at(launcher, all)? {
                Some(stop) if stop.has_failed => Ending::Failed,
                Some(_) => Ending::LeftInvalidIr,
                None => Ending::Crashed,
            },
            Some(Death::Signal(_)) => Ending::Crashed,
            Some(_) => Ending::GivenUp,
        };
        let has_ended = !matches!(ending, Ending::Crashed | Ending::GivenUp);
        if has_ended {
            let stop =
                self.at(launcher, all)?.context("the tool dies when it runs this pass alone")?;
            ensure!(Some(stop.wanted) == all, "the pass took another course when it was run again");
        }
        if ending == Ending::GivenUp {
            // The last attempt may be followed by others on its op.
            let is_outermost = |at: &usize| log.attempts[*at].depth == 0;
            let cut = (MOST_ENDLESS_ATTEMPTS..log.attempts.len()).find(is_outermost);
            log.attempts.truncate(cut.unwrap_or(usize::MAX));
        }
        self.find_unlogged_conversions(launcher, &mut log)?;

        let (firsts, illegal) = (
            verdicts::firsts(&log),
            illegal::find(&said, &log, &self.module).filter(|_| ending == Ending::Failed),
        );
        let on_illegal = illegal.as_ref().and_then(|(_, attempt)| Some(firsts[(*attempt)?]));
        let deadline = allowed.and_then(|allowed| Instant::now().checked_add(allowed));
        let judge = Judge {
            log: &log,
            stops: self,
            holder,
            launcher,
            firsts: &firsts,
            illegal: on_illegal,
            has_ended,
            deadline,
        };
        let verdicts = judge.verdicts()?;

        let mut trace = Trace { ending, ..Trace::default() };
        if deadline.is_some_and(|it| Instant::now() > it) && verdicts.contains(&Verdict::Unsure) {
            trace.caveats.push(OUT_OF_TIME.into());
        }
        let is_same = match expected {
            Some(step) if step.outcome().report.succeeded => {
                ending == Ending::Succeeded
                    && have_same_wiring([step.text()?, self.text(launcher, all, &[])?])
            }
            Some(_) => ending != Ending::Succeeded,
            None => true,
        };
        trace.caveats.extend((!is_same).then(|| OTHER_RESULT.into()));
        let failed = log.attempts.last().filter(|_| illegal.is_some()).map(|last| last.driver);
        trace.accused = illegal.map(|(mut op, _)| {
            op.id = on_illegal.map(op_id);
            op
        });
        let crash =
            log.attempts.iter().rposition(|it| it.end.is_none() && ending == Ending::Crashed);
        let (log, verdicts, firsts) = (&log, &verdicts[..], &firsts[..]);
        Lister { log, verdicts, firsts, stops: self, launcher, crash, failed, trace, settled: None }
            .list(has_ended)
    }

    fn log_actions(&self, launcher: &Launcher) -> Result<Finished> {
        let calls = std::slice::from_ref(&self.call);
        let command = || self.tool.running(&self.module, calls, &LOG_FLAGS.map(Into::into));
        let finished = launcher.run(command()?, &launcher.folder()?, ToolRun::Passes(1))?;
        if !matches!(finished.death, Some(Death::Signal(_))) {
            return Ok(finished);
        }
        launcher.run_unbuffered(command()?, &launcher.folder()?, ToolRun::Passes(1))
    }

    /// Where a tool logs no conversions, one is known by how it fails without its patterns.
    fn find_unlogged_conversions(&self, launcher: &Launcher, log: &mut ActionLog) -> Result<()> {
        let logs_them = log.attempts.iter().any(|it| matches!(it.driver, Driver::Conversion(_)));
        let mut start = 0;
        for run in log.attempts.chunk_by_mut(|a, b| a.driver == b.driver) {
            if let Driver::Unlogged(number) = run[0].driver {
                let fails =
                    !logs_them && self.at(launcher, Some(start))?.is_some_and(|it| it.has_failed);
                let driver = if fails { Driver::Conversion(number) } else { Driver::Direct };
                run.iter_mut().for_each(|attempt| attempt.driver = driver);
            }
            start += run.len();
        }
        Ok(())
    }
}

fn moment_of(point: Point) -> Moment {
    point.map_or(0, |count| count as Moment + 1)
}

/// Tells the attempts on one op from others, by the first of them. No op of a module has such an ID.
fn op_id(first_attempt: usize) -> OpId {
    (1 << 62) + first_attempt as OpId
}

/// MLIR prints invalid IR in generic form.
fn is_generic(text: &[u8]) -> bool {
    text.lines().any(|line| line.starts_with(b"\""))
}
