//! Registers functions of ours as MLIR passes.

use std::ffi::{CString, c_void};

use anyhow::Result;
use melior::ir::OperationRef;
use melior::ir::operation::OperationLike;
use melior::{Context, ContextRef};
use mlir_sys::{MlirExternalPass, MlirExternalPassCallbacks, MlirOperation, MlirPass};

use super::editing::Op;
use super::ffi::{self, string_ref};

/// A pass over a module. An error fails it.
#[repr(align(8))]
pub struct AddedPass {
    pub name: &'static str,
    pub summary: &'static str,
    pub run: fn(&'static Context, Op) -> Result<()>,
}

impl AddedPass {
    pub fn register(&'static self) {
        // SAFETY: the state is this pass, which lives for ever and is only read.
        unsafe { ffi::passwalkRegisterPass(create, std::ptr::from_ref(self).cast_mut().cast()) }
    }
}

unsafe extern "C" fn create(state: *mut c_void) -> MlirPass {
    extern "C" fn ignore(_: *mut c_void) {}
    extern "C" fn share(state: *mut c_void) -> *mut c_void {
        state
    }
    let callbacks = MlirExternalPassCallbacks {
        construct: Some(ignore),
        destruct: Some(ignore),
        initialize: None,
        clone: Some(share),
        run: Some(run),
    };
    // SAFETY: `state` is a static pass, whose address has the alignment that a type ID needs.
    unsafe {
        let pass = &*state.cast::<AddedPass>();
        mlir_sys::mlirCreateExternalPass(
            mlir_sys::mlirTypeIDCreate(state),
            string_ref(pass.name),
            string_ref(pass.name),
            string_ref(pass.summary),
            string_ref("builtin.module"),
            0,
            std::ptr::null_mut(),
            callbacks,
            state,
        )
    }
}

unsafe extern "C" fn run(module: MlirOperation, running: MlirExternalPass, state: *mut c_void) {
    // SAFETY: `state` is a static pass, the module lives for this call, and no context is freed.
    unsafe {
        let context =
            Box::leak(Box::new(ContextRef::from_raw(mlir_sys::mlirOperationGetContext(module))));
        let module = OperationRef::from_raw(module);
        if let Err(error) = ((*state.cast::<AddedPass>()).run)(context.to_ref(), module) {
            let message = CString::new(format!("{error:#}")).unwrap_or_default();
            mlir_sys::mlirEmitError(module.location().to_raw(), message.as_ptr());
            mlir_sys::mlirExternalPassSignalFailure(running);
        }
    }
}
