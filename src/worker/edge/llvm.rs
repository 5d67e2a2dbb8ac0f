//! LLVM's back ends.

use std::ffi::c_void;

use anyhow::{Result, ensure};
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::{Operation, OperationRef};
use passwalk::engine::protocol::{Code, Target};

use super::ffi::{self, collect, collect_text, string_ref};

pub fn register_translations(context: &Context) {
    // SAFETY: the context is alive.
    unsafe { ffi::passwalkRegisterTranslations(context.to_raw()) }
}

pub fn dialect_translates(op: OperationRef) -> bool {
    // SAFETY: the op is alive.
    unsafe { ffi::passwalkDialectTranslates(op.to_raw()) }
}

/// A code generator for one target.
pub struct Machine(*mut c_void);

impl Machine {
    pub fn new(target: &Target, opt_level: u8) -> Result<Self> {
        let [triple, cpu] =
            [&target.triple, &target.cpu].map(|name| string_ref(name.as_deref().unwrap_or("")));
        let level = opt_level.min(3).into();
        // SAFETY: the strings outlive the call.
        let (machine, error) = collect_text(|errors| unsafe {
            ffi::passwalkMachineCreate(triple, cpu, level, errors)
        });
        ensure!(!machine.is_null(), error);
        Ok(Self(machine))
    }

    /// `None` after a diagnostic.
    pub fn compile(&self, module: &mut Operation, code: Code) -> Option<Vec<u8>> {
        // SAFETY: the machine is alive, and the module is ours to change.
        let (compiled, bytes) =
            collect(|sink| unsafe { ffi::passwalkCompile(module.to_raw(), self.0, code, sink) });
        compiled.then_some(bytes)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // SAFETY: we are its only owner.
        unsafe { ffi::passwalkMachineDestroy(self.0) }
    }
}
