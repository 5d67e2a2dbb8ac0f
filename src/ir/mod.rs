//! Reads IR text of any dialect without a compiler. Pure: no files, processes or terminal.

pub mod aliases;
mod boundary;
pub mod depth;
pub mod layer_names;
pub mod layout;
pub mod lexer;
pub mod literal;
pub mod locations;
mod names;
mod outline;
mod parser;
pub mod parts;

pub use outline::{Item, ItemId, ItemKind, Mention, Outline, Outliner, Parsed, Role, Slot, Target};
pub use parser::parse as outline_mlir;

/// The longest text that passwalk reads or shows. Offsets are 32 bits wide.
pub const MAX_TEXT_BYTES: usize = 2 << 30;

/// A range of bytes in a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}
