//! Runs exported programs. A program stays open until its worker ends, so it is never freed.

pub mod native;
pub mod xla;

use anyhow::Result;
use passwalk::numerics::Tensor;

/// Takes an input for each of the program's ports, of that port's element type.
pub type Runner = Box<dyn FnMut(&[&Tensor]) -> Result<Vec<Tensor>>>;

/// Each sample needs the buffers that the last one freed, so they should not go back to the system.
pub fn keep_freed_memory() {
    // SAFETY: these only tune the allocator.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
    }
}
