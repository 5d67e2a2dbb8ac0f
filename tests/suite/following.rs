//! Following narrows every step to one op, layer or function.

use crate::lowering::convolutions;
use crate::support::Desk;
use crate::support::screen::Screen;
use crate::{desk_with, sample};

const LOWERING: &str = "cse,one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops,convert-scf-to-cf,convert-arith-to-llvm";

const TWO_FUNCTIONS: &str = "func.func @sum(%a: i32) -> i32 {
  %0 = arith.addi %a, %a : i32
  return %0 : i32
}
func.func @root(%a: f32) -> f32 {
  %0 = math.sqrt %a : f32
  return %0 : f32
}";

#[test]
fn a_layer_is_followed_to_the_llvm_dialect_and_no_other_with_it() {
    let desk = Desk::new();
    desk.write("in.mlir", convolutions(12));
    let diff = desk.passwalk("diff in.mlir --recipe cpu --follow conv_1").exits(0).out;
    for rule in [
        "1× tf.Conv2D → mhlo.convolution",
        "1× mhlo.convolution → stablehlo.convolution",
        "1× arith.mulf → llvm.fmul",
    ] {
        assert!(diff.contains(rule), "no {rule} in:\n{diff}");
    }
    assert!(
        !diff.contains("Relu") && !diff.contains("maximum") && !diff.contains(": unchanged"),
        "{diff}"
    );

    let last = desk.passwalk("run in.mlir --recipe cpu --follow conv_1").exits(0).out;
    assert_eq!(last.matches("llvm.fmul").count(), 1, "{last}");
    assert!(last.contains("llvm.func @main") && last.contains("other lines"), "{last}");
    desk.passwalk("diff in.mlir --recipe cpu --follow cnov_1")
        .exits(2)
        .says("named 'cnov_1'")
        .says("conv_1");
}

#[test]
fn an_op_that_a_later_step_makes_is_followed_back_to_the_input() {
    let desk = desk_with("bare_matmul.mlir");
    let first = desk
        .passwalk(&format!("run in.mlir -p '{LOWERING}' --step 0 --follow llvm.fmul"))
        .exits(0)
        .out;
    assert!(first.contains("linalg.matmul") && !first.contains("linalg.fill"), "{first}");
}

#[test]
fn a_function_is_followed_through_the_steps_that_touch_it() {
    let desk = Desk::new();
    desk.write("in.mlir", TWO_FUNCTIONS);
    let passes = "-p convert-math-to-llvm,convert-arith-to-llvm,convert-func-to-llvm";
    let steps = |words: &str| {
        let found = desk.passwalk(&format!("diff in.mlir {passes} {words} --json")).exits(0).json();
        let diffs = found["diffs"].as_array().unwrap().iter();
        diffs
            .map(|diff| (diff["step"].as_u64().unwrap(), diff["added"].as_u64().unwrap()))
            .collect::<Vec<_>>()
    };
    assert_eq!(steps("--follow @sum"), [(2, 1), (3, 2)]);
    assert_eq!(steps("--follow root"), [(1, 1), (3, 2)]);
    assert_eq!(steps("--follow @sum --engine mlir-opt-22"), [(2, 1), (3, 2)]);
    desk.passwalk(&format!("diff in.mlir {passes} --follow %0")).exits(2).says("2 ops define %0");
}

#[test]
fn one_key_follows_the_cursors_op_and_the_list_has_only_its_steps() {
    let mut screen = Screen::open(&sample("bare_matmul.mlir"), LOWERING, (200, 50));
    screen
        .press("0 / linalg.matmul enter esc *")
        .shows("following linalg.matmul")
        .hides("linalg.fill")
        .hides(" cse");
    screen.press("right").shows("After: 2 one-shot-bufferize").hides("linalg.fill");
    screen
        .press("right")
        .shows("1× linalg.matmul → scf.for")
        .shows("arith.mulf")
        .shows("other line")
        .hides("linalg.fill");
    screen.press("$").shows("llvm.fmul").press("esc").hides("following").shows(" cse");
}

#[test]
fn following_outlasts_an_edit_of_the_pipeline() {
    let mut screen = Screen::open(&sample("bare_matmul.mlir"), LOWERING, (200, 50));
    screen.press("right right / arith.mulf enter esc *").shows("following arith.mulf");
    screen.press("0 a linalg-generalize-named-ops enter").shows("following arith.mulf");
    screen.shows("1× linalg.matmul → linalg.generic").hides("linalg.fill");
}

#[test]
fn a_name_that_no_step_has_is_refused_in_the_workbench() {
    let desk = Desk::new();
    let mut screen =
        Screen::open(&desk.write("in.mlir", TWO_FUNCTIONS), "convert-math-to-llvm", (120, 40));
    screen.press("^ nothing enter").shows("no step has a layer").hides("following");
    screen
        .press("^ @root enter")
        .shows("following @root")
        .shows("llvm.intr.sqrt")
        .hides("arith.addi");
}

