//! Sees which ops a pass destroys.
//!
//! An address is no identity, because a pass frees one op and gets the same memory for the next.
//! MLIR has no hook for this, and a tag on the op would change the IR. So the worker supplies the
//! process's `free`, notes when it is given an op's memory, and passes that on to the allocator.

use std::ffi::c_void;
use std::hash::BuildHasher;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use anyhow::{Result, ensure};
use melior::Context;
use melior::ir::operation::{OperationBuilder, OperationLike};
use melior::ir::{Location, OperationRef, Type, ValueLike};

use super::maps::AddressHasher;

/// A slot of a table holds this, or the address of an allocation.
const EMPTY: usize = 0;
/// Allocations are aligned, so this bit of a slot is free to mark one as freed.
const FREED: usize = 1;

/// Hash sets of allocations, of which table `n` has `2^n` slots. They are used again and never
/// freed, because a thread that outlives a pass may still be reading one when its watch ends.
static TABLES: [OnceLock<Box<[AtomicUsize]>>; 48] = [const { OnceLock::new() }; 48];
/// The index of the table that is in use. Table 0 is never made.
static ACTIVE: AtomicUsize = AtomicUsize::new(0);

static LISTENER: OnceLock<fn(usize)> = OnceLock::new();

/// Notes which of some allocations are freed, by any thread, until it is dropped.
pub struct Watch(&'static [AtomicUsize]);

impl Watch {
    /// There can be only one watch at a time.
    pub fn start(allocations: impl ExactSizeIterator<Item = usize>) -> Self {
        assert_eq!(ACTIVE.load(Relaxed), 0, "another watch has not ended");
        // Most memory that is freed is not an op's, and a search for it ends at an empty slot.
        let size = (3 * allocations.len()).next_power_of_two().max(2);
        let index = size.ilog2() as usize;
        let table = TABLES[index].get_or_init(|| (0..size).map(|_| EMPTY.into()).collect());
        table.iter().for_each(|slot| slot.store(EMPTY, Relaxed));
        for allocation in allocations {
            if let Some(slot) = slot_for(table, allocation) {
                slot.store(allocation, Relaxed);
            }
        }
        ACTIVE.store(index, Release);
        Self(table)
    }

    /// Whether the allocation is watched and has not been freed.
    pub fn is_live(&self, allocation: usize) -> bool {
        slot_for(self.0, allocation).is_some_and(|slot| slot.load(Relaxed) == allocation)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        ACTIVE.store(0, Release);
    }
}

/// MLIR puts an op's results just below it, the last one first, in one allocation.
pub fn allocation(op: OperationRef) -> usize {
    let last_result = op.result_count().checked_sub(1).and_then(|last| op.result(last).ok());
    last_result.map_or(op.to_raw().ptr.addr(), |result| result.to_raw().ptr.addr())
}

/// Makes and destroys an op of each layout, to show that a watch sees this engine free them.
pub fn check_op_identity(context: &Context) -> Result<()> {
    // MLIR stores the results after the sixth in another form.
    for result_count in [0, 1, 7] {
        let op =
            OperationBuilder::new("builtin.unrealized_conversion_cast", Location::unknown(context))
                .add_results(&vec![Type::index(context); result_count])
                .build()?;
        let memory = allocation(super::editing::reference(&op));
        let watch = Watch::start([memory].into_iter());
        drop(op);
        ensure!(
            !watch.is_live(memory),
            "passwalk-worker cannot see this engine free an op, so it could mistake one op for \
             another. If LD_PRELOAD or LD_AUDIT is set, run passwalk without it"
        );
    }
    Ok(())
}

/// For the rest of the worker's life, the listener hears of all memory just before it is freed.
pub(super) fn listen_for_frees(listener: fn(usize)) {
    let _ = LISTENER.set(listener);
}

/// The slot that holds an allocation, or else the empty one where it would go.
fn slot_for(table: &[AtomicUsize], allocation: usize) -> Option<&AtomicUsize> {
    let first = AddressHasher::default().hash_one(allocation) as usize;
    let mut slots =
        (0..table.len()).map(|step| &table[first.wrapping_add(step) & (table.len() - 1)]);
    slots.find(|slot| [EMPTY, allocation].contains(&(slot.load(Relaxed) & !FREED)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(memory: *mut c_void) {
    if memory.is_null() {
        return;
    }
    let (address, table) = (memory.addr(), TABLES[ACTIVE.load(Acquire)].get());
    let slot = table.and_then(|table| slot_for(table, address));
    if let Some(slot) = slot.filter(|slot| slot.load(Relaxed) == address) {
        // This fails if a later watch has given the slot to another allocation.
        let _ = slot.compare_exchange(address, address | FREED, Relaxed, Relaxed);
    }
    if let Some(listener) = LISTENER.get() {
        listener(address);
    }
    if let Some(free) = allocators_free() {
        // SAFETY: the caller's promise about `memory` is the one that the allocator needs.
        unsafe { free(memory) }
    }
}

type Free = unsafe extern "C" fn(*mut c_void);

/// The `free` that ours hides: glibc's, or that of a preloaded allocator such as jemalloc.
/// The look-up may itself free a few bytes. It is `None` meanwhile, and they are leaked.
fn allocators_free() -> Option<Free> {
    static NEXT: OnceLock<Option<Free>> = OnceLock::new();
    static IS_SOUGHT: AtomicBool = AtomicBool::new(false);
    if NEXT.get().is_none() && !IS_SOUGHT.swap(true, Relaxed) {
        // SAFETY: every `free` has this signature, and a null pointer is `None`.
        let _ = NEXT.set(unsafe {
            std::mem::transmute::<*mut c_void, Option<Free>>(libc::dlsym(
                libc::RTLD_NEXT,
                c"free".as_ptr(),
            ))
        });
    }
    *NEXT.get()?
}
