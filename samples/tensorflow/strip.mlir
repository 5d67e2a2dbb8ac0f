// RUN: tf-opt %s --rename-entrypoint-to-main --tf-strip-noinline-attribute --tf-strip-saved-module-metadata --tf-strip-tf-attributes
// The entry point becomes main, and what only TensorFlow reads is removed.
module attributes {tf_saved_model.semantics, tf.versions = {producer = 888 : i32}} {
  func.func @serve(%x: tensor<4xf32> {tf_saved_model.index_path = ["x"]}) -> (tensor<4xf32> {tf_saved_model.index_path = ["y"]})
      attributes {tf._noinline = true, tf.entry_function = {inputs = "x", outputs = "y"}, tf_saved_model.exported_names = ["serve"]} {
    %y = "tf.Neg"(%x) : (tensor<4xf32>) -> tensor<4xf32>
    return %y : tensor<4xf32>
  }
}
