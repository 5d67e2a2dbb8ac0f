// What passwalk needs from a compiler and MLIR's C API lacks. It holds no product logic.
// `edge/ffi.rs` declares the same functions for Rust.
#pragma once

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Support.h"
#include "mlir/CAPI/Utils.h"

#define PASSWALK_API extern "C" __attribute__((visibility("default")))

// Receives text, in pieces.
struct PasswalkSink {
  MlirStringCallback write;
  void *state;

  void operator()(llvm::StringRef text) const { write(wrap(text), state); }
};

// Takes ownership of a pass. `nesting` is a name and a space for each op that it is nested under.
using PasswalkPassReceiver = void (*)(MlirPass, MlirStringRef nesting, void *state);

// Empties a pass manager, pass by pass.
void passwalkHandOver(mlir::OpPassManager &manager, const std::string &nesting,
                      PasswalkPassReceiver receive, void *state);
