//! The lineage that is read from a tool's dumps and from logs, and dumps that are in generic form.

use serde_json::{Value, json};

use crate::debug_lineage::{MATMUL, texts};
use crate::logs::logged;
use crate::lowering::CONSTANTS;
use crate::support::{Desk, llvm_tool};

const BOTH: &str = "--mlir-print-ir-before-all --mlir-print-ir-after-all";
/// `convert-arith-to-llvm` makes the matmul invalid, and changes nothing else.
const AROUND_MATMUL: &str = "func.func private @log(f32)
func.func @f(%a: memref<4x4xf32>, %b: memref<4x4xf32>, %n: index, %c: i1) -> f32 {
  scf.for %i = %n to %n step %n {
    %x = memref.load %a[%i, %n] : memref<4x4xf32>
    scf.if %c {
      func.call @log(%x) : (f32) -> ()
    }
  }
  linalg.matmul ins(%a, %a : memref<4x4xf32>, memref<4x4xf32>) outs(%b : memref<4x4xf32>)
  %y = affine.load %b[%n + 1, 2] : memref<4x4xf32>
  return %y : f32
}
func.func @g(%a: f32) -> f32 {
  %0 = math.exp %a fastmath<fast> {note.kept = 1 : i8} : f32
  return %0 : f32
}";

fn with_tool(pipeline: &str) -> String {
    format!("in.mlir -p '{pipeline}' --engine {}", llvm_tool("mlir-opt").display())
}

fn why(desk: &Desk, words: &str) -> Vec<Value> {
    desk.passwalk(&format!("why {words} --json")).exits(0).json()["ops"].as_array().unwrap().clone()
}

/// Writes each parent as its name, with a question mark if it is a guess.
fn parents(op: &Value) -> String {
    let parent = |op: &Value| {
        format!("{}{}", op["name"].as_str().unwrap(), if op["guess"] == true { "?" } else { "" })
    };
    Vec::from_iter(op["made_from"].as_array().unwrap().iter().map(parent)).join(" ")
}

fn counts(desk: &Desk, words: &str) -> Value {
    let diffs = desk.passwalk(&format!("diff {words} --json")).json();
    let last = diffs["diffs"].as_array().unwrap().last().unwrap();
    json!([last["added"], last["removed"], last["changed"]])
}

#[test]
fn a_folded_constant_is_not_the_dead_one() {
    let desk = logged(CONSTANTS, "builtin.module(canonicalize)", BOTH);
    for input in [with_tool("canonicalize"), "build.log".into()] {
        let six = &why(&desk, &format!("{input} --op arith.constant"))[0];
        assert_eq!((parents(six), &six["created_by"]["index"]), ("arith.muli".into(), &json!(1)));
        let zero = &why(&desk, &format!("{input} --op arith.constant --step 0"))[0];
        assert_eq!(texts(zero), ["0 has this op", "1 removed this op"]);
    }
}

#[test]
fn locations_link_one_op_to_many_and_many_to_one() {
    let module = "func.func private @twice(%a: index) -> index {
      %0 = affine.apply affine_map<(d0) -> (d0 * 2 + 1)>(%a)
      return %0 : index
    }
    func.func @f(%a: index) -> (index, index) {
      %0 = call @twice(%a) : (index) -> index
      %1 = affine.apply affine_map<(d0) -> (d0 * 3 + 5)>(%a)
      return %0, %1 : index, index
    }";
    // The first pass gives every op another location, and changes nothing else.
    for pipeline in ["inline,lower-affine", "snapshot-op-locations,inline,lower-affine"] {
        let flags = format!("{BOTH} --mlir-print-debuginfo");
        let desk = logged(module, &format!("builtin.module({pipeline})"), &flags);
        for input in [with_tool(pipeline), "build.log".into()] {
            for name in ["arith.muli", "arith.addi", "arith.constant"] {
                let made = why(&desk, &format!("{input} --op {name}"));
                assert!(made.len() >= 2 && made.iter().all(|op| parents(op) == "affine.apply"));
            }
            let history = texts(&why(&desk, &format!("{input} --op func.call --step 0"))[0]);
            assert!(history[1].contains("affine.apply"), "{history:?}");
        }
    }
}

