// The weights have four bits and a scale for each row, and the result has eight unsigned bits.
!w = !quant.uniform<i4<-7:7>:f32:0, {0.125, 0.0625}>
!y = !quant.uniform<u8:f32, 0.0078125:128>
func.func @main(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %w = arith.constant dense<[[0.8, -0.3, 0.45, 0.1], [0.2, -0.41, 0.9, 0.05]]> : tensor<2x4xf32> loc("gains")
  %wq = quant.qcast %w : tensor<2x4xf32> to tensor<2x4x!w>
  %wf = quant.dcast %wq : tensor<2x4x!w> to tensor<2x4xf32>
  %y = arith.mulf %x, %wf : tensor<2x4xf32> loc("scaled")
  %yq = quant.qcast %y : tensor<2x4xf32> to tensor<2x4x!y>
  %yf = quant.dcast %yq : tensor<2x4x!y> to tensor<2x4xf32>
  return %yf : tensor<2x4xf32>
}
