//! What a tool's passes print.

use super::{desk, with_tool};
use crate::desk_with;
use crate::logs::{FAILING, MODULE};
use crate::support::Desk;

const SCRIPT: &str = r#"module attributes {transform.with_named_sequence} {
  func.func @f(%a: i32) -> i32 {
    return %a : i32
  }
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    %f = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    transform.print %f {name = "look"} : !transform.any_op
    transform.debug.emit_remark_at %f, "here" : !transform.any_op
    transform.yield
  }
}"#;

fn outputs(desk: &Desk, passes: &str, engine: &str) -> Vec<String> {
    let steps =
        desk.passwalk(&format!("steps in.mlir --engine {engine} -p '{passes}' --json")).json();
    let output = |step: &serde_json::Value| step["output"].as_str().unwrap_or_default().to_owned();
    steps["steps"].as_array().unwrap().iter().map(output).collect()
}

#[test]
fn what_a_pass_prints_is_its_output() {
    let desk = desk(MODULE);
    for passes in
        ["print-op-stats", "cse,func.func(print-op-stats,canonicalize,print-op-stats),symbol-dce"]
    {
        let printed = outputs(&desk, passes, "./my-opt");
        assert!(
            printed.last().into_iter().chain(printed.get(1)).any(|it| it.contains("func.return"))
        );
        let sorted = |outputs: Vec<String>| {
            // The built-in engine takes the functions in any order.
            let lines = |text: &String| {
                let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
                lines.sort();
                lines
            };
            Vec::from_iter(outputs.iter().map(lines))
        };
        assert_eq!(sorted(printed), sorted(outputs(&desk, passes, "mlir")));
    }
}

#[test]
fn printed_ir_is_neither_a_dump_nor_the_result() {
    let desk = desk(SCRIPT);
    let passes = "control-flow-sink,transform-interpreter,print-ir,cse";
    let printed = outputs(&desk, passes, "./my-opt");
    assert!(printed[1].starts_with("[[[ IR printer: look ]]]\nfunc.func @f"), "{printed:#?}");
    assert!(printed[2].contains("transform.named_sequence") && !printed[1].contains("remark"));
    assert_eq!((&*printed[0], &*printed[3]), ("", ""));

    let ran = desk.passwalk(&format!("run in.mlir --engine ./my-opt -p {passes}")).exits(0);
    assert_eq!(ran.says("remark: here").out.matches("IR printer: look").count(), 1);
}

#[test]
fn prints_stay_with_their_pass_when_the_run_ends_badly() {
    let desk = desk(FAILING);
    let printed = outputs(&desk, "print-op-stats,func.func(tosa-to-linalg)", "./my-opt");
    assert!(printed[0].contains("tosa.custom") && printed[1].is_empty(), "{printed:#?}");

    let desk = with_tool(desk_with("old_tosa_syntax.mlir"));
    let passes =
        "print-op-stats,cse,composite-fixed-point-pass{pipeline=print-op-stats,canonicalize}";
    let printed = outputs(&desk, passes, "./my-opt");
    let counts =
        Vec::from_iter(printed.iter().map(|it| it.matches("Operations encountered").count()));
    assert_eq!(counts, [1, 0, 1], "{printed:#?}");
    assert!(printed[2].contains("Stack dump"), "{printed:#?}");
}
