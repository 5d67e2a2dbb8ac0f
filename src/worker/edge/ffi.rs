//! The functions in `glue/`, as Rust sees them.

use std::ffi::c_void;

use mlir_sys::{
    MlirAttribute, MlirBlock, MlirContext, MlirDialectRegistry, MlirOperation, MlirPass,
    MlirStringRef,
};

#[repr(C)]
pub struct Sink {
    pub write: unsafe extern "C" fn(MlirStringRef, *mut c_void),
    pub state: *mut c_void,
}

#[repr(C)]
pub struct PrintFlags {
    pub switches: [bool; 9],
    pub limits: [i64; 3],
}

impl PrintFlags {
    /// `verified` saves the printer from verifying again.
    pub fn new(flags: passwalk::engine::protocol::PrintFlags, verified: bool) -> Self {
        Self {
            switches: [
                flags.generic,
                flags.locations,
                flags.pretty_locations,
                flags.local_scope,
                flags.skip_regions,
                flags.value_users,
                flags.unique_ids,
                flags.names_from_locations,
                verified,
            ],
            limits: [flags.elide_elements_above, flags.elide_resources_above, flags.hex_above]
                .map(|limit| limit.unwrap_or(-2)),
        }
    }
}

#[repr(C)]
pub struct OptJob {
    pub name: MlirStringRef,
    pub text: MlirStringRef,
    pub case_marker: MlirStringRef,
    pub pipeline: MlirStringRef,
    pub flags: *const [MlirStringRef; 2],
    pub flag_count: usize,
    pub expectations: std::ffi::c_int,
    pub allow_unregistered: bool,
    pub implicit_module: bool,
    pub verifier: bool,
    pub threads: bool,
    pub prints_module: bool,
    pub print: PrintFlags,
}

#[repr(C)]
pub struct PrintObserver {
    pub name_constant: unsafe extern "C" fn(MlirAttribute, *mut u64, *mut c_void) -> bool,
    pub place_op: unsafe extern "C" fn(MlirOperation, u32, *mut c_void),
    pub state: *mut c_void,
    pub op_count: usize,
}

#[repr(C)]
pub struct ConstantData {
    pub bytes: MlirStringRef,
    pub is_resource: bool,
    pub is_mutable: bool,
}

pub type BlobReceiver = unsafe extern "C" fn(usize, MlirStringRef, bool, *mut c_void);
pub type PassReceiver = unsafe extern "C" fn(MlirPass, MlirStringRef, *mut c_void);

unsafe extern "C" {
    pub safe fn passwalkTraceCrashes();
    pub safe fn passwalkFlushOutput();
    pub safe fn passwalkPrintPassHelp();
    pub safe fn passwalkResourcesCreate() -> *mut c_void;
    pub fn passwalkRegister(registry: MlirDialectRegistry);

    pub fn passwalkParse(
        context: MlirContext,
        resources: *mut c_void,
        name: MlirStringRef,
        bytes: MlirStringRef,
        implicit_module: bool,
    ) -> MlirOperation;
    pub fn passwalkPrint(
        root: MlirOperation,
        resources: *mut c_void,
        flags: &PrintFlags,
        observer: Option<&PrintObserver>,
        sink: Sink,
    );
    pub fn passwalkHasPass(name: MlirStringRef) -> bool;
    pub fn passwalkRunOpt(registry: MlirDialectRegistry, job: &OptJob) -> bool;
    pub fn passwalkWriteBytecode(root: MlirOperation, resources: *mut c_void, sink: Sink) -> bool;
    pub fn passwalkPreviousOp(op: MlirOperation) -> MlirOperation;
    pub fn passwalkHashAttributes(op: MlirOperation, hashes: &mut [u64; 2]);
    pub fn passwalkMoveArgument(from: MlirBlock, index: u32, to: MlirBlock);
    pub fn passwalkFreezeBlobs(context: MlirContext);
    pub fn passwalkVisitBlobs(context: MlirContext, receive: BlobReceiver, state: *mut c_void);
    pub fn passwalkConstantData(attribute: MlirAttribute) -> ConstantData;
    pub fn passwalkConstantLength(attribute: MlirAttribute) -> i64;
    pub fn passwalkConstantPrint(attribute: MlirAttribute, sink: Sink);

    pub fn passwalkRegisterPass(
        create: unsafe extern "C" fn(*mut c_void) -> MlirPass,
        state: *mut c_void,
    );
    pub fn passwalkIsPipeline(name: MlirStringRef) -> bool;
    pub fn passwalkBuildPasses(
        anchor: MlirStringRef,
        name: MlirStringRef,
        options: MlirStringRef,
        receive: PassReceiver,
        state: *mut c_void,
        errors: Sink,
    ) -> bool;
    pub fn passwalkPassDestroy(pass: MlirPass);
    pub fn passwalkPassPrint(pass: MlirPass, sink: Sink);
    pub fn passwalkPassRunsOnModules(pass: MlirPass, context: MlirContext) -> bool;
    pub fn passwalkPassAddDialects(pass: MlirPass, registry: MlirDialectRegistry);
    pub fn passwalkLoadDialects(context: MlirContext, registry: MlirDialectRegistry, names: Sink);
}

/// Calls `produce` with a sink, and returns what was written to it. The sink must not be kept.
pub fn collect<T>(produce: impl FnOnce(Sink) -> T) -> (T, Vec<u8>) {
    unsafe extern "C" fn append(piece: MlirStringRef, state: *mut c_void) {
        // SAFETY: `state` is the vector below, and MLIR's piece lives for this call.
        unsafe { (*state.cast::<Vec<u8>>()).extend_from_slice(bytes(piece)) }
    }
    let mut written = Vec::new();
    let result = produce(Sink { write: append, state: (&raw mut written).cast() });
    (result, written)
}

pub fn collect_text<T>(produce: impl FnOnce(Sink) -> T) -> (T, String) {
    let (result, written) = collect(produce);
    (result, String::from_utf8_lossy(&written).into_owned())
}

pub fn string_ref(bytes: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    MlirStringRef { data: bytes.as_ref().as_ptr().cast(), length: bytes.as_ref().len() }
}

/// # Safety
/// The string must live for `'a`.
pub unsafe fn bytes<'a>(string: MlirStringRef) -> &'a [u8] {
    if string.length == 0 {
        return &[];
    }
    // SAFETY: a string that is not empty points at that many bytes.
    unsafe { std::slice::from_raw_parts(string.data.cast(), string.length) }
}
