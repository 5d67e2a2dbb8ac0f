//! Runs a pass with an observer of all that happens inside it.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::ptr;

use melior::ir::OperationRef;
use melior::ir::operation::OperationLike;
use melior::pass::PassManager;
use mlir_sys::{MlirContext, MlirOperation, MlirStringRef};

use super::allocations::{allocation, listen_for_frees};
use super::editing::Op;
use super::ffi;
use super::module::Module;

/// This mirrors `Event` in `glue/tracing.cpp`, which reports the events.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code)]
pub enum EventKind {
    /// The event's text is the action's tag.
    ActionBegan,
    ActionEnded,
    /// The event's text is the pattern's name. Its own code runs until `Matched` or `Mismatched`.
    AttemptBegan,
    Matched,
    Mismatched,
    AttemptEnded,
    Inserted,
    Modified,
    Reason,
    FoldBegan,
    Folded,
    FoldedInPlace,
    NotFolded,
    Crashed,
}

pub enum Event<'a> {
    Reported(EventKind, Option<OperationRef<'static, 'a>>, &'a str),
    /// The address may be of any memory, not only of an op.
    Freed(usize),
}

type Observer<'a> = RefCell<&'a mut dyn FnMut(Event)>;

thread_local! {
    static OBSERVER: Cell<*const ()> = const { Cell::new(ptr::null()) };
    /// The weak references whose ops are alive. It has no destructor, since `free` may run after one.
    static LIVE: ManuallyDrop<RefCell<Vec<Live>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
    static LAST_SERIAL: Cell<u64> = const { Cell::new(0) };
}

unsafe extern "C" {
    fn passwalkTrace(
        context: MlirContext,
        report: unsafe extern "C" fn(EventKind, MlirOperation, MlirStringRef),
    );
}

/// A reference to an op that an observer may keep from one event to the next.
pub struct WeakOp {
    raw: MlirOperation,
    serial: u64,
}

struct Live {
    allocation: usize,
    serial: u64,
}

impl WeakOp {
    pub fn new(op: Op) -> Self {
        let serial = LAST_SERIAL.get() + 1;
        LAST_SERIAL.set(serial);
        // Outside a trace, nothing would tell when the op is freed.
        if !OBSERVER.get().is_null() {
            LIVE.with(|live| live.borrow_mut().push(Live { allocation: allocation(op), serial }));
        }
        Self { raw: op.to_raw(), serial }
    }

    /// `None` once the op has been freed or the trace has ended. The result borrows the traced
    /// module, so that it cannot be held while the pass goes on.
    pub fn upgrade<'a>(&self, _traced: &'a Module) -> Option<Op<'a>> {
        let is_live = LIVE.with(|live| live.borrow().iter().any(|op| op.serial == self.serial));
        // SAFETY: the op leaves that list before its memory is freed.
        is_live.then(|| unsafe { OperationRef::from_raw(self.raw) })
    }
}

impl Drop for WeakOp {
    fn drop(&mut self) {
        forget(|op| op.serial == self.serial);
    }
}

/// Runs the passes on the module that `state` holds, which `observe` can read at each event.
/// Holding the module by `&mut` keeps the state from also holding one of its ops.
pub fn run_traced<State: AsMut<Module>>(
    state: &mut State,
    manager: &PassManager,
    observe: fn(&mut State, Event),
) -> bool {
    unsafe extern "C" fn report(kind: EventKind, op: MlirOperation, text: MlirStringRef) {
        // SAFETY: the glue passes a live op or null, and a string that lives for this call.
        let (op, text) = unsafe { (OperationRef::from_option_raw(op), ffi::bytes(text)) };
        tell(Event::Reported(kind, op, &String::from_utf8_lossy(text)));
    }
    let module = state.as_mut();
    module.context.enable_multi_threading(false);
    let (context, root) = (module.context.to_raw(), module.root.to_raw());
    let mut observer = |event: Event| observe(state, event);
    let observer: Observer = RefCell::new(&mut observer);
    listen_for_frees(|address| {
        forget(|op| op.allocation == address);
        tell(Event::Freed(address));
    });
    OBSERVER.set(ptr::from_ref(&observer).cast());
    // SAFETY: modules and their contexts are never freed. Nothing unwinds out of these calls, so
    // the observer is always unset below.
    let result = unsafe {
        passwalkTrace(context, report);
        mlir_sys::mlirPassManagerRunOnOp(manager.to_raw(), root)
    };
    OBSERVER.set(ptr::null());
    forget(|_| true);
    result.value != 0
}

fn forget(is_gone: impl Fn(&Live) -> bool) {
    // The list is borrowed only when it frees its own memory, which is no op's.
    LIVE.with(|live| _ = live.try_borrow_mut().map(|mut live| live.retain(|op| !is_gone(op))));
}

/// What the observer itself causes is not told to it.
fn tell(event: Event) {
    // SAFETY: the pointer is set only on the thread of `run_traced`, while its observer is alive.
    let observer = unsafe { OBSERVER.get().cast::<Observer>().as_ref() };
    if let Some(mut observer) = observer.and_then(|observer| observer.try_borrow_mut().ok()) {
        observer(event);
    }
}
