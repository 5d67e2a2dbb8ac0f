// RUN: tf-opt %s --tf-tpu-cluster-formation --tf-device-cluster-outlining --tf-tpu-sharding-identification --tf-tpu-rewrite
// One computation on two replicas. Put the cursor on an op to see its sharding, topology or metadata.
module attributes {tf.devices = ["/job:worker/replica:0/task:0/device:CPU:0", "/job:worker/replica:0/task:0/device:TPU_SYSTEM:0", "/job:worker/replica:0/task:0/device:TPU:0", "/job:worker/replica:0/task:0/device:TPU:1"], tf.versions = {producer = 888 : i32}} {
  func.func @main(%left: tensor<8xf32>, %right: tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>) attributes {tf.entry_function = {inputs = "left,right", outputs = "first,second"}} {
    %x = "tf.TPUReplicatedInput"(%left, %right) : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
    "tf.TPUReplicateMetadata"() {_replication_info = "twins", _xla_compile_device_type = "TPU", device = "", num_replicas = 2, num_cores_per_replica = 1, step_marker_location = "STEP_MARK_AT_ENTRY", device_assignment = [0, 0, 0, 0, 0, 0, 0, 1], topology = "\0A\04\01\01\01\02\10\01\18\02\22\08\00\00\00\00\00\00\00\01", use_spmd_for_xla_partitioning = false} : () -> ()
    %y = "tf.Tanh"(%x) {_replication_info = "twins", _xla_compile_device_type = "TPU"} : (tensor<8xf32>) -> tensor<8xf32>
    %out:2 = "tf.TPUReplicatedOutput"(%y) : (tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>)
    return %out#0, %out#1 : tensor<8xf32>, tensor<8xf32>
  }
}
