//! Finds the files that a tool, its plug-ins and a pass's options stand for.
//!
//! A path too many costs only a watch, so any word that may be a path is taken for one.

use std::env;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::binary;
use crate::engine::{Engine, confine};
use crate::passes::syntax;
use crate::pipeline::Action;

const MOST_SCRIPT_BYTES: usize = 16 << 10;

/// An option with one of these in its name is taken to name a file that the pass writes.
const OUTPUT_WORDS: [&str; 6] = ["out", "dump", "filename", "log", "save", "write"];

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Dependency {
    Tool(Engine),
    /// Those of the built-in engines.
    Plugins(Vec<PathBuf>),
    /// The options of one pass.
    Options(String),
}

#[derive(Default)]
struct Search {
    paths: Vec<PathBuf>,
    seen: FxHashSet<PathBuf>,
}

impl Dependency {
    pub fn of_engine(engine: Engine) -> impl Iterator<Item = Self> {
        let plugins = Vec::from_iter(engine.plugins.all().iter().map(|plugin| plugin.path.clone()));
        let plugins = Some(plugins).filter(|plugins| !plugins.is_empty()).map(Self::Plugins);
        engine.is_tool().then_some(Self::Tool(engine)).into_iter().chain(plugins)
    }

    pub fn of_action(action: &Action) -> Vec<Self> {
        let Action::Pass(pass) = action else { return Vec::new() };
        let of_tool = pass.call.tool_options.iter().map(|(name, value)| format!("{name}={value}"));
        let options = [&pass.call.options, &pass.alone.options].into_iter().cloned().chain(of_tool);
        let options = options.filter(|options| !options.is_empty()).map(Self::Options);
        Self::of_engine(pass.engine).chain(options).collect()
    }

    /// Whether a new version may have other passes, or make other steps of a named pipeline.
    pub fn has_passes(&self) -> bool {
        !matches!(self, Self::Options(_))
    }

    pub(super) fn paths(&self) -> Vec<PathBuf> {
        let mut search = Search::default();
        match self {
            Self::Tool(engine) => {
                let words = shlex::split(engine.opt_tool).unwrap_or_default();
                words.iter().take(1).for_each(|program| search.add_program(program));
                for word in words.iter().skip(1).filter(|word| !is_output(word)) {
                    search.add_named(word.rsplit_once('=').map_or(word, |(_, value)| value));
                    values(word).for_each(|value| search.add_named(value));
                }
            }
            Self::Plugins(paths) => paths.iter().for_each(|path| search.add(path.clone(), &[])),
            Self::Options(options) => {
                let read = syntax::split_options(options).filter(|option| !is_output(option));
                read.flat_map(values).for_each(|value| search.add_named(value));
            }
        }
        search.paths
    }
}

impl Search {
    fn add_program(&mut self, name: &str) {
        self.add_first(Path::new(name), &folders_in("PATH"), &[]);
    }

    /// MLIR takes a folder of transform scripts for the `.mlir` files in it.
    fn add_named(&mut self, name: &str) {
        if name.is_empty() || name.starts_with('-') || name.parse::<f64>().is_ok() {
            return;
        }
        self.add(name.into(), &[]);
        let inside = std::fs::read_dir(name).into_iter().flatten().flatten();
        let mut inside = Vec::from_iter(inside.map(|entry| entry.path()));
        inside.retain(|path| path.extension().is_some_and(|ending| ending == "mlir"));
        inside.sort();
        inside.into_iter().for_each(|path| self.add(path, &[]));
    }

    /// The places before the first that has the file count too, since a build may put it there.
    fn add_first(&mut self, name: &Path, folders: &[PathBuf], rpath: &[PathBuf]) {
        if name.components().count() > 1 {
            return self.add(name.into(), rpath);
        }
        for path in folders.iter().map(|folder| folder.join(name)) {
            let is_found = path.is_file();
            self.add(path, rpath);
            if is_found {
                break;
            }
        }
    }

    /// The system's own folders are not searched for libraries, since no build writes there.
    fn add(&mut self, path: PathBuf, inherited: &[PathBuf]) {
        // `$ORIGIN/../lib` is spelled anew for each library, unless it is made real.
        let real_folder = path.parent().and_then(|folder| folder.canonicalize().ok());
        let place = real_folder.zip(path.file_name()).map(|(folder, name)| folder.join(name));
        if !is_watchable(&path) || !self.seen.insert(place.unwrap_or(path.clone())) {
            return;
        }
        self.paths.push(path.clone());
        if let Some(needs) = binary::needs(&path) {
            let rpath = [&needs.rpath, inherited].concat();
            let first = if needs.runpath.is_empty() { &rpath[..] } else { &[] };
            let folders = [first, &folders_in("LD_LIBRARY_PATH"), &needs.runpath].concat();
            needs.libraries.iter().for_each(|name| self.add_first(name, &folders, &rpath));
        } else if binary::start_of(&path, 2) == b"#!" {
            self.add_script(&path);
        }
    }

    /// A script often starts the real tool, and finds that from its own folder.
    fn add_script(&mut self, script: &Path) {
        let text = binary::start_of(script, MOST_SCRIPT_BYTES);
        let text = String::from_utf8_lossy(&text);
        let real = script.canonicalize().unwrap_or(script.into());
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        // What follows `>` is written, not read.
        let commands = lines.filter_map(|line| line.split('>').next());
        let is_divider = |next: char| next.is_whitespace() || "=\"'`();,".contains(next);
        for word in commands.flat_map(|command| command.split(is_divider)) {
            if let Some((_, inside)) = word.split_once('/') {
                let beside = real.with_file_name(inside.trim_start_matches('/'));
                for path in [word.into(), beside].into_iter().filter(|path| !path.is_dir()) {
                    self.add(path, &[]);
                }
            } else if word.contains("-opt") && !word.starts_with('-') {
                self.add_program(word);
            }
        }
    }
}

/// A stream or a device cannot be read twice, and may never end.
pub fn is_watchable(path: &Path) -> bool {
    let is_stream = ["/dev", "/proc", "/sys"].iter().any(|folder| path.starts_with(folder));
    (!is_stream || path.starts_with("/dev/shm"))
        && !path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir())
}

/// A pass that may write a file would otherwise set off its own next run.
fn is_output(option: &str) -> bool {
    let name = option.split('=').next().unwrap_or_default();
    let is_output_word = |word: &str| OUTPUT_WORDS.iter().any(|start| word.starts_with(start));
    confine::is_lifted() && name.split(['-', '_']).any(is_output_word)
}

/// Every value in an option, also in its lists and its inner pipelines. A quoted one may have spaces.
fn values(option: &str) -> impl Iterator<Item = &str> {
    let parts = option.split(['{', '}', '(', ')', '"', '\'', ',']);
    parts
        .flat_map(|part| [part.trim()].into_iter().chain(part.split_whitespace()))
        .filter_map(|word| word.rsplit('=').next())
        .filter(|value| !matches!(*value, "true" | "false"))
}

fn folders_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).filter(|list| !list.is_empty());
    list.iter().flat_map(env::split_paths).collect()
}
