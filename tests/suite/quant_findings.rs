//! What `quant` concludes from data: collapses, outliers, outputs and sizes.

use passwalk::eval::npy;
use passwalk::numerics::{Element, Tensor};
use serde_json::{Value, json};

use crate::quant::{fields, messages, named};
use crate::support::Desk;
use crate::support::screen::Screen;
use crate::workbench::SMALL;

const INT8: &str = "in.mlir --recipe tflite-int8 --random 60";
const ROW: &str = "tensor<1x4xf32>";
const MIXING: [[f64; 4]; 4] =
    [[0.6, -0.4, 0.3, 0.1], [-0.5, 0.2, 0.7, -0.3], [0.3, 0.6, -0.2, 0.5], [-0.1, 0.4, 0.5, -0.7]];

/// A layer whose weights are `MIXING`, each times the gain of its row and column.
fn dense(name: &str, input: &str, gain: impl Fn(usize, usize) -> f64) -> String {
    let weights: [[f64; 4]; 4] = std::array::from_fn(|row| {
        std::array::from_fn(|column| MIXING[row][column] * gain(row, column))
    });
    format!(
        r#"%{name}_weights = arith.constant dense<{weights:.6?}> : tensor<4x4xf32>
        %{name} = "tfl.fully_connected"(%{input}, %{name}_weights, %none)
          {{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}}
          : ({ROW}, tensor<4x4xf32>, none) -> {ROW} loc("{name}")
        "#
    )
}

/// Each result is the name of a value and of the output, and its type.
fn model(body: &str, results: &[(&str, &str)]) -> Desk {
    let (names, types): (Vec<&str>, Vec<&str>) = results.iter().copied().unzip();
    let (types, desk) = (types.join(", "), Desk::new());
    desk.write(
        "in.mlir",
        format!(
            r#"func.func @main(%x: {ROW}) -> ({types}) attributes {{tf.entry_function = {{inputs = "x", outputs = "{}"}}}} {{
            %none = "tfl.no_value"() {{value}} : () -> none
            {body}
            return %{} : {types}
            }}"#,
            names.join(","),
            names.join(", %")
        ),
    );
    desk
}

fn measured(desk: &Desk, words: &str) -> Value {
    desk.passwalk(&format!("quant {words} --json")).exits(0).json()
}

fn detector(pixels: f64) -> Desk {
    let body = dense("boxes", "x", |_, _| pixels)
        + &dense("logits", "x", |_, _| 3.0)
        + &format!(
            r#"%scores = "tfl.logistic"(%logits) : ({ROW}) -> {ROW} loc("scores")
            %found = "tfl.concatenation"(%boxes, %scores) {{axis = 1 : i32, fused_activation_function = "NONE"}}
              : ({ROW}, {ROW}) -> tensor<1x8xf32> loc("join")"#
        );
    model(&body, &[("found", "tensor<1x8xf32>")])
}

#[test]
fn scores_that_a_concatenation_rounds_away_are_named_with_the_cause() {
    let desk = detector(640.0);
    let found = measured(&desk, INT8);
    let output = named(&found["outputs"], "found");
    assert!(output["sqnr_db"].as_f64().unwrap() > 35.0);
    assert_eq!(
        fields(&output["collapsed"], "axis indices one_level"),
        json!([1, [4, 5, 6, 7], true])
    );
    assert_eq!(
        fields(&found["layers"][0], "name op sqnr_db"),
        json!(["requantized scores", "tfl.quantize", 0.0])
    );
    let [finding] = messages(&found["warnings"])[..] else { panic!("{}", found["warnings"]) };
    assert!(
        finding.contains("join joins its inputs under one scale")
            && finding.contains("boxes spans")
    );

    Screen::open(&desk.path("in.mlir"), "@tflite-int8", SMALL)
        .press("'#' 'random 60' enter $ Q")
        .shows("in found, the part at 4–7")
        .press("tab tab tab tab")
        .shows("▶!found");

    // A few levels are little better than one, and like ranges cost nothing worth a word.
    let found = measured(&detector(100.0), INT8);
    assert_eq!(
        fields(&found["outputs"][0]["collapsed"], "indices one_level"),
        json!([[4, 5, 6, 7], false])
    );
    let found = measured(&detector(1.0), INT8);
    assert_eq!(found["warnings"], json!([]));
    assert!(named(&found["layers"], "requantized scores")["sqnr_db"].as_f64().unwrap() > 35.0);
}

