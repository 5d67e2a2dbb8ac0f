//! The checks that need the shared corpus. `scripts/conformance` runs them.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod cases;
mod check;
mod debugging;
mod exceptions;
mod iree;
mod layout;
mod lineage;
mod lit;
mod logs;
mod models;
mod outline;
mod parser;
mod quantization;
mod rewrites;
mod targets;
mod text_lineage;
mod tflite_files;
mod xla;
mod zoo;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use exceptions::Findings;
use passwalk::engine::Engines;
use passwalk::input::Input;
use passwalk::project::{PassChoice, Project};
use passwalk::timeline::{Route, Walk};

/// On a busy machine the largest case takes minutes. This only keeps a broken check from hanging.
const HANG: Duration = Duration::from_secs(3600);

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

/// Checks the first `most` cases of each lit file, each with a walk at its input. Some files have
/// hundreds of cases that are much alike, so this takes a sample and prints its size.
fn for_lit_cases(
    engine: &str,
    most: usize,
    findings: &mut Findings,
    mut check: impl FnMut(&Route, Walk, &mut Findings),
) {
    let engines = Engines::new().unwrap();
    let (mut taken, mut total) = (0, 0);
    for file in lit_files(engine) {
        let choice = PassChoice { engine: Some(engine.into()), ..PassChoice::default() };
        let project = Project::new(Arc::new(Input::read(&file).unwrap()), &choice).unwrap();
        let plan = project.plan(&engines).unwrap();
        total += project.cases.len();
        for case in 0..project.cases.len().min(most) {
            taken += 1;
            let route = Route::new(project.source(case), plan.clone());
            let mut walk = Walk::new(&engines, engines.start(project.engine).unwrap(), Some(HANG));
            match walk.replay(&route, None, 0, true) {
                Ok(()) => check(&route, walk, findings),
                Err(_) => findings.step_failed(&route, 0),
            }
        }
    }
    println!("{engine}: {taken} of {total} cases taken, at most {most} from a file");
}
