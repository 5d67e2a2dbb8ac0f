// What passwalk needs from a compiler and MLIR's C API lacks. It holds no product logic.
// `edge/ffi.rs` declares the same functions for Rust.
#pragma once

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/CAPI/Utils.h"

#define PASSWALK_API extern "C" __attribute__((visibility("default")))

// Receives text, in pieces.
struct PasswalkSink {
  MlirStringCallback write;
  void *state;

  void operator()(llvm::StringRef text) const { write(wrap(text), state); }
};
