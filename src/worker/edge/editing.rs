//! Changes to the IR, and questions about uses, that melior lacks or does not check.
//!
//! Nothing here frees IR, so no reference can dangle. What is erased moves to a region that belongs
//! to no op, and is leaked as the context's attributes are. An edit that would corrupt the IR panics.

use melior::ir::operation::{OperationLike, OperationMutLike, OperationRefMut};
use melior::ir::{
    Attribute, Block, BlockLike, BlockRef, Location, Operation, OperationRef, Region, RegionLike,
    Type, TypeLike, Value, ValueLike,
};

use super::ffi;
use super::ops::{address_of, arguments_of, blocks_of};

pub type Op<'a> = OperationRef<'static, 'a>;

/// The changes to one op that leave it where it is.
pub struct OpEditor<'a>(OperationRefMut<'static, 'a>);

pub fn mutable(op: Op<'_>) -> OpEditor<'_> {
    // SAFETY: the op is alive, and the editor offers nothing that moves or frees it.
    OpEditor(unsafe { OperationRefMut::from_raw(op.to_raw()) })
}

impl<'a> OpEditor<'a> {
    pub fn set_attribute(&mut self, name: &str, attribute: Attribute<'static>) {
        self.0.set_attribute(name, attribute);
    }

    /// Does nothing if the op has no such attribute.
    pub fn remove_attribute(&mut self, name: &str) {
        let _ = self.0.remove_attribute(name);
    }

    pub fn set_location(&mut self, location: Location<'static>) {
        self.0.set_location(location);
    }

    /// An op that was made without room for operands keeps none.
    pub fn set_operands(&mut self, operands: &[Value<'static, 'a>]) {
        self.0.set_operands(operands);
    }
}

/// Visits each op before the ops inside it. MLIR's own walk would crash if `visit` moved the next op.
pub fn walk<'a>(root: Op<'a>, mut visit: impl FnMut(Op<'a>)) {
    let (mut op, mut waiting) = (root, Vec::new());
    loop {
        visit(op);
        let inner = waiting.len();
        waiting.extend(blocks_of(op).filter_map(|block| block.first_operation()));
        waiting[inner..].reverse();
        let Some(next) = waiting.pop() else { return };
        waiting.extend(next.next_in_block());
        op = next;
    }
}

pub fn reference<'c, 'a>(op: &'a Operation<'c>) -> OperationRef<'c, 'a> {
    // SAFETY: it is borrowed for as long as the reference lives.
    unsafe { OperationRef::from_raw(op.to_raw()) }
}

pub fn previous(op: Op) -> Option<Op> {
    op.block()?;
    // SAFETY: the op is alive and in a block, and any op before it is alive too.
    unsafe { OperationRef::from_option_raw(ffi::passwalkPreviousOp(op.to_raw())) }
}

pub fn definer<'a>(value: Value<'static, 'a>) -> Option<Op<'a>> {
    // SAFETY: a result's op lives as long as the result.
    value
        .is_operation_result()
        .then(|| unsafe { OperationRef::from_raw(mlir_sys::mlirOpResultGetOwner(value.to_raw())) })
}

pub fn owner_block<'a>(argument: Value<'static, 'a>) -> BlockRef<'static, 'a> {
    assert!(argument.is_block_argument());
    // SAFETY: it is a live block argument, so its block is alive.
    unsafe { BlockRef::from_raw(mlir_sys::mlirBlockArgumentGetOwner(argument.to_raw())) }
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
    // MLIR would never finish replacing a value with itself.
    if old != new {
        // SAFETY: both are alive.
        unsafe { mlir_sys::mlirValueReplaceAllUsesOfWith(old.to_raw(), new.to_raw()) }
    }
}

pub fn set_operand(op: Op, index: usize, value: Value) {
    assert!(index < op.operand_count());
    // SAFETY: both are alive, and the op has that operand.
    unsafe { mlir_sys::mlirOperationSetOperand(op.to_raw(), index as isize, value.to_raw()) }
}

