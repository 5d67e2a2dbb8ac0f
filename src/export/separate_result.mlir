// Gives a result a buffer of its own if its allocation is among the first `count` that are known,
// and notes that allocation as the next. The copy keeps the offset and the strides, which its type
// may state. INDEX stands for the type of an index.
llvm.func internal @passwalk.separate_result.INDEX(%memref: !llvm.ptr, %rank: INDEX, %width: INDEX,
    %known: !llvm.ptr, %count: INDEX) {
  %zero = llvm.mlir.constant(0 : INDEX) : INDEX
  %one = llvm.mlir.constant(1 : INDEX) : INDEX
  %allocated = llvm.load %memref : !llvm.ptr -> !llvm.ptr
  %last = llvm.getelementptr %known[%count] : (!llvm.ptr, INDEX) -> !llvm.ptr, !llvm.ptr
  llvm.store %allocated, %last : !llvm.ptr, !llvm.ptr
  llvm.br ^search(%zero : INDEX)
^search(%at: INDEX):
  %slot = llvm.getelementptr %known[%at] : (!llvm.ptr, INDEX) -> !llvm.ptr, !llvm.ptr
  %other = llvm.load %slot : !llvm.ptr -> !llvm.ptr
  %is_same = llvm.icmp "eq" %other, %allocated : !llvm.ptr
  %next = llvm.add %at, %one : INDEX
  llvm.cond_br %is_same, ^found, ^search(%next : INDEX)
^found:
  %data_field = llvm.getelementptr %memref[1] : (!llvm.ptr) -> !llvm.ptr, !llvm.ptr
  %numbers = llvm.getelementptr %memref[0, 2] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<(ptr, ptr, INDEX)>
  %offset = llvm.load %numbers : !llvm.ptr -> INDEX
  %is_shared = llvm.icmp "ne" %at, %count : INDEX
  llvm.cond_br %is_shared, ^measure(%zero, %offset, %offset : INDEX, INDEX, INDEX), ^done
// Finds the positions of the lowest and the highest element.
^measure(%axis: INDEX, %low: INDEX, %high: INDEX):
  %span = llvm.sub %high, %low : INDEX
  %length = llvm.add %span, %one : INDEX
  %has_more = llvm.icmp "slt" %axis, %rank : INDEX
  llvm.cond_br %has_more, ^dimension, ^copy(%length : INDEX)
^dimension:
  %next_axis = llvm.add %axis, %one : INDEX
  %size_field = llvm.getelementptr %numbers[%next_axis] : (!llvm.ptr, INDEX) -> !llvm.ptr, INDEX
  %stride_field = llvm.getelementptr %size_field[%rank] : (!llvm.ptr, INDEX) -> !llvm.ptr, INDEX
  %size = llvm.load %size_field : !llvm.ptr -> INDEX
  %stride = llvm.load %stride_field : !llvm.ptr -> INDEX
  %steps = llvm.sub %size, %one : INDEX
  %reach = llvm.mul %steps, %stride : INDEX
  %down = llvm.intr.smin(%reach, %zero) : (INDEX, INDEX) -> INDEX
  %up = llvm.intr.smax(%reach, %zero) : (INDEX, INDEX) -> INDEX
  %lower = llvm.add %low, %down : INDEX
  %higher = llvm.add %high, %up : INDEX
  %is_empty = llvm.icmp "eq" %size, %zero : INDEX
  llvm.cond_br %is_empty, ^copy(%zero : INDEX), ^measure(%next_axis, %lower, %higher : INDEX, INDEX, INDEX)
^copy(%elements: INDEX):
  %alignment = llvm.mlir.constant(64 : INDEX) : INDEX
  %mask = llvm.sub %alignment, %one : INDEX
  %bytes = llvm.mul %elements, %width : INDEX
  %padded = llvm.add %bytes, %alignment : INDEX
  %buffer = llvm.call @malloc(%padded) : (INDEX) -> !llvm.ptr
  %address = llvm.ptrtoint %buffer : !llvm.ptr to INDEX
  %negated = llvm.sub %zero, %address : INDEX
  %padding = llvm.and %negated, %mask : INDEX
  %target = llvm.getelementptr %buffer[%padding] : (!llvm.ptr, INDEX) -> !llvm.ptr, i8
  %data = llvm.load %data_field : !llvm.ptr -> !llvm.ptr
  %ahead = llvm.mul %low, %width : INDEX
  %back = llvm.sub %zero, %ahead : INDEX
  %source = llvm.getelementptr %data[%ahead] : (!llvm.ptr, INDEX) -> !llvm.ptr, i8
  %new_data = llvm.getelementptr %target[%back] : (!llvm.ptr, INDEX) -> !llvm.ptr, i8
  "llvm.intr.memcpy"(%target, %source, %bytes) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, INDEX) -> ()
  llvm.store %buffer, %memref : !llvm.ptr, !llvm.ptr
  llvm.store %new_data, %data_field : !llvm.ptr, !llvm.ptr
  llvm.br ^done
^done:
  llvm.return
}
