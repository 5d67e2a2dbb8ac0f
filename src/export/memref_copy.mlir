// Copies between two strided memrefs of one shape. Each is passed as its rank and its descriptor.
!unranked = !llvm.struct<(i64, ptr)>
// The allocation, the data, an offset, then a size and later a stride for each dimension.
!descriptor = !llvm.struct<(ptr, ptr, i64, array<0 x i64>)>

llvm.func internal @memrefCopy(%width: i64, %from: !llvm.ptr, %to: !llvm.ptr) {
  %source = llvm.load %from : !llvm.ptr -> !unranked
  %target = llvm.load %to : !llvm.ptr -> !unranked
  %rank = llvm.extractvalue %source[0] : !unranked
  %a = llvm.extractvalue %source[1] : !unranked
  %b = llvm.extractvalue %target[1] : !unranked
  %a_start = llvm.call @passwalk.first_element(%a, %width) : (!llvm.ptr, i64) -> !llvm.ptr
  %b_start = llvm.call @passwalk.first_element(%b, %width) : (!llvm.ptr, i64) -> !llvm.ptr
  %sizes = llvm.getelementptr %a[0, 3, 0] : (!llvm.ptr) -> !llvm.ptr, !descriptor
  %a_strides = llvm.getelementptr %a[0, 3, %rank] : (!llvm.ptr, i64) -> !llvm.ptr, !descriptor
  %b_strides = llvm.getelementptr %b[0, 3, %rank] : (!llvm.ptr, i64) -> !llvm.ptr, !descriptor
  llvm.call @passwalk.copy(%rank, %width, %sizes, %a_strides, %b_strides, %a_start, %b_start)
      : (i64, i64, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
  llvm.return
}

llvm.func internal @passwalk.first_element(%memref: !llvm.ptr, %width: i64) -> !llvm.ptr {
  %descriptor = llvm.load %memref : !llvm.ptr -> !descriptor
  %data = llvm.extractvalue %descriptor[1] : !descriptor
  %offset = llvm.extractvalue %descriptor[2] : !descriptor
  %bytes = llvm.mul %offset, %width : i64
  %first = llvm.getelementptr %data[%bytes] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  llvm.return %first : !llvm.ptr
}

// Walks the outermost dimension, and calls itself for the others.
llvm.func internal @passwalk.copy(%rank: i64, %width: i64, %sizes: !llvm.ptr,
    %a_strides: !llvm.ptr, %b_strides: !llvm.ptr, %a: !llvm.ptr, %b: !llvm.ptr) {
  %zero = llvm.mlir.constant(0 : i64) : i64
  %one = llvm.mlir.constant(1 : i64) : i64
  %is_scalar = llvm.icmp "eq" %rank, %zero : i64
  llvm.cond_br %is_scalar, ^run(%width : i64), ^dimension
^dimension:
  %size = llvm.load %sizes : !llvm.ptr -> i64
  %a_stride = llvm.load %a_strides : !llvm.ptr -> i64
  %b_stride = llvm.load %b_strides : !llvm.ptr -> i64
  %is_last = llvm.icmp "eq" %rank, %one : i64
  %a_dense = llvm.icmp "eq" %a_stride, %one : i64
  %b_dense = llvm.icmp "eq" %b_stride, %one : i64
  %both_dense = llvm.and %a_dense, %b_dense : i1
  %is_run = llvm.and %is_last, %both_dense : i1
  %row_bytes = llvm.mul %size, %width : i64
  llvm.cond_br %is_run, ^run(%row_bytes : i64), ^loop(%zero, %a, %b : i64, !llvm.ptr, !llvm.ptr)
^loop(%index: i64, %a_at: !llvm.ptr, %b_at: !llvm.ptr):
  %more = llvm.icmp "slt" %index, %size : i64
  llvm.cond_br %more, ^slice, ^done
^slice:
  %inner_rank = llvm.sub %rank, %one : i64
  %inner_sizes = llvm.getelementptr %sizes[1] : (!llvm.ptr) -> !llvm.ptr, i64
  %a_inner = llvm.getelementptr %a_strides[1] : (!llvm.ptr) -> !llvm.ptr, i64
  %b_inner = llvm.getelementptr %b_strides[1] : (!llvm.ptr) -> !llvm.ptr, i64
  llvm.call @passwalk.copy(%inner_rank, %width, %inner_sizes, %a_inner, %b_inner, %a_at, %b_at)
      : (i64, i64, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr, !llvm.ptr) -> ()
  %a_step = llvm.mul %a_stride, %width : i64
  %b_step = llvm.mul %b_stride, %width : i64
  %a_next = llvm.getelementptr %a_at[%a_step] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  %b_next = llvm.getelementptr %b_at[%b_step] : (!llvm.ptr, i64) -> !llvm.ptr, i8
  %next = llvm.add %index, %one : i64
  llvm.br ^loop(%next, %a_next, %b_next : i64, !llvm.ptr, !llvm.ptr)
^run(%bytes: i64):
  "llvm.intr.memmove"(%b, %a, %bytes) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  llvm.br ^done
^done:
  llvm.return
}
