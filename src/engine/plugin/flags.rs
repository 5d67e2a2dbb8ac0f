//! mlir-opt's two flags that load plug-ins, in the commands and tests that passwalk reads and writes.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Plugin;
use crate::engine::Engine;

const LOAD_PASSES: &str = "load-pass-plugin";
const LOAD_DIALECTS: &str = "load-dialect-plugin";

/// The flags with which an engine's own tool loads its plug-ins, each after a space, for a shell.
pub fn load_flags(engine: Engine) -> String {
    spelled_load_flags(engine, quoted)
}

/// The same for a RUN line. In a test that is saved in `folder`, the paths start from there.
pub fn load_flags_for_lit(engine: Engine, folder: Option<&Path>) -> String {
    let escaped = |path: &Path| quoted(path).replace('%', "%%").replace('\n', " ");
    spelled_load_flags(engine, |path| match folder.and_then(|folder| way_to(path, folder)) {
        Some(relative) => format!("%S/{}", escaped(&relative)),
        None => escaped(path),
    })
}

fn spelled_load_flags(engine: Engine, spell: impl Fn(&Path) -> String) -> String {
    let of_one = |plugin: &Plugin| {
        String::from_iter(
            plugin.load_flags().map(|flag| format!(" --{flag}={}", spell(&plugin.path))),
        )
    };
    engine.own_plugins().map(of_one).collect()
}

fn quoted(path: &Path) -> String {
    shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into()
}

/// `None` if the two have only the root in common.
fn way_to(file: &Path, folder: &Path) -> Option<PathBuf> {
    let file = file.parent()?.canonicalize().ok()?.join(file.file_name()?);
    let folder = Path::new(".").join(folder).canonicalize().ok()?;
    let mut shared = folder.ancestors().filter(|ancestor| ancestor.parent().is_some()).enumerate();
    shared.find_map(|(levels, ancestor)| {
        Some(Path::new(&"../".repeat(levels)).join(file.strip_prefix(ancestor).ok()?))
    })
}

/// Takes mlir-opt's two flags for plug-ins out of a command line, and returns the paths that they name.
pub fn take_load_flags(words: &mut Vec<String>) -> Vec<String> {
    let (mut paths, mut all) = (Vec::new(), std::mem::take(words).into_iter());
    while let Some(word) = all.next() {
        let flag = word.strip_prefix('-').unwrap_or_default().trim_start_matches('-');
        let (name, attached) =
            flag.split_once('=').map_or((flag, None), |(name, path)| (name, Some(path.into())));
        let is_load_flag = matches!(name, LOAD_PASSES | LOAD_DIALECTS);
        match is_load_flag.then(|| attached.or_else(|| all.next())).flatten() {
            Some(path) => paths.push(path),
            None => words.push(word),
        }
    }
    paths
}

/// For a plug-in that an input names by a word such as `%libs/Mine%shlibext`. It is never loaded
/// for that reason, so the user must have chosen one that it can mean.
pub fn require_loaded(engine: Engine, word: &str) -> Result<()> {
    let wanted = word.rsplit('/').next().unwrap_or_default();
    let may_be_meant = |path: PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.split('.').next().unwrap_or_default();
        wanted.starts_with('%') || wanted.contains(stem.strip_prefix("lib").unwrap_or(stem))
    };
    let of_tool = take_load_flags(&mut shlex::split(engine.opt_tool).unwrap_or_default());
    let own = engine.own_plugins().map(|plugin| plugin.path.clone());
    ensure!(
        own.chain(of_tool.into_iter().map(PathBuf::from)).any(may_be_meant),
        "it loads the plug-in {word}, and passwalk loads no library that a file names. If you \
         trust it, give it with --plugin"
    );
    Ok(())
}

impl Plugin {
    /// Those of mlir-opt's two flags that it has an entry point for.
    fn load_flags(&self) -> impl Iterator<Item = &'static str> {
        let has_dialects = self.libraries.iter().any(|library| library.has_dialect_entry);
        let has_passes = self.libraries.iter().any(|library| library.has_pass_entry);
        let flags = [(LOAD_DIALECTS, has_dialects), (LOAD_PASSES, has_passes || !has_dialects)];
        flags.into_iter().filter_map(|(flag, is_offered)| is_offered.then_some(flag))
    }
}
