// The functions on tensors that main.c calls.
func.func @tensors(%x: tensor<3xf32>) -> (tensor<3xf32>, i8, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, f64) {
  %sum = arith.addf %x, %x : tensor<3xf32>
  %same = arith.addf %x, %x : tensor<3xf32>
  %constant = arith.constant dense<[4.0, 5.0, 6.0]> : tensor<3xf32>
  %byte = arith.constant -3 : i8
  %double = arith.constant 2.5 : f64
  return %sum, %byte, %same, %x, %constant, %double
      : tensor<3xf32>, i8, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, f64
}

func.func @corner(%x: tensor<?x?xindex>) -> tensor<2x2xindex> {
  %corner = tensor.extract_slice %x[0, 1] [2, 2] [1, 1] : tensor<?x?xindex> to tensor<2x2xindex>
  return %corner : tensor<2x2xindex>
}
