//! A parsed module: reading it, printing it and running passes on it.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use anyhow::{Result, ensure};
use melior::Context;
use melior::ir::attribute::StringAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, AttributeLike, Identifier, Operation, OperationRef, Type, TypeLike};
use melior::pass::PassManager;
use mlir_sys::{MlirAttribute, MlirOperation};
use passwalk::engine::protocol::PrintFlags;

use super::constant::Constant;
use super::ffi::{self, collect, string_ref};

/// A worker holds few modules in its life, and freeing one takes longer than exiting.
/// So contexts are never freed, which is also why everything in them is `'static`.
pub struct Module {
    pub context: &'static Context,
    pub root: ManuallyDrop<Operation<'static>>,
    resources: *mut c_void,
}

pub trait PrintObserver {
    /// A digest makes the printer write an alias in the constant's place.
    fn name_constant(&mut self, constant: Constant) -> Option<u64>;
    /// How many ops to find the lines of. Printing is much quicker if this is zero.
    fn op_count(&self) -> usize;
    fn place_op(&mut self, address: usize, line: u32);
}

impl Module {
    pub fn of(context: &'static Context, root: Operation<'static>) -> Self {
        Self { context, root: ManuallyDrop::new(root), resources: ffi::passwalkResourcesCreate() }
    }

    /// Reads text or bytecode. Returns `None` after a diagnostic.
    pub fn parse(
        context: &'static Context,
        name: &str,
        bytes: &[u8],
        implicit_module: bool,
    ) -> Option<Self> {
        let resources = ffi::passwalkResourcesCreate();
        // SAFETY: the glue copies both strings, and returns an op that we own, or null.
        let root = unsafe {
            let (name, bytes) = (string_ref(name), string_ref(bytes));
            Operation::from_option_raw(ffi::passwalkParse(
                context.to_raw(),
                resources,
                name,
                bytes,
                implicit_module,
            ))
        };
        Some(Self { context, root: ManuallyDrop::new(root?), resources })
    }

    pub fn top(&self) -> OperationRef<'static, '_> {
        super::editing::reference(&self.root)
    }

    /// Visits each op before the ops inside it.
    pub fn for_each_op<'a>(&'a self, visit: impl FnMut(OperationRef<'static, 'a>)) {
        super::editing::walk(self.top(), visit);
    }

    pub fn has_op(&self, is_name: impl Fn(&str) -> bool) -> bool {
        let mut is_found = false;
        self.for_each_op(|op| is_found |= is_name(&super::ops::text_of(op.name())));
        is_found
    }

    /// Runs passes on the root, whatever op it is. melior would insist on a `builtin.module`.
    pub fn run(&mut self, manager: &PassManager) -> bool {
        // SAFETY: both are alive, and `&mut self` means that nobody holds one of the ops.
        unsafe { mlir_sys::mlirPassManagerRunOnOp(manager.to_raw(), self.root.to_raw()).value != 0 }
    }

    /// `verified` saves the printer from verifying again. Custom printers may crash on invalid IR.
    pub fn print(
        &self,
        flags: PrintFlags,
        verified: bool,
        mut observer: Option<&mut dyn PrintObserver>,
    ) -> Vec<u8> {
        unsafe extern "C" fn name_constant(
            raw: MlirAttribute,
            digest: *mut u64,
            state: *mut c_void,
        ) -> bool {
            // SAFETY: `state` is the observer below, and the glue passes a live constant and a slot.
            unsafe {
                let observer = &mut *state.cast::<&mut dyn PrintObserver>();
                Constant::new(Attribute::from_raw(raw))
                    .and_then(|constant| observer.name_constant(constant))
                    .map(|named| *digest = named)
                    .is_some()
            }
        }
        unsafe extern "C" fn place_op(op: MlirOperation, line: u32, state: *mut c_void) {
            // SAFETY: `state` is the observer below.
            unsafe { (*state.cast::<&mut dyn PrintObserver>()).place_op(op.ptr.addr(), line) }
        }
        let observer = observer.as_mut().map(|observer| ffi::PrintObserver {
            name_constant,
            place_op,
            op_count: observer.op_count(),
            state: std::ptr::from_mut(observer).cast(),
        });
        let flags = ffi::PrintFlags::new(flags, verified);
        // SAFETY: the op, its resources and the observer outlive the call.
        collect(|sink| unsafe {
            ffi::passwalkPrint(self.root.to_raw(), self.resources, &flags, observer.as_ref(), sink);
        })
        .1
    }

    pub fn bytecode(&self) -> Result<Vec<u8>> {
        // SAFETY: the op and its resources are alive.
        let (written, bytes) = collect(|sink| unsafe {
            ffi::passwalkWriteBytecode(self.root.to_raw(), self.resources, sink)
        });
        ensure!(written, "MLIR cannot write this module as bytecode");
        Ok(bytes)
    }
}

/// The hashes are equal for two ops of one context with equal attributes and properties.
pub fn hash_attributes(op: OperationRef) -> [u64; 2] {
    let mut hashes = [0; 2];
    // SAFETY: the op is alive.
    unsafe { ffi::passwalkHashAttributes(op.to_raw(), &mut hashes) };
    hashes
}

pub fn name_bytes(name: Identifier<'_>) -> &[u8] {
    // SAFETY: the name belongs to the context.
    unsafe { ffi::bytes(mlir_sys::mlirIdentifierStr(name.to_raw())) }
}

/// melior would panic on a string that is not UTF-8.
pub fn string_bytes(attribute: StringAttribute<'static>) -> &'static [u8] {
    // SAFETY: the string belongs to the context, which is never freed.
    unsafe { ffi::bytes(mlir_sys::mlirStringAttrGetValue(attribute.to_raw())) }
}

/// The element type of a shaped type, or else the type itself.
pub fn element_of(value_type: Type<'static>) -> Type<'static> {
    if value_type.is_shaped() {
        // SAFETY: the type belongs to the context, and only a shaped one is asked for its element.
        unsafe { Type::from_raw(mlir_sys::mlirShapedTypeGetElementType(value_type.to_raw())) }
    } else {
        value_type
    }
}

pub fn dialect_of(value_type: Type<'static>) -> &'static [u8] {
    // SAFETY: the dialect and its name belong to the context, which is never freed.
    unsafe {
        ffi::bytes(mlir_sys::mlirDialectGetNamespace(mlir_sys::mlirTypeGetDialect(
            value_type.to_raw(),
        )))
    }
}
