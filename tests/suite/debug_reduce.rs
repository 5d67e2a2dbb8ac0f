//! Reducing a failure.

use std::process::Stdio;

use rustix::process::{Pid, Signal};

use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK, buried, wait_until, with_enough_seconds};
use crate::{ENDLESS, desk_with, sample, time_out};

fn desk_burying(name: &str) -> Desk {
    let desk = Desk::new();
    desk.write("in.mlir", buried(&std::fs::read_to_string(sample(name)).unwrap(), 40));
    desk
}

#[test]
fn an_error_is_cut_down_to_one_op_and_one_pass() {
    let desk = desk_burying("unranked_abs.mlir");
    let report = desk
        .passwalk("reduce in.mlir -p cse,inline,canonicalize,tosa-to-linalg,cse -o small.mlir")
        .exits(0)
        .out;
    assert_eq!(
        desk.read("small.mlir").split_once("\n{-#").unwrap().0,
        "func.func @magnitude(%arg0: tensor<*xf32>) {\n  %0 = tosa.abs %arg0 : (tensor<*xf32>) -> tensor<*xf32>\n  return\n}\n"
    );
    desk.mlir_opt("small.mlir --run-reproducer")
        .exits(1)
        .says("failed to legalize operation 'tosa.abs'");
    for part in [
        "on MLIR 22.",
        "builtin.module(any(tosa-to-linalg))",
        "mlir-opt small.mlir --run-reproducer",
        "small.mlir:2:8: error: failed",
    ] {
        assert!(report.contains(part), "{report}");
    }
    assert_eq!(desk.read("small.txt"), report);
}

#[test]
fn a_crash_that_printing_would_lose_is_kept() {
    let desk = desk_burying("old_tosa_syntax.mlir");
    desk.write("small.txt", "mine");
    let report = desk
        .passwalk("reduce in.mlir -p cse,canonicalize -o small.mlir")
        .exits(0)
        .says("became 5 lines and 1 pass")
        .out;
    assert!(
        report.contains("SIGSEGV") && report.contains("in mlir::tosa::ClampOp::getNanMode()"),
        "{report}"
    );
    desk.mlir_opt("small.mlir --run-reproducer").exits(-1);
    assert_eq!(desk.read("small.txt"), "mine");
    desk.expect_nothing_left();
}

#[test]
fn weights_are_replaced_and_text_that_does_not_parse_is_cut() {
    let desk = Desk::new();
    let weights: Vec<String> = (0..300).map(|at| format!("{at}.125")).collect();
    let module = format!(
        "func.func @f() -> tensor<300xf32> {{\n  %w = \"tosa.const\"() <{{values = dense<[{}]> : tensor<300xf32>}}> : () -> tensor<300xf32>\n  return %w : tensor<300xf32>\n}}\n",
        weights.join(", ")
    );
    desk.write(
        "in.mlir",
        module.replace(
            "return %w",
            "%bad = tosa.abs %w : (tensor<300xf32>) -> tensor<3xf32>\n  return %w",
        ),
    );
    desk.passwalk("reduce in.mlir -o small.mlir").exits(0);
    let small = desk.read("small.mlir");
    assert!(small.contains("dense<1.0>") && !small.contains(".125"), "{small}");
    desk.passwalk("run small.mlir").exits(1).says("'tosa.abs' op");
}

#[test]
fn nothing_is_written_without_a_failure_or_over_the_input() {
    let desk = desk_with("unranked_abs.mlir");
    desk.passwalk("reduce in.mlir -p cse -o small.mlir").exits(2).says("no step fails");
    desk.passwalk("reduce in.mlir -o in.mlir").exits(2).says("is an input");
    assert!(!desk.path("small.mlir").exists());
}

#[test]
fn the_best_so_far_is_kept_when_it_is_stopped() {
    let desk = desk_burying("matmul.mlir");
    let output = with_enough_seconds(|seconds| {
        let mut command = desk.command(PASSWALK);
        command.args(["reduce", "in.mlir", "-p", ENDLESS, "--json", "-o", "small.mlir"]);
        command.args(["--timeout", &seconds.to_string()]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let functions = |name| {
            std::fs::read_to_string(desk.path(name)).map(|text| text.matches("@healthy").count())
        };
        let is_written =
            || functions("small.mlir").is_ok_and(|left| left < functions("in.mlir").unwrap());
        let mut has_ended = false;
        wait_until("a smaller module is written", || {
            has_ended = child.try_wait().unwrap().is_some();
            has_ended || is_written()
        });
        // It may have finished by now, and either way there is a result.
        if !has_ended {
            rustix::process::kill_process(Pid::from_child(&child), Signal::INT).unwrap();
        }
        let output = child.wait_with_output().unwrap();
        is_written().then_some(output)
    });
    let told: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        output.status.success()
            && told["after"]["lines"].as_u64() < told["before"]["lines"].as_u64()
    );
    time_out(|seconds| desk.passwalk(&format!("run small.mlir --timeout {seconds}")));
    desk.expect_nothing_left();
}

#[test]
fn one_key_reduces_in_the_workbench() {
    let desk = desk_burying("loop_yield.mlir");
    let mut command = desk.command(PASSWALK);
    command.args(["in.mlir", "-p", "convert-elementwise-to-linalg,one-shot-bufferize"]);
    let mut terminal = Pty::spawn(&command, (80, 24));
    terminal.shows("step 2 failed").send("m").shows("Wrote in.reduced.mlir and in.reduced.txt");
    desk.mlir_opt("in.reduced.mlir --run-reproducer").exits(1).says("Yield operand");
}
