//! Scales, their sources, and the figures of weights.

use serde_json::{Value, json};

use crate::desk_with;
use crate::support::Desk;

pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|row| row["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

pub fn fields(record: &Value, names: &str) -> Value {
    names.split(' ').map(|name| record[name].clone()).collect()
}

#[track_caller]
fn expect_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() / expected - 1.0).abs() < 1e-5, "{value} is not {expected}");
}

fn survey(module: &str, flags: &str) -> Value {
    let desk = Desk::new();
    desk.write("in.mlir", module);
    desk.passwalk(&format!("quant in.mlir --json {flags}")).exits(0).json()
}

pub fn messages(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|finding| finding["message"].as_str().unwrap()).collect()
}

/// The figures while the constant is still float, and once TFLite's pass has stored it.
fn weights(values: &str, shape: &str, scheme: &str) -> [Value; 2] {
    let (real, stored) =
        (format!("tensor<{shape}xf32>"), format!("tensor<{shape}x!quant.uniform<{scheme}>>"));
    let module = format!(
        "func.func @main() -> {stored} {{\n%w = arith.constant dense<{values}> : {real} loc(\"w\")\n\
         %q = \"tfl.quantize\"(%w) {{qtype = {stored}}} : ({real}) -> {stored} loc(\"w\")\n\
         return %q : {stored}\n}}"
    );
    ["", "-p tfl-quantize"].map(|passes| {
        let found = survey(&module, passes);
        let last = found["steps"].as_array().unwrap().last().unwrap();
        assert_eq!(last["quantized_weights"] == 0, passes.is_empty());
        found["tensors"][0].clone()
    })
}

fn decibels(real: &[f64], errors: &[f64]) -> f64 {
    let energy = |all: &[f64]| all.iter().map(|value| value * value).sum::<f64>();
    10.0 * (energy(real) / energy(errors)).log10()
}

#[test]
fn per_axis_weights_have_a_worst_channel() {
    for found in
        weights("[[1.25, 0.375], [-2.0, 0.0625]]", "2x2", "i8<-127:127>:f32:1, {1.0, 0.25}")
    {
        expect_near(
            &found["sqnr_db"],
            decibels(&[1.25, 0.375, 2.0, 0.0625], &[0.25, 0.125, 0.0625]),
        );
        expect_near(&found["worst_channel_sqnr_db"], decibels(&[0.375, 0.0625], &[0.125, 0.0625]));
        assert_eq!(
            fields(
                &found,
                "granularity narrow_range scale zero_point worst_channel max_error levels_used"
            ),
            json!(["per-axis 1", true, [1.0, 0.25], [0, 0], 1, 0.25, 4])
        );
    }
}

#[test]
fn four_bit_and_unsigned_weights_are_clipped_at_their_own_ends() {
    for found in weights("[-5.0, -1.0, 0.25, 3.5]", "4", "i4:f32, 0.5") {
        expect_near(&found["sqnr_db"], decibels(&[5.0, 1.0, 0.25, 3.5], &[1.0, 0.25]));
        assert_eq!(
            fields(&found, "storage bits min max clipped"),
            json!(["i4", 4, -4.0, 3.5, 0.25])
        );
    }
    for found in weights("[-6.0, 0.25, 100.0, 130.0]", "4", "u8:f32, 0.5:10") {
        expect_near(&found["sqnr_db"], decibels(&[6.0, 0.25, 100.0, 130.0], &[1.0, 0.25, 7.5]));
        assert_eq!(
            fields(&found, "storage zero_point min max clipped"),
            json!(["u8", 10, -5.0, 122.5, 0.5])
        );
    }
}

