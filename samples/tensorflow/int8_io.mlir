// RUN: tf-opt %s --tfl-modify-io-nodes='test-io-types=int8,int8'
// The model takes and gives int8, where it took and gave float.
!q = tensor<4x!quant.uniform<i8:f32, 0.05>>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> attributes {tf.entry_function = {inputs = "x", outputs = "y"}} {
  %in = "tfl.quantize"(%x) {qtype = !q} : (tensor<4xf32>) -> !q
  %relu = "tfl.relu"(%in) : (!q) -> !q
  %y = "tfl.dequantize"(%relu) : (!q) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
