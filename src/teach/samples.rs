//! The samples, which are inside the binary.

use anyhow::Result;

use crate::input::Input;

macro_rules! samples {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../samples/", $name)))),*] };
}

/// Each sample's path below `samples/`, and its text.
pub const SAMPLES: &[(&str, &str)] = samples! {
    "bare_matmul.mlir" "cleanup.mlir" "failed_lowering.mlir" "first_steps.mlir"
    "fused_multiply.mlir" "leftover_cast.mlir" "loop_yield.mlir" "matmul.mlir" "nchw_conv.mlir"
    "old_tosa_syntax.mlir" "products.mlir" "quant_casts.mlir" "rewrites.mlir" "tensorflow/composite.mlir"
    "tensorflow/dense.pbtxt" "tensorflow/dilated_conv.mlir" "tensorflow/fake_quant_matmul.mlir"
    "tensorflow/graph_dialect.mlir" "tensorflow/hash_table.mlir" "tensorflow/int8_io.mlir"
    "tensorflow/outlier.mlir" "tensorflow/quant_types.mlir"
    "tensorflow/quantize_calibrated.mlir" "tensorflow/quantize_functions.mlir"
    "tensorflow/quantize_stablehlo.mlir" "tensorflow/shapes.mlir" "tensorflow/strip.mlir"
    "tensorflow/tensor_list.mlir" "tensorflow/tpu_cluster.mlir" "tensorflow/tpu_replicate.mlir"
    "unranked_abs.mlir"
};

pub fn open(name: &str) -> Option<Result<Input>> {
    let (_, text) = SAMPLES.iter().find(|(path, _)| *path == name)?;
    Some(Input::of_bytes(name, text.as_bytes().into()))
}

/// The sample that an input is, if it is one.
pub fn name_of(input: &Input) -> Option<&'static str> {
    SAMPLES.iter().map(|(path, _)| *path).find(|path| input.path.is_none() && *path == input.name)
}

/// A sample's first comment describes it.
pub fn description(text: &str) -> &str {
    let comments =
        text.lines().filter_map(|line| line.strip_prefix("// ").or(line.strip_prefix("# ")));
    comments
        .into_iter()
        .find(|line| !line.starts_with("RUN:"))
        .unwrap_or_default()
        .trim_end_matches(':')
}
