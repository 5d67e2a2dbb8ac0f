//! Changes to the IR, and questions about uses, that melior lacks.
//!
//! Each takes references that MLIR gave for live IR. Only [`erase`] ends one.

use melior::ir::operation::{OperationLike, OperationRefMut, WalkOrder, WalkResult};
use melior::ir::{BlockLike, BlockRef, Location, Operation, OperationRef, Value, ValueLike};

pub type Op<'a> = OperationRef<'static, 'a>;

/// Visits each op before the ops inside it.
pub fn walk<'a>(root: Op<'a>, mut visit: impl FnMut(Op<'a>)) {
    root.walk(WalkOrder::PreOrder, |op| {
        // SAFETY: this only restores the lifetimes that melior's walk forgets.
        visit(unsafe { OperationRef::from_raw(op.to_raw()) });
        WalkResult::Advance
    });
}

/// The op at an address that an event gave, and that has not been freed since.
pub fn at_address<'a>(address: usize) -> Op<'a> {
    // SAFETY: the tracer, the only caller, sees every op that is freed.
    unsafe { OperationRef::from_raw(mlir_sys::MlirOperation { ptr: address as *mut _ }) }
}

pub fn reference<'a>(op: &'a Operation<'static>) -> Op<'a> {
    // SAFETY: it is borrowed for as long as the reference lives.
    unsafe { OperationRef::from_raw(op.to_raw()) }
}

pub fn previous(op: Op) -> Option<Op> {
    // SAFETY: the op is alive, and so is any op before it.
    unsafe { OperationRef::from_option_raw(super::ffi::passwalkPreviousOp(op.to_raw())) }
}

pub fn mutable(op: Op<'_>) -> OperationRefMut<'static, '_> {
    // SAFETY: the op is alive, and a worker has one thread.
    unsafe { OperationRefMut::from_raw(op.to_raw()) }
}

pub fn definer<'a>(value: Value<'static, 'a>) -> Option<Op<'a>> {
    // SAFETY: a result's op lives as long as the result.
    value
        .is_operation_result()
        .then(|| unsafe { OperationRef::from_raw(mlir_sys::mlirOpResultGetOwner(value.to_raw())) })
}

pub fn users<'a>(value: Value<'static, 'a>) -> Vec<Op<'a>> {
    let mut users = Vec::new();
    // SAFETY: the value is alive, and so are its uses.
    unsafe {
        let mut operand = mlir_sys::mlirValueGetFirstUse(value.to_raw());
        while !mlir_sys::mlirOpOperandIsNull(operand) {
            users.push(OperationRef::from_raw(mlir_sys::mlirOpOperandGetOwner(operand)));
            operand = mlir_sys::mlirOpOperandGetNextUse(operand);
        }
    }
    users
}

pub fn replace_uses(old: Value, new: Value) {
    // SAFETY: both are alive.
    unsafe { mlir_sys::mlirValueReplaceAllUsesOfWith(old.to_raw(), new.to_raw()) }
}

pub fn relocate_argument(argument: Value, location: Location) {
    assert!(argument.is_block_argument());
    // SAFETY: it is a live block argument.
    unsafe { mlir_sys::mlirBlockArgumentSetLocation(argument.to_raw(), location.to_raw()) }
}

/// Its results must have no users. Neither it nor anything inside it may be used again.
pub fn erase(op: Op) {
    // SAFETY: the op is alive until here.
    unsafe { mlir_sys::mlirOperationDestroy(op.to_raw()) }
}

/// It must have no users.
pub fn erase_argument(block: BlockRef, index: usize) {
    assert!(index < block.argument_count());
    // SAFETY: the block is alive and has that argument.
    unsafe { mlir_sys::mlirBlockEraseArgument(block.to_raw(), index as u32) }
}

/// Takes a block out of its region, and leaks it.
pub fn detach(block: BlockRef) {
    // SAFETY: the block is alive, and stays so.
    unsafe { mlir_sys::mlirBlockDetach(block.to_raw()) }
}

pub fn set_operand(op: Op, index: usize, value: Value) {
    assert!(index < op.operand_count());
    // SAFETY: both are alive, and the op has that operand.
    unsafe { mlir_sys::mlirOperationSetOperand(op.to_raw(), index as isize, value.to_raw()) }
}

pub fn owner_block<'a>(argument: Value<'static, 'a>) -> BlockRef<'static, 'a> {
    assert!(argument.is_block_argument());
    // SAFETY: it is a live block argument, so its block is alive.
    unsafe { BlockRef::from_raw(mlir_sys::mlirBlockArgumentGetOwner(argument.to_raw())) }
}

/// Both must be in blocks. The op then belongs to the other's.
pub fn move_before(op: Op, other: Op) {
    assert!(op.block().is_some() && other.block().is_some());
    // SAFETY: both are alive and in blocks.
    unsafe { mlir_sys::mlirOperationMoveBefore(op.to_raw(), other.to_raw()) }
}
