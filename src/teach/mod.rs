//! Tours, and plain words for what is on screen.

pub mod dialects;
pub mod sample_plugin;
pub mod samples;
mod summary;
pub mod tours;
pub mod types;

pub use summary::summary;