#[test]
fn a_call_is_followed_into_the_ops_that_are_inlined() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        r#"func.func private @relu(%x: f32) -> f32 {
      %zero = arith.constant 0.0 : f32
      %y = arith.maximumf %x, %zero : f32
      return %y : f32
    }
    func.func @main(%x: f32) -> f32 {
      %0 = arith.mulf %x, %x : f32 loc("net/first/mul")
      %1 = call @relu(%0) : (f32) -> f32 loc("net/first/relu")
      %2 = arith.addf %1, %x : f32 loc("net/second/add")
      return %2 : f32
    }"#,
    );
    let last =
        desk.passwalk("run in.mlir -p inline,convert-arith-to-llvm --follow first").exits(0).out;
    assert!(
        last.contains("llvm.fmul") && last.contains("maximum") && !last.contains("fadd"),
        "{last}"
    );
}

#[test]
fn a_constant_that_two_layers_share_does_not_lead_from_one_to_the_other() {
    let desk = Desk::new();
    let gather = |result: &str, from: &str, layer: &str| {
        format!(
            "{result} = \"tf.GatherV2\"({from}, %at, %axis) : (tensor<4x4xf32>, tensor<4xi32>, tensor<i32>) -> tensor<4x4xf32> loc(\"net/{layer}/GatherV2\")"
        )
    };
    desk.write("in.mlir", format!(
        "func.func @main(%x: tensor<4x4xf32>, %at: tensor<4xi32>) -> tensor<4x4xf32> {{
          %axis = \"tf.Const\"() {{value = dense<0> : tensor<i32>}} : () -> tensor<i32> loc(\"net/first/axis\")
          {}\n{}\nreturn %1 : tensor<4x4xf32>\n}}",
        gather("%0", "%x", "first"), gather("%1", "%0", "second")
    ));
    let last = desk.passwalk("run in.mlir -p tfl-legalize-tf --follow first").exits(0).out;
    assert_eq!(last.matches("tfl.gather").count(), 1, "{last}");
}

#[test]
fn following_ends_where_only_a_guess_leads_on() {
    let desk = Desk::new();
    let folded = "func.func @f(%x: i32) -> i32 {
      %two = arith.constant 2 : i32
      %four = arith.muli %two, %two : i32
      return %four : i32
    }";
    desk.write("in.mlir", folded);
    desk.passwalk("run in.mlir -p canonicalize --follow %0").exits(0);
    desk.passwalk("run in.mlir -p canonicalize --follow %c2_i32")
        .exits(2)
        .says("step 1 has nothing of");
}

#[test]
fn a_fold_tells_only_of_the_constants_that_are_followed() {
    let desk = Desk::new();
    let path = desk.write("in.mlir", convolutions(30));
    let mut screen = Screen::open(&path, "xla-legalize-tf", (80, 12));
    let text = screen.press("] ^ conv_20 enter").shows("following conv_20").press("g").text();
    assert!(text.contains("folded: 1 constant replaced") && !text.contains("constants"), "{text}");
}

#[test]
fn two_calls_of_one_function_stay_apart_and_an_untouched_op_is_said_to_be() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func private @square(%x: i32) -> i32 {
      %y = arith.muli %x, %x : i32
      return %y : i32
    }
    func.func @main(%a: i32) -> (i32, i32, i32) {
      %0 = arith.xori %a, %a : i32
      %1 = arith.subi %a, %0 : i32
      %nine = arith.constant 9 : i32
      %2 = call @square(%a) : (i32) -> i32
      %3 = call @square(%nine) : (i32) -> i32
      return %1, %2, %3 : i32, i32, i32
    }",
    );
    let diff = desk.passwalk("diff in.mlir -p inline --follow %3").exits(0).out;
    assert!(
        diff.contains("1× call → arith.constant") && !diff.contains("@square(%arg0)"),
        "{diff}"
    );
    let untouched = desk.passwalk("diff in.mlir -p cse --follow arith.subi").exits(0).out;
    assert_eq!(untouched, "no step touches arith.subi\n");
}

#[test]
fn an_op_that_is_followed_by_name_brings_its_regions() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func @f(%a: i32, %zero: i32) -> i32 {
      %r = scf.while (%x = %a) : (i32) -> i32 {
        %goes_on = arith.cmpi ne, %x, %zero : i32
        scf.condition(%goes_on) %x : i32
      } do {
      ^bb0(%x: i32):
        %less = arith.subi %x, %a : i32
        scf.yield %less : i32
      }
      return %r : i32
    }",
    );
    let diff = desk.passwalk("diff in.mlir -p convert-scf-to-cf --follow scf.while").exits(0).out;
    assert!(diff.contains("3 added, 3 removed") && diff.contains("cf.cond_br"), "{diff}");
}

#[test]
fn a_fused_op_is_followed_to_the_loads_of_its_operands() {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        "func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
      %0 = tosa.sub %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
      %1 = tosa.tanh %0 : (tensor<4xf32>) -> tensor<4xf32>
      return %1 : tensor<4xf32>
    }",
    );
    let passes = "-p 'func.func(tosa-to-linalg,linalg-fuse-elementwise-ops),one-shot-bufferize{bufferize-function-boundaries},convert-linalg-to-loops'";
    let last = desk.passwalk(&format!("run in.mlir {passes} --follow tosa.sub")).exits(0).out;
    assert!(last.matches("memref.load").count() == 2 && !last.contains("tanh"), "{last}");
    let why = desk.passwalk(&format!("why in.mlir {passes} --op memref.load")).exits(0).out;
    assert!(why.contains("tosa.sub") && why.contains("tosa.tanh"), "{why}");
}
