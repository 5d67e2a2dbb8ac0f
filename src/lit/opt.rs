//! One call of a `*-opt` tool, made by the engine that stands in for it or by the user's own tool.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::Checker;
use crate::engine::plugin;
use crate::engine::protocol::{Expectations, OptJob, request};
use crate::engine::{Death, ENGINES, Engine, Failure, Finished, Launcher, TENSORFLOW, ToolRun};
use crate::passes::Flags;

pub const STDIN: &str = "<stdin>";

/// The tools of TensorFlow's tree besides `tf-opt`. Its engine has their passes.
const TENSORFLOW_TOOLS: [&str; 5] = [
    "litert-opt",
    "odml-to-stablehlo-opt",
    "stablehlo-quant-opt",
    "tf-quant-opt",
    "tfg-transforms-opt",
];

/// A tool holds back this much of its output, so what it reports meanwhile comes first.
const PIPE_BUFFER: usize = 4096;

#[derive(Clone)]
pub struct OptCall {
    pub tool: String,
    pub engine: Engine,
    pub flags: Flags,
    pub expectations: Expectations,
    pub input_file: Option<String>,
    pub output_file: Option<String>,
    pub merges_streams: bool,
    pipeline: Option<String>,
    /// The arguments without the two files.
    words: Vec<String>,
}

