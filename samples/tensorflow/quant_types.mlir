// RUN: tf-opt %s --convert-tf-quant-types
// TensorFlow's qint types become the plain integers that XLA has.
func.func @main(%x: tensor<6x!tf_type.qint8>) -> tensor<2x3x!tf_type.qint8> {
  %shape = "tf.Const"() {value = dense<[2, 3]> : tensor<2xi32>} : () -> tensor<2xi32>
  %y = "tf.Reshape"(%x, %shape) : (tensor<6x!tf_type.qint8>, tensor<2xi32>) -> tensor<2x3x!tf_type.qint8>
  return %y : tensor<2x3x!tf_type.qint8>
}
