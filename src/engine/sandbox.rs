//! The scratch folder and the process group that an engine's workers live in.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Once;
use std::{env, fs, io};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions};
use tempfile::TempDir;

use super::Engine;

/// Waits for its input to close, which happens however passwalk ends, then clears up after it.
/// The first signal ends the workers and spares the keeper.
const KEEPER: &str = r#"read -r line
trap '' ALRM; kill -s ALRM 0
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
kill -s KILL 0"#;

pub struct Sandbox {
    /// Leads the workers' process group, which also keeps the terminal's signals from them.
    keeper: Child,
    folder: TempDir,
    cleared: Once,
}

impl Sandbox {
    pub fn new() -> Result<Self> {
        let folder = TempDir::with_prefix("passwalk-").with_context(|| {
            format!("cannot make a scratch folder in {}; set TMPDIR", env::temp_dir().display())
        })?;
        let keeper = Command::new("/bin/sh")
            .args(["-c", KEEPER, "passwalk-keeper"])
            .arg(folder.path())
            .env("PATH", "/usr/bin:/bin")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh")?;
        let sandbox = Self { keeper, folder, cleared: Once::new() };
        // A forked worker is orphaned on purpose, so that it becomes our child and we learn how it ends.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        Ok(sandbox)
    }

    /// A new folder that goes with the sandbox.
    pub fn scratch(&self) -> Result<PathBuf> {
        Ok(self.folder()?.keep())
    }

    pub fn folder(&self) -> Result<TempDir> {
        TempDir::new_in(self.folder.path()).context("cannot make a scratch folder")
    }

    /// Has a command run in the workers' group, with a folder for its temporary files.
    pub fn enlist<'a>(&self, command: &'a mut Command, scratch: &Path) -> &'a mut Command {
        command.env("TMPDIR", scratch).process_group(self.keeper.id() as i32)
    }

    /// Kills and reaps the workers, then removes their files.
    pub fn clear(&self) {
        self.cleared.call_once(|| {
            let group = Pid::from_child(&self.keeper);
            let kill = || _ = rustix::process::kill_process_group(group, Signal::KILL);
            kill();
            // Another thread may start a worker just after a kill, so one is not enough.
            while let Ok(ended) = rustix::process::waitpgid(group, WaitOptions::NOHANG) {
                if ended.is_none() {
                    kill();
                    std::thread::sleep(std::time::Duration::from_micros(200));
                }
            }
            // It may add files too, until the folder itself is gone.
            let is_refilled = |error: io::Error| error.kind() == io::ErrorKind::DirectoryNotEmpty;
            while fs::remove_dir_all(self.folder.path()).is_err_and(is_refilled) {}
        });
    }

    pub fn worker_command(&self, engine: Engine) -> Result<Command> {
        let (scratch, glue) = (self.scratch()?, self.scratch()?);
        fs::write(glue.join("libMLIR-C.so"), engine.library)
            .context("cannot unpack the engine into the scratch folder")?;
        let mut libraries = vec![glue];
        libraries.extend((!engine.is_built_in()).then(|| engine.folder()).transpose()?);
        let inherited = env::var_os("LD_LIBRARY_PATH").filter(|paths| !paths.is_empty());
        libraries.extend(inherited.iter().flat_map(env::split_paths));
        let mut command = Command::new(worker_program()?);
        self.enlist(&mut command, &scratch)
            .arg(&scratch)
            .env("LD_LIBRARY_PATH", env::join_paths(libraries)?)
            // Without huge pages, half the time of opening a model goes on page faults.
            .env("GLIBC_TUNABLES", tunables("glibc.malloc.hugetlb=1"))
            // A worker may start no program, and the library's own symbols name the frames.
            .env("LLVM_DISABLE_SYMBOLIZATION", "1")
            // TensorFlow would log its start-up, and round differently from machine to machine.
            .envs([("TF_CPP_MIN_LOG_LEVEL", "2"), ("TF_ENABLE_ONEDNN_OPTS", "0")])
            .env("XLA_FLAGS", "--xla_dump_large_constants");
        Ok(command)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.clear();
    }
}

/// Settings of glibc for a process that passwalk starts. The user's own settings win.
pub(super) fn tunables(ours: &str) -> String {
    format!("{ours}:{}", env::var("GLIBC_TUNABLES").unwrap_or_default())
}

/// The worker is installed beside passwalk. Cargo builds test programs in `build/passwalk/HASH/out` below both.
fn worker_program() -> Result<PathBuf> {
    let program = env::current_exe()?;
    let cargo_build =
        program.ancestors().nth(3).filter(|folder| folder.ends_with("build/passwalk"));
    let beside = [Some(program.as_path()), cargo_build.and_then(|folder| folder.parent())];
    let mut places =
        beside.into_iter().flatten().map(|path| path.with_file_name("passwalk-worker"));
    places.find(|place| place.is_file()).with_context(|| {
        format!("passwalk-worker is missing: it belongs beside {}", program.display())
    })
}
