//! TensorFlow's importers, exporters and protos.

use anyhow::Result;
use melior::Context;
use melior::ir::operation::OperationLike;
use melior::ir::r#type::FunctionType;
use melior::ir::{Operation, TypeLike};
use mlir_sys::{MlirContext, MlirOperation, MlirStringRef, MlirType};
use passwalk::engine::protocol::Proto;

use super::editing::Op;
use super::ffi::{self, Sink, collect, string_ref};
use super::module::Module;
use super::optional::c_function;

/// An importer and its arguments, which `glue/tensorflow/` describes.
pub enum Importer<'a> {
    Graph([&'a [u8]; 5]),
    SavedModel([&'a [u8]; 4]),
    Tflite([&'a [u8]; 2]),
    Portable([&'a [u8]; 2]),
}

/// Returns `None` after a diagnostic.
pub fn import(context: &'static Context, importer: &Importer) -> Result<Option<Module>> {
    // SAFETY: the signatures are the glue's, each gets as many strings as it reads, and each
    // returns an op that we own, or null.
    let root = unsafe {
        let (import, arguments): (_, &[&[u8]]) = match importer {
            Importer::Graph(all) => (
                c_function!(
                    passwalkImportGraph(MlirContext, *const MlirStringRef) -> MlirOperation
                ),
                all,
            ),
            Importer::SavedModel(all) => (
                c_function!(
                    passwalkImportSavedModel(MlirContext, *const MlirStringRef) -> MlirOperation
                ),
                all,
            ),
            Importer::Tflite(all) => (
                c_function!(
                    passwalkImportTflite(MlirContext, *const MlirStringRef) -> MlirOperation
                ),
                all,
            ),
            Importer::Portable(all) => (
                c_function!(
                    passwalkImportPortable(MlirContext, *const MlirStringRef) -> MlirOperation
                ),
                all,
            ),
        };
        let arguments: Vec<MlirStringRef> = arguments.iter().map(string_ref).collect();
        Operation::from_option_raw(import(context.to_raw(), arguments.as_ptr()))
    };
    Ok(root.map(|root| Module::of(context, root)))
}

/// Returns `None` after a diagnostic. The module must be a `builtin.module`, and may be changed.
pub fn serialize(module: &mut Operation, format: &str, version: &str) -> Result<Option<Vec<u8>>> {
    anyhow::ensure!(
        module.name().as_string_ref().as_str() == Ok("builtin.module"),
        "the op at the top is not a module"
    );
    // SAFETY: the signature is the glue's, and the module is ours to change.
    let (written, bytes) = unsafe {
        let serialize = c_function!(passwalkSerialize(MlirOperation, MlirStringRef, MlirStringRef, Sink) -> bool);
        collect(|sink| serialize(module.to_raw(), string_ref(format), string_ref(version), sink))
    };
    Ok(written.then_some(bytes))
}

/// Gives a function of a StableHLO module the static inputs of `signature`, and the module the shapes
/// that follow. Returns why that failed, if it did.
pub fn refine_shapes(
    module: &mut Module,
    find_function: fn(&Module) -> Result<Op>,
    signature: FunctionType,
) -> Result<Option<String>> {
    let function = find_function(module)?;
    assert_eq!(function.name().as_string_ref().as_str(), Ok("func.func"));
    // SAFETY: the signature is the glue's, the op and the type are of the kinds that it casts to,
    // and `&mut` means that nobody holds one of the ops that it frees.
    let ((), reason) = unsafe {
        let refine = c_function!(passwalkRefineShapes(MlirOperation, MlirType, Sink));
        ffi::collect_text(|sink| refine(function.to_raw(), signature.to_raw(), sink))
    };
    Ok((!reason.is_empty()).then_some(reason))
}

/// Converts a message's bytes to its text, or back. `None` if the input is not such a message.
pub fn convert_proto(proto: Proto, input: &[u8], to_text: bool) -> Result<Option<Vec<u8>>> {
    let name = match proto {
        Proto::Graph => "tensorflow.GraphDef",
        Proto::SavedModel => "tensorflow.SavedModel",
        Proto::Sharding => "xla.OpSharding",
        Proto::CompileMetadata => "tensorflow.tpu.TPUCompileMetadataProto",
        Proto::Topology => "tensorflow.tpu.TopologyProto",
    };
    // SAFETY: the signature is the glue's, and TensorFlow has each of these types.
    let (converted, bytes) = unsafe {
        let convert =
            c_function!(passwalkConvertProto(MlirStringRef, MlirStringRef, bool, Sink) -> bool);
        collect(|sink| convert(string_ref(name), string_ref(input), to_text, sink))
    };
    Ok(converted.then_some(bytes))
}

/// The definitions of all ops, as an `OpList`.
pub fn op_list() -> Result<&'static [u8]> {
    // SAFETY: a TF_Buffer starts with its data and its length, as a string does. It is never freed.
    unsafe { Ok(ffi::bytes(*c_function!(TF_GetAllOpList() -> *const MlirStringRef)())) }
}

pub fn set_tool_option(name: &str, value: &str) -> Result<()> {
    // SAFETY: the signature is the glue's, and the strings outlive the call.
    let is_set = unsafe {
        c_function!(passwalkSetToolOption(MlirStringRef, MlirStringRef) -> bool)(
            string_ref(name),
            string_ref(value),
        )
    };
    anyhow::ensure!(is_set, "--{name} cannot be set to that");
    Ok(())
}
