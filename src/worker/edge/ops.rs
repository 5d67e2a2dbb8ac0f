//! Short ways to read an op, which all of the worker uses.

use melior::ir::operation::OperationLike;
use melior::ir::{BlockLike, BlockRef, Identifier, OperationRef, RegionLike, Value};

use super::module::name_bytes;

pub fn blocks_of<'c: 'a, 'a>(op: OperationRef<'c, 'a>) -> impl Iterator<Item = BlockRef<'c, 'a>> {
    let regions = (0..op.region_count()).filter_map(move |index| op.region(index).ok());
    regions.flat_map(|region| {
        std::iter::successors(region.first_block(), |block| block.next_in_region())
    })
}

pub fn arguments_of<'c: 'a, 'a>(block: BlockRef<'c, 'a>) -> impl Iterator<Item = Value<'c, 'a>> {
    (0..block.argument_count()).filter_map(move |index| Some(block.argument(index).ok()?.into()))
}

pub fn text_of(name: Identifier) -> String {
    String::from_utf8_lossy(name_bytes(name)).into_owned()
}

pub fn address_of(op: OperationRef) -> usize {
    op.to_raw().ptr.addr()
}