#[test]
fn a_splat_is_weighed_once_and_a_nan_comes_first() {
    for found in weights("1.25", "1000x1000", "i8:f32, 1.0") {
        expect_near(&found["sqnr_db"], decibels(&[1.25], &[0.25]));
        assert_eq!(fields(&found, "levels_used clipped"), json!([1, 0.0]));
    }
    for found in weights("[0x7FC00000, 1.25, 0x7F800000]", "3", "i8:f32, 1.0") {
        expect_near(&found["sqnr_db"], decibels(&[1.25], &[0.25]));
        assert_eq!(found["not_finite"], 2);
    }
    let cast = |name: &str, values: &str, scheme: &str| {
        format!(
            "%{name} = arith.constant dense<{values}> : tensor<2x4xf32> loc(\"{name}\")\n%q{name} = quant.qcast %{name} : tensor<2x4xf32> to tensor<2x4x!quant.uniform<{scheme}>>\n"
        )
    };
    let module = cast(
        "blocks",
        "[[1.5, 1.5, 1.5, 1.5], [1.5, 1.5, 1.5, 1.5]]",
        "i8:f32:{0:1, 1:2}, {{0.5, 0.25}, {1.0, 0.125}}",
    ) + &cast("coarse", "0.4", "i8:f32, 1.0")
        + &cast("nan", "[[0x7FC00000, 1.0, 1.0, 1.0], [1.0, 1.0, 1.0, 1.0]]", "i8:f32, 1.0");
    let found = &survey(&module, "")["tensors"];
    assert_eq!([0, 1, 2].map(|at| found[at]["name"].clone()), ["nan", "coarse", "blocks"]);
    assert_eq!(
        fields(&found[2], "granularity worst_channel max_error"),
        json!(["per-block", 2, 0.5])
    );
}

#[test]
fn a_matmul_that_stays_in_float_says_why() {
    let desk = desk_with("tensorflow/fake_quant_matmul.mlir");
    let found = desk.passwalk("quant in.mlir --json").exits(0).json();
    assert_eq!(
        messages(&found["float_ops"]),
        ["operand 1 is a constant tensor<2x4xf32> with no scale: step 1 folded its FakeQuant away"]
    );
    let input = desk.passwalk("quant in.mlir --step 0 --json").exits(0).json();
    assert_eq!(
        fields(&input["tensors"][0], "kind storage narrow_range zero_point"),
        json!(["weights", "u8", true, 128])
    );
    for (recipe, op) in [("tflite-qat", "tfl.fully_connected"), ("tf-qat", "quantized_matmul_fn_0")]
    {
        let found = desk
            .passwalk(&format!("quant in.mlir --recipe {recipe} --random 9 --json"))
            .exits(0)
            .json();
        assert_eq!((&found["float_ops"], &found["layers"][0]["op"]), (&json!([]), &json!(op)));
        for tensor in found["tensors"].as_array().unwrap() {
            assert_eq!(
                fields(tensor, "storage scale_from simulated"),
                json!(["i8", "FakeQuant", false])
            );
            assert!(tensor["sqnr_db"].is_f64());
        }
    }
}

#[test]
fn tensorflows_and_stablehlos_own_forms_are_read() {
    let found = survey(
        r#"func.func @main(%x: tensor<2xf32>, %bare: tensor<2x!tf_type.quint8>) -> tensor<2x!tf_type.qint8> {
          %scale = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
          %zero = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
          %f = "tf.FakeQuantWithMinMaxArgs"(%x) {min = -1.0 : f32, max = 6.5 : f32, num_bits = 4} : (tensor<2xf32>) -> tensor<2xf32>
          %n = "tf.Neg"(%f) : (tensor<2xf32>) -> tensor<2xf32> loc("neg")
          %q = "tf.UniformQuantize"(%n, %scale, %zero) {quantization_axis = -1, quantization_min_val = -127, quantization_max_val = 127}
            : (tensor<2xf32>, tensor<f32>, tensor<i32>) -> tensor<2x!tf_type.qint8>
          return %q : tensor<2x!tf_type.qint8>
        }"#,
        "",
    );
    let scheme =
        |name| fields(named(&found["tensors"], name), "storage narrow_range scale zero_point");
    assert_eq!(
        ["arg0", "arg1", "neg"].map(scheme),
        [
            json!(["u4", false, 0.5, 2]),
            json!(["u8", false, null, null]),
            json!(["i8", true, 0.5, 3])
        ]
    );
    for (sample, recipe) in [("quantize_stablehlo", "stablehlo-int8"), ("dense.pbtxt", "tf-int8")] {
        let file = crate::sample(&format!(
            "tensorflow/{sample}{}",
            if sample.contains('.') { "" } else { ".mlir" }
        ));
        let found = Desk::new()
            .passwalk(&format!("quant '{}' --recipe {recipe} --random 30 --json", file.display()))
            .exits(0)
            .json();
        assert!(found["layers"][0]["op"].as_str().unwrap().starts_with("quantized_"), "{found:#}");
        assert!(
            (25.0..70.0).contains(&found["outputs"][0]["sqnr_db"].as_f64().unwrap()),
            "{found:#}"
        );
    }
}

