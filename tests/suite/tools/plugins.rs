//! A tool with a plug-in, which can do what none of mlir-opt's own passes does.

use super::desk;
use crate::logs::outline;

const FUNCTIONS: &str = "func.func @f(%a: i32) -> i32 {
  %c2 = arith.constant 2 : i32
  %0 = arith.addi %a, %c2 : i32
  %1 = arith.addi %0, %c2 : i32
  return %1 : i32
}
func.func @g(%a: i32) -> (i32, i32) {
  %0 = arith.muli %a, %a : i32
  %1 = arith.muli %a, %a : i32
  return %0, %1 : i32, i32
}";

/// It is one test, since the plug-in takes seconds to build.
#[test]
fn a_plugins_passes_print_crash_and_hold_others() {
    let desk = desk(FUNCTIONS);
    desk.write("holder.cpp", include_str!("../../plugins/holder.cpp"));
    desk.link("holder.so", &format!("holder.cpp {}", desk.passwalk("plugin flags").exits(0).out));
    desk.passwalk("passes talk --engine ./my-opt --plugin holder.so").exits(0);

    let ran = desk
        .passwalk("run in.mlir --engine ./my-opt -p cse,talk -- --load-pass-plugin=holder.so")
        .exits(0)
        .says("err f\nerr g\n");
    assert!(ran.out.starts_with("out f\nout g\nmodule {"), "{}", ran.out);

    let held = |words: &str| {
        desk.passwalk(&format!("{words} in.mlir --engine ./my-opt --plugin holder.so -p held"))
            .exits(0)
    };
    assert_eq!(
        outline(&held("steps --json")),
        "cse:changed canonicalize:changed end-of-holder:unchanged symbol-dce:unchanged"
    );
    let halfway = held("run --step 1").out;
    assert_eq!((halfway.matches("muli").count(), halfway.matches("addi").count()), (1, 2));
    assert!(held("rewrites --step 2").out.contains("AddIAddConstant on arith.addi at in.mlir:4:8"));

    held("export --to lit-test -o test.mlir");
    assert!(desk.read("test.mlir").starts_with("// RUN: my-opt %s"), "{}", desk.read("test.mlir"));
    desk.passwalk("check test.mlir --engine ./my-opt --plugin holder.so --trust-input").exits(0);

    desk.write("in.mlir", FUNCTIONS.replace("@g", "@boom"));
    let ran = desk
        .passwalk("steps in.mlir --engine ./my-opt --plugin holder.so -p cse,talk,cse --json")
        .exits(1);
    assert_eq!(outline(&ran), "cse:changed talk:crashed cse:skipped");
    let output = ran.json()["steps"][1]["output"].as_str().unwrap().to_owned();
    assert!(output.starts_with("out f\nout boom\nerr f\nerr boom\n"), "{output}");
}
