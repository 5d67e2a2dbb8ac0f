//! The checks that need the shared corpus. `scripts/conformance` runs them.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod cases;
mod lit;
mod models;
mod outline;

use std::path::PathBuf;

fn corpus() -> PathBuf {
    std::env::var_os("PASSWALK_CORPUS").expect("run scripts/conformance").into()
}

fn lit_files(engine: &str) -> Vec<PathBuf> {
    let table = std::fs::read_to_string(corpus().join("lit/cases.tsv")).unwrap();
    let rows = table.lines().map(|row| row.split('\t').collect::<Vec<_>>());
    let files: Vec<PathBuf> =
        rows.filter(|row| row[0] == engine).map(|row| corpus().join("lit").join(row[1])).collect();
    assert!(!files.is_empty(), "the corpus lists no files for {engine}");
    files
}
