//! Inside a pass.

use std::sync::Arc;

use passwalk::debug::rewrites::Tracer;
use passwalk::diff::{Diff, Side};
use passwalk::engine::Engines;
use passwalk::engine::protocol::{RewriteKind, ViewStyle};
use passwalk::input::Input;
use passwalk::project::{PassChoice, Project};
use passwalk::timeline::{Route, Walk};
use serde_json::{Value, json};

use crate::support::Desk;
use crate::workbench::{LARGE, SMALL, open};
use crate::{ENDLESS, desk_with, sample};

/// A matmul's body must keep its add and its multiply. The pairs around it may be fused.
const FUSING: &str = r#"// RUN: mlir-opt %s --math-uplift-to-fma
func.func @f(%x: f32, %t: tensor<2x2xf32>) -> (f32, tensor<2x2xf32>) {
  %0 = arith.mulf %x, %x fastmath<contract> : f32
  %1 = arith.addf %0, %x fastmath<contract> : f32
  %2 = "linalg.matmul"(%t, %t, %t) <{operandSegmentSizes = array<i32: 2, 1>}> ({
  ^bb0(%a: f32, %b: f32, %c: f32):
    %product = arith.mulf %a, %b fastmath<contract> : f32
    %sum = arith.addf %c, %product fastmath<contract> : f32
    linalg.yield %sum : f32
  }) : (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %3 = arith.mulf %1, %1 fastmath<contract> : f32
  %4 = arith.addf %3, %x fastmath<contract> : f32
  return %4, %2 : f32, tensor<2x2xf32>
}
"#;

/// The first pattern makes an op that only kernels may have.
const UNDONE: &str = "module attributes {spirv.target_env = #spirv.target_env<#spirv.vce<v1.0, [Shader], []>, #spirv.resource_limits<>>} {
  func.func @f(%a: f32) -> i1 {
    %0 = arith.cmpf ord, %a, %a : f32
    return %0 : i1
  }
}";

