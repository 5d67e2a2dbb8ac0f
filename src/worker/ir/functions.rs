//! The functions at the top of a module.

use melior::ir::attribute::{StringAttribute, TypeAttribute};
use melior::ir::operation::OperationLike;
use melior::ir::r#type::FunctionType;
use melior::ir::{BlockLike, BlockRef, Operation, OperationRef, RegionLike};

use crate::edge::module::string_bytes;

pub fn body<'a>(root: &'a Operation<'static>) -> Option<BlockRef<'static, 'a>> {
    root.first_region()?.first_block()
}

pub fn top_level<'a>(
    root: &'a Operation<'static>,
) -> impl Iterator<Item = OperationRef<'static, 'a>> {
    body(root).into_iter().flat_map(ops_of)
}

pub fn ops_of<'a>(block: BlockRef<'static, 'a>) -> impl Iterator<Item = OperationRef<'static, 'a>> {
    std::iter::successors(block.first_operation(), |op| op.next_in_block())
}

pub fn string<'a>(op: impl OperationLike<'static, 'a>, name: &str) -> Option<String> {
    let attribute = StringAttribute::try_from(op.attribute(name).ok()?).ok()?;
    Some(String::from_utf8_lossy(string_bytes(attribute)).into_owned())
}

pub fn signature(op: OperationRef<'static, '_>) -> Option<FunctionType<'static>> {
    TypeAttribute::try_from(op.attribute("function_type").ok()?).ok()?.value().try_into().ok()
}
