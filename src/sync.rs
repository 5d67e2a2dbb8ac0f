//! Locks that outlive a panic in another thread, and threads whose panics do not get lost.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, getpriority_process, setpriority_process};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A thread's result. Its panic becomes this thread's.
pub fn joined<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Has a thread, and those that it starts, give way when the cores are all busy. `None` is this thread.
pub fn lower_priority(thread: Option<Pid>) {
    /// Much more would let other programs hold the thread up for long.
    const NICENESS: i32 = 5;
    let _ = getpriority_process(thread)
        .and_then(|niceness| setpriority_process(thread, niceness + NICENESS));
}

/// Does two things at once.
pub fn both<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (joined(first), second)
    })
}
