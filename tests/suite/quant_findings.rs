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

fn constant(name: &str, value: &str) -> String {
    format!("%{name} = arith.constant dense<{value}> : {ROW}\n")
}

fn unary(name: &str, op: &str, input: &str) -> String {
    format!("%{name} = \"tfl.{op}\"(%{input}) : ({ROW}) -> {ROW} loc(\"{name}\")\n")
}

fn binary(name: &str, op: &str, left: &str, right: &str) -> String {
    format!(
        r#"%{name} = tfl.{op} %{left}, %{right} {{fused_activation_function = "NONE"}} : {ROW} loc("{name}")
        "#
    )
}

/// Twenty samples in x.npy. `value` gets the index of a sample and a number between 0 and 1.
fn write_samples(desk: &Desk, value: impl Fn(usize, f64) -> f64) {
    let mut random = fastrand::Rng::with_seed(1);
    let values = (0..80).map(|at| value(at / 4, random.f64()));
    desk.write("x.npy", npy::bytes(&Tensor::of_values(vec![20, 4], Element::SINGLE, values)));
}

/// Its layer and its text.
#[track_caller]
fn only_finding(desk: &Desk, data: &str) -> (String, String) {
    let found = measured(desk, &format!("in.mlir --recipe tflite-int8 {data}"));
    let [finding] = messages(&found["warnings"])[..] else { panic!("{:#}", found["warnings"]) };
    (found["warnings"][0]["name"].as_str().unwrap().into(), finding.into())
}

/// The output's SQNR once the layers that the worst one names are kept in float.
fn sqnr_after_advice(desk: &Desk, data: &str) -> f64 {
    let mut words = format!("in.mlir --recipe tflite-int8 {data}");
    for layer in measured(desk, &words)["layers"][0]["keep_float"].as_array().unwrap() {
        words += &format!(" --keep-float {}", layer.as_str().unwrap());
    }
    measured(desk, &words)["outputs"][0]["sqnr_db"].as_f64().unwrap_or(f64::INFINITY)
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
    write_samples(&desk, |sample, uniform| (uniform - 0.5) * if sample == 0 { 200.0 } else { 1.0 });
    let text = desk.passwalk("quant in.mlir --recipe tflite-int8 --input x.npy").exits(0).out;
    assert!(text.contains("in y, 19 of 20 samples keep under 20 dB"), "{text}");
    let (name, finding) = only_finding(&desk, "--input x.npy");
    assert!(name == "x" && finding.starts_with("a few samples are far larger"), "{finding}");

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
    let (name, finding) = only_finding(&model(&body, &[("log", ROW)]), "--random 60");
    assert_eq!(name, "power");
    assert!(finding.contains("depends most on the values near 0"), "{finding}");
}

#[test]
fn a_heavy_tail_is_traced_to_the_input() {
    let body = constant("one", "1.0")
        + &binary("shifted", "add", "x", "one")
        + &unary("logarithm", "log", "shifted");
    let desk = model(&body, &[("logarithm", ROW)]);
    write_samples(&desk, |_, uniform| (uniform * 10.0).exp());
    assert_eq!(only_finding(&desk, "--input x.npy").0, "x");
    assert!(sqnr_after_advice(&desk, "--input x.npy") > 35.0);
}

#[test]
fn a_concatenation_inside_the_model_is_blamed_once() {
    let body = dense("prices", "x", |_, _| 300.0)
        + &dense("features", "x", |_, _| 1.0)
        + &format!(
            r#"%join = "tfl.concatenation"(%prices, %features) {{axis = 1 : i32, fused_activation_function = "NONE"}}
              : ({ROW}, {ROW}) -> tensor<1x8xf32> loc("join")
            %w = arith.constant dense<[[0.001, 0.0, 0.002, 0.0, 0.6, -0.4, 0.3, 0.8]]> : tensor<1x8xf32>
            %head = "tfl.fully_connected"(%join, %w, %none)
              {{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}}
              : (tensor<1x8xf32>, tensor<1x8xf32>, none) -> tensor<1x1xf32> loc("head")"#
        );
    let desk = model(&body, &[("head", "tensor<1x1xf32>")]);
    let (name, finding) = only_finding(&desk, "--random 60");
    assert_eq!(name, "join");
    assert!(finding.contains("prices spans") && finding.contains("leaves features"), "{finding}");
    assert!(sqnr_after_advice(&desk, "--random 60") > 30.0);
}

