//! What the chart and the graph say, without a screen.

use std::collections::BTreeSet;
use std::sync::Arc;

use passwalk::diff::Side;
use passwalk::present::chart::{DialectCounts, Scale, main_dialects, stack};
use passwalk::present::graph::{Aspect, Drawing, Graph, scope_of};
use passwalk::timeline::{Comparison, Snapshot};

use crate::seeded::rounds;

type Edges = BTreeSet<(usize, usize)>;

fn graph_of(body: &str, aspect: Aspect) -> (Graph, Comparison) {
    let text = format!("func.func @f() {{\n{body}\n}}");
    let snapshot = Arc::new(Snapshot::of_text(text.into_bytes()).unwrap());
    let scope = scope_of(&snapshot.outline, 0, aspect).unwrap();
    let graph = Graph::new(&snapshot.outline, Side::After, scope, aspect);
    (graph, Comparison::new(snapshot.clone(), snapshot))
}

/// Follows the strokes with the eye of a reader, from each arrowhead back to a node.
fn edges_as_read(drawing: &Drawing) -> Edges {
    let glyph = |[x, y]: [isize; 2]| {
        let row = drawing.rows.get(y as usize);
        row.and_then(|row| row.get(x as usize)).copied().unwrap_or(' ')
    };
    let node_at = |[x, y]: [isize; 2]| {
        drawing.boxes.iter().position(|placed| {
            (placed.at[0]..placed.at[0] + placed.width).contains(&(x as usize))
                && (placed.at[1]..placed.at[1] + placed.label.lines.len()).contains(&(y as usize))
        })
    };
    let arms = [
        ("│┊↓↑┘└┤├┴┼", [0, -1]),
        ("│┊↓↑┐┌┤├┬┼", [0, 1]),
        ("─┈┘┐┤┴┬┼", [-1, 0]),
        ("─┈└┌├┴┬┼", [1, 0]),
    ];
    let mut edges = Edges::new();
    let width = drawing.rows.iter().map(Vec::len).max().unwrap_or(0) as isize;
    for head in (0..drawing.rows.len() as isize).flat_map(|y| (0..width).map(move |x| [x, y])) {
        assert!(glyph(head) == ' ' || node_at(head).is_none(), "a wire runs through a node");
        let target = match glyph(head) {
            '↺' => {
                node_at([head[0] - 1, head[1]]).inspect(|&node| _ = edges.insert((node, node)))
            }
            '↓' => node_at([head[0], head[1] + 1]),
            '↑' => node_at([head[0], head[1] - 1]),
            _ => continue,
        };
        let (mut seen, mut open) = (BTreeSet::from([head]), vec![head]);
        while let Some(at) = open.pop() {
            for (_, [right, down]) in arms.iter().filter(|arm| arm.0.contains(glyph(at))) {
                let mut next = [at[0] + right, at[1] + down];
                while *down == 0 && "│┊".contains(glyph(next)) {
                    next[0] += right;
                }
                let is_pointed_at = matches!((glyph(at), down), ('↓', 1) | ('↑', -1));
                match node_at(next) {
                    Some(source) if !is_pointed_at => _ = edges.insert((source, target.unwrap())),
                    Some(_) => {}
                    None => {
                        assert_ne!(glyph(next), ' ', "a wire ends in the air at {next:?}");
                        open.extend(seen.insert(next).then_some(next));
                    }
                }
            }
        }
    }
    edges
}

#[test]
fn the_edges_that_a_reader_sees_are_those_of_the_function() {
    for round in 0..rounds(150) {
        let mut rng = fastrand::Rng::with_seed(round);
        let (count, aspect) = (rng.usize(2..16), [Aspect::Data, Aspect::Blocks][rng.usize(..2)]);
        let (mut edges, mut body) = (Edges::new(), String::new());
        for node in 0..count {
            let name = "x".repeat(rng.usize(1..20));
            if aspect == Aspect::Blocks {
                let targets = Vec::from_iter((0..rng.usize(..3)).map(|_| rng.usize(..count)));
                edges.extend(targets.iter().map(|&target| (node, target)));
                let targets = Vec::from_iter(targets.iter().map(|target| format!("^bb{target}")));
                body +=
                    &format!("^bb{node}:\n  \"t.{name}\"()[{}] : () -> ()\n", targets.join(", "));
            } else {
                let sources =
                    Vec::from_iter((0..rng.usize(..4).min(node)).map(|_| rng.usize(..node)));
                edges.extend(sources.iter().map(|&source| (source, node)));
                let sources = Vec::from_iter(sources.iter().map(|source| format!("%{source}")));
                body += &format!("  %{node} = \"t.{name}\"({}) : () -> i32\n", sources.join(", "));
            }
        }
        let (graph, comparison) = graph_of(&body, aspect);
        let drawing = Drawing::new(&graph, &comparison, &Vec::from_iter(0..count));
        let picture = Vec::from_iter(drawing.rows.iter().map(String::from_iter)).join("\n");
        assert_eq!(edges_as_read(&drawing), edges, "round {round}:\n{body}\n{picture}");
    }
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
        // These are no constants, so their result's type comes first.
        ("tensor.empty() {value = 3 : i32} : tensor<4xf32>", "4xf32"),
        ("arith.cmpi slt, %a, %b : index", "i1"),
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
