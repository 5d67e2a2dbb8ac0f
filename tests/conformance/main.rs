//! The checks that need the shared corpus. `scripts/conformance` runs them.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod cases;
mod debugging;
mod lineage;
mod lit;
mod logs;
mod models;
mod outline;
mod parser;
mod quantization;
mod rewrites;
mod targets;
mod tflite_files;
mod xla;
mod zoo;

use std::path::PathBuf;
use std::sync::Arc;

use passwalk::engine::Engines;
use passwalk::input::Input;
use passwalk::project::{PassChoice, Project};
use passwalk::timeline::{Route, Walk};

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

/// Each case of each lit file that parses, with a walk at its input. Only the first few cases of a
/// file are taken, since some have hundreds that are much alike.
fn for_lit_cases(engine: &str, most: usize, mut check: impl FnMut(&Route, Walk)) {
    let engines = Engines::new().unwrap();
    for file in lit_files(engine) {
        let choice = PassChoice { engine: Some(engine.into()), ..PassChoice::default() };
        let project = Project::new(Arc::new(Input::read(&file).unwrap()), &choice).unwrap();
        let plan = project.plan(&engines).unwrap();
        for case in 0..project.cases.len().min(most) {
            let route = Route::new(project.source(case), plan.clone());
            let mut walk = Walk::new(
                &engines,
                engines.start(project.engine).unwrap(),
                Some(support::PATIENCE),
            );
            if walk.replay(&route, None, 0, true).is_ok() {
                check(&route, walk);
            }
        }
    }
}
