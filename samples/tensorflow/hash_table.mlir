// RUN: tf-opt %s --quant-insert-main-function --quant-lift-hashtable-ops-as-args
// The model gets a main, and the table becomes an argument of the function that reads it.
module attributes {tf_saved_model.semantics} {
  "tf_saved_model.session_initializer"() {initializers = [@fill]} : () -> ()

  func.func @fill() attributes {tf_saved_model.exported_names = ["fill"], tf_saved_model.initializer_type = "init_op"} {
    %keys = "tf.Const"() {value = dense<[7, 9]> : tensor<2xi64>} : () -> tensor<2xi64>
    %prices = "tf.Const"() {value = dense<[1.5, 4.0]> : tensor<2xf32>} : () -> tensor<2xf32>
    %table = "tf.HashTableV2"() {key_dtype = i64, value_dtype = f32, shared_name = "prices"} : () -> tensor<!tf_type.resource>
    "tf.LookupTableImportV2"(%table, %keys, %prices) : (tensor<!tf_type.resource>, tensor<2xi64>, tensor<2xf32>) -> ()
    return
  }

  func.func @lookup(%key: tensor<2xi64> {tf_saved_model.index_path = ["key"]}) -> (tensor<2xf32> {tf_saved_model.index_path = ["price"]})
      attributes {tf.entry_function = {inputs = "key:0", outputs = "price:0"}, tf_saved_model.exported_names = ["lookup"]} {
    %price = "tf.StatefulPartitionedCall"(%key) {f = @find, config = "", config_proto = "", executor_type = ""} : (tensor<2xi64>) -> tensor<2xf32>
    return %price : tensor<2xf32>
  }

  func.func private @find(%key: tensor<2xi64>) -> tensor<2xf32> {
    %missing = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
    %table = "tf.HashTableV2"() {key_dtype = i64, value_dtype = f32, shared_name = "prices"} : () -> tensor<!tf_type.resource>
    %price = "tf.LookupTableFindV2"(%table, %key, %missing) : (tensor<!tf_type.resource>, tensor<2xi64>, tensor<f32>) -> tensor<2xf32>
    return %price : tensor<2xf32>
  }
}
