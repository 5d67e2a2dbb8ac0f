// RUN: tf-opt %s --tf-stablehlo-quantize-composite-functions --inline
// With ranges around it, a lifted dot becomes a dot on integers.
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = "tf.Const"() {value = dense<[[0.5, -0.25], [0.75, 1.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %in = "quantization.stats"(%x) {layerStats = dense<[-1.0, 1.0]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %y = "tf.XlaCallModule"(%in, %w) {Sout = [#tf_type.shape<1x2>], module = "", version = 9, platforms = [],
      _entry_function = @composite_dot_general_fn, _original_entry_function = "composite_dot_general_fn",
      _quantization_method = "static_range_ptq {}", _stablehlo_module_attrs = {}, _tfl_quant_trait = "fully_quantizable"}
      : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %out = "quantization.stats"(%y) {layerStats = dense<[-2.0, 2.0]> : tensor<2xf32>} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  return %out : tensor<1x2xf32>
}

func.func private @composite_dot_general_fn(%x: tensor<1x2xf32>, %w: tensor<2x2xf32>) -> tensor<1x2xf32> attributes {_from_xla_call_module} {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
