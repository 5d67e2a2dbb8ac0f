//! Verdicts on lit tests, on the command line and in the workbench.

use crate::support::lit::real_verdicts;
use crate::support::screen::Screen;
use crate::support::{Desk, llvm_tool};

/// Step 1 folds the sum, and step 3 lowers the constant.
pub const FOLDING: &str = "\
// RUN: mlir-opt %s -split-input-file -canonicalize -cse -convert-arith-to-llvm | FileCheck %s
// CHECK-LABEL: func @kept
// CHECK-NEXT: return
func.func @kept(%x: i32) -> i32 {
  return %x : i32
}
// -----
// CHECK-LABEL: func @folded
// CHECK: arith.constant 4
func.func @folded() -> i32 {
  %0 = arith.constant 2 : i32
  %1 = arith.addi %0, %0 : i32
  return %1 : i32
}
// -----
// CHECK-LABEL: func @last
func.func @last() {
  return
}
";

const EXPECTING: &str = "\
// RUN: mlir-opt %s -split-input-file -verify-diagnostics
func.func @met(%x: i32, %y: i64) {
  // expected-error @+1 {{requires the same type}}
  %0 = \"arith.addi\"(%x, %y) : (i32, i64) -> i32
  return
}
// -----
// expected-error @below {{division by zero}}
func.func private @unmet()
";

