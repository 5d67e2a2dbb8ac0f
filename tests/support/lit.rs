//! Runs the trusted tests of the corpus with the real tools, as lit would.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{Desk, Ran, llvm_tool};

/// Whether each test passes.
pub fn real_verdicts(desk: &Desk, tests: &[PathBuf]) -> Vec<bool> {
    real_runs(desk, tests).iter().map(|ran| ran.code == 0).collect()
}

/// Two tests run at a time. Each goes on after a RUN line that fails.
pub fn real_runs(desk: &Desk, tests: &[PathBuf]) -> Vec<Ran> {
    let next = AtomicUsize::new(0);
    let work = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let runs = indices.map_while(|index| Some((index, run(desk, tests.get(index)?, index))));
        Vec::from_iter(runs)
    };
    let (first, second) = passwalk::sync::both(work, work);
    let mut runs = Vec::from_iter(first.into_iter().chain(second));
    runs.sort_by_key(|(index, _)| *index);
    runs.into_iter().map(|(_, ran)| ran).collect()
}

/// None of passwalk's own reading of RUN lines is used here.
fn run(desk: &Desk, test: &Path, index: usize) -> Ran {
    let text = std::fs::read_to_string(test).unwrap();
    let lines = text.lines().filter_map(|line| Some(line.split_once("RUN:")?.1.trim()));
    let script: String = lines
        .map(|line| {
            line.strip_suffix('\\')
                .map_or(format!("{line} || failed=1\n"), |start| format!("{start} "))
        })
        .collect();
    let script = script
        .replace("%s", &format!("'{}'", test.display()))
        .replace("%t", &format!("tmp/{index}"));
    let mut shell = desk.command("bash");
    shell.env("PATH", format!("{}:/usr/bin:/bin", llvm_tool("").display()));
    shell.env("LLVM_DISABLE_SYMBOLIZATION", "1");
    Ran::of(shell.args(["-o", "pipefail", "-c", &(script + "exit ${failed:-0}")]))
}
