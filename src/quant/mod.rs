//! What quantization has done to a module, and what that costs in error.

mod activations;
mod blame;
mod collapse;
mod explanation;
mod file_size;
mod floats;
mod graph;
mod kernels;
mod measurement;
mod pairing;
mod parts;
mod schemes;
mod sensitivity;
mod shared_scale;
mod sources;
mod survey;
mod surveyor;
mod trials;
mod untraced;
mod warnings;
mod weights;

pub mod edits;

pub use activations::{Activations, Layer, Output};
pub use blame::Fault;
pub use collapse::Collapse;
pub use file_size::{PendingFileSize, file_size};
pub use floats::FloatLayer;
pub use measurement::{FloatModel, Measurement, Models};
pub use pairing::Unmeasured;
pub use sources::{ScaleSource, keeps_scale};
pub use survey::{Finding, Quantized, Survey, TensorKind, Totals};
pub use surveyor::Surveyor;
pub use warnings::figure_range;
pub use weights::Weights;
