//! Has workers load private copies of plug-ins.
//!
//! A loaded library stays tied to its file, so writing over the original would change or crash them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;
use xxhash_rust::xxh3::xxh3_128;

use super::{Plugin, Plugins, advice};
use crate::engine::protocol::request;
use crate::engine::{Death, Failure, Worker};

/// Loading only registers things, so a plug-in that takes this long is stuck.
const PATIENCE: Duration = Duration::from_secs(60);

/// Each file is at its whole path below one folder, so a run path with `$ORIGIN` finds the copies.
pub struct Copies(TempDir);

impl Copies {
    pub fn new(plugins: Plugins, folder: TempDir) -> Result<Self> {
        let copies = Self(folder);
        for library in plugins.all().iter().flat_map(|plugin| &plugin.libraries) {
            let (path, copy) = (library.path.display(), copies.of(&library.path));
            let bytes = fs::read(&library.path).with_context(|| format!("cannot read {path}"))?;
            ensure!(
                xxh3_128(&bytes) == library.digest,
                "{path} has changed since passwalk read it"
            );
            fs::create_dir_all(copy.parent().unwrap_or(&copy))
                .and_then(|()| fs::write(&copy, bytes))
                .with_context(|| format!("cannot copy {path} into the scratch folder"))?;
        }
        Ok(copies)
    }

    pub fn load_into(&self, worker: &mut Worker) -> Result<()> {
        for plugin in worker.engine.own_plugins() {
            self.load(plugin, worker)
                .with_context(|| format!("cannot load the plug-in {}", plugin.path.display()))?;
        }
        Ok(())
    }

    fn load(&self, plugin: &Plugin, worker: &mut Worker) -> Result<()> {
        let (_, needed) = plugin.libraries.split_last().context("it has no file")?;
        // The loader then takes these for the originals, which a whole run path would lead it to.
        let needed = needed.iter().filter(|library| library.has_own_name);
        let needed = needed.map(|library| self.of(&library.path).into());
        let request = request::LoadPlugin(needed.collect(), self.of(&plugin.path).into());
        let as_original = |text: &str| text.trim().replace(&*self.0.path().to_string_lossy(), "");
        let names_its_mlir = plugin.libraries.iter().any(|library| !library.built_for.is_empty());
        match worker.ask_within(request, Some(PATIENCE)) {
            Ok(()) => Ok(()),
            Err(Failure::Refused(reason)) if names_its_mlir => bail!(as_original(&reason)),
            Err(Failure::Refused(reason)) => {
                bail!("{}. {}", as_original(&reason), advice(plugin.engine))
            }
            Err(Failure::Died(Death::TimedOut(_), _)) => bail!("it took more than {PATIENCE:?}"),
            Err(Failure::Died(death, printed)) => bail!("it {death}\n{}", as_original(&printed)),
        }
    }

    /// `..` is taken by its spelling, so that no copy lies outside the folder.
    fn of(&self, original: &Path) -> PathBuf {
        let mut inside = PathBuf::new();
        for part in original.strip_prefix("/").unwrap_or(original) {
            if part == ".." { _ = inside.pop() } else { inside.push(part) }
        }
        self.0.path().join(inside)
    }
}
