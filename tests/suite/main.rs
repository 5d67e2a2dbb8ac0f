//! The tests that need an engine or a browser. Every test that runs a pass runs the real one.
#![allow(clippy::unwrap_used)]

#[path = "../support/seeded.rs"]
mod seeded;
#[path = "../support/mod.rs"]
mod support;

mod cli;
mod compare;
mod config;
mod confinement;
mod cpu;
mod debug_lineage;
mod debug_mending;
mod debug_reduce;
mod debug_rewrites;
mod engines;
mod export;
mod export_state;
mod failure;
mod following;
mod input;
mod iree;
mod limits;
mod lit;
mod lit_export;
mod log_endings;
mod logs;
mod lowering;
mod models;
mod pipeline;
mod preloading;
mod quant;
mod quant_findings;
mod quant_running;
mod report;
mod running;
mod teach;
mod tensorflow;
mod terminal;
mod text_lineage;
mod tflite;
mod tools;
mod workbench;
mod workbench_editing;
mod workbench_options;
mod workbench_pictures;
mod workbench_steps;
mod workbench_visits;
mod xla;

use std::path::PathBuf;

use seeded::rounds;

fn sample(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("samples").join(name)
}

/// A desk with a copy of a sample, named `in.mlir`.
fn desk_with(name: &str) -> support::Desk {
    let desk = support::Desk::new();
    desk.write("in.mlir", std::fs::read(sample(name)).unwrap());
    desk
}

/// A pass that never ends: it gives every op a new location, for as long as anyone waits.
const ENDLESS: &str =
    "composite-fixed-point-pass{pipeline=snapshot-op-locations max-iterations=2000000000}";

/// Runs a command whose pipeline has [`ENDLESS`], and checks that this step met the time limit.
#[track_caller]
fn time_out(mut run: impl FnMut(u64) -> support::Ran) -> support::Ran {
    support::with_enough_seconds(|seconds| {
        let message = format!("'composite-fixed-point-pass' timed out after {seconds}s");
        Some(run(seconds)).filter(|ran| ran.err.contains(&message))
    })
    .exits(1)
}
