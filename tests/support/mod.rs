//! Runs the real binaries, for the tests and the conformance checks.
#![allow(dead_code, clippy::unwrap_used)]

pub mod lit;
pub mod plugins;
pub mod pty;
pub mod screen;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub const PASSWALK: &str = env!("CARGO_BIN_EXE_passwalk");
/// Far longer than anything takes. It only keeps a broken test from hanging.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        let [out, err] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), out, err }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.err.contains(text), "no {text:?} in stderr:\n{}", self.err);
        self
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}:\n{}", self.out))
    }
}

/// A folder to work in, which is also the commands' config folder and holds their scratch folders.
pub struct Desk(tempfile::TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(desk.path("tmp")).unwrap();
        desk
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command.env("XDG_CONFIG_HOME", self.path("config")).env("TMPDIR", self.path("tmp"));
        // No command sees the user's state or another command's, unless a test gives them one folder.
        command.env("XDG_STATE_HOME", self.path(&format!("state/{:x}", fastrand::u64(..))));
        command
            .env_remove("CLICOLOR_FORCE")
            .env_remove("LD_LIBRARY_PATH")
            .env_remove("PASSWALK_UNCONFINED");
        command
    }

    /// The words are split as a shell would.
    pub fn passwalk(&self, words: &str) -> Ran {
        Ran::of(self.command(PASSWALK).args(shlex::split(words).unwrap()))
    }

    /// The real tool, from the installation that passwalk is built on.
    pub fn mlir_opt(&self, words: &str) -> Ran {
        Ran::of(self.command(llvm_tool("mlir-opt")).args(shlex::split(words).unwrap()))
    }

    /// The processes that were started with one of this desk's scratch folders.
    pub fn workers(&self) -> Vec<PathBuf> {
        let scratch = self.path("tmp");
        let is_ours = |process: &PathBuf| {
            let line = std::fs::read(process.join("cmdline")).unwrap_or_default();
            String::from_utf8_lossy(&line).contains(scratch.to_str().unwrap())
        };
        std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .map(|entry| entry.path())
            .filter(is_ours)
            .collect()
    }

    #[track_caller]
    pub fn expect_nothing_left(&self) {
        wait_until("workers and scratch files are gone", || {
            self.workers().is_empty()
                && std::fs::read_dir(self.path("tmp")).unwrap().next().is_none()
        });
    }
}

pub fn llvm_tool(name: &str) -> PathBuf {
    Path::new(env!("MLIR_SYS_220_PREFIX")).join("bin").join(name)
}

#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Tests a time limit with a step that never ends. The limit also holds for the real work before
/// that step, so `attempt` gets more seconds each time until it reports that this work fitted.
#[track_caller]
pub fn with_enough_seconds<T>(attempt: impl FnMut(u64) -> Option<T>) -> T {
    let limits = std::iter::successors(Some(1), |seconds| Some(seconds * 4));
    let mut limits = limits.take_while(|&seconds| seconds <= PATIENCE.as_secs());
    limits.find_map(attempt).expect("the step that never ends did not time out under any limit")
}

/// Puts a module's functions in the midst of `count` functions that nothing is wrong with.
pub fn buried(module: &str, count: usize) -> String {
    let healthy = |numbers: std::ops::Range<usize>| -> String {
        let function = |number| {
            format!(
                "func.func @healthy{number}(%x: tensor<4xf32>) -> tensor<4xf32> {{\n  \
                 %c = arith.constant dense<{number}.0> : tensor<4xf32>\n  \
                 %0 = arith.mulf %x, %c : tensor<4xf32>\n  \
                 %1 = arith.addf %0, %x : tensor<4xf32>\n  \
                 return %1 : tensor<4xf32>\n}}\n"
            )
        };
        numbers.map(function).collect()
    };
    let (before, after) = (healthy(0..count * 3 / 5), healthy(count * 3 / 5..count));
    match module.split_once('\n').filter(|_| module.starts_with("module")) {
        Some((first, rest)) => format!(
            "{first}\n{before}{}\n{after}}}\n",
            &rest.trim_end()[..rest.trim_end().len() - 1]
        ),
        None => format!("{before}{module}{after}"),
    }
}
