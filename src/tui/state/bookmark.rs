//! Finds an item again in another printing of its module, or after the module was edited.

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::ir::layout::Head;
use crate::ir::{ItemId, Outline};

#[derive(Clone, Serialize, Deserialize)]
pub struct Bookmark {
    function: String,
    name: String,
    /// Its place among the function's items of that name, and how many those are.
    index: usize,
    count: usize,
    shape: u64,
    /// A hash of the shapes of the items that define its operands.
    operands: u64,
}

impl Bookmark {
    pub fn new(outline: &Outline, item: ItemId) -> Self {
        let function = function_name(outline, item).to_str_lossy().into_owned();
        let name = outline.name(item).to_str_lossy().into_owned();
        let namesakes = namesakes(outline, &function, &name);
        Self {
            function,
            name,
            index: namesakes.partition_point(|&other| other < item),
            count: namesakes.len(),
            shape: outline.item(item).shape,
            operands: operands(outline, item),
        }
    }

    /// The item of its name in its function that is most like it.
    pub fn find(&self, outline: &Outline) -> Option<ItemId> {
        let namesakes = namesakes(outline, &self.function, &self.name);
        let distance = |&(index, item): &(usize, ItemId)| {
            let has_other_shape = outline.item(item).shape != self.shape;
            (has_other_shape, operands(outline, item) != self.operands, index.abs_diff(self.index))
        };
        Some(namesakes.into_iter().enumerate().min_by_key(distance)?.1)
    }

    /// The very item, in a text that spells the same module in another way. `None` if that text
    /// hides some items of its name, or shows more.
    pub fn find_reprinted(&self, outline: &Outline) -> Option<ItemId> {
        let namesakes = namesakes(outline, &self.function, &self.name);
        namesakes.get(self.index).copied().filter(|_| namesakes.len() == self.count)
    }
}

/// A module's name does not count, since a pass may give it one.
fn function_name(outline: &Outline, item: ItemId) -> &[u8] {
    let function = outline.function_of(item).filter(|&id| !outline.name(id).ends_with(b"module"));
    function.map_or(b"", |function| outline.symbol(function))
}

fn namesakes(outline: &Outline, function: &str, name: &str) -> Vec<ItemId> {
    // Custom syntax leaves out the dialect of `func.return` and its like, but no longer name is the same op.
    let is_named = |other: &[u8]| match other.contains(&b'.') && name.contains('.') {
        true => other == name.as_bytes(),
        false => Head { op: other, symbol: b"" }.is_named(name.as_bytes()),
    };
    let named = outline.ids().filter(|&item| is_named(outline.name(item)));
    named.filter(|&item| function_name(outline, item).to_str_lossy() == function).collect()
}

fn operands(outline: &Outline, item: ItemId) -> u64 {
    let shapes = outline.uses_of(item).map(|target| outline.item(target.item).shape);
    xxh3_64(&Vec::from_iter(shapes.flat_map(u64::to_le_bytes)))
}