#[test]
fn a_channel_that_its_neighbours_dwarf_is_named() {
    let body = dense("y", "x", |row, _| if row == 2 { 0.001 } else { 1.0 });
    let found = measured(&model(&body, &[("y", ROW)]), INT8);
    assert_eq!(fields(&found["outputs"][0]["collapsed"], "axis indices"), json!([1, [2]]));
    assert!(
        messages(&found["warnings"])[0]
            .contains("it shares its scale with the part at 0–1, 3 of axis 1")
    );
}

#[test]
fn the_layer_that_makes_an_outlier_is_blamed_and_both_ends_are_named() {
    let body = dense("embed", "x", |_, _| 1.0)
        + &dense("mix", "embed", |row, _| if row == 3 { 100.0 } else { 1.0 })
        + &dense("head", "mix", |_, column| if column == 3 { 0.01 } else { 1.0 });
    let desk = model(&body, &[("head", ROW)]);
    let found = measured(&desk, INT8);
    assert_eq!(fields(&found["layers"][0], "name keep_float"), json!(["mix", ["mix", "head"]]));
    assert_eq!(found["warnings"][0]["name"], "mix");
    let text = desk.passwalk(&format!("quant {INT8}")).exits(0);
    assert!(text.out.contains("index 3 of axis 1 reaches") && !text.err.contains("too wide to be"));
}

#[test]
fn integer_outputs_are_compared_and_the_size_is_the_files() {
    let body = dense("logits", "x", |row, _| if row == 0 { 100.0 } else { 0.1 })
        + &format!(
            r#"%axis = arith.constant dense<1> : tensor<i32>
            %class = "tfl.arg_max"(%logits, %axis) : ({ROW}, tensor<i32>) -> tensor<1xi32>"#
        );
    let desk = model(&body, &[("class", "tensor<1xi32>"), ("logits", ROW)]);
    let found = measured(&desk, INT8);
    let (class, logits) = (named(&found["outputs"], "class"), named(&found["outputs"], "logits"));
    assert_eq!((&class["equal"], &class["sqnr_db"]), (&logits["top1_agreement"], &Value::Null));
    assert!((0.3..0.95).contains(&class["equal"].as_f64().unwrap()));

    desk.passwalk(&format!("export {INT8} --to tflite -o q.tflite")).exits(0);
    assert_eq!(found["file_bytes"], desk.path("q.tflite").metadata().unwrap().len());
}

#[test]
fn clipping_and_a_sample_that_dwarfs_the_rest_are_told_apart_from_weights() {
    let desk = model(&dense("y", "x", |_, _| 1.0), &[("y", ROW)]);
    let mut random = fastrand::Rng::with_seed(1);
    let values = (0..80).map(|at| (random.f64() - 0.5) * if at < 4 { 200.0 } else { 1.0 });
    desk.write("x.npy", npy::bytes(&Tensor::of_values(vec![20, 4], Element::SINGLE, values)));
    let text = desk.passwalk("quant in.mlir --recipe tflite-int8 --input x.npy").exits(0).out;
    assert!(text.contains("in y, 19 of 20 samples keep under 20 dB"), "{text}");

    desk.passwalk(&format!("export {INT8} --to tflite -o q.tflite")).exits(0);
    let text = desk.passwalk("quant q.tflite --float in.mlir --input x.npy").exits(0).out;
    assert!(text.replace('\n', " ").contains("most of the error is clipping"), "{text}");
}

