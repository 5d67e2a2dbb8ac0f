//! LLVM's back ends and its FileCheck, which only the built-in engine has.

use std::ffi::c_void;

use anyhow::{Result, ensure};
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::{Operation, OperationRef};
use mlir_sys::{MlirContext, MlirOperation, MlirStringRef};
use passwalk::engine::protocol::{Code, FileCheckJob, FileCheckSwitches, Target};
use passwalk::export::TargetDefaults;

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

/// Returns whether the checks hold, and prints why not.
pub fn file_check(job: &FileCheckJob) -> Result<bool> {
    #[repr(C)]
    struct Strings(*const MlirStringRef, usize);
    #[repr(C)]
    struct Job([MlirStringRef; 4], [Strings; 4], FileCheckSwitches);

    let FileCheckJob { names, checks, output, flags } = job;
    let lists = [
        &flags.check_prefixes,
        &flags.comment_prefixes,
        &flags.implicit_check_not,
        &flags.definitions,
    ];
    let lists = lists.map(|list| Vec::from_iter(list.iter().map(string_ref)));
    let raw = Job(
        [string_ref(&names[0]), string_ref(checks), string_ref(&names[1]), string_ref(output)],
        lists.each_ref().map(|list| Strings(list.as_ptr(), list.len())),
        flags.switches,
    );
    // SAFETY: the signature and the layout are the glue's, and the strings outlive the call.
    Ok(unsafe { c_function!(passwalkFileCheck(*const Job) -> bool)(&raw) })
}

/// A code generator for one target. It is small, and never freed.
pub struct Machine {
    raw: *mut c_void,
    triple: String,
}

impl Machine {
    pub fn new(target: &Target, opt_level: u8) -> Result<Self> {
        // SAFETY: the signature is the glue's, and the string outlives the call.
        let ((), triple) = unsafe {
            let normalize = c_function!(passwalkNormalizeTriple(MlirStringRef, Sink));
            collect_text(|sink| normalize(string_ref(target.triple.as_deref().unwrap_or("")), sink))
        };
        let defaults = TargetDefaults::of(&triple, target.cpu.as_deref());
        let cpu = target.cpu.as_deref().unwrap_or(defaults.cpu);
        let names = [&defaults.triple, cpu, defaults.features, defaults.abi].map(string_ref);
        // SAFETY: the signature is the glue's, and the strings outlive the call.
        let (raw, error) = unsafe {
            let create =
                c_function!(passwalkMachineCreate(&[MlirStringRef; 4], u32, Sink) -> *mut c_void);
            collect_text(|errors| create(&names, opt_level.min(3).into(), errors))
        };
        ensure!(!raw.is_null(), error);
        Ok(Self { raw, triple })
    }

    pub fn triple(&self) -> &str {
        &self.triple
    }

    pub fn pointer_bits(&self) -> Result<u32> {
        // SAFETY: the signature is the glue's, and the machine is alive.
        Ok(unsafe { c_function!(passwalkPointerBits(*mut c_void) -> u32)(self.raw) })
    }

    /// `runtime` is LLVM IR that is added after optimizing. Returns `None` after a diagnostic.
    pub fn compile(
        &self,
        module: &mut Operation,
        code: Code,
        runtime: &str,
    ) -> Result<Option<Vec<u8>>> {
        // SAFETY: the signature is the glue's, and the module is ours to change.
        let (compiled, bytes) = unsafe {
            let compile = c_function!(
                passwalkCompile(MlirOperation, *mut c_void, Code, MlirStringRef, Sink) -> bool
            );
            collect(|sink| compile(module.to_raw(), self.raw, code, string_ref(runtime), sink))
        };
        Ok(compiled.then_some(bytes))
    }
}
