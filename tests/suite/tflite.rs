//! Converting to TFLite, the converter's switches, and what a file keeps.

use std::io::{Cursor, Read, Write};

use bstr::ByteSlice;

use crate::support::Desk;

fn bytes(desk: &Desk, name: &str) -> Vec<u8> {
    std::fs::read(desk.path(name)).unwrap()
}

/// A function of TensorFlow's ops from `%x` to `%y`, which both have this type.
fn graph(tensor: &str, body: &str) -> Desk {
    let desk = Desk::new();
    desk.write(
        "in.mlir",
        format!(
            "module attributes {{tf.versions = {{producer = 888 : i32}}}} {{\n\
         func.func @main(%x: {tensor}) -> {tensor} {{\n{}\nreturn %y : {tensor}\n}}\n}}",
            body.replace("$T", tensor)
        ),
    );
    desk
}

/// Exports `in.mlir` as `m.tflite`, and returns the IR of that file.
#[track_caller]
fn exported(desk: &Desk, options: &str) -> String {
    desk.passwalk(&format!("export in.mlir {options} --to tflite -o m.tflite")).exits(0);
    desk.passwalk("run m.tflite -- --mlir-print-debuginfo").exits(0).out
}

/// The IR of `m.tflite` after it was opened and exported again.
#[track_caller]
fn exported_again(desk: &Desk, options: &str) -> String {
    desk.passwalk(&format!("export m.tflite {options} --to tflite -o again.tflite")).exits(0);
    desk.passwalk("run again.tflite -- --mlir-print-debuginfo").exits(0).out
}

#[track_caller]
fn expect(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part} in:\n{text}"));
}

