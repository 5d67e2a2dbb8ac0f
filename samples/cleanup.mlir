// RUN: mlir-opt %s --inline --cse --loop-invariant-code-motion --symbol-dce
// Each pass finds something to do here. The passes come from the RUN line.
func.func private @scale(%x: i32, %by: i32) -> i32 {
  %scaled = arith.muli %x, %by : i32
  return %scaled : i32
}

func.func @sum(%values: memref<16xi32>, %a: i32, %b: i32) -> i32 {
  %first = arith.constant 0 : index
  %count = arith.constant 16 : index
  %one = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %total = scf.for %i = %first to %count step %one iter_args(%so_far = %zero) -> i32 {
    %value = memref.load %values[%i] : memref<16xi32>
    %weight = arith.addi %a, %b : i32
    %bias = arith.addi %a, %b : i32
    %scaled = func.call @scale(%value, %weight) : (i32, i32) -> i32
    %term = arith.addi %scaled, %bias : i32
    %next = arith.addi %so_far, %term : i32
    scf.yield %next : i32
  }
  return %total : i32
}
