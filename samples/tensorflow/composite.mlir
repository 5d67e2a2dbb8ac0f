// RUN: tf-opt %s --composite-lowering
// A composite that TFLite has a kernel for takes the place of its own decomposition.
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = mhlo.composite "aten.hardswish.default" %x {decomposition = @hardswish} : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func private @hardswish(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = mhlo.constant dense<0.0> : tensor<4xf32>
  %three = mhlo.constant dense<3.0> : tensor<4xf32>
  %six = mhlo.constant dense<6.0> : tensor<4xf32>
  %shifted = mhlo.add %x, %three : tensor<4xf32>
  %gate = mhlo.clamp %zero, %shifted, %six : tensor<4xf32>
  %scaled = mhlo.multiply %x, %gate : tensor<4xf32>
  %y = mhlo.divide %scaled, %six : tensor<4xf32>
  return %y : tensor<4xf32>
}
