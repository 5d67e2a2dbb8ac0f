// RUN: tf-opt %s --quant-convert-fake-quant-to-qdq --quant-prepare-lifting --quant-lift-quantizable-spots-as-functions --quant-insert-quantized-functions --quant-quantize-composite-functions --symbol-dce
// TensorFlow's quantizer lifts the matmul into a function, then swaps in a quantized one.
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = "tf.Const"() {value = dense<[[0.5, -0.25], [0.75, 1.0]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %xq = "tf.FakeQuantWithMinMaxArgs"(%x) {min = -1.0 : f32, max = 1.0 : f32, num_bits = 8} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  %y = "tf.MatMul"(%xq, %w) {transpose_a = false, transpose_b = false} : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  %yq = "tf.FakeQuantWithMinMaxArgs"(%y) {min = -2.0 : f32, max = 2.0 : f32, num_bits = 8} : (tensor<1x2xf32>) -> tensor<1x2xf32>
  return %yq : tensor<1x2xf32>
}
