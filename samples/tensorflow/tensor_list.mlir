// RUN: tf-opt %s --tf-tensor-list-ops-decomposition
// A list becomes a buffer of its greatest size, and a count.
func.func @main(%row: tensor<3xf32>) -> tensor<3xf32> {
  %shape = "tf.Const"() {value = dense<3> : tensor<1xi32>} : () -> tensor<1xi32>
  %most = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
  %empty = "tf.EmptyTensorList"(%shape, %most) : (tensor<1xi32>, tensor<i32>) -> tensor<!tf_type.variant<tensor<3xf32>>>
  %one = "tf.TensorListPushBack"(%empty, %row) : (tensor<!tf_type.variant<tensor<3xf32>>>, tensor<3xf32>) -> tensor<!tf_type.variant<tensor<3xf32>>>
  %rest, %last = "tf.TensorListPopBack"(%one, %shape) : (tensor<!tf_type.variant<tensor<3xf32>>>, tensor<1xi32>) -> (tensor<!tf_type.variant<tensor<3xf32>>>, tensor<3xf32>)
  return %last : tensor<3xf32>
}
