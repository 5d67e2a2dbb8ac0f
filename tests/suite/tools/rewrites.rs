//! The rewrites inside a tool's pass. The built-in engine, which sees them directly, is the reference.

use serde_json::{Value, json};

use super::{desk, with_tool};
use crate::desk_with;
use crate::logs::{FAILING, MODULE};
use crate::support::pty::Pty;
use crate::support::{Desk, PASSWALK};
use crate::workbench::LARGE;

const SUMS: &str = "func.func @f(%a: i32) -> i32 {
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %dead = arith.muli %a, %a : i32
  %0 = arith.addi %a, %c2 : i32
  %1 = arith.addi %0, %c3 : i32
  return %1 : i32
}";

fn listed(desk: &Desk, engine: &str, words: &str) -> Value {
    desk.passwalk(&format!("rewrites in.mlir --engine {engine} {words} --json")).exits(0).json()
}

/// The entries that are about a pattern.
fn patterns(listed: &Value) -> Vec<String> {
    let kinds = ["pattern", "unsure", "undone", "crash"].map(Value::from);
    let entries = listed["rewrites"].as_array().unwrap().iter();
    let told =
        |it: &Value| ["kind", "pattern", "op", "source"].map(|key| it[key].to_string()).join(" ");
    entries.filter(|entry| kinds.contains(&entry["kind"])).map(told).collect()
}

#[test]
fn the_patterns_are_those_that_the_built_in_engine_sees() {
    let cases = [
        (with_tool(desk_with("rewrites.mlir")), "-p canonicalize"),
        (desk(MODULE), "-p 'cse,func.func(canonicalize)'"),
        (desk(MODULE), "-p lower-affine"),
        (desk(MODULE), "-p lower-affine,convert-scf-to-cf"),
        (desk(SUMS), "-p convert-to-llvm"),
    ];
    let mut count = 0;
    for (desk, passes) in cases {
        let [ours, tools] = ["mlir", "./my-opt"].map(|engine| listed(&desk, engine, passes));
        assert_eq!(patterns(&tools), patterns(&ours), "{passes}");
        assert_eq!(tools["caveats"], json!([]));
        count += patterns(&tools).len();
    }
    assert!(count > 10);
}

#[test]
fn each_rewrite_has_its_own_diff() {
    let desk = desk(SUMS);
    let out = desk.passwalk("rewrites in.mlir --engine ./my-opt -p canonicalize").exits(0).out;
    let (folds, pattern) =
        out.split_once("2  AddIAddConstant on arith.addi at in.mlir:6:8").unwrap();
    assert!(folds.contains("folds, dead ops") && folds.contains("arith.muli"), "{out}");
    assert!(
        pattern.contains("%c5_i32 = arith.constant") && !pattern.contains("arith.muli"),
        "{out}"
    );

    let attempts = listed(&desk, "./my-opt", "-p canonicalize --attempts");
    assert_eq!(attempts["rewrites"][1]["kind"], "attempt");
    let own = listed(&desk, "./my-opt", "-p cse");
    assert_eq!(own["rewrites"][0]["pattern"], "the pass's own code");

    let words = ["in.mlir", "--engine", "./my-opt", "-p", "canonicalize", "--step", "1"];
    let mut pty = Pty::spawn(desk.command(PASSWALK).args(words), LARGE);
    pty.shows("%c5_i32").send("p").shows("AddIAddConstant").send("}");
    pty.shows("AddIAddConstant on arith.addi").send("q");
}

#[test]
fn a_failure_names_the_illegal_op_or_the_pattern_that_crashed() {
    let desk = desk(FAILING);
    let [ours, tools] =
        ["mlir", "./my-opt"].map(|engine| listed(&desk, engine, "-p 'func.func(tosa-to-linalg)'"));
    assert_eq!(
        (&tools["ending"], &tools["illegal"]["op"]),
        (&json!("failed"), &json!("tosa.custom"))
    );
    assert_eq!(tools["illegal"], ours["illegal"]);

    let desk = with_tool(desk_with("old_tosa_syntax.mlir"));
    let [ours, tools] = ["mlir", "./my-opt"].map(|engine| listed(&desk, engine, "-p canonicalize"));
    assert_eq!((&tools["ending"], patterns(&tools)), (&json!("crashed"), patterns(&ours)));
}
