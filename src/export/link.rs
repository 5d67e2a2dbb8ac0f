//! Links an object into a shared library. A worker may start no program, so passwalk does this.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Result, bail, ensure};

use crate::engine::protocol::Target;

/// `cc` knows where this machine's C library is. LLD can link for any other.
pub fn shared_library(object: &[u8], target: &Target, scratch: &Path) -> Result<Vec<u8>> {
    let is_host = target.triple.as_ref().is_none_or(|triple| {
        triple.starts_with(std::env::consts::ARCH)
            && triple.contains("linux")
            && !["android", "musl", "x32"].iter().any(|other| triple.contains(other))
    });
    ensure!(
        object.starts_with(b"\x7fELF"),
        "shared-lib needs a target that uses ELF; export an object instead"
    );
    let (linkers, libraries, package): (&[&str], &[&str], _) = if is_host {
        (&["cc"], &["-lm"], "gcc")
    } else {
        (&["ld.lld-22", "ld.lld"], &[], "lld-22")
    };

    fs::write(scratch.join("module.o"), object)?;
    for linker in linkers {
        let mut command = Command::new(linker);
        // Calls within the library must not bind to a function of the same name in libc.
        let bind_locally = if is_host { "-Wl,-Bsymbolic" } else { "-Bsymbolic" };
        command.args(["-shared", bind_locally, "-o", "module.so", "module.o"]).args(libraries);
        match command.current_dir(scratch).env("TMPDIR", scratch).stdin(Stdio::null()).output() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
            output => {
                let output = output?;
                ensure!(
                    output.status.success(),
                    "{linker} failed: {}",
                    String::from_utf8_lossy(&output.stderr).trim()
                );
                let library = fs::read(scratch.join("module.so"))?;
                fs::remove_dir_all(scratch)?;
                return Ok(library);
            }
        }
    }
    bail!("linking for this target needs {}: install {package}, or export an object", linkers[0])
}
