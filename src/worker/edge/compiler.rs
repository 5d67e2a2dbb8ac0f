//! The compiler's registries, and the pass objects that they build.

pub mod plugins;
mod unexported;

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use melior::Context;
use melior::dialect::DialectRegistry;
use mlir_sys::{MlirPass, MlirStringRef};

use super::ffi::{self, collect_text, string_ref};

pub struct Compiler {
    pub dialects: DialectRegistry,
    /// Knows only the builtin dialect.
    bare_context: Context,
}

/// A pass that no pass manager owns.
pub struct Pass {
    raw: MlirPass,
    /// The ops that it is nested under, outermost first.
    pub nesting: Vec<String>,
}

impl Compiler {
    pub fn new() -> Self {
        ffi::passwalkTraceCrashes();
        let dialects = DialectRegistry::new();
        // SAFETY: the registry is alive.
        unsafe { ffi::passwalkRegister(dialects.to_raw()) };
        Self { dialects, bare_context: Context::new_with_threading(false) }
    }

    pub fn check_op_identity(&self) -> anyhow::Result<()> {
        super::allocations::check_op_identity(&self.bare_context)
    }

    pub fn print_pass_help(&self) {
        ffi::passwalkPrintPassHelp();
    }

    pub fn is_pipeline(&self, name: &str) -> bool {
        // SAFETY: the name outlives the call.
        unsafe { ffi::passwalkIsPipeline(string_ref(name)) }
    }

    /// The passes of a registered pass or pipeline. Most errors go to standard error instead.
    pub fn build(&self, anchor: &str, name: &str, options: &str) -> Result<Vec<Pass>, String> {
        unsafe extern "C" fn receive(raw: MlirPass, nesting: MlirStringRef, state: *mut c_void) {
            // SAFETY: `state` is the vector below, and `nesting` lives for this call.
            let (passes, nesting) =
                unsafe { (&mut *state.cast::<Vec<Pass>>(), ffi::bytes(nesting)) };
            let nesting =
                String::from_utf8_lossy(nesting).split_whitespace().map(Into::into).collect();
            passes.push(Pass { raw, nesting });
        }
        let mut passes = Vec::new();
        let [anchor, name, options] = [anchor, name, options].map(string_ref);
        // SAFETY: the strings and the vector outlive the call.
        let (built, error) = collect_text(|errors| unsafe {
            ffi::passwalkBuildPasses(
                anchor,
                name,
                options,
                receive,
                (&raw mut passes).cast(),
                errors,
            )
        });
        if built { Ok(passes) } else { Err(error) }
    }

    pub fn runs_on_modules(&self, pass: &Pass) -> bool {
        // SAFETY: the pass and the context are alive.
        unsafe { ffi::passwalkPassRunsOnModules(pass.raw, self.bare_context.to_raw()) }
    }
}

impl Pass {
    pub fn text(&self) -> String {
        // SAFETY: the pass is alive.
        collect_text(|sink| unsafe { ffi::passwalkPassPrint(self.raw, sink) }).1
    }

    /// Converts the pass for a pass manager, which will own it.
    pub fn into_melior(self) -> melior::pass::Pass {
        let mut this = ManuallyDrop::new(self);
        this.nesting = Vec::new();
        // SAFETY: the pass is alive, and we no longer destroy it.
        unsafe { melior::pass::Pass::from_raw(this.raw) }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        // SAFETY: we are its only owner.
        unsafe { ffi::passwalkPassDestroy(self.raw) }
    }
}

/// Loads the dialects that the passes may create ops of, and returns their names.
pub fn load_dialects_for(passes: &[Pass], context: &Context) -> String {
    let registry = DialectRegistry::new();
    // SAFETY: the passes, the registry and the context are alive.
    let ((), names) = collect_text(|names| unsafe {
        passes.iter().for_each(|pass| ffi::passwalkPassAddDialects(pass.raw, registry.to_raw()));
        ffi::passwalkLoadDialects(context.to_raw(), registry.to_raw(), names);
    });
    names
}

pub fn flush_output() {
    ffi::passwalkFlushOutput();
}
