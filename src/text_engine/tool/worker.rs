//! A tool as an engine. This keeps the input and the passes so far, and has the tool do the rest.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::run::{Module, Run, STDIN};
use super::{Tool, contents};
use crate::engine::protocol::{
    Bytes, Diagnostic, LoadJob, Message, PassCall, PrintFlags, Report, Request, Settings, Severity,
    View, request,
};
use crate::engine::{Death, Failure, Launcher, ModuleText, PassStep, TextEngine, TextOutcome};
use crate::passes::Flags;
use crate::text_engine::log::{Log, Verdict, diagnostics};
use crate::text_engine::module::TextWorker;

#[derive(Clone)]
pub struct ToolWorker {
    text: TextWorker,
    tool: Arc<Tool>,
    module: Option<Arc<Module>>,
    done: Vec<PassStep>,
    run: Option<Arc<Run>>,
}

impl ToolWorker {
    pub(super) fn new(tool: Arc<Tool>) -> Self {
        Self { text: TextWorker::default(), tool, module: None, done: Vec::new(), run: None }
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

    fn foresee(&mut self, calls: &[PassCall], launcher: &mut Launcher) -> Result<()> {
        self.tool.foresee(launcher, calls)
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
        self.run = Some(run);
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
            Message::Bytecode(request) => {
                let module = self.module.as_ref().context("no module is loaded")?;
                request.encode(Bytes::from(self.tool.print(
                    launcher,
                    module,
                    &self.done,
                    &["--emit-bytecode".into()],
                )?))
            }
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
