//! What a log says of a crash, an exception or a reproducer is the failing step's error.

use serde_json::Value;

use crate::logs::{FAILING, FAILING_PIPELINE, MODULE, logged, outline};
use crate::support::screen::Screen;
use crate::support::{Desk, Ran};
use crate::workbench::LARGE;

const PIPELINE: &str = "builtin.module(cse,symbol-dce,lower-affine)";
const BOTH: &str = "--mlir-print-ir-before-all --mlir-print-ir-after-all";
const ASSERTION: &str = "my-opt: Fold.cpp:41: void fold(): Assertion `!users.empty()' failed.";
const TRACEBACK: &str = "Traceback (most recent call last):
  File \"run.py\", line 9, in <module>
    raise ValueError(\"Segmentation fault\")
ValueError: first

During handling of the above exception, another exception occurred:

Traceback (most recent call last):
  File \"run.py\", line 11, in <module>
    manager.run(module)
RuntimeError: PassManager::run failed
";

/// A real log, up to the header that has these words.
fn log_until(flags: &str, header: &str) -> String {
    let log = logged(MODULE, PIPELINE, &format!("{flags} -o /dev/null")).read("build.log");
    log[..log.find(&format!("// -----// IR Dump {header}")).unwrap_or(log.len())].into()
}

fn steps_of(log: &str) -> Ran {
    let desk = Desk::new();
    desk.write("build.log", log);
    desk.passwalk("steps build.log --json")
}

fn errors(step: &Value) -> Vec<&str> {
    let said = step["diagnostics"].as_array().unwrap().iter();
    said.filter(|it| it["severity"] == "error").map(|it| it["message"].as_str().unwrap()).collect()
}

#[test]
fn a_crash_is_the_error_of_the_pass_that_had_begun() {
    let start = log_until(BOTH, "After SymbolDCE");
    for (cause, rest) in [
        (ASSERTION, "Aborted (core dumped)\n"),
        ("Assertion failed: (op), function fold, file Fold.cpp, line 41.", ""),
        ("UNREACHABLE executed at Fold.cpp:41!", "Stack dump:\n #0 0x1 fold()\n"),
        ("LLVM ERROR: out of memory", ""),
        ("F0000 00:00:1799419506.135270    2065 fold.cc:41] Check failed: op != nullptr", ""),
        ("Fatal Python error: Segmentation fault", "\nCurrent thread 0x1:\n  File \"run.py\"\n"),
        (
            "==77==ERROR: AddressSanitizer: heap-use-after-free on address 0x1",
            "    #0 0x1 in fold\n",
        ),
    ] {
        let log = format!("{start}{cause}\n{rest}");
        let stamped: String = log.lines().map(|line| format!("09:15:00.123 {line}\r\n")).collect();
        for log in [log, stamped] {
            let ran = steps_of(&log).exits(1);
            assert_eq!(outline(&ran), "cse:unchanged symbol-dce:crashed", "{cause}");
            let step = &ran.json()["steps"][1];
            assert_eq!(errors(step), [format!("'symbol-dce' crashed: {cause}")]);
            assert!(
                step["output"].as_str().unwrap().contains(rest.lines().last().unwrap_or(cause))
            );
        }
    }
}

#[test]
fn one_dump_and_a_failure_are_a_log() {
    let start = log_until(BOTH, "After CSE");
    let raised = "Traceback (most recent call last):\n  File \"run.py\"\n\
                  init.<locals>.MLIRError: Failure:\nerror: \"in.mlir\":5:8: no pattern\n";
    for (end, error) in [
        ("run.sh: line 3:  4410 Killed        my-opt in.mlir", "'cse' crashed: Killed"),
        ("Segmentation fault (core dumped)", "'cse' crashed: Segmentation fault"),
        ("in.mlir:5:8: error: no pattern", "no pattern"),
        (raised, "no pattern"),
    ] {
        let step = &steps_of(&format!("{start}{end}\n")).exits(1).json()["steps"][0];
        assert_eq!((&step["pass"], errors(step)[0]), (&"cse".into(), error));
    }
}

#[test]
fn a_pass_that_has_ended_is_not_blamed() {
    let start = log_until("--mlir-print-ir-after-all", "After LowerAffine");
    let error = "in.mlir:5:8: error: no pattern for this\n";
    for (end, status) in [(ASSERTION, "crashed"), (TRACEBACK, "failed"), (error, "failed")] {
        let ran = steps_of(&format!("{start}{end}")).exits(1).says("does not say from which pass");
        assert_eq!(
            outline(&ran),
            format!("cse:unknown symbol-dce:changed unlogged passes:{status}")
        );
    }
}

#[test]
fn an_exception_is_the_error_of_the_pass_that_failed_or_was_last() {
    let start = log_until("--mlir-print-ir-before-all", "Before LowerAffine");
    let ranked: String = TRACEBACK.lines().map(|line| format!("[rank0]: {line}\n")).collect();
    let pytest = "FAILED test_fold.py::test_one - RuntimeError: PassManager::run failed\n";
    for end in [TRACEBACK, &ranked, pytest] {
        let ran =
            steps_of(&format!("{start}{end}")).exits(1).says("may be from something after it");
        assert_eq!(outline(&ran), "cse:unchanged symbol-dce:failed");
        assert_eq!(errors(&ran.json()["steps"][1]), ["RuntimeError: PassManager::run failed"]);
    }
    let failed = logged(FAILING, FAILING_PIPELINE, BOTH).read("build.log");
    let step = &steps_of(&(failed + TRACEBACK)).exits(1).json()["steps"][2];
    assert_eq!(
        errors(step),
        ["failed to legalize operation 'tosa.custom'", "RuntimeError: PassManager::run failed"]
    );
    assert!(step["output"].as_str().unwrap().contains("manager.run(module)"));
}

#[test]
fn a_log_may_go_on_after_a_crash_or_a_caught_exception() {
    let (start, whole) = (log_until(BOTH, "After SymbolDCE"), log_until(BOTH, "none"));
    let passes = "cse:unchanged symbol-dce:changed lower-affine:changed";
    assert_eq!(
        outline(&steps_of(&format!("{start}{ASSERTION}\n{whole}")).exits(1)),
        format!("cse:unchanged symbol-dce:crashed another input:unknown {passes}")
    );
    let ran = steps_of(&format!("{start}{TRACEBACK}{}", &whole[start.len()..])).exits(0);
    assert_eq!(outline(&ran.says("warning: RuntimeError")), passes);
}

#[test]
fn the_run_after_a_failure_is_not_its_result() {
    let expected = "tosa-to-linalg:failed another input:unknown cse:unchanged";
    for flags in [BOTH, "--mlir-print-ir-before-all"] {
        let flags = format!("{flags} --mlir-disable-threading -o /dev/null");
        let pipeline = "builtin.module(cse,symbol-dce,func.func(tosa-to-linalg))";
        let [first, second] =
            [FAILING, MODULE].map(|it| logged(it, pipeline, &flags).read("build.log"));
        let steps = outline(&steps_of(&(first + &second)).exits(1));
        assert!(steps.contains(expected), "{steps}");
    }
}

#[test]
fn a_reproducer_that_passes_here_keeps_its_logs_error() {
    let desk = foreign_log();
    let log = desk.read("build.log").replace("toy.", "tosa.");
    let (start, end) = (log.find("tosa-to-linalg{").unwrap(), log.find(",cse").unwrap());
    desk.write("build.log", format!("{}sccp{}", &log[..start], &log[end..]));
    let said = "the run in the log ended with this error: failed to legalize";
    desk.passwalk("steps build.log").exits(0).says(said);
}

#[test]
fn the_words_of_a_crash_in_a_result_are_no_crash() {
    let module = "func.func @f(%ok: i1) {
  cf.assert %ok, \"Assertion failed: LLVM ERROR: x\"
  return
}";
    let desk = logged(module, PIPELINE, BOTH);
    desk.passwalk("steps build.log").exits(0);
}

