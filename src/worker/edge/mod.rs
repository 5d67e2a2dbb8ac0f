//! All of passwalk's `unsafe` code, behind safe functions.
//!
//! Three rules make most of it sound:
//! - Only the worker's main thread holds IR. A compiler's threads use IR only inside a call that
//!   waits for them, though they may live on and call `free`.
//! - Contexts, modules and whatever `editing` erases are never freed.
//! - What can free an op, such as a pass, takes its module by `&mut`.
#![allow(unsafe_code)]

pub mod added_passes;
pub mod allocations;
pub mod blobs;
pub mod compiler;
pub mod constant;
pub mod editing;
mod ffi;
pub mod fork;
pub mod iree;
pub mod llvm;
pub mod maps;
pub mod module;
pub mod ops;
pub mod opt;
mod optional;
pub mod quant;
pub mod runtimes;
pub mod tensorflow;
pub mod tflite;
pub mod tracing;
