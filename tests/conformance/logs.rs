//! Logs and folders that the real programs wrote: IREE, TensorFlow, JAX and Triton.

use std::path::PathBuf;

use passwalk::text_engine::log::{Log, Verdict};
use serde_json::Value;

use crate::models::reference;
use crate::support::{Desk, Ran};

pub const IREE_MODULE: &str = "
func.func @product(%a: tensor<4x8xf32>, %b: tensor<8x4xf32>, %c: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = linalg.matmul ins(%a, %b : tensor<4x8xf32>, tensor<8x4xf32>) outs(%c : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}
func.func @exponent(%a: tensor<16xf32>) -> tensor<16xf32> {
  %0 = math.exp %a : tensor<16xf32>
  return %0 : tensor<16xf32>
}";
pub const IREE_CPU: &str = "--iree-hal-target-device=local \
    --iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic";
/// What iree-compile runs up to its `flow` phase.
const TO_FLOW: &str = "iree-auto-input-conversion,iree-common-input-transformation-pipeline,\
    iree-abi-transformation-pipeline,iree-global-optimization-transformation-pipeline,\
    iree-dispatch-creation-pipeline,iree-flow-transformation-pipeline";

pub fn iree_tool(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("PASSWALK_PYTHON").expect("run scripts/conformance"))
        .with_file_name(name)
}

fn compiled(flags: &str) -> Desk {
    let desk = Desk::new();
    desk.write("in.mlir", IREE_MODULE);
    let mut command = desk.command(iree_tool("iree-compile"));
    command.args([
        "in.mlir",
        "-o",
        "out",
        "--mlir-print-ir-before-all",
        "--mlir-print-ir-after-all",
    ]);
    desk.write("build.log", Ran::of(command.args(flags.split(' '))).exits(0).err);
    desk
}

fn steps(listed: &Value) -> &[Value] {
    listed["steps"].as_array().unwrap()
}

#[test]
fn iree_compiles_log_and_iree_opt_agree_with_the_live_engine() {
    let desk = compiled("--compile-to=flow");
    for other in ["build.log".into(), iree_tool("iree-opt").display().to_string()] {
        let words = format!("compare in.mlir --engine iree -p {TO_FLOW} --with '{other}' --json");
        let compared = desk.passwalk(&words).exits(0).json();
        let live: Vec<_> =
            steps(&compared).iter().filter(|step| !step["first"].is_null()).collect();
        let same = live.iter().filter(|step| step["status"] == "same").count();
        println!("{same} of {} live states of IREE are the same in {other}", live.len());
        assert!(same == live.len() && same > 200, "{compared:#}");
    }
}

#[test]
fn every_step_of_a_whole_compilation_is_known() {
    let desk = compiled(
        "--iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu \
         --iree-llvmcpu-target-cpu=generic --dump-compilation-phases-to=phases",
    );
    let listed = desk.passwalk("steps build.log --json").exits(0).json();
    let is_doubtful =
        |step: &&Value| step["status"] == "unknown" || step["pass"] == "unlogged passes";
    let doubtful: Vec<_> = steps(&listed).iter().filter(is_doubtful).collect();
    println!("{} steps in iree-compile's log, {} in doubt", steps(&listed).len(), doubtful.len());
    assert!(steps(&listed).len() > 500 && doubtful.is_empty(), "{doubtful:#?}");

    let phases = desk.passwalk("steps phases --json").exits(0).json();
    assert_eq!([&steps(&phases)[0]["pass"], &steps(&phases)[10]["pass"]], ["abi", "vm"]);
}

#[test]
fn each_snapshot_of_iree_compiles_log_parses() {
    let desk = compiled(IREE_CPU);
    let log = Log::sniff_file(&desk.path("build.log")).unwrap().unwrap().read_all().unwrap();
    let changed = log.steps.iter().filter(|step| step.verdict == Verdict::Changed);
    let mut texts: Vec<_> = changed.map(|step| step.text().unwrap()).collect();
    // IREE prints the quotes in this op's message as they are, so its own dumps do not parse.
    texts.retain(|text| {
        !String::from_utf8_lossy(text).contains("unavailable: #hal.device.target<\"")
    });
    desk.write("all.mlir", texts.join(&b"// -----\n"[..]));
    let mut command = desk.command(iree_tool("iree-opt"));
    let parsed = Ran::of(command.args(["all.mlir", "--split-input-file", "-o", "/dev/null"]));
    let errors: Vec<_> = parsed.err.lines().filter(|line| line.contains(": error: ")).collect();
    println!("{} snapshots of iree-compile's log, with {} errors", texts.len(), errors.len());
    assert!(texts.len() > 100 && errors.is_empty(), "{errors:#?}");
}

#[test]
fn a_whole_live_compilation_agrees_with_iree_compiles_log() {
    let flags = format!("{IREE_CPU} --compile-to=executable-targets");
    let words = format!("compare in.mlir --with build.log --json -- {flags}");
    let compared = compiled(&flags).passwalk(&words).exits(0).json();
    let live = Vec::from_iter(steps(&compared).iter().filter(|step| !step["first"].is_null()));
    let same = live.iter().filter(|step| step["status"] == "same").count();
    println!("{same} of {} live states of iree-compile are the same in its log", live.len());
    assert!(same == live.len() && same > 500, "{:#}", compared["first_difference"]);
}

