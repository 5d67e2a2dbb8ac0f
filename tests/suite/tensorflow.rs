//! TensorFlow's own passes, on the samples.

use crate::support::screen::Screen;
use crate::support::{Desk, Ran};
use crate::workbench::{LARGE, open};
use crate::{desk_with, sample};

/// Each sample, with text that its result has and its input lacks.
const SAMPLES: [(&str, &[&str]); 15] = [
    ("tpu_cluster", &["tf._TPUCompileMlir", "tf.TPUExecute"]),
    ("tpu_replicate", &["tf_device.replicate", "TPU_REPLICATED_CORE_0", "tf.TPUExecute"]),
    ("dilated_conv", &["tfl.conv_2d", "dilation_h_factor = 2"]),
    ("composite", &["tfl.hard_swish"]),
    ("int8_io", &["@main(%arg0: tensor<4x!quant.uniform<i8"]),
    ("fake_quant_matmul", &["tfl.dequantize"]),
    ("quantize_functions", &["@quantized_matmul_fn"]),
    (
        "hash_table",
        &["func.func @main", "@find(%arg0: tensor<2xi64>, %arg1: tensor<!tf_type.resource>)"],
    ),
    ("quantize_stablehlo", &["tf.XlaCallModule", "@composite_dot_general_fn"]),
    ("quantize_calibrated", &["stablehlo.uniform_quantize", "tensor<2x2xi8>"]),
    ("quant_types", &["-> tensor<2x3xi8>"]),
    ("shapes", &["-> tensor<?x4xf32>", "bounds"]),
    ("tensor_list", &["tensor<4x3xf32>"]),
    ("strip", &["module {\n  func.func @main(%arg0: tensor<4xf32>) -> tensor<4xf32> {"]),
    ("graph_dialect", &["-> (tensor<4xf32> {tfg.name = \"y\"})"]),
];

#[test]
fn every_sample_does_what_it_says() {
    let desk = Desk::new();
    for (name, expected) in SAMPLES {
        let file = sample(&format!("tensorflow/{name}.mlir"));
        let [input, result] = ["--step 0", ""]
            .map(|step| desk.passwalk(&format!("run '{}' {step}", file.display())).exits(0).out);
        for text in expected {
            assert!(result.contains(text) && !input.contains(text), "{name}: {text}\n{result}");
        }
    }
    assert_eq!(
        std::fs::read_dir(sample("tensorflow")).unwrap().count(),
        SAMPLES.len() + 2,
        "a sample has no test"
    );
}

#[test]
fn the_converters_private_passes_can_be_named() {
    let desk = desk_with("tensorflow/int8_io.mlir");
    desk.passwalk("run in.mlir -p tfl-optimize-batch-matmul,tfl-while-loop-outline,tfl-optimize")
        .exits(0);
}

#[test]
fn weights_are_quantized_by_the_dynamic_recipe() {
    let desk = Desk::new();
    let weights: Vec<String> =
        (0..2048).map(|at| format!("{:.3}", f64::from(at % 37) / 37.0 - 0.5)).collect();
    let rows: Vec<String> = weights.chunks(64).map(|row| format!("[{}]", row.join(", "))).collect();
    desk.write("in.mlir", format!(
        "module attributes {{tf.versions = {{producer = 888 : i32}}}} {{\nfunc.func @main(%x: tensor<1x32xf32>) -> tensor<1x64xf32> {{\n%w = \"tf.Const\"() {{value = dense<[{}]> : tensor<32x64xf32>}} : () -> tensor<32x64xf32>\n\
         %y = \"tf.MatMul\"(%x, %w) : (tensor<1x32xf32>, tensor<32x64xf32>) -> tensor<1x64xf32>\nreturn %y : tensor<1x64xf32>\n}}\n}}",
        rows.join(", ")
    ));
    let run = |passes: &str| desk.passwalk(&format!("run in.mlir {passes}")).exits(0).out;
    assert!(
        run("--recipe tflite-dynamic").contains("tfl.pseudo_qconst")
            && !run("--recipe tflite").contains("!quant")
    );
    assert!(run("-p 'tflite-converter{quantization=float16}'").contains("xf16>"));
}