const SCATTER: &str = r#"
func.func @main(%table: tensor<4xf32> loc("table"), %rows: tensor<1x1xi32> loc("rows"), %step: tensor<1xf32> loc("step"))
    -> (tensor<4xf32> {jax.result_info = "sums"}) {
  %0 = "stablehlo.scatter"(%table, %rows, %step) <{scatter_dimension_numbers =
      #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) : (tensor<4xf32>, tensor<1x1xi32>, tensor<1xf32>) -> tensor<4xf32>
  %1 = stablehlo.tanh %0 : tensor<4xf32>
  return %1 : tensor<4xf32>
}"#;

#[test]
fn stablehlo_gets_a_signature_with_its_names() {
    let desk = Desk::new();
    desk.write("in.mlir", SCATTER);
    for options in ["", "--recipe tflite-qat", "-p 'tflite-converter{from-stablehlo}'"] {
        expect(
            &exported(&desk, options),
            &[
                r#"index_path = ["rows"]"#,
                r#"index_path = ["sums"]"#,
                r#"["serving_default"]"#,
                "stablehlo.add",
                "tfl.tanh",
            ],
        );
    }
    expect(
        &exported_again(&desk, "--recipe tflite-dynamic"),
        &["stablehlo.scatter", "stablehlo.add"],
    );
}

#[test]
fn the_module_inside_a_call_is_converted() {
    let desk = Desk::new();
    desk.write("inner.mlir", "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {\n%y = stablehlo.tanh %x : tensor<2xf32>\nreturn %y : tensor<2xf32>\n}");
    desk.passwalk("export inner.mlir --to stablehlo -o inner").exits(0);
    let inner = String::from_iter(bytes(&desk, "inner").iter().map(|byte| format!("\\{byte:02X}")));
    let call = format!(
        r#"%y = "tf.XlaCallModule"(%x) {{Sout = [#tf_type.shape<2>], module = "{inner}", platforms = ["CPU"], version = 9}} : ($T) -> $T"#
    );
    expect(&exported(&graph("tensor<2xf32>", &call), ""), &["tfl.tanh"]);
}

#[test]
fn an_op_that_tflite_lacks_names_the_switch_that_lets_it_through() {
    for (op, switch, code) in
        [("Erf", "select-tf-ops", "FlexErf"), ("Erfc", "allow-custom-ops", "Erfc")]
    {
        let desk = graph("tensor<2xf32>", &format!(r#"%y = "tf.{op}"(%x) : ($T) -> $T"#));
        let (option, code) =
            (format!("--converter-option {switch}"), format!(r#"custom_code = "{code}""#));
        desk.passwalk("export in.mlir --to tflite -o m.tflite").exits(1).says(&option);
        desk.passwalk(&format!("blockers in.mlir {option} --to tflite")).exits(0);
        expect(&exported(&desk, &option), &[&code]);
        expect(&exported_again(&desk, "--recipe tflite-float16"), &[&code]);
    }
}

#[test]
fn no_switch_is_offered_for_a_case() {
    let desk = Desk::new();
    desk.write("in.mlir", r#"
      func.func private @keep(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }
      func.func @main(%i: tensor<i32>, %x: tensor<f32>) -> tensor<f32> {
        %y = "tf.Case"(%i, %x) {branches = [@keep, @keep, @keep], is_stateless = true} : (tensor<i32>, tensor<f32>) -> tensor<f32>
        return %y : tensor<f32>
      }"#);
    let words = "export in.mlir -p 'tflite-export-options{select-tf-ops}' --to tflite -o m.tflite";
    desk.passwalk(words).exits(1).says("write it with tf.cond");
}

#[test]
fn a_tensor_list_that_cannot_be_lowered_names_our_options() {
    let desk = graph(
        "tensor<?xi32>",
        r#"%n = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
        %list = "tf.TensorListReserve"(%x, %n) : ($T, tensor<i32>) -> tensor<!tf_type.variant<tensor<*xi32>>>
        %y = "tf.TensorListStack"(%list, %x) : (tensor<!tf_type.variant<tensor<*xi32>>>, $T) -> $T"#,
    );
    let options = "--converter-option select-tf-ops --converter-option lower-tensor-list-ops=false";
    let refused = desk.passwalk("run in.mlir --recipe tflite").exits(1).says(options);
    assert!(!refused.err.contains("_experimental"), "{}", refused.err);
    expect(&exported(&desk, options), &["FlexTensorListReserve"]);
}

fn dense_layer() -> Desk {
    let row = |row: u32| {
        format!("{:?}", Vec::from_iter((0..32).map(|at| f64::from((row * 7 + at * at) % 13) - 6.0)))
    };
    let weights = Vec::from_iter((0..32).map(row)).join(", ");
    graph(
        "tensor<1x32xf32>",
        &format!(
            r#"%w = "tf.Const"() {{value = dense<[{weights}]> : tensor<32x32xf32>}} : () -> tensor<32x32xf32>
        %s = "tf.Const"() {{value = dense<{}> : tensor<32xf32>}} : () -> tensor<32xf32>
        %m = "tf.Mul"(%x, %s) : ($T, tensor<32xf32>) -> $T
        %y = "tf.MatMul"(%m, %w) : ($T, tensor<32x32xf32>) -> $T"#,
            row(1)
        ),
    )
}

#[test]
fn switches_reach_the_passes_that_they_are_for() {
    let desk = dense_layer();
    let run = |options: &str| desk.passwalk(&format!("run in.mlir {options}")).exits(0).out;
    assert!(!run("--recipe tflite").contains("tfl.mul"));
    assert!(run("--converter-option disable-fuse-mul-and-fc").contains("tfl.mul"));
    for recipe in ["--recipe tflite-dynamic", "--recipe tflite-int8 --random 2"] {
        assert!(run(recipe).contains(":f32:0, {"), "{recipe}");
        for switch in ["disable-per-channel", "disable-per-channel-for-dense-layers"] {
            let result = run(&format!("{recipe} --converter-option {switch}"));
            assert!(
                result.contains("pseudo_qconst") && !result.contains(":f32:0, {"),
                "{recipe} {switch}"
            );
        }
    }
    desk.passwalk("run in.mlir -p cse --converter-option select-tf-ops")
        .exits(2)
        .says("--recipe tflite");
    desk.passwalk("run in.mlir --converter-option select-tf-opz").exits(2).says("select-tf-ops");
}

#[test]
fn packed_files_are_kept() {
    let desk = dense_layer();
    for options in ["", "--converter-option use-buffer-offset"] {
        exported(&desk, options);
        let mut model = Cursor::new(bytes(&desk, "m.tflite"));
        model.set_position(model.get_ref().len() as u64);
        let mut archive = zip::ZipWriter::new(model);
        archive.start_file("labels.txt", zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(b"cat\ndog\n").unwrap();
        desk.write("m.tflite", archive.finish().unwrap().into_inner());

        expect(&exported_again(&desk, "--recipe tflite-dynamic"), &["pseudo_qconst"]);
        let (file, mut labels) = (bytes(&desk, "again.tflite"), String::new());
        assert_eq!(file.contains_str("outside flatbuffers"), !options.is_empty());
        let mut archive = zip::ZipArchive::new(Cursor::new(file)).unwrap();
        archive.by_name("labels.txt").unwrap().read_to_string(&mut labels).unwrap();
        assert_eq!(labels, "cat\ndog\n");
    }
}

/// A layer of TFLite's from `%x` to `%y`, with the constants `%w` and `%b`.
fn quantized_layer(activation: &str, weights: &str, bias: &str) -> Desk {
    let desk = Desk::new();
    desk.write("in.mlir", format!(
        r#"!x = tensor<1x64x{activation}>
        !y = tensor<1x2x{activation}>
        !w = tensor<2x64x{weights}>
        func.func @main(%x: !x) -> !y {{
          %w = "tfl.pseudo_qconst"() <{{qtype = !w, value = dense<3> : tensor<2x64x{}>}}> : () -> !w
          %b = {bias}
          %y = "tfl.fully_connected"(%x, %w, %b) <{{fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}}> : (!x, !w, {}) -> !y
          return %y : !y
        }}"#,
        &weights["!quant.uniform<".len()..][..2],
        bias.rsplit_once("-> ").unwrap().1
    ));
    desk
}

#[test]
fn blockwise_scales_are_kept() {
    let no_bias = r#""tfl.no_value"() <{value}> : () -> none"#;
    let weights =
        |last| format!("!quant.uniform<i4:f32:{{0:1, 1:32}}, {{{{0.5, 0.25}}, {{2.0, {last}}}}}>");
    let desk = quantized_layer("f32", &weights("4.0"), no_bias);
    let kept = "i4:f32:{0:1, 1:32}, {{5.000000e-01, 2.500000e-01}, {2.000000e+00, 4.000000e+00}}>";
    expect(&exported(&desk, ""), &[kept]);
    expect(&exported_again(&desk, "--recipe tflite-dynamic"), &[kept]);

    let desk = quantized_layer("f32", &weights("0.1"), no_bias);
    desk.passwalk("export in.mlir --to tflite -o m.tflite")
        .exits(1)
        .says("float16 holds their scales");
}

#[test]
fn biases_of_64_bits_survive_every_hand_over() {
    let bias = "tensor<2x!quant.uniform<i32:f32, 0.25>>";
    let desk = quantized_layer(
        "!quant.uniform<i16:f32, 0.5>",
        "!quant.uniform<i8<-127:127>:f32, 0.5>",
        &format!(
            r#""tfl.pseudo_qconst"() <{{qtype = {bias}, value = dense<[77, -99]> : tensor<2xi32>}}> : () -> {bias}"#
        ),
    );
    exported(&desk, "");
    let (first, stored) =
        (bytes(&desk, "m.tflite"), |values: [i64; 2]| values.map(i64::to_le_bytes).concat());
    assert!(first.contains_str(stored([77, -99])));
    // TensorFlow's importer would take 8 bits for the first, and 64 for the second.
    for values in [[77, -99], [5 << 40, -99]] {
        desk.write("m.tflite", first.replace(stored([77, -99]), stored(values)));
        for format in ["tflite", "bytecode", "mlir"] {
            desk.passwalk(&format!("export m.tflite --to {format} -o between")).exits(0);
            desk.passwalk("export between --to tflite -o again.tflite").exits(0);
            assert!(
                bytes(&desk, "again.tflite").contains_str(stored(values)),
                "{format} {values:?}"
            );
        }
    }
}

#[test]
fn each_result_keeps_its_name() {
    let desk = Desk::new();
    desk.write("in.mlir", r#"func.func @main(%x: tensor<4xf32>) -> tensor<2xf32> {
      %axis = arith.constant dense<0> : tensor<i32>
      %0:2 = "tfl.split"(%axis, %x) <{num_splits = 2 : i32}> : (tensor<i32>, tensor<4xf32>) -> (tensor<2xf32>, tensor<2xf32>) loc("half_of_x")
      %y = tfl.sub %0#0, %0#1 {fused_activation_function = "NONE"} : tensor<2xf32>
      return %y : tensor<2xf32>
    }"#);
    exported(&desk, "");
    desk.write("m.tflite", bytes(&desk, "m.tflite").replace("half_of_x1", "upper@half"));
    expect(&exported_again(&desk, ""), &[r#"loc("half_of_x"("#, r#"loc("upper@half"("#]);
}

#[test]
fn variables_that_are_never_set_are_refused() {
    let read = r#"%v = "tf.VarHandleOp"() {container = "", shared_name = "dense/kernel"} : () -> tensor<!tf_type.resource<$T>>
        %y = "tf.ReadVariableOp"(%v) : (tensor<!tf_type.resource<$T>>) -> $T"#;
    let desk = graph("tensor<2xf32>", read);
    let refused = desk.passwalk("export in.mlir --to tflite -o m.tflite").exits(1);
    refused.says("1 variable is read and never set (dense/kernel)").says("model.export(");
    assert!(!desk.path("m.tflite").exists());

    let set = r#""tf.AssignVariableOp"(%v, %x) : (tensor<!tf_type.resource<$T>>, $T) -> ()"#;
    expect(
        &exported(&graph("tensor<2xf32>", &format!("{read}\n{set}")), ""),
        &["tfl.assign_variable"],
    );
}
