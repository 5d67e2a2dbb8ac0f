//! LLVM's back ends, which only the built-in engine has.

use std::ffi::c_void;

use anyhow::{Result, ensure};
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::{Operation, OperationRef};
use mlir_sys::{MlirContext, MlirOperation, MlirStringRef};
use passwalk::engine::protocol::{Code, Target};

use super::ffi::{Sink, collect, collect_text, string_ref};
use super::optional::c_function;

/// Registers the translations, and returns a test for whether an op's dialect has one.
pub fn translations(context: &Context) -> Result<impl Fn(OperationRef) -> bool + use<>> {
    // SAFETY: the signatures are the glue's, and the context is alive.
    let translates = unsafe {
        c_function!(passwalkRegisterTranslations(MlirContext))(context.to_raw());
        c_function!(passwalkDialectTranslates(MlirOperation) -> bool)
    };
    // SAFETY: the op is alive.
    Ok(move |op: OperationRef| unsafe { translates(op.to_raw()) })
}

/// A code generator for one target. It is small, and never freed.
pub struct Machine(*mut c_void);

impl Machine {
    pub fn new(target: &Target, opt_level: u8) -> Result<Self> {
        let [triple, cpu] =
            [&target.triple, &target.cpu].map(|name| string_ref(name.as_deref().unwrap_or("")));
        // SAFETY: the signature is the glue's, and the strings outlive the call.
        let (machine, error) = unsafe {
            let create = c_function!(passwalkMachineCreate(MlirStringRef, MlirStringRef, u32, Sink) -> *mut c_void);
            collect_text(|errors| create(triple, cpu, opt_level.min(3).into(), errors))
        };
        ensure!(!machine.is_null(), error);
        Ok(Self(machine))
    }

    /// `None` after a diagnostic.
    pub fn compile(&self, module: &mut Operation, code: Code) -> Result<Option<Vec<u8>>> {
        // SAFETY: the signature is the glue's, and the module is ours to change.
        let (compiled, bytes) = unsafe {
            let compile =
                c_function!(passwalkCompile(MlirOperation, *mut c_void, Code, Sink) -> bool);
            collect(|sink| compile(module.to_raw(), self.0, code, sink))
        };
        Ok(compiled.then_some(bytes))
    }
}
