//! TensorFlow's TFLite exporter.

use anyhow::Result;
use mlir_sys::{MlirOperation, MlirStringRef};

use super::ffi::{Sink, collect, string_ref};
use super::module::Module;
use super::ops::text_of;
use super::optional::c_function;
use melior::ir::operation::OperationLike;

/// Returns `None` after a diagnostic. `flags` is the text of TensorFlow's `ConverterFlags`.
pub fn export(
    module: &mut Module,
    flags: &str,
    with_all_stablehlo: bool,
) -> Result<Option<Vec<u8>>> {
    anyhow::ensure!(
        text_of(module.root.name()) == "builtin.module",
        "the op at the top is not a module"
    );
    // SAFETY: the signature is the glue's, and `&mut` means that nobody holds one of the ops.
    let (written, bytes) = unsafe {
        let export =
            c_function!(passwalkExportTflite(MlirOperation, MlirStringRef, bool, Sink) -> bool);
        collect(|sink| export(module.root.to_raw(), string_ref(flags), with_all_stablehlo, sink))
    };
    Ok(written.then_some(bytes))
}

/// Whether TFLite lists a TensorFlow op, such as `Erfc`, among those that Flex can run.
pub fn is_flex_op(name: &str) -> Result<bool> {
    // SAFETY: the signature is the glue's, and the name outlives the call.
    Ok(unsafe { c_function!(passwalkIsFlexOp(MlirStringRef) -> bool)(string_ref(name)) })
}
