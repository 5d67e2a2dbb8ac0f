//! TFLite files, in and out. TensorFlow's importer and exporter do most of the work, and the rest
//! is here, so that an export either keeps all that its file had or is refused.

mod biases;
mod blockwise;
mod constants;
mod export;
mod extras;
mod flatbuffer;
mod import;
mod losses;
mod metadata;
mod names;
mod options;
mod packed_files;
mod pairing;
mod ranges;
mod schema;
mod signature;
mod switches;

pub use export::export;
pub use import::import;
pub use switches::{Switches, remedy, reword};
