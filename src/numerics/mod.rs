//! Tensors, their elements as numbers, and the arithmetic of quantized types.

pub mod numbers;
pub mod scheme;
mod tensor;

pub use tensor::{Element, Shape, Tensor, TensorType};
