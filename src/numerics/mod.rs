//! Tensors, their elements as numbers, and the arithmetic of quantized types.

mod errors;
pub mod numbers;
pub mod scheme;
mod slices;
mod tensor;

pub use errors::{Errors, POOR, compare};
pub use slices::{Slice, slices};
pub use tensor::{Element, Shape, Tensor, TensorType};

/// Sums are kept in this many lanes, so that the compiler can use vector instructions.
pub const LANES: usize = 16;
