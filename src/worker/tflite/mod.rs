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
mod scatter;
mod schema;
mod signature;
mod switches;
mod variables;

pub use export::{export, load_exporter};
pub use import::import;
pub use pairing::STATS;
pub use switches::{Switches, is_converted, remedy, reword};