#[test]
fn a_mask_is_one_finding() {
    let body = dense("scores", "x", |_, _| 3.0)
        + &constant("lowest", "-1.0e9")
        + &format!(
            r#"%is_seen = arith.constant dense<[[true, true, true, false]]> : tensor<1x4xi1>
            %masked = "tfl.select_v2"(%is_seen, %scores, %lowest) : (tensor<1x4xi1>, {ROW}, {ROW}) -> {ROW} loc("masked")
            %shares = "tfl.softmax"(%masked) {{beta = 1.0 : f32}} : ({ROW}) -> {ROW} loc("shares")"#
        );
    let desk = model(&body, &[("shares", ROW)]);
    let (name, finding) = only_finding(&desk, "--random 60");
    assert_eq!(name, "masked");
    assert!(finding.contains("a constant widens") && finding.contains("a mask"), "{finding}");
    // A select in float must not give its scale to the layer before it.
    assert!(sqnr_after_advice(&desk, "--random 60") > 30.0);
    let words = "in.mlir --recipe tflite-16x8 --random 60 --keep-float masked --keep-float shares";
    assert!(measured(&desk, words)["outputs"][0]["sqnr_db"].as_f64().unwrap() > 30.0);
}

#[test]
fn a_maximum_that_is_kept_in_float_does_not_hand_on_a_masks_scale() {
    let body = dense("scores", "x", |_, _| 1.0)
        + &unary("bounded", "tanh", "scores")
        + &constant("mask", "[[0.0, 0.0, -1.0e4, -1.0e4]]")
        + &binary("masked", "add", "bounded", "mask")
        + &format!(
            r#"%axis = arith.constant dense<1> : tensor<1xi32>
            %best = "tfl.reduce_max"(%masked, %axis) {{keep_dims = true}} : ({ROW}, tensor<1xi32>) -> tensor<1x1xf32> loc("best")
            %chance = "tfl.logistic"(%best) : (tensor<1x1xf32>) -> tensor<1x1xf32> loc("chance")"#
        );
    let desk = model(&body, &[("chance", "tensor<1x1xf32>")]);
    assert_eq!(only_finding(&desk, "--random 60").0, "masked");
    assert!(sqnr_after_advice(&desk, "--random 60") > 35.0);
}

#[test]
fn a_model_that_only_the_other_kernels_can_run_says_so() {
    // A timestamp that is cut off sets the input's scale, which is then beyond XNNPACK.
    let body = format!(
        r#"%begin = arith.constant dense<[0, 1]> : tensor<2xi32>
        %size = arith.constant dense<[1, 3]> : tensor<2xi32>
        %rest = "tfl.slice"(%x, %begin, %size) : ({ROW}, tensor<2xi32>, tensor<2xi32>) -> tensor<1x3xf32> loc("rest")
        %w = arith.constant dense<[[0.6, -0.4, 0.3]]> : tensor<1x3xf32>
        %y = "tfl.fully_connected"(%rest, %w, %none)
          {{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}}
          : (tensor<1x3xf32>, tensor<1x3xf32>, none) -> tensor<1x1xf32> loc("y")"#
    );
    let desk = model(&body, &[("y", "tensor<1x1xf32>")]);
    let mut random = fastrand::Rng::with_seed(1);
    let values = (0..80).map(|at| if at % 4 == 0 { 1e7 } else { random.f64() });
    desk.write("x.npy", npy::bytes(&Tensor::of_values(vec![20, 4], Element::SINGLE, values)));
    let words = "quant in.mlir --recipe tflite-int8 --input x.npy";
    desk.passwalk(words).exits(1).says("which --kernels chooses");
    assert_eq!(only_finding(&desk, "--input x.npy --kernels built-in").0, "x");
    assert!(sqnr_after_advice(&desk, "--input x.npy --kernels built-in") > 30.0);
}

#[test]
fn every_reader_that_an_outlier_spoils_is_in_the_advice() {
    let body = dense("mix", "x", |row, _| if row == 3 { 200.0 } else { 1.0 })
        + &unary("gate", "logistic", "mix")
        + &binary("swish", "mul", "mix", "gate")
        + &dense("head", "swish", |_, column| if column == 3 { 0.005 } else { 1.0 });
    assert!(sqnr_after_advice(&model(&body, &[("head", ROW)]), "--random 60") > 30.0);
}

#[test]
fn a_divisor_that_is_rounded_to_zero_is_named_as_the_cause_of_a_stop() {
    let body = constant("one", "1.0") + &binary("inverse", "div", "one", "x");
    let desk = model(&body, &[("inverse", ROW)]);
    write_samples(&desk, |_, uniform| (uniform * 10.0).exp());
    let words = "quant in.mlir --recipe tflite-int8 --input x.npy";
    desk.passwalk(words).exits(1).says("a divisor is rounded to 0");
    desk.passwalk(&format!("{words} --keep-float inverse")).exits(0);
}

