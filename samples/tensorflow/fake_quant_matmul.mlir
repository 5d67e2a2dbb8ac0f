// RUN: tf-opt %s --tfl-prepare-tf --tfl-legalize-tf --tfl-prepare-quantize --tfl-quantize --tfl-post-quantize
// The ranges become quantized types, yet the matmul stays in float.
func.func @main(%x: tensor<1x4xf32>) -> tensor<1x2xf32> {
  %lo = "tf.Const"() {value = dense<-1.0> : tensor<f32>} : () -> tensor<f32>
  %hi = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %w = "tf.Const"() {value = dense<[[0.1,-0.2],[0.3,0.9],[-0.5,0.4],[0.7,0.05]]> : tensor<4x2xf32>} : () -> tensor<4x2xf32>
  %xq = "tf.FakeQuantWithMinMaxVars"(%x, %lo, %hi) {num_bits = 8, narrow_range = false} : (tensor<1x4xf32>, tensor<f32>, tensor<f32>) -> tensor<1x4xf32>
  %wq = "tf.FakeQuantWithMinMaxVars"(%w, %lo, %hi) {num_bits = 8, narrow_range = true} : (tensor<4x2xf32>, tensor<f32>, tensor<f32>) -> tensor<4x2xf32>
  %y = "tf.MatMul"(%xq, %wq) {transpose_a = false, transpose_b = false} : (tensor<1x4xf32>, tensor<4x2xf32>) -> tensor<1x2xf32>
  %yq = "tf.FakeQuantWithMinMaxVars"(%y, %lo, %hi) {num_bits = 8, narrow_range = false} : (tensor<1x2xf32>, tensor<f32>, tensor<f32>) -> tensor<1x2xf32>
  return %yq : tensor<1x2xf32>
}
