// RUN: mlir-opt %s --inline --tosa-to-linalg
// One result in the helper has no rank, and the conversion needs to know it.
func.func private @magnitude(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.abs %x : (tensor<4xf32>) -> tensor<*xf32>
  %1 = tosa.log %0 : (tensor<*xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = tosa.exp %a : (tensor<4xf32>) -> tensor<4xf32>
  %1 = call @magnitude(%0) : (tensor<4xf32>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}
