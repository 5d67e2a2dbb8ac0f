//! Shrinks a module and its pipeline while they fail in the same way, and writes a reproducer.

mod strategy;
mod symptom;
mod tester;
mod text_cuts;

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::engine::plugin::load_flags;
use crate::engine::protocol::Settings;
use crate::engine::{Death, Engine, EngineSpec};
use crate::export::{Destination, Product};
use crate::files;
use crate::input::{Input, reproducer};
use crate::passes::{Flags, syntax};
use crate::pipeline::{Plan, Recipe, Step};
use crate::text::{plural, shortened};
use crate::timeline::{Outcome, Route, Walk};
use tester::{Case, TestRunner, Tester};

/// The best result so far is written this often, in case passwalk is killed.
const SAVING: Duration = Duration::from_secs(1);
const REPORT_START: &str = "Reduced by passwalk ";
const MOST_FRAMES: usize = 8;

#[derive(Clone, Copy, Default, serde::Serialize)]
pub struct Size {
    pub lines: usize,
    pub passes: usize,
}

#[derive(serde::Serialize)]
pub struct Reduction {
    pub before: Size,
    pub after: Size,
    pub tests: usize,
    #[serde(rename = "stopped")]
    pub was_stopped: bool,
    /// The text for a bug report.
    pub report: String,
}

/// The reproducer, and its report beside it unless that would replace someone else's file.
pub fn destination(path: &Path, inputs: &[std::path::PathBuf]) -> Result<Destination> {
    files::ensure_distinct(path, inputs)?;
    let is_free = |beside: &Path| {
        beside != path
            && files::ensure_distinct(beside, inputs).is_ok()
            && (!beside.exists()
                || files::read(beside).is_ok_and(|old| old.starts_with(REPORT_START.as_bytes())))
    };
    Ok(Destination {
        path: path.into(),
        header: Some(path.with_extension("txt")).filter(|beside| is_free(beside)),
    })
}

/// `walk` has no module, and cancelling its token ends this early. `outcome` is that of `state`.
/// `progress` gets the size so far and the number of tests.
pub fn reduce(
    mut walk: Walk,
    route: &Route,
    (state, outcome): (usize, Arc<Outcome>),
    destination: &Destination,
    progress: &mut dyn FnMut(Size, usize),
) -> Result<Reduction> {
    ensure!(
        outcome.death != Some(Death::Interrupted),
        "step {state} was cancelled, and did not fail"
    );
    ensure!(
        route.step(state).is_none_or(|step| step.export().is_none()),
        "an export is not a pass, so no reproducer can hold it; its blockers say what to lower"
    );
    ensure!(
        state > 0 || route.source.input.is_ir_text(),
        "only IR text that does not parse can be reduced"
    );
    let (start, text) = walk.text_for_one_tool(route, state)?;
    let steps = route.plan.steps[start..state]
        .iter()
        .filter(|step| step.is_enabled && step.pass().is_some());
    let plan = Plan { steps: steps.cloned().collect() };
    let runner = TestRunner {
        engines: walk.engines.clone(),
        engine: route.engine(state),
        settings: Settings {
            allow_unregistered: route.source.settings.allow_unregistered || start > 0,
            ..route.source.settings
        },
        name: destination.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        limit: walk.limit,
        cancel_token: walk.cancel_token(),
        next: Default::default(),
    };
    drop(walk);
    let writer = Writer {
        engine: runner.engine,
        settings: runner.settings,
        name: runner.name.clone(),
        destination,
    };
    let first = Case { text: text.into(), plan, outcome };
    let before = size(&first);
    let mut saved = Instant::now();
    let mut watch = |best: &Case, tests| {
        progress(size(best), tests);
        if saved.elapsed() > SAVING {
            // The last write reports what is wrong with the file.
            let _ = writer.write(best, "");
            saved = Instant::now();
        }
    };
    let mut tester = Tester::new(runner, first, &mut watch)?;
    strategy::shrink(&mut tester);
    let was_stopped = tester.is_stopped();
    let caveat = match was_stopped || survives_as_text(&mut tester) {
        true => "",
        false => {
            "\nThe failure needs settings of the named pipeline that a pass's text cannot state, so the command alone may not show it.\n"
        }
    };
    let report = writer.write(&tester.best, caveat)?;
    Ok(Reduction { before, after: size(&tester.best), tests: tester.tests, was_stopped, report })
}