#[test]
fn scales_are_traced_to_their_sources() {
    let module = r#"func.func @main(%x: tensor<1x2xf32>) -> tensor<2x1xf32> {
      %w = arith.constant dense<[[0.5, -0.3], [0.2, 0.9]]> : tensor<2x2xf32> loc("w")
      %b = arith.constant dense<[0.1, -0.2]> : tensor<2xf32> loc("b")
      %y = "tfl.fully_connected"(%x, %w, %b) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}
        : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> tensor<1x2xf32> loc("dense")
      %s = "tfl.logistic"(%y) : (tensor<1x2xf32>) -> tensor<1x2xf32> loc("gate")
      %p = arith.constant dense<[1, 0]> : tensor<2xi32>
      %t = "tfl.transpose"(%s, %p) : (tensor<1x2xf32>, tensor<2xi32>) -> tensor<2x1xf32> loc("turned")
      return %t : tensor<2x1xf32>
    }"#;
    for (step, change) in [(2, json!("set")), (3, Value::Null)] {
        let found = survey(module, &format!("--recipe tflite-int8 --random 20 --step {step}"));
        for (name, source) in [
            ("arg0", "calibration"),
            ("w", "weights"),
            ("b", "input × weight"),
            ("dense", "calibration"),
            ("gate", "fixed range"),
            ("turned", "neighbour"),
        ] {
            assert_eq!(
                fields(named(&found["tensors"], name), "scale_from set_by_step change"),
                json!([source, 2, change]),
                "{name}"
            );
        }
        let provenance = named(&found["tensors"], "turned")["provenance"].as_str().unwrap();
        assert!(provenance.contains(
            "that of gate, through the same-scale op tfl.transpose; and that is from the op's fixed"
        ));
        let sizes =
            [0, step].map(|at| fields(&found["steps"][at], "quantized_layers layers bytes"));
        assert_eq!(
            sizes,
            [json!([0, 3, 32]), if step == 3 { json!([3, 3, 20]) } else { json!([0, 3, 32]) }]
        );
    }
}

#[test]
fn wrong_scales_are_flagged() {
    let found = survey(
        r#"!a = tensor<1x2x!quant.uniform<i8:f32, 0.5>>
        !b = tensor<1x2x!quant.uniform<i8:f32, 1.0e-9>>
        !w = tensor<2x4x!quant.uniform<i8<-127:127>:f32, 0.25>>
        !bias = tensor<2x!quant.uniform<i32:f32, 0.25>>
        !c = tensor<1x4x!quant.uniform<i8:f32, 0.5>>
        func.func @main(%a: !a, %b: !b) -> !a {
          %r = "tfl.quantize"(%b) {qtype = !a} : (!b) -> !a
          %c = "tfl.concatenation"(%a, %r) {axis = 1 : i32, fused_activation_function = "NONE"} : (!a, !a) -> !c
          %w = "tfl.pseudo_qconst"() {qtype = !w, value = dense<1> : tensor<2x4xi8>} : () -> !w
          %bias = "tfl.pseudo_qconst"() {qtype = !bias, value = dense<1> : tensor<2xi32>} : () -> !bias
          %y = "tfl.fully_connected"(%c, %w, %bias) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"} : (!c, !w, !bias) -> !a
          return %y : !a
        }"#,
        "",
    );
    assert_eq!(
        messages(&found["warnings"]),
        [
            "clashing scales: it joins 0.500:0, 1.00e-9:0, so some values are rounded twice",
            "the bias scale is 0.250, and the kernel takes it for input × weight = 0.125",
            "degenerate range: the input can hold -1.28e-7 to 1.27e-7",
        ]
    );
}

