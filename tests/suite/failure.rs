//! Passes that fail, crash, hang or write where they must not.

use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Desk, PASSWALK, wait_until};
use crate::{ENDLESS, desk_with};

fn statuses(steps: &serde_json::Value) -> Vec<&str> {
    steps["steps"].as_array().unwrap().iter().map(|step| step["status"].as_str().unwrap()).collect()
}

#[test]
fn a_failure_names_its_step_op_and_line() {
    let desk = desk_with("loop_yield.mlir");
    let ran =
        desk.passwalk("steps in.mlir --json").exits(1).says("step 3 (one-shot-bufferize) failed");
    let error = &ran.json()["steps"][2]["diagnostics"][0];
    assert_eq!(
        [&error["severity"], &error["op"], &error["source"]],
        ["error", "scf.yield", "in.mlir:8:5"]
    );
    assert_eq!(desk.passwalk("run in.mlir").exits(1).out, "");
    assert_eq!(
        desk.passwalk("diff in.mlir --json").exits(1).json()["diffs"][2]["status"],
        "failed"
    );
}

#[test]
fn a_crash_is_named_with_its_stack() {
    let desk = desk_with("old_tosa_syntax.mlir");
    let ran = desk
        .passwalk("steps in.mlir -p cse,canonicalize,cse --json")
        .exits(1)
        .says("SIGSEGV")
        .says("ClampOp");
    assert_eq!(statuses(&ran.json()), ["unchanged", "crashed", "skipped"]);
    desk.passwalk("run in.mlir --step 1").exits(0);
    desk.expect_nothing_left();
}

#[test]
fn the_case_after_a_crash_still_runs() {
    let desk = desk_with("old_tosa_syntax.mlir");
    desk.write(
        "in.mlir",
        desk.read("in.mlir").replace("RUN", "") + "// -----\nfunc.func private @next()\n",
    );
    assert!(desk.passwalk("run in.mlir -p canonicalize").exits(1).out.contains("@next"));
}

#[test]
fn an_abort_shows_what_the_pass_printed() {
    let desk = desk_with("matmul.mlir");
    let pipeline = ENDLESS.replace("=snapshot", "=print-op-stats,snapshot");
    let running = desk
        .command(PASSWALK)
        .args(["run", "in.mlir", "-p", &pipeline])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let has_printed = |process: &PathBuf| {
        std::fs::metadata(process.join("fd/2")).is_ok_and(|output| output.len() > 0)
    };
    wait_until("the pass prints", || desk.workers().iter().any(has_printed));
    let worker = desk.workers().into_iter().find(has_printed).unwrap();
    let pid = worker.file_name().unwrap().to_str().unwrap().parse().unwrap();
    kill_process(Pid::from_raw(pid).unwrap(), Signal::ABORT).unwrap();
    let said = String::from_utf8(running.wait_with_output().unwrap().stderr).unwrap();
    assert!(
        said.contains("'composite-fixed-point-pass' aborted (SIGABRT)")
            && said.contains("Operations encountered"),
        "{said:.2000}"
    );
}

#[test]
fn a_hang_times_out() {
    let desk = desk_with("matmul.mlir");
    let ran = crate::time_out(|seconds| {
        desk.passwalk(&format!("steps in.mlir -p '{ENDLESS},cse' --timeout {seconds} --json"))
    });
    assert_eq!(statuses(&ran.json()), ["crashed", "skipped"]);
    desk.expect_nothing_left();
}

#[test]
fn no_worker_outlives_passwalk() {
    for signal in [Signal::KILL, Signal::INT] {
        let desk = desk_with("matmul.mlir");
        let mut running =
            desk.command(PASSWALK).args(["diff", "in.mlir", "-p", ENDLESS]).spawn().unwrap();
        wait_until("the keeper, the worker and its copy are there", || desk.workers().len() >= 3);
        kill_process(Pid::from_child(&running), signal).unwrap();
        running.wait().unwrap();
        desk.expect_nothing_left();
    }
}

#[test]
fn a_pass_writes_only_into_its_scratch_folder() {
    let desk = desk_with("matmul.mlir");
    let original = desk.read("in.mlir");
    for file in ["new.mlir", "in.mlir"] {
        desk.passwalk(&format!("run in.mlir -p 'snapshot-op-locations{{filename={file}}}'"))
            .exits(1)
            .says("Permission denied");
    }
    assert!(!desk.path("new.mlir").exists() && desk.read("in.mlir") == original);
    desk.passwalk("run in.mlir -p snapshot-op-locations").exits(0);
    desk.expect_nothing_left();
}

#[test]
fn repeats_are_grouped_and_call_sites_folded() {
    let desk = Desk::new();
    desk.write("in.mlir", crate::workbench::REMARKS);
    let ran = desk.passwalk("steps in.mlir -p transform-interpreter --json").exits(0);
    assert_eq!(ran.json()["steps"][0]["diagnostics"].as_array().unwrap().len(), 3);
    assert_eq!(ran.err.matches("remark: an addition").count(), 1);
    ran.says("repeated 2 more times").says("called from main.py:30:1, through 1 more call");
}
