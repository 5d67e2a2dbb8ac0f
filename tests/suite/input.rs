use crate::support::{Desk, PASSWALK, Ran};
use crate::{desk_with, sample};

const DEAD: &str = "func.func @f() {\n  %0 = arith.constant 1 : i32\n  return\n}\n";

fn passes_of(text: &str) -> Vec<String> {
    let desk = Desk::new();
    desk.write("in.mlir", text);
    let steps = desk.passwalk("steps in.mlir --json").exits(0).json();
    assert!(!desk.path("ran").exists());
    steps["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["pass"].as_str().unwrap().into())
        .collect()
}

#[test]
fn every_form_of_a_module_gives_the_same_result() {
    let desk = desk_with("cleanup.mlir");
    let clean = desk.passwalk("run in.mlir -p inline").exits(0).out;
    let text = desk.read("in.mlir");
    desk.mlir_opt("in.mlir --mlir-print-op-generic -o generic.mlir").exits(0);
    desk.mlir_opt("in.mlir --emit-bytecode -o 'byte code'").exits(0);
    desk.write("windows.mlir", format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")));
    desk.write(
        "utf16.mlir",
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
    );
    desk.write("模 型/tabs é.mlir", text.replace("  ", "\t"));
    for file in ["generic.mlir", "'byte code'", "windows.mlir", "utf16.mlir", "'模 型/tabs é.mlir'"]
    {
        assert_eq!(desk.passwalk(&format!("run {file} -p inline")).exits(0).out, clean, "{file}");
    }
    let piped = std::fs::File::open(sample("cleanup.mlir")).unwrap();
    assert_eq!(
        Ran::of(desk.command(PASSWALK).args(["run", "-", "-p", "inline"]).stdin(piped)).out,
        clean
    );
    assert_eq!(desk.passwalk("run windows.mlir").out, desk.passwalk("run in.mlir").out);
}

#[test]
fn run_lines_are_parsed_and_never_run() {
    for (header, expected) in [
        (
            "// RUN: mlir-opt %s -cse \\\n// RUN:   -verify-diagnostics --inline | FileCheck %s --sccp\n// RUN: mlir-opt --sccp",
            &["cse", "inline"][..],
        ),
        (
            "// RUN: touch ran; mlir-opt $(touch ran) `touch ran` -cse > ran && mlir-opt -inline",
            &["cse"],
        ),
        (
            "// RUN: not mlir-opt %s -cse 2>&1|mlir-opt -inline -o ran|FileCheck %s",
            &["cse", "inline"],
        ),
        (
            "// DEFINE: %{passes} = -cse\n// DEFINE: %{tool} = mlir-opt %{passes}\n// RUN: %{tool} %s",
            &["cse"],
        ),
    ] {
        assert_eq!(passes_of(&format!("{header}\n{DEAD}")), expected, "{header}");
    }
}

#[test]
fn reproducers_bring_their_pipelines() {
    let desk = desk_with("cleanup.mlir");
    let whole = desk
        .mlir_opt("in.mlir --inline --affine-loop-tile --mlir-generate-reproducer=made.mlir")
        .exits(0);
    assert_eq!(desk.passwalk("run made.mlir").exits(0).out, whole.out);
    let one_line = r#"{-# external_resources: {mlir_reproducer: {pipeline: "builtin.module(cse)", verify_each: true}} #-}"#;
    assert_eq!(passes_of(&format!("{one_line}\n{DEAD}")), ["cse"]);
    assert_eq!(
        passes_of(&format!("// configuration: -pass-pipeline='func.func(cse)'\n{DEAD}")),
        ["cse"]
    );
}

#[test]
fn cases_run_apart_and_keep_their_lines() {
    let desk = Desk::new();
    desk.write("in.mlir", format!("{DEAD}// -----\nnot.an.op\n// -----\n{DEAD}"));
    let ran = desk.passwalk("run in.mlir -p cse").exits(1).says("in.mlir:6:1: error");
    assert_eq!(ran.out, desk.mlir_opt("in.mlir --cse --split-input-file").out);
    assert!(!desk.passwalk("run in.mlir -p cse --case 3").exits(0).out.contains("-----"));
    desk.passwalk("run in.mlir --case 4").exits(2).says("in.mlir has 3 cases");
    desk.passwalk("export in.mlir --to mlir -o out").exits(2).says("--case");

    desk.write(
        "whole.mlir",
        format!("// RUN: mlir-opt %s\n{DEAD}// -----\n{}", DEAD.replace("@f", "@g")),
    );
    assert!(!desk.passwalk("run whole.mlir").exits(0).out.contains("-----"));
}

#[test]
fn what_cannot_be_read_is_named() {
    let desk = Desk::new();
    desk.passwalk("run missing.mlir").exits(2).says("cannot read missing.mlir: No such file");
    desk.passwalk("run tmp").exits(2).says("tmp is a folder with no saved_model.pb");
    std::fs::File::create(desk.path("huge.mlir")).unwrap().set_len(3 << 30).unwrap();
    desk.passwalk("run huge.mlir").exits(2).says("larger than the limit of 2 GiB");
    desk.write("in.mlir", "// RUN: mlir-opt %s -test-only-pass\n");
    desk.passwalk("run in.mlir")
        .exits(2)
        .says("in.mlir: in its RUN line: there is no pass 'test-only-pass'");
    desk.passwalk("run in.mlir -p cse").exits(0);
}
