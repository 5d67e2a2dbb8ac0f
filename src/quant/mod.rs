//! What quantization has done to a module, and what that costs in error.

mod activations;
mod floats;
mod graph;
mod pairing;
mod schemes;
mod sources;
mod study;
mod survey;
mod surveyor;
mod warnings;
mod weights;

pub mod edits;

pub use activations::{Activations, Layer};
pub use sources::ScaleSource;
pub use study::{FloatModel, Study};
pub use survey::{Finding, Kind, Quantized, Survey, Totals};
pub use surveyor::Surveyor;
pub use weights::Weights;