fn statuses(desk: &Desk, test: &str, flags: &str) -> Vec<String> {
    desk.write("t.mlir", test);
    let answer = desk.passwalk(&format!("check t.mlir --json {flags}")).json();
    answer["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["status"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_failing_line_is_shown_with_its_output_and_its_steps() {
    let desk = Desk::new();
    desk.write("tests/deep/t.mlir", FOLDING);
    desk.write("tests/input.mlir", "no test");
    let answer = desk.passwalk("check tests --json").exits(1).json();
    let finding = &answer["cases"][1]["findings"][0];
    assert_eq!(finding["test"]["line"], 9);
    assert_eq!((&finding["blame"]["held_from"], &finding["blame"]["step"]), (&1.into(), &3.into()));
    let shown = desk.passwalk("check tests").exits(1).out;
    assert!(
        shown.contains("llvm.mlir.constant(4")
            && shown.contains("3 cases in 1 file: 1 fail, 2 pass"),
        "{shown}"
    );
}

#[test]
fn each_case_has_its_own_verdict() {
    let desk = Desk::new();
    assert_eq!(statuses(&desk, FOLDING, ""), ["pass", "fail", "pass"]);
    assert_eq!(statuses(&desk, &FOLDING.replace('\n', "\r\n"), ""), ["pass", "fail", "pass"]);
    // FileCheck itself stops at a label that it cannot find.
    assert_eq!(
        statuses(&desk, &FOLDING.replace(": func @kept", ": func @gone"), ""),
        ["fail", "fail", "pass"]
    );
    assert_eq!(statuses(&desk, EXPECTING, ""), ["pass", "fail"]);
    let tool = format!("--engine {} --trust-input", llvm_tool("mlir-opt").display());
    assert_eq!(statuses(&desk, FOLDING, &tool), ["pass", "fail", "pass"]);
    assert_eq!(statuses(&desk, EXPECTING, &tool), ["pass", "fail"]);
    desk.passwalk(&format!("check t.mlir --engine {}", llvm_tool("mlir-opt").display()))
        .exits(2)
        .says("--trust-input");
}

#[test]
fn a_crash_fails_only_its_case() {
    let crashing = include_str!("../../samples/old_tosa_syntax.mlir").replacen(
        "%s",
        "%s --split-input-file",
        1,
    );
    let test = format!("{crashing}\n// -----\nfunc.func private @fine()\n");
    assert_eq!(statuses(&Desk::new(), &test, ""), ["fail", "pass"]);
}

#[test]
fn run_lines_have_the_verdict_of_the_real_tools() {
    let body =
        "// A: func.func @f\n// B: \"func.func\"\n// E: error:\nfunc.func @f() {\n  return\n}\n";
    let lines = [
        "mlir-opt %s | FileCheck %s --check-prefix=A\n// RUN: mlir-opt %s -mlir-print-op-generic | FileCheck %s -check-prefix B",
        "mlir-opt %s | FileCheck %s --check-prefix=A\n// RUN: mlir-opt %s | FileCheck %s --check-prefix=B",
        "mlir-opt %s | FileCheck %s --check-prefixes=A,UNUSED",
        "mlir-opt %s | FileCheck %s --check-prefix=A --implicit-check-not=return",
        "mlir-opt %s | FileCheck %s --check-prefix=A --match-full-lines",
        "mlir-opt %s | not FileCheck %s --check-prefix=B",
        "not mlir-opt %s",
        "mlir-opt %s -print-op-stats -o /dev/null 2>&1 | FileCheck %s --check-prefix=A",
        "mlir-opt %s -mlir-print-op-generic -o /dev/null | not FileCheck %s --check-prefix=B",
        "not mlir-opt %s -cse=no-such-option 2>&1 | FileCheck %s --check-prefix=E",
        "mlir-opt %s -pass-pipeline='func.func(cse)'",
        "mlir-opt %s -o %t && mlir-opt < %t | mlir-opt -cse | FileCheck %s --check-prefix=A",
        "mlir-opt %s > %t.0\n// RUN: mlir-opt %s -mlir-print-op-generic > %t.1\n// RUN: diff %t.0 %t.1",
    ];
    let desk = Desk::new();
    for line in lines {
        let ours = statuses(&desk, &format!("// RUN: {line}\n{body}"), "");
        let passes = real_verdicts(&desk, &[desk.path("t.mlir")])[0];
        assert_eq!(ours, [if passes { "pass" } else { "fail" }], "{line}");
    }
}

#[test]
fn each_flag_of_filecheck_has_the_effect_that_it_has_in_the_real_program() {
    let (desk, twice) = (Desk::new(), "// CHECK-DAG: return\n// CHECK-DAG: return");
    let scoped = "// CHECK: @[[NAME:f]]\n// CHECK-LABEL: return\n// CHECK-NOT: [[NAME]]";
    for (flags, checks) in [
        ("--allow-deprecated-dag-overlap", twice),
        ("--allow-empty --input-file /dev/null", "// CHECK-NOT: a"),
        ("--allow-unused-prefixes --check-prefixes=CHECK,B", "// CHECK: return"),
        ("--enable-var-scope", scoped),
        ("--ignore-case", "// CHECK: RETURN"),
        ("--ignore-case=false --ignore-case=1", "// CHECK: return"),
        ("--ignore-case=0", "// CHECK: RETURN"),
        ("--match-full-lines", "// CHECK: retur"),
        ("--strict-whitespace", "// CHECK: func.func  @f"),
        ("--comment-prefixes=OFF,RUN", "// OFF: CHECK: never\n// CHECK: return"),
        ("--check-prefix=CHECK,B", "// CHECK: func\n// B: return"),
        ("--check-prefix=CHECK --check-prefix=CHECK", "// CHECK: return"),
        ("-DOP=return", "// CHECK: [[OP]]"),
        ("-DOP -DOP=return", "// CHECK: [[OP]]"),
        ("-D#N=30", "// CHECK: i[[#N+2]]"),
        ("--implicit-check-not=i32", "// CHECK: return"),
    ] {
        let others = flags.split_once(' ').unwrap_or_default().1;
        for flags in [flags, others] {
            let code = "func.func @f(%a: i32) {\n  return\n}";
            let test = format!(
                "// RUN: mlir-opt %s > %t\n// RUN: FileCheck %s {flags} < %t\n{checks}\n{code}\n"
            );
            let ours = statuses(&desk, &test, "");
            let passes = real_verdicts(&desk, &[desk.path("t.mlir")])[0];
            assert_eq!(ours, [if passes { "pass" } else { "fail" }], "{test}");
        }
    }
}

#[test]
fn what_cannot_be_followed_is_unsupported_and_never_run() {
    let desk = Desk::new();
    for (line, reason) in [
        ("sed s/a/b/ %s | mlir-opt -cse | FileCheck %s", "runs 'sed'"),
        ("mlir-opt %s && touch ran", "runs 'touch'"),
        ("mlir-opt %s -o ran", "the file 'ran'"),
        ("mlir-opt %s -test-only-pass", "no pass or flag 'test-only-pass'"),
        ("my-opt %s", "no engine for 'my-opt'"),
        ("mlir-opt %t", "reads %t"),
        ("mlir-opt %s\n// REQUIRES: asserts && system-linux", "lit configuration"),
    ] {
        desk.write("t.mlir", format!("// RUN: {line}\n// CHECK: never\n"));
        let shown = desk.passwalk("check t.mlir").exits(0).out;
        assert!(shown.contains(reason) && shown.contains("1 unsupported"), "{shown}");
        assert!(!desk.path("ran").exists());
    }
    desk.write("t.mlir", "// RUN: sed s/a/b/ %s | mlir-opt -cse\n");
    desk.passwalk("steps t.mlir").exits(2).says("'sed'");
    let test = "// RUN: not mlir-opt %s\n// UNSUPPORTED: system-windows\n// XFAIL: *\n";
    assert_eq!(statuses(&desk, test, ""), ["pass"]);
}

#[test]
fn steps_go_by_the_verdict() {
    let desk = Desk::new();
    desk.write("folding.mlir", FOLDING);
    desk.write("expecting.mlir", EXPECTING);
    assert!(desk.passwalk("steps folding.mlir").exits(1).out.contains("this case fails its test"));
    desk.passwalk("steps folding.mlir --case 1").exits(0);
    desk.passwalk("steps folding.mlir -p cse").exits(0);
    assert!(desk.passwalk("steps expecting.mlir --case 1").exits(0).out.contains("0  expected"));
    desk.passwalk("steps expecting.mlir --case 2").exits(1);
}

#[test]
fn the_workbench_shows_each_verdict() {
    let desk = Desk::new();
    let mut screen = Screen::open(&desk.write("t.mlir", FOLDING), "", (200, 50));
    screen.shows("lit: 1 fail, 2 pass").shows("this case passes its test. Cases: ✗2 ✓1 ✓3");
    screen.press("C").shows("fail, line 8").press("down enter");
    screen.shows("▶ // CHECK: arith.constant 4").shows("step 3 (convert-arith-to-llvm) breaks it");
    desk.write("t.mlir", FOLDING.replace("arith.constant 4", "constant(4"));
    screen.reload();
    screen.shows("lit: 3 pass");
    let mut screen = Screen::open(&desk.write("e.mlir", EXPECTING), "", (80, 24));
    screen.shows("this case passes its test").hides("does not parse");
}