/// The log of a compiler that no engine is, with a line of its own before the failure.
fn foreign_log() -> Desk {
    let flags = "--mlir-pass-pipeline-crash-reproducer=- --mlir-disable-threading";
    let desk = logged(FAILING, FAILING_PIPELINE, flags);
    let log = desk.read("build.log").replace("tosa.", "toy.");
    desk.write("build.log", format!("compiling in.mlir\n{log}{TRACEBACK}"));
    desk
}

#[test]
fn a_reproducer_that_no_engine_can_run_opens_as_its_log_tells_it() {
    let desk = foreign_log();
    let ran = desk.passwalk("steps build.log --json").exits(1).says("cannot parse it");
    assert_eq!(outline(&ran), "symbol-dce:unknown canonicalize:unknown tosa-to-linalg:failed");
    let failed = &ran.json()["steps"][2];
    assert_eq!(errors(failed)[0], "failed to legalize operation 'toy.custom'");
    assert_eq!(failed["diagnostics"][0]["source"], "in.mlir:7:8");
    assert_eq!(errors(failed).last(), Some(&"RuntimeError: PassManager::run failed"));
    assert!(desk.passwalk("run build.log --step 0").out.contains("toy.custom %arg0"));
    Screen::open(&desk.path("build.log"), "", LARGE)
        .shows("step 3 failed")
        .press("f")
        .shows("failed to legalize")
        .shows("@bad");

    let log = desk.read("build.log").replace("toy.", "tosa.");
    desk.write("build.log", log.replace("tosa-to-linalg", "my-lowering"));
    let ran = desk.passwalk("steps build.log --json").exits(1).says("cannot build its passes");
    assert_eq!(outline(&ran), "TosaToLinalg:failed");
}

#[test]
fn a_reproducers_lines_are_those_of_its_log() {
    let desk = foreign_log();
    let known = desk.read("build.log").replace("toy.", "tosa.");
    let line = known.lines().position(|line| line.starts_with("    %0 = tosa.custom")).unwrap() + 1;
    desk.write("known.log", known);
    desk.passwalk("steps known.log").exits(1).says(&format!("known.log:{line}:10: error: failed"));
    desk.passwalk("run build.log -p cse").exits(1).says(&format!("build.log:{line}:"));
}
