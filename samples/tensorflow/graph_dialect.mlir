// RUN: tf-opt %s --pass-pipeline='builtin.module(tfg.func(tfg-toposort),tfg-shape-inference)'
// Grappler's passes: the nodes are put in order, and their shapes are inferred.
tfg.func @twice(%x: tensor<4xf32> {tfg.name = "x"}) -> (tensor<*xf32> {tfg.name = "y"}) {
  %sum, %ctl = AddV2(%a, %b) name("sum") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
  %a, %ctl_a = Neg(%x) name("a") {T = f32} : (tensor<4xf32>) -> (tensor<*xf32>)
  %b, %ctl_b = Neg(%x) name("b") {T = f32} : (tensor<4xf32>) -> (tensor<*xf32>)
  return(%sum) : tensor<*xf32>
}
