//! A tool as an engine. This keeps the input and the passes so far, and has the tool do the rest.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};

use super::rewrites::Stops;
use super::run::{Module, Run, STDIN};
use super::{Tool, contents};
use crate::engine::protocol::{
    Bytes, Diagnostic, LoadJob, Message, PassCall, PrintFlags, Report, Request, Settings, Severity,
    Trace, TraceJob, View, request,
};
use crate::engine::{
    Death, Engine, Failure, Launcher, ModuleText, Output, PassStep, TextEngine, TextOutcome,
};
use crate::passes::Flags;
use crate::sync::lock;
use crate::text_engine::log::{Log, RecordedStep, Verdict, diagnostics};
use crate::text_engine::module::{TextModule, TextWorker};

#[derive(Clone)]
pub struct ToolWorker {
    text: TextWorker,
    tool: Arc<Tool>,
    module: Option<Arc<Module>>,
    done: Vec<PassStep>,
    run: Option<Arc<Run>>,
    /// What is known of the pass that was last traced from this state. Copies of this worker share it.
    stops: Arc<Mutex<Option<Arc<Stops>>>>,
}

impl ToolWorker {
    pub(super) fn new(tool: Arc<Tool>) -> Self {
        let (text, stops) = Default::default();
        Self { text, tool, module: None, done: Vec::new(), run: None, stops }
    }

    fn load(
        &mut self,
        launcher: &mut Launcher,
        name: &str,
        bytes: &[u8],
        settings: Settings,
    ) -> Result<Report> {
        let (started, module) = (
            std::time::Instant::now(),
            Module { name: name.into(), settings, folder: launcher.folder()? },
        );
        std::fs::write(module.input(), bytes).context("cannot write to the scratch folder")?;
        let finished =
            self.tool.run_passes(launcher, &module, &[], &["--mlir-print-debuginfo".into()])?;
        let said = contents(&finished.stderr)?;
        let mut report = Report {
            diagnostics: diagnostics::parse(&said),
            time: started.elapsed(),
            ..Report::default()
        };
        report.diagnostics.iter_mut().for_each(|said| module.rename(said));
        match finished.death {
            None => {
                std::fs::write(module.printed(), contents(&finished.stdout)?)
                    .context("cannot write to the scratch folder")?;
                let input = Log::of_module(&module.printed())?;
                (report.succeeded, report.op_count) = (true, input.op_count);
                self.text.renaming = Some((STDIN, name.into()));
                self.text.hold(input.dump());
                (self.module, self.done, self.run) = (Some(Arc::new(module)), Vec::new(), None);
                self.stops = Arc::default();
            }
            Some(Death::Exit(_)) if report.diagnostics.is_empty() => {
                report
                    .diagnostics
                    .push(Diagnostic::new(Severity::Error, String::from_utf8_lossy(&said).trim()));
            }
            Some(Death::Exit(_)) => {}
            Some(death) => {
                return Err(Failure::Died(death, String::from_utf8_lossy(&said).into()).into());
            }
        }
        Ok(report)
    }

    fn trace_rewrites(&self, launcher: &mut Launcher, job: &TraceJob) -> Result<Trace> {
        let module = self.module.as_ref().context("no module is loaded")?;
        let (steps, at) = (self.run.as_ref().map_or(&[][..], |run| &run.steps), self.done.len());
        let known = lock(&self.stops).clone().filter(|stops| stops.call == job.call);
        let stops = match known {
            Some(stops) => stops,
            None => {
                // Printed IR loses the order of uses and unknown properties, and some crashes with them.
                let is_idle = |step: &Arc<RecordedStep>| {
                    step.verdict == Verdict::Unchanged && !step.moves_locations
                };
                let bytes = match steps[..at].iter().all(is_idle) {
                    true => std::fs::read(module.input())?,
                    false => self.bytecode(launcher).or_else(|_| self.text.text())?,
                };
                let before = module.with_text(launcher, &bytes)?;
                Arc::new(Stops::new(self.tool.clone(), job.call.clone(), before))
            }
        };
        *lock(&self.stops) = Some(stops.clone());
        let is_next = |run: &Arc<Run>| run.script.get(at).is_some_and(|it| it.alone == job.call);
        let expected = steps.get(at).filter(|_| self.run.as_ref().is_some_and(is_next));
        stops.trace(launcher, job, expected.map(Arc::as_ref), &self.text)
    }

    fn bytecode(&self, launcher: &Launcher) -> Result<Vec<u8>> {
        let module = self.module.as_ref().context("no module is loaded")?;
        self.tool.print(launcher, module, &self.done, &["--emit-bytecode".into()])
    }

    fn print_generic(&mut self, launcher: &mut Launcher) -> Result<Vec<u8>> {
        let module = self.module.as_ref().context("no module is loaded")?;
        let last = self.run.as_ref().and_then(|run| run.steps.get(self.done.len().checked_sub(1)?));
        if last.is_some_and(|step| step.verdict == Verdict::Failed) {
            return Ok(self.text.renamed(self.tool.print_failure(launcher, module, &self.done)?));
        }
        self.print(launcher, PrintFlags { generic: true, locations: true, ..PrintFlags::default() })
    }

