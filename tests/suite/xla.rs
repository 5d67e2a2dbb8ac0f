//! The way from TensorFlow and JAX to XLA.

use passwalk::eval::npy;
use passwalk::numerics::{Element, Tensor};

use crate::desk_with;
use crate::support::Desk;

/// This is how JAX exports `x * 2` for the shape `(b, 2)` with `b >= LEAST`.
const POLYMORPHIC: &str = r#"
module attributes {jax.uses_shape_polymorphism = true} {
  func.func public @main(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
    %least = stablehlo.constant dense<LEAST> : tensor<i32>
    %b = stablehlo.get_dimension_size %x, dim = 0 : (tensor<?x2xf32>) -> tensor<i32>
    %fits = stablehlo.compare GE, %b, %least, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.custom_call @shape_assertion(%fits, %b)
      {api_version = 2 : i32, error_message = "b is only {0}", has_side_effect = true} : (tensor<i1>, tensor<i32>) -> ()
    %y = call @double(%b, %x) : (tensor<i32>, tensor<?x2xf32>) -> tensor<?x2xf32>
    return %y : tensor<?x2xf32>
  }
  func.func private @double(%b: tensor<i32> {jax.global_constant = "b"}, %x: tensor<?x2xf32>) -> tensor<?x2xf32> {
    %two = stablehlo.constant dense<2.0> : tensor<f32>
    %columns = stablehlo.constant dense<2> : tensor<1xi32>
    %rows = stablehlo.reshape %b : (tensor<i32>) -> tensor<1xi32>
    %shape = stablehlo.concatenate %rows, %columns, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %twos = stablehlo.dynamic_broadcast_in_dim %two, %shape, dims = [] : (tensor<f32>, tensor<2xi32>) -> tensor<?x2xf32>
    %y = stablehlo.multiply %x, %twos : tensor<?x2xf32>
    return %y : tensor<?x2xf32>
  }
}"#;

/// Returns `x * total`, after adding `x` to `total`. It also counts its calls, and never reads that.
const STATEFUL: &str = r#"
!variable = tensor<!tf_type.resource<tensor<2xf32>>>
module attributes {tf.versions = {producer = 888 : i32}, tf_saved_model.semantics} {
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "calls", type = tensor<2xf32>, value = dense<0.0> : tensor<2xf32>} : () -> ()
  "tf_saved_model.global_tensor"() {is_mutable, sym_name = "total", type = tensor<2xf32>, value = dense<10.0> : tensor<2xf32>} : () -> ()
  func.func @serve(%x: tensor<2xf32> {tf_saved_model.index_path = ["x"]},
                   %calls: !variable {tf_saved_model.bound_input = @calls},
                   %total: !variable {tf_saved_model.bound_input = @total})
      -> (tensor<2xf32> {tf_saved_model.index_path = ["y"]}) attributes {tf_saved_model.exported_names = ["serving_default"]} {
    %one = "tf.Const"() {value = dense<1.0> : tensor<2xf32>} : () -> tensor<2xf32>
    "tf.AssignAddVariableOp"(%calls, %one) : (!variable, tensor<2xf32>) -> ()
    "tf.AssignAddVariableOp"(%total, %x) : (!variable, tensor<2xf32>) -> ()
    %now = "tf.ReadVariableOp"(%total) : (!variable) -> tensor<2xf32>
    %y = "tf.Mul"(%x, %now) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    return %y : tensor<2xf32>
  }
}"#;

