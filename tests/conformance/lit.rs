//! Stepping gives what one run of the real tool gives.

use std::process::Command;
use std::sync::Arc;

use passwalk::input::Input;
use passwalk::project::{PassChoice, Project};

use crate::exceptions::Findings;
use crate::support::{Desk, PASSWALK, Ran};
use crate::{corpus, lit_files};

#[test]
fn lit_files_pass_their_own_checks() {
    for engine in ["mlir", "tensorflow"] {
        let mut check = Command::new("python3");
        check.arg(corpus().join("check_lit.py")).args([PASSWALK, "--engine", engine]);
        println!("{engine}: {}", Ran::of(&mut check).exits(0).out.trim());
    }
}

#[test]
fn lit_files_print_as_mlir_opt_does() {
    let desk = Desk::new();
    let (mut same, mut findings) = (0, Findings::default());
    let continuation = regex::Regex::new(r"\\\s*//\s*RUN:").unwrap();
    for file in lit_files("mlir") {
        let project =
            Project::new(Arc::new(Input::read(&file).unwrap()), &PassChoice::default()).unwrap();
        let stepped = desk.passwalk(&format!("run '{}'", file.display())).out;
        // The RUN line's own words, so that none of passwalk's reading of them is on both sides.
        let text = String::from_utf8_lossy(&project.input.bytes).replace("\\\n", "\\");
        let line = text.lines().find_map(|line| line.split_once("RUN:")).unwrap().1;
        let command = continuation.replace_all(line, " ");
        let flags = command.split('|').next().unwrap().trim().strip_prefix("mlir-opt").unwrap();
        let flags = flags.replace("%s", &format!("'{}'", file.display())).replace("2>&1", "");
        match stepped == desk.mlir_opt(&flags).out {
            true => same += 1,
            false => findings.of_file(&file, "prints otherwise than mlir-opt"),
        }
    }
    println!("{same} lit files print as mlir-opt does, byte for byte");
    findings.expect_only(include_str!("exceptions/printing.txt"));
}

#[test]
fn benchmark_inputs_print_as_mlir_opt_does() {
    let (desk, bench) = (Desk::new(), corpus().join("../bench"));
    let lowering = std::fs::read_to_string(bench.join("lowering.pipeline")).unwrap();
    let canonicalize = "builtin.module(canonicalize)";
    for (workload, pipeline) in [
        (["kernels", "400"], lowering.trim()),
        (["chain", "5000"], canonicalize),
        (["chain", "50000"], canonicalize),
    ] {
        desk.write(
            "in.mlir",
            Ran::of(Command::new("python3").arg(bench.join("workloads.py")).args(workload))
                .exits(0)
                .out,
        );
        let whole = desk.mlir_opt(&format!("in.mlir --pass-pipeline='{pipeline}'")).exits(0);
        assert!(
            desk.passwalk(&format!("run in.mlir -p '{pipeline}'")).exits(0).out == whole.out,
            "{workload:?}"
        );
    }
    let diffs = desk.passwalk("diff in.mlir -p canonicalize --json").exits(0).json();
    assert_eq!(
        ["added", "removed", "changed", "moved"]
            .map(|count| diffs["diffs"][0][count].as_u64().unwrap()),
        [0, 100, 0, 0]
    );
}
