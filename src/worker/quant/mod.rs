//! Describes a module for quantization, and changes it so that it can be measured and quantized.

pub mod flow;
pub mod keep_float;
pub mod probes;
pub mod rewire;
pub mod round_trip;
