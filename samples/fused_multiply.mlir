// RUN: mlir-opt %s --canonicalize --math-uplift-to-fma --cse
// Subtracting a product from itself gives zero, until one of the two is no longer rounded.
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %gain = arith.constant dense<1000.1> : tensor<4xf32>
  %loss = arith.constant dense<-1000.1> : tensor<4xf32>
  %up = arith.mulf %x, %gain fastmath<contract> : tensor<4xf32>
  %down = arith.mulf %x, %loss : tensor<4xf32>
  %rest = arith.addf %up, %down fastmath<contract> : tensor<4xf32>
  %y = arith.mulf %rest, %gain : tensor<4xf32>
  return %y : tensor<4xf32>
}