/// The value's users must accept the new type by the end of the pass.
pub fn set_type(value: Value, value_type: Type) {
    // SAFETY: both are alive.
    unsafe { mlir_sys::mlirValueSetType(value.to_raw(), value_type.to_raw()) }
}

pub fn relocate_argument(argument: Value, location: Location) {
    assert!(argument.is_block_argument());
    // SAFETY: it is a live block argument.
    unsafe { mlir_sys::mlirBlockArgumentSetLocation(argument.to_raw(), location.to_raw()) }
}

/// Both ops must be in blocks. The first then belongs to the block of the second.
pub fn move_before(op: Op, other: Op) {
    assert!(op.block().is_some() && other.block().is_some(), "an op is in no block");
    assert!(!contains(op, other), "an op cannot move into itself");
    // SAFETY: both are alive and in blocks, and the ops remain a tree.
    unsafe { mlir_sys::mlirOperationMoveBefore(op.to_raw(), other.to_raw()) }
}

/// Moves the blocks of each region of `old` to the same region of `new`, which must be empty.
pub fn take_bodies(new: Op, old: Op) {
    assert!(blocks_of(new).next().is_none(), "the op already has a body");
    assert!(!contains(old, new), "an op cannot move into itself");
    for (to, from) in new.regions().zip(old.regions()) {
        // SAFETY: both are alive, `to` has no blocks to free, and the ops remain a tree.
        unsafe { mlir_sys::mlirRegionTakeBody(to.to_raw(), from.to_raw()) }
    }
}

/// Takes an op out of the module. No op outside it may use a value that it defines.
pub fn erase(op: Op) {
    walk(op, |inner| mutable(inner).set_operands(&[]));
    walk(op, |inner| {
        let arguments = blocks_of(inner).flat_map(arguments_of);
        inner.results().map(Value::from).chain(arguments).for_each(assert_unused);
    });
    let orphan = orphan_block().to_raw();
    // SAFETY: the op has these successors, and leaves its block before it joins another.
    unsafe {
        for index in 0..op.successor_count() {
            mlir_sys::mlirOperationSetSuccessor(op.to_raw(), index as isize, orphan);
        }
        if op.block().is_some() {
            mlir_sys::mlirOperationRemoveFromParent(op.to_raw());
        }
        mlir_sys::mlirBlockAppendOwnedOperation(orphan, op.to_raw());
    }
}

/// Takes an unused argument out of its block.
pub fn erase_argument(block: BlockRef<'static, '_>, index: usize) {
    assert_unused(arguments_of(block).nth(index).expect("the block has no such argument"));
    // SAFETY: both blocks are alive, and the first has that argument.
    unsafe { ffi::passwalkMoveArgument(block.to_raw(), index as u32, orphan_block().to_raw()) }
}

/// Takes an empty block, whose arguments are unused, out of its region.
pub fn erase_block(block: BlockRef<'static, '_>) {
    assert!(block.first_operation().is_none(), "the block still has ops");
    assert!(block.parent_operation().is_some(), "the block is in no op");
    arguments_of(block).for_each(assert_unused);
    // SAFETY: the block is alive, and leaves its region before it joins another.
    unsafe {
        mlir_sys::mlirBlockDetach(block.to_raw());
        mlir_sys::mlirRegionAppendOwnedBlock(orphan_region().to_raw(), block.to_raw());
    }
}

fn assert_unused(value: Value<'static, '_>) {
    assert!(users(value).is_empty(), "a value that is still used cannot be erased");
}

/// Whether `inner` is `outer` or is nested in it.
fn contains(outer: Op, inner: Op) -> bool {
    std::iter::successors(Some(inner), |op| op.parent_operation())
        .any(|op| address_of(op) == address_of(outer))
}

/// MLIR assumes that an op with neighbours has a block, and that such a block has a region.
fn orphan_block() -> BlockRef<'static, 'static> {
    orphan_region().append_block(Block::new(&[]))
}

fn orphan_region() -> &'static Region<'static> {
    Box::leak(Box::default())
}