/// A reproducer names its passes, where a step holds the very object that a pipeline built.
fn survives_as_text(tester: &mut Tester) -> bool {
    let plan = &tester.best.plan;
    let is_named = |step: &Step| step.pass().is_some_and(|pass| pass.pipeline_length.is_none());
    let flags = Flags { calls: plan.calls(0..plan.steps.len()), ..Flags::default() };
    plan.steps.iter().all(is_named)
        || Plan::of_stages(
            &tester.runner.engines,
            tester.runner.engine,
            &Recipe::of_flags(&flags).stages,
        )
        .is_ok_and(|named| tester.adopt(tester.best.text.clone(), named))
}

fn size(case: &Case) -> Size {
    Size { lines: case.lines(), passes: case.plan.steps.len() }
}

struct Writer<'a> {
    engine: Engine,
    settings: Settings,
    name: String,
    destination: &'a Destination,
}

impl Writer<'_> {
    /// Returns the report.
    fn write(&self, case: &Case, caveat: &str) -> Result<String> {
        let calls = case.plan.calls(0..case.plan.steps.len());
        let bytes = reproducer(&case.text, &calls, self.settings, self.engine);
        let file = if self.name.starts_with(['-', '@']) {
            format!("./{}", self.name)
        } else {
            self.name.clone()
        };
        let file = shlex::try_quote(&file)?;
        let flags: String =
            Flags::words_for(self.settings).iter().map(|flag| format!(" {flag}")).collect();
        let flags = flags + &Flags::quoted(&Flags::opt_options(&calls))?;
        let plugins = load_flags(self.engine);
        let dialects = Input::of_text("", case.text.to_vec()).dialects();
        let engine = match EngineSpec::for_dialects(&dialects) == self.engine {
            true => String::new(),
            false => format!(
                " --engine {}{}",
                shlex::try_quote(self.engine.name)?,
                if self.engine.is_tool() { " --trust-input" } else { "" }
            ),
        };
        let mut report = format!(
            "{REPORT_START}{}, on {}.\n\n",
            env!("CARGO_PKG_VERSION"),
            self.engine.version()
        );
        writeln!(report, "Pipeline: {}", syntax::format(&calls))?;
        writeln!(
            report,
            "Command:  {} {file} --run-reproducer{flags}{plugins}",
            self.engine.opt_tool
        )?;
        let plugins = if plugins.is_empty() { plugins } else { format!(" --{plugins}") };
        writeln!(report, "Or:       passwalk {file}{engine}{plugins}\n")?;
        for error in case
            .outcome
            .report
            .diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error())
            .take(1)
        {
            let place =
                error.position().map(|position| format!("{position}: ")).unwrap_or_default();
            writeln!(report, "{place}error: {}", shortened(&error.message, 1000))?;
        }
        for frame in symptom::frames(&case.outcome).take(MOST_FRAMES) {
            writeln!(report, "  in {}", shortened(&frame, 160))?;
        }
        report.push_str(caveat);
        self.destination.write(&Product { bytes, header: Some(report.clone()) })?;
        Ok(report)
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let passes = if self.passes == 1 { "pass" } else { "passes" };
        write!(formatter, "{} and {} {passes}", plural(self.lines, "line"), self.passes)
    }
}

impl std::fmt::Display for Reduction {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let start = if self.was_stopped { "stopped early; " } else { "" };
        write!(
            formatter,
            "{start}{} became {}, in {}",
            self.before,
            self.after,
            plural(self.tests, "test")
        )
    }
}