fn named(listed: &Value) -> Vec<String> {
    let name = |entry: &Value| {
        format!("{} {}", entry["pattern"].as_str().unwrap(), entry["op"].as_str().unwrap())
    };
    listed["rewrites"].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn patterns_folds_and_dead_ops_are_listed_in_order() {
    let desk = desk_with("rewrites.mlir");
    let listed = desk.passwalk("rewrites in.mlir --step 1 --json").exits(0).json();
    let names = named(&listed);
    assert_eq!(
        names[..6],
        [
            "dead-op removal arith.muli",
            "fold arith.addi",
            "fold arith.addi",
            "dead-op removal arith.constant",
            "AddIAddConstant arith.addi",
            "dead-op removal arith.addi",
        ]
    );
    let region_op = &listed["rewrites"]
        [names.iter().position(|name| name == "dead-op removal scf.if").unwrap()];
    assert_eq!(region_op["removed"], 4);

    let all = desk.passwalk("rewrites in.mlir --attempts --json").exits(0).json();
    let (attempts, rest): (Vec<&Value>, Vec<&Value>) =
        all["rewrites"].as_array().unwrap().iter().partition(|entry| entry["kind"] == "attempt");
    assert!(attempts.len() > 20);
    assert_eq!(json!(rest), listed["rewrites"]);
}

#[test]
fn entries_add_up_to_the_step_in_every_engine() {
    let (engines, style) = (Engines::new().unwrap(), ViewStyle { generic: true, locations: false });
    let (mut kinds, mut engines_seen) = (Vec::new(), Vec::new());
    for (file, recipe) in
        [("rewrites.mlir", None), ("cleanup.mlir", None), ("tensorflow/dense.pbtxt", Some("cpu"))]
    {
        let choice = PassChoice { recipe: recipe.map(Into::into), ..PassChoice::default() };
        let project = Project::new(Arc::new(Input::read(&sample(file)).unwrap()), &choice).unwrap();
        let (source, mut walk) =
            (project.source(0), Walk::new(&engines, engines.start(project.engine).unwrap(), None));
        assert!(walk.load(&source, true).succeeded());
        let route = Route::new(
            source,
            project.plan(&engines).unwrap().for_module(&walk.inventory().unwrap()),
        );
        walk.prepare(&route.plan).unwrap();
        for state in 1..=route.last_state() {
            walk.enter(route.engine(state)).unwrap();
            let (copy, mut text) = (walk.spare().unwrap(), walk.snapshot(style).unwrap().outline);
            if !walk.run(&route, state).unwrap().report.changed {
                continue;
            }
            let mut tracer = Tracer::new(copy, &route, state, None).unwrap();
            let rewrites = tracer.list().unwrap();
            let entries: Vec<usize> = rewrites.listed(false).collect();
            for (&at, made) in
                entries.iter().zip(tracer.compare(&rewrites, &entries, style).unwrap())
            {
                let place = format!("{file}, {}, {}", route.label(state), rewrites.name(at));
                assert!(
                    Diff::new(text, made.diff.outlines[Side::Before].clone()).is_empty(),
                    "a gap before {place}"
                );
                assert!(rewrites.summary(at, &made.diff) != "no changes", "nothing in {place}");
                text = made.diff.outlines[Side::After].clone();
                kinds.push(rewrites.trace.entries[at].kind);
            }
            assert!(
                Diff::new(text, walk.snapshot(style).unwrap().outline).is_empty(),
                "{file}, {}",
                route.label(state)
            );
            engines_seen.push(route.engine(state).name);
        }
    }
    engines_seen.dedup();
    assert_eq!(engines_seen, ["mlir", "tensorflow", "iree", "mlir"]);
    for kind in [
        RewriteKind::Pattern,
        RewriteKind::Fold,
        RewriteKind::DeadOp,
        RewriteKind::Commit,
        RewriteKind::OwnCode,
    ] {
        assert!(kinds.contains(&kind), "{kind:?}");
    }
}

#[test]
fn a_failed_conversion_shows_what_was_tried_on_the_illegal_op() {
    let illegal = &desk_with("unranked_abs.mlir")
        .passwalk("rewrites in.mlir --json")
        .exits(0)
        .json()["illegal"];
    assert_eq!(
        (&illegal["op"], &illegal["operand_types"]),
        (&json!("tosa.abs"), &json!(["tensor<*xf32>"]))
    );
    let tried = &illegal["tried"][0];
    assert_eq!(
        [&tried["pattern"], &tried["reason"]],
        ["PointwiseConverter<tosa::AbsOp>", "Unranked tensors not supported"]
    );
    for size in [SMALL, LARGE] {
        let mut screen = open("unranked_abs.mlir", "", size);
        screen
            .press("f")
            .shows("p patterns")
            .press("p")
            .shows("Inside 2")
            .shows("'tosa.abs' is illegal")
            .is_on("tosa.abs");
        screen.shows("Unranked tensors not supported").press("esc").shows("Steps 2/2");
    }
}

#[test]
fn a_pattern_that_a_conversion_takes_back_has_an_entry_for_that() {
    let desk = Desk::new();
    desk.write("in.mlir", UNDONE);
    let listed = desk.passwalk("rewrites in.mlir -p convert-arith-to-spirv --json").exits(0).json();
    assert_eq!(
        named(&listed)[..2],
        ["CmpFOpNanKernelPattern arith.cmpf", "undo of CmpFOpNanKernelPattern arith.cmpf"]
    );
    assert_eq!(listed["rewrites"][0]["added"], listed["rewrites"][1]["removed"]);
}

#[test]
fn the_rewrite_that_breaks_the_ir_or_crashes_is_found() {
    let broken = desk_with("matmul.mlir")
        .passwalk("rewrites in.mlir -p convert-arith-to-llvm --json")
        .exits(0)
        .json();
    let culprit = &broken["rewrites"][broken["invalid_from"].as_u64().unwrap() as usize - 1];
    assert_eq!([&broken["ending"], &culprit["op"]], ["left-invalid-ir", "arith.mulf"]);

    let desk = desk_with("old_tosa_syntax.mlir");
    let crashed = desk.passwalk("rewrites in.mlir -p cse,canonicalize --json").exits(0).json();
    assert_eq!(
        (named(&crashed).pop().unwrap().as_str(), &crashed["ending"]),
        ("ClampClampOptimization tosa.clamp", &json!("crashed"))
    );
    desk.passwalk("rewrites in.mlir -p canonicalize,cse --step 2")
        .exits(1)
        .says("--step 1 opens the step that failed");
    let endless = crate::support::with_enough_seconds(|seconds| {
        let words = format!("rewrites in.mlir -p '{ENDLESS}' --timeout {seconds} --json");
        Some(desk.passwalk(&words)).filter(|ran| ran.code == 0)
    });
    assert_eq!(endless.json()["ending"], "given-up");
    desk.expect_nothing_left();
}

#[test]
fn a_greedy_rewrite_that_breaks_the_ir_is_found() {
    let desk = Desk::new();
    desk.write("in.mlir", FUSING);
    let broken = desk.passwalk("rewrites in.mlir --json").exits(0).json();
    let culprit = broken["invalid_from"].as_u64().unwrap() as usize;
    assert!(culprit > 1 && culprit < named(&broken).len(), "{broken:#}");
    assert_eq!(broken["rewrites"][culprit - 1]["source"], "in.mlir:8:12");
}

#[test]
fn rewrites_are_stepped_through_like_passes() {
    for size in [SMALL, LARGE] {
        let mut screen = open("rewrites.mlir", "", size);
        screen
            .press("p")
            .shows("dead-op removal on arith.muli")
            .is_on("arith.muli")
            .hides("AddISub");
        screen.press("}").shows("AddIAddConstant on arith.addi").is_on("arith.constant 5");
        screen.press("H left").shows("did not match").is_on("arith.addi").press("H $");
        let last = screen.module();
        assert_eq!(screen.press("p").shows("Steps 1/1").module(), last);
        screen.press("p t").hides("Inside");
    }
}
