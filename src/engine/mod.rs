//! Real compilers, each in confined processes. Nothing here loads one.

mod ability;
pub mod confine;
mod failure;
mod index;
pub mod install;
mod litert;
pub mod memory;
pub mod messages;
mod needs;
mod pass_step;
pub mod plugin;
mod process;
pub mod protocol;
mod sandbox;
mod specs;
mod text_engine;
mod tool;
pub mod wire;
mod worker;

use std::sync::{Arc, Mutex};

use anyhow::Result;

pub use ability::Ability;
pub use failure::{Death, Failure};
pub use needs::Needs;
pub use pass_step::PassStep;
pub use plugin::{Plugin, Plugins};
pub use specs::{ENGINES, Engine, EngineSpec, IREE, LITERT, MLIR, Missing, TENSORFLOW};
pub use text_engine::{Dump, ModuleText, TextEngine, TextOutcome, Verdict};
pub use tool::{Finished, Launcher, ToolRun};
pub use worker::{Interrupter, Output, Worker};

use crate::sync::lock;
use plugin::loading::Copies;
use protocol::request;
use sandbox::Sandbox;

/// How many builds of the plug-ins stay runnable: the latest, and one to compare it with.
const KEPT_BUILDS: usize = 2;

/// A worker with no module. Copying it saves loading the compiler again.
type Blank = Arc<Mutex<Option<Worker>>>;
type Blanks = [Blank; ENGINES.len()];

/// One build of the user's plug-ins, and the workers that have loaded it.
struct Build {
    plugins: Plugins,
    copies: Copies,
    blanks: Blanks,
}

/// Starts workers of any engine. When the last clone and the last worker go, so do their files.
#[derive(Clone)]
pub struct Engines {
    sandbox: Arc<Sandbox>,
    blanks: Blanks,
    /// These are only ever copied, to load plug-ins into. A worker lists only the passes that it
    /// had when it was first asked.
    unasked: Blanks,
    /// The last is the one that was used last.
    builds: Arc<Mutex<Vec<Arc<Build>>>>,
    litert: Arc<Mutex<Option<litert::Server>>>,
}

impl Engines {
    pub fn new() -> Result<Self> {
        Ok(Self {
            sandbox: Arc::new(Sandbox::new()?),
            blanks: Blanks::default(),
            unasked: Blanks::default(),
            builds: Arc::default(),
            litert: Arc::default(),
        })
    }

    /// A worker with no module.
    pub fn start(&self, engine: Engine) -> Result<Worker> {
        if !engine.can(Ability::HoldOps) {
            return self.spawn(engine);
        }
        match self.with_blank(engine, |blank| Ok(blank.fork()))? {
            Some(copy) => Ok(copy),
            None => self.start_only(engine),
        }
    }

    /// Quicker than [`Self::start`], for a command that is unlikely to need a second one.
    pub fn start_only(&self, engine: Engine) -> Result<Worker> {
        self.alive_or_new(self.blank(engine)?.and_then(|blank| lock(&blank).take()), engine)
    }

    /// Lends a worker that holds no module, for questions that need none.
    pub fn with_blank<T>(
        &self,
        engine: Engine,
        ask: impl FnOnce(&mut Worker) -> Result<T>,
    ) -> Result<T> {
        let Some(blank) = self.blank(engine)? else { return ask(&mut self.spawn(engine)?) };
        let mut blank = lock(&blank);
        let worker = self.alive_or_new(blank.take(), engine)?;
        ask(blank.insert(worker))
    }

    /// A tool that was built again may have other passes.
    pub fn forget_passes(&self, tool: Engine) {
        tool.make_text_engine.iter().for_each(|make| make().forget_passes());
    }

    /// Later workers start afresh, in the folder that passwalk is in now.
    pub fn drop_blanks(&self) {
        self.blanks.iter().chain(&self.unasked).for_each(|blank| *lock(blank) = None);
        lock(&self.builds).clear();
    }

    /// Starts LiteRT unless it runs already. It loads in the background, so this is worth doing early.
    pub fn start_litert(&self) -> Result<()> {
        self.with_litert(|_| Ok(()))
    }

    /// Gives a worker a LiteRT process of its own, which ends when the worker does.
    pub fn attach_litert(&self, worker: &mut Worker) -> Result<()> {
        let descriptors = self.with_litert(litert::Server::connect)?;
        Ok(worker.hand_over(request::AttachLitert, descriptors)?)
    }

    fn with_litert<T>(&self, work: impl FnOnce(&mut litert::Server) -> Result<T>) -> Result<T> {
        let mut server = lock(&self.litert);
        let running = server.take().filter(litert::Server::is_alive);
        work(server.insert(running.map_or_else(|| litert::Server::start(&self.sandbox), Ok)?))
    }

    /// For a program that is about to end while other threads still hold workers.
    pub fn shut_down(&self) {
        self.sandbox.clear();
    }

    /// A text engine costs nothing to start, so it has none.
    fn blank(&self, engine: Engine) -> Result<Option<Blank>> {
        match engine.plugins == Plugins::NONE {
            true => Ok(blank_among(&self.blanks, engine)),
            false => Ok(blank_among(&self.build(engine.plugins)?.blanks, engine)),
        }
    }

    fn build(&self, plugins: Plugins) -> Result<Arc<Build>> {
        let mut builds = lock(&self.builds);
        let build = match builds.iter().position(|build| build.plugins == plugins) {
            Some(at) => builds.remove(at),
            None => {
                let copies = Copies::new(plugins, self.sandbox.folder()?)?;
                Arc::new(Build { plugins, copies, blanks: Blanks::default() })
            }
        };
        builds.push(build.clone());
        let surplus = builds.len().saturating_sub(KEPT_BUILDS);
        builds.drain(..surplus);
        Ok(build)
    }

    fn alive_or_new(&self, kept: Option<Worker>, engine: Engine) -> Result<Worker> {
        kept.filter(Worker::is_alive).map_or_else(|| self.spawn(engine), Ok)
    }

    fn spawn(&self, engine: Engine) -> Result<Worker> {
        let unasked = blank_among(&self.unasked, engine);
        let Some(unasked) = unasked.filter(|_| engine.plugins != Plugins::NONE) else {
            return self.spawn_without_plugins(engine);
        };
        let mut worker = {
            let mut unasked = lock(&unasked);
            let kept = unasked.take().filter(Worker::is_alive);
            let mut original = kept.map_or_else(|| self.spawn_without_plugins(engine), Ok)?;
            match original.fork() {
                Some(copy) => {
                    *unasked = Some(original);
                    copy
                }
                None => original,
            }
        };
        worker.engine = engine;
        self.build(engine.plugins)?.copies.load_into(&mut worker)?;
        worker.take_output();
        Ok(worker)
    }

    fn spawn_without_plugins(&self, engine: Engine) -> Result<Worker> {
        if !engine.is_installed() {
            return Err(Missing(engine).into());
        }
        let mut worker = Worker::start(engine, self.sandbox.clone())?;
        worker.ask(request::Ping)?;
        // What a compiler logs as it loads belongs to no step.
        worker.take_output();
        Ok(worker)
    }
}

fn blank_among(blanks: &Blanks, engine: Engine) -> Option<Blank> {
    Some(blanks[ENGINES.iter().position(|other| *other == engine)?].clone())
}
