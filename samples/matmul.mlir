// A dense layer, from tensors to machine code:
//   passwalk samples/matmul.mlir --recipe cpu
func.func @dense(%x: tensor<4x8xf32>, %w: tensor<8x3xf32>, %bias: tensor<3xf32>) -> tensor<4x3xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4x3xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<4x3xf32>) -> tensor<4x3xf32>
  %product = linalg.matmul ins(%x, %w : tensor<4x8xf32>, tensor<8x3xf32>)
                           outs(%start : tensor<4x3xf32>) -> tensor<4x3xf32>
  %rows = linalg.broadcast ins(%bias : tensor<3xf32>) outs(%empty : tensor<4x3xf32>) dimensions = [0]
  %sum = arith.addf %product, %rows : tensor<4x3xf32>
  %floor = arith.constant dense<0.0> : tensor<4x3xf32>
  %relu = arith.maximumf %sum, %floor : tensor<4x3xf32>
  return %relu : tensor<4x3xf32>
}
