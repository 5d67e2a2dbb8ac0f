//! Where ops come from, and the search through time.

use serde_json::{Value, json};

use crate::support::Desk;
use crate::support::screen::Screen;
use crate::workbench::{LARGE, SMALL, open};
use crate::{desk_with, sample};

pub const HALF_LOWERED: &str = "cse,convert-func-to-llvm,convert-arith-to-llvm,canonicalize";
pub const MATMUL: &str = "func.func @f(%a: memref<4x4xf32>, %b: memref<4x4xf32>) {
  linalg.matmul ins(%a, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%b : memref<4x4xf32>)
  return
}";

pub fn texts(op: &Value) -> Vec<String> {
    let text = |event: &Value| format!("{} {}", event["index"], event["text"].as_str().unwrap());
    op["history"].as_array().unwrap().iter().map(text).collect()
}

#[test]
fn why_names_the_step_the_parents_and_the_source() {
    let desk = desk_with("leftover_cast.mlir");
    let why = |more: &str| {
        desk.passwalk(&format!("why in.mlir -p {HALF_LOWERED} --json {more}")).exits(0).json()
    };
    let casts = why("--op unrealized_conversion_cast");
    assert_eq!(casts["ops"].as_array().unwrap().len(), 2);
    for cast in casts["ops"].as_array().unwrap() {
        assert_eq!(cast["created_by"], json!({ "index": 2, "pass": "convert-func-to-llvm" }));
        assert_eq!(
            (&cast["made_from"][0]["name"], &cast["made_from"][0]["guess"]),
            (&json!("func.func"), &json!(false))
        );
    }
    let add = &why("--op arith.addf --step 0")["ops"][0];
    assert_eq!((&add["created_by"], &add["removed_by"]["index"]), (&Value::Null, &json!(3)));
    assert_eq!(texts(add), ["0 has this op", "3 replaced this op with llvm.fadd"]);
    assert_eq!(why("--op llvm.fadd")["ops"][0]["source"], add["source"]);
    assert_eq!(
        texts(&why("--op memref.load")["ops"][0])[1],
        "2 changed this op: operand 0 now comes from builtin.unrealized_conversion_cast; operand 1 now comes from builtin.unrealized_conversion_cast"
    );
    desk.passwalk(&format!("why in.mlir -p {HALF_LOWERED} --op arith.addf"))
        .exits(0)
        .says("Step 2 has: give --step 2");
}

#[test]
fn why_starts_from_the_op_of_the_error() {
    let told = desk_with("unranked_abs.mlir")
        .passwalk("why in.mlir")
        .exits(0)
        .says("failed to legalize")
        .out;
    assert!(
        told.contains("from in.mlir:4:8")
            && told.contains("step 1 (inline): gave it the work of func.call"),
        "{told}"
    );
}

#[test]
fn changes_merges_and_guesses_are_told() {
    let desk = desk_with("cleanup.mlir");
    let adds = desk.passwalk("why in.mlir --op addi --step 0 --json").exits(0).json();
    assert_eq!(
        texts(&adds["ops"][0])[1..],
        ["2 gave it the work of arith.addi", "3 changed this op: moved into func.func"]
    );
    assert_eq!(texts(&adds["ops"][1])[1], "2 merged this op into arith.addi");

    let shapes = desk_with("tensorflow/shapes.mlir")
        .passwalk("why in.mlir -p tf-shape-inference --op func.func")
        .exits(0)
        .out;
    assert!(shapes.contains("changed this op: function_type: "), "{shapes}");

    // The builder gives the body of a named linalg op no location.
    desk.write("tosa.mlir", "func.func @f(%a: tensor<1x2x2xf32>, %z: tensor<1xf32>) -> tensor<1x2x2xf32> {\n  %zp = \"tosa.const\"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>\n  %0 = tosa.matmul %a, %a, %zp, %zp : (tensor<1x2x2xf32>, tensor<1x2x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x2x2xf32>\n  return %0 : tensor<1x2x2xf32>\n}\n");
    let body = desk.passwalk("why tosa.mlir -p tosa-to-linalg-named --op mulf").exits(0).out;
    assert!(body.contains("made this op from tosa.matmul\n"), "{body}");

    // Hoisting takes a constant's location away.
    desk.write("loops.mlir", MATMUL);
    let guessed = desk.passwalk("why loops.mlir -p convert-linalg-to-loops --op constant");
    assert!(guessed.out.contains("made this op from linalg.matmul (a guess)"), "{}", guessed.out);
}

#[test]
fn the_body_of_a_named_op_leads_back_to_the_input() {
    let desk = Desk::new();
    desk.write("in.mlir", MATMUL);
    let why = |words: &str| {
        desk.passwalk(&format!("why in.mlir --json {words}")).exits(0).json()["ops"][0].clone()
    };
    let lowered = why("-p convert-linalg-to-loops --op mulf");
    let expected = [
        "0 has linalg.matmul, arith.mulf at in.mlir:2:3",
        "1 made this op from linalg.matmul, arith.mulf",
    ];
    assert_eq!(texts(&lowered), expected);
    let generalized = why("-p linalg-generalize-named-ops --op mulf");
    assert_eq!(texts(&generalized)[1], "1 took this op out of linalg.matmul");
    let both = why("-p linalg-generalize-named-ops,convert-linalg-to-loops --op mulf");
    for op in [lowered, generalized, both] {
        assert_eq!(op["source"], "in.mlir:2:3");
    }
    let heirs = texts(&why("-p convert-linalg-to-loops --op matmul --step 0"));
    assert!(heirs[1].contains("arith.mulf, arith.addf, memref.store"), "{heirs:?}");
}

