//! All of passwalk's `unsafe` code, behind safe functions.
//!
//! One rule makes most of it sound: a worker has one thread of its own, and MLIR's threads run
//! only inside a call that returns after they are done.
#![allow(unsafe_code)]

pub mod added_passes;
pub mod allocations;
pub mod compiler;
pub mod editing;
mod ffi;
pub mod fork;
pub mod llvm;
pub mod module;
mod optional;
pub mod quant;
pub mod runtimes;
pub mod tensorflow;
pub mod tflite;
pub mod tracing;
