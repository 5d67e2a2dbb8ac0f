// RUN: mlir-opt %s --canonicalize --cse
// A function that takes the long way to (x + y)² + 6.
func.func @main(%x: i32, %y: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  %three = arith.constant 3 : i32
  %six = arith.muli %two, %three : i32
  %same = arith.addi %x, %zero : i32
  %sum = arith.addi %same, %y : i32
  %again = arith.addi %x, %y : i32
  %square = arith.muli %sum, %again : i32
  %result = arith.addi %square, %six : i32
  return %result : i32
}
