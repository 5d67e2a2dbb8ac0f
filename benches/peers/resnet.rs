//! The rows on a full-size model.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK, Ran};
use crate::{millis, verdict};

/// Passes that TensorFlow's Python API has too. Each changes the graph the first time.
const ROUND: &str = "func.func(tf-executor-island-coarsening),func.func(tf-executor-to-functional-conversion),canonicalize,tf-shape-inference,cse,func.func(tf-functional-to-executor-conversion),tf-executor-break-up-islands,func.func(tf-executor-graph-pruning),symbol-dce,inline";
const ROUNDS: usize = 6;

pub fn rows(desk: &Desk, inputs: &Path, python: &Path) {
    Ran::of(desk.command(python).arg(inputs.join("models.py")).args(["ResNet50", "."])).exits(0);
    let pipeline = [ROUND; ROUNDS].join(",");
    let peer = |mode: &str, pipeline: &str| -> f64 {
        let mut script = desk.command(python);
        script.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/tensorflow_peer.py"));
        Ran::of(script.args([mode, "ResNet50.mlir", pipeline])).exits(0).out.trim().parse().unwrap()
    };
    let seconds = |words: &str| {
        let started = Instant::now();
        desk.passwalk(words).exits(0);
        started.elapsed().as_secs_f64()
    };
    // With its diff, and without the loading that is done once.
    let ours = (seconds(&format!("diff ResNet50.mlir -p '{pipeline}'"))
        - seconds("steps ResNet50.mlir"))
        / pipeline.split(',').count() as f64;
    let theirs = peer("each", ROUND);
    let (ratio, times) = (theirs / ours, [theirs, ours].map(millis));
    println!(
        "| A step on ResNet-50 | `run_pass_pipeline` | {} | {} | {ratio:.0}× faster | 20× faster | {} |",
        times[0],
        times[1],
        verdict(ratio >= 20.0)
    );

    let (theirs, ours) = (peer("once", &pipeline), peak_memory(desk, &pipeline));
    let (ratio, [theirs, ours]) = (ours / theirs, [theirs, ours].map(|bytes| bytes / 1e6));
    println!(
        "| Memory for 60 steps of it | the same in one run | {theirs:.0} MB | {ours:.0} MB | {ratio:.2}× its peak | at most 1.5× | {} |",
        verdict(ratio <= 1.5)
    );
}

/// Measures the memory of the workbench and all its workers, with shared pages counted once, as each step is visited.
fn peak_memory(desk: &Desk, pipeline: &str) -> f64 {
    let mut pty =
        Pty::spawn(desk.command(PASSWALK).args(["ResNet50.mlir", "-p", pipeline]), (200, 50));
    let workbench = std::path::PathBuf::from(format!("/proc/{}", pty.child.process_id().unwrap()));
    let share = |process: &std::path::PathBuf| {
        let sums = std::fs::read_to_string(process.join("smaps_rollup")).ok()?;
        sums.lines()
            .find_map(|line| line.strip_prefix("Pss:"))?
            .trim_end_matches("kB")
            .trim()
            .parse::<f64>()
            .ok()
    };
    let mut peak = 0f64;
    loop {
        while pty.read(Duration::from_millis(20)).is_some() {}
        peak = peak
            .max(desk.workers().iter().chain([&workbench]).filter_map(share).sum::<f64>() * 1024.0);
        let screen = pty.parser.screen().contents();
        match (
            screen.contains("changed the IR") && !screen.contains("printing…"),
            screen.contains("Steps 60/60"),
        ) {
            (true, true) => return peak,
            (true, false) => _ = pty.send("l"),
            (false, _) => {}
        }
    }
}