#[test]
fn a_gap_between_the_kernels_is_not_called_quantization_error() {
    // The weights are exact, and only XNNPACK spends all of its levels on an input that is never negative.
    let module = |weights: &str, stored: &str| {
        format!(
            r#"!w = tensor<2x16x{stored}>
            func.func @main(%x: tensor<1x16xf32>) -> tensor<1x2xf32> {{
              %none = "tfl.no_value"() {{value}} : () -> none
              %w = {weights}
              %size = "tfl.abs"(%x) : (tensor<1x16xf32>) -> tensor<1x16xf32> loc("size")
              %y = "tfl.fully_connected"(%size, %w, %none)
                {{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}}
                : (tensor<1x16xf32>, !w, none) -> tensor<1x2xf32> loc("dense")
              return %y : tensor<1x2xf32>
            }}"#
        )
    };
    let rows = [[1, -1].repeat(8), [1, 1, -1, -1].repeat(4)];
    let reals = rows.clone().map(|row| Vec::from_iter(row.into_iter().map(f64::from)));
    let stored = format!(
        r#""tfl.pseudo_qconst"() {{qtype = !w, value = dense<{rows:?}> : tensor<2x16xi8>}} : () -> !w"#
    );
    let desk = Desk::new();
    desk.write("float.mlir", module(&format!("arith.constant dense<{reals:?}> : !w"), "f32"));
    desk.write("in.mlir", module(&stored, "!quant.uniform<i8<-127:127>:f32, 1.0>"));
    let [default, built_in] = ["", "--kernels built-in"]
        .map(|flag| measured(&desk, &format!("in.mlir --float float.mlir --random 100 {flag}")));
    assert_eq!([&default["kernels"], &built_in["kernels"]], ["xnnpack", "built-in"]);
    let figure = |found: &Value, name: &str| found["outputs"][0][name].as_f64().unwrap();
    assert!(
        (figure(&default, "other_kernels_sqnr_db") - figure(&built_in, "sqnr_db")).abs() < 0.01
    );
    assert_eq!(built_in["warnings"][0]["name"], "dense");
    assert!(messages(&built_in["warnings"])[0].contains("not quantization error"));
}

#[test]
fn a_logarithm_magnifies_the_error_of_the_layer_before_it() {
    let body = dense("filters", "x", |_, _| 1.0)
        + &format!(
            r#"%power = "tfl.mul"(%filters, %filters) {{fused_activation_function = "NONE"}} : ({ROW}, {ROW}) -> {ROW} loc("power")
            %least = arith.constant dense<1.0e-6> : tensor<f32>
            %floored = "tfl.add"(%power, %least) {{fused_activation_function = "NONE"}} : ({ROW}, tensor<f32>) -> {ROW} loc("floored")
            %log = "tfl.log"(%floored) : ({ROW}) -> {ROW} loc("log")"#
        );
    let found = measured(&model(&body, &[("log", ROW)]), INT8);
    assert_eq!(found["warnings"][0]["name"], "floored");
    assert!(messages(&found["warnings"])[0].contains("magnifies"));
}

#[test]
fn a_stretch_of_float_layers_is_one_finding() {
    let body = dense("first", "x", |_, _| 1.0)
        + &format!(
            r#"%sine = "tfl.sin"(%first) : ({ROW}) -> {ROW} loc("sine")
            %cosine = "tfl.cos"(%sine) : ({ROW}) -> {ROW} loc("cosine")
            %again = "tfl.sin"(%cosine) : ({ROW}) -> {ROW} loc("again")"#
        );
    let desk = model(&body, &[("again", ROW)]);
    assert_eq!(messages(&measured(&desk, INT8)["float_ops"]).len(), 3);
    let text = desk.passwalk(&format!("quant {INT8}")).exits(0).out;
    assert_eq!(text.matches("  in float").count(), 1, "{text}");
    assert!(text.contains("sine (tfl.sin):\n  in float, with 2 layers after it"), "{text}");
}
