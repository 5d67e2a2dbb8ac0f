// Three dense layers. The last unit of the first never fires, so the second's weights for it grew
// unchecked. In float they do no harm. In int8 they set the scale, and the other weights are lost.
func.func @main(%x: tensor<1x4xf32>) -> tensor<1x3xf32> attributes {tf.entry_function = {inputs = "x", outputs = "y"}} {
  %w1 = arith.constant dense<[[-0.66, -0.42, 0.48, 0.13],
      [-0.65, -0.11, -0.03, -0.54],
      [0.38, -0.62, -0.17, 0.03],
      [-0.11, 0.14, 0.38, 0.73],
      [-0.35, 0.24, 0.31, -0.33],
      [-0.09, -0.09, -0.04, -0.04]]> : tensor<6x4xf32> loc("weights_1")
  %b1 = arith.constant dense<[0.36, 0.23, 0.19, 0.31, 0.01, -1.00]> : tensor<6xf32> loc("bias_1")
  %y1 = "tfl.fully_connected"(%x, %w1, %b1) {fused_activation_function = "RELU", keep_num_dims = false, weights_format = "DEFAULT"}
      : (tensor<1x4xf32>, tensor<6x4xf32>, tensor<6xf32>) -> tensor<1x6xf32> loc("dense_1")
  %w2 = arith.constant dense<[[-0.20, -0.65, 0.26, 0.69, -0.47, 90.00],
      [-0.32, 0.39, 0.36, -0.45, 0.53, -120.00],
      [0.29, 0.51, -0.11, 0.41, 0.61, 150.00],
      [0.56, -0.17, -0.03, -0.57, 0.32, 110.00]]> : tensor<4x6xf32> loc("weights_2")
  %b2 = arith.constant dense<[0.26, 0.08, 0.17, 0.12]> : tensor<4xf32> loc("bias_2")
  %y2 = "tfl.fully_connected"(%y1, %w2, %b2) {fused_activation_function = "RELU", keep_num_dims = false, weights_format = "DEFAULT"}
      : (tensor<1x6xf32>, tensor<4x6xf32>, tensor<4xf32>) -> tensor<1x4xf32> loc("dense_2")
  %w3 = arith.constant dense<[[0.23, -0.61, -0.64, 0.49],
      [0.50, 0.13, 0.84, -0.59],
      [0.70, -0.66, 0.93, 0.25]]> : tensor<3x4xf32> loc("weights_3")
  %b3 = arith.constant dense<[0.04, 0.19, 0.11]> : tensor<3xf32> loc("bias_3")
  %y3 = "tfl.fully_connected"(%y2, %w3, %b3) {fused_activation_function = "NONE", keep_num_dims = false, weights_format = "DEFAULT"}
      : (tensor<1x4xf32>, tensor<3x4xf32>, tensor<3xf32>) -> tensor<1x3xf32> loc("dense_3")
  return %y3 : tensor<1x3xf32>
}