#[test]
fn tensorflows_and_jaxs_folders_are_in_order() {
    let desk = Desk::new();
    reference(&desk, &["folders"]);
    let listed = |folder: &str| desk.passwalk(&format!("steps {folder} --json")).exits(0).json();
    let groups = |listed: &Value| {
        let mut groups =
            Vec::from_iter(steps(listed).iter().map(|step| step["groups"][0].to_string()));
        groups.dedup();
        groups.join(" ").replace('"', "")
    };
    let doubtful = |listed: &Value| {
        let unknown = steps(listed).iter().filter(|step| step["status"] == "unknown");
        Vec::from_iter(unknown.map(|step| step["pass"].as_str().unwrap().to_owned()))
    };

    let quantizer = listed("quantizer");
    assert_eq!(
        groups(&quantizer),
        "tf_quant_preprocess_pre_variable_freezing tf_quant_preprocess_post_variable_freezing \
         tf_quant_ptq_pre_calibration quant_ptq_calibration tf_quant_ptq_pre_calibration_export \
         tf_quant_ptq_post_calibration tf_quant_ptq_post_calibration_export"
    );
    assert_eq!(doubtful(&quantizer), ["tf-strip-noinline-attribute"]);
    let step = |pass: &str| steps(&quantizer).iter().find(|step| step["pass"] == pass).unwrap();
    assert_eq!(step("quant-quantize")["groups"][1], "quant-quantize-composite-functions");
    let found = desk.passwalk("find quantizer tf.CustomAggregator").exits(0).out;
    assert!(found.contains("quant-insert-custom-aggregation-ops"), "{found}");

    let bridge = listed("bridge");
    assert_eq!(groups(&bridge), "mlir_bridge bridge_phase2");
    let changed = steps(&bridge).iter().filter(|step| step["status"] == "changed");
    assert_eq!(
        Vec::from_iter(changed.map(|step| &step["pass"])),
        ["tf-executor-island-coarsening", "canonicalize", "xla-legalize-tf", "canonicalize"]
    );

    let jax = listed("jax");
    assert_eq!((groups(&jax).as_str(), doubtful(&jax).len()), ("jit_square", 1));
}

#[test]
fn tritons_exceptions_and_reproducers_are_kept() {
    let (desk, folder) = (Desk::new(), crate::corpus().join("../faults/own-compiler"));
    for (log, index) in [("triton_ci.log", 6), ("triton_failed.log", 16)] {
        desk.write(log, std::fs::read(folder.join(log)).unwrap());
        let listed = desk.passwalk(&format!("steps {log} --json")).exits(1).json();
        let failed = &steps(&listed)[index - 1];
        assert_eq!([&failed["pass"], &failed["status"]], ["tritongpu-accelerate-matmul", "failed"]);
        let said = &failed["diagnostics"];
        assert!(said[0]["message"].as_str().unwrap().starts_with("'arith.extf' op operand #0"));
        assert_eq!(said[0]["source"], "tri.py:8:47");
        assert_eq!(said[2]["message"], "RuntimeError: PassManager::run failed");
        assert!(failed["output"].as_str().unwrap().contains("in make_ttgir"));
    }
    assert!(desk.passwalk("run triton_ci.log --step 0").out.contains("%15 = tt.dot %11, %14"));
    desk.passwalk("run triton_ci.log -p cse").exits(1).says("triton_ci.log:5:");
}

#[test]
fn tflites_dump_folder_opens() {
    let desk = Desk::new();
    reference(&desk, &["dumps"]);
    let listed = desk.passwalk("steps dumps --json").exits(0).json();
    assert!(
        steps(&listed).len() > 50 && steps(&listed).iter().all(|step| step["status"] != "unknown")
    );
    let found = desk.passwalk("find dumps tfl.fully_connected").exits(0).out;
    assert!(found.contains("LegalizeTFPass"), "{found}");
    let kernel_count = |input: &str| {
        desk.passwalk(&format!("run {input}"))
            .exits(0)
            .out
            .matches("\"tfl.fully_connected\"")
            .count()
    };
    assert_eq!([kernel_count("dumps"), kernel_count("converted.tflite")], [1, 1]);
}

#[test]
fn tritons_logs_are_read_with_their_aliases_and_their_lineage() {
    let (desk, folder) = (Desk::new(), crate::corpus().join("../faults/own-compiler"));
    let ask = |command: &str, log: &str, more: &str| {
        desk.passwalk(&format!("{command} '{}' {more}", folder.join(log).display()))
    };
    let listed = ask("steps", "triton_matmul.log", "--json").json();
    assert_eq!([&steps(&listed)[0]["pass"], &steps(&listed)[0]["status"]], ["inline", "unknown"]);
    let diff = ask("diff", "triton_matmul.log", "--step 19").out;
    assert!(diff.contains("xf32, #mma>") && !diff.contains("xf32, #ttg.blocked<"), "{diff}");
    let fate = |op: &str| ask("why", "triton_matmul.log", &format!("--step 0 --op {op}")).out;
    assert!(fate("arith.addf").contains("(triton-combine): merged this op into tt.dot\n"));
    assert!(
        fate("scf.for")
            .contains("replaced this op with 2 cf.br, arith.cmpi, cf.cond_br, arith.addi")
    );
    let product = ask("why", "triton_matmul.log", "--op llvm.inline_asm --json").json();
    let from_dot = product["ops"].as_array().unwrap().iter().map(|op| &op["made_from"][0]);
    assert_eq!(from_dot.filter(|op| op["name"] == "tt.dot" && op["guess"] == false).count(), 2);

    let failed = &ask("diff", "triton_failed.log", "--step 16 --json").json()["diffs"][0];
    assert_eq!([&failed["added"], &failed["removed"], &failed["changed"]], [2, 0, 1]);
    let made = ask("why", "triton_failed.log", "--op arith.extf --json").json();
    assert_eq!(made["ops"][0]["created_by"]["index"], 16);
}
