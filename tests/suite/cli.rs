use std::process::Stdio;

use crate::desk_with;
use crate::support::{Desk, PASSWALK, Ran};

#[test]
fn each_step_prints_what_mlir_opt_prints() {
    let desk = desk_with("cleanup.mlir");
    let passes = ["--inline", "--cse", "--loop-invariant-code-motion", "--symbol-dce"];
    for step in 0..=passes.len() {
        let whole = desk.mlir_opt(&format!("in.mlir {}", passes[..step].join(" "))).exits(0);
        assert_eq!(desk.passwalk(&format!("run in.mlir --step {step}")).exits(0).out, whole.out);
    }
    let flags = "--cse --mlir-print-op-generic --mlir-print-debuginfo";
    assert_eq!(
        desk.passwalk(&format!("run in.mlir -- {flags}")).out,
        desk.mlir_opt(&format!("in.mlir {flags}")).out
    );
    desk.passwalk("run in.mlir --step 5").exits(2).says("the pipeline has 4 steps");
}

#[test]
fn steps_and_diffs_have_their_json_fields() {
    let desk = desk_with("cleanup.mlir");
    let steps = desk.passwalk("steps in.mlir --json").exits(0).json();
    let line = |step: &serde_json::Value| {
        format!("{} {} {} {}", step["index"], step["pass"], step["status"], step["ops"])
    };
    assert_eq!(line(&steps["steps"][1]), r#"2 "cse" "changed" 14"#);
    assert_eq!(line(&steps["steps"][3]), r#"4 "symbol-dce" "unchanged" 14"#);

    let diffs = desk.passwalk("diff in.mlir --json").exits(0).json();
    let counts = |at: usize| {
        ["step", "added", "removed", "changed", "moved"]
            .map(|field| diffs["diffs"][at][field].as_u64().unwrap())
    };
    assert_eq!([1, 2, 3].map(counts), [[2, 0, 1, 1, 0], [3, 0, 0, 0, 1], [4, 0, 0, 0, 0]]);
    assert_eq!(
        desk.passwalk("diff in.mlir --step 2 --json").json()["diffs"],
        serde_json::json!([diffs["diffs"][1]])
    );
}

#[test]
fn diffs_read_without_colour() {
    let desk = desk_with("cleanup.mlir");
    insta::assert_snapshot!(desk.passwalk("diff in.mlir -U1").exits(0).out);
    assert!(
        Ran::of(desk.command(PASSWALK).args(["diff", "in.mlir"]).env("CLICOLOR_FORCE", "1"))
            .out
            .contains("\x1b[31m")
    );
}

#[test]
fn two_files_are_compared_without_an_engine() {
    let desk = Desk::new();
    desk.write("a.mlir", "%0 = unknown.x\n%1 = unknown.y\nunknown.sub %0, %1\n");
    desk.write("b.mlir", "%p = unknown.x\n%q = unknown.y\nunknown.sub %q, %p\n");
    let ran = Ran::of(
        desk.command(PASSWALK)
            .args(["diff", "a.mlir", "b.mlir"])
            .env("TMPDIR", "/no/engine/can/start"),
    )
    .exits(0);
    assert!(ran.out.starts_with("a.mlir → b.mlir: 1 changed\n"), "{}", ran.out);
    assert_eq!(desk.passwalk("diff a.mlir a.mlir").exits(0).out, "");
}

#[test]
fn a_change_inside_a_large_constant_is_seen() {
    let desk = Desk::new();
    let values = format!("[{}1.0]", "0.0, ".repeat(999));
    let constant = format!(
        "\"tosa.const\"() <{{values = dense<{values}> : tensor<1000xf32>}}> : () -> tensor<1000xf32>"
    );
    desk.write("in.mlir", format!("func.func @f() -> tensor<1000xf32> {{\n%0 = {constant}\n%1 = tosa.reciprocal %0 : (tensor<1000xf32>) -> tensor<1000xf32>\nreturn %1 : tensor<1000xf32>\n}}"));
    let out = desk.passwalk("diff in.mlir -p tosa-layerwise-constant-fold").exits(0).out;
    let digests = Vec::from_iter(out.split("dense<…4000 bytes #").skip(1).map(|rest| &rest[..16]));
    assert!(digests.len() == 2 && digests[0] != digests[1] && out.len() < 1000, "{out}");
}

#[test]
fn a_change_of_locations_alone_is_said_and_can_be_shown() {
    let desk = desk_with("cleanup.mlir");
    assert!(
        desk.passwalk("steps in.mlir -p strip-debuginfo").out.contains("(only locations changed)")
    );
    assert!(
        desk.passwalk("diff in.mlir -p strip-debuginfo").out.contains("only locations changed")
    );
    assert!(
        desk.passwalk("diff in.mlir -p strip-debuginfo --locations").out.contains("loc({+#loc+})")
    );
}

#[test]
fn passes_are_listed_and_described() {
    let desk = Desk::new();
    assert!(desk.passwalk("passes").out.lines().count() > 250);
    assert!(
        desk.passwalk("passes canonicalize")
            .out
            .contains("region-simplify=<disabled|normal|aggressive> (default normal)")
    );
    assert_eq!(
        desk.passwalk("passes tosa-to-linalg-pipeline --json").json()["passes"][0]["is_pipeline"],
        true
    );
    desk.passwalk("passes canonicalise").exits(2).says("'canonicalize'");
}

#[test]
fn a_closed_pipe_ends_a_command_quietly() {
    let desk = desk_with("matmul.mlir");
    for command in ["run", "steps", "diff"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::of(
            desk.command(PASSWALK)
                .args([command, "in.mlir", "--recipe", "cpu"])
                .stdout(writer)
                .stderr(Stdio::piped()),
        );
        assert_eq!((ran.code, ran.err.as_str()), (0, ""), "{command}");
    }
    desk.expect_nothing_left();
}

#[test]
fn escape_sequences_in_the_input_stay_text() {
    let desk = Desk::new();
    desk.write("a.mlir", "a.x \"\x1b]0;title\x07\" \x1b[2J\n");
    desk.write("b.mlir", "");
    for ran in [desk.passwalk("diff a.mlir b.mlir"), desk.passwalk("steps a.mlir")] {
        let printed = ran.out + &ran.err;
        assert!(printed.contains('␛') && !printed.contains(['\x1b', '\x07']), "{printed}");
    }
}

#[test]
fn the_binaries_work_away_from_the_checkout() {
    let desk = desk_with("cleanup.mlir");
    // Linked rather than copied: a program that is still open for writing cannot be started.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let installed = folder.path().join("passwalk");
    std::fs::hard_link(PASSWALK, &installed).unwrap();
    let run = || Ran::of(desk.command(&installed).env_clear().args(["run", "in.mlir"]));
    run().exits(2).says("passwalk-worker is missing");
    std::fs::hard_link(
        env!("CARGO_BIN_EXE_passwalk-worker"),
        folder.path().join("passwalk-worker"),
    )
    .unwrap();
    assert!(run().exits(0).out.contains("@sum"));
}
