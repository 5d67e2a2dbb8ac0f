//! lit's verdict on each case of a test. No command of a test is ever run: the engines stand in for
//! the `*-opt` tools, and the built-in one has LLVM's FileCheck.

mod blame;
mod check_lines;
mod conditions;
mod filecheck;
mod located;
mod new_test;
mod opt;
mod result;
mod runner;
mod stage;
mod update;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;

pub use new_test::new_test;
pub use result::{Blame, CaseResult, Excerpt, Finding, Verdict};
pub use update::updated;

use crate::engine::{Engine, Engines, Launcher, Plugins};
use crate::files;
use crate::input::{Input, RUN_LINE, lit, shell};
use crate::project::Project;
use crate::text_engine::module::TEXT;
use crate::timeline::{CancelToken, Walk};

#[derive(Clone)]
pub struct Checker {
    pub engines: Engines,
    /// The engine that the user chose for every `*-opt` tool.
    pub engine: Option<Engine>,
    /// Those that the user chose. None that a test names is ever loaded.
    pub plugins: Plugins,
    /// How long one command may take.
    pub limit: Option<Duration>,
    pub cancel_token: CancelToken,
    /// Idle workers that run nothing but FileCheck.
    filecheckers: Arc<Mutex<Vec<Walk>>>,
}

impl Checker {
    pub fn new(engines: &Engines, engine: Option<Engine>, limit: Option<Duration>) -> Self {
        let plugins = engine.map_or(Plugins::NONE, |engine| engine.plugins);
        Self {
            engines: engines.clone(),
            engine,
            plugins,
            limit,
            cancel_token: CancelToken::default(),
            filecheckers: Arc::default(),
        }
    }

    pub fn with_plugins(self, plugins: Plugins) -> Self {
        Self { plugins, ..self }
    }

    /// There is a result for each case.
    pub fn check(&self, input: &Arc<Input>) -> Vec<CaseResult> {
        runner::run(self, input).results
    }

    fn walk(&self, engine: Engine) -> Result<Walk> {
        let mut walk = Walk::new(&self.engines, self.engines.start(engine)?, self.limit);
        walk.set_cancel_token(&self.cancel_token);
        Ok(walk)
    }

    /// Lends what runs a program confined.
    fn with_launcher<T>(&self, work: impl FnOnce(&Launcher) -> Result<T>) -> Result<T> {
        let mut walk = self.walk(*TEXT)?;
        let (_, launcher) = walk.worker.text_engine().context("this engine starts no program")?;
        launcher.limit = self.limit;
        work(launcher)
    }
}

/// Whether the project's passes are those of a RUN line, in a test that checks something.
pub fn is_test(project: &Project) -> bool {
    let is_check = |command: &shell::Command| {
        command.is_filecheck()
            || command.must_fail
            || command.arguments.iter().any(|word| word.contains("-verify-diagnostics"))
    };
    let checks = |run_line: &lit::RunLine| {
        shell::commands(&run_line.text).is_ok_and(|commands| commands.iter().any(is_check))
    };
    project.origin == Some(RUN_LINE) && lit::run_lines(&project.input.bytes).iter().any(checks)
}

/// A test is always text, however much its CHECK lines look like a log.
pub fn read_test(path: &Path) -> Result<Arc<Input>> {
    let input = Input::of_text(&path.display().to_string(), files::read(path)?);
    Ok(Arc::new(Input { path: Some(path.into()), ..input }))
}

/// The order in which to start the tests. A slow one that started last would leave the other cores
/// idle, so the largest tenth go first. The rest keep their order, so that results can be shown early.
pub fn starting_order(tests: &[PathBuf]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..tests.len());
    order.sort_by_cached_key(|&test| {
        std::cmp::Reverse(tests[test].metadata().map(|file| file.len()).ok())
    });
    order[tests.len().div_ceil(10)..].sort_unstable();
    order
}

/// A file itself, or the `.mlir` files below a folder that have a RUN line, in order.
pub fn find_tests(path: &Path) -> Result<Vec<PathBuf>> {
    path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let (mut tests, mut folders) = (Vec::new(), vec![path.to_owned()]);
    while let Some(folder) = folders.pop() {
        let unreadable = || format!("cannot read {}", folder.display());
        for entry in std::fs::read_dir(&folder).with_context(unreadable)? {
            let entry = entry.with_context(unreadable)?;
            let path = entry.path();
            // A link to a folder is not followed, since it may lead in a circle.
            if entry.file_type()?.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|ending| ending == "mlir")
                && path.is_file()
                && files::read(&path)?.contains_str("RUN:")
            {
                tests.push(path);
            }
        }
    }
    ensure!(!tests.is_empty(), "{} holds no .mlir file with a RUN line", path.display());
    tests.sort();
    Ok(tests)
}
