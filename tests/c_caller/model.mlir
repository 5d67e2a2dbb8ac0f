// The functions on memrefs and scalars that main.c calls.
memref.global "private" constant @table : memref<3xf32> = dense<[7.0, 8.0, 9.0]>
func.func private @report(i8, index, i1, f32) -> i16

!column = memref<2xf32, strided<[3], offset: 1>>
func.func @memrefs(%x: memref<2x3xf32>) -> (!column, memref<3xf32>, memref<2x3xf32>, memref<*xf32>) {
  %column = memref.subview %x[0, 1] [2, 1] [1, 1] : memref<2x3xf32> to !column
  %global = memref.get_global @table : memref<3xf32>
  %unranked = memref.cast %x : memref<2x3xf32> to memref<*xf32>
  return %column, %global, %x, %unranked : !column, memref<3xf32>, memref<2x3xf32>, memref<*xf32>
}

func.func @sum_four(%x: memref<?xf32>, %at: index) -> f32 {
  %four = vector.load %x[%at] : memref<?xf32>, vector<4xf32>
  %sum = vector.reduction <add>, %four : vector<4xf32> into f32
  return %sum : f32
}

func.func @low_byte(%x: i32) -> i8 {
  %byte = arith.trunci %x : i32 to i8
  return %byte : i8
}

func.func @call_back(%x: i32, %count: index, %scale: f32) -> i32 {
  %byte = arith.trunci %x : i32 to i8
  %bit = arith.trunci %x : i32 to i1
  %answer = call @report(%byte, %count, %bit, %scale) : (i8, index, i1, f32) -> i16
  %wide = arith.extsi %answer : i16 to i32
  return %wide : i32
}

func.func @narrow(%single: f32, %double: f64) -> (f32, f32, f64, f64) {
  %0 = arith.truncf %single : f32 to f16
  %1 = arith.truncf %single : f32 to bf16
  %2 = arith.truncf %double : f64 to f16
  %3 = arith.truncf %double : f64 to bf16
  %4 = math.absf %0 : f16
  %5 = arith.extf %4 : f16 to f32
  %6 = arith.negf %1 : bf16
  %7 = arith.extf %6 : bf16 to f32
  %8 = arith.extf %2 : f16 to f64
  %9 = arith.extf %3 : bf16 to f64
  return %5, %7, %8, %9 : f32, f32, f64, f64
}

func.func @divide(%a: i64, %b: i64, %c: i32, %d: i32) -> (i64, i64, i64, i64, i32, i32, i32, i32) {
  %0 = arith.divsi %a, %b : i64
  %1 = arith.remsi %b, %a : i64
  %2 = arith.divui %a, %b : i64
  %3 = arith.remui %b, %a : i64
  %4 = arith.divsi %c, %d : i32
  %5 = arith.remsi %d, %c : i32
  %6 = arith.divui %c, %d : i32
  %7 = arith.remui %d, %c : i32
  return %0, %1, %2, %3, %4, %5, %6, %7 : i64, i64, i64, i64, i32, i32, i32, i32
}

func.func @convert(%long: i64, %single: f32, %double: f64) -> (f32, f64, f32, f64, i64, i64) {
  %0 = arith.sitofp %long : i64 to f32
  %1 = arith.sitofp %long : i64 to f64
  %2 = arith.uitofp %long : i64 to f32
  %3 = arith.uitofp %long : i64 to f64
  %4 = arith.fptosi %single : f32 to i64
  %5 = arith.fptoui %double : f64 to i64
  return %0, %1, %2, %3, %4, %5 : f32, f64, f32, f64, i64, i64
}

func.func @power(%x: f64, %n: i32) -> f64 {
  %power = math.fpowi %x, %n : f64, i32
  return %power : f64
}
