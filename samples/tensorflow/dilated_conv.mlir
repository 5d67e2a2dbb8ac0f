// RUN: tf-opt %s --tflite-converter
// The three ops that TensorFlow writes for a dilated convolution become one.
func.func @main(%image: tensor<1x8x8x1xf32>) -> tensor<1x4x4x1xf32> attributes {tf.entry_function = {inputs = "image", outputs = "edges"}} {
  %block = "tf.Const"() {value = dense<2> : tensor<2xi32>} : () -> tensor<2xi32>
  %none = "tf.Const"() {value = dense<0> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %filter = "tf.Const"() {value = dense<0.5> : tensor<3x3x1x1xf32>} : () -> tensor<3x3x1x1xf32>
  %tiles = "tf.SpaceToBatchND"(%image, %block, %none) : (tensor<1x8x8x1xf32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<4x4x4x1xf32>
  %conv = "tf.Conv2D"(%tiles, %filter) {padding = "VALID", strides = [1, 1, 1, 1]} : (tensor<4x4x4x1xf32>, tensor<3x3x1x1xf32>) -> tensor<4x2x2x1xf32> loc("edges/conv")
  %edges = "tf.BatchToSpaceND"(%conv, %block, %none) : (tensor<4x2x2x1xf32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<1x4x4x1xf32>
  return %edges : tensor<1x4x4x1xf32>
}
