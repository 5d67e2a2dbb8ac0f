//! Gets a tool's dumps and diagnostics, as one log.
//!
//! A tool writes standard error a word at a time, which can take far longer than its passes.
//! Dump files are buffered, so they are tried first.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::run::Module;
use super::{Tool, contents};
use crate::engine::{Death, Finished, Launcher, PassStep, ToolRun};
use crate::sync::lock;
use crate::text_engine::log::{diagnostics, dump_files};

pub const TO_FILES: &str = "--mlir-print-ir-tree-dir";
/// With threads, a diagnostic would come after the dumps of later passes.
const FLAGS: [&str; 4] = [
    "--mlir-print-ir-after-all",
    "--mlir-print-debuginfo",
    "--mlir-disable-threading",
    "-o=/dev/null",
];

impl Tool {
    /// The log is the result's standard error.
    pub fn run_with_dumps(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
    ) -> Result<Finished> {
        let can_write = !launcher.is_sealed && lock(&self.learnt).can_dump_to_files;
        match can_write.then(|| self.through_files(launcher, module, script)).transpose()?.flatten()
        {
            Some(finished) => Ok(finished),
            None => self.run_passes(launcher, module, script, &FLAGS.map(Into::into)),
        }
    }

    /// `None` where files tell less than standard error would.
    fn through_files(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
    ) -> Result<Option<Finished>> {
        let scratch = launcher.folder()?;
        let folder = scratch.path().join("dumps");
        std::fs::create_dir(&folder).context("cannot write to the scratch folder")?;
        let mut command = self.running(module, script, &FLAGS.map(Into::into))?;
        command.arg(format!("{TO_FILES}={}", folder.display()));
        let finished = launcher.run(command, &scratch, ToolRun::Passes(1))?;

        // An error is from the pass that stopped the run. Nothing says which pass anything else is from.
        let said = contents(&finished.stderr)?;
        let is_placed = match finished.death {
            None => said.is_empty(),
            Some(Death::TimedOut(_)) => false,
            Some(_) => {
                !said.contains_str(folder.as_os_str().as_encoded_bytes())
                    && diagnostics::parse(&said).iter().all(|diagnostic| diagnostic.is_error())
            }
        };
        let files = if is_placed { dump_files(&folder)? } else { return Ok(None) };
        // Ops with no name share a folder, and overwrite each other's dumps.
        let is_nameless = |file: &std::path::PathBuf| {
            let mut inner = file.components().skip(folder.components().count() + 1);
            inner.any(|part| part.as_os_str().as_encoded_bytes().ends_with(b"no-symbol-name"))
        };
        if files.iter().any(is_nameless) {
            return Ok(None);
        }
        let mut log = tempfile::tempfile_in(&scratch).context("cannot make a scratch file")?;
        for file in files {
            std::io::copy(&mut File::open(&file)?, &mut log)?;
            std::fs::remove_file(file)?;
        }
        log.write_all(&said)?;
        Ok(Some(Finished { stderr: log, ..finished }))
    }
}
