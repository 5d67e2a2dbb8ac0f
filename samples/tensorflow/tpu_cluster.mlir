// RUN: tf-opt %s --tf-replicated-clustering-bridge-v2 --tfrt-lower-cluster-to-runtime-ops-tpu
// Two ops become a cluster, then a function, then a program for the TPU.
module attributes {tf.devices = ["/job:worker/replica:0/task:0/device:CPU:0", "/job:worker/replica:0/task:0/device:TPU_SYSTEM:0", "/job:worker/replica:0/task:0/device:TPU:0"], tf.versions = {producer = 888 : i32}} {
  func.func @main(%arg0: tensor<4x8xf32>) -> tensor<4x8xf32> {
    %0 = tf_executor.graph {
      %outputs, %control = tf_executor.island {
        "tf.TPUReplicateMetadata"() <{device_assignment = [], num_cores_per_replica = 1 : i64, num_replicas = 1 : i64, step_marker_location = "STEP_MARK_AT_ENTRY", topology = "", use_spmd_for_xla_partitioning = false}> {_tpu_replicate = "c", device = ""} : () -> ()
        %1 = "tf.Relu"(%arg0) {_tpu_replicate = "c"} : (tensor<4x8xf32>) -> tensor<4x8xf32>
        %2 = "tf.AddV2"(%1, %arg0) {_tpu_replicate = "c"} : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>
        tf_executor.yield %2 : tensor<4x8xf32>
      }
      tf_executor.fetch %outputs : tensor<4x8xf32>
    }
    return %0 : tensor<4x8xf32>
  }
}