    /// As the tool prints it, unless that cannot be told to stop here.
    fn print(&mut self, launcher: &mut Launcher, flags: PrintFlags) -> Result<Vec<u8>> {
        let module = self.module.as_ref().context("no module is loaded")?;
        match self.tool.print(launcher, module, &self.done, &Flags::words_for_printing(flags)) {
            Ok(text) => Ok(self.text.renamed(text)),
            Err(error) if flags.generic || error.is::<Failure>() => Err(error),
            Err(_) => Ok(postcard::from_bytes::<Bytes>(
                &self.text.answer(&request::Print(flags).into(), launcher)?,
            )?
            .into_vec()),
        }
    }
}

impl TextEngine for ToolWorker {
    fn module(&mut self) -> &mut dyn ModuleText {
        &mut self.text
    }

    fn forget_passes(&self) {
        *lock(&self.tool.learnt) = Default::default();
        lock(&self.tool.variants).clear();
    }

    fn load_plugins(&mut self, engine: Engine) {
        self.tool = self.tool.with_plugins_of(engine);
    }

    fn foresee(&mut self, calls: &[PassCall], launcher: &mut Launcher) -> Result<()> {
        self.tool.foresee(launcher, calls)
    }

    fn open_adaptors(
        &mut self,
        input: &LoadJob,
        passes: &[PassStep],
        launcher: &mut Launcher,
    ) -> Result<Option<Vec<Vec<PassCall>>>> {
        if !passes.iter().any(|pass| self.tool.may_be_adaptor(pass, passes)) {
            return Ok(None);
        }
        self.load(launcher, input.name, &input.bytes, input.settings)?;
        let Some(module) = self.module.take() else { return Ok(None) };
        self.tool.open_adaptors(launcher, &module, passes)
    }

    fn run_pass(&mut self, ahead: &[PassStep], launcher: &mut Launcher) -> Result<TextOutcome> {
        let module = self.module.clone().context("no module is loaded")?;
        let script = [&self.done, ahead].concat();
        let run = match self.run.take().filter(|run| run.script == script) {
            Some(run) => run,
            None => Arc::new(self.tool.record(launcher, &module, script)?),
        };
        let at = self.done.len();
        let step =
            run.steps.get(at).context("an earlier step failed when the tool ran it again")?.clone();
        let death = run.death.filter(|_| at + 1 == run.steps.len());
        self.text.hold(step.dump());
        self.done.push(ahead[0].clone());
        let Output { stdout, stderr } = run.outputs[at].clone();
        launcher.output =
            Output { stdout: self.text.renamed(stdout), stderr: self.text.renamed(stderr) };
        (self.run, self.stops) = (Some(run), Arc::default());
        let mut outcome = step.outcome();
        outcome.report.diagnostics.iter_mut().for_each(|said| module.rename(said));
        Ok(TextOutcome { death, ..outcome })
    }

    fn answer(&mut self, message: &Message, launcher: &mut Launcher) -> Result<Vec<u8>> {
        match message {
            Message::PassHelp(request) => {
                launcher.output.stdout = self.tool.pass_help(launcher)?.into();
                request.encode(())
            }
            // A tool shows defaults only by running each pass.
            Message::Defaults(request) => request.encode(Vec::<String>::new()),
            Message::Expand(request @ request::Expand(call)) => {
                request.encode(self.tool.expand(launcher, call)?)
            }
            Message::Load(
                request @ request::Load(LoadJob { name, bytes, settings, identities }),
            ) => {
                self.text = TextWorker::new(identities);
                request.encode(self.load(launcher, name, bytes, *settings)?)
            }
            Message::Print(request @ request::Print(flags)) => {
                request.encode(Bytes::from(self.print(launcher, *flags)?))
            }
            Message::View(request @ request::View(style))
                if style.generic || self.text.is_invalid() =>
            {
                let Ok(text) = self.print_generic(launcher) else {
                    let style = style.in_generic_form();
                    return self.text.answer(&request::View(style).into(), launcher);
                };
                let view = self.text.generic_view(text, style.locations)?;
                request.encode(View { is_invalid: self.text.is_invalid(), ..view })
            }
            Message::Delta(request) => {
                let Self { tool, module, done, .. } = self;
                let rerun = |before: &TextModule| match &*module {
                    Some(module) => tool.rerun_tagged(launcher, module, done, before),
                    None => Ok(None),
                };
                request.encode(self.text.trace(Some(&rerun))?)
            }
            Message::Trace(request @ request::Trace(job)) => {
                request.encode(self.trace_rewrites(launcher, job)?)
            }
            Message::Bytecode(request) => request.encode(Bytes::from(self.bytecode(launcher)?)),
            // Passes are about to be tried from here, and none should pay for the steps before.
            Message::Seal(request) => {
                if let Some(module) = self.module.clone().filter(|_| !self.done.is_empty()) {
                    let text = self
                        .print(launcher, PrintFlags { locations: true, ..PrintFlags::default() })?;
                    ensure!(
                        self.load(launcher, &module.name, &text, module.settings)?.succeeded,
                        "the tool cannot read what it printed"
                    );
                }
                launcher.is_sealed = true;
                request.encode(())
            }
            _ => self.text.answer(message, launcher),
        }
    }

    fn copy(&self) -> Box<dyn TextEngine> {
        Box::new(self.clone())
    }
}
