//! Libraries of the user's that add passes and dialects to a built-in engine.
//!
//! Only the command line and the config file name them. They are read here, and loaded by workers.

mod elf;
mod flags;
pub(super) mod loading;
pub mod toolchain;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};

pub use flags::{load_flags, load_flags_for_lit, require_loaded, take_load_flags};

use super::{Engine, MLIR, TENSORFLOW};
use crate::sync::lock;
use elf::{BuiltFor, Library};

/// One build of one plug-in. Its hash covers the contents of its files.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plugin {
    /// It is absolute, and may be a link.
    pub path: PathBuf,
    /// The engine that loads it.
    pub engine: Engine,
    /// The libraries that it finds by its run path, each after those that it needs. It is itself the last.
    libraries: Vec<Library>,
}

/// One build of all the plug-ins that the user chose, for whichever engines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Plugins(&'static [Plugin]);

impl Plugin {
    /// A plug-in that does not tell which MLIR it was built for is taken to be for `usual`.
    pub fn read(path: &Path, usual: Engine) -> Result<Self> {
        let read = || {
            let path = std::path::absolute(path)?;
            let libraries = elf::read_with_dependencies(&path)?;
            ensure!(
                libraries.iter().any(|library| library.is_plugin),
                "it is no MLIR plug-in: it has neither mlirGetPassPluginInfo nor \
                 mlirGetDialectPluginInfo, and registers no pass"
            );
            // Only a tool itself can tell whether a plug-in fits it.
            if usual.is_tool() {
                return Ok(Self { path, engine: usual, libraries });
            }
            let engine = engine_for(&libraries)?.unwrap_or(usual);
            ensure!(
                libraries.iter().any(|library| library.calls_mlir),
                "it calls nothing in the engine, so it could add nothing there. A plug-in must not \
                 be linked with MLIR's static libraries. {}",
                advice(engine)
            );
            Ok(Self { path, engine, libraries })
        };
        read().with_context(|| format!("cannot use the plug-in {}", path.display()))
    }

    /// Refuses a plug-in that none of these engines would load. The first is the one that reads the input.
    pub fn require_among(&self, engines: &[Engine]) -> Result<()> {
        let Some(&first) = engines.first().filter(|_| !engines.contains(&self.engine)) else {
            return Ok(());
        };
        let (path, own) = (self.path.display(), self.engine.name);
        ensure!(
            Self::ENGINES.contains(&first),
            "the {} engine loads no plug-ins. {path} is for --engine {own}",
            first.name
        );
        bail!(
            "the plug-in {path} was built for {}, and the {} engine has {}, which is not \
             compatible. {} To use it as it is, give --engine {own}",
            mlir_of(self.engine),
            first.name,
            mlir_of(first),
            advice(first)
        )
    }

    /// The engines that load plug-ins.
    pub const ENGINES: [Engine; 2] = [&MLIR, &TENSORFLOW];

    fn is_same_file(&self, other: &Self) -> bool {
        let digest = |plugin: &Self| plugin.libraries.last().map(|library| library.digest);
        self.engine == other.engine && digest(self) == digest(other)
    }
}

impl Plugins {
    pub const NONE: Self = Self(&[]);

    /// A file that is named twice counts once, as mlir-opt's two flags often name one.
    pub fn new(chosen: impl IntoIterator<Item = Plugin>) -> Self {
        static BUILDS: Mutex<Vec<Plugins>> = Mutex::new(Vec::new());
        let mut distinct: Vec<Plugin> = Vec::new();
        for plugin in chosen {
            if !distinct.iter().any(|earlier| earlier.is_same_file(&plugin)) {
                distinct.push(plugin);
            }
        }
        let mut builds = lock(&BUILDS);
        builds.iter().copied().find(|known| *known.0 == *distinct).unwrap_or_else(|| {
            let new = Self(distinct.leak());
            builds.push(new);
            new
        })
    }

    pub fn all(self) -> &'static [Plugin] {
        self.0
    }

    /// The files that a rebuild changes.
    pub fn files(self) -> Vec<PathBuf> {
        let libraries = self.0.iter().flat_map(|plugin| &plugin.libraries);
        libraries.map(|library| library.path.clone()).collect()
    }
}

/// MLIR has no stable ABI, and a plug-in that was built for another may load and then give wrong answers.
fn engine_for(libraries: &[Library]) -> Result<Option<Engine>> {
    let mut engine = None;
    for sign in libraries.iter().flat_map(|library| &library.built_for) {
        match sign {
            BuiltFor::Other(compiler) => bail!(
                "it was built for {compiler}, and passwalk's engines have {} and {}. Build it with \
                 the flags that `passwalk plugin flags` prints, or give --engine the tool that it \
                 was built for",
                mlir_of(&MLIR),
                mlir_of(&TENSORFLOW)
            ),
            BuiltFor::Engine(named) => ensure!(
                engine.replace(*named).is_none_or(|earlier| earlier == *named),
                "it was built partly for {} and partly for {}. {}",
                mlir_of(&MLIR),
                mlir_of(&TENSORFLOW),
                advice(&TENSORFLOW)
            ),
        }
    }
    Ok(engine)
}

fn mlir_of(engine: Engine) -> String {
    match *engine == MLIR {
        true => engine.version().into(),
        false => format!("the MLIR inside {}", engine.version()),
    }
}

fn advice(engine: Engine) -> String {
    format!("Build it with the flags that `passwalk plugin flags --engine {}` prints.", engine.name)
}