pub struct OptRun {
    /// What the tool called its input.
    pub name: String,
    /// `None` if it succeeded.
    pub death: Option<Death>,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl OptCall {
    pub fn new(
        tool: &str,
        arguments: &[String],
        chosen: Option<Engine>,
        merges_streams: bool,
    ) -> Result<Self> {
        let engine = chosen.or_else(|| engine_for(tool)).with_context(|| {
            format!("passwalk has no engine for '{tool}'; --engine names one, or the tool's path")
        })?;
        let (mut words, mut output_file, mut pipeline) = (Vec::new(), None, None);
        let mut expectations = Expectations::None;
        let mut arguments = arguments.iter();
        while let Some(word) = arguments.next() {
            let flag = word.strip_prefix('-').unwrap_or_default().trim_start_matches('-');
            let (name, attached) =
                flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let mut value = || {
                let value = attached.or_else(|| Some(arguments.next()?));
                value.map(String::from).with_context(|| format!("--{name} has no value"))
            };
            let is_among = |flags: &[&str]| flags.iter().any(|flag| name.starts_with(flag));
            match name {
                "o" => {
                    output_file = Some(value()?);
                    continue;
                }
                "pass-pipeline" | "p" => {
                    ensure!(pipeline.is_none(), "it has two pipelines");
                    words.push(format!("--pass-pipeline={}", pipeline.insert(value()?)));
                    continue;
                }
                "verify-diagnostics" => {
                    expectations = match attached {
                        None | Some("all") => Expectations::All,
                        Some("only-expected") => Expectations::OnlyExpected,
                        Some(other) => bail!("--verify-diagnostics has no level '{other}'"),
                    }
                }
                _ if engine.is_tool() || (is_among(&Flags::REPORTING) && !merges_streams) => {}
                _ if is_among(&Flags::REPORTING) || is_among(&Flags::UNFOLLOWED) => {
                    bail!("passwalk's engines do not follow --{name}")
                }
                _ => {}
            }
            words.push(word.clone());
        }

        let mut flags = Flags::default();
        let input_file = match flags.add_flags(&words)?[..] {
            [] => None,
            [file] => Some(file.to_owned()),
            [_, second, ..] => bail!("passwalk cannot tell what '{second}' is to {tool}"),
        };
        words.retain(|word| Some(word) != input_file.as_ref());
        if let Some(pipeline) = pipeline.as_ref().filter(|_| !engine.is_tool()) {
            let is_whole = crate::passes::syntax::parse(pipeline)?.len() == flags.calls.len();
            ensure!(is_whole, "it has flags beside --pass-pipeline that the engine does not know");
        }
        let tool = tool.into();
        Ok(Self {
            tool,
            engine,
            flags,
            expectations,
            input_file,
            output_file,
            merges_streams,
            pipeline,
            words,
        })
    }

    /// An error means that the call could not be made, and says nothing about the test.
    pub fn run(&self, checker: &Checker, name: &str, text: &[u8]) -> Result<OptRun> {
        if self.engine.is_tool() {
            return checker.with_launcher(|launcher| self.run_tool(launcher, name, text));
        }
        let job = OptJob {
            name: name.into(),
            text: text.to_vec().into(),
            case_marker: self.flags.case_marker.clone(),
            calls: self.flags.calls.clone(),
            pipeline: self.pipeline.clone(),
            settings: self.flags.settings,
            prints_module: self.prints_module(),
            print: self.flags.print,
            expectations: self.expectations,
            merges_streams: self.merges_streams,
        };
        let (mut walk, name) = (checker.walk(self.engine)?, name.into());
        match walk.worker.ask_within(request::RunOpt(job), checker.limit) {
            Ok(has_succeeded) => {
                let output = walk.worker.take_output();
                let death = (!has_succeeded).then_some(Death::Exit(1));
                Ok(OptRun { name, death, stdout: output.stdout, stderr: output.stderr })
            }
            Err(Failure::Died(death, printed)) if death != Death::Interrupted => {
                let (printed, nothing) = (printed.into_bytes(), Vec::new());
                let (stdout, stderr) =
                    if self.merges_streams { (printed, nothing) } else { (nothing, printed) };
                Ok(OptRun { name, death: Some(death), stdout, stderr })
            }
            Err(failure) => bail!("the {} engine cannot run this: {failure}", self.engine.name),
        }
    }

    pub fn prints_module(&self) -> bool {
        self.output_file.as_deref() != Some("/dev/null")
    }

    fn run_tool(&self, launcher: &Launcher, name: &str, text: &[u8]) -> Result<OptRun> {
        let scratch = launcher.folder()?;
        let file = scratch.path().join(Path::new(name).file_name().unwrap_or_default());
        std::fs::write(&file, text)?;
        let start = format!("{}{}", self.engine.opt_tool, plugin::load_flags(self.engine));
        let start = shlex::split(&start).unwrap_or_default();
        let mut command = Command::new(start.first().context("the tool has no program")?);
        command.args(&start[1..]).args(&self.words).stdin(File::open(&file)?);
        command.args((!self.prints_module()).then_some("-o=/dev/null"));
        command.args((name != STDIN).then_some(&file));
        let (death, mut stdout, mut stderr) =
            streams(launcher.run(command, &scratch, ToolRun::Passes(self.flags.calls.len()))?)?;
        if self.merges_streams {
            ensure!(
                stderr.is_empty() || stdout.len() < PIPE_BUFFER,
                "passwalk cannot tell in which order {} wrote its two streams",
                self.tool
            );
            stdout.splice(..0, stderr.drain(..));
        }
        let name = if name == STDIN { name.into() } else { file.display().to_string() };
        Ok(OptRun { name, death, stdout, stderr })
    }
}

impl OptRun {
    /// Whether it ended by a signal or at a limit, which not even `not` accepts.
    pub fn has_crashed(&self) -> bool {
        self.death.is_some_and(|death| !matches!(death, Death::Exit(_)))
    }
}

/// How a program ended, with its standard output and standard error.
fn streams(finished: Finished) -> Result<(Option<Death>, Vec<u8>, Vec<u8>)> {
    let read = |mut file: File| -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    Ok((finished.death, read(finished.stdout)?, read(finished.stderr)?))
}

fn engine_for(tool: &str) -> Option<Engine> {
    // Debian's tools have LLVM's version in their names.
    let tool = tool.strip_suffix("-22").unwrap_or(tool);
    let own = ENGINES.into_iter().find(|engine| engine.opt_tool == tool);
    own.or(TENSORFLOW_TOOLS.contains(&tool).then_some(&TENSORFLOW))
}