#[test]
fn terms_that_cancel_are_not_taken_for_clipping() {
    let body = dense("left", "x", |_, _| 1.0)
        + &dense("right", "x", |row, column| if row == column { 1.01 } else { 1.0 })
        + &binary("gap", "sub", "left", "right");
    let (_, finding) = only_finding(&model(&body, &[("gap", ROW)]), "--random 60");
    assert!(finding.contains("tfl.sub after it") && finding.contains("nearly cancel"), "{finding}");
}

#[test]
fn a_lookup_by_a_close_argmax_names_the_argmax() {
    let body = dense("logits", "x", |row, _| if row == 0 { 100.0 } else { 0.1 })
        + &format!(
            r#"%axis = arith.constant dense<1> : tensor<i32>
            %best = "tfl.arg_max"(%logits, %axis) : ({ROW}, tensor<i32>) -> tensor<1xi32> loc("best")
            %table = arith.constant dense<{MIXING:?}> : tensor<4x4xf32>
            %row = "tfl.gather"(%table, %best) {{axis = 0 : i32, batch_dims = 0 : i32}}
              : (tensor<4x4xf32>, tensor<1xi32>) -> {ROW} loc("row")"#
        );
    let found = measured(&model(&body, &[("row", ROW)]), INT8);
    let finding = named(&found["warnings"], "row")["message"].as_str().unwrap();
    assert!(finding.contains("what best (tfl.arg_max) makes of rounded values"), "{finding}");
}

#[test]
fn an_error_that_builds_up_is_blamed_on_no_layer() {
    let (mut body, mut last) = (String::new(), "x".to_owned());
    for depth in 0..12 {
        body += &dense(&format!("dense{depth}"), &last, |_, _| 3.0);
        last = format!("wave{depth}");
        body += &unary(&last, "sin", &format!("dense{depth}"));
    }
    let found = measured(&model(&body, &[(&last, ROW)]), INT8);
    let [finding] = messages(&found["warnings"])[..] else { panic!("{}", found["warnings"]) };
    assert!(finding.contains("The error builds up"), "{finding}");
}

#[test]
fn a_loop_is_not_in_float_and_its_widest_layer_is_named() {
    let looping = |gain: f64| {
        let inner = dense("up", "value", |row, _| if row == 3 { gain } else { 1.0 })
            + &dense("down", "up", |_, column| if column == 3 { 1.0 / gain } else { 1.0 });
        let (state, arguments) =
            (format!("tensor<i32>, {ROW}"), format!("%count: tensor<i32>, %value: {ROW}"));
        let body = dense("embed", "x", |_, _| 1.0)
            + &format!(
                r#"%zero = arith.constant dense<0> : tensor<i32>
                %loop:2 = "tfl.while"(%zero, %embed) ({{
                ^bb0({arguments}):
                  %goes_on = func.call @test(%count, %value) : ({state}) -> tensor<i1>
                  "tfl.yield"(%goes_on) : (tensor<i1>) -> ()
                }}, {{
                ^bb0({arguments}):
                  %next:2 = func.call @body(%count, %value) : ({state}) -> ({state})
                  "tfl.yield"(%next#0, %next#1) : ({state}) -> ()
                }}) : ({state}) -> ({state}) loc("loop")
                "#
            )
            + &dense("head", "loop#1", |_, _| 1.0);
        let desk = model(&body, &[("head", ROW)]);
        let functions = format!(
            r#"
            func.func private @test({arguments}) -> tensor<i1> {{
              %two = arith.constant dense<2> : tensor<i32>
              %goes_on = "tfl.less"(%count, %two) : (tensor<i32>, tensor<i32>) -> tensor<i1>
              return %goes_on : tensor<i1>
            }}
            func.func private @body({arguments}) -> ({state}) {{
              %none = "tfl.no_value"() {{value}} : () -> none
              %one = arith.constant dense<1> : tensor<i32>
              %next = tfl.add %count, %one {{fused_activation_function = "NONE"}} : tensor<i32>
              {inner}
              return %next, %down : {state}
            }}"#
        );
        desk.write("in.mlir", desk.read("in.mlir") + &functions);
        desk
    };
    let found = measured(&looping(1.0), INT8);
    assert_eq!(fields(&found, "warnings float_ops"), json!([[], []]));
    let (_, finding) = only_finding(&looping(400.0), "--random 60");
    assert!(finding.contains("up has the widest range"), "{finding}");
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
