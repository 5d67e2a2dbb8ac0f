//! The compact form of lines that real dialects print.

use passwalk::diff::Side;
use passwalk::present::compact::compact;

use crate::diff::diff;

#[track_caller]
fn check(line: &str, layer: Option<&str>, width: usize, expected: &str) {
    let made = diff(line, line);
    let words = &made.words(Side::After, made.cell(Side::After, 0).unwrap())[Side::After];
    assert_eq!(compact(&made.outlines[Side::After], 0, words, layer, width).text, expected);
}

#[test]
fn the_name_operands_and_result_types_come_first() {
    let convolution = "%0 = \"tf.Conv2D\"(%a, %b) <{explicit_paddings = [], padding = \"SAME\", strides = [1, 2, 2, 1]}> : (tensor<1x9x9x1xf32>, tensor<3x3x1x8xf32>) -> tensor<1x5x5x8xf32>";
    check(convolution, None, 50, "%0 = \"tf.Conv2D\"(%a, %b) -> tensor<1x5x5x8xf32> …");
    check(convolution, None, 45, "%0 = \"tf.Conv2D\"(%a, %b) -> <1x5x5x8xf32> …");
    check(
        convolution,
        None,
        80,
        "%0 = \"tf.Conv2D\"(%a, %b) -> tensor<1x5x5x8xf32> padding = \"SAME\" …",
    );
    check(
        convolution,
        Some("net/conv_1/Conv2D"),
        66,
        "%0 = \"tf.Conv2D\"(%a, %b) -> tensor<1x5x5x8xf32> …  // …conv_1",
    );
}

#[test]
fn later_results_give_way_to_the_name() {
    let line = "%base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %m : memref<4x4xf32> -> memref<f32>, index";
    check(line, None, 68, "%base… = memref.extract_strided_metadata %m -> memref<f32>, index …");
}

#[test]
fn a_global_has_one_type() {
    let line = "memref.global @weights : memref<8x8xf32> = dense<[1.0, 2.0, 3.0]> : tensor<8x8xf32> {alignment = 64 : i64}";
    check(line, None, 50, "memref.global @weights : memref<8x8xf32> …");
}
