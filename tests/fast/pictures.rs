//! What the chart and the graph say, without a screen.

use std::sync::Arc;

use passwalk::diff::Side;
use passwalk::present::chart::{DialectCounts, Scale, main_dialects, stack};
use passwalk::present::graph::{Aspect, Graph, scope_of};
use passwalk::timeline::{Comparison, Snapshot};

fn graph_of(body: &str, aspect: Aspect) -> (Graph, Comparison) {
    let text = format!("func.func @f() {{\n{body}\n}}");
    let snapshot = Arc::new(Snapshot::of_text(text.into_bytes()).unwrap());
    let scope = scope_of(&snapshot.outline, 0, aspect).unwrap();
    let graph = Graph::new(&snapshot.outline, Side::After, scope, aspect);
    (graph, Comparison::new(snapshot.clone(), snapshot))
}

#[test]
fn a_constant_shows_its_value() {
    let cases = [
        ("arith.constant 2.500000e-01 : f32", "0.25 : f32"),
        ("arith.constant -3 : i32", "-3 : i32"),
        ("arith.constant true", "true"),
        ("arith.constant 0xFF800000 : f32", "0xFF800000 : f32"),
        ("arith.constant 9.99999974E-6 : f32", "9.99999974e-6 : f32"),
        (
            "arith.constant dense<[1.000000e+00, -2.000000e+01]> : tensor<2xf32>",
            "[1.0, -20.0] : 2xf32",
        ),
        (
            "arith.constant dense<…640 bytes #0123456789abcdef> : tensor<160xf32>",
            "…640 bytes : 160xf32",
        ),
        ("llvm.mlir.constant(64 : index) : i64", "64 : i64"),
        ("\"arith.constant\"() <{value = 7 : i8}> : () -> i8", "7 : i8"),
        (
            "\"tf.Const\"() <{value = dense<[0, 3]> : tensor<2xi32>}> : () -> tensor<2xi32>",
            "[0, 3] : 2xi32",
        ),
        (
            "tf_executor.island wraps \"tf.Const\"() <{value = dense<6> : tensor<i32>}> : () -> tensor<i32>",
            "6 : i32",
        ),
        ("torch.constant.str \"1.0e+00\"", "\"1.0e+00\""),
        // These have numbers, but are no constants.
        ("tensor.empty() {value = 3 : i32} : tensor<4xf32>", "4xf32"),
        ("shape.cstr_construct 3 : i32", "i32"),
    ];
    for (op, expected) in cases {
        let (graph, comparison) = graph_of(&format!("%0 = {op}"), Aspect::Data);
        assert_eq!(graph.label(&comparison, 0).lines[1], expected, "{op}");
    }
}

#[test]
fn a_dead_op_is_shown_among_the_live_ones() {
    let dead = (0..30).map(|at| format!("%d{at} = arith.constant {at} : i32\n"));
    let chain = (0..60).map(|at| format!("%{} = math.absi %{at} : i32\n", at + 1));
    let body = String::from_iter(dead.chain(["%0 = t.start : i32\n".into()]).chain(chain));
    let (graph, comparison) = graph_of(&body, Aspect::Data);
    assert_eq!(graph.around(4, 18), Vec::from_iter([4].into_iter().chain(30..47)));
    assert_eq!(graph.label(&comparison, 4).lines, ["arith.constant", "4 : i32", "(unused)"]);
    assert_eq!(graph.label(&comparison, 31).lines, ["math.absi", "i32"]);
}

#[test]
fn a_small_state_has_as_much_say_in_the_colours_as_a_large_one() {
    let states = [
        DialectCounts::from([("tf", 90), ("func", 2)]),
        DialectCounts::from([("linalg", 60), ("arith", 50), ("func", 2)]),
        DialectCounts::from([("llvm", 9000), ("cf", 800), ("memref", 700), ("func", 2)]),
    ];
    assert_eq!(main_dialects(&states, 4), ["tf", "arith", "linalg", "llvm"]);
}

#[test]
fn the_last_step_does_not_flatten_the_first() {
    let scale = Scale::new([90, 0, 9000].into_iter());
    assert!(scale.is_logarithmic && scale.height(90) > 0.45);
    assert_eq!(scale.count_at(scale.height(90)), 90);
    assert_eq!(Scale::new([30, 0, 60].into_iter()).height(30), 0.5);
    assert_eq!(Vec::from_iter(stack(&[10, 0, 30], 4)), [0, 2, 2, 2]);
}