#[test]
fn what_only_order_suggests_is_a_guess() {
    let module = "func.func @f(%a: f32, %b: f32) -> f32 {
      %0 = arith.subf %a, %b : f32 loc(\"model.py\":1:1)
      %1 = arith.mulf %0, %b : f32 loc(\"model.py\":1:1)
      %2 = arith.divf %1, %a : f32 loc(\"model.py\":1:1)
      return %2 : f32
    }";
    let desk = logged(module, "builtin.module(convert-arith-to-llvm)", BOTH);
    // A tool runs the pass again, with a location of its own on each op.
    for (input, mark) in [(with_tool("convert-arith-to-llvm"), ""), ("build.log".into(), "?")] {
        let parents = ["fsub", "fmul", "fdiv"]
            .map(|name| parents(&why(&desk, &format!("{input} --op llvm.{name}"))[0]));
        assert_eq!(
            parents,
            [format!("arith.subf{mark}"), format!("arith.mulf{mark}"), "arith.divf".into()]
        );
    }
}

#[test]
fn a_changed_op_is_the_same_op_only_if_its_location_says_so() {
    let log = |location: &str| {
        let dump = |width: u32| {
            format!(
                "// -----// IR Dump After Widen (widen) //----- //\nmodule {{\n  my.func @f() {{\n    my.fill 1 : i{width}{location}\n  }}{location}\n}}{location}\n\n"
            )
        };
        dump(8) + &dump(16)
    };
    let desk = Desk::new();
    desk.write("located.log", log(" loc(\"a.py\":1:1)"));
    let located = texts(&why(&desk, "located.log --op my.fill")[0]);
    assert_eq!(located, ["0 has this op", "2 changed this op: i8 → i16"]);
    desk.write("bare.log", log(""));
    assert_eq!(parents(&why(&desk, "bare.log --op my.fill")[0]), "my.fill?");
}

#[test]
fn invalid_ir_from_a_tool_is_compared_in_generic_form() {
    let desk = Desk::new();
    desk.write("in.mlir", AROUND_MATMUL);
    for pipeline in ["convert-arith-to-llvm", "builtin.module(func.func(convert-arith-to-llvm))"] {
        assert_eq!(counts(&desk, &format!("in.mlir -p '{pipeline}'")), json!([2, 2, 0]));
        // Only the engine knows that the yield's new operand replaces the hidden old one.
        assert_eq!(counts(&desk, &with_tool(pipeline)), json!([2, 2, 1]));
    }
    desk.write("in.mlir", MATMUL);
    let made = &why(&desk, &format!("{} --op llvm.fmul", with_tool("convert-arith-to-llvm")))[0];
    assert_eq!((parents(made), &made["created_by"]["index"]), ("linalg.matmul".into(), &json!(1)));
}

#[test]
fn a_generic_dump_shows_what_differs_and_nothing_else() {
    let desk = Desk::new();
    desk.write("in.mlir", AROUND_MATMUL);
    let [custom, generic] = ["", "--mlir-print-op-generic"]
        .map(|flag| desk.mlir_opt(&format!("in.mlir {flag}")).exits(0).out);
    let edits = [
        ("", "", [0, 0, 0]),
        ("note.kept = 1", "note.kept = 2", [0, 0, 1]),
        ("note.kept = 1 : i8", "note.added, note.kept = 1 : i8", [0, 0, 1]),
        (" {note.kept = 1 : i8}", "", [0, 0, 1]),
        ("fastmath<fast>", "fastmath<nnan>", [0, 0, 1]),
        ("callee = @log", "callee = @other", [0, 0, 1]),
        ("d0 + 1, 2", "d0 + 1, 3", [0, 0, 1]),
        ("i8} : (f32) -> f32", "i8} : (f32) -> f64", [0, 0, 1]),
        ("(%arg1, %arg8, %arg3)", "(%arg1, %arg3, %arg8)", [0, 0, 1]),
        // The whole body comes into view.
        ("arith.mulf", "llvm.fmul", [3, 0, 1]),
        ("\"scf.if\"", "\"my.new\"() : () -> ()\n      \"scf.if\"", [1, 0, 0]),
    ];
    for (old, new, expected) in edits {
        assert!(generic.contains(old), "no {old:?} in {generic}");
        let header = |when: &str| format!("// -----// IR Dump {when} (break) //----- //\n");
        let after = generic.replacen(old, new, 1);
        desk.write(
            "build.log",
            header("Before Break") + &custom + &header("After Break Failed") + &after,
        );
        assert_eq!(counts(&desk, "build.log"), json!(expected), "{new}");
    }
    let made = &why(&desk, "build.log --op my.new")[0];
    assert_eq!(made["created_by"]["pass"], "break");
    let dump = desk.passwalk("diff build.log --generic").says("its dump is in generic form").out;
    assert!(dump.contains("\"scf.for\""), "{dump}");
}