#[test]
fn names_stay_text_in_a_table_and_a_spreadsheet() {
    let desk = Desk::new();
    let module = std::fs::read_to_string(crate::sample("quant_casts.mlir")).unwrap();
    desk.write("in.mlir", module.replace("\"gains\"", r#""=1+1,\22x\22;@cmd\1B[2J""#));
    let csv = desk.passwalk("quant in.mlir --csv").exits(0).out;
    assert!(csv.starts_with("name,layer,op,kind,storage,"));
    assert!(csv.contains("\n\"'=1+1,\"\"x\"\";'@cmd␛[2J\",scaled,arith.mulf,weights,i4,4,true,per-axis 0,0.125 0.0625,0 0,-0.875,"), "{csv}");
    assert!(!desk.passwalk("quant in.mlir").exits(0).out.contains('\x1b'));
}

#[test]
fn each_mode_of_tensorflows_casts_has_the_range_that_its_kernel_uses() {
    let module = |ranges: [[f64; 2]; 2], element: &str, attributes: &str, body: &str| {
        let ends = ["low", "high", "read_low", "read_high"].iter().zip(ranges.as_flattened());
        let constants: String = ends
            .map(|(name, end)| {
                format!(
                    "%{name} = \"tf.Const\"() {{value = dense<{end:?}> : tensor<f32>}} : () -> !s\n"
                )
            })
            .collect();
        format!(
            "!s = tensor<f32>\n!f = tensor<2xf32>\n!q = tensor<2x!tf_type.{element}>\n{}",
            body.replace("ENDS", &constants).replace("ATTRIBUTES", attributes)
        )
    };
    let read = r#"func.func @main(%q: !q) -> !f { ENDS
        %y = "tf.Dequantize"(%q, %low, %high) {ATTRIBUTES} : (!q, !s, !s) -> !f
        return %y : !f }"#;
    let written = r#"func.func @main(%x: !f) -> !f { ENDS
        %q:3 = "tf.QuantizeV2"(%x, %low, %high) {ATTRIBUTES} : (!f, !s, !s) -> (!q, !s, !s)
        %y = "tf.Dequantize"(%q#0, %read_low, %read_high) {ATTRIBUTES} : (!q, !s, !s) -> !f
        return %y : !f }"#;
    let simulated = r#"func.func @main(%x: !f) -> !f { ENDS
        %y = "tf.QuantizeAndDequantizeV2"(%x, %low, %high) {ATTRIBUTES} : (!f, !s, !s) -> !f
        return %y : !f }"#;
    let (first, narrow) = ("mode = \"MIN_FIRST\"", "mode = \"SCALED\", narrow_range = true");
    let unsigned = "range_given = true, signed_input = false, narrow_range = true";
    for (body, range, element, attributes, expected) in [
        (read, [10.0, 20.0], "quint8", "mode = \"MIN_COMBINED\"", [10.0, 20.0]),
        (read, [-1.0, 1.0], "qint8", "narrow_range = true", [-1.0, 1.0]),
        (read, [10.2, 265.2], "quint8", first, [10.0, 265.0]),
        (read, [-3.0, 1.0], "qint8", narrow, [-3.0, 3.0]),
        (written, [10.0, 20.0], "quint8", "", [0.0, 20.0]),
        (written, [0.0, 0.001], "quint8", "", [0.0, 0.01]),
        (simulated, [0.0, 5.0], "quint8", unsigned, [0.0, 5.0]),
    ] {
        let found = survey(&module([range; 2], element, attributes, body), "");
        let ends = ["min", "max"].map(|end| found["tensors"][0][end].as_f64().unwrap());
        assert!(
            (0..2).all(|end| (ends[end] - expected[end]).abs() < 1e-4),
            "{attributes}: {ends:?}"
        );
    }
    let found = survey(&module([[10.0, 20.0]; 2], "quint8", "", written), "");
    assert_eq!(
        messages(&found["warnings"]),
        ["it reads its operand as 10.0 to 20.0, which was quantized as 0 to 20.0"]
    );
    let found = survey(&module([[0.0, 5.0]; 2], "quint8", "", simulated), "");
    assert_eq!(found["tensors"][0]["scale"], Value::Null);
}
