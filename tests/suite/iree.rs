//! IREE's back ends and iree-compile's flags. `conformance/iree.rs` holds them against iree-compile.

use serde_json::Value;

use crate::support::Desk;

const CPU: &str = "--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu \
                   --iree-llvmcpu-target-cpu=generic";
const VMVX: &str = "--iree-hal-target-device=local --iree-hal-local-target-device-backends vmvx";

/// IREE computes the `linalg.exp` by compiling it for the host, linking it and running it.
const SCALED: &str = "func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {
  %c = arith.constant dense<[0.0, 1.0, 2.0, 3.0]> : tensor<4xf32>
  %empty = tensor.empty() : tensor<4xf32>
  %e = linalg.exp ins(%c : tensor<4xf32>) outs(%empty : tensor<4xf32>) -> tensor<4xf32>
  %0 = arith.mulf %a, %e : tensor<4xf32>
  return %0 : tensor<4xf32>
}";

const ATTENTION: &str = "!t = !torch.vtensor<[1,1,4,4096],f32>
func.func @main(%q: !t) -> !t {
  %none = torch.constant.none
  %f = torch.constant.bool false
  %p = torch.constant.float 0.0
  %y = torch.aten.scaled_dot_product_attention %q, %q, %q, %none, %p, %f, %none, %f : !t, !t, !t, !torch.none, !torch.float, !torch.bool, !torch.none, !torch.bool -> !t
  return %y : !t
}";
const TOO_LARGE: &str = "One or more operations with large vector sizes (8192 bytes) were found";

fn desk_with(module: &str) -> Desk {
    let desk = Desk::new();
    desk.write("in.mlir", module);
    desk
}

fn failed(listed: &Value) -> &Value {
    listed["steps"].as_array().unwrap().iter().find(|step| step["status"] == "failed").unwrap()
}

#[test]
fn a_failure_of_code_generation_is_a_failed_step() {
    let desk = desk_with(ATTENTION);
    let listed = desk.passwalk(&format!("steps in.mlir --json -- {CPU}")).exits(1).json();
    let step = failed(&listed);
    assert_eq!(step["pass"], "iree-hal-translate-all-executables");
    assert!(step["diagnostics"][0]["message"].as_str().unwrap().starts_with(TOO_LARGE));
    assert_eq!(step["diagnostics"][0]["source"], "in.mlir:6:8");
}

#[test]
fn a_compilation_runs_to_its_end_with_no_other_program() {
    let desk = desk_with(SCALED);
    let folded = desk.passwalk(&format!("run in.mlir -- {CPU} --compile-to=flow")).exits(0).out;
    assert!(folded.contains("2.71828") && !folded.contains("math.exp"), "{folded}");
    let whole = desk.passwalk(&format!("run in.mlir -- {CPU}")).exits(0).out;
    assert!(whole.contains("vm.module") && whole.contains("0x7F454C46"), "{whole}");
}

#[test]
fn one_runs_flags_do_not_reach_the_next() {
    let desk = desk_with(SCALED);
    let plain = format!("{VMVX} --iree-opt-const-eval=false --compile-to=flow");
    let traced = format!("{plain} --iree-flow-trace-dispatch-tensors");
    let compared = |first: &str, second: &str| {
        let words = format!("compare in.mlir --with='passes:{second}' --json -- {first}");
        desk.passwalk(&words).json()["first_difference"].clone()
    };
    assert_eq!(compared(&plain, &plain), Value::Null);
    assert_ne!(compared(&traced, &plain), Value::Null);
}

#[test]
fn iree_opts_pipelines_have_the_back_ends() {
    let desk = desk_with(SCALED);
    let words = format!("run in.mlir -p iree-transformation-pipeline -- {VMVX}");
    assert!(desk.passwalk(&words).exits(0).out.contains("vmvx_bytecode_fb"));
    desk.passwalk(&format!("{words} --iree-opt-level=O3"))
        .exits(2)
        .says("only the pipeline iree-compile reads --iree-opt-level");
}

#[test]
fn a_wrong_flag_is_named() {
    let desk = desk_with(SCALED);
    for (flags, said) in [
        ("--iree-opt-level=fast", "iree-opt-level"),
        ("--iree-stream-partitioning-favor=none", "iree-stream-partitioning-favor"),
        ("--compile-to=nowhere", "nowhere"),
        ("--iree-hal-dump-executable-files-to=out", "may write no files"),
        ("--iree-hal-target-devise=local", "Did you mean 'iree-hal-target-device'"),
    ] {
        desk.passwalk(&format!("steps in.mlir -- {VMVX} {flags}")).exits(2).says(said);
    }
    desk.passwalk(&format!("steps in.mlir --engine mlir -- {VMVX}"))
        .exits(2)
        .says("only the iree engine");
}

#[test]
fn an_inputs_flags_start_no_program() {
    let desk = Desk::new();
    let script = desk.write("tool.sh", "#!/bin/sh\n: > ran\n");
    std::fs::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let test = |flags: &str| {
        let line = format!("// RUN: iree-opt %s --iree-transformation-pipeline {CPU} {flags}");
        desk.write("in.mlir", format!("{line}\n{SCALED}"));
        desk.passwalk("steps in.mlir")
    };
    for flag in [
        "iree-llvmcpu-embedded-linker-path",
        "iree-llvmcpu-system-linker-path",
        "iree-hal-preprocess-executables-with",
        "iree-cuda-use-ptxas-from",
        "iree-link-bitcode",
    ] {
        test(&format!("--{flag}={}", script.display())).exits(2).says("starts no program");
    }
    test("--iree-llvmcpu-link-embedded=false").exits(1);
    assert!(!desk.path("ran").exists());
}
