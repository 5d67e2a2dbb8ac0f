//! Lineage through a tool's passes.

use super::desk;

const CONSTANTS: &str = "func.func @f(%x: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %six = arith.muli %c2, %c3 : i32
  %same = arith.addi %x, %c0 : i32
  return %six, %same : i32, i32
}";

#[test]
fn a_folded_constant_comes_from_the_op_that_was_folded() {
    let why = "why in.mlir --engine ./my-opt -p canonicalize --op arith.constant";
    let told = desk(CONSTANTS).passwalk(why).exits(0).out;
    assert!(told.contains("has arith.muli at in.mlir:5:10"), "{told}");
    assert!(
        told.contains("made this op from arith.muli\n") && !told.contains("in.mlir:2"),
        "{told}"
    );
}

#[test]
fn ops_that_share_a_location_or_have_none_are_told_apart() {
    for location in ["unknown", "\"layer\"", "\"layer\"(\"model.py\":3:1)", "fused[\"a\", \"b\"]"] {
        let module = "func.func @f(%a: index, %b: index) -> index {
          %0 = arith.ceildivui %a, %b : index loc(L)
          %1 = arith.floordivsi %0, %b : index loc(L)
          return %1 : index loc(L)
        }";
        let desk = desk(&module.replace("(L)", &format!("({location})")));
        for (op, source) in
            [("arith.divui", "arith.ceildivui"), ("arith.divsi", "arith.floordivsi")]
        {
            let why = format!("why in.mlir --engine ./my-opt -p cse,arith-expand --op {op}");
            let told = desk.passwalk(&why).exits(0).out;
            assert!(told.contains(&format!("made this op from {source}\n")), "{told}");
            assert!(!told.contains("guess") && !told.contains("tag"), "{told}");
        }
    }
}
