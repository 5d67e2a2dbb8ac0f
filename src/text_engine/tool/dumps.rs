//! Gets a tool's dumps and diagnostics as one log, and what its passes print.
//!
//! A tool writes standard error a word at a time, which can take far longer than its passes.
//! Dump files are buffered, so they are tried first.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use bstr::ByteSlice;

use super::prints::Prints;
use super::run::Module;
use super::{Tool, contents};
use crate::engine::{Death, Finished, Launcher, PassStep, ToolRun, messages};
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

pub struct Dumped {
    /// The dumps and the diagnostics.
    pub log: File,
    pub prints: Prints,
    pub death: Option<Death>,
}

impl Tool {
    pub fn run_with_dumps(
        &self,
        launcher: &Launcher,
        module: &Module,
        script: &[PassStep],
    ) -> Result<Dumped> {
        let (scratch, errand) = (launcher.folder()?, ToolRun::Passes(script.len()));
        let command = || self.running(module, &PassStep::calls(script), &FLAGS.map(Into::into));
        let log = tempfile::tempfile_in(&scratch).context("cannot make a scratch file")?;
        if launcher.is_sealed {
            // Passes are only being tried, so nobody reads their standard output.
            let finished = launcher.run(command()?, &scratch, errand)?;
            let prints = Prints::take_out(finished.stderr, &[], &log)?;
            return Ok(Dumped { log, prints, death: finished.death });
        }
        let mut stdout = Vec::new();
        if lock(&self.learnt).can_dump_to_files {
            let (folder, mut command) = (scratch.path().join("dumps"), command()?);
            std::fs::create_dir(&folder).context("cannot write to the scratch folder")?;
            command.arg(format!("{TO_FILES}={}", folder.display()));
            let finished = launcher.run_unbuffered(command, &scratch, ToolRun::Passes(1))?;
            stdout = contents(&finished.stdout)?;
            if stdout.is_empty()
                && let Some(prints) = join_files(&folder, &finished, &log)?
            {
                return Ok(Dumped { log, prints, death: finished.death });
            }
        }
        let mut finished = None;
        if stdout.is_empty() {
            let run = finished.insert(launcher.run_unbuffered(command()?, &scratch, errand)?);
            stdout = contents(&run.stdout)?;
        }
        lock(&self.learnt).has_passes_that_print |= !stdout.is_empty();
        // Only its place among the dumps tells which pass printed something.
        let finished = match finished.filter(|_| stdout.is_empty()) {
            Some(finished) => finished,
            None => launcher.run_merged(command()?, &scratch, errand)?,
        };
        let prints = Prints::take_out(finished.stderr, &stdout, &log)?;
        Ok(Dumped { log, prints, death: finished.death })
    }
}

/// Copies the dump files and the errors to `log`. `None` where files tell less than standard error would.
fn join_files(folder: &Path, finished: &Finished, mut log: &File) -> Result<Option<Prints>> {
    // An error or a stack is from the pass that stopped the run. Nothing says which pass anything else is from.
    let said = contents(&finished.stderr)?;
    let before_crash = &said[..messages::crash_start(&said).unwrap_or(said.len())];
    let is_placed = match finished.death {
        None => said.is_empty(),
        Some(Death::TimedOut(_)) => false,
        Some(_) => {
            !said.contains_str(folder.as_os_str().as_encoded_bytes())
                && Prints::without_dumps(before_crash).last.is_empty()
                && diagnostics::parse(&said).iter().all(|diagnostic| diagnostic.is_error())
        }
    };
    let files = if is_placed { dump_files(folder)? } else { return Ok(None) };
    // Ops with no name share a folder, and overwrite each other's dumps.
    let is_nameless = |file: &std::path::PathBuf| {
        let mut inner = file.components().skip(folder.components().count() + 1);
        inner.any(|part| part.as_os_str().as_encoded_bytes().ends_with(b"no-symbol-name"))
    };
    if files.iter().any(is_nameless) {
        return Ok(None);
    }
    for file in files {
        std::io::copy(&mut File::open(&file)?, &mut log)?;
        std::fs::remove_file(file)?;
    }
    log.write_all(&said)?;
    Ok(Some(Prints::without_dumps(&said)))
}