#[test]
fn the_ops_that_a_failed_pass_made_are_traced() {
    let desk = Desk::new();
    desk.write("in.mlir", MATMUL);
    let why = |more: &str| {
        desk.passwalk(&format!("why in.mlir -p cse,convert-arith-to-llvm --json {more}")).json()
    };
    let made = why("--op llvm.fmul");
    assert_eq!((&made["step"], &made["ops"][0]["source"]), (&json!(2), &json!("in.mlir:2:3")));
    assert_eq!(texts(&made["ops"][0])[1], "2 made this op from arith.mulf");
    let replaced = why("--op arith.mulf");
    assert_eq!(
        (&replaced["step"], &replaced["ops"][0]["removed_by"]["index"]),
        (&json!(1), &json!(2))
    );
    assert_eq!(why("--op func.func --step 2")["step"], 2);
}

#[test]
fn lineage_crosses_engines_and_leaves_locations_alone() {
    let desk = Desk::new();
    let model = sample("tensorflow/dense.pbtxt");
    let why = desk
        .passwalk(&format!("why '{}' --recipe cpu --op llvm.fmul --json", model.display()))
        .exits(0)
        .json();
    let history = texts(&why["ops"][0]).join("\n");
    for link in
        ["0 has tf.MatMul", "from tf.MatMul", "from stablehlo.dot", "made this op from arith.mulf"]
    {
        assert!(history.contains(link), "no {link:?} in {history}");
    }
    assert!(why["ops"][0]["layer"].is_string());

    let mut screen = Screen::open(&sample("leftover_cast.mlir"), HALF_LOWERED, LARGE);
    screen.press("$ W esc L");
    let located = desk.passwalk(&format!(
        "run '{}' -p {HALF_LOWERED} -- --mlir-print-debuginfo",
        sample("leftover_cast.mlir").display()
    ));
    assert_eq!(screen.module().trim(), located.exits(0).out.trim());
}

#[test]
fn the_workbench_marks_relatives_and_blames_each_line() {
    for size in [SMALL, LARGE] {
        let mut screen = open("leftover_cast.mlir", HALF_LOWERED, size);
        screen
            .press("$ / llvm.fadd enter esc W")
            .shows("llvm.fadd, from leftover_cast.mlir:")
            .shows("made this op from arith.addf");
        screen.press("enter").is_on("llvm.fadd");
        assert_eq!(screen.app.doc.state, 3);
        let text = screen.text();
        assert!(
            text.lines().any(|line| line.contains('◇') && line.contains("arith.addf")),
            "{text}"
        );
        assert!(
            text.lines().any(|line| line.contains('◆') && line.contains("convert-arith-to-llvm")),
            "{text}"
        );
        screen
            .press("B")
            .shows(" 3 arith-to-llvm")
            .shows(" 0 input")
            .press("0")
            .is_on("arith.addf");
    }
}

#[test]
fn find_counts_each_kind_of_pattern_at_each_step() {
    let desk = desk_with("cleanup.mlir");
    let counts = |pattern: &str| {
        let found = desk
            .passwalk(&format!(
                "find in.mlir -p inline,convert-scf-to-cf,convert-to-llvm '{pattern}' --json"
            ))
            .exits(0)
            .json();
        let counts: Vec<&Value> =
            found["counts"].as_array().unwrap().iter().map(|step| &step["count"]).collect();
        json!([found["kind"], counts, found["appears"], found["goes"]])
    };
    assert_eq!(counts("scf.for"), json!(["op", [1, 1, 0, 0], [0], [2]]));
    assert_eq!(counts("func.return"), json!(["op", [2, 1, 1, 0], [0], [3]]));
    assert_eq!(counts("cf"), json!(["name", [0, 0, 3, 0], [2], [3]]));
    assert_eq!(counts("@scale"), json!(["symbol", [2, 0, 0, 0], [0], [1]]));
    assert_eq!(counts("memref<16x"), json!(["type", [2, 2, 2, 0], [0], [3]]));
    assert_eq!(counts("i1"), json!(["type", [0, 0, 2, 2], [2], []]));
    assert_eq!(counts(r"/constant 1\d/"), json!(["regex", [1, 1, 1, 0], [0], [3]]));
    desk.passwalk("find in.mlir /(/").exits(2).says("cannot look for '('");

    let until = desk
        .passwalk("run in.mlir -p inline,convert-scf-to-cf,convert-to-llvm --until cf.br")
        .exits(0)
        .says("step 2");
    assert_eq!(until.out, desk.passwalk("run in.mlir -p inline,convert-scf-to-cf").out);
    assert_eq!(desk.passwalk("run in.mlir --until gpu").exits(1).says("in no step").out, "");
}

#[test]
fn the_workbench_goes_to_the_first_step_with_a_match() {
    for size in [SMALL, LARGE] {
        let mut screen =
            open("cleanup.mlir", "inline,cse,convert-scf-to-cf,cse,convert-to-llvm", size);
        screen
            .press("F cf.cond_br enter")
            .shows("appears at step 3, goes at step 5")
            .is_on("cf.cond_br")
            .shows("found");
        assert_eq!((screen.app.doc.state, screen.press("}").app.doc.state), (3, 5));
        screen.press("esc").hides("found");
    }
}
