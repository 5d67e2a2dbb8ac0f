//! Finds a Python for LiteRT, and makes its wheels ready for it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::{PYTHON_LINK, WHEELS};

/// Neither the user's packages nor their settings are seen.
pub const ISOLATED: [&str; 2] = ["-I", "-S"];

/// The path is that of the interpreter itself, so no virtual environment or launcher has to stay.
const DESCRIBE: &str = "import os, sys; \
    print(sys.implementation.cache_tag + sys.abiflags, os.path.realpath(sys.executable), end='')";

const IMPORT: &str =
    "import sys; sys.path.insert(0, sys.argv[1]); import ai_edge_litert.interpreter";

pub struct Python {
    pub version: &'static str,
    program: PathBuf,
}

impl Python {
    /// `python3`, or else any on the path that LiteRT has a wheel for.
    pub fn find() -> Result<Self> {
        let mut versions: Vec<&str> = WHEELS.iter().filter_map(|wheel| wheel.python).collect();
        versions.dedup();
        let describe = |name: &str| {
            let mut command = Command::new(format!("python{name}"));
            let said = command.args(ISOLATED).args(["-c", DESCRIBE]).stdin(Stdio::null()).output();
            let said = String::from_utf8(said.ok()?.stdout).ok()?;
            let (tag, program) = said.split_once(' ')?;
            let is_its = |version: &&str| tag == format!("cpython-{}", version.replace('.', ""));
            Some(Self { version: versions.iter().copied().find(is_its)?, program: program.into() })
        };
        ["3"].iter().chain(&versions).find_map(|name| describe(name)).with_context(|| {
            format!(
                "LiteRT, which runs TFLite models, needs one of Python {} on the path. \
                 Install one, then run: passwalk engines install litert",
                versions.join(", ")
            )
        })
    }

    /// Importing shows that the wheels work, and leaves the bytecode that a confined Python cannot write.
    pub fn adopt(&self, folder: &Path) -> Result<()> {
        let mut command = Command::new(&self.program);
        let done = command.args(ISOLATED).args(["-c", IMPORT]).arg(folder).output()?;
        let said = String::from_utf8_lossy(&done.stderr);
        ensure!(
            done.status.success(),
            "{} cannot import LiteRT: {}",
            self.program.display(),
            said.lines().last().unwrap_or_default()
        );
        Ok(std::os::unix::fs::symlink(&self.program, folder.join(PYTHON_LINK))?)
    }
}
