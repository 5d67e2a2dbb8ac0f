// RUN: tf-opt %s --tf-shape-inference --xla-legalize-tf='device-type=XLA_CPU_JIT use-tf2xla-fallback prefer-tf2xla'
// A dynamic size stays dynamic, and a size that is set from a value gets a bound.
module attributes {tf.versions = {producer = 888 : i32}} {
  func.func @dynamic(%x: tensor<?x4xf32>, %bias: tensor<4xf32>) -> tensor<*xf32> {
    %y = "tf.AddV2"(%x, %bias) : (tensor<?x4xf32>, tensor<4xf32>) -> tensor<*xf32>
    return %y : tensor<*xf32>
  }

  func.func @bounded(%x: tensor<16x4xf32>, %rows: tensor<i32>) -> tensor<*xf32> {
    %axis = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
    %some = "tf.XlaSetDynamicDimensionSize"(%x, %axis, %rows) : (tensor<16x4xf32>, tensor<i32>, tensor<i32>) -> tensor<*xf32>
    %y = "tf.Abs"(%some) : (tensor<*xf32>) -> tensor<*xf32>
    return %y : tensor<*xf32>
  }
}
