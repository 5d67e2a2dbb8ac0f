//! Any tool like mlir-opt as an engine.
//!
//! Such a tool cannot keep a module, so it runs the whole pipeline once with a dump after each pass,
//! and the steps are read back from those as from any log. For lineage and for rewrites, it runs one
//! pass again on the text before it.

mod adaptors;
mod dumps;
mod expand;
mod prints;
mod rerun;
mod rewrites;
mod run;
mod worker;

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail, ensure};
use rustc_hash::FxHashMap;

use crate::config::{self, Config};
use crate::engine::{Ability, Engine, EngineSpec, Finished, Launcher, Plugins, ToolRun, plugin};
use crate::files;
use crate::sync::lock;
use crate::text_engine::module::TEXT;
use worker::ToolWorker;

/// Only this much of what a tool prints is read.
const MOST_BYTES_READ: u64 = 2 << 30;

struct Tool {
    program: PathBuf,
    arguments: Vec<OsString>,
    /// What it has said about its passes, since each question costs a process.
    learnt: Mutex<expand::Learnt>,
    /// The same program with other plug-ins, or other builds of them, which give it other passes.
    variants: Mutex<FxHashMap<Plugins, Arc<Tool>>>,
}

/// The engine that the user means: one of ours, one from the config file, or a program.
/// Nothing that a file says may come here.
pub fn engine_named(name: &str) -> Result<Engine> {
    register_configured()?;
    let error = match EngineSpec::named(name) {
        Ok(engine) => return Ok(engine),
        Err(error) => error,
    };
    let on_path = || {
        std::env::split_paths(&std::env::var_os("PATH")?)
            .map(|folder| folder.join(name))
            .find(|path| is_program(path))
    };
    match (name.contains('/'), on_path()) {
        (true, _) => {
            ensure!(is_program(Path::new(name)), "{name} is not a program that can be run")
        }
        (false, Some(_)) => {}
        (false, None) if is_program(Path::new(name)) => {
            bail!("to use the program in this folder, give --engine ./{name}")
        }
        (false, None) => return Err(error),
    }
    register(name, &[name.to_owned()])
}

/// Makes their names known. None is started until it is used.
pub fn register_configured() -> Result<Vec<Engine>> {
    let mut engines = vec![*TEXT];
    let config = Config::get()?;
    for (name, tool) in &config.engines {
        let engine = match (EngineSpec::named(name).ok(), tool.get_ref()) {
            (Some(engine), _) if engine.is_tool() => Ok(engine),
            (Some(_), _) => Err(anyhow::anyhow!("passwalk has an engine '{name}' already")),
            (None, config::Tool::Program(program)) => register(name, std::slice::from_ref(program)),
            (None, config::Tool::Command(words)) => register(name, words),
        };
        engines.push(engine.map_err(|error| config.mistake(tool, error))?);
    }
    Ok(engines)
}

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn register(name: &str, words: &[String]) -> Result<Engine> {
    let (program, arguments) =
        words.split_first().with_context(|| format!("the engine '{name}' has no program"))?;
    let program = files::typed_path(program);
    let whole = [program.to_string_lossy().into_owned()]
        .into_iter()
        .chain(arguments.iter().cloned())
        .collect::<Vec<_>>();
    let command = shlex::try_join(whole.iter().map(String::as_str))?;
    let tool = Arc::new(Tool {
        program,
        arguments: arguments.iter().map(Into::into).collect(),
        learnt: Mutex::default(),
        variants: Mutex::default(),
    });
    Ok(EngineSpec::register(name, &command, Ability::OF_TOOL, move || {
        Box::new(ToolWorker::new(tool.clone()))
    }))
}

impl Tool {
    fn with_plugins_of(self: &Arc<Self>, engine: Engine) -> Arc<Self> {
        let flags = shlex::split(&plugin::load_flags(engine)).unwrap_or_default();
        if flags.is_empty() {
            return self.clone();
        }
        let variant = || Self {
            program: self.program.clone(),
            arguments: self
                .arguments
                .iter()
                .cloned()
                .chain(flags.into_iter().map(Into::into))
                .collect(),
            learnt: Mutex::default(),
            variants: Mutex::default(),
        };
        lock(&self.variants).entry(engine.plugins).or_insert_with(|| variant().into()).clone()
    }

    fn command(&self, arguments: &[String]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).args(arguments).stdin(Stdio::null());
        command
    }

    /// It gets an empty module.
    fn ask(&self, launcher: &Launcher, arguments: &[String], errand: ToolRun) -> Result<Finished> {
        launcher.run(self.command(arguments), &launcher.folder()?, errand)
    }
}

fn contents(file: &File) -> Result<Vec<u8>> {
    let length = file.metadata()?.len();
    let mut bytes = vec![0; length.min(MOST_BYTES_READ) as usize];
    file.read_exact_at(&mut bytes, length - length.min(MOST_BYTES_READ))?;
    Ok(bytes)
}