/// Squares `x` in a loop of two turns, and returns the list of the squares.
const LOOP: &str = r#"
!list = tensor<!tf_type.variant<tensor<*xf32>>>
module attributes {tf.versions = {producer = 888 : i32}} {
  func.func @serve(%x: tensor<2xf32>) -> tensor<?x2xf32> {
    %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
    %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %two = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
    %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
    %empty = "tf.TensorListReserve"(%any, %two) : (tensor<i32>, tensor<i32>) -> !list
    %end:3 = "tf.WhileRegion"(%zero, %x, %empty) ({
    ^bb0(%counter: tensor<i32>, %value: tensor<2xf32>, %list: !list):
      %goes_on = "tf.Less"(%counter, %two) : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "tf.Yield"(%goes_on) : (tensor<i1>) -> ()
    }, {
    ^bb0(%counter: tensor<i32>, %value: tensor<2xf32>, %list: !list):
      %square = "tf.Square"(%value) : (tensor<2xf32>) -> tensor<2xf32>
      %longer = "tf.TensorListSetItem"(%list, %counter, %square) : (!list, tensor<i32>, tensor<2xf32>) -> !list
      %next = "tf.AddV2"(%counter, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      "tf.Yield"(%next, %square, %longer) : (tensor<i32>, tensor<2xf32>, !list) -> ()
    }) {is_stateless = true} : (tensor<i32>, tensor<2xf32>, !list) -> (tensor<i32>, tensor<2xf32>, !list)
    %all = "tf.TensorListStack"(%end#2, %any) : (!list, tensor<i32>) -> tensor<?x2xf32>
    return %all : tensor<?x2xf32>
  }
}"#;

const SHARDED: &str = r#"
module attributes {mhlo.num_partitions = 2 : i32} {
  sdy.mesh @mesh = <["data"=2]>
  func.func @main(%x: tensor<4xf32> {sdy.sharding = #sdy.sharding<@mesh, [{"data"}]>}) -> tensor<4xf32> {
    %y = sdy.manual_computation(%x) in_shardings=[<@mesh, [{"data"}]>] out_shardings=[<@mesh, [{"data"}]>]
        manual_axes={"data"} (%part: tensor<2xf32>) {
      %z = stablehlo.reverse %part, dims = [0] : tensor<2xf32>
      sdy.return %z : tensor<2xf32>
    } : (tensor<4xf32>) -> tensor<4xf32>
    return %y : tensor<4xf32>
  }
}"#;

fn desk_of(module: &str) -> Desk {
    let desk = Desk::new();
    desk.write("in.mlir", module);
    desk
}

fn evaluate(desk: &Desk, words: &str, shape: &[u64], x: &[f32]) -> Vec<f32> {
    let data = x.iter().flat_map(|value| value.to_le_bytes()).collect();
    desk.write(
        "x.npy",
        npy::bytes(&Tensor { shape: shape.into(), element: Element::SINGLE, data }),
    );
    desk.passwalk(&format!("eval {words} --input x.npy -o y.npy")).exits(0);
    npy::read(&desk.path("y.npy")).unwrap().singles().into()
}

fn polymorphic_artifact(least: u32) -> Desk {
    let desk = desk_of(&POLYMORPHIC.replace("LEAST", &least.to_string()));
    desk.passwalk("export in.mlir --to stablehlo -o any.mlirbc").exits(0);
    desk
}

#[test]
fn a_loop_may_return_the_list_that_it_fills() {
    assert_eq!(evaluate(&desk_of(LOOP), "in.mlir", &[2], &[2.0, 3.0]), [4.0, 9.0, 16.0, 81.0]);
}

#[test]
fn state_that_matters_becomes_an_input_and_a_result() {
    let desk = desk_of(STATEFUL);
    let hlo = desk.passwalk("export in.mlir --to hlo-text -o -").exits(0).out;
    assert!(hlo.contains("{(f32[2]{0}, f32[2]{0})->(f32[2]{0}, f32[2]{0})}"), "{hlo}");
    let lowered = desk.passwalk("run in.mlir --recipe xla").exits(0).out;
    let state = r#"{tf.aliasing_output = 1 : i64, tf.initial_value = dense<1.000000e+01> : tensor<2xf32>, tf.resource_name = "total"}"#;
    assert!(lowered.contains(state) && !lowered.contains("calls"), "{lowered}");
}

#[test]
fn eval_starts_from_the_saved_state() {
    assert_eq!(evaluate(&desk_of(STATEFUL), "in.mlir", &[2], &[1.0, 2.0]), [11.0, 24.0]);
}

#[test]
fn a_variable_that_is_never_set_is_refused() {
    let desk = desk_of(
        r#"func.func @main() -> tensor<f32> {
          %w = "tf.VarHandleOp"() {container = "", shared_name = "w"} : () -> tensor<!tf_type.resource<tensor<f32>>>
          %y = "tf.ReadVariableOp"(%w) : (tensor<!tf_type.resource<tensor<f32>>>) -> tensor<f32>
          return %y : tensor<f32>
        }"#,
    );
    for format in ["hlo", "object"] {
        let ran = desk.passwalk(&format!("export in.mlir --to {format} -o out")).exits(1);
        ran.says("1 variable is read and never set (w)");
    }
}

#[test]
fn a_polymorphic_artifact_takes_any_batch() {
    let desk = polymorphic_artifact(1);
    for (flags, shape) in [("", "f32[1,2]"), ("--input-shape 5x2", "f32[5,2]")] {
        let hlo =
            desk.passwalk(&format!("export any.mlirbc {flags} --to hlo-text -o -")).exits(0).out;
        assert!(hlo.contains(shape) && !hlo.contains("shape_assertion"), "{hlo}");
    }
    assert_eq!(evaluate(&desk, "any.mlirbc", &[2, 2], &[1.0, 2.0, 3.0, 4.0]), [2.0, 4.0, 6.0, 8.0]);
}

#[test]
fn a_shape_that_breaks_an_assertion_is_not_taken() {
    let desk = polymorphic_artifact(4);
    desk.passwalk("export any.mlirbc --input-shape 3x2 --to hlo -o out")
        .exits(2)
        .says("b is only 3");
    desk.passwalk("export any.mlirbc --to stablehlo -o out")
        .exits(0)
        .says("the batch stays unknown");
}

#[test]
fn blockers_knows_what_only_the_exporter_refuses() {
    let desk = desk_of(&POLYMORPHIC.replace("LEAST", "1"));
    desk.passwalk("export in.mlir --to hlo -o out")
        .exits(1)
        .says("XLA compiles only for known sizes");
    let refused = desk.passwalk("blockers in.mlir --to hlo --json").exits(0).json();
    assert_eq!(refused["export"]["works"], false);
    assert!(refused["blockers"].to_string().contains("XLA compiles only for known sizes"));
    let taken = desk.passwalk("blockers in.mlir --to stablehlo --json").exits(0).json();
    assert_eq!(
        (&taken["export"]["works"], &taken["blockers"]),
        (&true.into(), &serde_json::json!([]))
    );
}

#[test]
fn shardings_reach_hlo_and_the_artifact() {
    let desk = desk_of(SHARDED);
    desk.passwalk("export in.mlir --to stablehlo -o sharded.mlirbc").exits(0);
    assert!(desk.passwalk("run sharded.mlirbc").exits(0).out.contains("sdy.manual_computation"));
    for input in ["in.mlir", "sharded.mlirbc"] {
        let hlo = desk.passwalk(&format!("export {input} --to hlo-text -o -")).exits(0).out;
        assert!(hlo.contains("sharding={devices=[2]<=[2]}"), "{hlo}");
        assert!(hlo.contains("f32[2]{0} reverse("), "{hlo}");
    }
}

#[test]
fn a_manual_computation_does_not_run_on_one_device() {
    let desk = desk_of(SHARDED);
    let x = Tensor { shape: vec![4], element: Element::SINGLE, data: vec![0; 16] };
    desk.write("x.npy", npy::bytes(&x));
    desk.passwalk("eval in.mlir --input x.npy -o y.npy").says("needs every device of its mesh");
}

#[test]
fn the_bridges_result_is_a_graph() {
    for (name, cores) in [("tpu_cluster", 1), ("tpu_replicate", 2)] {
        let desk = desk_with(&format!("tensorflow/{name}.mlir"));
        desk.passwalk("export in.mlir --recipe tpu-bridge --to graphdef -o out.pb").exits(0);
        let graph = desk.passwalk("run out.pb").exits(0).out;
        assert_eq!(graph.matches("\"tf.TPUExecute\"").count(), cores, "{graph}");
    }
}
