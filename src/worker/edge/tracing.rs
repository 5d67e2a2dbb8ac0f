//! Runs a pass with an observer of all that happens inside it.

use std::cell::{Cell, RefCell};
use std::ptr;

use melior::ir::OperationRef;
use melior::ir::operation::OperationLike;
use melior::pass::PassManager;
use mlir_sys::{MlirContext, MlirOperation, MlirStringRef};

use super::allocations::listen_for_frees;
use super::ffi;
use super::module::Module;

/// As `Event` in `glue/tracing.cpp`, which is what makes them.
#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code)]
pub enum EventKind {
    /// With the action's tag.
    ActionBegan,
    ActionEnded,
    /// With the pattern's name. Its own code runs until `Matched` or `Mismatched`.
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
    /// Any memory, not only an op's.
    Freed(usize),
}

type Observer<'a> = RefCell<&'a mut dyn FnMut(Event)>;

thread_local! {
    static OBSERVER: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

unsafe extern "C" {
    fn passwalkTrace(
        context: MlirContext,
        report: unsafe extern "C" fn(EventKind, MlirOperation, MlirStringRef),
    );
}

/// A module that the observer can read while a pass changes it.
pub struct Traced(MlirContext, MlirOperation);

impl Traced {
    pub fn new(module: &Module) -> Self {
        module.context.enable_multi_threading(false);
        Self(module.context.to_raw(), module.root.to_raw())
    }

    /// The observer must keep no op beyond the event that gives it.
    pub fn run(self, manager: &PassManager, mut observer: &mut dyn FnMut(Event)) -> bool {
        unsafe extern "C" fn report(kind: EventKind, op: MlirOperation, text: MlirStringRef) {
            // SAFETY: the glue passes a live op or null, and a string that lives for this call.
            let (op, text) = unsafe { (OperationRef::from_option_raw(op), ffi::bytes(text)) };
            tell(Event::Reported(kind, op, &String::from_utf8_lossy(text)));
        }
        let observer: Observer = RefCell::new(&mut observer);
        OBSERVER.set(ptr::from_ref(&observer).cast());
        listen_for_frees(|address| tell(Event::Freed(address)));
        // SAFETY: modules and their contexts are never freed.
        let result = unsafe {
            passwalkTrace(self.0, report);
            mlir_sys::mlirPassManagerRunOnOp(manager.to_raw(), self.1)
        };
        OBSERVER.set(ptr::null());
        result.value != 0
    }
}

/// What the observer itself causes is not told to it.
fn tell(event: Event) {
    // SAFETY: the pointer is set only on the thread of `run`, while its observer is alive.
    let observer = unsafe { OBSERVER.get().cast::<Observer>().as_ref() };
    if let Some(mut observer) = observer.and_then(|observer| observer.try_borrow_mut().ok()) {
        observer(event);
    }
}
