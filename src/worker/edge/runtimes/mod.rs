//! Runs exported programs. A program stays open until its worker ends, so it is never freed.

mod native;
mod tflite;
mod xla;

use anyhow::Result;
use passwalk::engine::protocol::{Program, Runtime, Tensor};

/// Takes an input for each of the program's ports, of that port's element type.
pub type Runner = Box<dyn FnMut(&[&Tensor]) -> Result<Vec<Tensor>>>;

pub fn open(program: &'static Program) -> Result<Runner> {
    // Each sample needs the buffers that the last one freed, so they should not go back to the system.
    // SAFETY: these only tune the allocator.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
    }
    match &program.runtime {
        Runtime::Xla => xla::open(program),
        Runtime::Tflite => tflite::open(program),
        Runtime::Native(symbol) => native::open(program, symbol),
    }
}
