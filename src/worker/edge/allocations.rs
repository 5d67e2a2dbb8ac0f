//! Sees which ops a pass destroys.
//!
//! An address is no identity, because a pass frees one op and gets the same memory for the next.
//! MLIR has no hook for this, and a tag on the op would change the IR. So the worker supplies the
//! process's `free`, and notes when it is given an op's memory.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use crate::near::ByAddress;

/// Whether each watched allocation has been freed.
pub type Watched = ByAddress<AtomicBool>;

static WATCHED: AtomicPtr<Watched> = AtomicPtr::new(ptr::null_mut());

static LISTENER: OnceLock<fn(usize)> = OnceLock::new();

unsafe extern "C" {
    fn __libc_free(memory: *mut c_void);
}

pub fn watching<T>(watched: &Watched, work: impl FnOnce() -> T) -> T {
    WATCHED.store(ptr::from_ref(watched).cast_mut(), Ordering::SeqCst);
    let result = work();
    WATCHED.store(ptr::null_mut(), Ordering::SeqCst);
    result
}

/// For the rest of the worker's life, the listener hears of all memory just before it is freed.
pub(super) fn listen_for_frees(listener: fn(usize)) {
    let _ = LISTENER.set(listener);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(memory: *mut c_void) {
    // SAFETY: the map is set only while `watching` borrows it, and the pass's threads have done
    // their work before that ends. Reading it allocates nothing.
    let watched = unsafe { WATCHED.load(Ordering::Acquire).as_ref() };
    if let Some(freed) = watched.and_then(|watched| watched.get(&memory.addr())) {
        freed.store(true, Ordering::Relaxed);
    }
    if let Some(listener) = LISTENER.get() {
        listener(memory.addr());
    }
    // SAFETY: the caller's promise about `memory` is the one that glibc needs.
    unsafe { __libc_free(memory) }
}
