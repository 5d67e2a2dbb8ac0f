//! Mirrors `src/`. Every test that runs a pass runs the real one.
#![allow(clippy::unwrap_used)]

#[path = "../support/mod.rs"]
mod support;

mod cli;
mod compare;
mod config;
mod cpu;
mod debug_lineage;
mod debug_mending;
mod debug_reduce;
mod debug_rewrites;
mod diff;
mod diff_properties;
mod docs;
mod engines;
mod export;
mod failure;
mod input;
mod ir;
mod limits;
mod logs;
mod models;
mod parser_properties;
mod pipeline;
mod quant;
mod quant_findings;
mod quant_running;
mod report;
mod running;
mod teach;
mod tensorflow;
mod terminal;
mod tflite;
mod tools;
mod workbench;
mod workbench_editing;
mod xla;

use std::path::PathBuf;

fn sample(name: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("samples").join(name)
}

/// A desk with a copy of a sample, named `in.mlir`.
fn desk_with(name: &str) -> support::Desk {
    let desk = support::Desk::new();
    desk.write("in.mlir", std::fs::read(sample(name)).unwrap());
    desk
}

/// How long a seeded test goes on. `PASSWALK_ROUNDS` is for a longer search.
fn rounds(usual: u64) -> u64 {
    std::env::var("PASSWALK_ROUNDS").map_or(usual, |own| own.parse().unwrap())
}

/// Gives every op a new location, for as long as anyone waits.
const ENDLESS: &str =
    "composite-fixed-point-pass{pipeline=snapshot-op-locations max-iterations=2000000000}";