#[test]
fn packed_attributes_are_decoded_under_the_cursor() {
    let mut screen = open("tensorflow/tpu_replicate.mlir", "", LARGE);
    screen
        .press("0 g")
        .shows("tf.devices: 1 CPU, 2 TPU, 1 TPU_SYSTEM on /job:worker/replica:0/task:0");
    screen.press("j").shows("tf.entry_function: 2 inputs: left, right; 2 outputs: first, second");
    screen
        .press("/ topology enter")
        .shows("topology: mesh_shape: 1")
        .shows("num_tpu_devices_per_task: 2");
    screen
        .press("S sharding enter / input_sharding enter")
        .shows("input_sharding_configuration[0]: type: MAXIMAL");
    screen
        .press("$ / TPUCompileMlir enter")
        .shows("metadata: args { dtype: DT_FLOAT")
        .shows("mlir_module: ")
        .shows("%0 = \"tf.Tanh\"")
        .press("enter")
        .shows("kind: PARAMETER");
}

#[test]
fn the_module_inside_a_call_is_decoded() {
    let desk = desk_with("tensorflow/quantize_stablehlo.mlir");
    desk.passwalk("export in.mlir --step 0 --to stablehlo -o inner").exits(0);
    let escaped: String = std::fs::read(desk.path("inner"))
        .unwrap()
        .iter()
        .map(|byte| format!("\\{byte:02X}"))
        .collect();
    let call = format!(
        "func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {{\n%y = \"tf.XlaCallModule\"(%x) {{Sout = [#tf_type.shape<1x2>], module = \"{escaped}\", version = 9}} \
         : (tensor<1x2xf32>) -> tensor<1x2xf32>\nreturn %y : tensor<1x2xf32>\n}}"
    );
    Screen::open(&desk.write("call.mlir", call), "", LARGE)
        .hides("dot_general %")
        .press("j j")
        .shows("stablehlo.dot_general");
}

#[test]
fn one_timeline_crosses_three_compilers() {
    let desk = Desk::new();
    let mut screen = open("tensorflow/dense.pbtxt", "@cpu", LARGE);
    screen
        .press("0")
        .shows("took a batch of 1")
        .shows("// dense/product")
        .press("/ tf.MatMul enter");
    screen.press("S hlo-legalize-to-stablehlo enter").shows("tensorflow ·").is_on("stablehlo.dot");
    screen
        .press("S iree-check enter")
        .shows("iree ·")
        .is_on("stablehlo.dot")
        .press("S one-shot enter")
        .shows("memref.alloc")
        .hides("iree ·");
    let whole = desk
        .passwalk(&format!("run '{}' --recipe cpu", sample("tensorflow/dense.pbtxt").display()))
        .exits(0)
        .out;
    assert_eq!(screen.press("$").module().trim(), whole.trim());

    screen
        .press(&format!(
            "S iree-check enter a cse enter s ctrl-u '{}' enter y",
            desk.path("mine.toml").display()
        ))
        .shows("| passwalk run -")
        .shows("iree-opt");
    let again = desk
        .passwalk(&format!(
            "run '{}' --recipe mine.toml",
            sample("tensorflow/dense.pbtxt").display()
        ))
        .exits(0)
        .out;
    assert_eq!(again, whole);
}

#[test]
fn the_workbench_fixes_the_batch_for_an_export() {
    let desk = Desk::new();
    let mut screen = open("tensorflow/dense.pbtxt", "", LARGE);
    screen
        .shows("tensor<?x2xf32>")
        .press(&format!("x hlo-text enter ctrl-u '{}' enter", desk.path("out").display()))
        .shows("wrote");
    assert!(desk.read("out").contains("f32[1,3]"));
}

#[test]
fn a_blocked_export_names_ops_layers_and_types() {
    let desk = desk_with("tensorflow/dilated_conv.mlir");
    let ran: Ran = desk.passwalk("export in.mlir --step 0 --no-lower --to tflite -o out").exits(1);
    ran.says("edges/conv: error: 'tf.Conv2D' blocks the export: TFLite cannot take it (1 op): (tensor<4x4x4x1xf32>, tensor<3x3x1x1xf32>) -> (tensor<4x2x2x1xf32>)");
}
