// RUN: tf-opt %s --tf-stablehlo-lift-quantizable-spots-as-functions
// StableHLO's quantizer starts by lifting the dot into a function of its own.
func.func @main(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = stablehlo.constant dense<[[0.5, -0.25], [0.75, 1.0]]> : tensor<2x2xf32>
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<1x2xf32>, tensor<2x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}
